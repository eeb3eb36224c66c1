"""Follow each snapshot through its horizon, in calendar months."""

from typing import NamedTuple

import numpy as np

from pdbench.data.panels.snapshots import NEVER, Snapshots
from pdbench.schema.loans import Dates, Flags, Ints


class Exits(NamedTuple):
    closed: Flags
    """The loan was repaid on or before the row's date."""
    month: Ints
    """When it is next repaid, or NEVER."""


class Fates(NamedTuple):
    """What became of each row. The outcome means nothing on a row that is in default or closed."""

    in_default: Flags
    defaulted: Flags
    vanished: Flags
    """Neither a default nor a repayment is seen, and nor is the end of the horizon."""
    default_month: Ints
    """Of the obligor's next default, or NEVER."""


def no_exits(snapshots: Snapshots) -> Exits:
    rows = len(snapshots.month)
    return Exits(np.zeros(rows, bool), np.full(rows, NEVER, np.int32))


def exits_when(snapshots: Snapshots, closed: Flags) -> Exits:
    """Return the exits that a status records."""
    ends = closed & ~_others_go_on(snapshots, closed, snapshots.month)
    return Exits(closed, snapshots.next_month(snapshots.loan, ends))


def exits_on(snapshots: Snapshots, days: Dates) -> Exits:
    """Return the exits that a date records, whether on all of a loan's rows or only on its last."""
    given = ~np.isnat(days)
    closed = days <= snapshots.day
    months = np.where(given, snapshots.month_of(days), 0).clip(0)
    ends = given & ~_others_go_on(snapshots, closed, months + 1)
    following = snapshots.next_month(snapshots.loan, ends, months)
    return Exits(closed, np.where(given, months, following))


def follow(snapshots: Snapshots, failing: Flags, exits: Exits, horizon: int) -> Fates:
    """Return each row's fate, given the rows that meet the definition of default.

    A default counts in the months after the row's own, up to and including the horizon's last. It beats a repayment in
    the same month, which is how a write-off looks.
    """
    month = snapshots.month
    default_month = snapshots.next_month(snapshots.obligor, failing)
    in_default = default_month == month
    end = month + reach(snapshots, horizon)
    defaulted = default_month <= np.minimum(month + horizon, exits.month)
    unseen = last_months(snapshots.loan, month)[snapshots.loan] < end
    vanished = unseen & ~defaulted & (exits.month > month + horizon)
    if snapshots.obligor is not snapshots.loan and vanished.any():
        vanished[vanished] = ~_obligor_is_seen(snapshots, ~exits.closed, vanished, end)
    return Fates(in_default, defaulted & ~in_default, vanished, default_month)


def reach(snapshots: Snapshots, horizon: int) -> int:
    """Return the months from a snapshot to the last one within its horizon."""
    return horizon - horizon % max(min(snapshots.rhythm.step, horizon), 1)


def last_months(owner: Ints, month: Ints) -> Ints:
    """Return each owner's latest month, by its code."""
    last = np.full(owner.max() + 1, -1, month.dtype)
    np.maximum.at(last, owner, month)
    return last


def _obligor_is_seen(snapshots: Snapshots, is_open: Flags, rows: Flags, end: Ints) -> Flags:
    """Return for these rows whether another loan shows their obligor at the end of the horizon.

    Such a loan would have shown a default, so to leave the row out when it shows none would keep only the defaults.
    """
    obligor, month = snapshots.obligor, snapshots.month
    seen = last_months(obligor, month)[obligor[rows]] >= end[rows]
    asked = np.flatnonzero(rows)[seen]
    concerned = np.zeros(obligor.max() + 1, bool)
    concerned[obligor[asked]] = True
    theirs = concerned[obligor] & is_open
    present = obligor[theirs] * np.int64(NEVER) + month[theirs]
    seen[seen] = np.isin(obligor[asked] * np.int64(NEVER) + end[asked], present)
    return seen


def _others_go_on(snapshots: Snapshots, closed: Flags, since: Ints) -> Flags:
    """With no loan ids, one loan's exit is not its obligor's if the snapshot from `since` still has an open one."""
    if snapshots.has_ids:
        return np.zeros(len(closed), bool)
    return snapshots.next_month(snapshots.loan, ~closed, since=since) < since + max(snapshots.rhythm.step, 1)
