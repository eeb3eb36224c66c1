"""The log loss over all horizons together, on which the `lifetime` verdict rests."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from pdbench.analyses.lifetime.horizons import View, lifetime_of
from pdbench.analyses.slicing.periods import calendar_of
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Review
from pdbench.metrics.calendar_shocks import calendar_shocks
from pdbench.metrics.disclosure import without_small_spans
from pdbench.metrics.sample import Ints, Sample
from pdbench.metrics.survival import last_horizons, lifetime_loss_per_loan
from pdbench.metrics.uncertainty import ROUNDING, Estimate, Statistic, mean_of, shocks_to
from pdbench.schema.evidence import WHOLE, Evidence
from pdbench.schema.lifetime import calendar_months
from pdbench.schema.loans import Loans

LOSS, UPLIFT = "lifetime_log_loss", "lifetime_uplift"


class Contest:
    """Each loan is judged through the longest horizon that it has reached, so young cohorts count too."""

    def __init__(self, review: Review) -> None:
        self.lifetime = lifetime = lifetime_of(review)
        last = last_horizons(lifetime.histories, lifetime.horizons).clip(0)
        months = np.array(lifetime.horizons)[last]
        self.histories = lifetime.histories.until(months)
        pds = {model: values[last, np.arange(len(last))] for model, values in lifetime.pds.items()}
        self.view = View.of(review, months, review.predictions.scores | pds)
        self.losses = {
            model: lifetime_loss_per_loan(lifetime.histories, lifetime.horizons, values)
            for model, values in lifetime.pds.items()
        }

    def measure(self, given: Slice) -> None:
        if not (part := self.view.within(given)):
            return
        for model, losses in self.losses.items():
            part.record(model, LOSS, mean_of(losses[part.rows], part.sample)._replace(range="positive"))
        for model, baseline in self._pairings():
            uplift = mean_of((self.losses[model] - self.losses[baseline])[part.rows], part.sample)._replace(null=0.0)
            if part.place != WHOLE or not part.periods:
                part.record(model, UPLIFT, uplift, baseline)
                continue
            estimate, economy_share = self._allowing_for_the_economy(part, uplift, model, baseline)
            part.record(model, UPLIFT, estimate, baseline)
            part.evidence += self._course(part, model, baseline, economy_share)

    def _pairings(self) -> Iterator[tuple[str, str]]:
        predictions = self.view.predictions
        for model in self.losses:
            if model != predictions.champion and predictions.champion in self.losses:
                yield model, predictions.champion
            if predictions.recalibrated and model in predictions.challengers:
                yield model, predictions.recalibrated

    def _allowing_for_the_economy(
        self, part: Slice, uplift: Statistic, model: str, baseline: str
    ) -> tuple[Estimate, float]:
        """Return the interval, and the share of its variance that comes from cohorts and from the calendar."""
        sample, dates = part.sample, part.predictions.loans.date
        assert part.periods and dates is not None
        of_obligors = part.intervals.standard_error(uplift, sample) ** 2
        if not ROUNDING**2 < of_obligors < math.inf or sample.degrees_of_freedom < 1:
            return part.intervals.estimate(uplift, sample), 0.0
        cohort = calendar_months(dates[part.rows])
        pds, others = (self.lifetime.pds[name][:, part.rows] for name in (model, baseline))
        histories = self.histories.take(part.rows)
        by_calendar = calendar_shocks(histories, cohort - cohort.min(), self.lifetime.horizons, pds, others, sample)
        by_cohort = shocks_to(_within_horizons(uplift, histories.followed, sample), sample, part.periods)
        variance = of_obligors + by_cohort.variance + by_calendar.variance
        freedom = min(sample.degrees_of_freedom, by_cohort.freedom, by_calendar.freedom)
        reach = float(stdtrit(freedom, (1 + part.intervals.confidence) / 2)) * math.sqrt(variance)
        p_value = float(2 * stdtr(freedom, -abs(uplift.value) / math.sqrt(variance)))
        return Estimate(uplift.value, uplift.value - reach, uplift.value + reach, p_value), 1 - of_obligors / variance

    def _course(self, whole: Slice, model: str, baseline: str, economy_share: float) -> Evidence:
        """Return the difference in each period of the test window."""
        sample, every = whole.sample, whole.predictions.loans
        assert every.date is not None
        calendar = calendar_of(every.date[whole.rows])
        loans = Loans(every.row[whole.rows], sample.defaulted, obligor=sample.obligor)
        differences = (self.losses[model] - self.losses[baseline])[whole.rows]
        keys: dict[str, Any] = {"model": model, "baseline": baseline, "metric": UPLIFT}
        course: list[dict[str, Any]] = [
            keys
            | {"period": period, "n": rows.stop - rows.start, "n_defaults": int(sample.defaulted[rows].sum())}
            | {"value": np.average(differences[rows], weights=sample.weights[rows])}
            for period, rows in without_small_spans(calendar.rows, loans).items()
        ]
        ahead = sum(row["value"] < -ROUNDING for row in course)
        counts = {"period": calendar.period, "periods": len(course), "periods_ahead": ahead}
        summary = keys | counts | {"economy_share": economy_share}
        return Evidence(tables={"periods": pd.DataFrame(course), "economy": pd.DataFrame([summary])})


def _within_horizons(uplift: Statistic, horizon: Ints, sample: Sample) -> Statistic:
    """Young cohorts are judged over less time, and so gain less. That is no shock, so it is taken off."""
    influence = uplift.influence()
    means = np.bincount(horizon, influence)[horizon] / np.bincount(horizon, sample.weights)[horizon]
    return uplift._replace(influence=lambda: influence - means * sample.weights)
