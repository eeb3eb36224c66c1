"""One model's scores on one sample, with the sort and the per-loan terms that its metrics share."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdbench.metrics.logistic import CLIP, log_odds
from pdbench.metrics.quantiles import upper_ends
from pdbench.metrics.rowwise import TINY, Floats, Ints, find, flat, pick, running_sums
from pdbench.metrics.sample import Sample

Measured = TypeVar("Measured")


def log_loss_per_loan(defaulted: ArrayLike, pds: ArrayLike) -> Floats:
    """Return each loan's log loss in nats, with PDs clipped to [1e-6, 1 - 1e-6]."""
    given_to_outcome = np.abs(np.logical_not(defaulted) - np.clip(np.asarray(pds, float), CLIP, 1 - CLIP))
    return -np.log(given_to_outcome)


def sort(scores: Floats) -> tuple[Ints, Floats]:
    """Return the stable ascending order of each row, as positions for `take`, and the scores in it.

    Sorting integers that hold a score's leading bits above the row's number is several times faster than `argsort`.
    """
    width = scores.shape[-1]
    low_bits = (1 << width.bit_length()) - 1
    keys = (scores + 0.0).view(np.int64)  # adding zero turns -0.0 into 0.0, and copies
    if keys.min() < 0:
        keys ^= (keys >> 63) & np.iinfo(np.int64).max
    keys &= ~low_bits
    keys |= np.arange(width)
    keys.sort()
    keys &= low_bits
    order = flat(keys, width)
    ascending = scores.take(order)
    if (ascending[..., 1:] < ascending[..., :-1]).any():  # a few scores differed only in the bits given up
        mended = np.argsort(ascending, kind="stable")
        return pick(order, mended), pick(ascending, mended)
    return order, ascending


class Steps:
    """Loans in order of score, in the fewest steps that keep every good-bad pair as it is.

    Tied scores share a step, and so does a run of goods. Ranking metrics need only the weight on each step. In a
    stack, a sample with fewer steps than another starts with empty ones.
    """

    def __init__(self, order: Ints, ascending: Floats, defaulted: NDArray[np.bool_]) -> None:
        width = order.shape[-1]
        bad = defaulted.take(order).ravel()
        starts = _step_starts(ascending.ravel(), bad, width)
        row = starts[:-1] // width
        counts = np.bincount(row)
        self.count = int(counts.max())
        self.shape = (*order.shape[:-1], self.count)
        numbers = np.arange(len(row)) + (self.count - counts).cumsum()[row]
        self.cell = np.empty(order.shape, np.intp)
        """Each loan's step, times two, plus one if it defaulted."""
        self.cell.ravel()[order.ravel()] = np.repeat(2 * numbers, np.diff(starts)) + bad

    @property
    def step(self) -> Ints:
        """Return each loan's step."""
        return self.cell // 2

    def tally(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the weight of goods and of bads on each step."""
        cells = np.bincount(self.cell.ravel(), weights.ravel(), 2 * np.prod(self.shape)).astype(float, copy=False)
        return cells[0::2].reshape(self.shape).copy(), cells[1::2].reshape(self.shape).copy()

    def spread(self, if_good: Floats, if_bad: Floats) -> Floats:
        """Return for each loan its step's value for its class."""
        return np.stack([if_good, if_bad], axis=-1).take(self.cell)


def _step_starts(ascending: Floats, bad: NDArray[np.bool_], width: int) -> Ints:
    """Return where each step starts, and the last ends: at every row, and on both sides of a score with a default."""
    changes = np.ones(len(bad) + 1, bool)
    changes[1:-1] = ascending[1:] != ascending[:-1]
    changes[::width] = True
    edges = np.flatnonzero(changes)
    after = np.searchsorted(edges, np.flatnonzero(bad), "right")
    starts = np.zeros(len(changes), bool)
    starts[edges[after - 1]] = True
    starts[edges[after]] = True
    starts[::width] = True
    return np.flatnonzero(starts)


class Scores:
    """PDs, or for the ranking metrics any score on which higher is riskier."""

    def __init__(self, values: ArrayLike, sample: Sample) -> None:
        self.values: Floats = np.ascontiguousarray(values, float)
        self.sample = sample
        self.remembered: dict[Any, Any] = {}

    @cached_property
    def sorted(self) -> tuple[Ints, Floats]:
        return sort(self.values)

    @cached_property
    def sorted_weights(self) -> Floats:
        return self.sample.weights if self.sample.unweighted else self.sample.weights.take(self.sorted[0])

    @cached_property
    def sorted_defaulted(self) -> NDArray[np.bool_]:
        return self.sample.defaulted.take(self.sorted[0])

    @cached_property
    def sorted_by_class(self) -> tuple[Floats, Floats]:
        """Return each loan's weight as a good, and as a default, safest first."""
        bads = self.sorted_weights * self.sorted_defaulted
        return self.sorted_weights - bads, bads

    @cached_property
    def cumulative_weight(self) -> Floats:
        """Return the weight of the safest 0, 1, ..., n loans."""
        return np.arange(self.sample.n + 1.0) if self.sample.unweighted else running_sums(self.sorted_weights)

    @cached_property
    def steps(self) -> Steps:
        return Steps(*self.sorted, self.sample.defaulted)

    @cached_property
    def tallies(self) -> tuple[Floats, Floats]:
        return self.steps.tally(self.sample.weights)

    @cached_property
    def steps_by_fold(self) -> list[Steps]:
        sample = self.sample
        if len(sample.folds) == 1:
            return [self.steps]
        return [Steps(*sort(self.values[..., rows]), sample.defaulted[..., rows]) for rows in sample.folds]

    @cached_property
    def tallies_by_fold(self) -> list[tuple[Floats, Floats]]:
        if len(self.sample.folds) == 1:
            return [self.tallies]
        return tally_folds(self.steps_by_fold, self.sample, self.sample.weights)

    @cached_property
    def loss(self) -> Floats:
        return log_loss_per_loan(self.sample.defaulted, self.values)

    @cached_property
    def residual(self) -> Floats:
        return self.sample.outcome - self.values

    @cached_property
    def squared_error(self) -> Floats:
        return self.residual**2

    @cached_property
    def log_odds(self) -> Floats:
        return log_odds(self.values)

    @cached_property
    def recalibrated(self) -> tuple[Floats, Floats, Floats]:
        """Return each step's goods, bads, and PD under the best monotone recalibration on these same loans."""
        from scipy.optimize import isotonic_regression

        goods, bads = self.tallies
        weights = np.maximum(goods + bads, TINY).ravel()  # a step may hold only loans of weight zero
        # Each row of a stack is lifted above the last, so that one call pools within rows only.
        lifts = 2 * (np.arange(len(weights)) // goods.shape[-1])
        blocks = isotonic_regression(bads.ravel() / weights + lifts, weights=weights).blocks
        rates = np.add.reduceat(bads.ravel(), blocks[:-1]) / np.add.reduceat(weights, blocks[:-1])
        return goods, bads, np.repeat(rates, np.diff(blocks)).reshape(goods.shape)

    def cumulative(self, terms: Floats) -> Floats:
        """Return the sum of per-loan terms over the safest 0, 1, ..., n loans."""
        return running_sums(terms.take(self.sorted[0]))

    def bands(self, count: int, binning: str = "quantile") -> Ints:
        """Return where in the sort each band starts, and the last one ends. Ties are never split.

        Only in a stack may a band be empty.
        """
        ascending = self.sorted[1]
        inner = (
            upper_ends(ascending, count, self.cumulative_weight)
            if binning == "quantile"
            else np.arange(1, count) / count
        )
        edges = np.zeros((*ascending.shape[:-1], count + 1), np.intp)
        edges[..., 1:-1] = find(ascending, inner, "right")
        edges[..., -1] = ascending.shape[-1]
        return np.unique(edges) if edges.ndim == 1 else edges

    def loans_below(self, edges: Ints) -> Ints:
        """Return how many loans come before each place in the sort."""
        return edges if self.sample.present is None else pick(self._loans_reached, edges)

    @cached_property
    def _loans_reached(self) -> Ints:
        return self.cumulative(self.sample.present).astype(np.intp)  # type: ignore[arg-type]


def tally_folds(steps: list[Steps], sample: Sample, weights: Floats) -> list[tuple[Floats, Floats]]:
    return [own.tally(weights[..., rows]) for own, rows in zip(steps, sample.folds, strict=True)]


def remembered(function: Callable[[Scores], Measured]) -> Callable[[Scores], Measured]:
    """Work a function out once for the same scores. What it returns must not refer to them, or they are never freed."""

    @wraps(function)
    def once(scores: Scores) -> Measured:
        if function not in scores.remembered:
            scores.remembered[function] = function(scores)
        return scores.remembered[function]

    return once
