"""Which loans defaulted, which cannot be judged yet, and which are left out."""

import datetime
from itertools import combinations

import numpy as np
import pyarrow as pa

from pdbench.config.data import Data, Target
from pdbench.data.dates import add_months, read_dates
from pdbench.data.exclusions import ALREADY_BAD, EXCLUDED_LABEL, IMMATURE, NO_DATE, NO_OUTCOME, Tally
from pdbench.data.levels import label_key, read_levels
from pdbench.data.numbers import no_value
from pdbench.data.table import Column, Table, by_row
from pdbench.errors import InputError
from pdbench.evidence import Finding
from pdbench.loans import SAS_MISSING, Dates, Flags, Loans

GOOD, BAD, EXCLUDED, BLANK, UNLISTED = range(5)


def read_outcomes(data: Data, table: Table, tally: Tally, keep_immature: bool) -> tuple[Loans, list[Finding]]:
    """Return every row's date and outcome, and leave out of the tally those with none that can be used."""
    date, default_date = read_days(data, table)
    mature, defaulted, findings = np.ones(table.rows, bool), np.zeros(table.rows, bool), []
    if date is not None:
        tally.exclude(NO_DATE, np.isnat(date))
        until = data.observed_until
        if default_date is not None:
            tally.exclude(ALREADY_BAD, default_date < date)
            defaulted = ~np.isnat(default_date)
            defaulted[defaulted] = default_date[defaulted] <= add_months(date[defaulted], data.horizon_months)
            if not until:
                until = latest_day(date, default_date)
                findings.append(_assumed_end(data, until))
        if until:
            mature = ~_immature(date, data.horizon_months, np.datetime64(until, "D"))
    if not keep_immature:
        tally.exclude(IMMATURE, ~mature)
    if data.target and data.target.column in table.names:
        status = _statuses(table.column(data.target.column), data.target, matters=mature)
        tally.exclude(EXCLUDED_LABEL, (status == EXCLUDED) & mature)
        if not keep_immature:
            tally.exclude(NO_OUTCOME, status == BLANK)
        defaulted, mature = status == BAD, mature & (status != BLANK)
    rows = np.arange(table.rows)
    return Loans(rows, defaulted, date, default_date=default_date, mature=mature if keep_immature else None), findings


def read_days(data: Data, table: Table) -> list[Dates | None]:
    """Return the loans' dates and their default dates, each if the table has it."""
    names = (data.date, data.default_date)
    return [read_dates(table.column(name)) if name and name in table.names else None for name in names]


def latest_day(*columns: Dates | None) -> datetime.date | None:
    days = (np.fmax.reduce(column).item() for column in columns if column is not None)
    return max(filter(None, days), default=None)


def _assumed_end(data: Data, until: datetime.date | None) -> Finding:
    message = (
        f"`observed_until` is not given, so defaults are taken to be recorded up to {until}, the latest date in the "
        f"data. Cohorts less than {data.horizon_months} months old on that day are immature. Add the true date."
    )
    return Finding("observed_until", message, data.default_date)


def _immature(date: Dates, horizon: int, until: np.datetime64) -> Flags:
    """Return the loans of every calendar month in which some loan's horizon ends after `until`."""
    days = until + np.arange(-31 * (horizon + 1), 1).astype("m8[D]")
    first_open_day = days[np.argmax(add_months(days, horizon) > until)]
    late = date[date >= first_open_day]
    return date >= late.min().astype("M8[M]") if len(late) else np.zeros(len(date), bool)


def _statuses(column: Column, target: Target, matters: Flags) -> np.ndarray:
    levels = read_levels(column)
    names = pa.array(levels.categories, pa.string())
    bad, good = (target.bad, target.good) if target.bad or target.good else (["1", "true"], ["0", "false"])
    blank = [*names.filter(no_value(column, names)).to_pylist(), *SAS_MISSING]
    lists = {BLANK: blank, GOOD: good, BAD: bad, EXCLUDED: target.exclude}
    for one, other in combinations(("good", "bad", "exclude"), 2):
        if both := {*map(label_key, getattr(target, one))} & {*map(label_key, getattr(target, other))}:
            raise InputError(
                f"'{min(both)}' is listed under both `{one}` and `{other}`. Remove one.", (*column.key, other)
            )
    meaning = {label_key(label): status for status, labels in lists.items() for label in labels}
    of_level = np.array([meaning.get(label_key(name), UNLISTED) for name in levels.categories], np.int8)
    status = by_row(of_level, levels.codes, meaning.get("", BLANK))
    if (unlisted := (status == UNLISTED) & matters).any():
        if target.bad or target.good:
            fix = "List each under `bad`, `good` or `exclude` or, if it means no outcome yet, under `missing_values`."
            column.refuse(unlisted, "hold only labels that the config lists", fix)
        fix = f"For labels, write `target: {{column: {column.name}, bad: [...], good: [...], exclude: [...]}}`."
        column.refuse(unlisted, "hold 0 or 1", fix)
    return status
