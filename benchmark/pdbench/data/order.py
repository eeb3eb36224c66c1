"""An order of the loans that the order of the file's rows cannot change."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdbench.loans import Dates, Flags, Ints

Hashes = NDArray[np.uint64]
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Hashing 4 significant digits keeps the order when an export rounds the 11th, as SAS's CSV does.
COARSE_BITS = 40
DAY_BITS = 20


def hash_rows(columns: Iterable[Any], rows: int, ignored_bits: int = 0) -> Hashes:
    """Return a hash of each row of numbers and categoricals that depends on no other row."""
    hashes, work = np.zeros(rows, np.uint64), np.empty(rows, np.uint64)
    for values in columns:
        if isinstance(values, pd.Categorical):
            levels = pd.util.hash_array(np.array([*values.categories, ""], object), categorize=False)
            hashes ^= levels[values.codes]
        else:
            bits = (values if values.itemsize == 8 else values.astype(np.int64)).view(np.uint64)
            np.add(bits, np.uint64(2**ignored_bits // 2), out=work)
            hashes ^= np.right_shift(work, np.uint64(ignored_bits), out=work)
        hashes *= MULTIPLIER
        hashes ^= np.right_shift(hashes, np.uint64(29), out=work)
    return hashes * MULTIPLIER


def canonical_order(
    kept: Flags, dates: Dates | None, content: Iterable[Any], tie_breaks: Callable[[Ints], list[Any]]
) -> Ints:
    """Return the kept rows by date, then by a hash of `content`, then by each array `tie_breaks` gives for them."""
    rows = np.flatnonzero(kept)
    keys = hash_rows(content, len(kept), COARSE_BITS)[rows] >> np.uint64(DAY_BITS)
    if dates is not None:
        keys |= (dates[rows] - np.datetime64("1900-01-01")).view(np.uint64) << np.uint64(64 - DAY_BITS)
    order = np.argsort(keys)
    rows, keys = rows[order], keys[order]
    same = keys[1:] == keys[:-1]
    if len(tied := np.flatnonzero(np.r_[same, False] | np.r_[False, same])):
        rows[tied] = rows[tied][np.lexsort([*reversed(tie_breaks(rows[tied])), keys[tied]])]
    return rows
