"""The shapes of table that several sections share."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pdbench.reporting.document import Cell, Heading, ReportTable, Row
from pdbench.reporting.lookup import Lookup, StoredRow, place_name
from pdbench.schema.evidence import WHOLE, Place

LONG_NAME = 40
FEATURES_SHOWN = 40


class Field(NamedTuple):
    """A column of a stored table, as the report shows it."""

    name: str
    label: str
    unit: str = "plain"


class PValueOf(NamedTuple):
    """In a list of metrics, asks for one's p-value in place of its value."""

    metric: str


Shown = str | PValueOf

MODEL = Field("model", "Model")
FOLD = Field("fold", "Fold")
SEGMENT = Field("segment", "Segment")
FEATURE = Field("feature", "Feature")
LOANS = Field("n", "Loans", "count")
DEFAULTS = Field("n_defaults", "Defaults", "count")
SHARE = Field("share", "Share", "share")
P_VALUE = Field("p_value", "p-value", "p_value")


def metric_fields(study: Lookup, *metrics: str) -> list[Field]:
    """Return the fields of columns that are named after metrics of the catalogue."""
    return [Field(metric, study.catalogue[metric].label, study.catalogue[metric].unit) for metric in metrics]


def metric_label(study: Lookup, shown: Shown) -> str:
    return P_VALUE.label if isinstance(shown, PValueOf) else study.catalogue[shown].label


def metric_cell(study: Lookup, shown: Shown, model: str, place: Place = WHOLE) -> Cell:
    if not isinstance(shown, PValueOf):
        return study.cell(shown, model, place)
    row = study.row(shown.metric, model, place)
    return Cell(row.p_value, "p_value", status=row.status, note=row.note) if row and row.value is not None else Cell()


def model_table(study: Lookup, title: str, metrics: Sequence[Shown], sentence: str = "", width: int = 5) -> ReportTable:
    """Return the whole test sample's metrics, a row a model."""
    rows = [Row([Cell(model), *(metric_cell(study, each, model) for each in metrics)], model) for model in study.models]
    columns = [Heading(MODEL.label), *(Heading(metric_label(study, each)) for each in metrics)]
    return _pruned(ReportTable(title, columns, rows, sentence, width=width))


def slice_table(
    study: Lookup,
    title: str,
    shown: str | Callable[[str, Place], Cell],
    places: Sequence[Place],
    sentence: str = "",
    *,
    beside: str | None = None,
) -> ReportTable:
    """Return one metric, or any cell of a model and a slice, with a row a slice and a column a model.

    `beside` is a metric that no model changes, shown in place of the counts of loans and defaults.
    """
    cell = partial(study.cell, shown) if isinstance(shown, str) else shown
    fields = metric_fields(study, beside) if beside else [LOANS, DEFAULTS]
    rows = []
    for place in places:
        sizes = [next(iter(study.values(beside, place).values()), None)] if beside else study.sizes[place]
        keys = [Cell(place_name(place)), *(Cell(size, field.unit) for size, field in zip(sizes, fields, strict=True))]
        rows.append(Row([*keys, *(cell(model, place) for model in study.models)]))
    headings = [Heading("Slice"), *(Heading(field.label) for field in fields)]
    width = 4 if beside else 5
    if any(len(place_name(place)) > LONG_NAME for place in places):
        width = 3
    columns = headings + [Heading(model, model) for model in study.models]
    return _pruned(ReportTable(title, columns, rows, sentence, keys=len(headings), width=width))


def field_table(
    title: str,
    stored: Sequence[StoredRow],
    fields: Sequence[Field],
    sentence: str = "",
    *,
    bar: Field | None = None,
    width: int = 8,
    limit: int = ReportTable.limit,
) -> ReportTable:
    """Return the fields of stored rows, whose values may already be cells. The field `bar` is also drawn."""
    longest = 1 if bar == SHARE else max((row[bar.name] or 0 for row in stored if bar), default=0)

    def cell(value: Any, field: Field) -> Cell:
        if isinstance(value, Cell):
            return value
        if isinstance(value, bool):
            return Cell("yes" if value else "no")
        return Cell(value, field.unit, bar=value / longest if field == bar and value else None)

    rows = [
        Row([cell(row.get(field.name), field) for field in fields], row["model"] if fields[0] == MODEL else None)
        for row in stored
    ]
    columns = [Heading(field.label) for field in fields]
    return _pruned(ReportTable(title, columns, rows, sentence, width=width, limit=limit))


def pair_table(
    title: str, pairs: Iterable[tuple[str, Any]], key: str, value: str, unit: str = "plain", sentence: str = ""
) -> ReportTable:
    """Return names and their values, under the headings `key` and `value`."""
    rows = [Row([Cell(name), Cell(given, unit)]) for name, given in pairs]
    return ReportTable(title, [Heading(key), Heading(value)], rows, sentence)


def _pruned(table: ReportTable) -> ReportTable:
    """Drop the columns, and then the rows, that hold nothing."""
    others = range(table.keys, len(table.columns))
    table = table.with_columns([i for i in others if any(_filled(row.cells[i]) for row in table.rows)])
    table.rows = [row for row in table.rows if any(map(_filled, row.cells[table.keys :]))]
    return table


def _filled(cell: Cell) -> bool:
    return cell.value not in (None, "") or cell.status == "undefined"
