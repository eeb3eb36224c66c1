"""Whether the champion's overrides improve on its model."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell, Paragraph
from pdbench.reporting.lookup import Lookup, ordered_by
from pdbench.reporting.tables import DEFAULTS, LOANS, P_VALUE, SHARE, Field, field_table

GROUPS = [
    Field("direction", "Override"),
    LOANS,
    DEFAULTS,
    SHARE,
    Field("mean_pd_before", "Mean PD before", "rate"),
    Field("mean_pd", "Mean PD after", "rate"),
    Field("default_rate", "Default rate"),
]
EFFECTS = [Field("label", "Measure"), Field("value", "After minus before"), P_VALUE, Field("effect", "Effect")]
SUBJECTS = {"gini_difference": "ranking", "loss_uplift": "accuracy"}
VERBS = {"better": "improve", "worse": "worsen", "not shown": "are not shown to change"}


def in_brief(study: Lookup) -> Iterator[Block]:
    effects = study.table("override_effects")
    if said := [f"{VERBS[row['effect']]} its {SUBJECTS[row['metric']]}" for row in effects if row["effect"] in VERBS]:
        yield Paragraph(f"The overrides of {study.champion} {', and '.join(said)}.")
    elif effects:
        yield Paragraph(f"The overrides of {study.champion} cannot be judged: {effects[0]['effect']}.")


def blocks(study: Lookup) -> Iterator[Block]:
    groups = [
        row | {"default_rate": Cell(row["default_rate"], "rate", row["lower"], row["upper"])}
        for row in ordered_by(study.table("overrides"), "direction", ["upgraded", "unchanged", "downgraded"])
    ]
    sentence = "A sound override moves the PD towards the default rate."
    yield field_table("Loans by override", groups, GROUPS, sentence)
    effects = []
    for row in study.table("override_effects"):
        metric = study.catalogue[row["metric"]]
        effects.append(
            row | {"label": metric.label, "value": Cell(row["value"], metric.unit, row["lower"], row["upper"])}
        )
    sentence = "On all test loans. A higher Gini, and a negative uplift, favour the overrides."
    yield field_table("What the overrides change", effects, EFFECTS, sentence)


SECTIONS = {"Overrides": blocks}
BODY = {"backtests": in_brief}
