"""The shapes of table and chart that several sections share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pdbench.catalogue import METRICS
from pdbench.evidence import ALL, POOLED
from pdbench.reporting.document import Axis, Cell, Chart, Column, Row, Series, Table
from pdbench.reporting.formatting import figure, label
from pdbench.reporting.lookup import WHOLE, Lookup, Where

P_VALUE = ":p"
"""After a metric's name, asks for its p-value in place of its value."""
LONG_NAME = 40
COUNTS = {"n": ("Loans", "count"), "n_defaults": ("Defaults", "count")}


def metric_label(metric: str) -> str:
    return "p-value" if metric.endswith(P_VALUE) else label(metric)


def metric_cell(study: Lookup, metric: str, model: str, where: Where = WHOLE) -> Cell:
    if not metric.endswith(P_VALUE):
        return study.cell(metric, model, where)
    row = study.row(metric.removesuffix(P_VALUE), model, where)
    return Cell(row.p_value, "p_value", status=row.status, note=row.note) if row and row.value is not None else Cell()


def pruned(table: Table) -> Table:
    """Drop the columns, and then the rows, that hold nothing."""
    keys, width = table.keys, len(table.columns)
    kept = [i for i in range(width) if i < keys or any(_filled(row.cells[i]) for row in table.rows)]
    rows = [Row([row.cells[i] for i in kept], row.model) for row in table.rows]
    table.columns = [table.columns[i] for i in kept]
    table.rows = [row for row in rows if any(map(_filled, row.cells[keys:]))]
    return table


def _filled(cell: Cell) -> bool:
    return cell.value not in (None, "") or cell.status == "undefined"


def model_table(study: Lookup, title: str, metrics: Sequence[str], sentence: str = "", width: int = 5) -> Table:
    """Return the whole test sample's metrics, a row a model."""
    rows = [Row([Cell(model), *(metric_cell(study, each, model) for each in metrics)], model) for model in study.models]
    columns = [Column("Model"), *(Column(metric_label(each)) for each in metrics)]
    return pruned(Table(title, columns, rows, sentence, width=width))


def slice_name(where: Where) -> str:
    if where.segment_by == ALL:
        return "All test loans" if where.fold == POOLED else f"Fold {where.fold}"
    return f"{where.segment_by}: {where.segment}"


def slice_table(
    study: Lookup,
    title: str,
    measure: str | Callable[[str, Where], Cell],
    slices: Sequence[Where],
    sentence: str = "",
    *,
    beside: str | None = None,
) -> Table:
    """Return one metric, or any cell of a model and a slice, with a row a slice and a column a model.

    `beside` is a metric that no model changes, shown in place of the counts of loans and defaults.
    """
    cell = partial(metric_cell, study, measure) if isinstance(measure, str) else measure
    rows = []
    for where in slices:
        sizes = [Cell(size, "count") for size in study.sizes[where]]
        if beside:
            sizes = [Cell(next(iter(study.values(beside, where).values()), None), METRICS[beside].unit)]
        rows.append(Row([Cell(slice_name(where)), *sizes, *(cell(each, where) for each in study.models)]))
    keys = [Column(text) for text in ("Slice", *([label(beside)] if beside else ["Loans", "Defaults"]))]
    width = 3 if any(len(row.cells[0].text) > LONG_NAME for row in rows) else 4 if beside else 5
    return pruned(Table(title, keys + [Column(each, each) for each in study.models], rows, sentence, len(keys), width))


def record_table(
    title: str,
    records: Sequence[dict[str, Any]],
    columns: dict[str, tuple[str, str]],
    sentence: str = "",
    *,
    bar: str | None = None,
    **layout: int,
) -> Table:
    """Return records under `columns`, which gives each field's label and unit. The field `bar` is also drawn.

    A field may already be a `Cell`.
    """
    longest = 1 if bar == "share" else max((record[bar] or 0 for record in records if bar), default=0)

    def cell(record: dict[str, Any], field: str, unit: str) -> Cell:
        value = record.get(field)
        if isinstance(value, Cell):
            return value
        if isinstance(value, bool):
            return Cell("yes" if value else "no")
        return Cell(value, unit, bar=value / longest if field == bar and value else None)

    by_model = next(iter(columns)) == "model"
    rows = [
        Row([cell(record, field, unit) for field, (_, unit) in columns.items()], record["model"] if by_model else None)
        for record in records
    ]
    header = [Column(text) for text, _ in columns.values()]
    return pruned(Table(title, header, rows, sentence, **{"width": 8} | layout))


def measured(study: Lookup, metric: str, model: str, slices: Sequence[Where]) -> Series:
    """Return a metric over slices, each placed at its position. A slice without a value leaves a gap."""
    cells = [study.cell(metric, model, where) for where in slices]
    y, lower, upper = (np.array([getattr(cell, part) for cell in cells], float) for part in ("value", "lower", "upper"))
    loans = [study.sizes[where][0] for where in slices]
    return Series(model, [] if np.isnan(y).all() else np.arange(len(slices)), y, lower, upper, loans, model, "marked")


def trends(study: Lookup, metric: str, slices: Sequence[Where]) -> list[Series]:
    """Return each model's metric over slices. Only the champion's has intervals, since many would hide the lines."""
    series = (measured(study, metric, model, slices) for model in study.models)
    bare = (each if each.model == study.champion else each._replace(lower=None, upper=None) for each in series)
    return [each for each in bare if len(each.x)]


def interval(study: Lookup, model: str, metrics: Sequence[str], first: int = 0) -> Series:
    """Return a model's metrics as points with intervals, placed from position `first` on."""
    cells = [study.cell(metric, model) for metric in metrics]
    y, lower, upper = ([getattr(cell, part) for cell in cells] for part in ("value", "lower", "upper"))
    return Series(model, range(first, first + len(cells)), y, lower, upper, model=model, style="points")


def contest(study: Lookup, metric: str, margin: float, side: str) -> Chart:
    """Return each model's difference from the champion, beside zero and the margin that promotion needs."""
    models, unit, leader = list(study.values(metric)), METRICS[metric].unit, best(study, metric)
    series = [interval(study, model, [metric], position) for position, model in enumerate(models)]
    series += [level(0, "", len(models)), level(margin, "Margin", len(models))]
    sentence = (
        f"The best is {study.cell(metric, leader or study.champion)}, for {leader}. "
        f"A challenger must reach the margin, {figure(margin, unit)}, with an interval clear of zero."
    )
    x, y = Axis("", categories=models), Axis(f"{label(metric)}; {side} is better", unit)
    return Chart(f"{label(metric)} against the champion", sentence, x, y, series, horizontal=True)


def level(value: float, name: str, categories: int) -> Series:
    """Return a guide at one value, across all of a chart's categories."""
    return Series(name, [-0.5, categories - 0.5], [value, value], style="guide")


def diagonal(name: str, series: Sequence[Series]) -> Series:
    """Return the line on which y equals x, over the range of the series."""
    ends = [pick(pick(each.x) for each in series) for pick in (min, max)] if series else []
    return Series(name, ends, ends, style="guide")


def extremes(values: dict[str, float], unit: str) -> str:
    """Return a phrase about named values, such as 'is lowest for old (0.31) and highest for new (0.39)'."""
    if not values:
        return "cannot be judged on so few defaults"
    low, high = (pick(values, key=lambda name: round(values[name], 10)) for pick in (min, max))
    least, most = figure(values[low], unit), figure(values[high], unit)
    if len(values) == 1:
        return f"is {least} for {low}"
    if least == most:
        return f"is {least} for each"
    return f"is lowest for {low} ({least}) and highest for {high} ({most})"


def best(study: Lookup, metric: str) -> str | None:
    """Return the model with the best value on the whole test sample; of equals, the first."""
    values = study.values(metric)
    pick = max if METRICS[metric].better == "higher" else min
    return pick(values, key=lambda model: round(values[model], 10), default=None)
