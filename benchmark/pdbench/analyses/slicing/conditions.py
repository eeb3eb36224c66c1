"""A feature or segment in bins, and the conditions that a search may put on it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.metrics.quantiles import upper_ends
from pdbench.schema.loans import SAS_NAMES, Flags, Ints

NUMERIC_BINS, CATEGORY_BINS = 8, 30


class SearchedColumn(NamedTuple):
    """A feature or segment in bins, and the conditions on it, each a set of bins."""

    name: str
    bin_of: Callable[[Any], Ints]
    conditions: dict[str, range]
    bins: int


def within(bins: Ints, span: range) -> Flags:
    return (bins >= span.start) & (bins < span.stop)


def searched_column(name: str, values: Any, special: tuple[float, ...]) -> SearchedColumn:
    if isinstance(values, pd.Categorical):
        return _categorical_column(name, values)
    numbers = np.asarray(values)
    special = special[:CATEGORY_BINS]
    amounts = numbers[~np.isnan(numbers) & ~np.isin(numbers, special)]
    cuts = np.unique([float(f"{end:.3g}") for end in upper_ends(np.sort(amounts), NUMERIC_BINS)])
    missing = len(cuts) + 1

    def bin_of(column: Any) -> Ints:
        column = np.asarray(column)
        bins = np.where(np.isnan(column), missing, np.searchsorted(cuts, column))
        for position, code in enumerate(special, missing + 1):
            bins[column == code] = position
        return bins

    conditions = {f"{name} is missing": range(missing, missing + 1)}
    for position, cut in enumerate(cuts, 1):
        conditions |= {f"{name} ≤ {cut:,.12g}": range(position), f"{name} > {cut:,.12g}": range(position, missing)}
    for position, code in enumerate(special, missing + 1):
        conditions[f"{name} = {SAS_NAMES.get(code, f'{code:g}')}"] = range(position, position + 1)
    return SearchedColumn(name, bin_of, conditions, missing + len(special) + 1)


def _categorical_column(name: str, values: pd.Categorical) -> SearchedColumn:
    labels = [f"{name} is missing", *(f"{name} = {level}" for level in values.categories)]
    counts = np.bincount(values.codes.astype(int) + 1, minlength=len(labels))
    common = np.argsort(-counts, kind="stable")[:CATEGORY_BINS]
    bins = np.full(len(labels), len(common))
    bins[common] = np.arange(len(common))
    conditions = {labels[code]: range(position, position + 1) for position, code in enumerate(common)}
    return SearchedColumn(name, lambda column: bins[column.codes.astype(int) + 1], conditions, len(common) + 1)
