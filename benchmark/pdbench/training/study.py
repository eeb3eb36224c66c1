"""Every model of a study on every fold."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.models import Calibrated, Trained
from pdbench.models.external.model import ExternalModel
from pdbench.models.saved import SavedModel
from pdbench.record.manifest import ModelEntry
from pdbench.schema.evidence import Evidence
from pdbench.schema.loans import Book, Ints, Loans
from pdbench.schema.predictions import Predictions
from pdbench.support.home import home
from pdbench.support.names import unused_name
from pdbench.support.progress import progress
from pdbench.training import describing
from pdbench.training.cluster import run_on_cluster
from pdbench.training.diagnostics import withhold_test_figures
from pdbench.training.fits import Fit, Job
from pdbench.training.fold_models import FoldModels, windows_to_predict
from pdbench.training.plausibility import too_good_to_be_true
from pdbench.training.splits import Fold, positions
from pdbench.training.tables import fit_tables
from pdbench.training.threads import run_on_threads


@dataclass(frozen=True)
class TrainedModels:
    predictions: Predictions
    models: dict[str, list[SavedModel]]
    """By name, fold after fold. Empty for a model that cannot be saved."""
    evidence: Evidence
    described: list[ModelEntry]
    """The manifest's record of each model, the champion first."""


def train(
    config: Config,
    book: Book,
    folds: list[Fold],
    *,
    fresh: bool = False,
    external: Mapping[str, ExternalModel] | None = None,
) -> TrainedModels:
    """Return every model's scores on the test loans. Unless `fresh`, finished fits are reused."""
    external = external or {}
    recalibrated = _champion_recalibrated(config)
    specs = config.models | ({recalibrated.name: recalibrated} if recalibrated else {})
    trained = _fit_all(config, book, folds, fresh)
    by_fold = [FoldModels(config, book, fold, trained[fold.name], external, recalibrated) for fold in folds]
    fits = {name: {each.fold: each.fits[name] for each in by_fold} for name in specs}
    savable = {name for name, own in fits.items() if not any(fit.not_saved for fit in own.values())}
    saved = {name: [each.models[name] for each in by_fold if name in savable] for name in specs}
    evidence = Evidence(tables=describing.tables(fits), findings=describing.findings(config, fits))
    for fold_models in by_fold:
        evidence += fold_models.evidence
    if recalibrated and (cross_fitted := [each.fold for each in by_fold if each.cross_fitted]):
        evidence.findings.append(describing.cross_fitting(config, recalibrated.name, cross_fitted, len(folds)))
    test_rows = np.concatenate([positions(fold.test) for fold in folds])
    predictions = _predictions(config, list(specs), book.loans, test_rows, by_fold)
    if config.hazards:
        from pdbench.training.hazards import hazard_findings

        evidence.findings += hazard_findings(config, evidence.tables["hazards"])
    predictions = _with_lifetime(config, book, predictions, by_fold)
    if config.lifetime:
        from pdbench.training.term_structures import saved_with_terms

        saved = {name: [saved_with_terms(config, book, model) for model in own] for name, own in saved.items()}
    if (maps := evidence.tables.get("calibration_maps")) is not None:
        evidence.tables["calibration_maps"] = withhold_test_figures(maps, predictions)
    evidence.findings += too_good_to_be_true(config, book, folds, predictions)
    schemas = {each.name: each for each in fit_tables({spec.type for spec in specs.values()})}
    if undeclared := evidence.tables.keys() - schemas:
        raise TypeError(f"no model has {sorted(undeclared)} among its `table_schemas`")
    tables = evidence.tables
    evidence.tables = {name: schema.conform(tables[name]) for name, schema in schemas.items() if name in tables}
    described = [describing.record(config, specs[name], fits[name], saved[name], external.get(name)) for name in specs]
    return TrainedModels(predictions, saved, evidence, described)


def train_again(
    config: Config, book: Book, folds: list[Fold], *, fresh: bool, external: Mapping[str, ExternalModel]
) -> tuple[Predictions, pd.DataFrame | None]:
    """Return the predictions and the scorecards' coefficients, without the cost of explaining or checking the fits."""
    recalibrated = _champion_recalibrated(config)
    names = [*config.models, *([recalibrated.name] if recalibrated else [])]
    trained = _fit_all(config, book, folds, fresh, explain=False)
    by_fold = [FoldModels(config, book, fold, trained[fold.name], external, recalibrated) for fold in folds]
    tables = describing.tables({name: {each.fold: each.fits[name] for each in by_fold[-1:]} for name in names})
    test_rows = np.concatenate([positions(fold.test) for fold in folds])
    predictions = _with_lifetime(config, book, _predictions(config, names, book.loans, test_rows, by_fold), by_fold)
    return predictions, tables.get("coefficients")


def _with_lifetime(config: Config, book: Book, predictions: Predictions, by_fold: list[FoldModels]) -> Predictions:
    if not config.lifetime:
        return predictions
    from pdbench.training.term_structures import with_term_structures

    return with_term_structures(config, book, predictions, [each.models for each in by_fold])


def _champion_recalibrated(config: Config) -> Calibrated | None:
    if describing.is_rank(config.champion):
        return None
    name = unused_name(f"{config.champion.name}_recalibrated", config.models, "_auto")
    # Not validated, since the suffix may take the name past the length allowed in a config.
    return Calibrated.model_construct(name=name, type="calibrated", base=config.champion.name, method="platt")


def _fit_all(
    config: Config, book: Book, folds: list[Fold], fresh: bool, explain: bool = True
) -> dict[str, dict[str, Fit]]:
    """Return by fold the fit of each trained model. The longest start first, so that the cores finish together."""
    execution = config.execution
    store = home() / ".fits" if execution.reuse_fits and not fresh else None
    jobs = [job for fold in folds for job in _jobs(config, book, fold, explain and fold is folds[-1], store)]
    jobs.sort(key=lambda job: -job.effort)
    fits: dict[str, dict[str, Fit]] = {fold.name: {} for fold in folds}
    if jobs:
        run = run_on_cluster if execution.dask else run_on_threads
        with progress("Fitting models", len(jobs)) as advance, closing(run(jobs, execution)) as finished:
            for job, fit in finished:
                fits[job.fold][job.spec.name] = fit
                advance()
    return fits


def _jobs(config: Config, book: Book, fold: Fold, last: bool, store: Path | None) -> Iterator[Job]:
    known = book.loans
    loans = Loans(known.row, known.defaulted, known.date, known.weight, known.obligor).take(fold.train)
    windows = windows_to_predict(fold)
    for name, spec in config.models.items():
        if isinstance(spec, Trained):
            job = Job(
                spec=spec,
                key=config.key_of(name),
                fold=fold.name,
                features=book.features,
                names=config.features_of(name),
                train=fold.train,
                loans=loans,
                windows=windows,
                explain=last,
                seed=config.seed,
                gap_months=fold.gap_months,
                store=store,
            )
            if spec.type == "hazard":
                from pdbench.training.hazards import as_hazard_job

                job = as_hazard_job(job, config, book, fold)
            yield job


def _predictions(config: Config, names: list[str], loans: Loans, rows: Ints, by_fold: list[FoldModels]) -> Predictions:
    sizes = [len(each.loans["test"]) for each in by_fold]
    codes = np.repeat(np.arange(len(by_fold), dtype=np.int16), sizes)
    unbroken = rows[-1] - rows[0] == len(rows) - 1  # then a slice shares the book's memory
    return Predictions(
        loans=loans.take(slice(rows[0], rows[-1] + 1) if unbroken else rows),
        rows=rows,
        fold=pd.Categorical.from_codes(codes, [each.fold for each in by_fold]),
        scores={name: np.concatenate([each.fits[name].scores["test"] for each in by_fold]) for name in names},
        champion=config.champion.name,
        ranks=frozenset(name for name, spec in config.models.items() if describing.is_rank(spec)),
        recalibrated=None if names[-1] in config.models else names[-1],
        cross_fitted=any(each.cross_fitted for each in by_fold),
        references={each.fold: each.reference(names) for each in by_fold if len(each.loans["reference"])},
    )
