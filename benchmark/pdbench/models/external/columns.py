"""A study's columns, as the kind that a frozen model takes."""

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.data.parsing.levels import as_text
from pdbench.data.parsing.numbers import NO_VALUE
from pdbench.data.sources.table import by_row
from pdbench.models.grid import FLAG_DIGITS
from pdbench.support.errors import InputError


def as_numbers(column: pd.Series) -> pd.Series:
    """Return float64, in which a flag is 0 or 1."""
    if column.dtype != "category":
        return column
    levels = column.cat.remove_unused_categories().array
    texts = pd.Series([FLAG_DIGITS.get(level, level) for level in levels.categories], dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    if stray := [text for text in texts[np.isnan(numbers)] if text.lower() not in NO_VALUE]:
        problem = f"the model takes '{column.name}' as a number, but it holds text such as {stray[0]!r:.40}."
        raise InputError(f"{problem} Code it as the model's own data was, in the file or under `data.derive`.")
    return pd.Series(by_row(numbers, levels.codes, np.nan), column.index, name=column.name)


def as_levels(column: pd.Series) -> pd.Series:
    """Return a categorical of text, in which 36.0 is "36"."""
    if column.dtype == "category":
        return column
    codes, numbers = pd.factorize(column.to_numpy(float), sort=True)
    levels = pd.Categorical.from_codes(codes, as_text(pa.array(numbers)).to_pylist())
    return pd.Series(levels, column.index, name=column.name)
