"""Whether the loans, the PDs and the performance have moved since the training window."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell, Chart, Paragraph, ReportTable
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.series import axis, cohort_axis, level, trends
from pdbench.reporting.tables import FEATURE, FEATURES_SHOWN, FOLD, LOANS, MODEL, P_VALUE, Field, measure, record_table
from pdbench.schema.evidence import ALL

PSI = [measure("psi"), Field("limit", "Chance limit", "number"), P_VALUE, LOANS]
PSI += [Field("worst", "Highest in a cohort"), Field("worst_cohort", "That cohort")]


def blocks(study: Lookup) -> Iterator[Block]:
    limits, reference = study.config["evaluation"]["backtests"]["psi"], "the training window"
    if study.manifest["kind"] == "monitor":
        reference = "the study's training window or, if it had none, of its test loans"
    yield Paragraph(
        f"The population stability index (PSI) compares a distribution with that of {reference}. It is amber above "
        f"{limits['amber']:g} and red above {limits['red']:g}, provided that it also passes the chance limit: what "
        "samples of these sizes rarely reach by luck alone."
    )
    yield from _by_cohort(study, limits["amber"])
    yield record_table("Stability of the PDs", _summed_up(study, "model"), [MODEL, *PSI])
    features = sorted(_summed_up(study, "feature"), key=lambda row: -(row["psi"].value or 0))
    title = "Stability of the features"
    yield record_table(title, features, [FEATURE, *PSI], "Least stable first.", limit=FEATURES_SHOWN)
    yield _train_test(study)


def _by_cohort(study: Lookup, amber: float) -> Iterator[Block]:
    cohorts = study.cohorts
    readings = {(model, where.segment): psi for where in cohorts for model, psi in study.values("psi", where).items()}
    if readings and len(cohorts) > 1:
        (model, cohort), psi = max(readings.items(), key=lambda reading: reading[1])
        sentence = f"The largest PSI is {figure(psi, 'number')}, for {model} in {cohort}."
        series = [*trends(study, "psi", cohorts), level(amber, "Amber limit", len(cohorts))]
        yield Chart("PSI of the PDs by cohort", sentence, cohort_axis(cohorts), axis("psi"), series)


def _train_test(study: Lookup) -> ReportTable:
    fields = [MODEL, FOLD] if study.folds else [MODEL]
    for name, label, unit in map(measure, ("gini", "log_loss", "default_rate")):
        fields += [Field(f"{window}_{name}", f"{label}, {window}", unit) for window in ("train", "test")]
    sentence = "A Gini much lower in the test window suggests overfitting or drift. Log loss follows the default rate."
    return record_table("Training against test performance", study.table("train_test"), fields, sentence)


def _summed_up(study: Lookup, kind: str) -> list[StoredRow]:
    """Return each model's or feature's overall PSI, with its highest in any one cohort."""
    rows = study.table("stability", kind=kind)
    in_cohorts = sorted(
        (row for row in rows if row["cohort"] != ALL and row["psi"] is not None), key=lambda row: row["psi"]
    )
    worst = {row["name"]: {"worst": _psi(row), "worst_cohort": row["cohort"]} for row in in_cohorts}
    return [
        row | {kind: row["name"], "psi": _psi(row)} | worst.get(row["name"], {}) for row in rows if row["cohort"] == ALL
    ]


def _psi(row: StoredRow) -> Cell:
    return Cell(row["psi"], "number", tone=row["light"])
