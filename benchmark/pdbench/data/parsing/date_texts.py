"""Dates as banks write them: `2020-01-31`, `Dec-2015`, `31JAN2020`, `202001`, `20200131`, `31.01.2020`."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pdbench.data.sources.table import Column, by_row, distinct
from pdbench.schema.loans import Dates, Flags, Ints
from pdbench.support.errors import Advice, Setting

EPOCHS = {"excel": datetime.date(1899, 12, 30), "sas": datetime.date(1960, 1, 1)}
TIME_OF_DAY = (
    r"(?i)[T :]\s*(?P<hour>\d{1,2}):(?P<minute>\d{2})(?::(?P<second>\d{2})(?:[.,]\d+)?)?\s*(?P<half>[AP]M)?"
    r"\s*(?P<zone>Z|UTC|GMT|(?P<sign>[-+])(?P<zone_hours>\d{2})(?::?(?P<zone_minutes>\d{2}))?)?$"
)
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES.split(), 1) for length in (3, 4, 9)}

_FULL_YEAR = r"(?P<y>\d{4})"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_MONTH = r"(?P<m>\d\d?)"
_DAY = r"(?P<d>\d\d?)"
_NAME = "(?P<m>[a-z]{3,9})"
_GAP = "[-/. ]"
_ANY = "[-/., ]{0,2}"
ONE_READING = [
    f"{_FULL_YEAR}{_GAP}{_MONTH}(?:{_GAP}{_DAY})?",
    r"(?P<y>(?:19|20)\d\d|9999)(?:(?P<m>\d\d)(?P<d>\d\d)?)?",
    f"{_MONTH}[-/]{_FULL_YEAR}",
    rf"(?P<m>\d\d)\.{_FULL_YEAR}",
    f"{_FULL_YEAR}m{_MONTH}",
    f"{_FULL_YEAR}[- ]?q(?P<q>[1-4])",
    f"q(?P<q>[1-4])[-/ ]?{_FULL_YEAR}",
    f"{_NAME}{_ANY}{_YEAR}",
    f"{_NAME}{_ANY}{_DAY},?{_GAP}{_YEAR}",
    f"{_FULL_YEAR}{_ANY}{_NAME}(?:{_ANY}{_DAY})?",
]
DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"
YEAR_FIRST = "%y/%m/%d"
DAY_THEN_NAME = "%d/%b/%Y"
YEAR_THEN_NAME = "%y/%b/%d"
READINGS = {
    DAY_FIRST: f"{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}",
    MONTH_FIRST: f"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}",
    YEAR_FIRST: rf"(?P<y>\d\d){_GAP}(?P<m>\d\d){_GAP}(?P<d>\d\d)",
}
NAMED_READINGS = {
    DAY_THEN_NAME: f"{_DAY}{_ANY}{_NAME}{_ANY}{_YEAR}",
    YEAR_THEN_NAME: rf"(?P<y>\d\d){_ANY}{_NAME}{_ANY}(?P<d>\d\d)",
}
USUAL = [*ONE_READING, NAMED_READINGS[DAY_THEN_NAME]]
MONTHS_SPANNED = {"d": 0, "m": 1, "q": 3, "y": 12}  # by the finest field that is written
DIGITS = {"%Y": 4, "%y": 2, "%m": 2, "%d": 2, "%j": 3}


class Day(NamedTuple):
    day: datetime.date
    months: int = 0
    """The length of the period that starts on `day`, where the text names no day."""
    short_year: bool = False


Written = NDArray[np.void]
"""The fields of `Day` for each text. `day` is NaT where it is no date."""


def read_texts(column: Column, texts: pa.Array, codes: Ints) -> Written:
    """Read a column's distinct texts, or ask where they can be read two ways. `codes` gives each row's text."""
    layout = column.table.options.date_format
    timed = bool(layout and re.search("%[HIXc]|:", layout))
    day_codes, days = distinct(pa.chunked_array([pc.replace_substring_regex(texts, TIME_OF_DAY, "")]))
    rows = by_row(day_codes, codes, -1)
    day_texts = _with_whole_months(column, days.to_pylist(), rows)
    if layout:
        whole = texts.to_pylist() if timed else day_texts
        written = _table(_by_layout(text, layout) for text in whole)
        if not np.isnat(written["day"]).all():  # `date_format` serves every date column, and may be meant for another
            return written if timed else written[day_codes]
    _check_years_are_whole(column, day_texts, rows)
    return _by_shape(column, day_texts, rows)[day_codes]


def is_date(text: str, layout: str | None = None) -> bool:
    shapes = (*USUAL, *READINGS.values())
    return any(_match(shape, text) for shape in shapes) or fits_layout(text, layout)


def fits_layout(text: str, layout: str | None) -> bool:
    """Day counts do not count, since any number is one."""
    return bool(layout and layout not in EPOCHS and _by_layout(text, layout))


def _table(days: Iterable[Day | None]) -> Written:
    fields = [("day", "M8[D]"), ("months", "i1"), ("short_year", "?")]
    return np.array([tuple(day or (None, 0, False)) for day in days], fields)


def _ask(column: Column, unsure: Flags, codes: Ints, problem: str, layouts: Iterable[str]) -> NoReturn:
    settings = [Setting("date_format", f"'{layout}'") for layout in layouts]
    answers = Advice(f". Add {' or '.join('{}' for _ in settings)}.", *settings)
    column.ask(by_row(unsure, codes, False), f"{problem} in '{column.name}'", answers)


def _with_whole_months(column: Column, texts: list[str], codes: Ints) -> list[str]:
    """Restore the zero that 2020.10 loses as a number, where the other months show that it was there."""
    months = [match[1] if (match := re.fullmatch(r"\d{4}\.(\d\d?)", text)) else "" for text in texts]
    short = np.array([len(month) == 1 for month in months], bool)
    if not short.any() or column.table.options.date_format in EPOCHS:
        return texts
    padded = any(month.startswith("0") for month in months)
    if padded and set(compress(months, short)) == {"1"}:
        column.count("months such as 2020.1 read as October", by_row(short, codes, False))
        return [f"{text}0" if month == "1" else text for text, month in zip(texts, months, strict=True)]
    if padded or ("10" not in months and "1" in months and {"9", "11", "12"} & set(months)):
        fix = "As a number, 2020.1 is January or October. Write months as 202001 or 2020-01."
        column.refuse(by_row(short, codes, False), "hold months that have one reading", fix)
    if "10" not in months and not column.table.options.date_format:
        problem = "a month cannot be told from a quarter or a fraction of a year, nor January from October,"
        _ask(column, short, codes, problem, ["%Y.%m"])
    return texts


def _check_years_are_whole(column: Column, texts: list[str], codes: Ints) -> None:
    """Ask about 190301, which is more likely 1 March 2019 than January 1903."""
    written = [text for text in texts if text]
    for short, long in (("%y%m%d", "%Y%m"), ("%y%m", "%Y")):
        shape = rf"(19|20)(0[1-9]|1[0-2]){'(0[1-9]|1[0-2])' if '%d' in short else ''}"
        if not written or not all(re.fullmatch(shape, text) for text in written):
            continue
        all_januaries = "%d" in short and len(written) > 1 and all(text.endswith("01") for text in written)
        if all_januaries or min(written).startswith("19"):
            _ask(column, np.array(texts) != "", codes, "the year may have two digits or four", [short, long])


def _by_layout(text: str, layout: str) -> Day | None:
    with suppress(ValueError, OverflowError):
        if layout in EPOCHS:
            return Day(EPOCHS[layout] + datetime.timedelta(days=float(text) // 1)) if float(text) < 1e5 else None
        day = datetime.datetime.strptime(_with_leading_zeros(text, layout), layout).date()
        period = 12 if layout == "%Y" else 1
        return Day(day, 0 if re.search("%[djxc]", layout) else period, "%y" in layout)
    return None


def _with_leading_zeros(text: str, layout: str) -> str:
    """Restore the zeros that a date lost as a number. Without them, `strptime` takes 1112020 for 1 November."""
    fields = re.findall("%.|.", layout)
    if not text.isdigit() or not set(fields) <= DIGITS.keys():
        return re.sub(r"^\d\D", r"0\g<0>", text) if fields[0] == "%y" else text
    width = sum(DIGITS[field] for field in fields)
    may_lose = {"%Y": 0, "%y": 3}.get(fields[0], 1)
    if width - len(text) <= may_lose:
        return text.zfill(width)
    return text if len(fields) == 2 else ""  # 2020111 is in January or in November


def _by_shape(column: Column, texts: list[str], codes: Ints) -> Written:
    """Return each text's day, in the one order of day, month and year that fits most of the column."""
    plain = [next(filter(None, (_match(shape, text) for shape in USUAL)), None) for text in texts]
    readings = {
        layout: _table(day or _match(shape, text) for day, text in zip(plain, texts, strict=True))
        for layout, shape in READINGS.items()
    }
    unread = {layout: np.isnat(written["day"]).sum() for layout, written in readings.items()}
    fitting = [layout for layout in readings if unread[layout] == min(unread.values())]
    first, *others = [layout for layout in fitting if not _days_as_years(readings[layout])] or fitting
    written = readings[first]
    if any(map(is_date, compress(texts, np.isnat(written["day"])))):  # mixed orders are refused as stray
        return written
    if _days_as_years(written):
        _check_day_precedes_name(column, texts, codes)
    rivals = {other: written["day"].view("i8") != readings[other]["day"].view("i8") for other in others}
    rivals = {layout: differ for layout, differ in rivals.items() if differ.any()}
    dotted = np.array([bool(re.search(r"\d\.\d+\.\d", text)) for text in texts], bool)
    if first == DAY_FIRST and MONTH_FIRST in rivals and dotted[rivals[MONTH_FIRST]].all():  # nobody writes 01.31.2020
        column.count("dotted dates read with the day first", by_row(rivals.pop(MONTH_FIRST), codes, False))
    if rivals:
        differ = next(iter(rivals.values()))
        parts = "day, month and year" if YEAR_FIRST in rivals else "day and month"
        layouts = [_like(texts[differ.argmax()], layout) for layout in (first, *rivals)]
        _ask(column, differ, codes, f"{parts} cannot be told apart", layouts)
    return written


def _check_day_precedes_name(column: Column, texts: list[str], codes: Ints) -> None:
    """15-Jan-20 has its day first by custom, so this is asked only where the column speaks against that."""
    named = np.array([bool(_match(NAMED_READINGS[YEAR_THEN_NAME], text)) for text in texts], bool)
    if named.any():
        layouts = [_like(texts[named.argmax()], layout) for layout in NAMED_READINGS]
        _ask(column, named, codes, "day and year cannot be told apart", layouts)


def _days_as_years(written: Written) -> bool:
    """Return whether a reading gives nearly every year from 2001 to 2031, yet only a few days of the month."""
    days: Dates = written["day"][written["short_year"]]
    years = np.unique(days.astype("M8[Y]"))
    days_of_month = np.unique(days - days.astype("M8[M]"))
    as_days = (years >= np.datetime64("2001")) & (years <= np.datetime64("2031"))
    return bool(as_days.all() and len(years) >= 28 and len(days_of_month) <= 20)


def _like(example: str, layout: str) -> str:
    """Return the layout with the example's own separator and length of year."""
    separator = next((character for character in example if not character.isalnum()), "")
    return (layout if re.search(r"\d{4}", example) else layout.replace("%Y", "%y")).replace("/", separator)


def _match(shape: str, text: str) -> Day | None:
    if not (match := re.fullmatch(shape, text.lower(), re.ASCII)):
        return None
    part = match.groupdict()
    year = int(part["y"])
    month = part.get("m") or str(3 * int(part.get("q", 1)) - 2)
    if short_year := len(part["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as strptime does
    try:
        day = datetime.date(year, int(month) if month.isdigit() else MONTHS[month], int(part.get("d") or 1))
    except (ValueError, KeyError):
        return None
    finest = next(field for field in MONTHS_SPANNED if part.get(field))
    return Day(day, MONTHS_SPANNED[finest], short_year)
