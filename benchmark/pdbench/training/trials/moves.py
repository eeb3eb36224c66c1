"""One input moved, made noisy or made missing. Amounts move by rank, so they stay among values that loans have."""

import numpy as np
import pandas as pd

from pdbench.data.what_if import Values
from pdbench.metrics.quantiles import quantiles
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Flags, Floats, Ints
from pdbench.schema.trials import Move

STEP = 0.1  # of the loans: how far an amount moves up or down
NOISE = 0.05  # the same, as a standard deviation
SWAPPED = 0.1  # of the loans get another loan's level
SWEPT = np.arange(1, 40) / 40


def moved(values: Values, usual: Values, special: tuple[float, ...], random: np.random.Generator) -> dict[Move, Values]:
    """Return the values under each move. `usual` holds those of many loans. Codes and blanks are not amounts."""
    if isinstance(values, pd.Categorical):
        assert isinstance(usual, pd.Categorical)
        codes = np.where(random.random(len(values)) < SWAPPED, random.choice(usual.codes, len(values)), values.codes)
        moves: dict[Move, np.ndarray] = {"noisy": codes, "missing": np.full(len(values), -1)}
        return {move: pd.Categorical.from_codes(each, dtype=values.dtype) for move, each in moves.items()}
    blank = np.full(len(values), np.nan)
    if not len(ascending := _ascending(usual, special)):
        return {"missing": blank}
    # A place at random among its ties lets a tenth of the loans leave a value that most of them share.
    first, after = (np.searchsorted(ascending, values, side) for side in ("left", "right"))
    rank = (first + random.random(len(values)) * (after - first)) / len(ascending)

    def shifted(by: float | Floats) -> Floats:
        there = quantiles(ascending, np.clip(rank + by, 0, 1))
        onwards = np.where(np.greater(by, 0), np.fmax(there, values), np.fmin(there, values))
        return np.where(_is_amount(values, special), onwards, values)

    noise = random.normal(0, NOISE, len(values))
    return {"up": shifted(STEP), "down": shifted(-STEP), "noisy": shifted(noise), "missing": blank}


def swept(usual: Values, special: tuple[float, ...]) -> Floats:
    """Return rising values across an amount's range: each common one, or else rounded quantiles."""
    if isinstance(usual, pd.Categorical):
        return np.empty(0)
    ascending = _ascending(usual, special)
    distinct, counts = np.unique(ascending, return_counts=True)
    if len(distinct) <= len(SWEPT):
        return distinct[counts >= FEWEST_OBLIGORS]
    rounded = np.unique([float(f"{value:.4g}") for value in quantiles(ascending, SWEPT)])
    return rounded[_is_amount(rounded, special)]


def nearest_to(values: Floats, usual: Values, special: tuple[float, ...]) -> Ints:
    """Return how many of the usual amounts lie nearest to each of these rising values."""
    amounts = _ascending(np.asarray(usual), special)
    return np.bincount(np.searchsorted((values[1:] + values[:-1]) / 2, amounts), minlength=len(values))


def _ascending(values: Floats, special: tuple[float, ...]) -> Floats:
    return np.sort(values[_is_amount(values, special)])


def _is_amount(values: Floats, special: tuple[float, ...]) -> Flags:
    return ~np.isnan(values) & ~np.isin(values, special)
