"""A long table's rows as worksheet XML, made a column at a time: ten times faster than writing each cell."""

import io
import re
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter.utility import xl_rowcol_to_cell

from pdbench.reporting.formatting import printable

LONGEST_TEXT = 32_767  # Excel's limit
ROWS_AT_ONCE = 20_000
BLANK = "<c/>"


def with_rows(workbook: bytes, tables: dict[int, pd.DataFrame], first_row: int) -> bytes:
    """Return the workbook with a table below the headings of each of these sheets. Sheets and rows count from 0."""
    by_file = {f"xl/worksheets/sheet{number + 1}.xml": table for number, table in tables.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as given, zipfile.ZipFile(content, "w") as written:
        for entry in given.infolist():
            part = given.read(entry)
            if entry.filename in by_file:
                part = _filled(part, by_file[entry.filename], first_row)
            written.writestr(entry, part, compresslevel=1)
    return content.getvalue()


def _filled(sheet: bytes, table: pd.DataFrame, first_row: int) -> bytes:
    corner = xl_rowcol_to_cell(first_row + len(table) - 1, table.shape[1] - 1)
    sheet = re.sub(rb'<dimension ref="[^"]*"', f'<dimension ref="A1:{corner}"'.encode(), sheet, count=1)
    head, end, tail = sheet.partition(b"</sheetData>")
    rows = (_rows(table[at : at + ROWS_AT_ONCE], first_row + at) for at in range(0, len(table), ROWS_AT_ONCE))
    return b"".join([head, *rows, end, tail])


def _rows(table: pd.DataFrame, first_row: int) -> bytes:
    numbers = pc.cast(pa.array(np.arange(len(table)) + first_row + 1), pa.string())
    cells = (_cells(column) for _, column in table.items())
    rows = _joined('<row r="', numbers, '">', *cells, "</row>")
    return "".join(rows.to_pylist()).encode()


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "iuf":
        values = column.to_numpy()
        cells = _joined("<c><v>", pc.cast(pa.array(values), pa.string()), "</v></c>")
        return pc.if_else(np.isnan(values), BLANK, pc.if_else(np.isinf(values), '<c t="e"><v>#DIV/0!</v></c>', cells))
    codes, labels = pd.factorize(column)
    return pa.array([BLANK, *map(_label_cell, labels)], pa.string()).take(codes + 1)


def _label_cell(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return f'<c t="b"><v>{int(value)}</v></c>'
    text = printable(str(value))[:LONGEST_TEXT]
    text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", text)  # which a spreadsheet would read as a character's code
    spaces = ' xml:space="preserve"' * (text != text.strip())
    return f'<c t="inlineStr"><is><t{spaces}>{escape(text)}</t></is></c>'


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
