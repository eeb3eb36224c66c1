"""What a green light is worth: the true default rate that a back-test would catch four times in five.

Each function takes the test's one-sided level. It returns that rate as a multiple of the mean PD, and raises
`Undefined` where the test could not have rejected.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.special import betainc, betaincinv, chdtri, chndtr, nctdtr, ndtr, ndtri, stdtrit

from pdbench.metrics.logistic import CLIP
from pdbench.metrics.roots import solve
from pdbench.metrics.sample import Floats, Undefined
from pdbench.metrics.year_colours import LIMITS, as_bad_as, critical_profile

POWER = 0.8
NEVER_REJECTS = "could not have rejected, even had every loan defaulted"
SELDOM_REJECTS = "would not catch any understatement four times in five"


def jeffreys(n: float, mean_pd: float, level: float) -> float:
    return _of_count(lambda count: betainc(count + 0.5, n - count + 0.5, mean_pd) < level, n, mean_pd)


def binomial(n: float, mean_pd: float, level: float, correlation: float = 0.0) -> float:
    """With a `correlation`, the defaults that are to be caught have it too."""
    return _of_count(lambda count: _rate_to_reach(n, count, level, correlation) > mean_pd, n, mean_pd, correlation)


def grade_chi_square(n: float, mean_pd: float, level: float) -> float:
    """`level` is that of the chi-square itself, which has both tails in one."""
    most = n * mean_pd + math.sqrt(chdtri(1, level) * n * mean_pd * (1 - mean_pd))
    return _of_count(lambda count: count > most, n, mean_pd)


def chi_square(n: Floats, pds: Floats, level: float) -> float:
    """Return it for Hosmer and Lemeshow's test, from the loans and mean PD of each group."""
    groups = len(n)
    pds = np.clip(pds, CLIP, 1 - CLIP)
    variance = pds * (1 - pds)
    critical = chdtri(groups, level)

    def caught(rates: Floats) -> float:
        widening = max(float(np.average(rates * (1 - rates) / variance, weights=n)), CLIP)
        distance = float((n * (rates - pds) ** 2 / variance).sum())
        return 1.0 if distance > 100 * critical else 1 - float(chndtr(critical / widening, groups, distance / widening))

    return _multiple(caught, pds)


def spiegelhalter(n: Floats, pds: Floats, level: float) -> float:
    """Return it from the loans and mean PD of each grade."""
    lever = 1 - 2 * pds
    critical = -ndtri(level) * math.sqrt(n @ (lever**2 * pds * (1 - pds)))

    def caught(rates: Floats) -> float:
        spread = math.sqrt(n @ (lever**2 * rates * (1 - rates)))
        return float(ndtr((n @ (lever * (rates - pds)) - critical) / max(spread, CLIP)))

    return _multiple(caught, pds)


def normal_test(n: Floats, defaults: Floats, pds: Floats, level: float) -> float:
    """Return it for years that differ as much as these did, and no less than sampling makes them."""
    years = len(n)
    critical = -stdtrit(years - 1, level)
    beyond_sampling = max(float(np.var(defaults / n - pds, ddof=1) - np.mean(pds * (1 - pds) / n)), 0)

    def caught(rates: Floats) -> float:
        gaps = rates - pds
        noise = max(beyond_sampling + float(np.mean(rates * (1 - rates) / n)), CLIP**2)
        # Where the PD differs between years, so does the gap, and the test takes that for noise.
        raised = critical * math.sqrt(1 + gaps.var(ddof=1) / noise)
        distance = float(gaps.mean()) * math.sqrt(years / noise)
        return 1.0 if distance > 4 * raised + 4 else 1 - float(np.nan_to_num(nctdtr(years - 1, distance, raised)))

    return _multiple(caught, pds)


def traffic_lights(n: Floats, pds: Floats, level: float) -> float:
    """Return it with every year given the mean of the years' chances of each colour."""
    profile = critical_profile(len(n), level)
    most = np.floor(n * pds + np.outer(LIMITS, np.sqrt(n * pds * (1 - pds))) + 1e-9)  # defaults, for each colour
    possible = most < n
    others = np.where(possible, n - most, 1)

    def caught(rates: Floats) -> float:
        worse = ((betainc(most + 1, others, rates) * possible).sum(axis=1) / len(n)).tolist()
        chances = [max(upper - lower, 0) for upper, lower in pairwise([1, *worse, 0])]
        return as_bad_as(profile, len(n), chances) if profile else 0.0

    return _multiple(caught, pds)


def fall(standard_error: float, level: float) -> float:
    """Return the fall in AUC, or in Gini, that a one-sided test with this standard error would catch."""
    return float(ndtri(POWER) - ndtri(level)) * standard_error


def _of_count(rejects: Callable[[float], bool], n: float, mean_pd: float, correlation: float = 0.0) -> float:
    """Return it for a test that rejects from some count of defaults on."""
    if not rejects(n):
        raise Undefined(NEVER_REJECTS)
    counts = range(1, math.ceil(n))
    critical = min(1 + bisect_left(counts, True, key=rejects), n)
    return max(_rate_to_reach(n, critical, POWER, correlation) / max(mean_pd, CLIP), 1.0)


def _rate_to_reach(n: float, count: float, chance: float, correlation: float) -> float:
    """Return the PD at which so many defaults, or more, have this chance.

    On the probit scale, sampling and the economy add nearly as two normal errors do.
    """
    independent = float(betaincinv(count, n - count + 1, chance))
    if not correlation:
        return independent
    middle = ndtri(betaincinv(count, n - count + 1, 0.5))
    economy = ndtri(chance) * math.sqrt(correlation / (1 - correlation))
    distance = math.copysign(math.hypot(ndtri(independent) - middle, economy), economy)
    return float(ndtr((middle + distance) * math.sqrt(1 - correlation)))


def _multiple(caught: Callable[[Floats], float], pds: Floats) -> float:
    """Return the least multiple of every PD that is caught. Power need not keep rising, so this doubles up to it."""
    pds = np.clip(pds, CLIP, 1)

    @cache
    def power(multiple: float) -> float:
        return caught(np.minimum(multiple * pds, 1))

    low, high = 1.0, 1.5
    while power(high) < POWER:
        if high * pds.min() >= 1:
            raise Undefined(SELDOM_REJECTS if power(high) else NEVER_REJECTS)
        low, high = high, 2 * high
    return solve(power, POWER, low, high, within=1e-3)
