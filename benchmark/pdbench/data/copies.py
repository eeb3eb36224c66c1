"""Rows that are the same loan, which a split must not put on both sides."""

import numpy as np
import pandas as pd

from pdbench.data.parsing.ids import any_repeat
from pdbench.data.stores import FeaturesInMemory
from pdbench.schema.loans import Ints, Loans

FEWEST_COPIED_DEFAULTS = 10
AGREEMENT = 0.95  # of the twins of a default, the share that must be defaults too
DISTINCT_SHARE = 0.2  # with fewer distinct rows than this, features are too coarse to tell loans apart


def same_loans(loans: Loans, ids: Ints | None, features: FeaturesInMemory) -> Ints | None:
    """Return a code for each loan, -1 for unknown, or None if no two rows are known to be one loan."""
    if ids is not None and any_repeat(ids):
        return ids
    return _copies(loans, features) if features.described else None


def _copies(loans: Loans, features: FeaturesInMemory) -> Ints | None:
    """Find copied rows, as oversampling leaves. Loans that are alike by chance often differ in outcome."""
    # The order of the loans makes neighbours of rows with equal dates and features.
    twins = np.arange(1, len(loans)) if loans.date is None else np.flatnonzero(loans.date[1:] == loans.date[:-1]) + 1
    for name in features.described:
        values = features.get(name)
        values = values.codes if isinstance(values, pd.Categorical) else values.view("i8")
        twins = twins[values[twins] == values[twins - 1]]
        if len(twins) < FEWEST_COPIED_DEFAULTS:
            return None
    starts = np.ones(len(loans), bool)
    starts[twins] = False
    codes = np.cumsum(starts) - 1
    rows = np.bincount(codes)
    defaults = np.bincount(codes, loans.defaulted)
    with_default = (rows > 1) & (defaults > 0)
    copied = np.count_nonzero(with_default & (defaults == rows))
    evident = copied >= max(FEWEST_COPIED_DEFAULTS, AGREEMENT * np.count_nonzero(with_default))
    return codes if evident and len(rows) >= DISTINCT_SHARE * len(loans) else None
