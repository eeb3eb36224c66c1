"""Risk estimated from a tally: two rows, the weight of the goods and of the bads in each cell."""

import numpy as np

from pdbench.schema.loans import Floats, Ints

ONE_CLASS_SHRINKAGE = 0.5


def weight_of_evidence(tally: Floats, totals: Floats, shrinkage: float) -> Floats:
    """Return WOE after adding to each bin `shrinkage` defaults and the goods that go with them on average.

    A bin with one class gets at least half a default that way, so WOE is finite; an empty bin's is 0.
    """
    added = np.where(tally.min(axis=0) > 1e-9, shrinkage, max(shrinkage, ONE_CLASS_SHRINKAGE)) / totals.min()
    return np.log((tally[0] / totals[0] + added) / (tally[1] / totals[1] + added))


def excess_chi_squared(tally: Floats) -> float:
    """Return how far Pearson's statistic for equal default rates in all cells exceeds what chance would give."""
    loans = tally.sum(axis=0)
    cells = np.count_nonzero(tally.any(axis=0))
    if cells < 2 or not tally.any(axis=1).all():
        return 0.0
    mean = tally[1].sum() / loans.sum()
    return max(float((loans * (default_rates(tally) - mean) ** 2).sum() / (mean * (1 - mean))) - (cells - 1), 0.0)


def level_credibility(tally: Floats) -> Floats:
    """Return the share of each level's distance from the mean default rate that is likely not to be noise.

    This is the beta-binomial estimate, with the spread of the levels' true rates found by moments.
    """
    loans = tally.sum(axis=0)
    excess = excess_chi_squared(tally)
    spread = excess and excess / (loans.sum() - (loans**2).sum() / loans.sum())
    return loans * spread / (1 + loans * spread)


def shrink_levels(tally: Floats, credibility: Floats) -> Floats:
    """Return the goods and bads that each level would have at its shrunk default rate."""
    loans = tally.sum(axis=0)
    return credibility * tally + (1 - credibility) * np.outer(tally.sum(axis=1) / (loans.sum() or 1), loans)


def rank_levels(tally: Floats, most: int) -> Ints:
    """Return each level's rank by default rate. Past `most` levels, neighbours share a rank."""
    rates = default_rates(tally).round(12)
    loans = tally.sum(axis=0)
    ranks = np.unique(rates, return_inverse=True)[1]
    if ranks.max(initial=0) < most:
        return ranks
    of_rank = np.bincount(ranks, loans).astype(float)
    return np.unique(bins_of_cells(of_rank, most, loans.sum()), return_inverse=True)[1][ranks]


def bins_of_cells(sizes: Floats, bins: int, total: float) -> Ints:
    """Return which of that many equal parts of `total` the middle of each cell falls in, for cells in order."""
    middles = np.cumsum(sizes) - sizes / 2
    return np.minimum(middles * bins // total, bins - 1).astype(int)


def default_rates(tally: Floats) -> Floats:
    """Return each cell's default rate, and the overall rate for an empty one."""
    loans = tally.sum(axis=0)
    return np.divide(tally[1], loans, out=np.full(len(loans), tally[1].sum() / (loans.sum() or 1)), where=loans > 0)
