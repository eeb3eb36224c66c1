"""Whether PDs are right on average, along their range, and beyond what chance explains."""

import math
from functools import cached_property

import numpy as np
from scipy.special import gammaincc, gammaln

from pdbench.metrics.logistic import CLIP, fit_logistic
from pdbench.metrics.sample import Floats, Ints, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Estimate, Intervals, Statistic, mean_of

TINY = 1e-300


def mean_pd(pds: Scores) -> Statistic:
    return mean_of(pds.values, pds.sample)._replace(range="fraction")


def observed_to_expected(pds: Scores, intervals: Intervals) -> Estimate:
    if not (expected := pds.sample.mean(pds.values)):
        raise Undefined("every PD is zero")
    rate, lower, upper, p_value = intervals.rate(pds.sample, pds.values)
    assert lower is not None and upper is not None
    return Estimate(rate / expected, lower / expected, upper / expected, p_value)


def calibration_intercept(pds: Scores) -> Statistic:
    return _last_coefficient(pds, np.ones((1, pds.sample.n)), null=0.0)


def calibration_slope(pds: Scores) -> Statistic:
    pds.sample.require_both_classes()
    if np.ptp(pds.log_odds) < 1e-9:
        raise Undefined("every PD is the same")
    terms = np.ones((2, pds.sample.n))
    terms[1] = pds.log_odds - pds.log_odds.mean()
    return _last_coefficient(pds, terms, null=1.0)


def _last_coefficient(pds: Scores, terms: Floats, null: float) -> Statistic:
    """Regress outcomes on the terms, starting from the PDs as they are."""
    sample = pds.sample
    sample.require_both_classes()

    def fit(weights: Floats) -> tuple[float, Floats, Floats]:
        coefficients, fitted, information, converged = fit_logistic(terms, sample.outcome, weights, offset=pds.log_odds)
        if not converged or np.linalg.det(information / max(information.max(), TINY)) < 1e-12:
            raise Undefined("the PDs separate goods from defaults completely")
        return null + float(coefficients[-1]), fitted, information

    value, fitted, information = fit(sample.weights)

    def influence() -> Floats:
        return (np.linalg.inv(information)[-1] @ terms) * (sample.outcome - fitted) * sample.weights

    return Statistic(value, influence, lambda weights: fit(weights)[0], null=null)


class Reliability:
    """Default rate against mean PD in bins of PD, and the ECE that sums up the gaps."""

    def __init__(self, pds: Scores, bins: int = 10, binning: str = "quantile", bands: Ints | None = None) -> None:
        """`bands`, as `Scores.bands` gives them, replace the bins."""
        self.pds = pds
        self.bands = pds.bands(bins, binning) if bands is None else bands
        self.n = np.diff(self.bands)
        self.weight = np.maximum(pds.band_sums(pds.sample.weights, self.bands), TINY)
        self.mean_pd = self._mean(pds.values)
        self.default_rate = self._mean(pds.sample.outcome)
        self.share = self.weight / pds.sample.total
        self.value = float(self.share @ np.abs(self.default_rate - self.mean_pd))

    @property
    def noise(self) -> float:
        """Return the mean ECE of a calibrated model on these loans."""
        return self._null_moments[0]

    def ece(self, intervals: Intervals) -> Estimate:
        """Return ECE, tested against its noise. Noise can only raise it on average, so the interval leans low."""
        mean, variance = self._null_moments
        p_value = float(gammaincc(mean**2 / variance, self.value * mean / variance))
        gap = self.default_rate - self.mean_pd
        error = np.sqrt(np.diag(self._covariance))

        def reach(bernoulli: Floats) -> float:
            signed = self.share * np.sign(gap) * np.sqrt(bernoulli / self._bernoulli)
            return intervals.z * math.sqrt(max(float(signed @ self._covariance @ signed), variance))

        upper = min(self.value + reach(np.maximum(self.default_rate * (1 - self.default_rate), self._bernoulli)), 1.0)
        if p_value >= (1 - intervals.confidence) / 2:
            return Estimate(self.value, 0.0, upper, p_value)
        # In a calibrated bin this averages the mean of |noise|, and it fades as the gap stands clear of the noise.
        inflation = float(self.share @ (error * math.sqrt(6 / math.pi) * np.exp(-((gap / error) ** 2))))
        nearer = np.clip(self.mean_pd, self.default_rate - error, self.default_rate + error)
        return Estimate(self.value, max(self.value - inflation - reach(nearer * (1 - nearer)), 0.0), upper, p_value)

    def band(self, intervals: Intervals) -> tuple[Floats, Floats]:
        """Return each bin's interval for the default rate."""
        return intervals.wilson(self.default_rate, self._bernoulli / np.diag(self._covariance))

    def _mean(self, terms: Floats) -> Floats:
        return self.pds.band_sums(terms * self.pds.sample.weights, self.bands) / self.weight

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
        pds = np.clip(self.pds.values, CLIP, 1 - CLIP)
        typical = self._mean(sample.weights)
        good, bad = (self._class_weight(members, typical) for members in (1 - sample.outcome, sample.outcome))
        spread = pds * (1 - pds)
        variance = (bad * self._mean(spread * (1 - pds)) + good * self._mean(spread * pds)) / self.weight
        if sample.obligor is None:
            return np.diag(variance)
        order = self.pds.sorted[0]
        count = len(self.n)
        residual = self.pds.residual * sample.weights
        cells = sample.obligor.take(order) * count + np.repeat(np.arange(count), self.n)
        sums = np.bincount(cells, residual.take(order), sample.obligors * count).reshape(-1, count)
        scale = np.sqrt(variance / np.maximum(self.pds.band_sums(residual**2, self.bands), 1e-100))
        covariance = sums.T @ sums * np.outer(scale, scale)
        np.fill_diagonal(covariance, np.maximum(np.diag(covariance), variance))
        return covariance

    def _class_weight(self, members: Floats, typical: Floats) -> Floats:
        """Return one class's weighted mean weight in each bin, or over all bins where a bin lacks the class."""
        weights = self.pds.sample.weights
        share = self._mean(members)
        squares = self._mean(members * weights)
        if not share.any():
            return typical
        return np.where(share > 0, squares / np.maximum(share, TINY), (self.share @ squares) / (self.share @ share))

    @cached_property
    def _null_moments(self) -> tuple[float, float]:
        """Return the mean and variance of a calibrated model's ECE, treating each bin as a scaled Poisson count."""
        spread = np.sqrt(np.diag(self._covariance))
        count = (np.clip(np.minimum(self.mean_pd, 1 - self.mean_pd), CLIP, 1) / spread) ** 2
        below = np.floor(count)
        deviation = 2 * np.exp((below + 0.5) * np.log(count) - count - gammaln(below + 1))  # E|z|
        rho = np.clip(self._covariance / np.outer(spread, spread), -1, 1)
        of_absolutes = 2 / np.pi * (rho * np.arcsin(rho) + np.sqrt(1 - rho**2) - 1)
        np.fill_diagonal(of_absolutes, 1 - deviation**2)
        size = self.share * spread
        return float(size @ deviation), float(size @ of_absolutes @ size)
