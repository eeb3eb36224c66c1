"""Each model's level and ranking in each cohort."""

from pdbench.analyses.grading.lights import is_two_sided
from pdbench.analyses.slicing.cohorts import cohorts_of
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics import backtests, calibration, ranking
from pdbench.metrics.goodness import effective_counts
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.evidence import Evidence, Place


def measure_cohorts(review: Review) -> Evidence:
    predictions, config = review.predictions, review.config
    evidence = Evidence()
    for cohort, rows in cohorts_of(predictions.loans, config).items():
        part = Slice(predictions, config, rows, Place.of_cohort(cohort), evidence)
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


ANALYSIS = Analysis(
    name="cohorts",
    question="How did each model do in each cohort?",
    needs=[Need.OUTCOMES, Need.DATES],
    metrics=["default_rate", "gini", "mean_pd", "observed_to_expected", "jeffreys"],
    run=measure_cohorts,
)
