"""Cut sorted values into bins of equal count or weight, never splitting a tie."""

import numpy as np

from pdbench.metrics.rowwise import Floats, Ints, find, pick


def quantiles(ascending: Floats, shares: Floats, reached: Floats | None = None) -> Floats:
    """Return the lowest values at or below which these shares of the loans lie.

    `reached` is the weight of the lowest 0, 1, ..., n loans; without it each weighs one.

    >>> quantiles(np.array([1.0, 2, 2, 2, 5, 6]), np.array([0.25, 0.5, 0.75])).tolist()
    [2.0, 2.0, 5.0]
    """
    if not len(ascending):
        return ascending
    just_short = shares * (1 - 1e-12)  # so that a share which is met exactly is not lost to rounding
    if reached is None:
        loans = np.ceil(just_short * len(ascending)).astype(int)
    else:
        loans = find(reached, just_short * reached[..., -1:])
    return pick(ascending, np.clip(loans - 1, 0, ascending.shape[-1] - 1))


def upper_ends(ascending: Floats, bins: int, reached: Floats | None = None) -> Floats:
    """Return the highest value of each of that many equal bins but the last. A much-tied value repeats."""
    return quantiles(ascending, np.arange(1, bins) / bins, reached)


def starts_between_ties(ascending: Floats, bins: int) -> Ints:
    """Return where each bin but the first starts, taking the nearer end of a tie so that a heavy value stands alone.

    >>> starts_between_ties(np.array([1.0, 2, 2, 2, 2, 3, 4, 5, 6]), 3).tolist()
    [1, 6]
    """
    changes = np.flatnonzero(ascending[1:] > ascending[:-1]) + 1
    if len(changes) < bins:
        return changes
    nearest = np.interp(np.arange(1, bins) * len(ascending) / bins, changes, np.arange(len(changes)))
    return changes[np.unique(nearest.round().astype(int))]
