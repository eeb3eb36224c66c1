"""Find where a rising function meets a value."""

from collections.abc import Callable
from functools import cache

from scipy.special import ndtr, ndtri

LOWEST_RATE = 1e-12


def solve(function: Callable[[float], float], value: float, low: float, high: float, within: float = 1e-9) -> float:
    """Return where the function reaches the value: `low` if it starts above it, and `high` if it never does."""
    from scipy.optimize import brentq

    function = cache(function)  # the solver starts from the ends again
    if function(low) >= value:
        return low
    if function(high) <= value:
        return high
    return float(brentq(lambda x: function(x) - value, low, high, xtol=within))


def solve_rate(chance: Callable[[float], float], value: float, low: float = 0.0, high: float = 1.0) -> float:
    """Return the default rate at which a chance reaches the value. On the probit scale, small rates are as exact."""
    low, high = (float(ndtri(min(max(end, LOWEST_RATE), 1 - LOWEST_RATE))) for end in (low, high))
    return float(ndtr(solve(lambda probit: chance(float(ndtr(probit))), value, low, high, within=1e-7)))
