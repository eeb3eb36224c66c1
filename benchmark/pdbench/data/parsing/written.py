"""How the source held a feature, so that another library's model can be given it in that form."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.parsing.levels import level_names
from pdbench.data.sources.table import Column, distinct
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Floats, Written

# What pandas reads from a file as missing, and so what most models were fitted with as a blank.
PANDAS_BLANKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")


def as_source_has_it(column: Column, values: Floats | pd.Categorical) -> Written:
    """`values` is the column as it was read."""
    if not isinstance(values, pd.Categorical):
        if _is_text_by_design(column):
            return Written("digits", {})
        whole = not pa.types.is_floating(column.values.type) and (values == np.floor(values)).all()
        return Written("whole" if whole else "float64", {})
    if pa.types.is_dictionary(column.values.type):
        own = [_plain(each) for each in column.values.unify_dictionaries().chunk(0).dictionary.to_pylist()]
        return Written("category", dict(zip(level_names(own), own, strict=True)))
    if set(values.categories) <= {"False", "True"}:
        return Written("flag", _commonest_spellings(column, values))
    blanks = [] if _has_types(column) else [level for level in PANDAS_BLANKS if level in values.categories]
    return Written("text", _commonest_spellings(column, values) | dict.fromkeys(blanks))


def _has_types(column: Column) -> bool:
    """A DataFrame and a query have no files."""
    return all(path.suffix.lower() == ".parquet" for path in column.table.files)


def _is_text_by_design(column: Column) -> bool:
    """Tell codes from the numbers of a file that has no types: by a source that has types, or by leading zeros."""
    if not column.is_text:
        return False
    return _has_types(column) or bool(pc.any(pc.match_substring_regex(column.values, r"^0\d+$")).as_py())


def _commonest_spellings(column: Column, levels: pd.Categorical) -> dict[str, Any]:
    """A rare level may be one customer's, so it is kept only if it must be."""
    codes, texts = distinct(column.values)
    spellings = [_plain(each) for each in texts.to_pylist()]
    pairs = pd.DataFrame({"level": levels.codes, "spelling": codes})[levels.codes >= 0].value_counts()
    found: dict[str, Any] = {}
    for (code, at), count in sorted(pairs.items(), key=lambda pair: (pair[1], str(spellings[pair[0][1]]))):
        level = levels.categories[code]
        if count >= FEWEST_OBLIGORS or spellings[at] != level or level in found:
            found[level] = spellings[at]
    return dict(sorted(found.items()))


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else str(value)
