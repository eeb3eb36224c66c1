"""Where a column's distribution changes abruptly from one period to the next."""

from typing import NamedTuple

import numpy as np

from pdbench.metrics.sample import Floats, Ints
from pdbench.metrics.stability import psi

LOANS_A_SIDE = 300
ABRUPT = 3  # times the change just before, or just after: a trend changes as much there


class Break(NamedTuple):
    """The periods `start` to `at` differ from the periods `at` to `stop`."""

    start: int
    at: int
    stop: int
    psi: float


def find_breaks(counts: Floats, least_psi: float, alpha: float) -> list[Break]:
    """Return the breaks in counts with a row a period and a column a bin, the largest first.

    Each side of a break is the fewest periods that hold 300 loans. `alpha` is the chance of any false one.
    """
    running = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    loans = running.sum(axis=1)
    earlier = np.searchsorted(loans, loans - LOANS_A_SIDE, "right") - 1
    later = np.searchsorted(loans, loans + LOANS_A_SIDE)
    edges = np.flatnonzero((earlier >= 0) & (later < len(loans)))
    if not len(edges):
        return []

    def across(at: Ints) -> tuple[Floats, Floats]:
        change = psi(running[at] - running[earlier[at]], running[later[at]] - running[at])
        return change.value, change.p_value

    sizes = np.full(len(loans), np.nan)
    sizes[edges], p_values = across(edges)
    beside = np.fmin(sizes[earlier[edges]], sizes[later[edges]])
    abrupt = ~(sizes[edges] < ABRUPT * beside)  # with nothing beside it, a change is taken to be abrupt
    candidates = edges[abrupt & (sizes[edges] > least_psi) & (p_values < alpha / len(edges))]
    breaks: list[Break] = []
    for at in candidates[np.argsort(-sizes[candidates], kind="stable")].tolist():
        if not any(each.start < at < each.stop or earlier[at] < each.at < later[at] for each in breaks):
            breaks.append(Break(int(earlier[at]), at, int(later[at]), float(sizes[at])))
    return breaks
