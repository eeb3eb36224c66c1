"""Scenarios, single inputs changed, and the shape of each model's response."""

from collections.abc import Iterator

import numpy as np

from pdbench.reporting.document import Axis, Block, Cell, Chart, ReportTable, Series
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.tables import MODEL, Field, field_table
from pdbench.schema.loans import Floats

CHARTS = 4
INPUT = Field("input", "Input")
MEASURES = [
    Field("mean_pd", "Change in mean PD", "rate"),
    Field("gini", "Change in Gini", "number"),
    Field("regraded", "Loans regraded", "share"),
    Field("approval_rate", "Change in approvals", "share"),
]
MOVES = {
    "up": ("Each input moved up", "Each loan's amount moves up past a tenth of the loans, and all else stays."),
    "down": ("Each input moved down", "Each loan's amount moves down past a tenth of the loans."),
    "noisy": ("Each input made noisy", "An amount moves at random past about 5% of the loans. A tenth of levels swap."),
    "missing": ("Each input made missing", "The input is blank for every loan, as when a feed breaks."),
}
ROWS_SHOWN = 30


def blocks(study: Lookup) -> Iterator[Block]:
    scenarios = _side_by_side(study, study.table("scenarios"), "scenario")
    sentence = (
        f"{_sample(scenarios)} Outcomes stay as they were. Changes in PDs and shares are in percentage points. "
        "A model that reads nothing that a scenario changes has no row for it."
    )
    yield field_table("Scenarios", scenarios, [Field("scenario", "Scenario"), MODEL, *MEASURES], sentence)
    for move, (title, meaning) in MOVES.items():
        rows = _side_by_side(study, study.table("sensitivity", move=move), "input")
        sentence = f"{meaning} {_sample(rows)} The inputs that change most grades come first."
        yield field_table(title, rows, [INPUT, MODEL, *MEASURES], sentence, limit=ROWS_SHOWN)
    yield _shapes(study)
    yield from _responses(study)


def _side_by_side(study: Lookup, stored: list[StoredRow], key: str) -> list[StoredRow]:
    """Return a row for each change and model, with a cell a measure. The changes that regrade most loans are first."""
    units = {field.name: field.unit for field in MEASURES}
    rows: dict[tuple[str, str], StoredRow] = {}
    reach: dict[str, float] = {}
    for each in stored:
        status = "undefined" if each["change"] is None else "ok"
        cell = Cell(each["change"], units[each["measure"]], each["lower"], each["upper"], status, each["note"])
        rows.setdefault((each[key], each["model"]), dict(each))[each["measure"]] = cell
        reach[each[key]] = max(reach.get(each[key], 0), each["change"] if each["measure"] == "regraded" else 0)
    return sorted(ordered_by(rows.values(), "model", study.models), key=lambda row: (-reach[row[key]], row[key]))


def _sample(rows: list[StoredRow]) -> str:
    return f"Measured on {rows[0]['n']:,} of the last fold's test loans." if rows else ""


def _shapes(study: Lookup) -> ReportTable:
    rows = [
        row | {"against": Cell(row["against"], "share", row["against_lower"], row["against_upper"])}
        for row in study.table("shapes")
        if row["direction"] or row["cliff"]
    ]
    fields = [
        MODEL,
        INPUT,
        Field("direction", "Declared direction"),
        Field("against", "Loans that move against it"),
        Field("reversed", "Reversed"),
        Field("jump", "Steepest jump in odds", "ratio"),
        Field("cliff", "Cliff"),
    ]
    sentence = "Each loan is scored across the input's range. Inputs with a declared direction or a cliff are listed."
    return field_table("Directions and cliffs", rows, fields, sentence)


def _responses(study: Lookup) -> Iterator[Chart]:
    """Chart the inputs that have a finding, and then those that move the PD most."""
    curves: dict[str, dict[str, list[StoredRow]]] = {}
    for row in study.table("responses"):
        curves.setdefault(row["input"], {}).setdefault(row["model"], []).append(row)
    faulty = {row["input"] for row in study.table("shapes") if row["reversed"] or row["cliff"]}
    reach = {
        name: max(np.ptp(_column(rows, "mean_pd")) for rows in by_model.values()) for name, by_model in curves.items()
    }
    dates = {each.name for each in study.record.features if each.dates}
    for name in sorted(curves, key=lambda name: (name not in faulty, -reach[name], name))[:CHARTS]:
        series = [
            Series(model, _column(rows, "value"), _column(rows, "mean_pd"), model=model)
            for model, rows in curves[name].items()
        ]
        sentence = "Mean PD if every loan had this value."
        x = Axis(name, "date" if name in dates else "plain")
        yield Chart(f"Response to {name}", sentence, x, Axis("Mean PD", "rate"), series)


def _column(rows: list[StoredRow], name: str) -> Floats:
    return np.array([row[name] for row in rows])


def in_brief(study: Lookup) -> str | None:
    rows = [row for row in study.table("scenarios", measure="mean_pd") if row["change"] is not None]
    shown = [row for row in rows if row["model"] in (study.champion, study.leader("pricing"))]
    if not shown:
        return None
    worst = max(shown, key=lambda row: abs(row["change"]))["scenario"]
    moves = [
        f"from {figure(row['before'], 'rate')} to {figure(row['before'] + row['change'], 'rate')} for {row['model']}"
        for row in shown
        if row["scenario"] == worst
    ]
    which = ", which moves it most" if len({row["scenario"] for row in shown}) > 1 else ""
    return f"Under the scenario {worst}{which}, mean PD goes {' and '.join(moves)}."
