"""The document as a workbook: its text, a sheet for each table and chart, and the run folder's own tables."""

import datetime
import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from pdbench.evidence import ALL, POOLED
from pdbench.reporting import palette
from pdbench.reporting.document import (
    FILLS,
    Axis,
    Bullets,
    Cell,
    Chart,
    Document,
    Listing,
    Paragraph,
    Section,
    Table,
    Verdicts,
)
from pdbench.reporting.formatting import STYLES, day, printable
from pdbench.reporting.lookup import records

ROWS_A_SHEET, MOST_METRIC_ROWS = 1_000_000, 50_000
HEADER_ROW, WIDEST_COLUMN, PAGE_WIDTH = 3, 90, 130
TEXT = {"text_wrap": True, "valign": "top", "align": "left"}
HEADING = {"bold": True, "font_color": palette.COLOURS[0], "font_size": 13}
HEADER = TEXT | {"bold": True, "bg_color": "#e8ebf1", "bottom": 1}
NUMBER_FORMATS = {unit: style.excel for unit, style in STYLES.items()} | {"date": "yyyy-mm-dd"}


def render(document: Document, tables: dict[str, pd.DataFrame]) -> bytes:
    """Return the `.xlsx`. Numbers are unrounded; text is never a formula or a link."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        created = datetime.datetime.fromisoformat(document.created).replace(tzinfo=None)
        workbook.set_properties({"title": printable(document.title), "created": created})
        book = _Book(workbook)
        book.text(document)
        for block in document.find((Table, Chart)):
            header, rows = _table_grid(block) if isinstance(block, Table) else _chart_grid(block)
            book.grid(f"{block.caption[0]}{block.number} {block.title}", block.caption, block.sentence, header, rows)
        for name, whole in tables.items():
            table = _worth_reading(whole) if name == "metrics" else whole
            sentence = f"The run folder's {name} table, for every model and fold."
            if cut := len(whole) - len(table):
                sentence += f" {cut:,} thin or undefined rows of a segment within one fold are only in metrics.parquet."
            for part, start in enumerate(range(0, len(table), ROWS_A_SHEET)):
                rows = records(table[start : start + ROWS_A_SHEET])
                title = f"All {name} {part + 1 if part else ''}"
                book.grid(title, title, sentence, list(table), rows)
    return content.getvalue()


def _worth_reading(metrics: pd.DataFrame) -> pd.DataFrame:
    """Drop a large study's unjudged crossings of fold and segment, which would be most of the workbook's cells."""
    if len(metrics) <= MOST_METRIC_ROWS:
        return metrics
    return metrics[(metrics["status"] == "ok") | (metrics["fold"] == POOLED) | (metrics["segment_by"] == ALL)]


Grid = tuple[list[str], Iterable[Sequence[Cell]]]


def _table_grid(table: Table) -> Grid:
    """Give the ends of intervals, and remarks, columns of their own beside the estimates that have them."""
    columns: list[tuple[str, list[Cell]]] = []
    for position, column in enumerate(table.columns):
        cells = [row.cells[position] for row in table.rows]
        beside = {
            "lower": [Cell(cell.lower, cell.unit) for cell in cells],
            "upper": [Cell(cell.upper, cell.unit) for cell in cells],
            "note": [Cell(_remark(cell)) for cell in cells],
        }
        columns.append((column.label, cells))
        columns += [(f"{column.label}, {name}", more) for name, more in beside.items() if _any_value(more)]
    return [label for label, _ in columns], zip(*(cells for _, cells in columns), strict=True)


def _remark(cell: Cell) -> str | None:
    return "; ".join(filter(None, [cell.light, cell.detail, cell.footnote])) or None


def _any_value(cells: Iterable[Cell]) -> bool:
    return any(cell.value is not None for cell in cells)


def _chart_grid(chart: Chart) -> Grid:
    rows = []
    for series in chart.series:
        parts = [(series.x, chart.x), *((part, chart.y) for part in series[2:5]), (series.n, Axis("", "count"))]
        for point in range(len(series.x)):
            cells = (Cell() if part is None else _on_axis(part[point], axis) for part, axis in parts)
            rows.append([Cell(series.label or "reference"), *cells])
    header = ["Series", chart.x.label or "Name", chart.y.label or "Value", "Lower", "Upper", "Loans"]
    kept = [position for position in range(len(header)) if _any_value(row[position] for row in rows)]
    return [header[position] for position in kept], ([row[position] for position in kept] for row in rows)


def _on_axis(value: float | None, axis: Axis) -> Cell:
    if value is None or np.isnan(value):
        return Cell()
    if axis.categories:
        return Cell(axis.categories[int(value)] if value == int(value) else None)
    return Cell(day(value) if axis.unit == "date" else float(value), axis.unit)


def _lines(document: Document) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from [(document.title, HEADING | {"font_size": 16}), (document.subtitle, {})]
    for block in document.find((Section, Verdicts, Bullets, Paragraph, Listing, Table, Chart)):
        match block:
            case Section() if not block.interactive:
                yield from [("", {}), (block.title, HEADING)]
            case Verdicts():
                for decision in block.decisions:
                    yield f"{decision.use}: {decision.outcome}. {decision.headline}", {"bold": True}
                    yield from ((reason, {"indent": 1}) for reason in decision.reasons)
            case Bullets() | Listing():
                yield block.title, {"bold": True}
                items = block.items if isinstance(block, Bullets) else block.text.splitlines()
                yield from ((item, {"indent": 1}) for item in items)
            case Paragraph():
                yield block.text, {}
            case Table() | Chart():
                yield f"{block.caption}. {block.sentence}", {"font_color": palette.MUTED}


class _Book:
    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook
        self.style = cache(lambda **look: workbook.add_format({key: value for key, value in look.items() if value}))
        self.cell_style = cache(
            lambda unit, tone: self.style(num_format=NUMBER_FORMATS[unit], bg_color=FILLS.get(tone))
        )
        self.summary, self.contents = (workbook.add_worksheet(name) for name in ("Summary", "Contents"))
        for sheet in (self.summary, self.contents):
            sheet.set_column(0, 0, PAGE_WIDTH)
            sheet.hide_gridlines(2)

    def text(self, document: Document) -> None:
        for row, (line, look) in enumerate(_lines(document)):
            self.summary.write_string(row, 0, _text(line), self.style(**TEXT | look))
            self.summary.set_row(row, _height(line, PAGE_WIDTH, look.get("font_size", 11)))

    def grid(self, name: str, title: str, sentence: str, header: list[str], rows: Iterable[Sequence[Any]]) -> None:
        """Add a sheet of rows, which hold cells or plain values."""
        sheet = self.workbook.add_worksheet(" ".join(re.findall(r"[\w,.()-]+", name, re.ASCII))[:31].strip())
        place = len(self.workbook.worksheets()) - 3
        self.contents.write_url(place, 0, f"internal:'{sheet.name}'!A1", string=_text(title))
        sheet.write_string(0, 0, _text(title), self.style(**HEADING))
        sheet.write_string(1, 0, _text(sentence), self.style(font_color=palette.MUTED))
        widths, sides, row = [14] * len(header), ["right"] * len(header), HEADER_ROW
        for row, cells in enumerate(rows, HEADER_ROW + 1):
            for column, cell in enumerate(cells):
                value, style = (
                    (cell.value, self.cell_style(cell.unit, cell.tone)) if type(cell) is Cell else (cell, None)
                )
                if isinstance(value, str):
                    sheet.write_string(row, column, _text(value), style)
                    widths[column], sides[column] = max(widths[column], len(value) + 2), "left"
                elif type(value) in (int, float):  # `write` would take twice as long to find that out
                    sheet.write_number(row, column, value, style)
                elif value is not None:
                    sheet.write(row, column, value, style)
        for column, (label, width, side) in enumerate(zip(header, widths, sides, strict=True)):
            sheet.write_string(HEADER_ROW, column, _text(label), self.style(**HEADER | {"align": side}))
            sheet.set_column(column, column, min(width, WIDEST_COLUMN))
        sheet.set_row(HEADER_ROW, max(map(_height, header, widths)) + 15)  # a line more, for the filter's buttons
        sheet.freeze_panes(HEADER_ROW + 1, 0)
        sheet.autofilter(HEADER_ROW, 0, row, len(header) - 1)


def _height(text: str, width: int, size: int = 11) -> float:
    """Return the points that wrapped text needs, since not every spreadsheet fits its rows on opening."""
    return 1.4 * size * max(len(textwrap.wrap(text, (width - 1) * 11 // size)), 1)


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    # xlsxwriter copies text between these tags into the file as XML.
    return printable(text) + " " * (text.startswith("<r>") and text.endswith("</r>"))
