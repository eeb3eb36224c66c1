"""The stages of a study or a monitor run, in order."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from threadpoolctl import threadpool_limits

from pdbench import reporting
from pdbench.analyses.running import analyse
from pdbench.analyses.unit import Review
from pdbench.config import Config
from pdbench.models.index import save_models
from pdbench.models.saved import SavedModel
from pdbench.record.long_tables import curves_table, metrics_table
from pdbench.record.manifest import Manifest, MoneyEntry
from pdbench.record.results import Results, Verdict
from pdbench.record.run_folder import save_results, staged
from pdbench.schema.evidence import Evidence
from pdbench.study.describing import finding_entries
from pdbench.support.progress import progress
from pdbench.verdict import decide


@dataclass(frozen=True)
class Predicted:
    """Predictions to be judged, and what is known before they are."""

    review: Review
    manifest: Manifest
    evidence: Evidence
    to_save: dict[str, list[SavedModel]] = field(default_factory=dict)
    """By name, fold after fold."""


class Predictor(Protocol):
    """Where predictions come from: a study fits models, and a monitor run takes a study's."""

    def predict(self, stage: Path | None, cleanup: ExitStack) -> Predicted:
        """`stage` is the folder being written, if there is one. `cleanup` runs once the predictions are judged."""

    def follow_up(self, predicted: Predicted, verdict: Verdict, evidence: Evidence) -> dict[str, list[SavedModel]]:
        """Add to the evidence what depends on the verdict, and return any further models to save."""


def run(predictor: Predictor, folder: Path | None = None) -> Results:
    """Predict, analyse and decide. Given a folder, write everything into it, or else nothing."""
    if folder is None:
        return _judge(predictor, None)[0]
    with staged(folder) as stage:
        results, config = _judge(predictor, stage)
        with progress("Writing the report"):
            template = config.output.word_template
            reporting.write_reports(
                results, stage, config.output.formats, config.folder / template if template else None
            )
            results = save_results(results, stage)
    return replace(results, folder=folder)


def _judge(predictor: Predictor, stage: Path | None) -> tuple[Results, Config]:
    # One BLAS thread fixes the order of every sum, so numbers do not depend on the cores at hand.
    with threadpool_limits(1, "blas"), ExitStack() as cleanup:
        predicted = predictor.predict(stage, cleanup)
        config, predictions = predicted.review.config, predicted.review.predictions
        evidence = predicted.evidence
        with config.located_errors():
            found, analyses = analyse(predicted.review)
        evidence += found
        verdict, evidence = decide(config, evidence, list(predictions.scores), predictions.recalibrated)
        to_save = predicted.to_save | predictor.follow_up(predicted, verdict, evidence)
    if stage and to_save:
        save_models(to_save, stage)
    manifest = predicted.manifest.changed(
        analyses=analyses,
        money=MoneyEntry(**evidence.money) if evidence.money else None,
        findings=finding_entries(evidence.findings),
    )
    data = config.data
    loans = predictions.table(date=data.date, weight=data.weight, exposure=data.exposure)
    metrics, curves = metrics_table(evidence.metrics), curves_table(evidence.curves)
    return Results(
        manifest, loans, metrics, curves, verdict, evidence.tables, private_tables=found.private_tables
    ), config
