"""Categories, labels and ids, spelt the same whichever format the file has."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.config import limits
from pdbench.data.parsing.numbers import NO_VALUE, in_days
from pdbench.data.sources.header import name_key
from pdbench.data.sources.table import Column, by_row, distinct
from pdbench.schema.findings import ALIKE_LEVELS, Finding
from pdbench.schema.loans import MISSING_LEVEL, SAS_MISSING, Flags, Ints
from pdbench.support.errors import InputError

WHOLE_NUMBER = re.compile(r"(?=.*\d)\+?(-?\d+|)(\.0*|,0{1,2}|,0{4,})?")  # 1,000 is not 1
# How other programs export false and true: most of them, Access, PostgreSQL, and people.
BOOLEANS = (("0", "1"), ("0", "-1"), ("f", "t"), ("n", "y"), ("no", "yes"))


def as_text(values: pa.Array | pa.ChunkedArray, decimal: str | None = ".") -> Any:
    """Return trimmed text in which 1, 1.0 and "1.0" are all "1", and a null is empty. Leading zeros stay."""
    if pa.types.is_duration(values.type):
        days = pa.array(in_days(values), from_pandas=True).cast(pa.string())
        return pc.binary_join_element_wise(days, "days", " ").fill_null("")
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**62))
        integers = pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(values), "", pc.coalesce(integers, values.cast(pa.string()))).fill_null("")
    texts = pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")
    # Databases write a decimal zero as .00 or 0E-10.
    texts = pc.replace_substring_regex(texts, rf"^(\.0+|[{decimal or '.'}]0+|0E-\d+)$", "0")
    return pc.replace_substring_regex(texts, rf"^(-?\d+)(\.0|[{decimal or '.'}]0+)$", r"\1")


def read_levels(column: Column, limit: int | None = None, fix: str = "", known: Collection[str] = ()) -> pd.Categorical:
    """Return a categorical of text with sorted levels, null where the cell is blank. `NA` is a level.

    Codes that have value labels are called by those, unless more of the codes themselves are among the `known`.
    """
    coded = _levels(column, limit, fix)
    if column.labels is None:
        return coded
    named = _levels(replace(column, values=pc.coalesce(column.labels, as_text(column.values))), limit, fix)
    keys = set(map(label_key, known))
    return max(named, coded, key=lambda levels: len(keys.intersection(map(label_key, levels.categories))))


def _levels(column: Column, limit: int | None, fix: str) -> pd.Categorical:
    codes, values = distinct(column.values)
    if limit and len(values) > limit and (count := np.count_nonzero(_rows_each(codes, len(values)))) > limit:
        raise InputError(f"'{column.name}' has {count:,} levels, over the limit of {limit:,}. {fix}", column.key)
    texts = as_text(values, column.table.decimal)
    if column.table.decimal == ",":
        texts = pc.replace_substring_regex(texts, r"^(-?\d+),(\d+)$", r"\1.\2")
    texts = pc.replace_substring_regex(texts, r"^(\d{4}-\d\d-\d\d)[T ]00:00:00(\.0+)?$", r"\1")
    return _categorical([level_name(text) for text in texts.to_pylist()], codes)


def level_names(values: Iterable[Any]) -> list[str]:
    """Return the level that each of a model's own values would be read as."""
    return [level_name(text) for text in as_text(pa.array(map(str, values), pa.string())).to_pylist()]


def _categorical(names: list[str], codes: Ints) -> pd.Categorical:
    """Return each row's name, where several codes may have one name."""
    levels = pd.Index(sorted(set(names) - {""}), dtype="str")
    of_code = levels.get_indexer(names).astype(np.int32)
    return pd.Categorical.from_codes(by_row(of_code, codes, -1), levels, validate=False)


def level_name(text: str) -> str:
    """Spell alike what looks alike: any run of spaces, an accent however it is encoded, TRUE and true, -0 and 0."""
    name = " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())
    return {"true": "True", "false": "False", "-0": "0"}.get(name.lower(), name)


def read_category(column: Column, known: Collection[str] = ()) -> pd.Categorical:
    """Return a feature's levels. `known` holds those that a frozen model was fitted on."""
    fix = "If it is an id or free text, remove it from the features."
    return _spelt_as_known(column, read_levels(column, limits.CATEGORY_LEVELS, fix, known), known)


def read_segment(column: Column, known: Collection[str] = ()) -> pd.Categorical:
    """Return levels that are never null."""
    fix = "Group its values into bands first."
    levels = _spelt_as_known(column, read_levels(column, limits.SEGMENT_LEVELS, fix, known), known)
    if not levels.isna().any():
        return levels
    return levels.set_categories(sorted({*levels.categories, MISSING_LEVEL})).fillna(MISSING_LEVEL)


def alike_levels(columns: dict[str, pd.Categorical]) -> Iterator[Finding]:
    """Count levels that differ only in letter case or a full stop. They stay apart: on some scales "aa" is not "AA".

    Findings are published, and a level may be one customer's, so none is quoted.
    """
    for name, levels in columns.items():
        if alike := sum(len(each) for each in _spellings(levels.categories, _as_spoken).values() if len(each) > 1):
            problem = f"'{name}' has {alike:,} levels that differ from another only in letter case or punctuation."
            yield Finding(ALIKE_LEVELS, f"{problem} They are kept apart. If they are one, spell them alike.", name)


def _spelt_as_known(column: Column, levels: pd.Categorical, known: Collection[str]) -> pd.Categorical:
    """Respell a level that a frozen model does not know, if it can only be one that the model does."""
    if not known:
        return levels
    fitted = {key: each[0] for key, each in _spellings(known, _without_zeros).items() if len(each) == 1}
    names = levels.categories.tolist()
    if {"False", "True"} <= set(known):
        fitted = _as_booleans({_without_zeros(name) for name in names}) | fitted
    spelt = [fitted.get(_without_zeros(name), name) for name in names]
    changed = np.array(spelt, object) != np.array(names, object)
    if not changed.any() or not (changed & _used(levels)).any():
        return levels
    column.count("levels respelt as the model has them", by_row(changed, levels.codes, False))
    return _categorical(spelt, levels.codes)


def _as_booleans(keys: set[str]) -> dict[str, str]:
    """Return which level is false and which true, if all are of one way to write those."""
    return next(({no: "False", yes: "True"} for no, yes in BOOLEANS if keys <= {no, yes}), {})


def _spellings(levels: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for level in levels:
        spellings[key(level)].append(level)
    return spellings


def _as_spoken(level: str) -> str:
    return re.sub(r"(?<=\w)\.$", "", unicodedata.normalize("NFKC", level).casefold().replace("’", "'"))


def _without_zeros(level: str) -> str:
    """A spreadsheet saves the code 007 as 7, and 1.50 as 1.5."""
    trimmed = re.sub(r"^(-?\d+\.\d+?)0+$", r"\1", _as_spoken(level))
    return re.sub(r"^0+(?=\d+$)", "", trimmed)


def _rows_each(codes: Ints, levels: int) -> Ints:
    """Return how many rows have each level. The code -1 is a blank."""
    return np.bincount(codes + np.int32(1), minlength=levels + 1)[1:]


def _used(levels: pd.Categorical) -> Flags:
    return _rows_each(levels.codes, len(levels.categories)) > 0


def without_unused(levels: pd.Categorical) -> pd.Categorical:
    used = _used(levels)
    return levels if used.all() else levels.set_categories(levels.categories[used])


def label_key(label: str) -> str:
    """Return the form in which a config's label and a file's are compared."""
    whole = WHOLE_NUMBER.fullmatch(label.strip())
    return (whole[1] or "0") if whole else name_key(label)


def blank_keys(column: Column) -> set[str]:
    """Return the `label_key` of all that stands for no outcome or no grade."""
    return {label_key(label) for label in (*NO_VALUE, *SAS_MISSING, *column.table.options.missing_values)}
