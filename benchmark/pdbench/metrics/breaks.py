"""Where a column's distribution changes abruptly from one period to the next."""

from typing import NamedTuple

import numpy as np

from pdbench.metrics.sample import Floats
from pdbench.metrics.stability import psi

LOANS_A_SIDE = 300
ABRUPT = 3  # times the usual change between periods, which a trend or a lumpy book sets
EDGES_FOR_USUAL = 5
LASTING = 10  # times as many loans a side
GLARING = 4  # times the least PSI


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

    sizes = np.full(len(loans), np.nan)
    change = psi(running[edges] - running[earlier[edges]], running[later[edges]] - running[edges])
    sizes[edges] = change.value
    usual = np.median(change.value) if len(edges) >= EDGES_FOR_USUAL else 0
    abrupt = (change.value > max(least_psi, ABRUPT * usual)) & (change.p_value < alpha / len(edges))
    # A brief outage is glaring. Anything milder must last, or it is only a passing change in business.
    long_before = np.searchsorted(loans, loans[edges] - LASTING * LOANS_A_SIDE).clip(max=earlier[edges])
    long_after = np.searchsorted(loans, loans[edges] + LASTING * LOANS_A_SIDE).clip(later[edges], len(loans) - 1)
    lasting = psi(running[edges] - running[long_before], running[long_after] - running[edges]).value > least_psi
    candidates = edges[abrupt & (lasting | (change.value > GLARING * least_psi))]
    breaks: list[Break] = []
    for at in candidates[np.argsort(-sizes[candidates], kind="stable")].tolist():
        if not any(each.start <= at <= each.stop or earlier[at] <= each.at <= later[at] for each in breaks):
            breaks.append(Break(int(earlier[at]), at, int(later[at]), float(sizes[at])))
    return breaks
