"""After a shift, a new saved model whose level is refitted on the latest mature cohorts."""

from collections import defaultdict

import numpy as np
import pandas as pd

from pdbench.analyses.diagnosis import diagnose_one
from pdbench.analyses.slicing.cohorts import cohorts_of
from pdbench.analyses.slicing.periods import spans
from pdbench.analyses.slicing.slices import sample_of
from pdbench.analyses.unit import Review
from pdbench.config import Config
from pdbench.models.saved import SavedModel
from pdbench.record.results import Verdict
from pdbench.schema.evidence import ALL, Evidence
from pdbench.schema.findings import BEND, REFIT, SHIFT, Finding
from pdbench.schema.loans import Floats, Loans
from pdbench.schema.predictions import Predictions
from pdbench.schema.tables import DEFAULT_RATE, MODEL, SIZE, TableSchema, number, text
from pdbench.support.names import unused_name

REFITS = TableSchema(
    "refits",
    "The models that `monitor --refit` saved with a new level.",
    {
        **MODEL,
        "saved_as": text("The new model's name."),
        "first_cohort": text("The first cohort that the level was fitted on."),
        "last_cohort": text("The last."),
        **SIZE,
        **DEFAULT_RATE,
        "mean_pd_before": number("Mean PD of those loans before."),
        "mean_pd_after": number("And after."),
    },
)
UNFIT = "Unfit in a way that no map repairs"
BENT = "Off in more than level, which takes a new study with a calibrated model"
NO_SHIFT = "With no shift diagnosed"
TOO_THIN = "With a shift that rests on one thin month or a few defaults"


def refit_shifted(
    models: dict[str, SavedModel], review: Review, verdict: Verdict, diagnoses: pd.DataFrame | None, evidence: Evidence
) -> dict[str, SavedModel]:
    """Return the refitted models by their new names, and account for them in `evidence`."""
    mature, config = review.predictions, review.config
    if diagnoses is None:
        evidence.findings.append(Finding(REFIT, "No model was refitted, since no loan is mature."))
        return {}
    cohorts, rows = _latest(mature, config)
    loans = mature.loans.take(rows)
    sample = sample_of(mature.loans, rows)
    recent = diagnoses[(diagnoses["segment_by"] == ALL) & diagnoses["cohort"].isin([ALL, *cohorts])]
    refitted = {}
    records = []
    declined = defaultdict(list)
    for name in (name for name in mature.pds if name in models):
        pds = mature.scores[name][rows]
        seen = set(recent.loc[recent["model"] == name, "diagnosis"])
        if reason := UNFIT if name in verdict["pricing"]["beyond_repair"] else _why_not(pds, loans, seen, config):
            declined[reason].append(name)
            continue
        model = models[name].recalibrated(unused_name(f"{name}_refit", mature.scores, "_new"), pds, loans)
        refitted[model.name] = model
        records.append(
            {"model": name, "saved_as": model.name, "first_cohort": cohorts[0], "last_cohort": cohorts[-1]}
            | {"n": sample.n, "n_defaults": sample.n_defaults, "default_rate": sample.default_rate}
            | {"mean_pd_before": sample.mean(pds), "mean_pd_after": sample.mean(model.calibrations[-1](pds, {}))}
        )
    where = "the mature loans" if cohorts == [ALL] else f"the cohorts from {cohorts[0]}"
    saved = f"Saved in this run's folder, with the level refitted on {where}: {', '.join(refitted)}."
    sentences = [saved if refitted else f"No model was refitted on {where}."]
    sentences += [f"{reason}: {', '.join(names)}." for reason, names in declined.items()]
    if records:
        evidence.tables["refits"] = REFITS.conform(pd.DataFrame(records))
    evidence.findings.append(Finding(REFIT, " ".join(sentences)))
    return refitted


def _why_not(pds: Floats, loans: Loans, diagnoses: set[str], config: Config) -> str | None:
    """Return why a new level is not the remedy on these loans, if it is not."""
    sample = sample_of(loans, slice(None))
    drift, judged = diagnose_one(pds, sample, config)
    if BEND in diagnoses or judged.bent[0]:
        return BENT
    if SHIFT not in diagnoses or not abs(drift.shift[0]) >= config.evaluation.cohorts.shift_tolerance:
        return NO_SHIFT
    if min(sample.effective_by_class) < config.evaluation.min_defaults:
        return TOO_THIN
    return None if _outlasts_a_month(pds, loans, drift.shift[0], config) else TOO_THIN


def _outlasts_a_month(pds: Floats, loans: Loans, shift: float, config: Config) -> bool:
    """Return whether the shift still shows without the month that adds most to it, unless that month is large."""
    months = list(spans(loans.date, "month").values())
    if not months:
        return True
    excess = np.sign(shift) * (loans.defaulted - pds) * (1 if loans.weight is None else loans.weight)
    worst = max(months, key=lambda rows: excess[rows].sum())
    if sample_of(loans, worst).effective_by_class[1] >= config.evaluation.cohorts.refit_defaults:
        return True
    others = np.delete(np.arange(len(loans)), worst)
    if not len(others):
        return False
    drift, _ = diagnose_one(pds[others], sample_of(loans, others), config)
    return bool(drift.shift[0] * shift > 0 and drift.p_shift[0] < 1 - config.evaluation.confidence)


def _latest(mature: Predictions, config: Config) -> tuple[list[str], slice]:
    """Return the fewest latest cohorts that hold enough defaults, and their rows."""
    cohorts = cohorts_of(mature.loans, config) or {ALL: slice(0, None)}
    defaults = np.cumsum([mature.loans.defaulted[rows].sum() for rows in reversed(cohorts.values())])
    latest = list(cohorts)[-1 - int(np.searchsorted(defaults, config.evaluation.cohorts.refit_defaults)) :]
    return latest, slice(cohorts[latest[0]].start, None)
