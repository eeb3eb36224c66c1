"""A column as an expression sees it. How it is used says how it is read, so no file's own types decide a result."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.formulas import vocabulary
from pdbench.data.formulas.engine import Node
from pdbench.data.formulas.tree import cast_of, children, constant_of, function_of
from pdbench.data.parsing.dates import holds_dates, read_dates
from pdbench.data.parsing.features import mostly_numbers
from pdbench.data.parsing.levels import read_levels
from pdbench.data.parsing.numbers import STRAY_FIX, in_days, no_value, parse_numbers, sas_codes_in
from pdbench.data.sources.header import name_key
from pdbench.data.sources.table import Column, by_row, flags

Use = Literal["text", "date", "amount", "code", "attempt", "any"]
"""`code` is a test for a number, which may be a special one. `attempt` is a TRY_CAST to a number."""
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
# As numbers, these would lose their leading zeros or their last digits.
DIGITS_OF_A_CODE = r"^(0\d+|\d{16,})$"
EXACT_DIGITS = 1e15
TRUTHS = ("False", "True")


class Operand(NamedTuple):
    name: str
    use: Use


def use_of(column: Node, parent: Node | None) -> Use:
    if parent is None:
        return "any"
    beside = [each for each in children(parent) if each is not column]
    function = function_of(parent)
    if function in vocabulary.OF_DATES or cast_of(parent) in vocabulary.DATE_TYPES:
        return "date"
    if function in vocabulary.OF_TEXT or cast_of(parent) in vocabulary.TEXT_TYPES:
        return "text"
    if cast_of(parent) in vocabulary.NUMBER_TYPES:
        return "attempt" if parent["try_cast"] else "amount"
    if parent["class"] in ("CASE", "CONJUNCTION"):
        return "any"
    if any(map(_is_of_time, beside)) and function not in vocabulary.OF_NUMBERS - {"+", "-"}:
        return "amount" if function == "+" and not any(map(_is_interval, beside)) else "date"
    if function in vocabulary.OF_NUMBERS:
        return "amount"
    constants = [each for each in map(constant_of, beside) if each is not None]
    texts = [each for each in constants if isinstance(each, str)]
    if parent["type"] in vocabulary.EQUALITIES and constants:
        return "text" if texts or any(abs(float(each)) >= EXACT_DIGITS for each in constants) else "code"
    if texts and (parent["type"] == "OPERATOR_COALESCE" or function in ("ifnull", "nullif")):
        return "text"
    return "amount" if constants and not texts else "any"


def labels_of(column: Node, parent: Node | None) -> set[str]:
    """Return the texts that the column is tested for."""
    tested = children(parent) if parent and _tests_equality(parent) else []
    return {each for each in map(constant_of, tested) if isinstance(each, str)}


def _tests_equality(node: Node) -> bool:
    return node["type"] in vocabulary.EQUALITIES or function_of(node) == "nullif"


def _is_interval(node: Node) -> bool:
    return function_of(node) in vocabulary.INTERVALS or cast_of(node) == "interval"


def _is_of_time(node: Node) -> bool:
    written = ISO_DATE.fullmatch(str(constant_of(node)))
    return bool(written or cast_of(node) in vocabulary.DATE_TYPES or _is_interval(node))


def read_operand(column: Column, use: Use, labels: Collection[str]) -> pa.Array:
    """`labels` are texts that the same expression tests the column for, and that therefore are not stray."""
    column = column.decoded()
    table = column.table
    kind = table.settled_kinds.get(column.name, {}).get(use) or _kind(column, use)
    table.kinds.setdefault(column.name, {})[use] = kind
    if kind == "date":
        return pa.array(read_dates(column), pa.date32(), from_pandas=True)
    if kind == "text":
        return _texts(column, labels)
    numbers = _numbers(column, use, labels)
    return numbers.cast(pa.bool_()) if kind == "truth" else numbers


def _kind(column: Column, use: Use) -> str:
    if use in ("date", "text"):
        return use
    if use == "any":
        return _apparent_kind(column)
    return "date" if use == "amount" and holds_dates(column) else "number"


def _apparent_kind(column: Column) -> str:
    if holds_dates(column):
        return "date"
    if _holds_truths(column):
        return "truth"
    if pa.types.is_integer(column.values.type):
        return "text" if (pc.max(column.values).as_py() or 0) >= EXACT_DIGITS else "number"
    if not column.is_text:
        return "number"
    texts = pc.utf8_trim_whitespace(pc.unique(column.values))
    if column.name in column.table.derived or flags(pc.match_substring_regex(texts, DIGITS_OF_A_CODE)).any():
        return "text"
    numbers = parse_numbers(column)
    return "number" if numbers.stray is None or mostly_numbers(column, numbers) else "text"


def _holds_truths(column: Column) -> bool:
    if not column.is_text:
        return bool(pa.types.is_boolean(column.values.type))
    texts = pc.utf8_trim_whitespace(pc.unique(column.values).drop_null())
    written = pc.utf8_capitalize(texts.filter(~no_value(column, texts)))
    return len(written) > 0 and bool(flags(pc.is_in(written, pa.array(TRUTHS))).all())


def _texts(column: Column, labels: Collection[str]) -> pa.Array:
    """The reader spells TRUE and true alike, so they are spelt here as the expression has them."""
    levels = read_levels(column, known=labels)
    spellings = {label.capitalize(): label for label in labels if label.capitalize() in TRUTHS}
    names = pa.array([spellings.get(name, name) for name in levels.categories.tolist()] or [""], pa.string())
    return pa.DictionaryArray.from_arrays(levels.codes.astype(np.int32), names, mask=levels.codes < 0)


def _numbers(column: Column, use: Use, labels: Collection[str]) -> pa.Array:
    if pa.types.is_duration(column.values.type):
        return pa.array(in_days(column.values), from_pandas=True)
    if column.is_text and _holds_truths(column):
        levels = read_levels(column)
        truths = [TRUTHS.index(name) if name in TRUTHS else np.nan for name in levels.categories]
        return pa.array(by_row(np.array(truths, float), levels.codes, np.nan), from_pandas=True)
    numbers = parse_numbers(column)
    if numbers.stray is not None and use != "attempt":
        column.require(~numbers.stray | read_levels(column).isin(list(labels)), "hold numbers", STRAY_FIX)
    codes = sas_codes_in(numbers.values)
    if use != "code":
        codes += column.table.special_values.get(name_key(column.name), ())
    missing = ~np.isfinite(numbers.values)
    if codes:
        special = np.isin(numbers.values, codes)
        column.count("special codes taken as missing in expressions", special)
        missing |= special
    return pa.array(numbers.values, mask=missing if missing.any() else None)
