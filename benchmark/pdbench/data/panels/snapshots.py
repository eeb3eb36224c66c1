"""Whose each row is and in which month, as integers, and whether the rows form a panel."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pdbench.config.data import Data
from pdbench.data.parsing.ids import id_codes, read_ids
from pdbench.data.sources.table import Table
from pdbench.schema.loans import Dates, Flags, Ints

NEVER = 2**20  # a month later than any date
FEWEST_ROWS_EACH = 1.2  # below which no loans are being followed
SNAPSHOTS_EACH = 1.5  # rows for each id, above which the data is a panel however they are spaced
REGULAR_SHARE = 0.6  # of snapshots, those that the next must follow on time and with as many rows
SAMPLED_ROWS = 200_000


class Owners(NamedTuple):
    """The codes of each row's `id` and `obligor`, where the config names them. -1 is a blank."""

    ids: Ints | None
    obligors: Ints | None

    @classmethod
    def read(cls, data: Data, table: Table) -> Self:
        """Read every row's, whether or not `where` keeps it."""
        names = (data.id, data.obligor)
        return cls(*(id_codes(read_ids(table.hiding(None).column(name))) if name else None for name in names))

    def histories(self, table: Table) -> Table:
        """Return the table with all the rows of each obligor that `where` keeps any of, so that it hides no default."""
        if table.hidden is None or (self.ids is None and self.obligors is None):
            return table
        followed = ~table.hidden
        for codes in (self.ids, self.obligors):
            if codes is not None:
                followed = followed | np.isin(codes, codes[followed & (codes >= 0)])
        return table.hiding(~followed)

    @property
    def unnamed(self) -> Flags:
        return np.logical_and.reduce([codes < 0 for codes in self if codes is not None])

    def repeat(self, rows_each: float) -> bool:
        """Return whether a loan, or failing ids an obligor, has on average more rows than this."""
        codes = self.obligors if self.ids is None else self.ids
        return codes is not None and np.count_nonzero(codes >= 0) > rows_each * (codes.max(initial=-1) + 1)


class Rhythm(NamedTuple):
    """How a loan's rows follow each other."""

    step: int
    """The usual number of months between them, or 0 if no loan is seen in two months."""
    regular: bool
    several_a_month: bool


@dataclass(frozen=True)
class Snapshots:
    """A row with no date or no owner is a loan and an obligor of its own."""

    day: Dates
    month: Ints
    """Counted from `start`."""
    start: np.datetime64
    loan: Ints
    obligor: Ints
    has_ids: bool
    """Without them `loan` is the obligor, which may have several rows on one date."""

    @classmethod
    def of(cls, day: Dates, owners: Owners) -> Self:
        undated = np.isnat(day)
        month, start = _months(day, undated)
        ids, obligors = owners
        loan = _filled(ids, obligors, undated)
        obligor = loan if ids is None or obligors is None else _filled(obligors, ids, undated)
        return cls(day, month, start, loan, obligor, has_ids=ids is not None)

    def month_of(self, days: Dates | np.datetime64) -> Ints:
        return (days.astype("M8[M]") - self.start).astype(np.int64)

    @cached_property
    def rhythm(self) -> Rhythm:
        """Judge from a sample of whole loans."""
        rows = np.flatnonzero(self.loan % (len(self.loan) // SAMPLED_ROWS + 1) == 0)
        rows = rows[~np.isnat(self.day[rows])]
        loan = self.loan[rows].astype(np.int64)
        cells, sizes = np.unique(loan * NEVER + self.month[rows], return_counts=True)
        days = np.unique(loan * NEVER + self.day[rows].view("i8") % NEVER)
        several_a_month = self.has_ids and len(days) > SNAPSHOTS_EACH * len(cells)
        gaps = np.diff(cells)
        same_loan = np.diff(cells // NEVER) == 0
        if not same_loan.any():
            return Rhythm(0, False, several_a_month)
        step = int(np.bincount(gaps[same_loan]).argmax())
        followed = np.count_nonzero((gaps == step) & (np.diff(sizes) == 0))
        could_be = np.count_nonzero(cells % NEVER + step <= self.month.max())
        return Rhythm(step, bool(followed >= REGULAR_SHARE * could_be), several_a_month)

    @property
    def reference_date(self) -> Ints:
        """Return a code for each row's snapshot. Loans that are seen on different days of one month share it."""
        return self.day.view("i8") if self.rhythm.several_a_month else self.month

    def next_month(self, owner: Ints, events: Flags, months: Ints | None = None, since: Ints | None = None) -> Ints:
        """Return for each row the month of its owner's first event in or after the row's own month, or NEVER.

        `events` marks the rows that record one. It falls in their own month, unless `months` gives another.
        Only the few rows that come after their owner's first event need a search, so the book is never sorted.
        """
        since = self.month if since is None else since
        whose = owner[events]
        when = (self.month if months is None else months)[events].astype(np.int32)
        first = np.full(owner.max() + 1, NEVER, np.int32)
        np.minimum.at(first, whose, when)
        found = first[owner]
        later = np.flatnonzero(found < since)
        keys = np.append(np.sort(whose * np.int64(NEVER) + when), np.iinfo(np.int64).max)
        offset = owner[later] * np.int64(NEVER)
        found[later] = np.minimum(keys[np.searchsorted(keys, offset + since[later])] - offset, NEVER)
        return found


def panel_of(data: Data, day: Dates, owners: Owners) -> Snapshots | None:
    """Return the snapshots, unless the rows are different loans, as those of a customer who comes back are."""
    if data.id == data.obligor:
        owners = Owners(None, owners.obligors)
    if not owners.repeat(FEWEST_ROWS_EACH):
        return None
    snapshots = Snapshots.of(day, owners)
    if snapshots.has_ids and owners.repeat(SNAPSHOTS_EACH):
        return snapshots
    return snapshots if snapshots.rhythm.regular else None


def _months(day: Dates, undated: Flags) -> tuple[Ints, np.datetime64]:
    """Look each day up in a calendar, which is several times quicker than converting it."""
    if undated.all():
        return np.zeros(len(day), np.int32), np.datetime64(0, "M")
    days = day.view("i8")
    if undated.any():
        days = np.where(undated, days[~undated].min(), days)
    first = days.min()
    calendar = np.arange(first, days.max() + 1).view("M8[D]").astype("M8[M]")
    return (calendar - calendar[0]).astype(np.int32)[days - first], calendar[0]


def _filled(codes: Ints | None, failing_that: Ints | None, apart: Flags) -> Ints:
    """Return codes with no blank: the other owner's stand in, and then each row's own."""
    if codes is None:
        codes, failing_that = failing_that, None
    assert codes is not None
    if codes.min() >= 0 and not apart.any():
        return codes
    filled = codes.astype(np.int64)
    if failing_that is not None:
        filled = np.where((codes < 0) & (failing_that >= 0), filled.max() + 1 + failing_that, filled)
    alone = apart | (filled < 0)
    filled[alone] = filled.max() + 1 + np.arange(np.count_nonzero(alone))
    return filled
