"""The month in which each row defaulted, was repaid or was last seen, from dates or from a panel's snapshots."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from pdbench.config.data import Data
from pdbench.config.lifetime import Lifetime
from pdbench.data.expressions import holds
from pdbench.data.outcomes import latest_day, read_days
from pdbench.data.panels.following import last_months
from pdbench.data.panels.reading import KEY, last_month, read_exits
from pdbench.data.panels.snapshots import NEVER, Owners, Snapshots
from pdbench.data.parsing.dates import ONE_DAY, months_to, read_dates, read_spans
from pdbench.data.sources.table import Table
from pdbench.schema.lifetime import DEFAULT, EXIT, RUNNING, VANISHED, Histories, calendar_months
from pdbench.schema.loans import Dates, Flags, Ints, Loans
from pdbench.support.errors import InputError

LONGEST = np.iinfo(np.int16).max
Knowledge = Callable[[datetime.date | None], Histories]
"""Gives the histories as they were known before a day's month began or, with no day, when the data ends."""


def follow_loans(
    data: Data, lifetime: Lifetime, table: Table, loans: Loans, owners: Owners, panel: Snapshots | None, kept: Flags
) -> Knowledge:
    """Follow every row of the table. Only the `kept` ones must make sense."""
    if panel and lifetime.entry_date:
        problem = "is for a file with one row a loan. In a panel, each row is at risk from its own date. Remove it."
        raise InputError(problem, ("lifetime", "entry_date"))
    if panel and data.default_when:
        return _from_snapshots(data, lifetime, table, panel)
    return _from_dates(data, lifetime, table, loans, owners, panel, kept)


def _from_snapshots(data: Data, lifetime: Lifetime, table: Table, panel: Snapshots) -> Knowledge:
    step = max(panel.rhythm.step, 1)
    if odd := [months for months in lifetime.horizons if months % step]:
        problem = f"has {odd[0]}, but the snapshots are {step} months apart. Use multiples of {step}."
        raise InputError(problem, ("lifetime", "horizons"))
    month, obligor = panel.month, panel.obligor
    default_month = panel.next_month(obligor, holds(table, str(data.default_when), KEY))
    exit_month = read_exits(data, table, panel).month
    defaults_first = default_month <= exit_month
    ended = np.minimum(default_month, exit_month) - month
    end, _ = last_month(data, panel)

    def known_before(day: datetime.date | None) -> Histories:
        last = end if day is None else min(end, int(panel.month_of(np.datetime64(day))) - 1)
        # Whether a loan that misses a snapshot will return is not known until it does.
        seen = last_months(obligor, np.where(month <= last, month, -1))[obligor] - month
        return _histories(ended, defaults_first, (last - month) // step * step, seen=seen)

    return known_before


def _from_dates(
    data: Data, lifetime: Lifetime, table: Table, loans: Loans, owners: Owners, panel: Snapshots | None, kept: Flags
) -> Knowledge:
    assert loans.date is not None
    start = loans.date if loans.last_day is None else loans.last_day
    dated, defaults = read_days(data, table)
    failed = np.full(table.rows, np.datetime64("NaT", "D")) if loans.default_date is None else loans.default_date
    if defaults is not None and data.period_day == "last" and not panel:
        failed = defaults.last
    if panel and (calendar_months(start[kept] + ONE_DAY) > calendar_months(start[kept])).all():
        failed = failed.astype("M8[M]").astype("M8[D]")  # from one month's end a horizon runs to another's
    ended = _months_or_never(start, failed)
    defaults_first = np.ones(table.rows, bool)
    entry = _entries(lifetime, table, start)
    if data.exit_when or data.exit_date:
        snapshots = panel or Snapshots.of(loans.date, owners)
        exit_month = read_exits(data, table, snapshots).month
        defaults_first = ~np.isnat(failed) & (snapshots.month_of(failed) <= exit_month)
        repaid: Ints = exit_month - snapshots.month
        if data.exit_date and not panel:
            repaid = _months_or_never(start, _exit_days(data, lifetime, table, loans.date))
        ended = np.where(defaults_first, ended, repaid)
    until = np.datetime64(data.observed_until or latest_day(dated, defaults), "D")
    followed = months_to(start, until + ONE_DAY) - 1

    def known_before(day: datetime.date | None) -> Histories:
        months = followed if day is None else calendar_months(np.array(day, "M8[D]")) - 1 - calendar_months(start)
        return _histories(ended, defaults_first, np.minimum(months, followed), entry=entry)

    return known_before


def _histories(ended: Ints, defaults_first: Flags, followed: Ints, *, seen: Any = NEVER, entry: Any = 0) -> Histories:
    """`ended` is the month of the default or exit, though it be later than the row was `followed`."""
    ended = ended.clip(1)
    followed = followed.clip(0, LONGEST)
    is_known = ended <= followed
    fate = np.select([is_known & defaults_first, is_known, seen < followed], [DEFAULT, EXIT, VANISHED], RUNNING)
    months = np.where(is_known, ended, np.minimum(seen, followed).clip(0))
    entries = np.broadcast_to(np.clip(entry, 0, LONGEST), len(months))
    return Histories(months.astype(np.int16), fate.astype(np.int8), entries.astype(np.int16), followed.astype(np.int16))


def _months_or_never(start: Dates, end: Dates) -> Ints:
    return np.where(np.isnat(end) | np.isnat(start), NEVER, months_to(start, end))


def _exit_days(data: Data, lifetime: Lifetime, table: Table, opened: Dates) -> Dates:
    column = table.column(str(data.exit_date), ("data", "exit_date"))
    exits = read_spans(column)
    starts = {data.date: opened}
    if lifetime.entry_date:
        starts[lifetime.entry_date] = read_dates(table.column(lifetime.entry_date))
    for name, days in starts.items():
        fix = "Correct those dates, or leave them blank for a loan that is still running."
        column.require(~(exits.last < days), f"hold no day before the loan's '{name}'", fix)
    return exits.first


def _entries(lifetime: Lifetime, table: Table, start: Dates) -> Ints | int:
    """A loan that is seen within a month of its date is not late. Any other is at risk from its next whole month."""
    if not lifetime.entry_date:
        return 0
    first_seen = read_dates(table.column(lifetime.entry_date, ("lifetime", "entry_date")))
    is_late = ~np.isnat(first_seen) & ~np.isnat(start) & (months_to(start, first_seen + ONE_DAY) > 1)
    return np.where(is_late, months_to(start, first_seen), 0)
