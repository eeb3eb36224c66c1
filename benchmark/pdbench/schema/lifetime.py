"""What a lifetime study adds to the loans and the predictions. Months count from each row's own date."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pdbench.schema.loans import Dates, Flags, Floats, Ints

RUNNING, DEFAULT, EXIT, VANISHED = range(4)
STALE_MONTHS = 12
"""How long a figure of the economy stands in for later ones."""


def calendar_months(dates: Dates) -> Ints:
    """Return months since January 1970."""
    return dates.astype("M8[M]").view("i8")


@dataclass(frozen=True)
class Histories:
    """What became of each row, and when."""

    months: Ints
    """The month of its default or exit or, with neither, the last through which it was seen."""
    fate: Ints
    """`DEFAULT`, `EXIT`, `RUNNING` when the data ends, or `VANISHED` before that."""
    entry: Ints
    """Months that had passed when it was first seen. It is at risk only after them."""
    followed: Ints
    """Whole months until the data ends, whatever its fate."""

    def take(self, rows: Any) -> Self:
        return type(self)(self.months[rows], self.fate[rows], self.entry[rows], self.followed[rows])

    def joined(self, others: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(others).values(), strict=True)))

    def until(self, months: Any) -> Self:
        """Return what was known after so many months."""
        followed = np.minimum(self.followed, months).clip(0).astype(self.months.dtype)
        over = (self.months > followed) | ((self.months == followed) & (self.fate == VANISHED))
        fate = np.where(over, RUNNING, self.fate).astype(np.int8)
        return replace(self, months=np.minimum(self.months, followed), fate=fate, followed=followed)

    def defaulted_by(self, months: Any) -> Flags:
        return (self.fate == DEFAULT) & (self.months <= months)


@dataclass(frozen=True)
class EconomicSeries:
    """The latest published figures on the first day of each calendar month."""

    names: list[str]
    first_month: int
    figures: Floats
    """A row a month from `first_month` to that of the last publication, and a column a series."""

    def known_in(self, months: Ints) -> Floats:
        """Return a row of figures for each calendar month: NaN before the first, and long after the last."""
        position = months - self.first_month
        covered = (position >= 0) & (position < len(self.figures) + STALE_MONTHS)
        return np.where(covered[:, None], self.figures.take(position, axis=0, mode="clip"), np.nan)

    def through(self, month: int) -> Self:
        """Return the series with a row for every month up to this one, and nothing that was published later."""
        return replace(self, figures=self.figures.take(np.arange(month + 1 - self.first_month), axis=0, mode="clip"))


@dataclass(frozen=True)
class Followed:
    """The book's loans and, after them, rows that were seen too briefly or too late to be judged."""

    date: Dates
    weight: Floats | None
    obligor: Ints | None
    histories: Histories

    def take(self, rows: Any) -> Self:
        weight, obligor = (None if column is None else column[rows] for column in (self.weight, self.obligor))
        return type(self)(self.date[rows], weight, obligor, self.histories.take(rows))


class HazardTraining(NamedTuple):
    """What a hazard model learns from, besides the features."""

    loans: Followed
    months: int
    """The horizon of its plain PD."""
    longest: int
    """The longest horizon that will be asked for."""
    age: str | None = None
    economy: EconomicSeries | None = None

    def arrays(self) -> list[Any]:
        """Return all that decides a fit, besides the loans' dates and weights."""
        economy = self.economy
        settings = f"{self.months} {self.longest} {self.age} {economy and economy.first_month}".encode()
        histories = self.loans.histories
        outcomes = [histories.months, histories.fate, histories.entry, self.loans.obligor]
        return [np.frombuffer(settings, np.uint8), *outcomes, economy and economy.figures]


@dataclass(frozen=True)
class LifetimeData:
    """What is read for a lifetime study."""

    followed: Followed
    known: dict[str, Histories]
    """With a `hazard` model and a time split: by fold, what was known when its test window opened."""
    given: dict[str, dict[int, Floats]]
    """By scored model and horizon, the PDs of its `term_structure`."""
    economy: EconomicSeries | None


@dataclass(frozen=True)
class TermStructures:
    """Each model's cumulative PDs on the test loans: a row a horizon, and a column a loan."""

    horizons: list[int]
    pds: dict[str, Floats]
    """By model, with the economy as known on each loan's date. A rank has none."""
    histories: Histories
    partly_seen: Followed
    """The rows of the test window that are not judged, but count in the observed curves while they are seen."""
    paths: dict[str, dict[str, Floats]] = field(default_factory=dict)
    """By scenario, and for the path that really followed: the PDs of the models that read the economy."""

    def columns(self) -> dict[str, Floats]:
        """Return the PDs under the names that the table of predictions gives them."""
        return {
            f"pd:{model}@{months}": values
            for model, pds in self.pds.items()
            for months, values in zip(self.horizons, pds, strict=True)
        }
