"""Judge predictions: every metric, curve and finding of a study. Nothing here needs a model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from pdbench.analyses.ageing import compare_with_training
from pdbench.analyses.backtests import backtest_grades
from pdbench.analyses.cohorts import default_curves, measure_cohorts
from pdbench.analyses.diagnosis import diagnose
from pdbench.analyses.disagreement import find_disagreement
from pdbench.analyses.economy import follow_gains
from pdbench.analyses.migration import compare_on_scale
from pdbench.analyses.money import Economics, measure_decisions
from pdbench.analyses.performance import cross_fit_cost, measure_slice
from pdbench.analyses.segment_errors import slice_findings
from pdbench.analyses.slicing.segments import Segments
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.stability import measure_stability
from pdbench.config import Config
from pdbench.schema.evidence import Evidence
from pdbench.schema.loans import Features, Ints, Rows
from pdbench.schema.predictions import Predictions
from pdbench.support.progress import progress

THREADED_FROM = 100_000  # loans; below this the time goes to Python itself, which threads only slow down

Step = Callable[[], Evidence]


def evaluate(
    config: Config, predictions: Predictions, economics: Economics, features: Features, test_rows: Ints
) -> Evidence:
    """Measure every model on every fold and segment. `test_rows` places each prediction among the features."""
    segments = Segments.of(config, predictions.loans, predictions.fold)
    predictions = replace(predictions, loans=segments.loans)

    def one_slice(rows: Rows, *keys: str) -> Evidence:
        part = Slice(predictions, config, rows, *keys)  # type: ignore[arg-type]
        measure_slice(part, economics)
        return part.evidence

    def whole_sample() -> Evidence:
        whole = Slice(predictions, config)
        for model in predictions.scores:
            whole.record(model, "rarer_obligors", min(whole.sample.effective_by_class))
        measure_decisions(whole, economics)
        if predictions.recalibrated and predictions.cross_fitted:
            cross_fit_cost(whole, predictions.recalibrated)
        return whole.evidence

    steps: list[Step] = [partial(one_slice, *keys) for keys in segments.slices(config)]
    steps += [whole_sample, partial(find_disagreement, predictions, features, test_rows, config)]
    steps += _backtest_steps(predictions, config, features, test_rows)
    evidence = gather(steps, config.execution.threads if len(predictions.loans) >= THREADED_FROM else 1)
    evidence.findings += [*slice_findings(evidence.metrics, predictions, config), *segments.findings]
    return evidence


def _backtest_steps(predictions: Predictions, config: Config, features: Features, test_rows: Ints) -> list[Step]:
    stages = [follow_gains, backtest_grades, compare_on_scale, measure_cohorts]
    if predictions.loans.date is not None or predictions.monitored:
        stages.append(diagnose)
    if not predictions.monitored:  # a monitor takes these on immature loans too, and against its study
        stages += [
            default_curves,
            compare_with_training,
            partial(measure_stability, features=features, test_rows=test_rows),
        ]
    return [partial(stage, predictions, config) for stage in stages]


def gather(steps: list[Step], threads: int) -> Evidence:
    """Run the steps, and join their evidence in the order given."""
    evidence, pool = Evidence(), ThreadPoolExecutor(threads)
    try:
        with progress("Judging", len(steps)) as advance:
            for part in (pool.map if threads > 1 else map)(lambda step: step(), steps):
                evidence += part
                advance()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return evidence
