"""What can be said of loans whose outcome is not known yet."""

import numpy as np

from pdbench.analyses.slicing.cohorts import cohorts_of
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics.sample import Undefined
from pdbench.schema.evidence import ALL, Evidence, MetricRow, Place
from pdbench.schema.findings import Finding, Kind

IMMATURE = Kind("immature", "Some loans are too young to be judged, and count only in the stability measures.")
NOT_MATURE = Undefined("immature: the outcomes are not known yet")


def describe_immature(review: Review) -> Evidence:
    """Give the cohorts with no mature loan their mean PD, and the reason that they have no default rate."""
    predictions = review.with_immature
    evidence = Evidence()
    loans = predictions.loans
    assert loans.mature is not None
    for cohort, rows in ({ALL: slice(None)} | cohorts_of(loans, review.config)).items():
        if loans.mature[rows].any():
            continue
        part = Slice(predictions, review.config, rows, Place.of_cohort(cohort), evidence)
        sample = part.sample
        for model in predictions.scores:
            part.record(model, "default_rate", NOT_MATURE)
            if model not in predictions.ranks:  # a mean PD needs no defaults, so it is never thin
                mean_pd = sample.mean(part.scores(model).values)
                evidence.metrics.append(
                    MetricRow(model, "mean_pd", None, part.place, sample.n, sample.n_defaults, mean_pd)
                )
    message = (
        f"{np.count_nonzero(~loans.mature):,} of {len(loans):,} loans are immature or have no outcome yet. They count "
        "in the stability measures, and not as good loans in any other."
    )
    evidence.findings.append(Finding(IMMATURE, message, severity="note" if loans.mature.any() else "attention"))
    return evidence


ANALYSIS = Analysis(
    name="immature",
    question="What do the models expect of the cohorts that are too young to be judged?",
    needs=[Need.IMMATURE],
    metrics=["default_rate", "mean_pd"],
    findings=[IMMATURE],
    run=describe_immature,
)
