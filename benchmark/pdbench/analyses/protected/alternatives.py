"""Models that are as accurate as another, and less disparate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pdbench.analyses.protected.measures import Extreme, Treatment
from pdbench.analyses.slicing.slices import Slice
from pdbench.metrics import ranking
from pdbench.metrics.sample import Floats, Sample, Undefined
from pdbench.metrics.shares import for_many
from pdbench.metrics.uncertainty import Statistic, difference, mean_of
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.tables import BASELINE, INTERVAL, MODEL, TableSchema, flag, number, text

LEAST_GAIN = 0.02  # in the approval ratio
LESS_DISPARATE = Kind("less_disparate", "A challenger ranks as well as another model, and approves more evenly.")
ALTERNATIVES = TableSchema(
    "alternatives",
    "Each challenger against the champion, and against the model of highest Gini, at equal approval rates.",
    {
        **MODEL,
        **BASELINE,
        "protected": text("The protected column."),
        "group": text("The group that the baseline approves least."),
        "ratio_difference": number("The model's approval ratio for that group, minus the baseline's."),
        **INTERVAL,
        "lowest_ratio": number("The model's lowest approval ratio in that column, which may be another group's."),
        "baseline_lowest_ratio": number("The baseline's."),
        "gini_difference": number("The model's Gini minus the baseline's."),
        "less_disparate": flag("Whether its ratio is surely and materially higher, and its Gini within the margin."),
    },
)

Lowest = dict[tuple[str, str], tuple[Treatment, Extreme]]
"""By model and protected column, the lowest approval ratio at equal approval rates."""


def compare_disparities(whole: Slice, lowest: Lowest) -> Iterator[dict[str, Any]]:
    """Yield the rows of `alternatives`."""
    predictions = whole.predictions
    models = [predictions.champion, *predictions.challengers]
    try:
        ginis = {model: ranking.gini(whole.scores(model)).value for model in models}
    except Undefined:
        return
    baselines = {predictions.champion, max(models, key=lambda model: round(ginis[model], 10))}
    pairings = [
        (model, baseline, column)
        for baseline, column in lowest
        for model in models
        if baseline in baselines and model != baseline and (model, column) in lowest
    ]
    for model, baseline, column in pairings:
        own, own_lowest = lowest[model, column]
        other, other_lowest = lowest[baseline, column]
        gain = difference(*(_ratio(each, other_lowest, whole.sample) for each in (own, other)))
        value, lower, upper, _ = whole.intervals.estimate(gain, whole.sample)
        looks = len(pairings) * (len(own.grouping.large) - 1)
        surely = (for_many(whole.intervals, looks).estimate(gain, whole.sample).lower or 0) > 0
        materially = own_lowest.estimate.value >= other_lowest.estimate.value + LEAST_GAIN
        lead = ginis[model] - ginis[baseline]
        as_accurate = lead > -whole.config.decision.gini_margin and not whole.why_thin
        yield {
            **{"model": model, "baseline": baseline, "protected": column, "group": other_lowest.group},
            **{"ratio_difference": value, "lower": lower, "upper": upper, "gini_difference": lead},
            "lowest_ratio": own_lowest.estimate.value,
            "baseline_lowest_ratio": other_lowest.estimate.value,
            "less_disparate": surely and materially and as_accurate,
        }


def _ratio(treatment: Treatment, between: Extreme, sample: Sample) -> Statistic:
    """Return the ratio of two groups' approval rates as a statistic of all the loans, so that models can be paired."""
    approved = treatment.decisions.at_equal_rates
    levels = treatment.grouping.levels
    group, reference = (mean_of(approved, sample, levels == each) for each in (between.group, between.reference))
    below = max(reference.value, np.finfo(float).eps)
    value = group.value / below

    def reweighted(weights: Floats) -> float:
        return group.reweighted(weights) / max(reference.reweighted(weights), np.finfo(float).eps)

    return Statistic(value, lambda: (group.influence() - value * reference.influence()) / below, reweighted)


def alternative_findings(rows: list[dict[str, Any]]) -> Iterator[Finding]:
    for row in (row for row in rows if row["less_disparate"]):
        lead = row["gini_difference"]
        message = (
            f"{row['model']} is as accurate as {row['baseline']}, and less disparate by {row['protected']}. At equal "
            f"approval rates, its approval ratio for '{row['group']}' is {row['ratio_difference']:.2f} higher "
            f"({row['lower']:.2f} to {row['upper']:.2f}), and its Gini is {abs(lead):.3f} "
            f"{'lower' if lead < 0 else 'higher'}."
        )
        yield Finding(LESS_DISPARATE, message, row["protected"], row["model"])
