"""The workbook that is laid out as section 2.5 of the ECB's instructions for reporting validation results."""

from collections.abc import Iterator
from dataclasses import replace

from pdbench.record.results import Results
from pdbench.reporting.document import Block, Cell, Document, Heading, Paragraph, ReportSection, ReportTable, Row
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.schema.evidence import ALL

SUBTITLE = "Laid out as section 2.5 of the ECB's instructions for reporting validation results, February 2019"
CLAIM = (
    "This workbook maps pdbench's results to that section. It is not the ECB's template, and no supervisor has "
    "approved it. It is exact however few customers a grade holds, so pdbench never publishes it."
)
ITEMS = {
    "no_outcome": "Not in the portfolio: outcome unknown",
    "no_exposure": "Not in the portfolio: no positive exposure",
    "not_scored": "Not in the portfolio: outside the loans that the champion scored",
    "portfolio": "Portfolio before exclusions (M)",
    "outdated": "Excluded: outdated rating or financial statement",
    "transferred": "Excluded: transferred rating",
    "deficient": "Excluded: process deficiency, or no rating",
    "sample": "Validation sample (N)",
    "override": "Overrides (2.5.2.2)",
    "technical_default": "Technical defaults (2.5.2.3)",
}
Line = tuple[str, object, str]
"""A label, its value and the value's unit."""


def what_is_lacking(results: Results) -> str | None:
    """Return why the run has no such results, as the rest of a sentence."""
    if "ecb" not in results.tables:
        return (
            "needs tables that this run lacks: none of its loans has an outcome yet, or an earlier release made it. "
            "Run it again, with a year of outcomes."
        )
    reasons = results.tables["ecb"]["lacking"].dropna()
    return f"{reasons.iloc[0]} Then run the study again." if len(reasons) else None


def build_document(results: Results) -> Document:
    study = Lookup(replace(results, tables=results.tables | results.private_tables), whole_only=True)
    if lacking := what_is_lacking(results):
        body = [ReportSection("No results", [Paragraph(study.prose(f"This workbook {lacking}"))])]
    else:
        body = [ReportSection(title, list(blocks(study))) for title, blocks in SECTIONS.items()]
    return Document(
        title=f"{study.record.title}: {study.champion}",
        subtitle=SUBTITLE,
        created=study.record.created,
        models=[study.champion],
        challengers={},
        body=body,
        annex=[],
    )


def _definitions(study: Lookup) -> Iterator[Block]:
    results, current = _results(study), _sample(study, "current")
    yield Paragraph(CLAIM)
    yield Paragraph(f"The observation period runs from {current['start']} to {current['end']}. {results['basis']}")
    yield Paragraph(f"The {current['grades']:.0f} grades are those of {results['scale']}.")


def _process(study: Lookup) -> Iterator[Block]:
    rows = [
        Row(
            [
                Cell(ITEMS[row["item"]]),
                Cell(row["n"], "count"),
                Cell(row["share"], "rate"),
                Cell(row["mean_pd"], "rate"),
                Cell(row["n_defaults"], "count"),
                Cell(None if row["n"] is not None else f"Not assessed: give “{row['item']}_when”"),
            ]
        )
        for row in study.table("ecb_process")
        if row["item"] in ITEMS
    ]
    columns = _headings("Item", "Customers", "Share", "PD", "Defaults", "Note")
    sentence = "Exclusions are shares of M, each under its first reason. Overrides and technical defaults are of N."
    yield ReportTable("2.5.2 Rating process", columns, rows, sentence)


def _predictive_ability(study: Lookup) -> Iterator[Block]:
    units = {"mean_pd": "rate", "n": "count", "n_defaults": "count", "p_value": "p_value", "exposure": "money"}
    rows = [
        Row(
            [
                Cell("Portfolio" if row["grade"] == ALL and not row["position"] else row["grade"]),
                *(Cell(row[name], unit) for name, unit in units.items()),
                Cell(row["detectable"], "ratio", note=row["note"]),
            ]
        )
        for row in study.table("ecb_grades")
    ]
    caught = "Multiple of the PD caught four times in five"
    columns = _headings("Rating grade", "PD", "Customers (N)", "Defaults (D)", "p-value", "Original exposure", caught)
    sentence = f"One-sided Jeffreys tests. The last column is pdbench's own, for a test at {_level(study)}."
    yield ReportTable("2.5.3 Jeffreys test", columns, rows, sentence)


def _discriminatory_power(study: Lookup) -> Iterator[Block]:
    results, current, initial = _results(study), _sample(study, "current"), _sample(study, "auc")
    lines = [
        ("Initial AUC", initial.get("auc"), "number"),
        ("Current AUC", current["auc"], "number"),
        ("Variance of the current AUC (s²)", current["auc_variance"], "variance"),
        ("Test statistic (S)", results["auc_statistic"], "number"),
        ("p-value", results["auc_p_value"], "p_value"),
        ("Based on several observation periods", "no", "plain"),
        *_initial(initial),
        ("Initial sample: variance of the AUC", initial.get("auc_variance"), "variance"),
        (f"Fall in AUC caught four times in five, at {_level(study)}", results["auc_detectable"], "number"),
    ]
    sentence = results["auc_note"] or "The AUC is that of the grades, and its initial value is taken as fixed."
    yield _listed("2.5.4 AUC", lines, study.prose(sentence))


def _stability(study: Lookup) -> Iterator[Block]:
    results = _results(study)
    lacking = results["migration_note"] and study.prose(results["migration_note"])
    lines = [(f"{side.title()} MWB", results[f"{side}_bandwidth"], "number") for side in ("upper", "lower")]
    yield _listed("2.5.5.1 Bandwidths", lines, lacking or "Upper is for moves to worse grades, and lower to better.")
    moved = "A row is a grade at the start of the period, and a column a status at its end." + _unrated(study)
    tested = "Each cell against the next towards the diagonal. It is empty where the statistic is undefined."
    for title, column, unit, sentence in (
        ("2.5.5.1 Migration counts", "n", "count", moved),
        ("2.5.5.2 Frequencies", "share", "rate", moved),
        ("2.5.5.2 z-statistics", "z", "number", tested),
        ("2.5.5.2 p-values", "p_value", "p_value", tested),
    ):
        yield _matrix(study, title, column, unit, lacking or sentence, ends=sentence == moved)
    yield _concentration(study)


def _unrated(study: Lookup) -> str:
    if not (unrated := sum(row["n"] for row in study.table("ecb_process", item="unrated_at_end"))):
        return ""
    unscored = study.table("ecb_process", item="not_scored")
    cause = "are outside the loans that the champion scored" if unscored else "have no rating"
    return (
        f" Of those under “terminated”, {unrated:,.0f} are still customers at the end, but {cause} then. "
        "Section 2.5.1(h) puts all remaining customers there."
    )


def _matrix(study: Lookup, title: str, column: str, unit: str, sentence: str, *, ends: bool) -> ReportTable:
    cells = study.table("ecb_migration")
    grades = int(_sample(study, "current")["grades"])
    width = len(cells) // grades
    lines = [cells[start : start + (width if ends else grades)] for start in range(0, len(cells), width)]
    rows = [Row([Cell(line[0]["from_grade"]), *(Cell(cell[column], unit) for cell in line)]) for line in lines]
    return ReportTable(title, _headings("Grade at the start", *(cell["to"] for cell in lines[0])), rows, sentence)


def _concentration(study: Lookup) -> ReportTable:
    results, current, initial = _results(study), _sample(study, "current"), _sample(study, "cv")
    lines = [
        ("Current Herfindahl index, by customers", current["herfindahl"], "number"),
        ("Initial Herfindahl index, by customers", initial.get("herfindahl"), "number"),
        ("p-value", results["herfindahl_p_value"], "p_value"),
        ("Current Herfindahl index, by exposure", results["herfindahl_by_exposure"], "number"),
        ("Current coefficient of variation", current["cv"], "number"),
        ("Initial coefficient of variation", initial.get("cv"), "number"),
        *_initial(initial),
        ("Initial sample: rating grades", initial.get("grades"), "count"),
        ("Lowest p-value that the test could have given", results["herfindahl_lowest_p"], "p_value"),
    ]
    sentence = results["herfindahl_note"] or "The test asks whether concentration has risen from its initial value."
    return _listed("2.5.5.3 Concentration", lines, study.prose(sentence))


def _initial(sample: StoredRow) -> Iterator[Line]:
    yield "Initial sample: taken from", sample.get("source"), "plain"
    yield "Initial sample: start", sample.get("start"), "plain"
    yield "Initial sample: end", sample.get("end"), "plain"
    yield "Initial sample: customers", sample.get("customers"), "count"


def _listed(title: str, lines: list[Line], sentence: str) -> ReportTable:
    rows = [Row([Cell(label), Cell(value, unit)]) for label, value, unit in lines]
    return ReportTable(title, _headings("Item", "Value"), rows, sentence)


def _headings(*labels: str) -> list[Heading]:
    return [Heading(label) for label in labels]


def _results(study: Lookup) -> StoredRow:
    return study.table("ecb")[0]


def _sample(study: Lookup, name: str) -> StoredRow:
    return next(iter(study.table("ecb_samples", sample=name)), {})


def _level(study: Lookup) -> str:
    return f"{study.settings.evaluation.backtests.p_value.amber:g}"


SECTIONS = {
    "2.5.1 Definitions": _definitions,
    "2.5.2 Qualitative validation tools": _process,
    "2.5.3 Predictive ability": _predictive_ability,
    "2.5.4 Discriminatory power": _discriminatory_power,
    "2.5.5 Stability": _stability,
}
