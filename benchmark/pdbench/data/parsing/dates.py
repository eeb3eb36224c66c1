"""Columns of dates: the days that each value may stand for."""

import datetime
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.parsing.date_texts import TIME_OF_DAY, Written, fits_layout, is_date, read_texts
from pdbench.data.parsing.levels import as_text
from pdbench.data.parsing.numbers import STRAY_FIX, no_value
from pdbench.data.parsing.zones import Clock, local_days
from pdbench.data.sources.table import Column, by_row, distinct, flags
from pdbench.schema.loans import SAS_MISSING, Dates, Floats, Ints, evenly_spread
from pdbench.support.errors import Advice, InputError, Setting

NO_DAY = np.datetime64("NaT", "D")
ONE_DAY = np.timedelta64(1, "D")
# Systems that must hold a date write 1900-01-01 or 9999-12-31 for none.
EARLIEST, LATEST = np.datetime64("1900-01-02"), np.datetime64("2899-12-31")
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
DIGIT_LAYOUTS = {"%Y%m": (190_001, 210_012), "%Y%m%d": (19_000_101, 21_001_231)}  # each with its range
SAMPLED = 50  # distinct values looked at to tell dates from categories
FEWEST_DATES = 12  # distinct numbers, fewer of which could all be dates by chance
LATEST_YEAR = 2068  # as strptime has it
CENTURY = 1_200  # months
YEARS_AHEAD = 10  # a two-digit year further ahead than this may as well be a birth as a maturity


class Spans(NamedTuple):
    """Each row's first and last day, or NaT. They differ where only a month, quarter or year is written."""

    first: Dates
    last: Dates


def read_dates(column: Column) -> Dates:
    """Return the calendar day of each row, or NaT. A month, quarter or year gives its first day."""
    return read_spans(column).first


def read_spans(column: Column) -> Spans:
    column = column.decoded()
    if column.has_date_type:
        days, clock = Clock.of_typed(column.values)
        months = None
    else:
        days, clock, months = _parse_texts(column)
    placeholder = (days < EARLIEST) | (days > LATEST)
    column.count("placeholder dates read as missing", placeholder)
    first = np.where(placeholder, NO_DAY, days)
    if clock is not None:
        first = local_days(column, first, clock)
    if listed := [each for each in column.table.options.missing_values if ISO_DAY.fullmatch(each) and is_date(each)]:
        missing = np.isin(first, np.array(listed, "M8[D]"))  # however the file writes or stores that day
        column.count("listed dates read as missing", missing)
        first = np.where(missing, NO_DAY, first)
    if months is None or not months.any():
        return Spans(first, first)
    following = (first.astype("M8[M]") + months.astype("m8[M]")).astype("M8[D]")
    return Spans(first, np.where(months > 0, following - ONE_DAY, first))


def holds_dates(column: Column) -> bool:
    """Return whether the column has dates that could not be taken for numbers, as 202001 could."""
    column = column.decoded()
    if not column.is_text:
        return column.has_date_type
    texts = pc.unique(column.values).drop_null()
    # The first in sorted order, which the order of the rows cannot change.
    sample = texts.take(pc.bottom_k_unstable(texts, SAMPLED)) if len(texts) else texts
    days = [re.sub(TIME_OF_DAY, "", text.strip()) for text in sample.to_pylist()]
    layout = column.table.options.date_format
    dates = [day for day in days if not re.fullmatch(r"\d+\.?\d*", day) and is_date(day, layout)]
    return len(dates) > len(days) / 2


def check_not_dates_in_digits(column: Column, numbers: Floats) -> None:
    """Refuse a numeric feature that holds dates such as 31012020, whose order as numbers is not that of time."""
    layout = column.table.options.date_format
    if not layout or not re.fullmatch("%[dmy]%[dmy]%[dyY]", layout) or holds_dates(column):
        return
    found = np.unique(numbers[~np.isnan(numbers)])
    fitting = [fits_layout(f"{number:.15g}", layout) for number in found[evenly_spread(len(found), SAMPLED)]]
    if len(found) >= FEWEST_DATES and np.mean(fitting) > 0.9:
        fix = "As numbers they are out of order. Write them as 2020-01-31, or remove the feature."
        raise InputError(f"'{column.name}' holds dates in the layout {layout}. {fix}", column.key)


def dates_in_digits(numbers: Floats) -> Dates | None:
    """Return the days of numbers that are all written as 202001 or 20200131. 0 stands for no date."""
    given = numbers > 0
    if not given.any() or numbers[given].min() < DIGIT_LAYOUTS["%Y%m"][0]:  # the usual case, which needs no sort
        return None
    found, codes = np.unique(numbers[given], return_inverse=True)
    for layout, (lowest, highest) in DIGIT_LAYOUTS.items():
        if len(found) >= FEWEST_DATES and lowest <= found[0] and found[-1] <= highest:
            days = np.full(len(numbers), NO_DAY)
            written = [f"{number:.15g}" for number in found]
            days[given] = pd.to_datetime(written, format=layout, errors="coerce").to_numpy().astype("M8[D]")[codes]
            return None if np.isnat(days[given]).any() else days
    return None


def implied_months(days: Dates) -> int:
    """Return 12 if the days are several New Year's Days, 3 if they are the first days of quarters, and otherwise 0."""
    found = pd.unique(days.view("i8")).view(days.dtype)
    found = found[~np.isnat(found)]
    months = found.astype("M8[M]")
    if len(found) < 2 or (months != found).any():
        return 0
    return next((length for length in (12, 3) if not (months.view("i8") % length).any()), 0)


def add_months(days: Dates, months: int) -> Dates:
    """Return the same day of a later month, or that month's last day if it is shorter."""
    month = days.astype("M8[M]")
    later = month + np.timedelta64(months, "M")
    last = (later + np.timedelta64(1, "M")).astype("M8[D]") - ONE_DAY
    return np.minimum(later.astype("M8[D]") + (days - month.astype("M8[D]")), last)


def months_to(start: Dates, end: Dates | np.datetime64) -> Ints:
    """Return the fewest whole months after `start` that reach `end`."""
    first, last = start.astype("M8[M]"), end.astype("M8[M]")
    return (last - first).astype(int) + (end - last > start - first)


def _parse_texts(column: Column) -> tuple[Dates, Clock | None, Ints]:
    """Return each row's day as written, its time of day, and the months that it spans if it names no day."""
    codes, values = distinct(column.values)
    texts = as_text(values, column.table.decimal)
    blank = no_value(column, texts) | flags(pc.is_in(texts, pa.array([*SAS_MISSING, "0000-00-00"])))
    written = read_texts(column, pc.if_else(blank, "", texts), codes)
    other_layout = Advice(
        " For another layout add, say, {}, or excel or sas for day counts.", Setting("date_format", "'%d%m%Y'")
    )
    column.require(by_row(blank | ~np.isnat(written["day"]), codes, True), "hold dates", STRAY_FIX + other_layout)
    days = _in_their_century(column, written, codes)
    return by_row(days, codes, NO_DAY), Clock.of_texts(texts, codes), by_row(written["months"], codes, 0)


def _in_their_century(column: Column, written: Written, codes: Ints) -> Dates:
    days = written["day"]
    short = written["short_year"]
    given = column.table.options.latest_year
    years = days.astype("M8[Y]").view("i8") + 1970
    this_year = datetime.date.today().year
    if not given and (ahead := short & (years > this_year + YEARS_AHEAD)).any():
        answers = f" may be as late as {years[ahead].max()} or a century earlier. " + Advice(
            "Add {} if every date is in the past, as a birth is, or {} if they lie ahead.",
            Setting("latest_year", this_year),
            Setting("latest_year", LATEST_YEAR),
        )
        column.ask(by_row(ahead, codes, False), f"the two-digit years in '{column.name}'", answers)
    latest = given or LATEST_YEAR
    column.count(f"two-digit years read as {latest - 99} to {latest}", by_row(short, codes, False))
    days = np.where(short & (years > latest), add_months(days, -CENTURY), days)
    return np.where(short & (years <= latest - 100), add_months(days, CENTURY), days)
