"""Rows in two windows that may record the same default."""

import numpy as np

from pdbench.config import Config
from pdbench.config.models import MadeElsewhere
from pdbench.data.parsing.dates import add_months
from pdbench.schema.loans import Ints, Loans

MOST_OVERLAP = 0.2  # past this share, the loans that do not overlap are no fair sample of their window


def overlap(loans: Loans, earlier: slice, later: slice, months: int) -> tuple[Ints, float]:
    """Return the later loans that may share a default with an earlier one, and their share of those that could.

    It is the later loan that gives way. An obligor who comes back has usually not defaulted, so dropping the earlier
    one would choose training loans by their outcomes.
    """
    rows = np.arange(later.start, later.stop)
    if loans.obligor is None or loans.date is None or not months or not len(rows) or earlier.start >= earlier.stop:
        return rows[:0], 0.0
    reach = add_months(loans.date[rows].astype("M8[D]"), -months)
    first_in_reach = np.searchsorted(loans.date, reach.astype(loans.date.dtype))
    near = np.arange(max(earlier.start, first_in_reach[0]), earlier.stop)
    latest = np.full(loans.obligor.max() + 1, -1)
    np.maximum.at(latest, loans.obligor[near], near)
    overlapping = rows[latest[loans.obligor[rows]] >= first_in_reach]
    return overlapping, len(overlapping) / max(int(np.count_nonzero(first_in_reach < earlier.stop)), 1)


def is_panel(loans: Loans, window: slice, months: int) -> bool:
    """Return whether many of the window's latest loans overlap earlier ones of their obligors."""
    cut = window.stop - (window.stop - window.start) // 5
    return overlap(loans, slice(window.start, cut), slice(cut, window.stop), months)[1] > MOST_OVERLAP


def shared_loans(config: Config, loans: Loans, fitted: Ints, test: Ints) -> Ints:
    """Return the test rows whose loan is also fitted on, unless the test comes a horizon after all that is."""
    if not len(fitted) or all(isinstance(model, MadeElsewhere) for model in config.models.values()):
        return test[:0]
    if loans.date is not None:
        known_on = add_months(loans.date[fitted].max().astype("M8[D]"), config.data.horizon_months)
        test = test[loans.date[test] < known_on]
    if loans.loan is not None:
        return test[(loans.loan[test] >= 0) & np.isin(loans.loan[test], loans.loan[fitted])]
    if loans.obligor is None or config.data.id:
        return test[:0]
    # With no id, a few shared obligors are customers with two loans. Where most are shared, the rows are snapshots.
    shared = test[np.isin(loans.obligor[test], loans.obligor[fitted])]
    return shared if len(shared) > len(test) / 2 else test[:0]
