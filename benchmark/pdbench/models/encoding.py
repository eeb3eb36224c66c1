"""Turn cells into the columns that XGBoost sees: small whole numbers, with no NaN and no categorical type.

XGBoost's own categoricals score some levels wrongly, and a matrix with gaps trains far more slowly.
"""

from dataclasses import dataclass

import numpy as np

from pdbench.loans import Floats, Ints, Rows
from pdbench.models.binning import rank_levels, shrink_levels, weight_of_evidence
from pdbench.models.estimator import Columns
from pdbench.models.grid import Grid
from pdbench.models.sample import Sample


@dataclass(frozen=True)
class Encoding:
    """One column of the matrix."""

    feature: int
    code_of_cell: tuple[int, ...]
    is_amount: bool = False
    """Only such a column may carry a monotone constraint."""


def encode_feature(number: int, grid: Grid, cells: Ints, sample: Sample, most: int) -> list[Encoding]:
    tally = sample.tally(cells, grid.unseen + 1)
    if grid.levels is not None:
        return [Encoding(number, tuple(_level_codes(tally, most).tolist()))]
    # Values that are not amounts stand at the median, and a second column, free of constraints, tells them apart.
    loans = tally.sum(axis=0)
    below = np.cumsum(loans[: grid.missing])
    amount = np.arange(grid.unseen + 1)
    amount[grid.missing :] = np.searchsorted(below, below[-1] / 2)
    encodings = [Encoding(number, tuple(amount.tolist()), is_amount=True)]
    if loans[grid.missing :].any():
        states = np.c_[tally[:, : grid.missing].sum(axis=1), tally[:, grid.missing :]]
        ranks = np.argsort(np.argsort(-weight_of_evidence(states, sample.totals, 1), kind="stable"))
        ranks = np.where(states.any(axis=0), ranks, ranks[0])
        ranks[-1] = ranks[1]  # a new SAS missing code is a missing value
        encodings.append(Encoding(number, (int(ranks[0]),) * grid.missing + tuple(ranks[1:].tolist())))
    return encodings


def matrix(encodings: list[Encoding], columns: Columns, rows: Rows = slice(None)) -> Ints:
    small = np.min_scalar_type(max(max(each.code_of_cell) for each in encodings))
    coded = [np.array(each.code_of_cell, small).take(columns[each.feature][rows]) for each in encodings]
    return np.ascontiguousarray(np.array(coded).T)


def _level_codes(tally: Floats, most: int) -> Ints:
    """Order levels by shrunk default rate. A level with no training loans takes the place of average risk."""
    return rank_levels(shrink_levels(tally), most)
