"""Count obligors and not rows, so that no model or table describes a handful of customers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdbench.metrics.disclosure import count_obligors
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Flags, Ints, Rows


@dataclass(frozen=True)
class Obligors:
    codes: Ints | None = None
    """Each row's obligor. None where every row is another."""

    @cached_property
    def one_row_each(self) -> Rows:
        """Return a row of each obligor, drawn at random so that a panel's early and late rows both appear."""
        if self.codes is None:
            return slice(None)
        shuffled = np.random.default_rng(0).permutation(len(self.codes))
        return np.sort(shuffled[np.unique(self.codes[shuffled], return_index=True)[1]])

    def shared_out(self, cells: Ints, size: int) -> Ints:
        """Count each obligor in one of its cells. Any set of cells holds at least the sum of its counts."""
        return np.bincount(cells[self.one_row_each], minlength=size)

    def thin(self, cells: Ints, group_of_cell: Ints) -> Flags:
        """Return which groups of cells hold loans, but of too few obligors to be shown."""
        counts = np.bincount(group_of_cell, self.shared_out(cells, len(group_of_cell)))
        if self.codes is not None:
            doubtful = counts < FEWEST_OBLIGORS
            rows = np.flatnonzero(doubtful[group_of_cell].take(cells))
            exact = count_obligors(group_of_cell[cells[rows]], len(counts), self.codes[rows])
            counts = np.where(doubtful, exact, counts)
        return (counts > 0) & (counts < FEWEST_OBLIGORS)
