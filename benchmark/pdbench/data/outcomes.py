"""Which loans defaulted, which cannot be judged yet, and which are left out."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pdbench.config.data import Data, Target
from pdbench.data.dates import add_months, read_dates
from pdbench.data.levels import label_key, read_levels
from pdbench.data.numbers import no_value
from pdbench.data.table import Column, Table, by_row
from pdbench.evidence import Finding
from pdbench.loans import SAS_MISSING, Dates, Flags

NO_DATE, IMMATURE, NO_OUTCOME = "missing date", "immature cohort", "missing outcome"
EXCLUDED_LABEL, ALREADY_BAD = "excluded outcome label", "defaulted before its own date"
GOOD, BAD, EXCLUDED, BLANK, UNLISTED = range(5)


class Outcomes(NamedTuple):
    defaulted: Flags
    date: Dates | None
    default_date: Dates | None
    unjudged: dict[str, Flags]
    """Rows that have no usable outcome, by reason. A row may have several."""
    findings: list[Finding]


def read_outcomes(data: Data, table: Table) -> Outcomes:
    date = read_dates(table.column(data.date)) if data.date else None
    default_date = read_dates(table.column(data.default_date)) if data.default_date else None
    unjudged, findings = {}, []
    if date is not None:
        unjudged[NO_DATE] = np.isnat(date)
        until = np.datetime64(data.observed_until or "NaT", "D")
        if default_date is not None:
            unjudged[ALREADY_BAD] = default_date < date
            if not data.observed_until:
                until = np.fmax(np.fmax.reduce(date), np.fmax.reduce(default_date))
                findings.append(_assumed_end(data, until))
        if not np.isnat(until):
            unjudged[IMMATURE] = _immature(date, data.horizon_months, until)
    if data.target:
        column = table.column(data.target.column)
        status = _statuses(column, data.target, matters=~unjudged.get(IMMATURE, np.False_))
        unjudged |= {NO_OUTCOME: status == BLANK, EXCLUDED_LABEL: status == EXCLUDED}
        return Outcomes(status == BAD, date, None, unjudged, findings)
    assert date is not None and default_date is not None
    defaulted = ~np.isnat(default_date)
    defaulted[defaulted] = default_date[defaulted] <= add_months(date[defaulted], data.horizon_months)
    return Outcomes(defaulted, date, default_date, unjudged, findings)


def _assumed_end(data: Data, until: np.datetime64) -> Finding:
    message = (
        f"`observed_until` is not given, so defaults are taken to be recorded up to {until}, the latest date in the "
        f"data. Cohorts less than {data.horizon_months} months old on that day are immature. Add the true date."
    )
    return Finding("observed_until", message, data.default_date)


def _immature(date: Dates, horizon: int, until: np.datetime64) -> Flags:
    """Return the loans of every calendar month in which some loan's horizon ends after `until`."""
    days = np.arange(until - 31 * (horizon + 1), until + 1)
    first_open_day = days[np.argmax(add_months(days, horizon) > until)]
    late = date[date >= first_open_day]
    return date >= late.min().astype("M8[M]") if len(late) else np.zeros(len(date), bool)


def _statuses(column: Column, target: Target, matters: Flags | np.bool_) -> np.ndarray:
    levels = read_levels(column)
    names = pa.array(levels.categories, pa.string())
    bad, good = (target.bad, target.good) if target.bad or target.good else (["1", "true"], ["0", "false"])
    blank = [*names.filter(no_value(column, names)).to_pylist(), *SAS_MISSING]
    lists = {BLANK: blank, GOOD: good, BAD: bad, EXCLUDED: target.exclude}
    meaning = {label_key(label): status for status, labels in lists.items() for label in labels}
    of_level = np.array([meaning.get(label_key(name), UNLISTED) for name in levels.categories], np.int8)
    status = by_row(of_level, levels.codes, BLANK)
    if (unlisted := (status == UNLISTED) & matters).any():
        if target.bad or target.good:
            fix = "List each under `bad`, `good` or `exclude`."
            column.refuse(unlisted, "hold only labels that the config lists", fix)
        fix = f"For labels, write `target: {{column: {column.name}, bad: [...], good: [...], exclude: [...]}}`."
        column.refuse(unlisted, "hold 0 or 1", fix)
    return status
