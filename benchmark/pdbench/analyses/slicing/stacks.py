"""Slices that are alike, measured in one pass. A small one would otherwise cost milliseconds of Python a model."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from pdbench.analyses.slicing.slices import Names, Slice
from pdbench.metrics.periods import Periods, stacked
from pdbench.metrics.sample import Reasons
from pdbench.metrics.stack import Stack, likeness
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.evidence import Curve
from pdbench.schema.loans import Dates, Flags

MOST_ENTRIES = 100_000  # of a stack's arrays, which then stay in the processor's cache
FEW_ENTRIES = 10_000  # so few that padding costs less than another stack would
FULLEST = 0.6  # the least share of a stack's entries that are loans


class SliceStack(Slice):
    """What is recorded or drawn on it goes to each member's own evidence."""

    sample: Stack

    def __init__(self, members: list[Slice]) -> None:
        first = members[0]
        self.members = members
        self.sample = Stack([each.sample for each in members])
        self.why_thin = first.why_thin
        super().__init__(
            first.predictions, first.config, self.sample.padded([each.rows for each in members]), first.place
        )

    def calendar(self, dates: Dates) -> Periods:
        own = [each.calendar(dates) for each in self.members]
        places = [np.flatnonzero(present) for present in self.sample.present]
        starts = [at[periods.starts] for at, periods in zip(places, own, strict=True)]
        return stacked(own, starts, self.sample.weights.shape[-1])

    def _record(self, names: Names, estimate: Estimate, undefined: Reasons) -> None:
        estimates = zip(*map(self._each, estimate), strict=False)
        for member, own, reason in zip(self.members, estimates, self._each(undefined), strict=False):
            member.evidence.metrics.append(member.row(names, own, reason))

    def _each(self, values: Any) -> Iterable[Any]:
        """Return each member's plain value, with None for NaN."""
        if values is None:
            return repeat(None)
        values = np.broadcast_to(values, len(self.members))
        if values.dtype.kind == "U":
            return values.tolist()
        plain = values.astype(float).astype(object)
        plain[np.isnan(values)] = None
        return plain.tolist()

    def draw(
        self,
        model: str,
        curve: str,
        x: Any,
        y: Any,
        band: Any = (None, None),
        n: Any = None,
        baseline: str | None = None,
        shown: Flags | None = None,
    ) -> None:
        shown = np.ones(y.shape, bool) if shown is None else shown
        spans = [slice(*ends) for ends in pairwise([0, *shown.sum(-1).cumsum().tolist()])]

        def of_each(values: Any) -> Iterable[Any]:
            return repeat(None) if values is None else map(np.broadcast_to(values, y.shape)[shown].__getitem__, spans)

        for member, arrays in zip(self.members, zip(*map(of_each, (x, y, *band, n)), strict=False), strict=False):
            member.evidence.curves.append(Curve(model, curve, baseline, member.place, *arrays))


def in_stacks(parts: list[Slice]) -> Iterator[list[Slice]]:
    """Yield the slices in groups that can be stacked. Large ones stand alone, and so do all under the bootstrap."""
    with_zeros = [pds for pds in parts[0].predictions.pds.values() if not pds.all()]
    alike: dict[Hashable, list[Slice]] = defaultdict(list)
    for part in parts:
        if isinstance(part.rows, slice) or 2 * len(part.rows) > MOST_ENTRIES or part.intervals.resamples:
            yield [part]
            continue
        expects_none = tuple(not pds[part.rows].any() for pds in with_zeros)
        # A panel's amounts are divided by the dates of their own fold.
        fold = None if part.predictions.loans.snapshot is None else part.place.fold
        alike[likeness(part.sample), bool(part.why_thin), expects_none, fold].append(part)
    for group in alike.values():
        yield from _by_size(group)


def _by_size(parts: list[Slice]) -> Iterator[list[Slice]]:
    stack: list[Slice] = []
    loans = 0
    for part in sorted(parts, key=lambda each: -each.sample.n):
        entries = (len(stack) + 1) * stack[0].sample.n if stack else 0
        wasteful = entries > FEW_ENTRIES and loans + part.sample.n < FULLEST * entries
        if entries > MOST_ENTRIES or wasteful:
            yield stack
            stack, loans = [], 0
        stack.append(part)
        loans += part.sample.n
    yield stack
