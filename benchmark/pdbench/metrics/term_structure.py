"""Cumulative PDs over several horizons, from those over a few."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pdbench.metrics.sample import Floats

SUREST = 1 - 1e-12


def at_horizons(known: Mapping[int, Floats], horizons: Sequence[int]) -> Floats:
    """Return a row of PDs for each horizon, at a constant hazard between the known ones and after the last.

    >>> at_horizons({12: np.array([0.1])}, [12, 24]).round(2).tolist()
    [[0.1], [0.19]]
    """
    months = [0, *sorted(known)]
    hazards: list[Any] = [0.0, *(_cumulative_hazard(known[each]) for each in months[1:])]

    def between(horizon: int) -> Floats:
        later = min(int(np.searchsorted(months, horizon)), len(months) - 1)
        share = (horizon - months[later - 1]) / (months[later] - months[later - 1])
        return -np.expm1(-(hazards[later - 1] + share * (hazards[later] - hazards[later - 1])))

    return np.maximum.accumulate([known[each] if each in known else between(each) for each in horizons])


def rescaled(known: Mapping[int, Floats], months: int, pds: Floats) -> dict[int, Floats]:
    """Return the term structure with each loan's hazard multiplied, so that its PD over `months` becomes `pds`."""
    before, after = _cumulative_hazard(known[months]), _cumulative_hazard(pds)
    is_zero = before < 1 - SUREST
    factor = np.divide(after, before, out=np.ones_like(after), where=~is_zero)
    # No factor raises a PD of zero, so there the new hazard is added.
    added = is_zero * after / months
    scaled = {each: -np.expm1(-factor * _cumulative_hazard(old) - added * each) for each, old in known.items()}
    return scaled | {months: pds}


def _cumulative_hazard(pds: Floats) -> Floats:
    return -np.log1p(-np.minimum(pds, SUREST))
