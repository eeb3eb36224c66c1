"""After a shift, a new saved model whose level is refitted on the latest mature cohorts."""

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.evaluation.cohorts import cohorts_of
from pdbench.evaluation.diagnosis import BEND, SHIFT, diagnose_one
from pdbench.evaluation.slices import sample_of
from pdbench.evidence import ALL, Evidence, Finding
from pdbench.models.saved import SavedModel
from pdbench.predictions import Predictions


def refit_shifted(
    models: dict[str, SavedModel],
    mature: Predictions,
    config: Config,
    diagnoses: pd.DataFrame | None,
    evidence: Evidence,
) -> dict[str, SavedModel]:
    """Return the refitted models by their new names, and account for them in `evidence`."""
    if diagnoses is None:
        evidence.findings.append(Finding("refit", "No model was refitted, since no loan is mature."))
        return {}
    cohorts, rows = _latest(mature, config)
    loans, sample = mature.loans.take(rows), sample_of(mature.loans, rows)
    recent = diagnoses[(diagnoses["segment_by"] == ALL) & diagnoses["cohort"].isin([ALL, *cohorts])]
    refitted, records, bent = {}, [], []
    for name in (name for name in mature.pds if name in models):
        pds, seen = mature.scores[name][rows], set(recent.loc[recent["model"] == name, "diagnosis"])
        _, judged = diagnose_one(pds, sample, config)
        if BEND in seen or judged.bent[0]:
            bent.append(name)
        elif (SHIFT in seen or judged.shifted[0]) and 0 < sample.n_defaults < sample.n:
            model = models[name].recalibrated(unused_name(f"{name}_refit", mature), pds, loans)
            refitted[model.name] = model
            records.append(
                {"model": name, "saved_as": model.name, "first_cohort": cohorts[0], "last_cohort": cohorts[-1]}
                | {"n": sample.n, "n_defaults": sample.n_defaults, "default_rate": sample.default_rate}
                | {"mean_pd_before": sample.mean(pds), "mean_pd_after": sample.mean(model.calibrations[-1](pds, {}))}
            )
    where = "the mature loans" if cohorts == [ALL] else f"the cohorts from {cohorts[0]}"
    message = (
        f"Saved in this run's folder, with the level refitted on {where}: {', '.join(refitted)}."
        if refitted
        else f"No model was refitted: none shows a shift that an intercept repairs in {where}."
    )
    if bent:
        message += f" Bent, and so in need of retraining instead: {', '.join(bent)}."
    if records:
        evidence.tables["refits"] = pd.DataFrame(records)
    evidence.findings.append(Finding("refit", message))
    return refitted


def unused_name(name: str, predictions: Predictions) -> str:
    while name in predictions.scores:
        name += "_new"
    return name


def _latest(mature: Predictions, config: Config) -> tuple[list[str], slice]:
    """Return the fewest latest cohorts that hold enough defaults, and their rows."""
    cohorts = cohorts_of(mature.loans, config) or {ALL: slice(0, None)}
    defaults = np.cumsum([mature.loans.defaulted[rows].sum() for rows in reversed(cohorts.values())])
    latest = list(cohorts)[-1 - int(np.searchsorted(defaults, config.evaluation.cohorts.refit_defaults)) :]
    return latest, slice(cohorts[latest[0]].start, None)
