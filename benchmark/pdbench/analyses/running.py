"""Run the analyses whose needs a review meets."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from pdbench.analyses import called_for
from pdbench.analyses.slicing.segments import Segments
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Analysis, Review
from pdbench.schema.evidence import Evidence, Place
from pdbench.schema.loans import Rows
from pdbench.support.progress import progress

THREADED_FROM = 100_000  # loans; below this the time goes to Python itself, which threads only slow down

Step = Callable[[], dict[str, Evidence]]
"""A piece of work, and what it found for each analysis."""


def analyse(review: Review) -> tuple[Evidence, list[str]]:
    """Return all the evidence, and the names of the analyses that ran."""
    config, predictions = review.config, review.predictions
    analyses = [each for each in called_for(config) if all(map(review.has, each.needs))]
    evidence = Evidence()
    steps: list[Step] = []
    if len(predictions.loans):
        segments = Segments.of(config, predictions.loans, predictions.fold)
        review = replace(review, predictions=replace(predictions, loans=segments.loans))
        measures = {each.name: each.on_slices(review) for each in analyses if each.on_slices}
        steps += [partial(_measure, review, measures, rows, place) for rows, place in segments.slices(config)]
        evidence.findings += segments.findings
    steps += [partial(_run, review, each) for each in analyses if each.run]

    found: dict[str, Evidence] = defaultdict(Evidence)
    threads = config.execution.threads if len(predictions.loans) >= THREADED_FROM else 1
    for step in _results(steps, threads):
        for name, part in step.items():
            found[name] += part
    for each in analyses:
        own = found[each.name]
        own.findings += each.conclude(review, own) if each.conclude else []
        evidence += each.checked(own, list(config.own_metrics))
    return evidence, [each.name for each in analyses]


def _measure(
    review: Review, measures: dict[str, Callable[[Slice], None]], rows: Rows, place: Place
) -> dict[str, Evidence]:
    """The analyses share one slice, so that its sample and periods are worked out once."""
    part = Slice(review.predictions, review.config, rows, place)
    found = {}
    for name, measure in measures.items():
        part.evidence = found[name] = Evidence()
        measure(part)
    return found


def _run(review: Review, analysis: Analysis) -> dict[str, Evidence]:
    assert analysis.run
    return {analysis.name: analysis.run(review)}


def _results(steps: list[Step], threads: int) -> Iterator[dict[str, Evidence]]:
    """Yield what each step returns, in the order given."""
    pool = ThreadPoolExecutor(threads)
    try:
        with progress("Judging", len(steps)) as advance:
            for result in (pool.map if threads > 1 else map)(lambda step: step(), steps):
                yield result
                advance()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
