"""The population stability index, on bins frozen from a reference sample."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri

from pdbench.metrics.quantiles import upper_ends
from pdbench.metrics.sample import Floats, Ints

RANGES, LEVELS = 10, 20
ROUNDING = 1e-12  # a tied PD may differ by this share of itself on another processor


@dataclass(frozen=True)
class PsiBins:
    """Ranges of a number up to each edge, or levels of a category. Then a bin for the rest, and one for missing."""

    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, reference: Any, special: tuple[float, ...] = ()) -> Self:
        """Take the commonest levels, or deciles with a bin of its own for each special code and much-tied value."""
        if isinstance(reference, pd.Categorical):
            counts = np.bincount(reference.codes[reference.codes >= 0], minlength=len(reference.categories))
            common = np.argsort(-counts, kind="stable")[:LEVELS]
            return cls(levels=tuple(reference.categories[common[counts[common] > 0]]))
        amounts = np.sort(reference[~np.isnan(reference) & ~np.isin(reference, special)])
        ends = np.append(upper_ends(amounts, RANGES), amounts[-1:])
        alone = np.concatenate([ends[1:][ends[1:] == ends[:-1]], special])
        uppers = np.concatenate([ends[:-1], alone])
        just_below = np.nextafter(alone - ROUNDING * np.abs(alone), -np.inf)
        return cls(tuple(np.unique(np.concatenate([uppers + ROUNDING * np.abs(uppers), just_below])).tolist()))

    def __len__(self) -> int:
        return len(self.edges) + len(self.levels) + 2

    def __call__(self, values: Any) -> Ints:
        """Return the bin of each value."""
        rest, missing = len(self) - 2, len(self) - 1
        if isinstance(values, pd.Categorical):
            known = {level: position for position, level in enumerate(self.levels)}
            return np.array([*(known.get(level, rest) for level in values.categories.tolist()), missing])[values.codes]
        bins = np.zeros(len(values), np.int16)
        for edge in self.edges:  # for so few edges, several times faster than a search
            bins += values > edge
        bins[np.isnan(values)] = missing
        return bins


class Psi(NamedTuple):
    value: Any
    limit: Any
    """What sampling alone would exceed, one time in 1 / (1 − confidence)."""
    p_value: Any


def psi(
    reference: ArrayLike,
    current: ArrayLike,
    *,
    sizes: tuple[ArrayLike, ArrayLike] | None = None,
    confidence: float = 0.95,
) -> Psi:
    """Return the PSI between counts in the same bins; for rows of counts, an array. Give `sizes` with shares.

    A bin that is empty on one side, such as a new category, counts there as half a loan.

    >>> round(float(psi([500, 500], [600, 400]).value), 4)
    0.0405
    """
    before, now = np.asarray(reference, float), np.asarray(current, float)
    m, n = (np.asarray(size, float)[..., None] for size in sizes or (before.sum(-1), now.sum(-1)))
    before = before / before.sum(-1, keepdims=True)
    now = now / now.sum(-1, keepdims=True)
    occupied = (before > 0) | (now > 0)
    expected, actual = _filled(before, m, now), _filled(now, n, before)
    value = np.where(occupied, (actual - expected) * np.log(actual / expected), 0).sum(-1)
    freedom = np.maximum(occupied.sum(-1) - 1, 1)
    noise = (1 / m + 1 / n)[..., 0]
    return Psi(value, chdtri(freedom, 1 - confidence) * noise, chdtrc(freedom, value / noise))


def _filled(shares: Floats, size: Floats, other: Floats) -> Floats:
    """Half a loan in a small sample may be more than the other side's share, and is then no sign of change."""
    return np.where(shares > 0, shares, np.minimum(0.5 / size, np.where(other > 0, other, 1)))
