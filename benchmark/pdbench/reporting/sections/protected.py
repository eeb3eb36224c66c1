"""Each model on the groups of each protected column."""

import math
import re
from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell, Paragraph, ReportTable
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.tables import FEATURE, MODEL, Field, field_table, slice_table
from pdbench.schema.evidence import POOLED, Place, segment_names

NO_CONCLUSION = "These are measurements. They draw no legal conclusion."
PROTECTED = Field("protected", "Protected column")
GROUP = Field("group", "Group")
WORST = [
    "approval_ratio",
    "approval_ratio_equal",
    "goods_declined_gap",
    "group_observed_to_expected",
    "lowest_group_gini",
]


def blocks(study: Lookup) -> Iterator[Block]:
    study = study.without_benchmark()
    sentence = (
        "Each figure is of the group that fares worst, among those of 100 obligors or more in any protected column. "
        f"Intervals allow for the number of groups. Only accepted loans are seen. {NO_CONCLUSION}"
    )
    rows = [{"model": model} | {name: _with_its_group(study, name, model) for name in WORST} for model in study.models]
    fields = [MODEL, *(Field(name, study.catalogue[name].label) for name in WORST)]
    yield field_table("The protected group that fares worst", rows, fields, sentence)
    columns = segment_names(study.settings.data.protected)
    places = [
        place
        for column in columns
        for place in sorted(study.sizes, key=_in_order)
        if place == Place(POOLED, column, place.segment)
    ]
    yield from _by_group(study, places)
    yield _proxies(study)
    yield _alternatives(study)


def _with_its_group(study: Lookup, metric: str, model: str) -> Cell:
    cell = study.cell(metric, model)
    for row in study.table("disparities", model=model, metric=metric, value=cell.value):
        return cell._replace(detail=f"{row['protected']}: {row['group']}")
    return cell


def _in_order(place: Place) -> tuple[float, str]:
    """Numbers and bands of them rise, and names follow."""
    number = re.search(r"^(under )?(-?\d+\.?\d*)", place.segment)
    return (-math.inf if number[1] else float(number[2])) if number else math.inf, place.segment


def _by_group(study: Lookup, places: list[Place]) -> Iterator[ReportTable]:
    assert study.record.money
    cutoff = f"a PD of {figure(study.record.money.cutoff, 'rate')}"
    rate = f"{study.record.money.approval_rate:.0%}"
    tables = {
        "approval_ratio": f"The group's approval rate at the cut-off, {cutoff}, over that of the most approved group.",
        "approval_ratio_equal": f"The same when each model approves {rate} of all loans, so that level plays no part.",
        "goods_declined": "The share of the group's loans that did not default, and that the cut-off would decline.",
        "observed_to_expected": "Above 1, the group's risk is understated. Below 1, it is overstated.",
        "gini": "How well the model orders the loans within the group.",
    }
    for metric, sentence in tables.items():
        yield slice_table(study, f"{study.catalogue[metric].label}, by protected group", metric, places, sentence)


def _proxies(study: Lookup) -> ReportTable:
    stored = sorted(study.table("proxies"), key=lambda row: (row["protected"], -row["gini"]))
    rows = [row | {"gini": Cell(row["gini"], "number", row["lower"], row["upper"])} for row in stored]
    sentence = (
        "How well each feature alone tells the group from all other loans: 0 is chance and 1 is perfectly. "
        "The features were picked on one half of the test obligors, and are measured on the other."
    )
    fields = [PROTECTED, GROUP, FEATURE, Field("gini", "Gini"), Field("proxy", "Proxy")]
    return field_table("Features that best predict a protected group", rows, fields, sentence)


def _alternatives(study: Lookup) -> ReportTable:
    rows = [
        row
        | {"gain": Cell(row["ratio_difference"], "number", row["lower"], row["upper"], detail=f"for {row['group']}")}
        | {"lowest": Cell(row["lowest_ratio"], "ratio", detail=f"against {row['baseline_lowest_ratio']:.2f}")}
        for row in study.table("alternatives")
    ]
    fields = [
        MODEL,
        Field("baseline", "Against"),
        PROTECTED,
        Field("gain", "Gain in approval ratio"),
        Field("lowest", "Lowest ratio"),
        Field("gini_difference", "Gini difference", "number"),
        Field("less_disparate", "As accurate and less disparate"),
    ]
    sentence = "At equal approval rates. The gain is for the group that the other model approves least."
    return field_table("Disparity, model against model", rows, fields, sentence)


def in_brief(study: Lookup) -> Iterator[Block]:
    lowest = []
    for model in dict.fromkeys(filter(None, [study.champion, study.leader("ranking")])):
        if rows := study.table("disparities", model=model, metric="approval_ratio_equal"):
            row = min(rows, key=lambda each: each["value"])
            ratio = Cell(row["value"], "ratio", row["lower"], row["upper"])
            lowest.append(f"{ratio} for {model}, in the {row['protected']} group “{row['group']}”")
    if lowest:
        opening = "At equal approval rates, the lowest approval ratio of a protected group is"
        yield Paragraph(f"{opening} {', and '.join(lowest)}.")


SECTIONS = {"Protected groups": blocks}
BODY = {"stability": in_brief}
