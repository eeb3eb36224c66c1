"""The spread of leads, of single loans' PDs and of coefficients over the refits."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell, ReportTable
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.tables import FEATURE, MODEL, Field, field_table

LEADS = {"lead": "In the study", "median": "Median refit", "lowest": "Lowest", "highest": "Highest"}
KINDS = {"seed": "another seed", "resample": "resampled obligors"}


def blocks(study: Lookup) -> Iterator[Block]:
    yield _leads(study)
    fields = [
        MODEL,
        Field("kind", "Refitted with"),
        Field("typical", "Odds move, median loan", "ratio"),
        Field("high", "Odds move, 95th percentile", "ratio"),
        Field("regraded", "Loans regraded", "share"),
        Field("switched", "Cross the cut-off", "share"),
    ]
    rows = [row | {"kind": KINDS[row["kind"]]} for row in study.table("pd_spread")]
    sentence = "The factor by which a loan's odds of default differ from the study's, up or down. At 1 they do not."
    yield field_table("Single loans' PDs over the refits", rows, fields, sentence)
    ends = [Field(name, LEADS[name], "number") for name in ("lowest", "highest")]
    fields = [MODEL, FEATURE, Field("coefficient", "In the study", "number"), *ends, Field("kept", "Kept in", "share")]
    sentence = "Over the refits on resampled obligors, each with its own bins. A dropped feature counts as 0."
    yield field_table("Coefficients over the refits", study.table("coefficient_spread"), fields, sentence)


def _leads(study: Lookup) -> ReportTable:
    rows = [
        row
        | {name: Cell(row[name], "number" if row["use"] == "ranking" else "rate") for name in LEADS}
        | {"ahead": f"{row['ahead']} of {row['refits']}"}
        for row in study.table("leads")
    ]
    figures = [Field(name, label) for name, label in LEADS.items()]
    fields = [MODEL, Field("use", "Use"), *figures, Field("ahead", "Ahead in"), Field("fragile", "Blocked")]
    sentence = (
        "Every trained model was fitted again, half of the times under another seed, and half on four fifths of the "
        "obligors too. A lead is in Gini for ranking. Otherwise it is a share of the champion's log loss, recalibrated "
        "if that is lower."
    )
    if study.record.study:
        sentence += " These refits are the study's, since a monitor run fits nothing. Only blocked leads are listed."
    return field_table("Each challenger's lead over the refits", rows, fields, sentence)


def in_brief(study: Lookup) -> str | None:
    for row in study.table("leads", model=study.leader("ranking"), use="ranking"):
        lowest, highest = (figure(row[end], "number") for end in ("lowest", "highest"))
        return (
            f"Over the study's {row['refits']} refits under other seeds and resampled obligors, {row['model']} led "
            f"in Gini in {row['ahead']}, with differences from {lowest} to {highest}."
        )
    return None
