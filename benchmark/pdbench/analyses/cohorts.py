"""Cohorts of loans by date: each model's level and ranking in each, and their defaults by months on book."""

from typing import Any

import numpy as np

from pdbench.analyses.backtests import is_two_sided
from pdbench.analyses.slicing.periods import MONTHS, spans
from pdbench.analyses.slicing.slices import Slice
from pdbench.config import Config
from pdbench.metrics import backtests, calibration, ranking
from pdbench.metrics.disclosure import without_small_spans
from pdbench.metrics.goodness import effective_counts
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.evidence import COHORT, POOLED, Curve, Evidence
from pdbench.schema.loans import Dates, Ints, Loans
from pdbench.schema.predictions import Predictions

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


def measure_cohorts(predictions: Predictions, config: Config) -> Evidence:
    evidence = Evidence()
    for cohort, rows in cohorts_of(predictions.loans, config).items():
        part = Slice(predictions, config, rows, POOLED, COHORT, cohort, evidence)
        default_rate = part.intervals.rate(part.sample)
        for model in predictions.scores:
            scores = part.scores(model)
            part.record(model, "default_rate", default_rate)
            part.measure(model, "gini", ranking.gini, scores)
            if model not in predictions.ranks:
                part.measure(model, "mean_pd", calibration.mean_pd, scores)
                part.measure(model, "observed_to_expected", calibration.observed_to_expected, scores, part.intervals)
                p_value = backtests.jeffreys(*effective_counts(scores), two_sided=is_two_sided(config))
                part.record(model, "jeffreys", Estimate(p_value, p_value=p_value))
    return evidence


def default_curves(predictions: Predictions, config: Config) -> Evidence:
    """Draw each cohort's share defaulted by months on book. A loan counts only for the months it was observed."""
    loans, horizon, until = predictions.loans, config.data.horizon_months, config.data.observed_until
    if loans.date is None or loans.default_date is None:
        return Evidence()
    observed = np.full(len(loans), horizon)
    if loans.mature is not None:
        observed = _months_to(loans.date, np.datetime64(until, "D") + np.timedelta64(1, "D")) - 1
        observed = observed.clip(0, horizon)
    failed = np.full(len(loans), horizon + 1)
    failed[loans.defaulted] = _months_to(loans.date[loans.defaulted], loans.default_date[loans.defaulted]).clip(1)
    last, weights = np.minimum(observed, failed), np.ones(len(loans)) if loans.weight is None else loans.weight
    evidence = Evidence()
    for cohort, rows in cohorts_of(loans, config).items():
        n, at_risk = (np.bincount(last[rows], terms)[::-1].cumsum()[::-1] for terms in (None, weights[rows]))
        hazard = np.bincount(last[rows], weights[rows] * (failed[rows] <= observed[rows])) / at_risk
        keys = (predictions.champion, None, POOLED, COHORT, cohort, "default_curve")
        evidence.curves.append(Curve(*keys, np.arange(len(n)), 1 - (1 - hazard).cumprod(), n=n))
    return evidence


def _months_to(start: Dates, end: Any) -> Ints:
    """Return the fewest whole months after `start` that reach `end`."""
    first, last = start.astype("M8[M]"), end.astype("M8[M]")
    return (last - first).astype(int) + (end - last > start - first)
