"""The sheet of a workbook that holds the loans."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pdbench.config.data import Source
from pdbench.data.sources.decimal_marks import suggested_mark
from pdbench.data.sources.extents import Extent, measure_sheets
from pdbench.data.sources.header import HEAD_ROWS, Wanted, choose_sheet, named_sheets, require_header
from pdbench.data.sources.rows import Body, footer_start, rows_of_loans
from pdbench.data.sources.table import Part, to_arrow
from pdbench.schema.findings import SHEET_NOT_SEARCHED, Finding
from pdbench.support.errors import Advice, InputError, Setting


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    top: int
    """The position of the header."""
    changes: dict[str, int]


def read_workbook(path: Path, wanted: Wanted, options: Source) -> Part:
    from python_calamine import CalamineWorkbook

    extents = measure_sheets(path)
    with CalamineWorkbook.from_path(path) as workbook:
        names = named_sheets(path.name, workbook.sheet_names, options.sheet)
        too_large = {name: extents[name] for name in names if name in extents and extents[name].too_large}
        try:
            sheet = _find_sheet(path.name, workbook, [name for name in names if name not in too_large], wanted)
            header = _texts(sheet.rows[sheet.top])
            positions = wanted.locate(header, path.name)
        except InputError:
            _refuse_larger(path.name, too_large, Extent())  # the loans may be on one of them
            raise
    _refuse_larger(path.name, too_large, extents.get(sheet.name, Extent()))
    part = _loans(path.name, sheet, header, positions, options)
    part.changes |= sheet.changes
    part.top_rows = [_texts(row) for row in sheet.rows[:HEAD_ROWS]]
    for name in too_large:
        message = f"The sheet '{name}' has a far cell, so it was not searched. The loans are those of '{sheet.name}'."
        part.findings.append(Finding(SHEET_NOT_SEARCHED, message, severity="note"))
    return part


def _refuse_larger(file: str, too_large: dict[str, Extent], chosen: Extent) -> None:
    """A sheet that cannot be loaded is passed over only for one that has more values."""
    for name, extent in too_large.items():
        if extent.values >= chosen.values:
            fix = Advice(" If the loans are on another, name it as {}.", Setting("sheet"))
            raise InputError(extent.refusal(f"the sheet '{name}' of {file}") + fix, ("path",))


def _find_sheet(file: str, workbook: Any, names: list[str], wanted: Wanted) -> Sheet:
    """Only the likeliest sheet so far is kept in memory."""
    fits: dict[str, tuple[int, int]] = {}
    for name in names:
        loaded = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if head := [_texts(row) for row in _rows(loaded, HEAD_ROWS)]:
            header = wanted.find_header(head)
            last_row, _ = loaded.end
            fits[name] = header.names, last_row
            if name == max(fits, key=fits.__getitem__):
                best = loaded, head, header
    if not fits:
        raise InputError(f"{file} is empty.", ("path",))
    name = choose_sheet(file, fits)
    loaded, head, header = best
    top, changes = require_header(file, head, header.row)
    return Sheet(name, _rows(loaded), top, changes)


def _loans(file: str, sheet: Sheet, header: list[str], positions: dict[str, int], options: Source) -> Part:
    rows = sheet.rows[sheet.top + 1 :]
    texts = [[cell for cell in row if isinstance(cell, str)] for row in rows[:HEAD_ROWS]]
    decimal = options.decimal or suggested_mark(texts, otherwise=".")
    cells = {
        at: to_arrow([None if row[at] == "" else row[at] for row in rows], decimal) for at in {0, *positions.values()}
    }
    empty = np.array([all(isinstance(cell, str) and not cell.strip() for cell in row) for row in rows], bool)
    numbers = np.arange(len(rows)) + sheet.top + 2
    body = Body(cells, numbers, empty, footer_start(numbers[~empty], options))
    return rows_of_loans(file, header, body, positions, decimal, options)


def _rows(sheet: Any, most: int | None = None) -> list[list[Any]]:
    """Return the cells, with an error such as #DIV/0! as the text that a CSV export would hold."""
    from python_calamine import CellError

    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    for row in rows:
        if CellError in map(type, row):
            row[:] = [cell.value if isinstance(cell, CellError) else cell for cell in row]
    return rows


def _texts(row: list[Any]) -> list[str]:
    if row.count("") == len(row):
        return []
    return [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
