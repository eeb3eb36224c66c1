"""The stages of a monitor run, in order."""

import datetime
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pdbench.analyses.ageing import compare_with_initial
from pdbench.analyses.cohorts import cohort_period, default_curves
from pdbench.analyses.stability import compare_with, thaw
from pdbench.config import Config
from pdbench.config.reading import advice_as_options
from pdbench.data import read_book
from pdbench.data.exclusions import IMMATURE
from pdbench.models.calibration import Recipe, Window
from pdbench.models.saved import SavedModel, save_models
from pdbench.record.results import Results
from pdbench.record.run_folder import new_folder, public_config, staged
from pdbench.schema.evidence import Evidence, Finding
from pdbench.schema.loans import Book, Floats, Ints, Loans
from pdbench.schema.predictions import Predictions
from pdbench.study.monitoring import maturity
from pdbench.study.monitoring.frozen import SEEN, Frozen
from pdbench.study.monitoring.refitting import refit_shifted, unused_name
from pdbench.study.runner import judge, write_results
from pdbench.support.errors import InputError
from pdbench.support.progress import progress
from pdbench.training.splits import NO_ROWS, Fold, describe_windows

FOLD = "monitor"


def write_review(
    study: Path,
    recorded: Config,
    source: Path | pd.DataFrame,
    out: str | os.PathLike[str] | None,
    until: datetime.date | None,
    refit: bool,
    accept_shift: Sequence[str] = (),
) -> Results:
    """Judge the study's models on the source's loans, into a new run folder."""
    frozen, folder = Frozen.load(study, accept_shift), new_folder(out, f"monitor {recorded.title}")
    if folder.is_relative_to(study):
        raise InputError("is in the study's folder, which is never changed. Choose another `--out`.", place=str(folder))
    with staged(folder) as stage, threadpool_limits(1, "blas"):
        with progress("Reading"), advice_as_options():
            recorded = _for_newer_loans(recorded, source)
            until, findings = maturity.observed_until(recorded, source, until)
            recorded = recorded.changed(data=recorded.data.changed(observed_until=until))
            config = recorded.changed(challengers=[each for each in recorded.challengers if each.name in frozen.models])
            book = read_book(config, None if isinstance(source, Path) else source, known=frozen.known)
        results, refitted = _review(config, frozen, book, [*frozen.findings(), *findings, *book.findings], refit)
        results.manifest["config"] = public_config(recorded)
        results.manifest["accept_shift"] = list(frozen.accepted)
        if refitted:
            save_models({name: [model] for name, model in refitted.items()}, stage)
        write_results(config, results, stage)
    return replace(results, folder=folder)


def _review(
    config: Config, frozen: Frozen, book: Book, findings: list[Finding], refit: bool
) -> tuple[Results, dict[str, SavedModel]]:
    first, overlap = frozen.unseen_from(book, config)
    with progress("Scoring"):
        scores, scoring = frozen.score(book, slice(first, None))
    every, rows = _predictions(frozen, book.loans.take(slice(first, None)), scores), np.arange(first, len(book.loans))
    config = _with_fixed_cohorts(config, every.loans)
    evidence = Evidence(findings=[*findings, *overlap, *scoring])
    evidence += default_curves(every, config)
    evidence += maturity.describe_immature(every, config)
    twin = next((each["name"] for each in frozen.study.manifest["models"] if each["role"] == "recalibrated"), None)
    evidence += compare_with(thaw(frozen.study.tables["stability_bins"]), every, config, book.features, rows, twin)

    kept = np.flatnonzero(every.loans.mature)  # type: ignore[arg-type]
    mature = _predictions(frozen, every.loans.take(kept), {name: values[kept] for name, values in scores.items()})
    left_out = {reason: count for reason, count in ((SEEN, first), (IMMATURE, len(rows) - len(kept))) if count}
    book = replace(book, loans=mature.loans, exclusions=book.exclusions | left_out)
    results = _judge(config, frozen, book, _with_champion_recalibrated(mature, config), rows[kept], evidence)

    advice = Evidence(findings=_not_yet_found(maturity.early_warning(every, config), results))
    refitted = refit_shifted(frozen.models, mature, config, results, advice) if refit else {}
    results.tables.update(advice.tables)
    results.manifest["findings"][:0] = map(asdict, advice.findings)
    return results, refitted


def _with_fixed_cohorts(config: Config, loans: Loans) -> Config:
    """Mature and immature loans must be divided into the same cohorts, and into no folds."""
    cohorts = config.evaluation.cohorts.changed(period=cohort_period(loans, config))
    return config.changed(split=None, evaluation=config.evaluation.changed(cohorts=cohorts))


def _not_yet_found(findings: list[Finding], results: Results) -> list[Finding]:
    """An early warning adds nothing to a drift that mature loans show, or to a verdict that retires the champion."""
    if results.verdict["pricing"]["outcome"] == "redevelop":
        return []
    found = {(each["kind"], each["model"]) for each in results.manifest["findings"] if each["severity"] == "attention"}
    return [each for each in findings if (each.kind, each.model) not in found]


def _judge(config: Config, frozen: Frozen, book: Book, mature: Predictions, rows: Ints, evidence: Evidence) -> Results:
    if len(rows):
        evidence += compare_with_initial(mature, config, frozen.initial_ginis(config))
    earlier = len(evidence.metrics)
    results, study = judge(config, book, mature, rows, evidence), frozen.study.manifest
    windows = describe_windows([Fold(FOLD, NO_ROWS, NO_ROWS, slice(0, len(rows)))], mature.loans)
    results.manifest.update(
        kind="monitor",
        study={"id": study["id"], "title": study["title"], "folder": str(frozen.study.folder)},
        models=_described(frozen, mature),
        windows=windows,
        unused={},
        out_of_time=mature.loans.date is not None,
    )
    # A slice's size is read from its first row, and rows of PSI count immature loans too.
    order = np.roll(np.arange(len(results.metrics)), -earlier)
    return replace(results, metrics=results.metrics.take(order).reset_index(drop=True))


def _for_newer_loans(config: Config, source: Path | pd.DataFrame) -> Config:
    """Point the config at the new data, and at none of the study's files that may be gone."""
    path, template = str(source.absolute()) if isinstance(source, Path) else None, config.output.word_template
    template = template if template and (config.folder / template).is_file() else None
    data, output = config.data.changed(path=path), config.output.changed(word_template=template)
    return config.changed(data=data, output=output)


def _predictions(frozen: Frozen, loans: Loans, scores: dict[str, Floats]) -> Predictions:
    fold = pd.Categorical.from_codes(np.zeros(len(loans), np.int8), [FOLD])
    ranks = frozenset(name for name, model in frozen.models.items() if not model.gives_pds)
    return Predictions(loans, fold, scores, next(iter(scores)), ranks, monitored=True)


def _with_champion_recalibrated(mature: Predictions, config: Config) -> Predictions:
    """The study's recalibration is one more frozen model. The verdict needs one that is as fresh as these loans."""
    if mature.champion in mature.ranks or not len(mature.loans):
        return mature
    name, window = (
        unused_name(f"{mature.champion}_refreshed", mature),
        Window.of(mature.scores[mature.champion], mature.loans),
    )
    pds = Recipe("platt", seed=config.seed).cross_fitted(window, "platt")
    return replace(mature, scores=mature.scores | {name: pds}, recalibrated=name, cross_fitted=True)


def _described(frozen: Frozen, mature: Predictions) -> list[dict[str, Any]]:
    """Return the manifest's record of each model. None is saved here: the frozen ones stay in their study's folder."""
    elsewhere: dict[str, Any] = {"saved": False, "folder": None, "reused_folds": []}
    records = [
        each | elsewhere | {"role": "champion" if each["name"] == mature.champion else "challenger"}
        for each in frozen.study.manifest["models"]
        if each["name"] in mature.scores
    ]
    if mature.recalibrated:
        description = f"{mature.champion}, calibrated by Platt scaling cross-fitted on these loans"
        own = {"name": mature.recalibrated, "type": "calibrated", "role": "recalibrated", "base": mature.champion}
        records.append(own | {"gives_pds": True, "description": description} | elsewhere)
    return records
