"""A period's customers by grade, and the initial values that they are tested against."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdbench.analyses.ecb.customers import YEAR, Customers, year_before
from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.unit import Review
from pdbench.metrics import ecb
from pdbench.metrics.sample import Undefined
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Floats, Ints

CURRENT = "current"


class Summary(NamedTuple):
    """What the workbook reports of a sample."""

    source: str
    start: str | None = None
    end: str | None = None
    customers: float | None = None
    grades: float | None = None
    auc: float | None = None
    auc_variance: float | None = None
    cv: float | None = None
    herfindahl: float | None = None


@dataclass(frozen=True)
class Graded:
    """The validation sample on the master scale."""

    customers: Customers
    scale: MasterScale

    @cached_property
    def grade(self) -> Ints:
        return self.scale.grade(self.customers.pds[self.customers.sample]).codes.astype(np.intp)

    @cached_property
    def n(self) -> Floats:
        return np.bincount(self.grade, minlength=len(self.scale.uppers)).astype(float)

    @cached_property
    def defaults(self) -> Floats:
        return self.total(self.customers.defaulted)

    def total(self, values: np.ndarray) -> Floats:
        """Return the sum in each grade of a value that every customer has."""
        return np.bincount(self.grade, values[self.customers.sample], len(self.n)).astype(float)

    def summary(self, source: str) -> Summary:
        dates = self.customers.ratings.roster.date
        days = [self.customers.first] if dates is None else dates[self.customers.rows]
        start = pd.Timestamp(np.min(days))
        closing = self.customers.at_end
        end = year_after(np.max(days)) if dates is None or not len(closing) else pd.Timestamp(dates[closing].max())
        cv = ecb.variation(self.n)
        summary = Summary(source, str(start.date()), str(end.date()), self.n.sum(), len(self.n))
        with suppress(Undefined):
            auc, variance = ecb.graded_auc(self.n, self.defaults)
            summary = summary._replace(auc=auc, auc_variance=variance)
        return summary._replace(cv=cv, herfindahl=ecb.herfindahl_index(cv, len(self.n)))


def year_after(day: np.datetime64 | date) -> pd.Timestamp:
    start = pd.Timestamp(day)
    return start + (pd.offsets.MonthEnd(YEAR) if start.is_month_end else pd.DateOffset(years=1))


def initial_samples(review: Review, current: Graded) -> dict[str, Summary]:
    """Return the first sample that has an `auc`, and the first that has a `cv`, under those names."""
    found: dict[str, Summary] = {}
    for sample in _candidates(review, current):
        found = {name: sample for name in ("auc", "cv") if pd.notna(getattr(sample, name))} | found
        if len(found) == 2:
            break
    return found


def _candidates(review: Review, current: Graded) -> Iterator[Summary]:
    yield _configured(review, len(current.n))
    if review.earlier and (samples := review.earlier.ecb_samples) is not None:
        for row in samples.loc[samples["sample"] == CURRENT, list(Summary._fields)].itertuples(index=False):
            yield Summary(*row)._replace(source="the period of the study that is monitored")
    if not review.config.data.date:
        return
    before = year_before(current.customers)
    if len(before.rows) and np.count_nonzero(before.sample) >= FEWEST_OBLIGORS:
        yield Graded(before, current.scale).summary("the year before, for want of the initial validation's")


def _configured(review: Review, grades: int) -> Summary:
    evaluation = review.config.evaluation
    initial = evaluation.supervisory.initial
    gini = evaluation.backtests.initial_gini.get(review.predictions.champion)
    cv = ecb.variation(initial.grades) if initial.grades else initial.cv
    grades = len(initial.grades) if initial.grades else grades
    return Summary(
        source="the config",
        start=str(initial.start) if initial.start else None,
        end=str(initial.end) if initial.end else None,
        customers=initial.customers or sum(initial.grades or ()) or None,
        grades=grades,
        auc=initial.auc or (None if gini is None else (1 + gini) / 2),
        auc_variance=initial.auc_variance,
        cv=cv,
        herfindahl=None if cv is None else ecb.herfindahl_index(cv, grades),
    )
