"""What a panel records only once a loan has defaulted, carried back to the rows that the default makes bad."""

import numpy as np

from pdbench.data.panels.snapshots import NEVER, Snapshots
from pdbench.data.parsing.dates import Spans
from pdbench.data.sources.table import Column
from pdbench.schema.loans import Flags, Floats, Ints


def carry_default_dates(column: Column, snapshots: Snapshots, failed: Spans) -> Spans:
    """Fill a blank default date from the loan's next row that has one."""
    blank = np.isnat(failed.first)
    order, new_loan = _histories(snapshots)
    source = np.arange(len(blank))
    source[order] = order[_next_given(~blank[order], new_loan)]
    column.count("blank dates read from the loan's later rows", blank & ~blank[source])
    return Spans(failed.first[source], failed.last[source])


def carry_losses(column: Column, snapshots: Snapshots, losses: Floats, bad: Flags, ended: Flags) -> Floats:
    """Give a bad row with no loss the last one that its loan records before it performs again.

    `ended` marks the rows that are in default or closed.
    """
    given = np.abs(losses) > 0
    if not (wanting := bad & ~given).any():
        return losses
    order, starts = _histories(snapshots)
    starts[1:] |= ended[order][:-1] & ~ended[order][1:]
    episode = np.cumsum(starts) - 1
    last_given = np.full(episode[-1] + 1 if len(order) else 0, -1)
    np.maximum.at(last_given, episode[given[order]], np.flatnonzero(given[order]))
    found = last_given[episode]
    source = np.arange(len(losses))
    source[order] = np.where(found >= 0, order[found], order)
    carried = wanting & given[source]
    column.count("losses read from the row that records the loan's default", carried)
    return np.where(carried, losses[source], losses)


def _histories(snapshots: Snapshots) -> tuple[Ints, Flags]:
    """Return the rows by loan and date, and which start a loan. Loans that cannot be told apart are left out."""
    loan = snapshots.loan
    order = np.argsort(loan * np.int64(NEVER) + (snapshots.day - snapshots.start).view("i8") % NEVER)
    if not snapshots.has_ids:
        twins = (np.diff(loan[order]) == 0) & (np.diff(snapshots.month[order]) == 0)
        order = order[~np.isin(loan[order], loan[order[1:][twins]])]
    return order, np.diff(loan[order], prepend=-1) != 0


def _next_given(given: Flags, starts: Flags) -> Ints:
    """Return the position of the next given value before the next start, or failing that each position itself."""
    own = np.arange(len(given))
    stops = given | np.roll(starts, -1)
    found = np.minimum.accumulate(np.where(stops, own, len(given))[::-1])[::-1]
    return np.where(given[found], found, own)
