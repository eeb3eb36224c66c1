"""Back-tests of counts of loans and defaults. Counts may be effective ones, and so need not be whole.

A test is one-sided unless asked otherwise: its p-value is small when the PD understates risk.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, chdtrc, ndtr, ndtri, stdtr

from pdbench.metrics.logistic import CLIP
from pdbench.metrics.sample import Floats, Undefined
from pdbench.metrics.uncertainty import ROUNDING

# On a smooth integrand, the trapezoid rule over the normal density is exact to rounding with steps this wide.
_NODES = np.linspace(-8, 8, 41)
_MASSES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class Backtest(NamedTuple):
    statistic: float
    p_value: float


def jeffreys(n: float, defaults: float, mean_pd: float, *, two_sided: bool = False) -> float:
    """Return the chance, under Jeffreys' prior, that the true default rate is below the PD.

    >>> round(jeffreys(1000, 15, 0.01), 7)
    0.0632284
    """
    _check(n, defaults, mean_pd)
    bads = defaults + 0.5
    goods = n - defaults + 0.5
    return tails(betainc(bads, goods, mean_pd), betainc(goods, bads, 1 - mean_pd), two_sided)


def binomial(n: float, defaults: float, mean_pd: float, *, correlation: float = 0.0, two_sided: bool = False) -> float:
    """Return the chance of so many defaults or more; with an asset `correlation`, under Vasicek's one-factor model.

    >>> round(binomial(2, 2, 0.1), 12)
    0.01
    """
    _check(n, defaults, mean_pd)
    check_correlation(correlation)
    fewer = at_least(n, n - defaults, 1 - mean_pd, correlation) if two_sided else 1.0
    return tails(at_least(n, defaults, mean_pd, correlation), fewer, two_sided)


def chi_square(n: ArrayLike, defaults: ArrayLike, pds: ArrayLike, correlation: Floats | None = None) -> Backtest:
    """Return Hosmer and Lemeshow's test of groups, with a degree of freedom for each, as out of sample it has.

    Where groups share obligors, the `correlation` of their default rates lowers that (Satterthwaite).
    """
    n, defaults, pds = np.atleast_1d(n, defaults, np.clip(pds, CLIP, 1 - CLIP))
    statistic = float(((defaults - n * pds) ** 2 / (n * pds * (1 - pds))).sum())
    overlap = 1.0 if correlation is None else float((correlation**2).sum()) / len(n)
    return Backtest(statistic, float(chdtrc(len(n) / overlap, statistic / overlap)))


def normal_test(default_rates: ArrayLike, pds: ArrayLike, *, two_sided: bool = False) -> Backtest:
    """Return the mean of each year's default rate minus PD over its standard error, against Student's t.

    The normal distribution, which names the test, would reject true PDs one time in eight on three years.
    """
    gaps = np.atleast_1d(np.subtract(default_rates, pds))
    check_years(len(gaps))
    if (spread := float(gaps.std(ddof=1))) < ROUNDING:
        raise Undefined("default rate minus PD is the same in every year")
    t = float(gaps.mean()) / spread * math.sqrt(len(gaps))
    return Backtest(t, tails(stdtr(len(gaps) - 1, -t), stdtr(len(gaps) - 1, t), two_sided))


def auc_test(initial: float, current: float, standard_error: float) -> Backtest:
    """Test whether AUC has fallen from its initial value. Gini, with Gini's standard error, gives the same result."""
    z = (initial - current) / max(standard_error, ROUNDING)
    return Backtest(z, float(ndtr(-z)))


def inversion(safer_n: float, safer_defaults: float, riskier_n: float, riskier_defaults: float) -> float:
    """Return the chance that a safer grade holds so many of two grades' defaults, if their true rates are equal."""
    return at_least(safer_defaults + riskier_defaults, safer_defaults, safer_n / (safer_n + riskier_n))


def heterogeneity(safer_n: float, safer_defaults: float, riskier_n: float, riskier_defaults: float) -> Backtest:
    """Test two grades' default rates by their pooled z-statistic. A small p-value shows that the riskier is riskier.

    >>> round(heterogeneity(35, 21, 47, 36).p_value, 5)
    0.05319
    """
    pooled = (safer_defaults + riskier_defaults) / (safer_n + riskier_n)
    if not 0 < pooled < 1:
        raise Undefined("neither grade has both defaults and good loans")
    error = math.sqrt(pooled * (1 - pooled) * (1 / safer_n + 1 / riskier_n))
    z = (riskier_defaults / riskier_n - safer_defaults / safer_n) / error
    return Backtest(z, float(ndtr(-z)))


def concentration(counts: ArrayLike) -> float:
    """Return the Herfindahl index over every grade of a scale: 0 when loans spread evenly, 1 when one grade has all."""
    shares = np.divide(counts, np.sum(counts))
    if len(shares) < 2:
        raise Undefined("the scale has one grade")
    return 1 + math.log(shares @ shares) / math.log(len(shares))


def bandwidths(moves: ArrayLike) -> tuple[float, float]:
    """Return the upper and lower weighted bandwidth of a migration matrix of counts, from row to column.

    Each is the distance moved by downgraded (or upgraded) loans, as a share of the furthest on the scale.
    """
    counts = np.asarray(moves, float)
    start, end = np.indices(counts.shape)
    furthest = np.maximum(start, len(counts) - 1 - start)

    def bandwidth(side: Floats) -> float:
        return float((side * np.abs(end - start)).sum() / (side * furthest).sum()) if side.any() else 0.0

    return bandwidth(np.triu(counts, 1)), bandwidth(np.tril(counts, -1))


def tails(understated: float, overstated: float, two_sided: bool) -> float:
    """Return the p-value from the evidence that risk is understated, and that it is overstated."""
    return min(2 * float(min(understated, overstated)), 1.0) if two_sided else float(understated)


def at_least(n: float, count: float, rate: float, correlation: float = 0.0) -> float:
    """So many loans default when the count-th smallest of n uniform draws, which is Beta, is below the rate."""
    if count <= ROUNDING * n:
        return 1.0
    shape = count, n - count + 1
    if not correlation or rate in (0, 1):
        return float(betainc(*shape, rate))
    # On the probit scale that draw and the year's rate are both near normal. Integrate over the narrower.
    centre = ndtri(rate) / math.sqrt(1 - correlation)
    spread = math.sqrt(correlation / (1 - correlation))
    low, high = ndtri(betaincinv(*shape, ndtr([-1, 1])))
    if spread < (high - low) / 2:
        return float(_MASSES @ betainc(*shape, ndtr(centre + spread * _NODES)))
    return float(_MASSES @ ndtr((centre - ndtri(betaincinv(*shape, ndtr(_NODES)))) / spread))


def check_correlation(correlation: float) -> None:
    if not 0 <= correlation < 1:
        raise ValueError(f"correlation must be at least 0 and below 1, not {correlation:g}")


def check_years(years: int) -> None:
    if years < 2:
        raise Undefined("the loans span fewer than two whole years")


def _check(n: float, defaults: float, mean_pd: float) -> None:
    if not (0 <= defaults <= n and n > 0 and 0 <= mean_pd <= 1):
        raise ValueError(f"expected loans, at most as many defaults and a PD from 0 to 1, not {n, defaults, mean_pd}")
