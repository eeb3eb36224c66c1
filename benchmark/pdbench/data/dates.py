"""Dates as banks write them: `2020-01-31`, `Dec-2015`, `31JAN2020`, `202001`, `20200131`, `31.01.2020`."""

import datetime
import re
from contextlib import suppress
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.levels import as_text
from pdbench.data.numbers import STRAY_FIX, no_value
from pdbench.data.table import Column, by_row, distinct, flags
from pdbench.errors import InputError
from pdbench.loans import SAS_MISSING, Dates, Ints

NO_DATE = np.datetime64("NaT", "D")
# Systems that must hold a date write 1900-01-01 or 9999-12-31 for none.
EARLIEST, LATEST = np.datetime64("1900-01-02"), np.datetime64("2899-12-31")
SAMPLED = 50  # distinct values looked at to tell dates from categories
EPOCHS = {"excel": datetime.date(1899, 12, 30), "sas": datetime.date(1960, 1, 1)}
TIME_OF_DAY = r"(?i)[T :]\s*\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)?\s*([AP]M)?\s*(Z|UTC|[-+]\d{2}(:?\d{2})?)?$"
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES.split(), 1) for length in (3, 4, 9)}

_Y4, _Y, _M, _D, _NAME = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)", r"(?P<m>\d\d?)", r"(?P<d>\d\d?)", "(?P<m>[a-z]{3,9})"
_GAP, _ANY = "[-/. ]", "[-/., ]{0,2}"
ONE_READING = [
    f"{_Y4}{_GAP}{_M}(?:{_GAP}{_D})?",
    r"(?P<y>(?:19|20)\d\d|9999)(?:(?P<m>\d\d)(?P<d>\d\d)?)?",
    f"{_M}[-/]{_Y4}",
    rf"(?P<m>\d\d)\.{_Y4}",
    f"{_Y4}m{_M}",
    f"{_Y4}[- ]?q(?P<q>[1-4])",
    f"q(?P<q>[1-4])[-/ ]?{_Y4}",
    f"(?:{_D}{_ANY})?{_NAME}{_ANY}{_Y}",
    f"{_NAME}{_ANY}{_D},?{_GAP}{_Y}",
    f"{_Y4}{_ANY}{_NAME}(?:{_ANY}{_D})?",
]
READINGS = {
    "%d/%m/%Y": f"{_D}{_GAP}{_M}{_GAP}{_Y}",
    "%m/%d/%Y": f"{_M}{_GAP}{_D}{_GAP}{_Y}",
    "%y-%m-%d": r"(?P<y>\d\d)-(?P<m>\d\d)-(?P<d>\d\d)",
}


def read_dates(column: Column) -> Dates:
    """Return the calendar day of each row, as written and whatever its time zone, or NaT."""
    column = column.decoded()
    values = column.values
    if _is_typed(values):
        local = pc.local_timestamp(values) if getattr(values.type, "tz", None) else values
        days = local.to_numpy().astype("M8[D]")
    else:
        days = _parse_texts(column)
    placeholder = (days < EARLIEST) | (days > LATEST)
    column.count("placeholder dates read as missing", placeholder)
    return np.where(placeholder, NO_DATE, days)


def holds_dates(column: Column) -> bool:
    """Return whether the column has dates that could not be taken for numbers, as 202001 could."""
    column = column.decoded()
    if not column.is_text:
        return _is_typed(column.values)
    texts = pc.unique(column.values).drop_null()
    # The first in sorted order, which the order of the rows cannot change.
    sample = texts.take(pc.bottom_k_unstable(texts, SAMPLED)) if len(texts) else texts
    days = [re.sub(TIME_OF_DAY, "", text.strip()) for text in sample.to_pylist()]
    dates = [day for day in days if not re.fullmatch(r"\d+\.?\d*", day) and _is_date(day)]
    return len(dates) > len(days) / 2


def _is_date(text: str) -> bool:
    return any(_match(shape, text) for shape in (*ONE_READING, *READINGS.values()))


def _is_typed(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(values.type) or pa.types.is_date(values.type))


def add_months(days: Dates, months: int) -> Dates:
    """Return the same day of a later month, or that month's last day if it is shorter."""
    month = days.astype("M8[M]")
    later = month + np.timedelta64(months, "M")
    last = (later + np.timedelta64(1, "M")).astype("M8[D]") - np.timedelta64(1, "D")
    return np.minimum(later.astype("M8[D]") + (days - month.astype("M8[D]")), last)


def _parse_texts(column: Column) -> Dates:
    codes, values = distinct(column.values)
    texts = as_text(values, column.table.decimal)
    blank = no_value(column, texts) | flags(pc.is_in(texts, pa.array([*SAS_MISSING, "0000-00-00"])))
    layout = column.table.options.date_format
    days = np.array([_by_layout(text, layout) for text in texts.to_pylist()] if layout else [], "M8[D]")
    if np.isnat(days).all():  # `date_format` serves every date column, and may have been given for another
        day_codes, day_texts = distinct(pa.chunked_array([pc.replace_substring_regex(texts, TIME_OF_DAY, "")]))
        days = _by_shape(column, day_texts.to_pylist(), by_row(day_codes, codes, -1))[day_codes]
    days[blank] = NO_DATE
    fix = f"{STRAY_FIX} For another layout add, say, `date_format: '%d%m%Y'`, or excel or sas for day counts."
    column.require(by_row(blank | ~np.isnat(days), codes, True), "hold dates", fix)
    return by_row(days, codes, NO_DATE)


def _by_layout(text: str, layout: str) -> datetime.date | None:
    for written in (text, re.sub(TIME_OF_DAY, "", text)):
        with suppress(ValueError, OverflowError):
            if layout in EPOCHS:
                return EPOCHS[layout] + datetime.timedelta(days=float(written) // 1) if float(written) < 1e5 else None
            return datetime.datetime.strptime(written, layout).date()
    return None


def _by_shape(column: Column, texts: list[str], codes: Ints) -> Dates:
    """Return each text's day, in the one order of day, month and year that fits most of the column."""
    plain = [next(filter(None, (_match(shape, text) for shape in ONE_READING)), None) for text in texts]
    readings = {
        layout: np.array([day or _match(shape, text) for day, text in zip(plain, texts, strict=True)], "M8[D]")
        for layout, shape in READINGS.items()
    }
    unread = {layout: np.isnat(days).sum() for layout, days in readings.items()}
    first, *others = (layout for layout in readings if unread[layout] == min(unread.values()))
    days = readings[first]
    short = np.array([not re.search(r"\d{4}", text) for text in texts], bool) & ~np.isnat(days)
    column.count("two-digit years read as 1969 to 2068", by_row(short, codes, False))
    rivals = [other for other in others if (days.view("i8") != readings[other].view("i8")).any()]
    if not rivals or any(map(_is_date, compress(texts, np.isnat(days)))):  # mixed orders are refused as stray
        return days
    differ = days.view("i8") != readings[rivals[0]].view("i8")
    rows = by_row(differ, codes, False)
    if all(re.search(r"\d\.\d+\.\d", text) for text in compress(texts, differ)):  # no country writes 01.31.2020
        column.count("dotted dates read with the day first", rows)
        return days
    keys = " or ".join(f"`date_format: '{_like(texts[differ.argmax()], layout)}'`" for layout in (first, *rivals))
    problem = f"day and month cannot be told apart in '{column.name}' ({column.examples(rows)})."
    raise InputError(f"{problem} Add {keys}.", column.key)


def _like(example: str, layout: str) -> str:
    """Return the layout with the example's own separator and length of year."""
    separator = next(character for character in example if not character.isdigit())
    return re.sub("[-/]", separator, layout if re.search(r"\d{4}", example) else layout.replace("%Y", "%y"))


def _match(shape: str, text: str) -> datetime.date | None:
    if not (match := re.fullmatch(shape, text.lower(), re.ASCII)):
        return None
    part = match.groupdict()
    year, month = int(part["y"]), part.get("m") or str(3 * int(part.get("q", 1)) - 2)
    if len(part["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as strptime does
    try:
        return datetime.date(year, int(month) if month.isdigit() else MONTHS[month], int(part.get("d") or 1))
    except (ValueError, KeyError):
        return None
