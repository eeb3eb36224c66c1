"""The multi-year traffic-light test of Blochwitz, Hohl and Wehn, as BCBS working paper 14 gives it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtri

from pdbench.metrics.backtests import Backtest, check_years, tails
from pdbench.metrics.logistic import CLIP
from pdbench.metrics.rowwise import TINY

CHANCES = (0.5, 0.3, 0.15, 0.05)  # of a green, a yellow, an orange and a red year
LIMITS = ndtri(np.cumsum(CHANCES)[:-1])

Profile = Sequence[int]
"""The number of green, yellow and orange years. One is worse than another if it sorts before it."""


def traffic_lights(n: ArrayLike, defaults: ArrayLike, pds: ArrayLike, *, two_sided: bool = False) -> Backtest:
    """Colour each year by its standardised default rate, and return the chance of colours as bad or worse.

    The statistic is the number of green years, in which defaults were no more than expected.

    >>> round(traffic_lights([1000, 1000], [30, 30], [0.01, 0.01]).p_value, 4)
    0.0025
    """
    n, defaults, pds = np.atleast_1d(n, defaults, np.clip(pds, CLIP, 1 - CLIP))
    check_years(len(n))
    excess = np.round((defaults - n * pds) / np.sqrt(n * pds * (1 - pds)), 9)  # so that 30 of 1,000 at 3% is green
    profile, mirrored = (np.bincount(np.searchsorted(LIMITS, side), minlength=4)[:3] for side in (excess, -excess))
    understated, overstated = (as_bad_as(each.tolist(), len(n)) for each in (profile, mirrored))
    return Backtest(float(profile[0]), tails(understated, overstated, two_sided))


def as_bad_as(profile: Profile, years: int, chances: Sequence[float] = CHANCES) -> float:
    """Return the chance of this profile or a worse one, when years are independent."""
    if not profile:
        return 1.0
    count, *others = profile
    share = min(chances[0] / max(sum(chances), TINY), 1.0)
    fewer = float(bdtr(count - 1, years, share)) if count else 0.0
    as_many = float(bdtr(count, years, share)) - fewer
    return fewer + as_many * as_bad_as(others, years - count, chances[1:])


@lru_cache
def critical_profile(years: int, level: float) -> Profile | None:
    """Return the best profile that is still rejected, or None if not even red in every year is."""
    profile = [0, 0, 0]
    if as_bad_as(profile, years) >= level:
        return None
    for colour in range(len(profile)):
        while sum(profile) < years:
            profile[colour] += 1
            if as_bad_as(profile, years) >= level:
                profile[colour] -= 1
                break
    return tuple(profile)
