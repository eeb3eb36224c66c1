"""Numbers as banks write them: `13.5%`, `$60,000.00`, `1.234,56`, `(250)`."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.sources.table import Column, by_row, distinct, flags
from pdbench.schema.loans import SAS_MISSING, Flags, Floats
from pdbench.support.errors import InputError

# What R, Python, SQL, SAS and Excel write for no value. Anything a person might have typed is asked about.
NO_VALUE = ("", "na", "nan", "nat", "<na>", "null", "none", r"\n", ".", "#n/a")
SPACES = " \u00a0\u202f\u2009"
CURRENCY = "[A-Z]{0,2}[$]|[€£¥₹]|kr[.]?|zł|Kč|EUR|USD|GBP|CHF|JPY|CNY|INR|AUD|CAD|NZD|ZAR|SEK|NOK|DKK|PLN|CZK|HUF"
WRITTEN = (
    f"^(?P<open>[(]?)(?P<sign>[-+−]?)(?P<before>{CURRENCY}|)[{SPACES}]*(?P<inner_sign>[-−]?)"
    f"(?P<digits>[.,]?[0-9](?:[0-9.,'’{SPACES}]*[0-9.])?)(?P<exponent>[eE][-+]?[0-9]+|)(?P<last_sign>-?)"
    f"[{SPACES}]*(?P<after>%|{CURRENCY}|)(?P<close>[)]?)$"
)
WORDS = SAS_MISSING | {sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("INF", "INFINITY")}
STRAY_FIX = "Correct them or, if they mean no value, list them under `missing_values`."


def _digits(mark: str, thousands: str) -> str:
    groups = f"[1-9][0-9]{{0,2}}(?:[{thousands}'’{SPACES}][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    whole = groups if mark == "." else groups.split("|")[0]  # lakhs are grouped in twos, and only beside a point
    return f"^(?:(?:[0-9]+|{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)$"


DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}


class Numbers(NamedTuple):
    values: Floats
    """NaN where missing or stray. SAS's special missing values are those of `SAS_MISSING`."""
    stray: Flags | None = None
    """Where there is text that is no number."""
    percent: bool = False
    """Whether the values carried a % sign, and so have been divided by 100."""


def read_amounts(column: Column, fix: str = STRAY_FIX) -> Numbers:
    """Return the numbers of a column that may hold nothing else, with SAS's special values as missing."""
    numbers = parse_numbers(column)
    if numbers.stray is not None:
        column.refuse(numbers.stray, "hold numbers", fix)
    special = np.isin(numbers.values, list(SAS_MISSING.values())) if (numbers.values < -1e30).any() else False
    return numbers._replace(values=np.where(special, np.nan, numbers.values))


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


def suggested_mark(rows: Iterable[Iterable[str]], otherwise: str | None) -> str | None:
    """Return the decimal mark shown by those cells that can be read only one way, or None if they disagree."""
    cells = pa.array([cell.strip() for row in rows for cell in row], pa.string())
    digits = pc.struct_field(pc.extract_regex(cells, WRITTEN), "digits")
    point, comma = (flags(pc.match_substring_regex(digits, DIGITS[mark])) for mark in ".,")
    shown = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return otherwise if not shown else shown[0] if len(shown) == 1 else None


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
    texts.slice(0, 100).cast(pa.float64())  # a cast that fails is slow, so fail on a few
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _parse_written(column: Column, texts: pa.Array, codes: np.ndarray) -> Numbers:
    """Return a number or NaN for each distinct text."""
    matched = pc.extract_regex(texts, WRITTEN)
    part = dict(zip((each.name for each in matched.type), matched.flatten(), strict=True))
    has = {name: flags(pc.not_equal(values, "")) for name, values in part.items()}
    percent = flags(pc.equal(part["after"], "%"))
    signs = has["open"].astype(int) + has["sign"] + has["inner_sign"] + has["last_sign"]
    sound = (has["open"] == has["close"]) & (signs < 2) & ~(has["after"] & has["before"]) & ~(percent & has["exponent"])
    fits = {mark: sound & flags(pc.match_substring_regex(part["digits"], DIGITS[mark])) for mark in DIGITS}
    units = pc.if_else(has["before"], part["before"], part["after"])
    mark = _given_mark(column, fits, codes) or _own_mark(column, fits, units, codes)
    bare = pc.replace_substring(pc.replace_substring_regex(part["digits"], f"[^0-9{mark}]", ""), ",", ".")
    # Moving the point in the text makes 13.5% the very same float as 0.135.
    written = pc.binary_join_element_wise(
        bare.cast(pa.string()), pc.if_else(percent, "e-2", part["exponent"]).cast(pa.string()), ""
    )
    values = pc.if_else(fits[mark], written, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    values = np.where((signs > 0) & ~flags(pc.equal(part["sign"], "+")), -values, values)
    if fits[mark].mean() >= 0.5:  # otherwise these are categories, a few of which look like numbers
        _check_one_unit(column, units, percent, fits[mark] & (values != 0), codes)
    word = pc.index_in(pc.utf8_upper(texts), pa.array(list(WORDS))).fill_null(-1).to_numpy()
    return Numbers(np.where(word < 0, values, np.array(list(WORDS.values()))[word]), percent=bool(percent.any()))


def _given_mark(column: Column, fits: dict[str, Flags], codes: np.ndarray) -> str | None:
    """Return `decimal`. Amounts that contradict it would otherwise all be stray, and so pass for a category."""
    if mark := column.table.options.decimal:
        other = "," if mark == "." else "."
        if fits[other].sum() > fits[mark].sum() and fits[other].mean() >= 0.5:
            fix = f'If that is how this file is written, give `decimal: "{other}"`.'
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
    if unsure.any() and fits["."].mean() >= 0.5:
        raise InputError(
            f"the numbers in '{column.name}' can be read two ways ({column.examples(unsure)}). "
            'Add `decimal: "."` if 1,234 is over a thousand, or `decimal: ","` if it is just over one.',
            column.key,
        )
    return "."


def _check_one_unit(column: Column, units: pa.Array, percent: Flags, counts: Flags, codes: np.ndarray) -> None:
    if (percent & counts).any() and (bare := counts & ~percent).any():
        column.refuse(by_row(bare, codes, False), "have a % sign throughout or not at all", "Write them one way.")
    column.count("percentages read as fractions", by_row(percent, codes, False))
    if len(found := sorted(set(pc.unique(units.filter(counts)).to_pylist()) - {""})) > 1:
        other = counts & ~flags(pc.is_in(units, pa.array(["", found[0]])))
        column.refuse(by_row(other, codes, False), f"be in one currency, such as {found[0]}", "Convert them.")
