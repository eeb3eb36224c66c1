"""An order of the loans that the order of the file's rows cannot change."""

import hashlib
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdbench.config import Config
from pdbench.data.stores import FeaturesInMemory
from pdbench.schema.loans import Dates, Flags, Ints, Loans

Hashes = NDArray[np.uint64]
# Rows are ordered by these hashes, so changing any constant changes every random split.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
MIXING_SHIFT = np.uint64(29)
# Hashing 4 significant digits keeps the order when an export rounds the 11th, as SAS's CSV does.
COARSE_BITS = 40
DAY_BITS = 20  # a row's key is its day in the highest bits, and a hash in the rest


def _hash_rows(columns: Iterable[Any], rows: int, ignored_bits: int = 0) -> Hashes:
    """Return a hash of each row of numbers and categoricals that depends on no other row."""
    hashes = np.zeros(rows, np.uint64)
    work = np.empty(rows, np.uint64)
    for values in columns:
        if isinstance(values, pd.Categorical):
            levels = pd.util.hash_array(np.array([*values.categories, ""], object), categorize=False)
            hashes ^= levels[values.codes]
        else:
            bits = (values if values.itemsize == 8 else values.astype(np.int64)).view(np.uint64)
            np.add(bits, np.uint64(2**ignored_bits // 2), out=work)  # so that the shift rounds to the nearest
            hashes ^= np.right_shift(work, np.uint64(ignored_bits), out=work)
        hashes *= MULTIPLIER
        hashes ^= np.right_shift(hashes, MIXING_SHIFT, out=work)
    return hashes * MULTIPLIER


def dated_hashes(days: Dates | None, columns: Iterable[Any], rows: int, ignored_bits: int = 0) -> Hashes:
    """Return keys that sort rows by their day, and then by a hash of the columns."""
    keys = _hash_rows(columns, rows, ignored_bits) >> np.uint64(DAY_BITS)
    if days is not None:
        keys |= (days - np.datetime64("1900-01-01")).view(np.uint64) << np.uint64(64 - DAY_BITS)
    return keys


def canonical_order(config: Config, loans: Loans, ids: Ints | None, features: FeaturesInMemory, kept: Flags) -> Ints:
    """Return the kept rows by date, then by a hash of the shared features, then by all else, the outcome last.

    Leading with the shared features means that adding a model or a segment leaves earlier fits reusable.
    """
    leading = sorted(config.data.features or config.features)
    content = map(features.get, leading) if leading else loans.scores.values()
    keys = dated_hashes(loans.date, content, len(loans), COARSE_BITS)
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(keys[rows])]
    keys = keys[rows]
    same = keys[1:] == keys[:-1]
    if len(at := np.flatnonzero(np.r_[same, False] | np.r_[False, same])):
        tied = rows[at]
        rest = chain((features.get(name, tied) for name in sorted(config.features)), _inputs(loans.take(tied)))
        hashes = [_hash_rows(columns, len(tied)) for columns in (_outcomes(loans.take(tied)), rest)]
        named = [codes[tied] for codes in (loans.obligor, ids) if codes is not None]
        rows[at] = tied[np.lexsort([*hashes, *named, keys[at]])]  # the last key sorts first
    return rows


def hash_content(loans: Loans, features: FeaturesInMemory) -> str:
    """Return what stands in for a file's SHA-256 when the loans came as a DataFrame."""
    keys = [each for each in (loans.date, loans.obligor) if each is not None]
    columns = chain(keys, _inputs(loans), _outcomes(loans), map(features.get, features.described))
    return hashlib.sha256(_hash_rows(columns, len(loans)).tobytes()).hexdigest()


def _inputs(loans: Loans) -> list[Any]:
    optional = (loans.weight, loans.exposure, loans.sample)
    named = (*loans.scores.values(), *loans.segments.values(), *loans.production.values())
    return [*(each for each in optional if each is not None), *named]


def _outcomes(loans: Loans) -> list[Any]:
    optional = (loans.lgd, loans.mature, loans.defaulted, loans.default_date, loans.realised_loss)
    return [each for each in optional if each is not None]
