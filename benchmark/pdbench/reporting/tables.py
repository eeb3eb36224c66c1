"""The shapes of table that several sections share."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pdbench.reporting.document import Cell, Heading, ReportTable, Row
from pdbench.reporting.formatting import label
from pdbench.reporting.lookup import WHOLE, Lookup, StoredRow, Where
from pdbench.schema.catalogue import METRICS

P_OF = ":p"
"""After a metric's name, asks for its p-value in place of its value."""
LONG_NAME = 40


class Field(NamedTuple):
    """A column of a table of records."""

    name: str
    label: str
    unit: str = "plain"


def measure(metric: str) -> Field:
    """Return the field that holds a metric of the catalogue."""
    return Field(metric, label(metric), METRICS[metric].unit)


MODEL, FOLD, FEATURE = Field("model", "Model"), Field("fold", "Fold"), Field("feature", "Feature")
LOANS, DEFAULTS = Field("n", "Loans", "count"), Field("n_defaults", "Defaults", "count")
SHARE, P_VALUE = Field("share", "Share", "share"), Field("p_value", "p-value", "p_value")
MEAN_PD, DEFAULT_RATE = measure("mean_pd"), measure("default_rate")
FEATURES_SHOWN = 40


def metric_label(metric: str) -> str:
    return P_VALUE.label if metric.endswith(P_OF) else label(metric)


def metric_cell(study: Lookup, metric: str, model: str, where: Where = WHOLE) -> Cell:
    if not metric.endswith(P_OF):
        return study.cell(metric, model, where)
    row = study.row(metric.removesuffix(P_OF), model, where)
    return Cell(row.p_value, "p_value", status=row.status, note=row.note) if row and row.value is not None else Cell()


def model_table(study: Lookup, title: str, metrics: Sequence[str], sentence: str = "", width: int = 5) -> ReportTable:
    """Return the whole test sample's metrics, a row a model."""
    rows = [Row([Cell(model), *(metric_cell(study, each, model) for each in metrics)], model) for model in study.models]
    columns = [Heading(MODEL.label), *(Heading(metric_label(each)) for each in metrics)]
    return _pruned(ReportTable(title, columns, rows, sentence, width=width))


def slice_table(
    study: Lookup,
    title: str,
    shown: str | Callable[[str, Where], Cell],
    slices: Sequence[Where],
    sentence: str = "",
    *,
    beside: str | None = None,
) -> ReportTable:
    """Return one metric, or any cell of a model and a slice, with a row a slice and a column a model.

    `beside` is a metric that no model changes, shown in place of the counts of loans and defaults.
    """
    cell = partial(metric_cell, study, shown) if isinstance(shown, str) else shown
    fields = [measure(beside)] if beside else [LOANS, DEFAULTS]
    rows = []
    for where in slices:
        sizes = [next(iter(study.values(beside, where).values()), None)] if beside else study.sizes[where]
        keys = [Cell(where.name), *(Cell(size, field.unit) for size, field in zip(sizes, fields, strict=True))]
        rows.append(Row([*keys, *(cell(model, where) for model in study.models)]))
    columns = [Heading("Slice"), *(Heading(field.label) for field in fields), *(Heading(m, m) for m in study.models)]
    width = 3 if any(len(where.name) > LONG_NAME for where in slices) else 4 if beside else 5
    return _pruned(ReportTable(title, columns, rows, sentence, 1 + len(fields), width))


def record_table(
    title: str,
    records: Sequence[StoredRow],
    fields: Sequence[Field],
    sentence: str = "",
    *,
    bar: Field | None = None,
    width: int = 8,
    limit: int = ReportTable.limit,
) -> ReportTable:
    """Return a row for each record, whose values may already be cells. The field `bar` is also drawn."""
    longest = 1 if bar == SHARE else max((record[bar.name] or 0 for record in records if bar), default=0)

    def cell(value: Any, field: Field) -> Cell:
        if isinstance(value, Cell):
            return value
        if isinstance(value, bool):
            return Cell("yes" if value else "no")
        return Cell(value, field.unit, bar=value / longest if field == bar and value else None)

    rows = [
        Row([cell(record.get(field.name), field) for field in fields], record["model"] if fields[0] == MODEL else None)
        for record in records
    ]
    return _pruned(
        ReportTable(title, [Heading(field.label) for field in fields], rows, sentence, width=width, limit=limit)
    )


def pair_table(
    title: str, pairs: Iterable[tuple[str, Any]], key: str, value: str, unit: str = "plain", sentence: str = ""
) -> ReportTable:
    """Return names and their values, under the headings `key` and `value`."""
    return ReportTable(
        title, [Heading(key), Heading(value)], [Row([Cell(a), Cell(b, unit)]) for a, b in pairs], sentence
    )


def _pruned(table: ReportTable) -> ReportTable:
    """Drop the columns, and then the rows, that hold nothing."""
    others = range(table.keys, len(table.columns))
    table = table.with_columns([i for i in others if any(_filled(row.cells[i]) for row in table.rows)])
    table.rows = [row for row in table.rows if any(map(_filled, row.cells[table.keys :]))]
    return table


def _filled(cell: Cell) -> bool:
    return cell.value not in (None, "") or cell.status == "undefined"
