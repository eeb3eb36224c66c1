"""A characteristic's bins as a rule for amounts: ranges that neither overlap nor leave a gap, and special codes."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdbench.models.grid import Grid, as_text
from pdbench.models.points import labels
from pdbench.models.points.bins import NO_BIN, Bin, question
from pdbench.models.points.ranges import End, Range, TwoReadings, read_code, read_range
from pdbench.schema.loans import Ints

FLAGS = {"false": "0", "true": "1"}
A_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d+[-. ]+[A-Za-z]{3}$|[A-Za-z]{3}[-. ]+\d+$")


class Span(NamedTuple):
    """A range, or a code as a range of one value, and the position of its bin."""

    lower: End
    upper: End
    bin: int

    @property
    def first(self) -> float:
        return _inside(self.lower, math.inf)

    @property
    def last(self) -> float:
        return _inside(self.upper, -math.inf)


class NumberLine:
    """A code wins over a range that holds it. `other` takes what lies beyond the outermost ranges."""

    def __init__(self, feature: str, bins: Sequence[Bin], mark: str | None, edges: str | None) -> None:
        self.feature = feature
        self.bins = bins
        self.codes: dict[float, Span] = {}
        self.spans: list[Span] = []
        unread = [each for number, each in enumerate(bins) if not self._add(number, mark)]
        if unread and self.spans:
            raise question(feature, _unread(unread[0]))
        self.spans.sort(key=lambda span: (span.lower.value, span.upper.value))
        for at in range(1, len(self.spans)):
            self.spans[at - 1], self.spans[at] = self._parted(self.spans[at - 1], self.spans[at], edges)
        self._check_for_gaps()

    def lookup(self, special: dict[float, int], missing: int, other: int) -> "Lookup":
        """`special` gives the bin of further codes."""
        codes = special | {value: span.bin for value, span in self.codes.items()}
        edges: list[float] = []
        of_cell = [other]
        for span in self.spans:
            if edges and edges[-1] == span.first:
                of_cell[-1] = span.bin
            else:
                edges.append(span.first)
                of_cell.append(span.bin)
            edges.append(math.nextafter(span.last, math.inf))
            of_cell.append(other if span is self.spans[-1] else NO_BIN)
        if edges and edges[0] == -math.inf:  # each edge costs a pass over the loans
            del edges[0], of_cell[0]
        if edges and edges[-1] == math.inf:
            del edges[-1], of_cell[-1]
        grid = Grid(self.feature, tuple(edges), special=tuple(codes))
        return Lookup(grid, np.array([*of_cell, missing, *codes.values(), missing], np.int32))

    def around(self, value: float) -> list[Bin]:
        """Return the nearest bins below and above a value that none holds."""
        spans = sorted([*self.spans, *self.codes.values()])
        below = [span for span in spans if span.last < value][-1:]
        above = [span for span in spans if span.first > value][:1]
        return [self.bins[span.bin] for span in below + above]

    def _add(self, number: int, mark: str | None) -> bool:
        """Take in what one bin lists. Return whether all of it could be read."""
        own = self.bins[number]
        try:
            items = list(_items(own.label, mark))
        except TwoReadings as doubt:
            fix = 'Add `decimal: "."` if 1.250 is just over one, or `decimal: ","` if it is over a thousand.'
            raise question(self.feature, f"the number {doubt} of {own} can be read two ways. {fix}") from None
        for item in items:
            if isinstance(item, Range):
                self.spans.append(span := Span(*item, number))
                if span.first > span.last:
                    raise question(self.feature, f"{own} holds no value. Write its lower end first.")
            elif item and (rival := self.codes.setdefault(item.value, Span(item, item, number))).bin != number:
                raise self._overlap(rival.bin, number, item.value)
        return None not in items

    def _parted(self, below: Span, above: Span, edges: str | None) -> tuple[Span, Span]:
        """Return neighbours of which just one holds the edge between them."""
        if below.last < above.first:
            return below, above
        edge = below.upper.value
        if edge != above.lower.value or not (below.upper.implied or above.lower.implied):
            raise self._overlap(below.bin, above.bin, max(above.first, -1e308), min(below.last, above.last))
        if edges == "lower" and below.upper.implied:
            return below._replace(upper=below.upper._replace(held=False)), above
        if edges == "upper" and above.lower.implied:
            return below, above._replace(lower=above.lower._replace(held=False))
        one, another = self.bins[below.bin], self.bins[above.bin]
        answers = [
            *[f"add `edges: lower` if it is in {another.label!r}"] * below.upper.implied,
            *[f"add `edges: upper` if it is in {one.label!r}"] * above.lower.implied,
        ]
        fix = ", or ".join(["Write the bins as in [25, 35)", *answers * (not edges)])
        raise question(self.feature, f"is {as_text(edge)} in {one} or in {another}? Both seem to hold it. {fix}.")

    def _check_for_gaps(self) -> None:
        """`25-34` and `35-44` leave none for whole numbers. If 34.5 ever comes, it is asked about then."""
        for lower, upper in pairwise(self.spans):
            between = sorted(code for value, code in self.codes.items() if lower.last < value < upper.first)
            for below, above in pairwise([lower, *between, upper]):
                if not _adjoin(below.upper, above.lower):
                    ends = dict.fromkeys(as_text(end.value) for end in (below.upper, above.lower))
                    where = f"{'from' if len(ends) > 1 else 'at'} {' to '.join(ends)}"
                    problem = f"{self.bins[below.bin]} and {self.bins[above.bin]} leave a gap {where}."
                    raise question(self.feature, f"{problem} Which bin holds it? Move an edge, or add a row.")

    def _overlap(self, one: int, another: int, *shared: float) -> Exception:
        ends = dict.fromkeys(f"{value:.12g}" for value in shared if abs(value) < 1e308)
        where = f" at {' to '.join(ends)}" if ends else ""
        problem = f"{self.bins[one]} and {self.bins[another]} overlap{where}."
        return question(self.feature, f"{problem} Which bin is meant? Give each value one bin.")


class Lookup(NamedTuple):
    grid: Grid
    bin_of_cell: Ints

    def bins_of(self, amounts: pd.Series) -> Ints:
        return self.bin_of_cell.take(self.grid.cells(amounts))


def _items(label: str, mark: str | None) -> Iterator[Range | End | None]:
    """Yield the ranges and codes that a label lists, and None for anything else but a known word."""
    for item in labels.listed(label):
        if item.is_one_of(labels.WORDS):
            continue
        text = FLAGS.get(item.text.casefold(), item.text)
        if read := read_range(text, mark) or read_code(text, mark):
            yield read
        elif len(parts := _parts(text)) > 1:
            yield from (each for part in parts for each in _items(part, mark))
        else:
            yield None


def _parts(text: str) -> list[str]:
    """Split a list at the first kind of separator that it has outside a bracketed interval."""
    outside = r"(?![^\[(]*[\])])"
    splits = (re.split(each + outside, text, flags=re.IGNORECASE) for each in (" or | ?; ?", ", ", ",| ?/ ?(?=[a-z])"))
    return next((parts for parts in splits if len(parts) > 1), [text])


def _inside(end: End, towards: float) -> float:
    return end.value if end.held or math.isinf(end.value) else math.nextafter(end.value, towards)


def _adjoin(upper: End, lower: End) -> bool:
    if upper.value == lower.value:
        return upper.held or lower.held
    return upper.held and lower.held and lower.value - upper.value <= min(upper.unit, lower.unit) * (1 + 1e-6)


def _unread(unread: Bin) -> str:
    problem = f"{unread} is no range or number, and the column holds amounts."
    if A_DATE.match(unread.label):
        return f"{problem} A spreadsheet turns a bin such as 1-5 into a date: format the cell as text, and retype it."
    return f"{problem} Write it as in [25, 35), 25-34, <=25, 35+, -9, (missing) or (other)."
