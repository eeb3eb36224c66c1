"""Intervals and p-values that respect sampling weights and repeated obligors."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri, pdtr, stdtr, stdtrit

from pdbench.metrics.periods import Periods, Shocks, shocks
from pdbench.metrics.rowwise import Floats, PerSample, column, dot, plain
from pdbench.metrics.sample import Reasons, Sample, Undefined, either, undefined_if

ROUNDING = 1e-12
"""Differences this small are floating-point noise, however consistent."""


class Estimate(NamedTuple):
    """A value with its interval and two-sided p-value, where it has them. A stack has NaN for what a sample lacks."""

    value: PerSample
    lower: PerSample = None
    upper: PerSample = None
    p_value: PerSample = None


class ByFold(NamedTuple):
    """The parts of a statistic that is a mean of its folds' own values. An entry a fold."""

    shares: Floats
    values: Floats


class Statistic(NamedTuple):
    """A metric on one sample, with what either kind of interval needs."""

    value: PerSample
    influence: Callable[[], Floats]
    """Each loan's weight times the derivative of the value with respect to that weight."""
    reweighted: Callable[[Floats], float]
    """The value under other weights."""
    range: Literal["any", "positive", "fraction", "signed fraction"] = "any"
    null: float | None = None
    """The value to test against."""
    bias: Callable[[PerSample], PerSample] = lambda error: 0.0
    """How far too high the value runs on untied scores, given its standard error."""
    by_fold: ByFold | None = None
    undefined: Reasons = None


def mean_of(terms: Floats, sample: Sample, among: NDArray[np.bool_] | None = None) -> Statistic:
    """Return the weighted mean of per-loan terms, over all loans or only those `among`."""

    def counted(weights: Floats) -> Floats:
        return weights if among is None else weights * among

    def mean(weights: Floats) -> float:
        total = float(weights.sum())
        undefined_if(not total, "no such loans")
        return dot(weights, terms) / total

    def influence() -> Floats:
        deviations = terms - column(value)
        deviations *= sample.shares if among is None else weights / column(total)
        return deviations

    weights = counted(sample.weights)
    total = sample.total if among is None else plain(weights.sum(-1))
    undefined = undefined_if(total == 0, "no such loans")
    value = dot(weights, terms) / total
    return Statistic(value, influence, lambda other: mean(counted(other)), undefined=undefined)


def total_of(terms: Floats, sample: Sample) -> Statistic:
    """Return the weighted sum of per-loan terms, for a book of this size."""
    mean = mean_of(terms, sample)
    return Statistic(
        sample.sum(terms),
        lambda: mean.influence() * column(sample.total),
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
        undefined=either(first.undefined, second.undefined),
    )


def shocks_to(statistic: Statistic, sample: Sample, periods: Periods) -> Shocks:
    """Return what variation between periods adds to a statistic's variance."""
    if not statistic.by_fold or len(sample.folds) == 1:
        return shocks(statistic.influence(), None, sample.weights, sample, periods)
    weights = sample.weights.copy()
    drift = np.empty(weights.shape)
    for rows, share, value in zip(sample.folds, *statistic.by_fold, strict=True):
        weights[..., rows] *= column(share / weights[..., rows].sum(-1))
        drift[..., rows] = weights[..., rows] * column(value - statistic.value)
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

    def standard_error(self, statistic: Statistic, sample: Sample) -> PerSample:
        if self.resamples is None:
            return plain(np.sqrt(sample.variance(statistic.influence())))
        values = bootstrap(statistic.reweighted, sample, self.resamples, self.seed)
        return float(values.std(ddof=1)) if len(values) > 1 else np.inf

    def estimate(self, statistic: Statistic, sample: Sample, periods: Periods | None = None) -> Estimate:
        """Return Student's interval, made on a scale on which it cannot leave the statistic's range.

        Given `periods`, it is of the value in periods like these, and not of the loans at hand alone.
        """
        freedom = np.asarray(sample.degrees_of_freedom)
        if (freedom < 1).all():
            return Estimate(statistic.value)
        if periods:  # which need the influence again
            influence = statistic.influence()
            statistic = statistic._replace(influence=lambda: influence)
        error = np.asarray(self.standard_error(statistic, sample))
        lacking = (freedom < 1) | ~np.isfinite(error)
        if lacking.all():
            return Estimate(statistic.value)
        if periods and (varies := error > ROUNDING).any():
            added = shocks_to(statistic, sample, periods)
            error = np.where(varies, np.sqrt(error**2 + added.variance), error)
            freedom = np.where(varies, np.minimum(freedom, added.freedom), freedom)
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = self._student_interval(statistic, error, np.maximum(freedom, 0.5))
        return Estimate(statistic.value, *(plain(np.where(lacking, np.nan, part)) for part in parts))

    def _student_interval(self, statistic: Statistic, error: Floats, freedom: Floats) -> list[Floats]:
        """Return the lower and the upper end and, if there is a value to test against, the p-value."""
        value = np.asarray(statistic.value, float)
        quantiles = [_student(each, self.confidence) for each in freedom.ravel().tolist()]
        lower, upper = _around(value, np.reshape(quantiles, freedom.shape) * error, statistic.range)
        bias = np.asarray(statistic.bias(error))
        if bias.any():  # ties remove some or all of it, so the upper end moves only half as far
            lower = np.where(bias != 0, np.maximum(lower - bias, 0.0), lower)
            upper = np.maximum(upper - bias / 2, value)
        if statistic.null is None:
            return [lower, upper]
        distance = np.abs(value - statistic.null)
        p_value = 2 * stdtr(freedom, -distance / np.maximum(error, ROUNDING))
        return [lower, upper, np.where(distance < ROUNDING, 1.0, p_value)]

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
            return Estimate(rate, plain(lower), plain(upper))
        mean_pd = sample.mean(expected)
        spread = np.maximum(np.sqrt(np.maximum(mean_pd * (1 - mean_pd), 0) / size), ROUNDING)
        return Estimate(rate, plain(lower), plain(upper), plain(2 * ndtr(-abs(rate - mean_pd) / spread)))


def effective_size(sample: Sample, pds: Floats | None = None) -> PerSample:
    """Return how many independent, unweighted loans would pin the default rate (given these PDs) as precisely."""
    if not (sample.has_goods and sample.has_defaults):
        return sample.equivalent_obligors
    residual = sample.outcome if pds is None else sample.outcome - pds
    variance = sample.variance(mean_of(residual, sample).influence())
    size = sample.default_rate * (1 - sample.default_rate) / np.maximum(variance, ROUNDING**2)
    known = np.asarray((sample.obligors > 1) & (variance > ROUNDING**2))
    return plain(size if known.all() else np.where(known, size, sample.equivalent_obligors))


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


@lru_cache(maxsize=4096)
def _student(freedom: float, confidence: float) -> float:
    return float(stdtrit(freedom, (1 + confidence) / 2))


def _around(value: Floats, reach: Floats, within: str) -> tuple[Floats, Floats]:
    if within == "signed fraction":
        lower, upper = _around((1 + value) / 2, reach / 2, "fraction")
        return np.minimum(2 * lower - 1, value), np.maximum(2 * upper - 1, value)
    if within == "any":
        return value - reach, value + reach
    if within == "positive":
        inside = value > 0
        factor = np.exp(np.minimum(reach / value, 50))
        lower, upper = value / factor, value * factor
    else:
        inside = (value > 0) & (value < 1)
        low_odds, high_odds = _around(value / (1 - value), reach / (1 - value) ** 2, "positive")
        lower = np.minimum(low_odds / (1 + low_odds), value)
        upper = np.maximum(high_odds / (1 + high_odds), value)
    return np.where(inside, lower, value - reach), np.where(inside, upper, value + reach)
