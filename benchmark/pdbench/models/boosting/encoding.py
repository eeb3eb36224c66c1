"""Turn cells into the columns that XGBoost sees: small whole numbers, with no NaN and no categorical type.

XGBoost's own categoricals score some levels wrongly, and a matrix with gaps trains far more slowly.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pdbench.models.estimator import Columns
from pdbench.models.grid import Grid
from pdbench.models.sample import DevelopmentSample
from pdbench.models.tallies import (
    default_rates,
    excess_chi_squared,
    level_credibility,
    rank_levels,
    shrink_levels,
    weight_of_evidence,
)
from pdbench.schema.loans import Floats, Ints, Rows

FEW_LEVELS = 8
DEFAULTS_IN_A_THICK_LEVEL = 200
CROSS_FITS = 5
LEAST_CHI_SQUARED = 2.0


@dataclass(frozen=True)
class Encoding:
    """One column of the matrix."""

    feature: int
    code_of_cell: tuple[int, ...]
    is_amount: bool = False
    """Only such a column may carry a monotone constraint."""

    def codes(self, cells: Ints) -> Ints:
        return np.array(self.code_of_cell, np.min_scalar_type(max(self.code_of_cell))).take(cells)


def fit_encodings(
    grids: list[Grid], columns: Columns, sample: DevelopmentSample, most: int, seed: int
) -> tuple[list[Encoding], Ints, list[bool]]:
    """Return the encodings, the matrix to train on, and which of its columns are scales and not labels.

    A category's levels are ordered by default rate. That is a scale only where a loan's own outcome played no part.
    """
    encodings = []
    is_scale = []
    coded = []
    groups = None
    for number, (grid, cells) in enumerate(zip(grids, columns, strict=True)):
        tally = sample.tally(cells, grid.unseen + 1)
        # The code of a few obligors' cell would give their outcome away, so it is that of a cell with no loans.
        tally[:, grid.missing :] *= ~sample.obligors.thin(cells, np.arange(grid.unseen + 1))[grid.missing :]
        if grid.levels is None:
            own = list(_encode_amounts(number, grid, tally, sample.totals))
        elif tally.any(axis=0).sum() <= min(most, max(FEW_LEVELS, sample.events / DEFAULTS_IN_A_THICK_LEVEL)):
            own = [Encoding(number, tuple(rank_levels(tally, most + 1).tolist()))]
        else:
            groups = sample.groups(CROSS_FITS, seed) if groups is None else groups
            code_of_cell, codes = _cross_fit_levels(cells, tally, sample, groups, most)
            encodings.append(Encoding(number, tuple(code_of_cell.tolist())))
            coded.append(codes)
            is_scale.append(True)
            continue
        encodings += own
        coded += [each.codes(cells) for each in own]
        is_scale += [each.is_amount for each in own]
    return encodings, _side_by_side(coded), is_scale


def matrix(encodings: list[Encoding], columns: Columns, rows: Rows = slice(None)) -> Ints:
    return _side_by_side([each.codes(columns[each.feature][rows]) for each in encodings])


def every_code(encodings: list[Encoding]) -> Ints:
    """Return a matrix whose row i holds code i, or the highest code of a column that has fewer."""
    highest = np.array([max(each.code_of_cell) for each in encodings])
    return np.minimum(np.arange(highest.max() + 1)[:, None], highest)


def _side_by_side(coded: list[Ints]) -> Ints:
    """Each column stays contiguous, which XGBoost reads as quickly and tallies read faster."""
    return np.array(coded).T


def _encode_amounts(number: int, grid: Grid, tally: Floats, totals: Floats) -> Iterator[Encoding]:
    """Values that are not amounts share a code beside the median, which a split may send either way.

    Where their risk differs, a second column, free of any constraint, tells them apart.
    """
    below = np.cumsum(tally[:, : grid.missing].sum(axis=0))
    middle = int(np.searchsorted(below, below[-1] / 2)) + 1
    codes = (*range(middle), *range(middle + 1, grid.missing + 1), *[middle] * (grid.unseen + 1 - grid.missing))
    yield Encoding(number, codes, is_amount=True)
    states = np.c_[tally[:, : grid.missing].sum(axis=1), tally[:, grid.missing :]]
    if excess_chi_squared(states) > LEAST_CHI_SQUARED:
        ranks = np.argsort(np.argsort(-weight_of_evidence(states, totals, 1), kind="stable"))
        amount, missing, *special, _ = np.where(states.any(axis=0), ranks, ranks[0]).tolist()
        yield Encoding(number, (*[amount] * grid.missing, missing, *special, missing))


def _cross_fit_levels(
    cells: Ints, tally: Floats, sample: DevelopmentSample, groups: Ints, most: int
) -> tuple[Ints, Ints]:
    """Return the code of each level, and codes for the training loans that do not use their own outcomes.

    A thin level's rank is mostly the luck of its own few loans, which trees would learn as if it were risk.
    """
    size = tally.shape[1]
    credibility = level_credibility(tally)
    shrunk = shrink_levels(tally, credibility)
    code_of_cell = rank_levels(shrunk, most)
    rates = default_rates(shrunk)
    rate_of_code = np.bincount(code_of_cell, rates) / np.bincount(code_of_cell)
    of_group = sample.tally(groups * size + cells, CROSS_FITS * size).reshape(2, CROSS_FITS, size)
    others = np.maximum(tally[:, None] - of_group, 0).round(9).swapaxes(0, 1)
    mean = tally[1].sum() / tally.sum()
    blind = [mean + credibility * (default_rates(each) - each[1].sum() / (each.sum() or 1)) for each in others]
    codes = np.searchsorted((rate_of_code[1:] + rate_of_code[:-1]) / 2, blind)
    return code_of_cell, codes.astype(np.min_scalar_type(most))[groups, cells]
