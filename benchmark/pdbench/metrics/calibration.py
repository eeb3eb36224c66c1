"""Whether PDs are right on average, along their range, and beyond what chance explains."""

import math
from functools import cached_property

import numpy as np
from scipy.special import gammaincc, gammaln

from pdbench.metrics.logistic import CLIP, LogisticFit, fit_logistic
from pdbench.metrics.rowwise import (
    TINY,
    Floats,
    Ints,
    PerSample,
    applied,
    as_diagonal,
    column,
    diagonal,
    dot,
    outer,
    pick,
    plain,
    sums_from,
    tally,
)
from pdbench.metrics.sample import Reasons, either, undefined_if
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Estimate, Intervals, Statistic, mean_of

SEPARATED = "the PDs separate goods from defaults completely"


def mean_pd(pds: Scores) -> Statistic:
    return mean_of(pds.values, pds.sample)._replace(range="fraction")


def observed_to_expected(pds: Scores, intervals: Intervals) -> Estimate:
    expected = pds.sample.mean(pds.values)
    undefined_if(expected == 0, "every PD is zero")
    rate, lower, upper, p_value = intervals.rate(pds.sample, pds.values)
    return Estimate(rate / expected, lower / expected, upper / expected, p_value)


def calibration_intercept(pds: Scores) -> Statistic:
    pds.sample.require_both_classes()
    return _last_coefficient(pds, np.ones((1, pds.values.shape[-1])), null=0.0)


def calibration_slope(pds: Scores) -> Statistic:
    pds.sample.require_both_classes()
    varies = np.ptp(pds.log_odds, axis=-1) >= 1e-9
    level = undefined_if(~varies, "every PD is the same")
    separated = undefined_if(varies & _separates(pds), SEPARATED)
    centred = pds.log_odds - column(pds.sample.mean(pds.log_odds))
    terms = np.stack([np.ones(centred.shape), centred], axis=-2)
    return _last_coefficient(pds, terms, null=1.0, undefined=either(level, separated))


def _separates(pds: Scores) -> PerSample:
    """Return whether one class lies wholly at or above the other, so that no slope is steep enough."""
    lowest, highest = [], []
    ascending = np.clip(pds.sorted[1], CLIP, 1 - CLIP)
    for members in (~pds.sorted_defaulted, pds.sorted_defaulted):
        lowest.append(pick(ascending, members.argmax(-1, keepdims=True)))
        highest.append(pick(ascending, members.shape[-1] - 1 - members[..., ::-1].argmax(-1, keepdims=True)))
    return ((highest[0] <= lowest[1]) | (highest[1] <= lowest[0]))[..., 0]


def _last_coefficient(pds: Scores, terms: Floats, null: float, undefined: Reasons = None) -> Statistic:
    """Regress outcomes on the terms, starting from the PDs as they are."""
    sample = pds.sample
    wanted = np.True_ if undefined is None else undefined == ""

    def fit(weights: Floats | None) -> tuple[LogisticFit, Reasons]:
        found = fit_logistic(terms, sample.outcome, weights, offset=pds.log_odds)
        scale = np.maximum(found.information.max((-2, -1), keepdims=True), TINY)
        singular = np.linalg.det(found.information / scale) < 1e-12
        return found, undefined_if(wanted & (singular | np.logical_not(found.converged)), SEPARATED)

    # A sample with no value is left out of the fit, where it would keep the others waiting.
    found, unfitted = fit(None if sample.unweighted else sample.weights * column(wanted))
    undefined = either(undefined, unfitted)

    def influence() -> Floats:
        information = found.information.copy()
        if undefined is not None:
            information[undefined != ""] = np.eye(terms.shape[-2])
        leverage = np.einsum("...k,...kn->...n", np.linalg.inv(information)[..., -1, :], terms)
        return sample.weighted(leverage * (sample.outcome - found.pds))

    def reweighted(other: Floats) -> float:
        return null + float(fit(other)[0].coefficients[-1])

    return Statistic(plain(null + found.coefficients[..., -1]), influence, reweighted, null=null, undefined=undefined)


class Reliability:
    """Default rate against mean PD in bins of PD, and the ECE that sums up the gaps."""

    def __init__(self, pds: Scores, bins: int = 10, binning: str = "quantile", bands: Ints | None = None) -> None:
        """`bands`, as `Scores.bands` gives them, replace the bins."""
        self.pds = pds
        self.bands = pds.bands(bins, binning) if bands is None else bands
        self.n = np.diff(pds.loans_below(self.bands))
        self.weight = np.maximum(self._sums(pds.sorted_weights), TINY)
        self.mean_pd = self._mean(pds.sorted[1])
        self.default_rate = self._sums(pds.sorted_by_class[True]) / self.weight
        self.share = self.weight / column(pds.sample.total)
        self.value = dot(self.share, np.abs(self.default_rate - self.mean_pd))

    @property
    def noise(self) -> PerSample:
        """Return the mean ECE of a calibrated model on these loans."""
        return self._null_moments[0]

    def ece(self, intervals: Intervals) -> Estimate:
        """Return ECE, tested against its noise. Noise can only raise it on average, so the interval leans low."""
        mean, variance = self._null_moments
        p_value = gammaincc(mean**2 / variance, self.value * mean / variance)
        gap = self.default_rate - self.mean_pd
        error = np.sqrt(diagonal(self._covariance))

        def reach(bernoulli: Floats) -> PerSample:
            signed = self.share * np.sign(gap) * np.sqrt(bernoulli / self._bernoulli)
            return intervals.z * np.sqrt(np.maximum(dot(signed, applied(self._covariance, signed)), variance))

        upper = self.value + reach(np.maximum(self.default_rate * (1 - self.default_rate), self._bernoulli))
        # In a calibrated bin this averages the mean of |noise|, and it fades as the gap stands clear of the noise.
        inflation = dot(self.share, error * math.sqrt(6 / math.pi) * np.exp(-((gap / error) ** 2)))
        nearer = np.clip(self.mean_pd, self.default_rate - error, self.default_rate + error)
        lower = np.maximum(self.value - inflation - reach(nearer * (1 - nearer)), 0.0)
        beyond_noise = p_value < (1 - intervals.confidence) / 2
        return Estimate(
            self.value, plain(np.where(beyond_noise, lower, 0)), plain(np.minimum(upper, 1)), plain(p_value)
        )

    def band(self, intervals: Intervals) -> tuple[Floats, Floats]:
        """Return each bin's interval for the default rate."""
        return intervals.wilson(self.default_rate, self._bernoulli / diagonal(self._covariance))

    def _sums(self, sorted_terms: Floats) -> Floats:
        return sums_from(sorted_terms, self.bands[..., :-1])

    def _mean(self, sorted_terms: Floats) -> Floats:
        weighted = sorted_terms if self.pds.sample.unweighted else sorted_terms * self.pds.sorted_weights
        return self._sums(weighted) / self.weight

    @cached_property
    def _bernoulli(self) -> Floats:
        rate = np.clip(self.mean_pd, CLIP, 1 - CLIP)
        return rate * (1 - rate)

    @cached_property
    def _covariance(self) -> Floats:
        """Return the covariance of the bins' default rates if the PDs are right.

        It comes from the PDs, since a bin may have no default to estimate it from. Each class's sampling weight
        scales its own part, and the residuals say how much repeated obligors add.
        """
        sample = self.pds.sample
        order, ascending = self.pds.sorted
        pds = np.clip(ascending, CLIP, 1 - CLIP)
        good, bad = map(self._class_weight, self.pds.sorted_by_class)
        spread = pds * (1 - pds)
        variance = (bad * self._mean(spread * (1 - pds)) + good * self._mean(spread * pds)) / self.weight
        variance[self.n == 0] = 1  # an empty bin has no share, so any will do but zero
        if sample.obligor is None:
            return as_diagonal(variance)
        count = self.n.shape[-1]
        residual = sample.weighted(self.pds.residual).take(order)
        band = np.repeat(np.arange(self.n.size) % count, np.diff(self.bands).ravel()).reshape(order.shape)
        sums = tally(sample.obligor.take(order) * count + band, residual, np.max(sample.obligors) * count)
        sums = sums.reshape(*order.shape[:-1], -1, count)
        scale = np.sqrt(variance / np.maximum(self._sums(residual**2), 1e-100))
        covariance = sums.swapaxes(-1, -2) @ sums * outer(scale)
        return _with_diagonal(covariance, np.maximum(diagonal(covariance), variance))

    def _class_weight(self, weights: Floats) -> Floats | float:
        """Return one class's weighted mean weight in each bin, or over all bins where a bin lacks the class."""
        if self.pds.sample.unweighted:
            return 1.0
        totals = self._sums(weights)
        if not totals.any():
            return self._mean(self.pds.sorted_weights)
        squares = self._sums(weights**2)
        overall = squares.sum(-1, keepdims=True) / totals.sum(-1, keepdims=True)
        return np.where(totals > 0, squares / np.maximum(totals, TINY), overall)

    @cached_property
    def _null_moments(self) -> tuple[PerSample, PerSample]:
        """Return the mean and variance of a calibrated model's ECE, treating each bin as a scaled Poisson count."""
        spread = np.sqrt(diagonal(self._covariance))
        count = (np.clip(np.minimum(self.mean_pd, 1 - self.mean_pd), CLIP, 1) / spread) ** 2
        below = np.floor(count)
        deviation = 2 * np.exp((below + 0.5) * np.log(count) - count - gammaln(below + 1))  # E|z|
        rho = np.clip(self._covariance / outer(spread), -1, 1)
        of_absolutes = _with_diagonal(2 / np.pi * (rho * np.arcsin(rho) + np.sqrt(1 - rho**2) - 1), 1 - deviation**2)
        size = self.share * spread
        return dot(size, deviation), dot(size, applied(of_absolutes, size))


def _with_diagonal(matrix: Floats, entries: Floats) -> Floats:
    places = np.arange(entries.shape[-1])
    matrix[..., places, places] = entries
    return matrix
