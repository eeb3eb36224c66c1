"""How each model treats the groups of each protected column. This measures, and draws no legal conclusion."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from pdbench.analyses.money import Economics
from pdbench.analyses.protected import alternatives, proxies
from pdbench.analyses.protected.groups import Grouping
from pdbench.analyses.protected.measures import SMALL, Decisions, Extreme, Treatment
from pdbench.analyses.slicing.slices import NO_PDS, Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.data.protected import read_by
from pdbench.metrics import calibration, money
from pdbench.metrics.sample import Undefined
from pdbench.metrics.shares import for_many
from pdbench.metrics.uncertainty import Estimate, Intervals
from pdbench.schema import catalogue
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import POOLED_LEVELS, Finding, Kind
from pdbench.schema.tables import INTERVAL, MODEL, TableSchema, number, text

LOW_RATIO = 0.8
MATERIAL_ERROR = 1.1
SHARE_OF_ALARMS = 1 / 3  # of the false alarms that the study's confidence allows; weak spots take another third
BADNESS: dict[str, Callable[[float], float]] = {
    "approval_ratio": np.negative,
    "approval_ratio_equal": np.negative,
    "goods_declined_gap": np.positive,
    "lowest_group_gini": np.negative,
    "group_observed_to_expected": lambda ratio: abs(np.log(ratio)),
}
NEED_PDS = ("approval_ratio", "goods_declined_gap", "group_observed_to_expected")

READS_PROTECTED = Kind("reads_protected", "A model made elsewhere reads a protected column.")
DISPARITY = Kind("disparity", f"A protected group's approval ratio is surely under {LOW_RATIO}.")
GROUP_ERROR = Kind("group_error", "A model misstates a protected group's risk, beyond its error on all loans.")
DISPARITIES = TableSchema(
    "disparities",
    "The group of each protected column that fares worst on each measure, among those of 100 obligors or more.",
    {
        **MODEL,
        "protected": text("The protected column."),
        "metric": text("The measure, by its name in the catalogue."),
        "group": text("The group."),
        "reference": text("For a ratio or a gap, the group that fares best."),
        "value": number("The estimate. Its interval allows for the number of groups and of protected columns."),
        **INTERVAL,
    },
)


def measure_groups(review: Review) -> Evidence:
    config, predictions = review.config, review.predictions
    whole = Slice(predictions, config)
    groupings = [Grouping.of(review, column) for column in dict.fromkeys(config.data.protected)]
    terms = Economics.of(config, predictions.loans).terms
    evidence = Evidence(findings=[*_readers(review), *(each for grouping in groupings for each in grouping.findings)])
    disparities = []
    lowest: alternatives.Lowest = {}
    looks = len(config.models) * sum(len(grouping.large) for grouping in groupings)
    for model, scores in predictions.scores.items():
        at_cutoff = None if model in predictions.ranks else (scores <= terms["cutoff"]).astype(float)
        decisions = Decisions(at_cutoff, money.approved_part(whole.scores(model), terms["approval_rate"]))
        found: list[Extreme] = []
        for grouping in groupings:
            treatment = Treatment(grouping, model, decisions)
            treatment.record()
            extremes = {each.metric: each for each in treatment.extremes(for_many(whole.intervals, len(groupings)))}
            found += extremes.values()
            disparities += [_row(treatment, each) for each in extremes.values()]
            if equal := extremes.get("approval_ratio_equal"):
                lowest[model, grouping.column] = treatment, equal
            if model != predictions.recalibrated:
                evidence.findings += _disparity(treatment, extremes.get("approval_ratio", equal))
                evidence.findings += _error(treatment, whole, for_many(whole.intervals, looks / SHARE_OF_ALARMS))
        _record_worst(whole, model, found)
    for part in (whole, *(part for grouping in groupings for part in grouping.parts.values())):
        evidence += part.evidence
    compared = list(alternatives.compare_disparities(whole, lowest))
    predictors = proxies.find_proxies(review, groupings)
    evidence.findings += [*alternatives.alternative_findings(compared), *proxies.proxy_findings(review, predictors)]
    tables = {"disparities": disparities, "alternatives": compared, "proxies": predictors}
    evidence.tables = {name: pd.DataFrame(rows) for name, rows in tables.items() if rows}
    return evidence


def _row(treatment: Treatment, extreme: Extreme) -> dict[str, object]:
    metric, group, reference, (value, lower, upper, _) = extreme
    named = {"model": treatment.model, "protected": treatment.grouping.column, "metric": metric}
    return named | {"group": group, "reference": reference, "value": value, "lower": lower, "upper": upper}


def _record_worst(whole: Slice, model: str, extremes: list[Extreme]) -> None:
    """Record each measure's worst value over every protected column, which is what a standard binds."""
    for metric, badness in BADNESS.items():
        estimates = [each.estimate for each in extremes if each.metric == metric]
        if model in whole.predictions.ranks and metric in NEED_PDS:
            whole.record(model, metric, NO_PDS)
        elif not estimates:
            whole.record(model, metric, Undefined(f"no two groups can be compared: no approvals, or {SMALL}"))
        else:
            whole.record(model, metric, estimates[int(np.argmax([badness(each.value) for each in estimates]))])


def _readers(review: Review) -> Iterator[Finding]:
    for model in review.config.models:
        for found in read_by(review.config, model):
            yield Finding(READS_PROTECTED, f"{model} computes its PDs from {found}.", found.protected, model)


def _disparity(treatment: Treatment, lowest: Extreme | None) -> Iterator[Finding]:
    if not lowest or (lowest.estimate.upper or 0) >= LOW_RATIO:
        return
    column = treatment.grouping.column
    where = "At the cut-off" if treatment.gives_pds else "At equal approval rates"
    message = (
        f"{where}, {treatment.model} approves the {column} group '{lowest.group}' {_times(lowest.estimate)} as often "
        f"as '{lowest.reference}'. Whether a difference in risk justifies that is not judged here."
    )
    yield Finding(DISPARITY, message, column, treatment.model)


def _error(treatment: Treatment, whole: Slice, together: Intervals) -> Iterator[Finding]:
    """A level that is wrong for everyone is a matter for the verdict, so groups are set against the model's own."""
    errors = treatment.observed_to_expected(together)
    with suppress(Undefined):
        overall = errors and calibration.observed_to_expected(whole.scores(treatment.model), together).value
        column = treatment.grouping.column
        wrong = [
            f"{each.value:.2f} times what it expects in '{level}'"
            for level, each in errors.items()
            if overall and _is_off(each, overall)
        ]
        if wrong:
            message = (
                f"{treatment.model} misstates risk by {column}: defaults are {' and '.join(wrong[:3])}, against "
                f"{overall:.2f} over all loans. Above 1, a group's risk is understated."
            )
            yield Finding(GROUP_ERROR, message, column, treatment.model)


def _is_off(group: Estimate, overall: float) -> bool:
    surely = not (group.lower or 0) <= overall <= (group.upper or np.inf)
    return surely and not 1 / MATERIAL_ERROR < group.value / overall < MATERIAL_ERROR


def _times(ratio: Estimate) -> str:
    return f"{ratio.value:.2f} times ({ratio.lower:.2f} to {ratio.upper:.2f})"


ANALYSIS = Analysis(
    name="protected",
    question="How does each model treat the groups of each protected column?",
    needs=[Need.OUTCOMES],
    metrics=[*catalogue.PROTECTED, "default_rate", "gini", "observed_to_expected"],
    tables=[DISPARITIES, alternatives.ALTERNATIVES, proxies.PROXIES],
    findings=[READS_PROTECTED, DISPARITY, GROUP_ERROR, alternatives.LESS_DISPARATE, proxies.PROXY, POOLED_LEVELS],
    run=measure_groups,
)
