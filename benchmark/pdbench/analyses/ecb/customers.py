"""The customers of one observation period, as sections 2.3 and 2.5.1 of the ECB's instructions count them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdbench.analyses.unit import Review
from pdbench.schema.loans import Flags, Floats, Ints
from pdbench.schema.roster import Roster

YEAR = 12
NO_RATING = -1.0
EXCLUSIONS = ("outdated", "transferred", "deficient")


class Ratings:
    """The champion's PD on every row of the roster that has one."""

    def __init__(self, review: Review, roster: Roster) -> None:
        self.roster = roster
        self.marks_months = bool(review.config.data.default_when)
        self.every_row = roster.pds is not None
        """Whether the champion rates rows that were not tested too. A row without a PD then had no rating."""
        if roster.pds is not None:
            self._pds = roster.pds
        else:
            scored = review.with_immature
            self._pds = np.full(len(roster.open), np.nan)
            self._pds[roster.in_book[scored.rows]] = scored.scores[scored.champion]

    def of(self, rows: Ints) -> Floats:
        pds = self._pds[rows]
        return np.where((pds >= 0) & (pds <= 1), pds, NO_RATING)

    def dated(self, first: np.datetime64, months: int) -> Ints:
        """Return the rows of so many months."""
        dates = self.roster.date
        if dates is None:
            return np.arange(len(self._pds))
        start, end = (month.astype(dates.dtype) for month in (first, first + np.timedelta64(months, "M")))
        return np.flatnonzero((dates >= start) & (dates < end))

    def snapshot(self, first: np.datetime64) -> Ints:
        """Return the rows that show each loan once: of one snapshot or, with a row a loan, of a year."""
        roster = self.roster
        rows = self.dated(first, roster.step or YEAR)
        if roster.step == 1 and roster.snapshot is not None and len(rows):  # a month may hold several
            rows = rows[roster.snapshot[rows] == roster.snapshot[rows].max()]
        return rows

    def customers(self, first: np.datetime64, since: np.datetime64 | None = None) -> "Customers":
        """Return those who are not in default when the period opens, leaving out any row dated before `since`."""
        rows = self.snapshot(first)
        if since is not None and self.roster.date is not None:
            rows = rows[self.roster.date[rows] >= since]
        return Customers(self, first, rows[self.roster.open[rows] & ~self.roster.in_default[rows]])


@dataclass(frozen=True)
class Customers:
    """Those behind some rows. Of a customer's loans the worst rating counts, and any default or mark."""

    ratings: Ratings
    first: np.datetime64
    """The month in which the period opens."""
    rows: Ints

    @cached_property
    def _codes(self) -> tuple[Ints, Ints]:
        """Return the customers' own codes in order, and each row's position among them."""
        customer = self.ratings.roster.customer
        if customer is None:
            return self.rows, np.arange(len(self.rows))
        return np.unique(np.where(customer[self.rows] < 0, -1 - self.rows, customer[self.rows]), return_inverse=True)

    def __len__(self) -> int:
        return len(self._codes[0])

    @cached_property
    def pds(self) -> Floats:
        return self._worst(self.rows, self._codes[1])

    @cached_property
    def exposure(self) -> Floats | None:
        amounts = self.ratings.roster.exposure
        return None if amounts is None else np.bincount(self._codes[1], amounts[self.rows], len(self)).astype(float)

    @cached_property
    def left_out(self) -> dict[str, Flags]:
        """Return those who are not in the portfolio, each under the first reason."""
        reasons = {"no_outcome": self._any(self.ratings.roster.no_outcome)}
        if self.exposure is not None:
            reasons["no_exposure"] = self.exposure <= 0
        if not self.ratings.every_row:
            reasons["not_scored"] = self.pds == NO_RATING
        return _first_of(reasons, np.ones(len(self), bool))

    @cached_property
    def portfolio(self) -> Flags:
        return ~np.logical_or.reduce(list(self.left_out.values()))

    @cached_property
    def excluded(self) -> dict[str, Flags]:
        """Return those of the portfolio who are not in the validation sample, each under the first reason."""
        reasons = {mark: self.marked(mark) for mark in EXCLUSIONS}
        reasons["deficient"] |= self.pds == NO_RATING
        return _first_of(reasons, self.portfolio)

    @cached_property
    def sample(self) -> Flags:
        return self.portfolio & ~np.logical_or.reduce(list(self.excluded.values()))

    @cached_property
    def overridden(self) -> Flags | None:
        roster = self.ratings.roster
        if "override" in roster.marks:
            return self.marked("override")
        if roster.before_overrides is None or roster.pds is None:
            return None
        return self._any(np.abs(roster.before_overrides - roster.pds) > 0)

    @cached_property
    def technical(self) -> Flags:
        marked = self.ratings.roster.marks.get("technical_default")
        if marked is not None and self.ratings.marks_months:
            return self._met(self._year[marked[self._year]])
        return self.marked("technical_default")

    @cached_property
    def defaulted(self) -> Flags:
        """A technical default is none, but the same customer may have a real one in another month."""
        roster = self.ratings.roster
        defaulted = self._any(roster.defaulted)
        if not self.technical.any():
            return defaulted
        if not self.ratings.marks_months:
            return self._any(roster.defaulted & ~roster.marks["technical_default"])
        assert roster.customer is not None and roster.snapshot is not None
        rows = self._year[roster.in_default[self._year]]
        spells = roster.customer[rows].astype(np.int64) * (int(roster.snapshot.max()) + 1) + roster.snapshot[rows]
        real = ~np.isin(spells, spells[roster.marks["technical_default"][rows]])
        return defaulted & self._met(rows[real])

    @cached_property
    def at_end(self) -> Ints:
        """Return the live rows of the snapshot a year on. Only a panel has any.

        `data.where` chooses the opening loans. One that no longer meets it, as by falling into arrears, has not left.
        """
        roster = self.ratings.roster
        if roster.loan is None:
            return self.rows[:0]
        rows = self.ratings.snapshot(self.first + np.timedelta64(YEAR, "M"))
        loan, still_open = roster.loan[rows], roster.open[rows]
        followed = np.isin(loan, roster.loan[self.rows]) & ~np.isin(loan, loan[still_open]) & ~roster.repaid[rows]
        return rows[still_open | followed]

    @cached_property
    def end_pds(self) -> Floats:
        return self._worst(*self._found(self.at_end))

    @cached_property
    def unrated_at_end(self) -> Flags:
        """Return those who have not left, but whom the matrix can put only in its last column."""
        return self._met(self.at_end) & (self.end_pds == NO_RATING) & ~self.defaulted & ~self.other_model

    @cached_property
    def other_model(self) -> Flags:
        """The mark is read at the period's end or, without such rows, beside the outcome."""
        marked = self.ratings.roster.marks.get("other_model")
        if marked is None or not len(self.at_end):
            return self.marked("other_model")
        return self._met(self.at_end[marked[self.at_end]])

    def marked(self, mark: str) -> Flags:
        marks = self.ratings.roster.marks
        return self._any(marks[mark]) if mark in marks else np.zeros(len(self), bool)

    @cached_property
    def _year(self) -> Ints:
        """Return a panel's rows after the opening snapshot, up to the closing one."""
        return self.ratings.dated(self.first + np.timedelta64(self.ratings.roster.step or 1, "M"), YEAR)

    def _any(self, flags: Flags) -> Flags:
        return np.bincount(self._codes[1][flags[self.rows]], minlength=len(self)) > 0

    def _met(self, rows: Ints) -> Flags:
        """Return the customers who have one of these later rows."""
        return np.bincount(self._found(rows)[1], minlength=len(self)) > 0

    def _found(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return those of a panel's rows that are these customers', and whose each is."""
        customer = self.ratings.roster.customer
        assert customer is not None
        codes = self._codes[0]
        positions = np.searchsorted(codes, customer[rows]).clip(max=len(codes) - 1)
        theirs = codes[positions] == customer[rows]
        return rows[theirs], positions[theirs]

    def _worst(self, rows: Ints, positions: Ints) -> Floats:
        worst = np.full(len(self), NO_RATING)
        np.maximum.at(worst, positions, self.ratings.of(rows))
        return worst


def latest_customers(review: Review, ratings: Ratings) -> Customers:
    """Return the customers of the config's period, or else of the latest one whose outcomes are known."""
    roster = ratings.roster
    dates = review.predictions.loans.date
    start = review.config.evaluation.supervisory.start
    if dates is None or (start and not review.earlier):
        return ratings.customers(np.datetime64(start, "M"))
    first = dates[-1].astype("M8[M]") - np.timedelta64((roster.step or YEAR) - 1, "M")
    latest = ratings.customers(first, since=dates[0])
    if roster.step and not ratings.every_row and not (ratings.of(latest.at_end) != NO_RATING).any():
        # A study scores no immature rows, so this year has no closing grades. The one before may.
        earlier = year_before(latest)
        if (ratings.of(earlier.rows) != NO_RATING).any():
            return earlier
    return latest


def year_before(customers: Customers) -> Customers:
    return customers.ratings.customers(customers.first - np.timedelta64(YEAR, "M"))


def _first_of(reasons: dict[str, Flags], among: Flags) -> dict[str, Flags]:
    firsts = {}
    for reason, flags in reasons.items():
        firsts[reason] = flags & among
        among = among & ~flags
    return firsts
