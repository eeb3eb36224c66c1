"""Loans in order of date, divided into whole years for the tests that take a year as one draw of the economy."""

from itertools import pairwise

import numpy as np

from pdbench.analyses.slicing.periods import spans
from pdbench.metrics.disclosure import without_small_spans
from pdbench.schema.loans import Loans


def whole_years(loans: Loans) -> dict[str, slice]:
    """Return the rows of each year, by its name. Months that are left over at either end join the nearest year.

    The years are the calendar's, unless more fit when they are counted back from the last loan.
    """
    if not len(loans) or not (by_month := spans(loans.date, "month")):
        return {}
    names = list(by_month)
    rows = [*(span.start for span in by_month.values()), len(loans)]
    months = np.array(names, "M8[M]").astype(int)
    step = int(np.diff(months).min(initial=12))  # yearly or quarterly dates each stand for that long
    begin = months[0] - months[0] % 12 % step
    end = months[-1] - months[-1] % 12 % step + step
    starts = np.arange(-(-begin // 12), end // 12) * 12
    if len(starts) < (end - begin) // 12:
        starts = np.arange(end - 12, begin - 1, -12)[::-1]
    edges = np.unique([0, *np.searchsorted(months, starts[1:]), len(months)])
    years = {_name(names[first], names[after - 1]): slice(rows[first], rows[after]) for first, after in pairwise(edges)}
    return {_ends(name): span for name, span in without_small_spans(years, loans).items()}


def _name(first: str, last: str) -> str:
    return first[:4] if first[:4] == last[:4] else f"{first} to {last}"


def _ends(name: str) -> str:
    """Years that were joined for want of obligors keep only their first and last names."""
    first, *later = name.split(" to ")
    return " to ".join([first, *later[-1:]])
