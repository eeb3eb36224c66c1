"""How far apart one column puts defaults and good loans, on a sample small enough to try every column."""

from typing import NamedTuple

import numpy as np

from pdbench.metrics.ranking import gini_of_steps
from pdbench.schema.loans import Floats, Ints, Loans

MOST_BADS, MOST_GOODS = 3_000, 9_000


def sample_rows(loans: Loans) -> tuple[Ints, Ints]:
    """Return defaults and good loans in a fixed random order, with at most one row of each kind an obligor."""
    random = np.random.default_rng(0)
    known = True if loans.mature is None else loans.mature

    def draw(rows: Ints, most: int) -> Ints:
        rows = random.choice(rows, min(len(rows), most), replace=False)
        if loans.obligor is None:
            return rows
        _, firsts = np.unique(loans.obligor[rows], return_index=True)
        return rows[np.sort(firsts)]

    bads, goods = (np.flatnonzero(side & known) for side in (loans.defaulted, ~loans.defaulted))
    return draw(bads, MOST_BADS), draw(goods, MOST_GOODS)


class Separation(NamedTuple):
    """At each value that a default has, from the lowest up, how many loans of each kind have it or a higher one."""

    bads_above: Ints
    goods_above: Ints
    n_bads: int
    n_goods: int
    gini: float

    @classmethod
    def of(cls, bads: Floats, goods: Floats) -> "Separation":
        """Both must be sorted."""
        values, bads_below, bads_at = np.unique(bads, return_index=True, return_counts=True)
        goods_below = np.searchsorted(goods, values, "left")
        goods_up_to = np.searchsorted(goods, values, "right")
        # Each of these values is a step. So is each gap around them, which holds only good loans.
        goods_on_steps = np.diff(np.column_stack([goods_below, goods_up_to]).ravel(), prepend=0, append=len(goods))
        bads_on_steps = np.zeros(len(goods_on_steps))
        bads_on_steps[1::2] = bads_at
        gini = gini_of_steps(goods_on_steps.astype(float), bads_on_steps)
        return cls(len(bads) - bads_below, len(goods) - goods_below, len(bads), len(goods), gini)

    @property
    def share_of_bads(self) -> Floats:
        return self.bads_above / self.n_bads

    @property
    def share_of_goods(self) -> Floats:
        return self.goods_above / self.n_goods

    @property
    def noise(self) -> float:
        """Return the standard error of the Gini of a column that says nothing."""
        return float(np.sqrt((1 / self.n_bads + 1 / self.n_goods) / 3))
