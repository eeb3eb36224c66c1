"""Find the group of loans, described by a few conditions, that best tells some mismatches from the other loans."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from pdbench.schema.loans import Flags, Floats, Ints

Role = Literal["bin", "level", "amount", "date", "segment"]
MOST_CONDITIONS = 4
STARTS = 3
FURTHER_CONDITION = 25.0  # the likelihood-ratio statistic that it must add; chance seldom gives 20 among all cuts
NEARLY_ALL = 0.98


@dataclass(frozen=True, eq=False)
class Dimension:
    """A way to divide loans. Amounts and dates are cut in two; of the others, one value is taken."""

    name: str
    role: Role
    encode: Callable[[], tuple[Ints, Any]]
    """Returns each loan's code and the value of each code: in order, where they are cut, and then -1 for a blank."""
    within: "Dimension | None" = None
    """If given, this one divides only a group that is of one value of that one."""

    @cached_property
    def encoded(self) -> tuple[Ints, Any]:
        return self.encode()


class Condition(NamedTuple):
    dimension: Dimension
    relation: Literal["is", "from", "below"]
    code: int
    """The value, or for a cut the first above it."""
    code_below: int = 0
    """For a cut, the last below it."""

    @property
    def value(self) -> Any:
        """Return the value. Between two amounts, that is the roundest, which is also no single loan's."""
        _, values = self.dimension.encoded
        if self.dimension.role == "amount":
            return _roundest(float(values[self.code_below]), float(values[self.code]))
        return values[self.code]

    def holds(self, rows: Ints) -> Flags:
        codes = self.dimension.encoded[0][rows]
        if self.relation == "is":
            return np.asarray(codes == self.code)
        return codes >= self.code if self.relation == "from" else (codes < self.code) & (codes >= 0)


class Group(NamedTuple):
    conditions: tuple[Condition, ...]
    rows: Ints
    evidence: float = 0.0


class GroupSearch:
    """Among `rows`, look for the `sought` loans. Those that are `sound` reconcile; the rest have another error."""

    def __init__(self, dimensions: Sequence[Dimension], rows: Ints, sought: Flags, sound: Flags) -> None:
        self.dimensions = dimensions
        self.everyone = Group((), rows)
        self.sought = sought
        self.sound = sound
        self.hits = np.count_nonzero(sought[rows])

    def best(self) -> Group:
        """A narrow error may show best, at first, in a feature that only goes with its own. So try several starts."""
        starts = sorted(self._narrower(self.everyone), key=lambda each: -each[0])[:STARTS]
        groups = [self._refined(_narrowed(self.everyone, *start)) for start in starts]
        best = max(groups, key=lambda each: each.evidence - FURTHER_CONDITION * len(each.conditions), default=None)
        if best is None or not best.evidence:
            return self.everyone._replace(evidence=math.inf if self._all_differ(self.everyone.rows) else 0.0)
        return self._widened(best)

    def _refined(self, group: Group) -> Group:
        while len(group.conditions) < MOST_CONDITIONS and not self._is_settled(group):
            evidence, condition = max(self._narrower(group), key=lambda each: each[0], default=(0.0, None))
            if condition is None or evidence < group.evidence + FURTHER_CONDITION:
                break
            group = _narrowed(group, evidence, condition)
        return group

    def _is_settled(self, group: Group) -> bool:
        """If all of a bin is wrong, cutting it further would only carve out the loans that have a second error."""
        of_a_bin = any(each.dimension.role == "bin" for each in group.conditions)
        return of_a_bin and not self.sound[group.rows].any()

    def _widened(self, group: Group) -> Group:
        """Drop each condition that only kept out loans with a second error, and some of those sought with them."""
        for condition in reversed(group.conditions):
            rest = tuple(each for each in group.conditions if each is not condition)
            if any(each.dimension.within is condition.dimension for each in rest):
                continue
            rows = self.everyone.rows
            for each in rest:
                rows = rows[each.holds(rows)]
            hits, wider_hits = (np.count_nonzero(self.sought[each]) for each in (group.rows, rows))
            if self._all_differ(rows) and hits < NEARLY_ALL * wider_hits:
                group = Group(rest, rows, math.inf)
        return group

    def _all_differ(self, rows: Ints) -> bool:
        return bool(self.sound[rows].mean() <= 1 - NEARLY_ALL)

    def _narrower(self, group: Group) -> Iterator[tuple[float, Condition]]:
        """Yield each dimension's best further condition, with the evidence for the group that it leaves."""
        used = {each.dimension for each in group.conditions}
        hits = group.rows[self.sought[group.rows]]
        for dimension in self.dimensions:
            if dimension.within and dimension.within not in used:
                continue
            codes, values = dimension.encoded
            tally = np.array([np.bincount(codes[rows] + 1, minlength=len(values) + 1) for rows in (hits, group.rows)])
            held = np.flatnonzero(tally[1, 1:])
            tally = tally[:, held + 1]
            if dimension.role not in ("amount", "date"):
                if len(held):
                    at = int((evidence := self._evidence(tally)).argmax())
                    yield evidence[at], Condition(dimension, "is", held[at])
            elif len(held) > 1:
                below = tally.cumsum(axis=1)
                evidence = self._evidence(np.stack([below[:, :-1], below[:, -1:] - below[:, :-1]], axis=1))
                above, at = divmod(int(evidence.argmax()), len(held) - 1)
                yield evidence.max(), Condition(dimension, "from" if above else "below", held[at + 1], held[at])

    def _evidence(self, tally: Any) -> Floats:
        """Return the likelihood-ratio statistic of groups, given their hits and loans, or 0 if hits are no denser."""
        hits, loans = tally
        total = len(self.everyone.rows)
        gain = _likelihood(hits, loans) + _likelihood(self.hits - hits, total - loans) - _likelihood(self.hits, total)
        return np.where(hits * total > self.hits * loans, 2 * gain, 0.0)


def _narrowed(group: Group, evidence: float, condition: Condition) -> Group:
    """A second cut on the same side replaces the first."""
    kept = [each for each in group.conditions if each[:2] != condition[:2]]
    return Group((*kept, condition), group.rows[condition.holds(group.rows)], evidence)


def _likelihood(hits: Any, loans: Any) -> Any:
    return xlogy(hits, hits) + xlogy(loans - hits, loans - hits) - xlogy(loans, loans)


def _roundest(below: float, above: float) -> float:
    """Return the number with the fewest digits that is more than `below` and at most `above`."""
    first = -math.ceil(math.log10(max(abs(below), abs(above))))
    candidates = (
        round(below / 2 + above / 2 + nudge, digits)
        for digits in range(first, first + 16)
        for nudge in (0, (above - below) / 2)
    )
    return next((each + 0.0 for each in candidates if below < each <= above), above)
