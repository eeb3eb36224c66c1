"""The champion over one year, exactly as section 2.5 of the ECB's instructions of February 2019 asks.

These tests count customers on one date. The back-tests of a study allow for weights and repeated obligors instead.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.ecb import tables, tools
from pdbench.analyses.ecb.customers import YEAR, Customers, Ratings, latest_customers
from pdbench.analyses.ecb.samples import CURRENT, Graded, initial_samples, year_after
from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.schema.evidence import FEWEST_OBLIGORS, Evidence

ANOTHER_PERIOD = "Choose another with `evaluation.supervisory.start`."
REMEDIES = {
    "no_exposure": "Customers with no positive exposure are left out, so check `data.exposure`.",
    "not_scored": f"The champion scored only the test loans. {ANOTHER_PERIOD}",
    "outdated": "Check `evaluation.supervisory.outdated_when`, which excludes the most.",
    "transferred": "Check `evaluation.supervisory.transferred_when`, which excludes the most.",
    "deficient": "Check for blank ratings and `evaluation.supervisory.deficient_when`, which exclude the most.",
}


def report_to_ecb(review: Review) -> Evidence:
    if lacking := _lacking(review):
        return _without_results(review, lacking)
    assert review.roster
    customers = latest_customers(review, Ratings(review, review.roster))
    if not len(customers.rows) or np.count_nonzero(customers.sample) < FEWEST_OBLIGORS:
        lacking = (
            f"needs {FEWEST_OBLIGORS} customers with a rating and a year of outcomes, but the period from "
            f"{customers.first} has fewer. {_remedy(customers)}"
        )
        return _without_results(review, lacking)
    return _results(review, Graded(customers, MasterScale.configured(review.config)))


def _remedy(customers: Customers) -> str:
    """Name the commonest reason for a customer not to be in the sample."""
    reasons = customers.left_out | customers.excluded if len(customers) >= FEWEST_OBLIGORS else {}
    return REMEDIES.get(max(reasons, key=lambda reason: reasons[reason].sum(), default=""), ANOTHER_PERIOD)


def _lacking(review: Review) -> str | None:
    config, predictions = review.config, review.predictions
    weights = predictions.loans.weight
    if predictions.champion in predictions.ranks:
        return "needs the champion's PDs or grades, but it is a rank. Give it `kind: grade` and a `scale`, or its PDs."
    if config.data.horizon_months != YEAR:
        return f"needs one-year outcomes, but `data.horizon_months` is {config.data.horizon_months}. Make it {YEAR}."
    if not config.data.date and not config.evaluation.supervisory.start:
        return (
            "needs the date on which the year opens, but the loans have none. Add `data.date` or, if they are all of "
            "one date, `evaluation.supervisory.start`."
        )
    if weights is not None and (weights != 1).any():
        return (
            f"counts every customer, but the weights in '{config.data.weight}' make these loans a sample. Give the "
            "whole portfolio without `data.weight`, or counts with `data.count`."
        )
    return None


def _without_results(review: Review, lacking: str) -> Evidence:
    return Evidence(tables={"ecb": pd.DataFrame([{"model": review.predictions.champion, "lacking": lacking}])})


def _results(review: Review, graded: Graded) -> Evidence:
    level = review.config.evaluation.backtests.p_value.amber
    current = graded.summary("the observation period")
    if graded.customers.ratings.roster.date is None:  # the config's day is then all that is known
        start = pd.Timestamp(review.config.evaluation.supervisory.start)
        current = current._replace(start=str(start.date()), end=str(year_after(start).date()))
    initial = initial_samples(review, graded)
    grades = list(tools.predictive_ability(graded, level))
    bandwidths, cells = tools.migration(graded)
    results = {
        "model": review.predictions.champion,
        "basis": _basis(graded.customers),
        "scale": graded.scale.source,
        "jeffreys_p_value": grades[0]["p_value"],
        **tools.discriminatory_power(current, initial.get("auc"), level),
        **bandwidths,
        **tools.concentration(graded, initial.get("cv"), level),
    }
    samples = [{"sample": name} | sample._asdict() for name, sample in ({CURRENT: current} | initial).items()]
    return Evidence(
        tables={
            "ecb": pd.DataFrame([results]),
            "ecb_samples": pd.DataFrame(samples),
            "ecb_process": _in_order(tools.process(graded.customers)),
            "ecb_grades": _in_order(grades),
            "ecb_migration": _in_order(cells),
        }
    )


def _basis(customers: Customers) -> str:
    roster = customers.ratings.roster
    days = None if roster.date is None else roster.date[customers.rows]
    if days is None or days.min().astype("M8[M]") == days.max().astype("M8[M]"):
        when = "The customers are those of one reference date, followed for a year."
    else:
        when = (
            f"The data has no single reference date, so the customers are those dated from {days.min()} to "
            f"{days.max()}, each followed for a year from its own date. The instructions ask for one date."
        )
    if roster.customer is None:
        return f"{when} Each loan counts as a customer."
    return f"{when} A customer with several loans has the worst of their ratings and the sum of their exposures."


def _in_order(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows).rename_axis("position").reset_index()


ANALYSIS = Analysis(
    name="ecb",
    question="What do the ECB's validation tools show for the champion over one year?",
    needs=[Need.OUTCOMES],
    tables=[tables.RESULTS, tables.SAMPLES, tables.PROCESS, tables.GRADES, tables.MIGRATION],
    run=report_to_ecb,
)
