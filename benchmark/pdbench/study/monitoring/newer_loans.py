"""A monitor run's predictions: a study's frozen models on newer loans."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.cohorts import cohort_period
from pdbench.analyses.unit import Review
from pdbench.config import Config
from pdbench.config.reading import advice_as_options
from pdbench.data import read_book
from pdbench.data.exclusions import IMMATURE
from pdbench.models.calibration.recipe import Recipe, ScoredLoans
from pdbench.models.saved import SavedModel
from pdbench.record.manifest import Invocation, ModelEntry, StudyEntry
from pdbench.record.results import Verdict
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import REFIT, Finding
from pdbench.schema.loans import Book, Floats, Ints, Loans
from pdbench.schema.predictions import Predictions
from pdbench.schema.trials import Trials
from pdbench.study.describing import describe, limits
from pdbench.study.monitoring import maturity
from pdbench.study.monitoring.frozen import SEEN, Frozen
from pdbench.study.monitoring.refitting import refit_shifted
from pdbench.study.runner import Predicted
from pdbench.support.names import unused_name
from pdbench.support.progress import progress
from pdbench.training.splits import NO_ROWS, Fold

FOLD = "monitor"
CROSS_FITTED = (
    "The champion was recalibrated by cross-fitting on these loans, so the gain from recalibrating assumes that their "
    "default rate was known."
)


@dataclass(frozen=True)
class Monitoring:
    config: Config
    """The study's, with the keys that settle how the newer loans are read."""
    invocation: Invocation
    frozen: Frozen
    loans: pd.DataFrame | Path

    def predict(self, stage: Path | None, cleanup: ExitStack) -> Predicted:
        frozen = self.frozen
        with progress("Reading"), advice_as_options():
            recorded, findings = self._settled_config()
            config = recorded.changed(challengers=[each for each in recorded.challengers if each.name in frozen.models])
            book = read_book(config, None if isinstance(self.loans, Path) else self.loans, known=frozen.known)
        first, overlap = frozen.unseen_from(book, config)
        with progress("Scoring"):
            scores, unusual = frozen.score(book, slice(first, None))
        every = self._predictions(book, np.arange(first, len(book.loans)), scores)
        known = np.flatnonzero(every.loans.mature)  # type: ignore[arg-type]
        mature = self._predictions(book, every.rows[known], {name: each[known] for name, each in scores.items()})
        mature = _with_champion_recalibrated(mature, config)
        if config.lifetime:
            from pdbench.training.term_structures import with_term_structures

            mature = with_term_structures(config, book, mature, [frozen.models])
        config = _with_fixed_cohorts(config, every.loans)
        if self.invocation.observed_until:
            findings += maturity.doubt_given_date(mature.loans, config)
        findings += frozen.check_outcomes(mature.loans)
        findings = [*frozen.findings(), *findings, *book.findings, *overlap, *unusual]

        left_out = {SEEN: first, IMMATURE: len(every.loans) - len(known)}
        exclusions = book.exclusions | {reason: count for reason, count in left_out.items() if count}
        fold = Fold(FOLD, NO_ROWS, NO_ROWS, slice(0, len(known)))
        judged = replace(book, loans=mature.loans, exclusions=exclusions)
        study = frozen.study.record
        manifest = describe(recorded, self.invocation, judged, [fold], findings).changed(
            kind="monitor",
            study=StudyEntry(id=study.id, title=study.title, folder=str(frozen.study.folder)),
            models=_described(study.models, mature),
            out_of_time=mature.loans.date is not None,
            limits=limits(config, mature) + [CROSS_FITTED] * mature.cross_fitted,
        )
        replicas = {}
        if config.reconcile:
            from pdbench.training.replicas import replicate

            replicas = replicate(config, book, frozen.models)
        review = Review(
            config,
            mature,
            every,
            book.features,
            frozen.earlier(config),
            self.invocation.allow_classes,
            book=book.loans,
            windows=[{"test": every.rows}],
            roster=book.roster,
            replicas=replicas,
            trials=self._trials(config, book, mature) if config.challenge else None,
        )
        return Predicted(review, manifest, Evidence(findings=findings))

    def follow_up(self, predicted: Predicted, verdict: Verdict, evidence: Evidence) -> dict[str, list[SavedModel]]:
        review = predicted.review
        advice = Evidence()
        if verdict["pricing"]["outcome"] != "redevelop":  # which makes an early warning old news
            known = {(each.kind, each.model) for each in evidence.findings if each.severity == "attention"}
            warnings = maturity.early_warning(review.with_immature, review.config)
            advice.findings += (each for each in warnings if (each.kind, each.model) not in known)
        refitted = {}
        doubted = self.invocation.observed_until and maturity.doubt_given_date(review.predictions.loans, review.config)
        if self.invocation.refit and doubted:
            advice.findings.append(Finding(REFIT, "No model was refitted, since the latest loans look immature."))
        elif self.invocation.refit:
            refitted = refit_shifted(self.frozen.models, review, verdict, evidence.tables.get("cohorts"), advice)
        evidence.tables |= advice.tables
        evidence.findings[:0] = advice.findings
        return {name: [model] for name, model in refitted.items()}

    def _trials(self, config: Config, book: Book, mature: Predictions) -> Trials:
        """Frozen models can have their inputs changed. Nothing is fitted, so there are no refits and no ladder."""
        from pdbench.training.trials.changes import change_inputs

        return change_inputs(config, book, mature, self.frozen.models)

    def _settled_config(self) -> tuple[Config, list[Finding]]:
        """Point the config at the new data and its last day, and at none of the study's files that may be gone."""
        config = self.config
        template = self.config.output.word_template
        if template and not (config.folder / template).is_file():
            config = config.changed(output=config.output.changed(word_template=None))
        path = str(self.loans.absolute()) if isinstance(self.loans, Path) else None
        config = config.changed(data=config.data.changed(path=path))
        until, findings = maturity.observed_until(config, self.loans, self.invocation.observed_until)
        return config.changed(data=config.data.changed(observed_until=until)), findings

    def _predictions(self, book: Book, rows: Ints, scores: dict[str, Floats]) -> Predictions:
        fold = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [FOLD])
        ranks = frozenset(name for name, model in self.frozen.models.items() if not model.gives_pds)
        return Predictions(book.loans.take(rows), rows, fold, scores, self.config.champion.name, ranks)


def _with_fixed_cohorts(config: Config, loans: Loans) -> Config:
    """Mature and immature loans must be divided into the same cohorts, and into no folds."""
    cohorts = config.evaluation.cohorts.changed(period=cohort_period(loans, config))
    return config.changed(split=None, evaluation=config.evaluation.changed(cohorts=cohorts))


def _with_champion_recalibrated(mature: Predictions, config: Config) -> Predictions:
    """The study's recalibration is one more frozen model. The verdict needs one that is as fresh as these loans."""
    if mature.champion in mature.ranks or not len(mature.loans):
        return mature
    name = unused_name(f"{mature.champion}_refreshed", mature.scores, "_new")
    window = ScoredLoans.of(mature.scores[mature.champion], mature.loans)
    pds = Recipe("platt", seed=config.seed).cross_fitted(window, "platt")
    return replace(mature, scores=mature.scores | {name: pds}, recalibrated=name, cross_fitted=True)


def _described(in_study: list[ModelEntry], mature: Predictions) -> list[ModelEntry]:
    """Return the manifest's entry for each model. None is saved here: the frozen ones stay in their study's folder."""
    entries = [
        each.changed(
            role="champion" if each.name == mature.champion else "challenger", saved=False, folder=None, reused_folds=[]
        )
        for each in in_study
        if each.name in mature.scores
    ]
    if name := mature.recalibrated:
        description = f"{mature.champion}, calibrated by Platt scaling cross-fitted on these loans"
        entries.append(
            ModelEntry(name=name, type="calibrated", role="recalibrated", base=mature.champion, description=description)
        )
    return entries
