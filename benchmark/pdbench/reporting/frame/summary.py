"""Fitness, the verdicts and the league table of every model, and all the findings. The terminal shows them too."""

from collections.abc import Iterator
from datetime import datetime

from pdbench.record.manifest import Manifest
from pdbench.reporting.document import LIGHTS, Block, Bullets, Cell, Heading, ReportTable, Row, VerdictBox, Verdicts
from pdbench.reporting.formatting import capitalised, count
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.tables import model_table
from pdbench.schema.catalogue import headlines
from pdbench.schema.evidence import WHOLE
from pdbench.schema.findings import Severity

PURPOSES = {
    "ranking": "Judged on the order of loans",
    "pricing": "Judged on the PDs themselves",
    "lifetime": "Judged on the PDs over all horizons",
}
URGENT = "Findings that need attention"
LEAGUE_WIDTH = 6
REASONS_FIRST = 3


def blocks(study: Lookup) -> Iterator[Block]:
    yield fitness(study)
    yield verdicts(study)
    yield league(study)


def limits(study: Lookup) -> Iterator[Block]:
    yield Bullets(URGENT, [*map(study.prose, findings(study.record, "attention"))], urgent=True)
    yield Bullets("Notes", [*map(study.prose, findings(study.record, "note"))])
    yield Bullets("What the study cannot show", [*map(study.prose, study.record.limits)])


def subtitle(study: Lookup) -> str:
    record = study.record
    parts = []
    if record.kind == "monitor":
        parts.append("Monitoring run")
    if study.values("default_rate"):
        size = study.sizes[WHOLE]
        if study.is_panel:
            parts.append(f"{count(size.loans, 'test snapshot')} of loans, {size.defaults:,} followed by a default")
        else:
            parts.append(f"{count(size.loans, 'test loan')} with {count(size.defaults, 'default')}")
    else:
        parts.append("No loan is mature yet")
    if tested := [window for window in record.windows if window.window == "test" and window.start]:
        parts.append(f"{tested[0].start} to {tested[-1].end}")
    day = datetime.fromisoformat(record.created).date()
    return " · ".join([*parts, f"Run on {day}"])


def fitness(study: Lookup, brief: bool = False) -> ReportTable:
    """Return each model's light for each use, with what set the worse of them. A format 1 folder has none.

    In brief, it gives only the worst fault or, if there is none, the first two ratings.
    """
    rows = []
    for model in study.without_benchmark().models if "fitness" in study.tables else ():
        lights = {use: verdict["fitness"][model] for use, verdict in study.verdict.items()}
        ratings = ordered_by(study.table("fitness", model=model), "metric", study.catalogue)
        ratings = [each for use in lights for each in ratings if each["use"] == use and each["light"] == lights[use]]
        faults = [each for each in ratings if each["light"] != "green"]
        shown = _in_brief(faults, ratings) if brief else faults or ratings
        reasons = "; ".join(dict.fromkeys(each["reason"] for each in shown))
        name = Cell(model, detail="champion" if model == study.champion else None)
        cells = [Cell(light, tone=light if light in LIGHTS else None) for light in lights.values()]
        rows.append(Row([name, *cells, Cell(capitalised(reasons))], model))
    columns = [Heading("Model"), *(Heading(use.title()) for use in study.verdict), Heading("Why")]
    return ReportTable("Fitness for use", columns, rows, width=len(columns))


def _in_brief(faults: list[StoredRow], ratings: list[StoredRow]) -> list[StoredRow]:
    if faults:
        return ordered_by(faults, "light", ["red", "amber"])[:1]
    by_metric = {each["metric"]: each for each in ratings if each["use"] != "lifetime"}
    return [each for metric, each in by_metric.items() if metric != "gini_fall"][:2]


def verdicts(study: Lookup) -> Verdicts:
    return Verdicts([_box(study, use) for use in study.verdict])


def _box(study: Lookup, use: str) -> VerdictBox:
    verdict = study.verdict[use]
    reasons = [*map(study.prose, verdict["reasons"])]
    end = len(reasons)
    if verdict["outcome"] == "inconclusive":
        end -= 1  # its last reason says what would settle it
    secondary = range(REASONS_FIRST, end) if end > REASONS_FIRST + 1 else range(0)
    return VerdictBox(use.title(), PURPOSES[use], verdict["outcome"].title(), verdict["headline"], reasons, secondary)


def league(study: Lookup) -> ReportTable:
    metrics = headlines(study.catalogue, league=True)
    table = model_table(study, "League table", metrics, " ".join(_how_to_read(study)), LEAGUE_WIDTH)
    roles = {study.champion: "champion", study.benchmark: "benchmark"}
    table.rows = [
        Row([Cell(row.model, detail=roles.get(row.model)), *row.cells[table.keys :]], row.model) for row in table.rows
    ]
    return table


def _how_to_read(study: Lookup) -> Iterator[str]:
    yield f"Each estimate has its {study.confidence * 100:.4g}% interval. Higher Gini and lower log loss are better."
    if len(study.models) > 1:
        yield "Differences and uplifts are against the champion; a negative uplift is a gain."
    if study.values("ece"):
        yield "ECE is the mean gap between PD and default rate. Observed / expected above 1 means understated risk."
    if study.benchmark and "cross_fit_cost" in study.measured:
        how = "by cross-fitting on the test loans, which can cost it some Gini"
        yield f"The benchmark is the champion recalibrated {how}."
    elif study.benchmark:
        yield "The benchmark is the champion recalibrated."


def findings(record: Manifest, severity: Severity) -> list[str]:
    return list(dict.fromkeys(each.message for each in record.findings if each.severity == severity))
