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
    ReportSection,
    ReportTable,
    Verdicts,
)
from pdbench.reporting.formatting import STYLES, day, printable
from pdbench.reporting.sheet_rows import with_rows

ROWS_A_SHEET = 1_000_000  # Excel holds 1,048,576
HEADER_ROW = 3
NARROWEST_COLUMN = 14  # characters, like the next two
WIDEST_COLUMN = 90
PAGE_WIDTH = 95
TEXT = {"text_wrap": True, "valign": "top", "align": "left"}
HEADING = {"bold": True, "font_color": palette.NAVY, "font_size": 13}
HEADER = TEXT | {"bold": True, "bg_color": "#e8ebf1", "bottom": 1}
NUMBER_FORMATS = {unit: style.excel for unit, style in STYLES.items()} | {"date": "yyyy-mm-dd"}

Columns = Iterable[tuple[str, Sequence[Cell]]]
"""Each column's heading, and its cells."""


def render(document: Document, tables: dict[str, pd.DataFrame]) -> bytes:
    """Return the `.xlsx`. Numbers are unrounded; text is never a formula or a link."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        created = datetime.datetime.fromisoformat(document.created).replace(tzinfo=None)
        workbook.set_properties({"title": printable(document.title), "created": created})
        book = _Book(workbook)
        book.text(document)
        for block in document.find((ReportTable, Chart)):
            columns = _table_columns(block) if isinstance(block, ReportTable) else _chart_columns(block)
            initial = "F" if isinstance(block, Chart) else "T"
            book.sheet(f"{initial}{block.number} {block.title}", block.caption, block.sentence, columns)
        for name, table in tables.items():
            for part, start in enumerate(range(0, len(table), ROWS_A_SHEET)):
                rows = table[start : start + ROWS_A_SHEET]
                title = f"All {name} {part + 1}" if part else f"All {name}"
                sentence = f"Rows {start + 1:,} to {start + len(rows):,} of the {len(table):,} in the run folder."
                book.long_sheet(title, sentence, rows)
    return with_rows(content.getvalue(), book.long_tables, HEADER_ROW + 1)


def _table_columns(table: ReportTable) -> Columns:
    """Give the ends of intervals, and remarks, columns of their own beside the estimates that have them."""
    for position, column in enumerate(table.columns):
        cells = [row.cells[position] for row in table.rows]
        beside = {
            "lower": [Cell(cell.lower, cell.unit) for cell in cells],
            "upper": [Cell(cell.upper, cell.unit) for cell in cells],
            "note": [Cell(_remark(cell)) for cell in cells],
        }
        yield column.label, cells
        yield from ((f"{column.label}, {name}", more) for name, more in beside.items() if _any_value(more))


def _remark(cell: Cell) -> str | None:
    return "; ".join(filter(None, [cell.light, cell.detail, cell.footnote])) or None


def _any_value(cells: Iterable[Cell]) -> bool:
    return any(cell.value is not None for cell in cells)


def _chart_columns(chart: Chart) -> Columns:
    """Give each point a row."""
    yield "Series", [Cell(series.label or "Zero line") for series in chart.series for _ in series.x]
    for label, part, axis in (
        (chart.x.label or "Name", "x", chart.x),
        (chart.y.label or "Value", "y", chart.y),
        ("Lower", "lower", chart.y),
        ("Upper", "upper", chart.y),
        ("Loans", "n", Axis("", "count")),
    ):
        cells = []
        for series in chart.series:
            values = getattr(series, part)
            cells += [Cell()] * len(series.x) if values is None else [_on_axis(value, axis) for value in values]
        if _any_value(cells):
            yield label, cells


def _on_axis(value: float, axis: Axis) -> Cell:
    if np.isnan(value):
        return Cell()
    if axis.categories:
        return Cell(axis.categories[int(value)] if value == int(value) else None)
    return Cell(day(value) if axis.unit == "date" else float(value), axis.unit)


def _lines(document: Document) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from [(document.title, HEADING | {"font_size": 16}), (document.subtitle, {})]
    for block in document.find((ReportSection, Verdicts, Bullets, Paragraph, Listing, ReportTable, Chart)):
        match block:
            case ReportSection() if not block.interactive:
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
            case ReportTable() | Chart():
                yield f"{block.caption}. {block.sentence}", {"font_color": palette.MUTED}


class _Book:
    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook
        self.style = cache(lambda **look: workbook.add_format({key: value for key, value in look.items() if value}))
        self.cell_style = cache(
            lambda unit, tone: self.style(num_format=NUMBER_FORMATS[unit], bg_color=FILLS.get(tone))
        )
        self.summary = workbook.add_worksheet("Summary")
        self.contents = workbook.add_worksheet("Contents")
        self.listed = 0
        self.long_tables: dict[int, pd.DataFrame] = {}
        for sheet in (self.summary, self.contents):
            sheet.set_column(0, 0, PAGE_WIDTH)
            sheet.hide_gridlines(2)
            sheet.set_landscape()

    def text(self, document: Document) -> None:
        for row, (line, look) in enumerate(_lines(document)):
            self.summary.write_string(row, 0, _text(line), self.style(**TEXT | look))
            self.summary.set_row(row, _height(line, PAGE_WIDTH, look.get("font_size", 11)))

    def sheet(self, name: str, title: str, sentence: str, columns: Columns) -> None:
        sheet = self._titled(name, title, sentence)
        longest = {}
        for position, (label, cells) in enumerate(columns):
            longest[position, label] = self._column(sheet, position, cells)
        self._head(sheet, longest, len(cells))

    def long_sheet(self, title: str, sentence: str, table: pd.DataFrame) -> None:
        """Write all but the rows, which are added to the finished workbook."""
        self.long_tables[len(self.workbook.worksheets())] = table
        longest = {(position, label): _longest_text(table[label]) for position, label in enumerate(table)}
        self._head(self._titled(title, title, sentence), longest, len(table))

    def _titled(self, name: str, title: str, sentence: str) -> Any:
        sheet = self.workbook.add_worksheet(" ".join(re.findall(r"[\w,.()-]+", name, re.ASCII))[:31].strip())
        self.contents.write_url(self.listed, 0, f"internal:'{sheet.get_name()}'!A1", string=_text(title))
        self.listed += 1
        sheet.write_string(0, 0, _text(title), self.style(**HEADING))
        sheet.write_string(1, 0, _text(sentence), self.style(font_color=palette.MUTED))
        return sheet

    def _head(self, sheet: Any, longest: dict[tuple[int, str], int], rows: int) -> None:
        """Write the headings, given the longest text in each column."""
        heights = [self._heading(sheet, column, label, length) for (column, label), length in longest.items()]
        sheet.set_row(HEADER_ROW, max(heights) + 15)  # a line more, for the filter's buttons
        sheet.freeze_panes(HEADER_ROW + 1, 0)
        sheet.autofilter(HEADER_ROW, 0, HEADER_ROW + rows, len(heights) - 1)
        sheet.repeat_rows(HEADER_ROW)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)

    def _column(self, sheet: Any, column: int, cells: Sequence[Cell]) -> int:
        """Write a column's cells, and return the length of its longest text."""
        longest = 0
        for row, cell in enumerate(cells, HEADER_ROW + 1):
            value = cell.value
            style = self.cell_style(cell.unit, cell.tone)
            if isinstance(value, str):
                sheet.write_string(row, column, _text(value), style)
                longest = max(longest, len(value))
            elif type(value) in (int, float):  # `write` would take twice as long to find that out
                sheet.write_number(row, column, value, style)
            elif value is not None:
                sheet.write(row, column, value, style)
        return longest

    def _heading(self, sheet: Any, column: int, label: str, longest: int) -> float:
        """Write a heading, set its column's width, and return the height that it needs."""
        heading = round(1.2 * max(map(len, label.split(" "))))  # in bold, with no word broken
        width = min(max(longest + 2, heading + 2, NARROWEST_COLUMN), WIDEST_COLUMN)
        side = "left" if longest else "right"
        sheet.write_string(HEADER_ROW, column, _text(label), self.style(**HEADER | {"align": side}))
        sheet.set_column(column, column, width)
        return _height(label, width)


def _longest_text(column: pd.Series) -> int:
    return 0 if column.dtype.kind in "biuf" else max((len(str(each)) for each in column.dropna().unique()), default=0)


def _height(text: str, width: int, size: int = 11) -> float:
    """Return the points that wrapped text needs, since not every spreadsheet fits its rows on opening."""
    return 1.4 * size * max(len(textwrap.wrap(text, (width - 1) * 11 // size)), 1)


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    # xlsxwriter copies text between these tags into the file as XML.
    return printable(text) + " " * (text.startswith("<r>") and text.endswith("</r>"))
