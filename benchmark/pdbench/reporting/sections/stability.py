"""Whether the loans, the PDs and the performance have moved since the training window."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell, Chart, Paragraph, ReportTable
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.phrases import of_any_challenger
from pdbench.reporting.series import axis, cohort_axis, level, trends
from pdbench.reporting.tables import (
    FEATURE,
    FEATURES_SHOWN,
    FOLD,
    LOANS,
    MODEL,
    P_VALUE,
    Field,
    field_table,
    metric_fields,
)
from pdbench.schema.evidence import ALL

GRAVITY = {"amber": 1, "red": 2}
LIMIT = Field("limit", "Chance limit", "number")
WORST = [Field("worst", "In the worst cohort"), Field("worst_cohort", "That cohort")]


def introduction(study: Lookup) -> str:
    limits = study.settings.evaluation.backtests.psi
    reference = "the training window"
    if study.record.kind == "monitor":
        reference = "the study's training window or, if it had none, of its test loans"
    return (
        f"The population stability index (PSI) compares a distribution with that of {reference}. It is amber above "
        f"{limits.amber:g} and red above {limits.red:g}, provided that it also passes the chance limit: what "
        "samples of these sizes rarely reach by luck alone."
    )


def blocks(study: Lookup) -> Iterator[Block]:
    if not (study.table("stability") or study.table("train_test")):
        return
    yield Paragraph(introduction(study))
    yield psi_by_cohort(study)
    fields = [*metric_fields(study, "psi"), LIMIT, P_VALUE, LOANS, *WORST]
    models = ordered_by(summed_up(study, "model"), "model", study.models)
    yield field_table("Stability of the PDs", models, [MODEL, *fields])
    features = sorted(summed_up(study, "feature"), key=lambda row: -(row["psi"].value or 0))
    title = "Stability of the features"
    yield field_table(title, features, [FEATURE, *fields], "Least stable first.", limit=FEATURES_SHOWN)
    yield _train_test(study)


@of_any_challenger
def psi_by_cohort(study: Lookup) -> Chart:
    cohorts = study.cohorts if len(study.cohorts) > 1 else []
    readings = {(model, each.segment): psi for each in cohorts for model, psi in study.values("psi", each).items()}
    sentence = ""
    if readings:
        model, cohort = max(readings, key=readings.__getitem__)
        sentence = f"The largest PSI is {figure(readings[model, cohort], 'number')}, for {model} in {cohort}."
    amber = level(study.settings.evaluation.backtests.psi.amber, "Amber limit", len(cohorts))
    series = [*trends(study, "psi", cohorts), amber]
    return Chart("PSI of the PDs by cohort", sentence, cohort_axis(cohorts), axis(study, "psi"), series)


def _train_test(study: Lookup) -> ReportTable:
    fields = [MODEL, FOLD] if study.folds else [MODEL]
    for name, label, unit in metric_fields(study, "gini", "log_loss", "default_rate"):
        fields += [Field(f"{window}_{name}", f"{label}, {window}", unit) for window in ("train", "test")]
    sentence = "A Gini much lower in the test window suggests overfitting or drift. Log loss follows the default rate."
    return field_table("Training against test performance", study.table("train_test"), fields, sentence)


def summed_up(study: Lookup, kind: str) -> list[StoredRow]:
    """Return each model's or feature's overall PSI, with that of its worst cohort: by light, and then by PSI."""
    rows = study.table("stability", kind=kind)
    in_cohorts = sorted(
        (row for row in rows if row["cohort"] != ALL and row["psi"] is not None),
        key=lambda row: (GRAVITY.get(row["light"], 0), row["psi"]),
    )
    worst = {row["name"]: {"worst": _psi(row), "worst_cohort": row["cohort"]} for row in in_cohorts}
    return [
        row | {kind: row["name"], "psi": _psi(row)} | worst.get(row["name"], {}) for row in rows if row["cohort"] == ALL
    ]


def _psi(row: StoredRow) -> Cell:
    return Cell(row["psi"], "number", tone=row["light"])


SECTIONS = {"Stability": blocks}
