"""Rows that are the same loan. A split must not put them on both sides, and no interval may count them twice."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pdbench.data.parsing.ids import any_repeat
from pdbench.data.stores import FeaturesInMemory
from pdbench.schema.loans import Ints, Loans
from pdbench.support.errors import Advice, InputError, Setting

FEWEST_COPIED_DEFAULTS = 10
AGREEMENT = 0.95  # of the twins of a default, the share that must be defaults too
DISTINCT_SHARE = 0.2  # with fewer distinct rows than this, features are too coarse to tell loans apart
MOST_COPIES = 50  # of each loan, in a book that is copied whole


def same_loans(loans: Loans, ids: Ints | None, features: FeaturesInMemory) -> Ints | None:
    """Return a code for each loan, -1 for unknown, or None if no two rows are known to be one loan."""
    if ids is not None and any_repeat(ids):
        return ids
    if not features.described:
        return None
    codes = _copies(loans, map(features.get, features.described), FEWEST_COPIED_DEFAULTS)
    return codes if codes is not None and codes[-1] + 1 >= DISTINCT_SHARE * len(loans) else None


def check_not_mostly_copies(loans: Loans, features: FeaturesInMemory) -> None:
    """Ask about a book in which most rows are there several times, as after a join that matched too many."""
    inputs = chain(loans.scores.values(), map(features.get, features.described))
    codes = _copies(loans, inputs, len(loans) // 4)
    if codes is None or loans.defaulted.all():
        return
    rows_each = np.bincount(codes)
    copies = rows_each[codes]
    of_defaults, of_goods = np.median(copies[loans.defaulted]), np.median(copies[~loans.defaulted])
    # Coarse features that hold a leak also part the outcomes cleanly, but there the rarer one has far fewer twins.
    if min(of_defaults, of_goods) >= max(2, of_goods / 2) and of_goods <= MOST_COPIES:
        problem = (
            f"the {len(loans):,} rows hold only {len(rows_each):,} different loans: most are copies of another, "
            "outcome included. Counting copies would overstate the evidence. "
        )
        fix = Advice(
            "Remove them. If they are one borrower's rows, add {}; if they are different loans, add {}.",
            Setting("obligor"),
            Setting("id"),
        )
        raise InputError(problem + fix, ("data",))


def _copies(loans: Loans, columns: Iterable[Any], fewest_twins: int) -> Ints | None:
    """Return one code for rows that are equal in these columns, unless their outcomes show that to be chance."""
    # The order of the loans makes neighbours of rows with equal dates and features.
    twins = np.arange(1, len(loans)) if loans.date is None else np.flatnonzero(loans.date[1:] == loans.date[:-1]) + 1
    for column in columns:
        values = column.codes if isinstance(column, pd.Categorical) else column.view("i8")
        twins = twins[values[twins] == values[twins - 1]]
        if len(twins) < fewest_twins:
            return None
    starts = np.ones(len(loans), bool)
    starts[twins] = False
    codes = np.cumsum(starts) - 1
    rows = np.bincount(codes)
    defaults = np.bincount(codes, loans.defaulted)
    with_default = (rows > 1) & (defaults > 0)
    copied = np.count_nonzero(with_default & (defaults == rows))
    return codes if copied >= max(FEWEST_COPIED_DEFAULTS, AGREEMENT * np.count_nonzero(with_default)) else None
