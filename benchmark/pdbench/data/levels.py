"""Categories, labels and ids, spelt the same whichever format the file has."""

import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench import limits
from pdbench.data.header import fold
from pdbench.data.table import Column, by_row, distinct
from pdbench.errors import InputError
from pdbench.evidence import Finding
from pdbench.loans import MISSING_LEVEL


def as_text(values: pa.Array | pa.ChunkedArray, decimal: str | None = ".") -> Any:
    """Return trimmed text in which 1, 1.0 and "1.0" are all "1", and a null is empty. Leading zeros stay."""
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**62))
        integers = pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(values), "", pc.coalesce(integers, values.cast(pa.string()))).fill_null("")
    texts = pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")
    return pc.replace_substring_regex(texts, rf"^(-?\d+)(\.0|[{decimal or '.'}]0+)$", r"\1")


def read_levels(column: Column, limit: int | None = None, fix: str = "") -> pd.Categorical:
    """Return a categorical of text with sorted levels, null where the cell is blank. `NA` is a level."""
    codes, values = distinct(column.values)
    if limit and len(values) > limit and (count := np.count_nonzero(np.bincount(codes + 1)[1:])) > limit:
        raise InputError(f"'{column.name}' has {count:,} levels, over the limit of {limit:,}. {fix}", column.key)
    texts = as_text(values, column.table.decimal)
    if column.table.decimal == ",":
        texts = pc.replace_substring_regex(texts, r"^(-?\d+),(\d+)$", r"\1.\2")
    texts = pc.replace_substring_regex(texts, r"^(\d{4}-\d\d-\d\d)[T ]00:00:00(\.0+)?$", r"\1")
    names = [_level_name(text) for text in texts.to_pylist()]
    levels = pd.Index(sorted(set(names) - {""}), dtype="str")
    return pd.Categorical.from_codes(
        by_row(levels.get_indexer(names).astype(np.int32), codes, -1), levels, validate=False
    )


def _level_name(text: str) -> str:
    """Spell alike what looks alike: any run of spaces, an accent however it is encoded, TRUE and true."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    return name.title() if name.lower() in ("true", "false") else name


def read_segment(column: Column) -> pd.Categorical:
    """Return levels that are never null."""
    levels = read_levels(column, limits.SEGMENT_LEVELS, "Group its values into bands first.")
    if not levels.isna().any():
        return levels
    return levels.set_categories(sorted({*levels.categories, MISSING_LEVEL})).fillna(MISSING_LEVEL)


def alike_levels(columns: dict[str, pd.Categorical]) -> Iterator[Finding]:
    """Name levels that differ only in letter case or a full stop. They stay apart: on some scales "aa" is not "AA"."""
    for name, levels in columns.items():
        spellings: dict[str, list[str]] = {}
        for level in levels.categories.tolist():
            spellings.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), []).append(level)
        if alike := next((each for each in spellings.values() if len(each) > 1), None):
            shown = " and ".join(map(repr, alike[:2]))
            message = f"'{name}' has levels such as {shown}, which are kept apart. If they are one, spell them alike."
            yield Finding("alike_levels", message, name)


def without_unused(levels: pd.Categorical) -> pd.Categorical:
    used = np.bincount(levels.codes + np.int32(1), minlength=len(levels.categories) + 1)[1:] > 0
    return levels if used.all() else levels.set_categories(levels.categories[used])


def label_key(label: str) -> str:
    """Return the form in which a config's label and a file's are compared."""
    whole, _, decimals = label.strip().partition(".")
    return whole if whole.lstrip("-").isdigit() and not decimals.strip("0") else fold(label)
