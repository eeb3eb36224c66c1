"""A study's predictions: read the loans, divide them, and fit each model on each fold."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pdbench import reporting
from pdbench.analyses.slicing.segments import check_segments
from pdbench.analyses.unit import Review
from pdbench.config import Config
from pdbench.config.database import refuse_url
from pdbench.config.models import Trained
from pdbench.data import read_book
from pdbench.data.leaks import screen_leaks
from pdbench.models.external.model import ExternalModel
from pdbench.models.external.opening import Opened, with_models
from pdbench.models.saved import SavedModel
from pdbench.record.manifest import Invocation, Manifest
from pdbench.record.results import Verdict
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding
from pdbench.schema.loans import Book
from pdbench.schema.trials import Trials
from pdbench.study.describing import describe, limits
from pdbench.study.external import named_by_user
from pdbench.study.runner import Predicted
from pdbench.support.progress import progress
from pdbench.support.scratch import scratch_folder
from pdbench.training.external import check_output, settle, unreconciled
from pdbench.training.splits import Fold, make_folds, positions, split_findings
from pdbench.training.study import TrainedModels, train, train_again


class Prepared(NamedTuple):
    book: Book
    folds: list[Fold]
    findings: list[Finding]
    opened: Opened
    """With what each external model keeps of the data."""


@dataclass(frozen=True)
class Study:
    config: Config
    invocation: Invocation
    loans: pd.DataFrame | Path | None = None
    """Replaces `data.path` or `data.sql`."""
    estimators: Mapping[str, Any] = field(default_factory=dict)
    """By name, those of the models of `type: python`."""
    kept: Mapping[str, ExternalModel] | None = None
    """In a rerun, the run folder's copy of every external model. Nothing that the config names is then opened."""

    def check(self) -> Manifest:
        """Return the part of the manifest that is known before training."""
        with self.config.located_errors():
            opened = self._open()
            book, folds, findings, _ = self._prepare(opened, None)
            return describe(opened.config, self.invocation, book, folds, findings)

    def predict(self, stage: Path | None, cleanup: ExitStack) -> Predicted:
        with self.config.located_errors():
            opened = self._open()
        config = opened.config
        # Dask workers read the features from files.
        spill = cleanup.enter_context(scratch_folder(".features-", stage)) if config.execution.dask else None
        with config.located_errors():
            book, folds, findings, opened = self._prepare(opened, spill)
            with ThreadPoolExecutor(1) as beside:
                if stage:  # a report will follow, and fits leave the interpreter free to import what it needs
                    beside.submit(reporting.warm_up)
                trained = train(config, book, folds, fresh=self.invocation.fresh, external=opened.models)
            trials = self._trials(opened, book, folds, trained) if config.challenge else None
        evidence = Evidence(findings=findings)
        evidence += trained.evidence
        predictions = trained.predictions
        manifest = describe(config, self.invocation, book, folds, findings)
        manifest = manifest.changed(models=trained.described, limits=limits(config, predictions))
        windows = [fold.windows() for fold in folds]
        replicas = {}
        if config.reconcile:
            from pdbench.training.replicas import replicate

            replicas = replicate(config, book, {name: folds[-1] for name, folds in trained.models.items() if folds})
        review = Review(
            config,
            predictions,
            predictions,
            book.features,
            book=book.loans,
            windows=windows,
            roster=book.roster,
            replicas=replicas,
            trials=trials,
        )
        return Predicted(review, manifest, evidence, trained.models)

    def follow_up(self, predicted: Predicted, verdict: Verdict, evidence: Evidence) -> dict[str, list[SavedModel]]:
        """Return the models with the references for their reasons, one of which needs the cut-off."""
        if not evidence.money or not predicted.review.features.described:
            return {}
        from pdbench.training.references import with_references

        review = predicted.review
        return with_references(predicted.to_save, review.predictions, review.features, evidence.money["cutoff"])

    def _trials(self, opened: Opened, book: Book, folds: list[Fold], trained: TrainedModels) -> Trials:
        from pdbench.training.trials.running import run_trials

        again = partial(train_again, fresh=self.invocation.fresh, external=opened.models)
        return run_trials(opened.config, book, folds, trained, again)

    def _open(self) -> Opened:
        return with_models(self.config, named_by_user(self.config, self.estimators) if self.kept is None else self.kept)

    def _prepare(self, opened: Opened, spill: Path | None) -> Prepared:
        """Read and check everything that can be checked before training."""
        config = opened.config
        if self.loans is None:
            refuse_url(config.data.path)
        if config.output.word_template:
            reporting.check_template(config.folder / config.output.word_template)
        if config.evaluation.metrics:
            from pdbench.analyses.own_metrics import imported

            imported(config)
        with progress("Reading"):
            if isinstance(self.loans, Path):
                book = read_book(config, source=self.loans, spill=spill)
            else:
                book = read_book(config, self.loans, spill=spill)
            external = settle(config, opened.models, book) if self.kept is None else opened.models
            folds = make_folds(config, book.loans, {name: each.seen(book.loans) for name, each in external.items()})
            check_segments(config, book.loans, {fold.name: positions(fold.test) for fold in folds})
            _check_models(config, book)
            if config.challenge:
                from pdbench.training.trials.changes import check_challenge

                check_challenge(config, book)
            findings = [*screen_leaks(config, book), *book.findings, *split_findings(config, book.loans, folds)]
            for name, model in external.items():
                check_output(config, name, model, book)
                findings += [*model.findings(name, book), *unreconciled(config, name, model, book)]
        return Prepared(book, folds, findings, Opened(config, external))


def _check_models(config: Config, book: Book) -> None:
    for name, spec in config.models.items():
        if isinstance(spec, Trained):
            from pdbench.models.fitting import check_spec

            features = [book.features.described[each] for each in config.features_of(name)]
            check_spec(spec, features, config.key_of(name))
