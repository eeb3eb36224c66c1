"""The loan-months that a hazard is learnt from. A table of them all would be sixty times the book."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdbench.schema.lifetime import DEFAULT, EXIT, Followed
from pdbench.schema.loans import Floats, Ints

FEWEST_CONTROLS, MOST_CONTROLS = 2, 10
"""Loans that ran on, for each that had the event."""


class LoanMonths(NamedTuple):
    rows: Ints
    months: Ints
    weights: Floats


@dataclass(frozen=True)
class RiskSets:
    """Loans whose histories end at the longest horizon."""

    loans: Followed
    generator: np.random.Generator

    def events(self, fate: int, most: int | None = None) -> LoanMonths:
        histories = self.loans.histories
        rows = np.flatnonzero(histories.fate == fate)
        if most and len(rows) > most:
            rows = np.sort(self.generator.choice(rows, most, replace=False))
        return LoanMonths(rows, histories.months[rows], self._weights(rows))

    def controls(self, cases: LoanMonths, wanted: int) -> LoanMonths:
        """Draw for each month loans that ran on through it, in proportion to its cases.

        Every month then has the same odds, so a learner is left to find only how loans differ within one.
        """
        ratio = int(np.clip(wanted // len(cases.rows), FEWEST_CONTROLS, MOST_CONTROLS))
        counts, weights = np.bincount(cases.months), np.bincount(cases.months, cases.weights)
        parts = []
        for month, rows in self._survivors():
            if month < len(counts) and counts[month]:
                drawn = self.generator.choice(rows, min(ratio * counts[month], len(rows)), replace=False)
                parts.append(self._standing_for(drawn, month, ratio * weights[month]))
        return joined(parts)

    def exposure(self, wanted: int) -> LoanMonths:
        """Return evenly spaced loans that ran on through each month, weighted to stand for all that did."""
        each_month = wanted // int(self.loans.histories.months.max())
        weight = self.loans.weight
        parts = []
        for month, rows in self._survivors():
            count = min(each_month, len(rows))
            drawn = rows[((np.arange(count) + self.generator.random()) * (len(rows) / count)).astype(int)]
            parts.append(self._standing_for(drawn, month, len(rows) if weight is None else weight[rows].sum()))
        return joined(parts)

    def _survivors(self) -> Iterator[tuple[int, Ints]]:
        histories = self.loans.histories
        last = (histories.months - ((histories.fate == DEFAULT) | (histories.fate == EXIT))).astype(np.int16)
        entry = histories.entry.astype(np.int16)
        for month in range(1, int(last.max()) + 1):
            if len(rows := np.flatnonzero((entry < month) & (last >= month))):
                yield month, rows

    def _standing_for(self, rows: Ints, month: int, total: float) -> LoanMonths:
        weights = self._weights(rows)
        return LoanMonths(rows, np.full(len(rows), month), weights * (total / weights.sum()))

    def _weights(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self.loans.weight is None else self.loans.weight[rows]


def joined(parts: list[LoanMonths]) -> LoanMonths:
    return LoanMonths(*map(np.concatenate, zip(*parts, strict=True)))
