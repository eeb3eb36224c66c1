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
    """Return the default rate at which a chance reaches the value. On probit scales that is nearly a line."""
    root = solve(lambda x: _probit(chance(float(ndtr(x)))), _probit(value), _probit(low), _probit(high), within=1e-6)
    return float(ndtr(root))


def _probit(share: float) -> float:
    return float(ndtri(min(max(share, LOWEST_RATE), 1 - LOWEST_RATE)))
