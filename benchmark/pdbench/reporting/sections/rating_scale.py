"""Whether the champion's grades differ from their neighbours, and hold obligors of like risk."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell, Paragraph
from pdbench.reporting.formatting import count
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.tables import DEFAULTS, LOANS, P_VALUE, Field, field_table

NEIGHBOURS = [
    Field("grade", "Grade"),
    Field("default_rate", "Default rate", "rate"),
    Field("safer_grade", "Next safer grade"),
    Field("safer_default_rate", "Its default rate", "rate"),
    P_VALUE,
    Field("distinct", "Shown to differ"),
]
SLICES = [
    Field("grade", "Grade"),
    Field("slice", "Slice"),
    LOANS,
    DEFAULTS,
    Field("default_rate", "Default rate", "rate"),
    Field("rest_default_rate", "Rest of the grade", "rate"),
    Field("difference", "Difference"),
    Field("confirmed", "Confirmed"),
]


def in_brief(study: Lookup) -> Iterator[Block]:
    if pairs := study.table("heterogeneity"):
        distinct = sum(row["distinct"] for row in pairs)
        yield Paragraph(
            f"In {distinct} of {count(len(pairs), 'pair')} of neighbouring grades, the riskier is shown to default "
            f"more often. {_within(study)}"
        )


def blocks(study: Lookup) -> Iterator[Block]:
    sentence = "Here a small p-value is good: it shows that the grade defaults more often than its safer neighbour."
    yield field_table("Heterogeneity between grades", _by_grade(study, "heterogeneity"), NEIGHBOURS, sentence)
    if study.table("heterogeneity"):
        yield Paragraph(_within(study))
    slices = [
        row | {"difference": Cell(row["difference"], "rate", row["lower"], row["upper"])}
        for row in _by_grade(study, "homogeneity")
    ]
    sentence = "Each slice was found on one half of the obligors. The figures are of the other half."
    yield field_table("Homogeneity within grades", slices, SLICES, sentence)


def _within(study: Lookup) -> str:
    if not study.settings.features and not study.settings.data.segments:
        return "The grades were not searched for obligors of unlike risk, for want of features or segments."
    if grades := {row["grade"] for row in study.table("homogeneity") if row["confirmed"]}:
        return f"In {count(len(grades), 'grade')}, some obligors default at another rate than the rest."
    return "A search of the features and segments found no grade that mixes unlike risks. That takes many defaults."


def _by_grade(study: Lookup, table: str) -> list[StoredRow]:
    return ordered_by(study.table(table), "grade", [row["grade"] for row in study.master_scale()])


SECTIONS = {"The rating scale": blocks}
BODY = {"backtests": in_brief}
