"""Whether production computes each frozen model as it was approved."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Paragraph
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.tables import FEATURE, LOANS, MODEL, Field, field_table
from pdbench.schema.evidence import ALL, COHORT
from pdbench.schema.replicas import amount

MISMATCHES = Field("mismatches", "Mismatches", "count")
COUNTS = [LOANS, MISMATCHES, Field("reconciled", "Within tolerance", "rate")]
CAUSES = [Field("cause", "Cause"), FEATURE, Field("explanation", "What production does")]
SEGMENTS_SHOWN = 40
OVERWRITTEN = ("cap", "floor", "code")


def blocks(study: Lookup) -> Iterator[Block]:
    rows: list[StoredRow] = [row | {"unscored": row["unscored"] or None} for row in study.table("reconciliation")]
    sentence = "Every loan since the model went live is compared, whether it is a test loan or not."
    wholes: list[StoredRow] = [row | {"tolerance": _tolerance(row)} for row in rows if row["segment_by"] == ALL]
    fields = [MODEL, Field("tolerance", "Tolerance"), *COUNTS, Field("unscored", "Not scored by production", "count")]
    yield field_table("Each model against production", wholes, fields, sentence)
    for model in (row["model"] for row in wholes if row["mismatches"]):
        causes = _causes(study, model)
        sentence = "The worst loans are listed in the run folder, and are never published."
        yield field_table(f"Causes of the mismatches of {model}", causes, CAUSES, sentence)
        own = [row for row in rows if row["model"] == model and row["segment_by"] != ALL]
        cohorts = [row for row in own if row["segment_by"] == COHORT]
        yield field_table(f"{model} against production, by cohort", cohorts, [Field("segment", "Cohort"), *COUNTS])
        segments: list[StoredRow] = [
            row | {"segment": "{segment_by} = {segment}".format(**row)} for row in own if row not in cohorts
        ]
        segments.sort(key=lambda row: row["reconciled"] if row["n"] else 1)
        fields = [Field("segment", "Segment"), *COUNTS]
        title = f"{model} against production, by segment"
        yield field_table(title, segments, fields, "The worst first.", limit=SEGMENTS_SHOWN)


def summary(study: Lookup) -> Iterator[Block]:
    wholes = [row for row in study.table("reconciliation") if row["segment_by"] == ALL and row["n"]]
    if not wholes:
        return
    worst = min(wholes, key=lambda row: row["reconciled"])
    loans = (
        f"only {worst['n'] - worst['mismatches']:,} of {worst['n']:,}" if worst["mismatches"] else f"all {worst['n']:,}"
    )
    sentence = f"Production matches {worst['model']}, as approved, on {loans} loans, within {_tolerance(worst)}."
    causes = _causes(study, worst["model"])
    if traced := list(
        dict.fromkeys(
            row["feature"] or f"{'a' if row['cause'] in OVERWRITTEN else 'the'} {row['cause']}"
            for row in causes
            if row["cause"] != "all"
        )
    ):
        sentence += f" Mismatches are traced to {', '.join(traced[:3])}{' and more' * (len(traced) > 3)}."
    yield Paragraph(sentence)


def _causes(study: Lookup, model: str) -> list[StoredRow]:
    own = (row for row in study.table("mismatch_causes") if row["model"] == model)
    return sorted(own, key=lambda row: -row["mismatches"])


def _tolerance(row: StoredRow) -> str:
    return amount(row["tolerance"], row["unit"])


SECTIONS = {"Reconciliation with production": blocks}
BODY = {"summary": summary}
