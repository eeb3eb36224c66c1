"""Run the analyses whose needs a review meets."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from pdbench.analyses import called_for
from pdbench.analyses.slicing.segments import Segments
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.slicing.stacks import SliceStack, in_stacks
from pdbench.analyses.unit import Analysis, Review
from pdbench.schema.evidence import Evidence, Place
from pdbench.support.progress import progress

THREADED_FROM = 100_000  # loans; below this the time goes to Python itself, which threads only slow down

Found = dict[Place | str, dict[str, Evidence]]
"""By slice, or by the name of an analysis of the whole review, what was found for each analysis."""
Step = Callable[[], Found]
Measures = list[tuple[Analysis, Callable[[Slice], None]]]


def analyse(review: Review) -> tuple[Evidence, list[str]]:
    """Return all the evidence, and the names of the analyses that ran."""
    config, predictions = review.config, review.predictions
    analyses = [each for each in called_for(config) if all(map(review.has, each.needs))]
    evidence = Evidence()
    steps: list[Step] = []
    parts: list[Slice] = []
    if len(predictions.loans):
        segments = Segments.of(config, predictions.loans, predictions.fold)
        review = replace(review, predictions=replace(predictions, loans=segments.loans))
        measures = [(each, each.on_slices(review)) for each in analyses if each.on_slices]
        parts = [Slice(review.predictions, config, rows, place) for rows, place in segments.slices(config)]
        steps += [partial(_measure, measures, members) for members in in_stacks(parts)]
        evidence.findings += segments.findings
    # The longest start first, so that the cores finish together.
    steps[1:1] = [partial(_run, review, each) for each in analyses if each.run]

    found: dict[str, Evidence] = defaultdict(Evidence)
    threads = config.execution.threads if len(predictions.loans) >= THREADED_FROM else 1
    results = {key: own for step in _results(steps, threads) for key, own in step.items()}
    in_order: list[Place | str] = [*(part.place for part in parts), *(each.name for each in analyses if each.run)]
    for key in in_order:
        for name, part in results[key].items():
            found[name] += part
    for each in analyses:
        own = found[each.name]
        own.findings += each.conclude(review, own) if each.conclude else []
        evidence += each.checked(own, list(config.own_metrics))
    return evidence, [each.name for each in analyses]


def _measure(measures: Measures, members: list[Slice]) -> Found:
    """The analyses share the slices, so that their samples and periods are worked out once."""
    stack = SliceStack(members) if len(members) > 1 else None
    found: Found = {member.place: {} for member in members}
    for analysis, measure in measures:
        for member in members:
            member.evidence = found[member.place][analysis.name] = Evidence()
        if stack and analysis.takes_stacks:
            with np.errstate(divide="ignore", invalid="ignore"):  # some members may have no value
                measure(stack)
        else:
            for member in members:
                measure(member)
    for member in members:
        member.release()
    return found


def _run(review: Review, analysis: Analysis) -> Found:
    assert analysis.run
    return {analysis.name: {analysis.name: analysis.run(review)}}


def _results(steps: list[Step], threads: int) -> Iterator[Found]:
    """Yield what each step returns, in the order given."""
    pool = ThreadPoolExecutor(threads)
    try:
        with progress("Judging", len(steps)) as advance:
            for result in (pool.map if threads > 1 else map)(lambda step: step(), steps):
                yield result
                advance()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
