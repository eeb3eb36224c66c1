"""Pluto and Tasche's most prudent PDs, for grades with few defaults."""

import math
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, log_ndtr, ndtr, ndtri

from pdbench.metrics.backtests import at_least, check_correlation
from pdbench.metrics.roots import solve_rate
from pdbench.metrics.sample import Floats
from pdbench.metrics.uncertainty import ROUNDING

PATHS_IN_THE_TAIL = 200
MOST_PATHS = 200_000


def pluto_tasche(
    n: ArrayLike,
    defaults: ArrayLike,
    confidence: float = 0.9,
    correlation: float = 0.0,
    *,
    years: int = 1,
    year_correlation: float = 0.3,
) -> Floats:
    """Return the most prudent PD of each grade, safest first: the upper bound of it pooled with all riskier ones.

    With an asset `correlation`, one factor moves all obligors together. With several `years`, `n` is a cohort at its
    start, `defaults` are those of all the years, and the bound is of the one-year PD. The factors of two years in a
    row then have `year_correlation`.

    >>> (100 * pluto_tasche([100, 400, 300], [0, 0, 0])).round(3)
    array([0.287, 0.328, 0.765])
    >>> (100 * pluto_tasche([100, 400, 300], [0, 0, 0], correlation=0.12)).round(2)
    array([0.86, 0.96, 1.89])
    """
    n, defaults = (np.atleast_1d(np.asarray(counts, float)) for counts in (n, defaults))
    if n.shape != defaults.shape or not ((defaults >= 0) & (defaults <= n * (1 + ROUNDING))).all():
        raise ValueError("expected for each grade a count of obligors, and at most as many defaults")
    if not 0 < confidence < 1 or years < 1:
        raise ValueError(f"expected a confidence between 0 and 1, and a year or more, not {confidence:g} and {years}")
    check_correlation(correlation)
    check_correlation(year_correlation)
    bound = partial(upper_bound, confidence=confidence, correlation=correlation, years=years)
    pooled = zip(n[::-1].cumsum()[::-1], defaults[::-1].cumsum()[::-1], strict=True)
    return np.array([bound(loans, bads, year_correlation=year_correlation) for loans, bads in pooled])


def upper_bound(
    n: float,
    defaults: float,
    confidence: float,
    correlation: float = 0.0,
    years: int = 1,
    year_correlation: float = 0.0,
) -> float:
    """Return the one-year PD at which more defaults than these would have had a chance of `confidence`."""
    if n <= defaults:
        return 1.0
    over_all_years = min(betaincinv(defaults + 1, n - defaults, confidence), 1 - ROUNDING)
    independent = -math.expm1(math.log1p(-over_all_years) / years)
    if not correlation:
        return independent
    if years == 1:
        return solve_rate(lambda rate: at_least(n, defaults + 1, rate, correlation), confidence)
    paths = min(round(PATHS_IN_THE_TAIL / min(confidence, 1 - confidence)), MOST_PATHS)
    shocks = math.sqrt(correlation) * _economies(paths, years, year_correlation)

    def chance_of_more(rate: float) -> float:
        log_survival = log_ndtr((shocks - ndtri(rate)) / math.sqrt(1 - correlation)).sum(axis=1)
        return float(betainc(defaults + 1, n - defaults, -np.expm1(log_survival)).mean())

    # No economy moves the bound further than the worst year would, were it every year's.
    low, high = ndtr(ndtri(independent) * math.sqrt(1 - correlation) + np.array([shocks.min(), shocks.max()]))
    return solve_rate(chance_of_more, confidence, low, high)


@lru_cache(maxsize=2)
def _economies(paths: int, years: int, year_correlation: float) -> Floats:
    """Return evenly spread paths of the factor, a row each. They are a lattice, so no seed changes a bound."""
    lags = np.abs(np.subtract.outer(np.arange(years), np.arange(years)))
    # The lattice is finest along its first axis, so that is turned to the mean over the years, which matters most.
    root = np.linalg.cholesky(year_correlation**lags)
    towards_mean = root.sum(axis=0) / np.linalg.norm(root.sum(axis=0))
    mirror = towards_mean + np.eye(years)[0]
    reflection = np.eye(years) - 2 * np.outer(mirror, mirror) / (mirror @ mirror)
    steps = np.r_[1 / paths, np.sqrt(_primes(years - 1))]
    return ndtri(np.outer(np.arange(paths) + 0.5, steps) % 1) @ (root @ reflection).T


def _primes(count: int) -> list[int]:
    primes: list[int] = []
    candidate = 2
    while len(primes) < count:
        if all(candidate % prime for prime in primes):
            primes.append(candidate)
        candidate += 1
    return primes
