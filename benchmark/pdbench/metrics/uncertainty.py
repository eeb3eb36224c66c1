"""Intervals and p-values that respect sampling weights and repeated obligors."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri, pdtr, stdtr, stdtrit

from pdbench.metrics.periods import Periods, Shocks, shocks
from pdbench.metrics.sample import Floats, Sample, Undefined

ROUNDING = 1e-12
"""Differences this small are floating-point noise, however consistent."""


class Estimate(NamedTuple):
    """A value with its interval and two-sided p-value, where it has them."""

    value: float
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None


class ByFold(NamedTuple):
    """The parts of a statistic that is a mean of its folds' own values. An entry a fold."""

    shares: Floats
    values: Floats


class Statistic(NamedTuple):
    """A metric on one sample, with what either kind of interval needs."""

    value: float
    influence: Callable[[], Floats]
    """Each loan's weight times the derivative of the value with respect to that weight."""
    reweighted: Callable[[Floats], float]
    """The value under other weights."""
    range: Literal["any", "positive", "fraction", "signed fraction"] = "any"
    null: float | None = None
    """The value to test against."""
    bias: Callable[[float], float] = lambda error: 0.0
    """How far too high the value runs on untied scores, given its standard error."""
    by_fold: ByFold | None = None


def mean_of(terms: Floats, sample: Sample, among: NDArray[np.bool_] | None = None) -> Statistic:
    """Return the weighted mean of per-loan terms, over all loans or only those `among`."""

    def counted(weights: Floats) -> Floats:
        return weights if among is None else weights * among

    def mean(weights: Floats) -> float:
        if not (total := float(weights.sum())):
            raise Undefined("no such loans")
        return float(weights @ terms) / total

    weights = counted(sample.weights)
    value = mean(weights)
    return Statistic(value, lambda: (terms - value) * weights / weights.sum(), lambda other: mean(counted(other)))


def total_of(terms: Floats, sample: Sample) -> Statistic:
    """Return the weighted sum of per-loan terms, for a book of this size."""
    mean = mean_of(terms, sample)
    return Statistic(
        float(sample.weights @ terms),
        lambda: mean.influence() * sample.total,
        lambda weights: mean.reweighted(weights) * sample.total,
    )


def difference(first: Statistic, second: Statistic) -> Statistic:
    """Return first minus second on the same loans, tested against zero."""
    by_fold = None
    if first.by_fold and second.by_fold:
        by_fold = ByFold(first.by_fold.shares, first.by_fold.values - second.by_fold.values)
    return Statistic(
        first.value - second.value,
        lambda: first.influence() - second.influence(),
        lambda weights: first.reweighted(weights) - second.reweighted(weights),
        null=0.0,
        by_fold=by_fold,
    )


def shocks_to(statistic: Statistic, sample: Sample, periods: Periods) -> Shocks:
    """Return what variation between periods adds to a statistic's variance."""
    weights = sample.weights
    drift = np.zeros(sample.n)
    if statistic.by_fold:
        weights = weights.copy()
        for rows, share, value in zip(sample.folds, *statistic.by_fold, strict=True):
            weights[rows] *= share / weights[rows].sum()
            drift[rows] = weights[rows] * (value - statistic.value)
    return shocks(statistic.influence(), drift, weights, sample, periods)


@dataclass(frozen=True)
class Intervals:
    """How intervals are made: from influence in one pass or, given `resamples`, by the obligor bootstrap."""

    confidence: float = 0.95
    resamples: int | None = None
    seed: int = 0

    @property
    def z(self) -> float:
        return float(ndtri((1 + self.confidence) / 2))

    def standard_error(self, statistic: Statistic, sample: Sample) -> float:
        if self.resamples is None:
            return math.sqrt(sample.variance(statistic.influence()))
        values = bootstrap(statistic.reweighted, sample, self.resamples, self.seed)
        return float(values.std(ddof=1)) if len(values) > 1 else math.inf

    def estimate(self, statistic: Statistic, sample: Sample, periods: Periods | None = None) -> Estimate:
        """Return Student's interval, made on a scale on which it cannot leave the statistic's range.

        Given `periods`, it is of the value in periods like these, and not of the loans at hand alone.
        """
        statistic = statistic._replace(influence=cache(statistic.influence))
        value, freedom = statistic.value, sample.degrees_of_freedom
        if freedom < 1 or not math.isfinite(error := self.standard_error(statistic, sample)):
            return Estimate(value)
        if periods and error > ROUNDING:
            added = shocks_to(statistic, sample, periods)
            error = math.sqrt(error**2 + added.variance)
            freedom = min(freedom, added.freedom)
        p_value = None
        if statistic.null is not None:
            distance = abs(value - statistic.null)
            p_value = 1.0 if distance < ROUNDING else float(2 * stdtr(freedom, -distance / max(error, ROUNDING)))
        reach = _student(freedom, self.confidence) * error
        lower, upper = _around(value, reach, statistic.range)
        if bias := statistic.bias(error):  # ties remove some or all of it, so the upper end moves only half as far
            lower = max(lower - bias, 0.0)
            upper = max(upper - bias / 2, value)
        return Estimate(value, lower, upper, p_value)

    def wilson(self, rate: ArrayLike, size: ArrayLike) -> tuple[Floats, Floats]:
        """Return Wilson's interval for a rate seen among an effective number of independent loans."""
        rate = np.clip(rate, 0, 1)
        share = self.z**2 / np.asarray(size, float)
        centre = rate + share / 2
        reach = np.sqrt(share * rate * (1 - rate) + share**2 / 4)
        return np.clip((centre - reach) / (1 + share), 0, rate), np.clip((centre + reach) / (1 + share), rate, 1)

    def rate(self, sample: Sample, expected: Floats | None = None) -> Estimate:
        """Return the default rate with Wilson's interval and, given PDs, its test against their mean."""
        rate = sample.default_rate
        size = effective_size(sample, expected)
        lower, upper = self.wilson(rate, size)
        if expected is None:
            return Estimate(rate, float(lower), float(upper))
        mean_pd = sample.mean(expected)
        spread = max(math.sqrt(max(mean_pd * (1 - mean_pd), 0) / size), ROUNDING)
        return Estimate(rate, float(lower), float(upper), float(2 * ndtr(-abs(rate - mean_pd) / spread)))


def effective_size(sample: Sample, pds: Floats | None = None) -> float:
    """Return how many independent, unweighted loans would pin the default rate (given these PDs) as precisely."""
    residual = sample.outcome if pds is None else sample.outcome - pds
    if 0 < sample.n_defaults < sample.n and sample.obligors > 1:
        variance = sample.variance(mean_of(residual, sample).influence())
        if variance > ROUNDING**2:
            return sample.default_rate * (1 - sample.default_rate) / variance
    return sample.equivalent_obligors


def bootstrap(statistic: Callable[[Floats], float], sample: Sample, resamples: int, seed: int = 0) -> Floats:
    """Return a statistic of the loans' weights over resamples of whole obligors, less any where it is undefined."""
    values = []
    for weights in _resampled_weights(sample, resamples, seed):
        with suppress(Undefined):
            if weights.any():  # a resample of a few obligors may hold none
                values.append(statistic(weights))
    return np.array(values)


def holm(p_values: ArrayLike) -> Floats:
    """Return p-values adjusted so that the chance of any false rejection stays at the chosen level."""
    given = np.asarray(p_values, float)
    order = np.argsort(given)
    adjusted = np.empty(len(given))
    adjusted[order] = np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1))
    return np.minimum(adjusted, 1)


def _resampled_weights(sample: Sample, resamples: int, seed: int) -> Iterator[Floats]:
    """Count each obligor a Poisson(1) number of times. A table look-up draws these ten times faster than numpy."""
    generator = np.random.default_rng(seed)
    for _ in range(resamples):
        draws = np.frombuffer(generator.bytes(2 * sample.obligors), "<u2")
        counts = _poisson_table().take(draws)
        yield sample.weights * (counts if sample.obligor is None else counts.take(sample.obligor))


@cache
def _poisson_table() -> NDArray[np.uint8]:
    return np.searchsorted(pdtr(np.arange(12), 1), (np.arange(2**16) + 0.5) / 2**16).astype(np.uint8)


@lru_cache
def _student(freedom: float, confidence: float) -> float:
    return float(stdtrit(freedom, (1 + confidence) / 2))


def _around(value: float, reach: float, within: str) -> tuple[float, float]:
    if within == "signed fraction":
        lower, upper = _around((1 + value) / 2, reach / 2, "fraction")
        return min(2 * lower - 1, value), max(2 * upper - 1, value)
    if within == "positive" and value > 0:
        factor = math.exp(min(reach / value, 50))
        return value / factor, value * factor
    if within == "fraction" and 0 < value < 1:
        lower, upper = _around(value / (1 - value), reach / (1 - value) ** 2, "positive")
        return min(lower / (1 + lower), value), max(upper / (1 + upper), value)
    return value - reach, value + reach
