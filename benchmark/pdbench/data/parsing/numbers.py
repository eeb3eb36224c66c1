"""Numbers as banks write them: `13.5%`, `$60,000.00`, `1.234,56`, `(250)`."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.sources.decimal_marks import CURRENCY, WRITTEN, fit_mark
from pdbench.data.sources.table import Column, by_row, cast_texts, distinct, flags
from pdbench.schema.loans import SAS_MISSING, Flags, Floats
from pdbench.support.errors import Advice, InputError, Setting

# What R, Python, SQL, SAS and Excel write for no value. Anything a person might have typed is asked about.
NO_VALUE = ("", "na", "nan", "nat", "<na>", "null", "none", r"\n", ".", "#n/a")
HIGHEST_SAS_CODE = max(SAS_MISSING.values())
WORDS = SAS_MISSING | {sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("INF", "INFINITY")}
STRAY_FIX = Advice("Correct them or, if they mean no value, list them under {}.", Setting("missing_values"))
MOSTLY = 0.5  # of the distinct texts. With fewer numbers than this, they are categories that look like numbers


class Numbers(NamedTuple):
    values: Floats
    """NaN where missing or stray. SAS's special missing values are those of `SAS_MISSING`."""
    stray: Flags | None = None
    """Where there is text that is no number."""
    percent: bool = False
    """Whether the values carried a % sign, and so have been divided by 100."""
    dates: bool = False
    """Whether the values were dates, and so are days since 1970."""


def read_amounts(column: Column, fix: Advice = STRAY_FIX) -> Numbers:
    """Return the numbers of a column that may hold nothing else, with SAS's special values as missing."""
    numbers = parse_numbers(column)
    if numbers.stray is not None:
        column.refuse(numbers.stray, "hold numbers", fix)
    codes = sas_codes_in(numbers.values)
    return numbers._replace(values=np.where(np.isin(numbers.values, codes), np.nan, numbers.values))


def sas_codes_in(values: Floats) -> list[float]:
    """Return those of SAS's special missing values that occur."""
    held = set(values[values <= HIGHEST_SAS_CODE].tolist())
    return [code for code in SAS_MISSING.values() if code in held]


def parse_numbers(column: Column) -> Numbers:
    column = column.decoded()
    kind = column.values.type
    if column.is_text:
        numbers = _parse_text(column)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        numbers = Numbers(column.values.cast(pa.float64(), safe=False).to_numpy())
    else:
        raise InputError(f"'{column.name}' must hold numbers, but holds {kind}. Convert it.", column.key)
    listed = [float(each) for each in column.table.options.missing_values if re.fullmatch(r"-?\d+\.?\d*", each)]
    if listed:
        missing = np.isin(numbers.values, listed)
        column.count("listed codes read as missing", missing)
        return numbers._replace(values=np.where(missing, np.nan, numbers.values))
    return numbers


def in_days(durations: pa.Array | pa.ChunkedArray) -> Floats:
    return durations.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D")


def no_value(column: Column, texts: pa.Array | pa.ChunkedArray) -> Flags:
    """Return which of these trimmed texts stand for no value in a column of numbers, dates or outcomes."""
    markers = [*NO_VALUE, *(each.strip().lower() for each in column.table.options.missing_values)]
    return flags(pc.is_in(pc.utf8_lower(texts), pa.array(markers)))


def _parse_text(column: Column) -> Numbers:
    with suppress(pa.ArrowInvalid):
        return Numbers(_plain(column.values, column.table.decimal))
    codes, texts = distinct(column.values)
    texts = pc.utf8_trim_whitespace(texts)
    missing = no_value(column, texts)
    try:
        numbers = Numbers(_plain(pc.if_else(missing, None, texts), column.table.decimal))
    except pa.ArrowInvalid:
        numbers = _parse_written(column, texts, codes)
    values = np.where(missing, np.nan, numbers.values)
    stray = np.isnan(values) & ~missing
    if stray.any():
        return Numbers(by_row(values, codes, np.nan), by_row(stray, codes, False))
    column.count("markers such as NA read as missing", by_row(missing & flags(pc.not_equal(texts, "")), codes, False))
    return numbers._replace(values=by_row(values, codes, np.nan))


def _plain(texts: pa.Array | pa.ChunkedArray, mark: str | None) -> Floats:
    """The fast path: bare digits with the file's own mark. Raises `ArrowInvalid` for anything else."""
    if mark != ".":
        texts = pc.replace_substring(texts, ".", "?")
    if mark == ",":
        texts = pc.replace_substring(texts, ",", ".")
    return cast_texts(texts, pa.float64()).to_numpy(zero_copy_only=False)


def _parse_written(column: Column, texts: pa.Array, codes: np.ndarray) -> Numbers:
    """Return a number or NaN for each distinct text."""
    matched = pc.extract_regex(texts, WRITTEN)
    part = dict(zip((each.name for each in matched.type), matched.flatten(), strict=True))
    has = {name: flags(pc.not_equal(values, "")) for name, values in part.items()}
    percent = flags(pc.equal(part["after"], "%"))
    signs = has["open"].astype(int) + has["sign"] + has["inner_sign"] + has["last_sign"]
    sound = (has["open"] == has["close"]) & (signs < 2) & ~(has["after"] & has["before"]) & ~(percent & has["exponent"])
    fits = {mark: sound & fit_mark(part["digits"], mark) for mark in ".,"}
    units = pc.if_else(has["before"], part["before"], part["after"])
    mark = _given_mark(column, fits, codes) or _own_mark(column, fits, units, codes)
    bare = pc.replace_substring(pc.replace_substring_regex(part["digits"], f"[^0-9{mark}]", ""), ",", ".")
    # Moving the point in the text makes 13.5% the very same float as 0.135.
    written = pc.binary_join_element_wise(
        bare.cast(pa.string()), pc.if_else(percent, "e-2", part["exponent"]).cast(pa.string()), ""
    )
    values = pc.if_else(fits[mark], written, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    values = np.where((signs > 0) & ~flags(pc.equal(part["sign"], "+")), -values, values)
    if fits[mark].mean() >= MOSTLY:
        _check_one_unit(column, units, percent, fits[mark] & (values != 0), codes)
    word = pc.index_in(pc.utf8_upper(texts), pa.array(list(WORDS))).fill_null(-1).to_numpy()
    return Numbers(np.where(word < 0, values, np.array(list(WORDS.values()))[word]), percent=bool(percent.any()))


def _given_mark(column: Column, fits: dict[str, Flags], codes: np.ndarray) -> str | None:
    """Return `decimal`. Amounts that contradict it would otherwise all be stray, and so pass for a category."""
    if mark := column.table.options.decimal:
        other = "," if mark == "." else "."
        if fits[other].sum() > fits[mark].sum() and fits[other].mean() >= MOSTLY:
            fix = Advice("If that is how this file is written, give {}.", Setting("decimal", f'"{other}"'))
            column.refuse(by_row(fits[other] & ~fits[mark], codes, False), f"have the decimal mark {mark!r}", fix)
    return mark


def _own_mark(column: Column, fits: dict[str, Flags], units: pa.Array, codes: np.ndarray) -> str:
    """Return the mark that the column's own values show, or else the file's."""
    point, comma = fits["."] & ~fits[","], fits[","] & ~fits["."]
    if point.any() or comma.any():
        return "." if point.sum() >= comma.sum() else ","  # values that need the other mark are then stray
    both = by_row(fits["."], codes, False)
    with_comma, with_point = (both & flags(pc.match_substring(column.values, mark)) for mark in ",.")
    suggested = column.table.decimal
    if flags(pc.is_in(units, pa.array(["$", "£"]))).any() and not with_point.any():
        return "."
    money = flags(pc.match_substring_regex(units, CURRENCY)).any()
    if money and (with_comma if suggested == "," else with_point).any():
        suggested = None  # €45.000 is hardly 45 euros, whatever the other columns use
    if suggested == "," and not (with_comma.any() and with_point.any()):
        return ","
    unsure = with_comma if suggested == "." else with_comma | with_point
    if unsure.any() and fits["."].mean() >= MOSTLY:
        marks = Setting("decimal", '"."'), Setting("decimal", '","')
        answers = Advice(". Add {} if 1,234 is over a thousand, or {} if it is just over one.", *marks)
        column.ask(unsure, f"the numbers in '{column.name}' can be read two ways", answers)
    return "."


def _check_one_unit(column: Column, units: pa.Array, percent: Flags, counts: Flags, codes: np.ndarray) -> None:
    if (percent & counts).any() and (bare := counts & ~percent).any():
        column.refuse(by_row(bare, codes, False), "have a % sign throughout or not at all", "Write them one way.")
    column.count("percentages read as fractions", by_row(percent, codes, False))
    if len(found := sorted(set(pc.unique(units.filter(counts)).to_pylist()) - {""})) > 1:
        other = counts & ~flags(pc.is_in(units, pa.array(["", found[0]])))
        column.refuse(by_row(other, codes, False), f"be in one currency, such as {found[0]}", "Convert them.")
