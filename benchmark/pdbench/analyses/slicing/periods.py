"""Loans in order of date, divided by the calendar."""

from typing import NamedTuple

import numpy as np

from pdbench.metrics.periods import Periods
from pdbench.metrics.sample import Sample
from pdbench.schema.loans import Dates

MONTHS = {"month": 1, "quarter": 3, "year": 12}
FEWEST_PERIODS = 3.5  # counted as equal ones, so that four a little unequal will do and three with a stub will not
FEWEST_WAVES = 5
SNAPSHOTS = 4  # rows an obligor, from which the loans are taken for a panel


class Calendar(NamedTuple):
    """The periods that stand for draws of the economy."""

    period: str
    rows: dict[str, slice]


def periods_of(dates: Dates, sample: Sample, horizon_months: int) -> Periods:
    """Return how to read the course of a statistic over these loans."""
    period, rows = calendar_of(dates)
    # Outcomes within a horizon of each other meet the same economy, so a wave a horizon is all there is.
    waves = max(len(rows) * MONTHS[period] // horizon_months - 1, FEWEST_WAVES)
    if len(rows) <= waves and sample.n >= SNAPSHOTS * sample.obligors:
        # A panel's outcomes move on month by month, so it shows one wave more than whole periods would.
        waves = len(rows)
        rows = spans(dates, "month")
    return Periods(np.array([span.start for span in rows.values()]), min(waves, len(rows) - 1))


def calendar_of(dates: Dates) -> Calendar:
    """Return the longest of years, quarters and months of which the loans fill about four."""
    for period in ("year", "quarter"):
        rows = spans(dates, period)
        shares = np.array([span.stop - span.start for span in rows.values()]) / len(dates)
        if 1 / (shares @ shares) >= FEWEST_PERIODS:
            return Calendar(period, rows)
    return Calendar("month", spans(dates, "month"))


def spans(dates: Dates | None, period: str) -> dict[str, slice]:
    """Return the rows of each month, quarter or year that has loans, by its name."""
    if dates is None:
        return {}
    months = MONTHS[period]
    first, last = dates[[0, -1]].astype("M8[M]").astype(int) // months
    starts = (np.arange(first, last + 2) * months).astype("M8[M]")
    rows = np.searchsorted(dates, starts.astype(dates.dtype)).tolist()
    return {_label(starts[at], period): slice(*rows[at : at + 2]) for at in np.flatnonzero(np.diff(rows))}


def _label(start: np.datetime64, period: str) -> str:
    year, month = str(start).split("-")
    return {"month": f"{year}-{month}", "quarter": f"{year}-Q{(int(month) + 2) // 3}", "year": year}[period]
