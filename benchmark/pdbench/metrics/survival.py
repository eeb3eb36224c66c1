"""Default over time, where loans are repaid, enter late or are lost sight of."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pdbench.metrics.logistic import CLIP
from pdbench.metrics.sample import Floats, Ints
from pdbench.schema.lifetime import DEFAULT, EXIT, VANISHED, Histories


class Incidence(NamedTuple):
    """Each array has an entry a month, from month 0."""

    defaulted: Floats
    """The share that has defaulted by then."""
    repaid: Floats
    at_risk: Floats
    """The loans that could default in that month, unweighted."""


def aalen_johansen(histories: Histories, months: int, weights: Floats | None = None) -> Incidence:
    """Return the cumulative incidence of default, with repayment as a competing risk."""
    histories = histories.until(months)
    counted = (histories.months > histories.entry).astype(float)
    weights = counted if weights is None else weights * counted
    at_risk = _at_risk(histories, months, weights)
    defaults, exits = (
        _share(np.bincount(histories.months, weights * (histories.fate == fate), months + 1), at_risk)
        for fate in (DEFAULT, EXIT)
    )
    running = np.append(1.0, np.cumprod(1 - defaults - exits)[:-1])
    return Incidence((running * defaults).cumsum(), (running * exits).cumsum(), _at_risk(histories, months, counted))


def weights_for_vanishing(histories: Histories, months: Any, weights: Floats | None = None) -> Floats:
    """Return what each loan stands for, among those followed for so many months: 0 if it vanished first.

    Leaving the vanished out would keep their like only where they defaulted in time. So each other loan is weighted
    by one over its chance of being seen for as long as it was (Kaplan and Meier's estimate).
    """
    longest = int(histories.months.max(initial=0))
    weights = np.ones(len(histories.months)) if weights is None else weights
    vanished = histories.fate == VANISHED
    lost = np.bincount(histories.months, weights * vanished, longest + 1)
    still_seen = weights.sum() - np.bincount(histories.months, weights, longest + 1).cumsum()
    chance = np.append(1.0, np.cumprod(1 - _share(lost, lost + still_seen.clip(0))))
    is_known = ~vanished | (histories.months >= months)
    return _share(is_known.astype(float), chance[np.minimum(histories.months, months)])


def last_horizons(histories: Histories, horizons: Sequence[int]) -> Ints:
    """Return the position of the longest horizon through which each loan was followed, or -1."""
    return np.searchsorted(horizons, histories.followed, "right") - 1


def lifetime_loss_per_loan(histories: Histories, horizons: Sequence[int], pds: Floats) -> Floats:
    """Return minus the log of the chance given to what was seen: a default between two horizons, or none so far.

    `pds` has a row a horizon. The loss of a loan that was not followed through the first is not to be used.
    """
    last = last_horizons(histories, horizons).clip(0)
    band = np.searchsorted(horizons, histories.months)
    defaulted = (histories.fate == DEFAULT) & (band <= last)
    band = np.where(defaulted, band, last)
    loans = np.arange(len(last))
    by_then = pds[band, loans]
    before = np.where(band > 0, pds[band - 1, loans], 0.0)
    return -np.log(np.clip(np.where(defaulted, by_then - before, 1 - by_then), CLIP, 1 - CLIP))


def _at_risk(histories: Histories, months: int, weights: Any) -> Floats:
    arrivals = np.bincount(np.minimum(histories.entry, months), weights, months + 1)
    departures = np.bincount(histories.months, weights, months + 1)
    return np.append(0.0, (arrivals - departures).cumsum()[:-1]).round(9)


def _share(part: Any, whole: Any) -> Floats:
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0)
