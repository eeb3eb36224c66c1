"""How far apart one column puts defaults and good loans, on a sample small enough to try every column."""

from typing import NamedTuple

import numpy as np

from pdbench.schema.loans import Floats, Ints, Loans

MOST_BADS, MOST_GOODS = 3_000, 9_000


def sample_rows(loans: Loans) -> tuple[Ints, Ints]:
    """Return defaults and good loans in a fixed random order, with at most one row of each kind an obligor."""
    random = np.random.default_rng(0)
    known = True if loans.mature is None else loans.mature

    def draw(rows: Ints, most: int) -> Ints:
        rows = random.choice(rows, min(len(rows), most), replace=False)
        return rows if loans.obligor is None else rows[np.sort(np.unique(loans.obligor[rows], return_index=True)[1])]

    bads, goods = (np.flatnonzero(side & known) for side in (loans.defaulted, ~loans.defaulted))
    return draw(bads, MOST_BADS), draw(goods, MOST_GOODS)


class Separation(NamedTuple):
    """At each default's value, from the lowest up, how many loans of each kind have that value or a higher one."""

    bads_above: Ints
    goods_above: Ints
    n_goods: int
    gini: float

    @classmethod
    def of(cls, bads: Floats, goods: Floats) -> "Separation":
        """Both must be sorted."""
        below, up_to = np.searchsorted(goods, bads, "left"), np.searchsorted(goods, bads, "right")
        gini = float((below + up_to).mean() / len(goods) - 1)
        return cls(len(bads) - np.searchsorted(bads, bads), len(goods) - below, len(goods), gini)

    @property
    def noise(self) -> float:
        """Return the standard error of the Gini of a column that says nothing."""
        return float(np.sqrt((1 / len(self.bads_above) + 1 / self.n_goods) / 3))
