"""Statistics of section 2.5 of the ECB's instructions of February 2019, from counts of customers by grade."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from pdbench.metrics.backtests import Backtest
from pdbench.metrics.ranking import gini_and_placements
from pdbench.metrics.sample import Floats, Undefined


class GradedAuc(NamedTuple):
    auc: float
    variance: float


def graded_auc(n: ArrayLike, defaults: ArrayLike) -> GradedAuc:
    """Return the AUC of grades, safest first, and its variance as annex 3.1 estimates it.

    >>> round(graded_auc([10, 10], [0, 2]).auc, 4)
    0.7778
    """
    bads = np.asarray(defaults, float)
    goods = np.asarray(n, float) - bads
    if min(goods.sum(), bads.sum()) < 2:
        raise Undefined("fewer than two customers defaulted, or fewer than two did not")
    gini, *influences = gini_and_placements(goods, bads)
    variance = sum(
        float(counts @ influence**2) * counts.sum() / (counts.sum() - 1)
        for counts, influence in zip((goods, bads), influences, strict=True)
    )
    return GradedAuc(float(1 + gini) / 2, float(variance) / 4)


def migration_z(moves: ArrayLike, n: ArrayLike) -> Floats:
    """Return for each cell of a matrix of moves between grades the z-statistic against its neighbour.

    That is the next cell towards the diagonal, and z is negative where it holds fewer customers. `n` counts all who
    started in each grade, including those who defaulted or left. The diagonal, and a cell with no variance, are NaN.
    """
    counts = np.asarray(moves, float)
    customers = np.asarray(n, float)[:, None]
    start, end = np.indices(counts.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        own = counts / customers
        nearer = own[start, end + np.sign(start - end)]
        variance = (own * (1 - own) + nearer * (1 - nearer) + 2 * own * nearer) / customers
        return np.where((start != end) & (variance > 0), (nearer - own) / np.sqrt(variance), np.nan)


def variation(counts: ArrayLike) -> float:
    """Return the coefficient of variation of the counts in all of a scale's grades."""
    return float(np.std(counts) / np.mean(counts))  # type: ignore[arg-type]


def herfindahl_index(cv: float, grades: int) -> float:
    """Return the index that goes with a coefficient of variation. From counts, it is `concentration`."""
    return 1 + math.log((cv**2 + 1) / grades) / math.log(grades)


def herfindahl_test(cv: float, initial_cv: float, grades: int) -> Backtest:
    """Test whether concentration has risen from its initial value."""
    if not cv:
        raise Undefined("every grade has as many customers")
    z = math.sqrt(grades - 1) * (cv - initial_cv) / (cv * math.sqrt(0.5 + cv**2))
    return Backtest(z, float(ndtr(-z)))


def lowest_herfindahl_p(initial_cv: float, grades: int) -> float:
    """Return the lowest p-value that the test can give, however the customers are spread.

    Its standard error grows with concentration, and does not fall with the number of customers.

    >>> round(lowest_herfindahl_p(0.5, 10), 3)
    0.104
    """
    # Where the statistic's derivative is zero: cv³ − 2·initial·cv² − initial/2 = 0, which has one positive root.
    turning = float(np.roots([1, -2 * initial_cv, 0, -initial_cv / 2]).real.max())
    return herfindahl_test(min(max(turning, 1e-9), math.sqrt(grades - 1)), initial_cv, grades).p_value
