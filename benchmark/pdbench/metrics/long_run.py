"""The long-run default rate, and how far it may be off when years share an economy that persists.

The model is Vasicek's. One factor moves all obligors, with an asset correlation, and its value in one year has a
`year correlation` with the next. Counts may be effective ones.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtr, ndtri, stdtr, stdtrit

from pdbench.metrics.roots import solve, solve_rate
from pdbench.metrics.rowwise import TINY
from pdbench.metrics.sample import Floats

TERMS = 40  # of the series for the covariance of two defaults: exact to 1e-9 at the highest correlation
HIGHEST_CORRELATION = 0.6
HIGHEST_YEAR_CORRELATION = 0.9
YEARS_OF_BELIEF = 10  # what the assumed year correlation is worth: a short history alone gives a wild one


class Cycle(NamedTuple):
    correlation: float
    year_correlation: float


class LongRun(NamedTuple):
    rate: float
    """The plain mean of the yearly default rates."""
    margin: float
    """What takes the rate to its one-sided upper bound."""
    p_value: float
    """The chance of so high a rate, if the PD were the true long-run one."""


@dataclass(frozen=True)
class History:
    """Obligors and defaults, a row a year and a column a grade. Every year has obligors."""

    year: Floats
    """Counted from any year. There may be gaps."""
    n: Floats
    defaults: Floats

    @cached_property
    def lags(self) -> Floats:
        return np.abs(np.subtract.outer(self.year, self.year))

    def of_grade(self, grade: int) -> "History":
        years = self.n[:, grade] > 0
        return History(self.year[years], self.n[years, grade, None], self.defaults[years, grade, None])

    def pooled(self) -> "History":
        return History(self.year, self.n.sum(axis=1, keepdims=True), self.defaults.sum(axis=1, keepdims=True))


def fit_cycle(history: History, least_year_correlation: float = 0.0) -> Cycle:
    """Return the correlations that explain how the years differ, beyond sampling and their mix of grades.

    Both are by moments. A persistent economy shows less than its whole range in a few years, which is allowed for.
    """
    pds = history.defaults.sum(axis=0) / np.maximum(history.n.sum(axis=0), TINY)
    expected = history.n @ pds
    years = expected > 0
    if years.sum() < 2:
        return Cycle(0.0, least_year_correlation)
    n, expected, lags = history.n[years], expected[years], history.lags[np.ix_(years, years)]
    ratios = history.defaults[years].sum(axis=1) / expected
    weights = np.sqrt(expected) / np.sqrt(expected).sum()  # a thin year is noisy, but a large one is still one draw
    gaps = ratios - weights @ ratios
    beyond = max(_persistence(gaps * np.sqrt(weights), lags) - least_year_correlation, 0)
    year_correlation = least_year_correlation + beyond * len(gaps) / (len(gaps) + YEARS_OF_BELIEF)
    centring = np.diag(weights) - np.outer(weights, weights)
    loadings = _loadings(pds)
    in_year = n @ loadings / expected[:, None]
    # Each term's part in the expected spread: that of pairs of obligors, less each obligor paired with itself.
    shared = np.einsum("st,sk,tk,stk->k", centring, in_year, in_year, _powers(year_correlation**lags))
    shared -= np.diag(centring) @ (n @ loadings**2 / expected[:, None] ** 2)
    sampling = np.diag(centring) @ (n @ (pds * (1 - pds)) / expected**2)
    excess = float(weights @ gaps**2 - sampling)
    return Cycle(solve(lambda rho: shared @ _powers(rho), excess, 0, HIGHEST_CORRELATION), year_correlation)


def long_run(history: History, mean_pd: float, cycle: Cycle, confidence: float) -> LongRun:
    """Return the long-run rate of a history of one grade.

    Its mean rate is taken to be that of as many independent obligors as give it the same variance. The bound is then
    Clopper and Pearson's, at a level raised by Student's t, since the correlations are estimates.
    """
    n = history.n[:, 0]
    years = len(n)
    rate = float(np.mean(history.defaults[:, 0] / n))
    one_over_n = float(np.mean(1 / n)) / years
    shared = _powers(cycle.correlation * cycle.year_correlation**history.lags).mean(axis=(0, 1))
    shared -= _powers(cycle.correlation) * one_over_n

    def worth(true_rate: float) -> float:
        return 1 / (one_over_n + float(_loadings(np.array([true_rate]))[0] ** 2 @ shared) / true_rate / (1 - true_rate))

    def chance_of_more(true_rate: float) -> float:
        size = worth(true_rate)
        return float(betainc(size * rate + 1, size * (1 - rate), true_rate)) if rate < 1 else 0.0

    level = float(ndtr(stdtrit(years - 1, confidence)))
    upper = max(solve_rate(chance_of_more, level, low=rate), rate)
    size = worth(min(max(mean_pd, 1e-12), 1 - 1e-12))
    p_value = float(betainc(size * rate, size * (1 - rate) + 1, mean_pd)) if rate else 1.0
    return LongRun(rate, upper - rate, float(stdtr(years - 1, ndtri(p_value))))


def _persistence(gaps: Floats, lags: Floats) -> float:
    """Return the correlation of years in a row, with Kendall's correction for a short series."""
    pairs = (lags == 1).sum()
    if not pairs or not (squares := float(gaps @ gaps)):
        return 0.0
    years = len(gaps)
    raw = float(gaps @ (lags == 1) @ gaps) / pairs * (years - 1) / squares
    return min(raw + (1 + 3 * raw) / years, HIGHEST_YEAR_CORRELATION)


def _loadings(pds: Floats) -> Floats:
    """Return terms, a row a PD, such that two defaults have the covariance Σ correlation^k · term_k · term'_k.

    This is the tetrachoric series of the bivariate normal distribution.
    """
    thresholds = ndtri(np.clip(pds, TINY, 1 - 1e-16))
    hermite = np.polynomial.hermite_e.hermevander(thresholds, TERMS - 1)
    density = np.exp(-(thresholds**2) / 2) / math.sqrt(2 * math.pi)
    return density[:, None] * hermite / np.sqrt(np.arange(1.0, TERMS + 1).cumprod())


def _powers(correlation: Floats | float) -> Floats:
    return np.asarray(correlation)[..., None] ** np.arange(1, TERMS + 1)
