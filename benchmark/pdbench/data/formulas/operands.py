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
from pdbench.data.parsing.dates import EARLIEST, LATEST, holds_dates, read_dates
from pdbench.data.parsing.features import mostly_numbers
from pdbench.data.parsing.levels import read_levels
from pdbench.data.parsing.numbers import STRAY_FIX, in_days, no_value, parse_numbers, sas_codes_in
from pdbench.data.sources.header import name_key
from pdbench.data.sources.table import Column, by_row, flags
from pdbench.schema.findings import IDLE_TEST, Finding
from pdbench.support.errors import InputError

Use = Literal["text", "date", "amount", "code", "attempt", "order", "any"]
"""`code` is a test for a number, which may be a special one. `attempt` is a TRY_CAST to a number.
`order` is a comparison with something that may be a number, a date or text."""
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
    if constants and not texts:
        return "amount"
    orders = parent["class"] in ("COMPARISON", "BETWEEN") and parent["type"] not in vocabulary.EQUALITIES
    return "order" if orders or function in ("least", "greatest") else "any"


def labels_of(column: Node, parent: Node | None) -> set[str]:
    """Return the texts that the column is tested for."""
    tested = children(parent) if parent and _tests_equality(parent) else []
    return {each for each in map(constant_of, tested) if isinstance(each, str)}


def tested_blank(parent: Node | None, missing_values: Collection[str]) -> str | None:
    """Return a value that a column is tested for but cannot hold, since the reader takes it for a blank."""
    if not parent or parent["type"] not in vocabulary.EQUALITIES:
        return None
    for node in children(parent):
        constant = constant_of(children(node)[0] if cast_of(node) else node)
        if isinstance(constant, float) and f"{constant:.15g}" in missing_values:
            return f"{constant:.15g}"
        if isinstance(constant, str) and ISO_DATE.fullmatch(constant):
            day = constant[:10]
            if day in missing_values or not str(EARLIEST) <= day <= str(LATEST):
                return day
    return None


def _tests_equality(node: Node) -> bool:
    return node["type"] in vocabulary.EQUALITIES or function_of(node) == "nullif"


def _is_interval(node: Node) -> bool:
    return function_of(node) in vocabulary.INTERVALS or cast_of(node) == "interval"


def _is_of_time(node: Node) -> bool:
    if function_of(node) in ("+", "-"):
        return any(map(_is_interval, children(node)))
    written = ISO_DATE.fullmatch(str(constant_of(node)))
    return bool(written or cast_of(node) in vocabulary.DATE_TYPES or _is_interval(node))


def read_operand(column: Column, use: Use, labels: Collection[str]) -> pa.Array:
    """`labels` are texts that the same expression tests the column for, and that therefore are not stray."""
    column = column.decoded()
    settled = column.table.settled_kinds.get(column.name, {}).get(use)
    kind = settled or _kind(column, use)
    values = _read_as(kind, column, use, labels)
    if not settled and use in ("any", "order", "amount") and values.null_count == len(values):
        return pa.nulls(len(values))  # an empty column, such as young loans' default dates, shows no kind
    column.table.kinds.setdefault(column.name, {})[use] = kind
    return values


def _read_as(kind: str, column: Column, use: Use, labels: Collection[str]) -> pa.Array:
    if kind == "date":
        return pa.array(read_dates(column), pa.date32(), from_pandas=True)
    if kind == "text":
        return _texts(column, labels, blank_is_text=use == "text" and "" in labels)
    numbers = _numbers(column, use, labels)
    return numbers.cast(pa.bool_()) if kind == "truth" else numbers


def _kind(column: Column, use: Use) -> str:
    if use in ("date", "text"):
        return use
    if use == "any" and _holds_codes(column):
        return "text"
    if use in ("any", "order"):
        return _apparent_kind(column)
    return "date" if use == "amount" and holds_dates(column) else "number"


def _apparent_kind(column: Column) -> str:
    if holds_dates(column):
        return "date"
    if _holds_truths(column):
        return "truth"
    if not column.is_text:
        return "number"
    if column.name in column.table.derived:
        return "text"
    numbers = parse_numbers(column)
    return "number" if numbers.stray is None or mostly_numbers(column, numbers) else "text"


def _holds_codes(column: Column) -> bool:
    if pa.types.is_integer(column.values.type):
        return bool((pc.max(column.values).as_py() or 0) >= EXACT_DIGITS)
    if not column.is_text:
        return False
    texts = pc.utf8_trim_whitespace(pc.unique(column.values))
    return bool(flags(pc.match_substring_regex(texts, DIGITS_OF_A_CODE)).any())


def _holds_truths(column: Column) -> bool:
    if not column.is_text:
        return bool(pa.types.is_boolean(column.values.type))
    texts = pc.utf8_trim_whitespace(pc.unique(column.values).drop_null())
    written = pc.utf8_capitalize(texts.filter(~no_value(column, texts)))
    return len(written) > 0 and bool(flags(pc.is_in(written, pa.array(TRUTHS))).all())


def _texts(column: Column, labels: Collection[str], *, blank_is_text: bool) -> pa.Array:
    """The reader spells TRUE and true alike, so they are spelt here as the expression has them."""
    levels = read_levels(column, known=labels)
    spellings = {label.capitalize(): label for label in labels if label.capitalize() in TRUTHS}
    names = [spellings.get(name, name) for name in levels.categories.tolist()]
    _check_spelling(column, names, labels)
    _report_absent(column, names, labels)
    untested = {f"{code:.15g}" for code in column.table.special_values.get(name_key(column.name), ())} - set(labels)
    codes = np.where(levels.isna(), len(names), levels.codes).astype(np.int32)
    missing = levels.isin(list(untested))
    if not blank_is_text:
        missing |= levels.isna()
    return pa.DictionaryArray.from_arrays(codes, pa.array([*names, ""], pa.string()), mask=missing)


def _check_spelling(column: Column, levels: list[str], labels: Collection[str]) -> None:
    """A test for 'prepaid' where the file says 'Prepaid' would be false for every row, without a word."""
    absent = {label.casefold(): label for label in sorted(set(labels).difference(levels))}
    for level in levels if absent else ():
        if level not in labels and (label := absent.get(level.casefold())):
            problem = f"'{column.name}' is tested for {label!r}, but holds only {level!r}, and letter case counts."
            raise InputError(f"{problem} Spell them alike, or test the column's lower().", column.key)


def _report_absent(column: Column, levels: list[str], labels: Collection[str]) -> None:
    """A label may be rightly absent from newer loans, or from those that `where` keeps."""
    table = column.table
    if table.settled_kinds or not (absent := sorted(set(labels).difference(levels, [""]))):
        return
    texts = " and ".join(map(repr, absent))
    message = f"An expression tests '{column.name}' for {texts}, which no row holds. Check the spelling."
    finding = Finding(IDLE_TEST, message, column.name, severity="attention" if table.hidden is None else "note")
    if finding not in table.findings:
        table.findings.append(finding)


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
