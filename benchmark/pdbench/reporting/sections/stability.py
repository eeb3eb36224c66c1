"""Whether the loans, the PDs and the performance have moved since the training window."""

from collections.abc import Iterator
from typing import Any

from pdbench.evidence import ALL, COHORT
from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph
from pdbench.reporting.formatting import figure
from pdbench.reporting.layouts import COUNTS, level, record_table, trends
from pdbench.reporting.lookup import Lookup

FEATURES_SHOWN = 40


def blocks(study: Lookup) -> Iterator[Block]:
    limits = study.config["evaluation"]["backtests"]["psi"]
    yield Paragraph(
        "The population stability index (PSI) compares a distribution with that of the training window or, where there "
        f"is none, of the study's test loans. It is amber above {limits['amber']:g} and red above {limits['red']:g}, "
        "provided that it also passes the chance limit: what samples of these sizes rarely reach by luck alone."
    )
    if len(cohorts := study.levels(COHORT)) > 1:
        peaks = [(psi, model, where.segment) for where in cohorts for model, psi in study.values("psi", where).items()]
        if peaks:
            psi, model, cohort = max(peaks, key=lambda peak: peak[0])
            sentence = f"The largest PSI is {figure(psi, 'number')}, for {model} in {cohort}."
            series = [*trends(study, "psi", cohorts), level(limits["amber"], "Amber limit", len(cohorts))]
            names = Axis("Cohort", categories=[where.segment for where in cohorts])
            yield Chart("PSI of the PDs by cohort", sentence, names, Axis("PSI", "number"), series)

    columns = {"psi": ("PSI", "number"), "limit": ("Chance limit", "number"), "p_value": ("p-value", "p_value")}
    columns |= {"n": COUNTS["n"], "worst": ("Highest in a cohort", "number"), "worst_cohort": ("That cohort", "plain")}
    yield record_table("Stability of the PDs", _summed_up(study, "model"), {"model": ("Model", "plain")} | columns)
    features = sorted(_summed_up(study, "feature"), key=lambda row: -(row["psi"].value or 0))
    columns = {"feature": ("Feature", "plain")} | columns
    yield record_table("Stability of the features", features, columns, "Least stable first.", limit=FEATURES_SHOWN)

    columns = {"model": ("Model", "plain")} | ({"fold": ("Fold", "plain")} if study.folds else {})
    for metric, name, unit in (
        ("gini", "Gini", "number"),
        ("log_loss", "Log loss", "loss"),
        ("default_rate", "Default rate", "rate"),
    ):
        columns |= {f"{window}_{metric}": (f"{name}, {window}", unit) for window in ("train", "test")}
    sentence = "A Gini much lower in the test window suggests overfitting or drift. Log loss follows the default rate."
    yield record_table("Training against test performance", study.table("train_test"), columns, sentence)


def _summed_up(study: Lookup, kind: str) -> list[dict[str, Any]]:
    """Return each model's or feature's overall PSI, with its highest in any one cohort."""
    rows = study.table("stability", kind=kind)
    in_cohorts = sorted(
        (row for row in rows if row["cohort"] != ALL and row["psi"] is not None), key=lambda row: row["psi"]
    )
    worst = {row["name"]: {"worst": _psi(row), "worst_cohort": row["cohort"]} for row in in_cohorts}
    return [
        row | {kind: row["name"], "psi": _psi(row)} | worst.get(row["name"], {}) for row in rows if row["cohort"] == ALL
    ]


def _psi(row: dict[str, Any]) -> Cell:
    return Cell(row["psi"], "number", tone=row["light"])
