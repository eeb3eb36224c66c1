"""Cohorts of loans by date."""

import numpy as np

from pdbench.analyses.slicing.periods import MONTHS, spans
from pdbench.config import Config
from pdbench.metrics.disclosure import without_small_spans
from pdbench.schema.loans import Ints, Loans

MOST_COHORTS, USUAL_DEFAULTS = 36, 50


def cohort_period(loans: Loans, config: Config) -> str:
    """Return the config's period, or the shortest whose cohorts are few enough to chart and large enough to judge."""
    if period := config.evaluation.cohorts.period:
        return period
    most = min(MOST_COHORTS, np.count_nonzero(loans.defaulted) / USUAL_DEFAULTS)
    counts = {period: len(spans(loans.date, period)) for period in MONTHS}
    fitting = (period for period, count in counts.items() if count <= most)
    return next(fitting, "year") if counts["year"] > 2 else "month" if counts["month"] <= most else "quarter"


def cohorts_of(loans: Loans, config: Config) -> dict[str, slice]:
    """Return the rows of each cohort that has loans, in time order. Undated loans have no cohorts."""
    return without_small_spans(spans(loans.date, cohort_period(loans, config)), loans)


def cohort_codes(cohorts: dict[str, slice]) -> Ints:
    return np.repeat(np.arange(len(cohorts), dtype=np.int32), [rows.stop - rows.start for rows in cohorts.values()])
