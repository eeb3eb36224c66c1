"""Every model of a study on every fold: fits first, then the maps on top of them."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config import models as specs
from pdbench.config.data import Source
from pdbench.evidence import Evidence
from pdbench.home import home
from pdbench.loans import Book, Ints, Loans, Rows
from pdbench.models.calibration import Recipe, Window
from pdbench.models.calibration_maps import STEP_FLOOR
from pdbench.models.saved import Base, SavedModel
from pdbench.predictions import Predictions, Reference
from pdbench.progress import progress
from pdbench.splits import Fold, positions
from pdbench.training import describing
from pdbench.training.calibrating import Calibrating, evenly_spread
from pdbench.training.fits import Fit, Job

REFERENCE_LOANS = 30_000


@dataclass(frozen=True)
class Trained:
    predictions: Predictions
    test_rows: Ints
    """Each prediction's position among the book's loans."""
    models: dict[str, list[SavedModel]]
    """By name, fold after fold. Empty for a model that cannot be saved."""
    evidence: Evidence
    described: list[dict[str, Any]]
    """The manifest's record of each model, the champion first."""


@dataclass(frozen=True)
class _Output:
    """Every model on one fold."""

    fits: dict[str, Fit]
    models: dict[str, SavedModel]
    reference: Reference
    cross_fitted: bool


def train(config: Config, book: Book, folds: list[Fold], *, fresh: bool = False) -> Trained:
    """Return every model's scores on the test loans. Unless `fresh`, finished fits are reused."""
    recalibrated = _champion_recalibrated(config)
    models = config.models | ({recalibrated.name: recalibrated} if recalibrated else {})
    fits, evidence = _fit_all(config, book, folds, fresh), Evidence()
    outputs = {fold.name: _finish_fold(config, models, book, fold, fits, evidence) for fold in folds}
    by_model = {name: {fold: output.fits[name] for fold, output in outputs.items()} for name in models}
    saved = {
        name: [] if any(fit.not_saved for fit in own.values()) else [each.models[name] for each in outputs.values()]
        for name, own in by_model.items()
    }
    evidence += describing.explanations(by_model)
    evidence.findings += describing.findings(config, by_model)
    if recalibrated and (cross_fitted := [fold for fold, output in outputs.items() if output.cross_fitted]):
        evidence.findings.append(describing.cross_fitting(config, recalibrated.name, cross_fitted, len(folds)))
    test_rows = np.concatenate([positions(fold.test) for fold in folds])
    predictions = _predictions(config, book.loans, test_rows, outputs, recalibrated and recalibrated.name)
    described = [describing.record(config, spec, by_model[name], saved[name]) for name, spec in models.items()]
    return Trained(predictions, test_rows, saved, evidence, described)


def _champion_recalibrated(config: Config) -> specs.Calibrated | None:
    if describing.is_rank(config.champion):
        return None
    name = f"{config.champion.name}_recalibrated"
    while name in config.models:
        name += "_auto"
    return specs.Calibrated.model_construct(name=name, type="calibrated", base=config.champion.name, method="platt")


def _windows(fold: Fold) -> dict[str, Rows]:
    train = positions(fold.train)
    reference = train[evenly_spread(len(train), REFERENCE_LOANS)]
    return {"test": fold.test, "calibration": fold.calibration, "reference": reference}


def _fit_all(config: Config, book: Book, folds: list[Fold], fresh: bool) -> dict[tuple[str, str], Fit]:
    """Return the fit of each trained model on each fold."""
    trained = [spec for spec in config.models.values() if isinstance(spec, specs.Trained)]
    if not trained:
        return {}
    from pdbench.training.cluster import run_on_cluster
    from pdbench.training.threads import run_on_threads

    execution = config.execution
    store = home() / ".fits" if execution.reuse_fits and not fresh else None
    jobs = [job for fold in folds for job in _jobs(config, trained, book, fold, fold is folds[-1], store)]
    jobs.sort(key=lambda job: -job.effort)
    run = run_on_cluster if execution.dask else run_on_threads
    fits = {}
    with progress("Fitting models", len(jobs)) as advance, closing(run(jobs, execution)) as finished:
        for job, fit in finished:
            fits[job.spec.name, job.fold] = fit
            advance()
    return fits


def _jobs(
    config: Config, trained: list[specs.Trained], book: Book, fold: Fold, last: bool, store: Path | None
) -> list[Job]:
    known = book.loans
    loans = Loans(known.row, known.defaulted, known.date, known.weight, known.obligor).take(fold.train)
    shared = (fold.train, loans, _windows(fold), last, config.seed, fold.gap_months, store)
    return [
        Job(spec, config.key_of(spec.name), fold.name, book.features, config.features_of(spec.name), *shared)
        for spec in trained
    ]


def _finish_fold(
    config: Config,
    models: dict[str, specs.ModelSpec],
    book: Book,
    fold: Fold,
    trained: dict[tuple[str, str], Fit],
    evidence: Evidence,
) -> _Output:
    """Add the scored and the calibrated models to a fold's fits, and the maps' diagnostics to `evidence`."""
    loans = {window: book.loans.take(rows) for window, rows in _windows(fold).items()}
    options = Source(encoding=config.data.encoding, sheet=config.data.sheet, decimal=config.data.decimal)
    fits, saved, cross_fitted = {}, {}, False
    for name, spec in models.items():
        if isinstance(spec, specs.Scored):
            fits[name], base = Fit({window: each.scores[name] for window, each in loans.items()}), Base("scored", spec)
        elif isinstance(spec, specs.Trained):
            features = tuple(book.features.described[feature] for feature in config.features_of(name))
            fits[name], base = trained[name, fold.name], Base(spec.type, None, features, trained[name, fold.name].files)
        else:
            continue
        saved[name] = SavedModel(name, fold.name, base, (), options, config.data.id)
    for name, spec in models.items():
        if not isinstance(spec, specs.Calibrated):
            continue
        fit, rank, min_defaults = fits[spec.base], not saved[spec.base].gives_pds, config.evaluation.min_defaults
        recipe = Recipe(spec.method, rank, config.seed, spec.floor or STEP_FLOOR, min_defaults)
        step, window = Calibrating(spec, recipe, fold.name, loans, fit.scores), loans["calibration"]
        cross_fitted = name not in config.models and (
            Window.of(fit.scores["calibration"], window).rarer_class() < min_defaults
        )
        calibration, pds, report = step.cross_fitted() if cross_fitted else step.on_calibration_window(fit.bad_weight)
        fits[name] = Fit(pds, not_saved=fit.not_saved)
        saved[name] = replace(saved[spec.base], name=name, calibrations=(*saved[spec.base].calibrations, calibration))
        evidence += report
    scores = {name: fits[name].scores["reference"] for name in models}
    reference = Reference(loans["reference"], scores, positions(_windows(fold)["reference"]))
    return _Output({name: fits[name] for name in models}, saved, reference, cross_fitted)


def _predictions(
    config: Config, loans: Loans, rows: Ints, outputs: dict[str, _Output], recalibrated: str | None
) -> Predictions:
    each_fold = [output.fits for output in outputs.values()]
    scores = {name: np.concatenate([fits[name].scores["test"] for fits in each_fold]) for name in each_fold[0]}
    sizes = [len(fits[config.champion.name].scores["test"]) for fits in each_fold]
    fold = pd.Categorical.from_codes(np.repeat(np.arange(len(sizes), dtype=np.int8), sizes), list(outputs))
    references = {name: output.reference for name, output in outputs.items() if len(output.reference.rows)}
    ranks = frozenset(name for name, spec in config.models.items() if describing.is_rank(spec))
    unbroken = rows[-1] - rows[0] == len(rows) - 1  # then a slice shares the book's memory
    tested = loans.take(slice(rows[0], rows[-1] + 1) if unbroken else rows)
    cross_fitted = any(output.cross_fitted for output in outputs.values())
    return Predictions(tested, fold, scores, config.champion.name, ranks, recalibrated, cross_fitted, references)
