"""Each cohort's defaults by months on book."""

import numpy as np

from pdbench.analyses.slicing.cohorts import cohorts_of
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.data.parsing.dates import months_to
from pdbench.schema.evidence import Curve, Evidence, Place


def default_curves(review: Review) -> Evidence:
    """Draw each cohort's share defaulted by months on book. A loan counts only for the months it was observed."""
    config = review.config
    loans = review.with_immature.loans
    horizon, until = config.data.horizon_months, config.data.observed_until
    assert loans.date is not None and loans.default_date is not None
    observed = np.full(len(loans), horizon)
    if loans.mature is not None:
        observed = months_to(loans.date, np.datetime64(until, "D") + np.timedelta64(1, "D")) - 1
        observed = observed.clip(0, horizon)
        if config.data.default_when:  # whose horizons are calendar months
            observed[loans.mature] = horizon
    failed = np.full(len(loans), horizon + 1)
    failed[loans.defaulted] = months_to(loans.date[loans.defaulted], loans.default_date[loans.defaulted]).clip(1)
    if loans.snapshot is not None:  # from the end of a short month to that of a long one is no month more
        failed[loans.defaulted] = failed[loans.defaulted].clip(max=horizon)
    last = np.minimum(observed, failed)
    weights = np.ones(len(loans)) if loans.weight is None else loans.weight
    evidence = Evidence()
    for cohort, rows in cohorts_of(loans, config).items():
        n, at_risk = (np.bincount(last[rows], terms)[::-1].cumsum()[::-1] for terms in (None, weights[rows]))
        hazard = np.bincount(last[rows], weights[rows] * (failed[rows] <= observed[rows])) / at_risk
        months = np.arange(len(n))
        defaulted = 1 - (1 - hazard).cumprod()
        place = Place.of_cohort(cohort)
        evidence.curves.append(Curve(config.champion.name, "default_curve", None, place, months, defaulted, n=n))
    return evidence


ANALYSIS = Analysis(
    name="default_curves",
    question="How fast has each cohort defaulted, mature or not?",
    needs=[Need.DEFAULT_DATES],
    run=default_curves,
)
