"""One model's scores on one sample, with the sort and the per-loan terms that its metrics share."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdbench.metrics.logistic import CLIP, log_odds
from pdbench.metrics.quantiles import upper_ends
from pdbench.metrics.sample import Floats, Ints, Sample


def log_loss_per_loan(defaulted: ArrayLike, pds: ArrayLike) -> Floats:
    """Return each loan's log loss in nats, with PDs clipped to [1e-6, 1 - 1e-6]."""
    given_to_outcome = np.abs(np.logical_not(defaulted) - np.clip(np.asarray(pds, float), CLIP, 1 - CLIP))
    return -np.log(given_to_outcome)


def sort(scores: Floats) -> tuple[Ints, Floats]:
    """Return the stable ascending order of the scores, and the scores in it.

    Sorting integers that hold a score's leading bits above the row's number is several times faster than `argsort`.
    """
    low_bits = (1 << len(scores).bit_length()) - 1
    keys = (scores + 0.0).view(np.int64)  # adding zero turns -0.0 into 0.0, and copies
    if keys.min() < 0:
        keys ^= (keys >> 63) & np.iinfo(np.int64).max
    keys &= ~low_bits
    keys |= np.arange(len(scores))
    keys.sort()
    order = keys & low_bits
    ascending = scores.take(order)
    if (ascending[1:] < ascending[:-1]).any():  # a few scores differed only in the bits given up
        mended = np.argsort(ascending, kind="stable")
        return order.take(mended), ascending.take(mended)
    return order, ascending


class Steps:
    """Loans in order of score, in the fewest steps that keep every good-bad pair as it is.

    Tied scores share a step, and so does a run of goods. Ranking metrics need only the weight on each step.
    """

    def __init__(self, order: Ints, ascending: Floats, defaulted: NDArray[np.bool_]) -> None:
        bad = defaulted.take(order)
        with_a_bad = ascending[bad]
        starts = np.zeros(len(order) + 1, bool)
        starts[np.searchsorted(ascending, with_a_bad, "left")] = True
        starts[np.searchsorted(ascending, with_a_bad, "right")] = True
        starts[[0, -1]] = True
        lengths = np.diff(np.flatnonzero(starts))
        self.count = len(lengths)
        self.cell = np.empty(len(order), np.intp)
        """Each loan's step, times two, plus one if it defaulted."""
        self.cell[order] = np.repeat(np.arange(0, 2 * self.count, 2), lengths) + bad

    @property
    def step(self) -> Ints:
        """Return each loan's step."""
        return self.cell // 2

    def tally(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the weight of goods and of bads on each step."""
        cells = np.bincount(self.cell, weights, 2 * self.count).astype(float, copy=False)
        return cells[0::2], cells[1::2]

    def spread(self, if_good: Floats, if_bad: Floats) -> Floats:
        """Return for each loan its step's value for its class."""
        cells = np.empty(2 * self.count)
        cells[0::2], cells[1::2] = if_good, if_bad
        return cells.take(self.cell)


class Scores:
    """PDs, or for the ranking metrics any score on which higher is riskier."""

    def __init__(self, values: ArrayLike, sample: Sample) -> None:
        self.values: Floats = np.ascontiguousarray(values, float)
        self.sample = sample

    @cached_property
    def sorted(self) -> tuple[Ints, Floats]:
        return sort(self.values)

    @cached_property
    def cumulative_weight(self) -> Floats:
        """Return the weight of the safest 0, 1, ..., n loans."""
        return self.cumulative(self.sample.weights)

    @cached_property
    def steps(self) -> Steps:
        return Steps(*self.sorted, self.sample.defaulted)

    @cached_property
    def steps_by_fold(self) -> list[tuple[slice, Steps]]:
        folds = self.sample.folds
        if len(folds) == 1:
            return [(folds[0], self.steps)]
        return [(rows, Steps(*sort(self.values[rows]), self.sample.defaulted[rows])) for rows in folds]

    @cached_property
    def loss(self) -> Floats:
        return log_loss_per_loan(self.sample.defaulted, self.values)

    @cached_property
    def residual(self) -> Floats:
        return self.sample.outcome - self.values

    @cached_property
    def log_odds(self) -> Floats:
        return log_odds(self.values)

    @cached_property
    def recalibrated(self) -> tuple[Floats, Floats, Floats]:
        """Return each step's goods, bads, and PD under the best monotone recalibration on these same loans."""
        from scipy.optimize import isotonic_regression

        goods, bads = self.steps.tally(self.sample.weights)
        weights = np.maximum(goods + bads, 1e-300)  # a step may hold only loans of weight zero
        return goods, bads, isotonic_regression(bads / weights, weights=weights).x

    def cumulative(self, terms: Floats) -> Floats:
        """Return the sum of per-loan terms over the safest 0, 1, ..., n loans."""
        sums = np.zeros(len(terms) + 1)
        np.cumsum(terms.take(self.sorted[0]), out=sums[1:])
        return sums

    def bands(self, count: int, binning: str = "quantile") -> Ints:
        """Return where in the sort each non-empty band starts, and the last one ends. Ties are never split."""
        ascending = self.sorted[1]
        inner = (
            upper_ends(ascending, count, self.cumulative_weight)
            if binning == "quantile"
            else np.arange(1, count) / count
        )
        return np.unique(np.concatenate([[0], np.searchsorted(ascending, inner, "right"), [len(ascending)]]))

    def band_sums(self, terms: Floats, bands: Ints) -> Floats:
        return np.add.reduceat(terms.take(self.sorted[0]), bands[:-1])
