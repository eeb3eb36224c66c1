"""How far each sheet of a workbook reaches, found without loading it: a loaded sheet holds its empty cells too."""

import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

from pdbench.config import limits
from pdbench.data.sources.unpacking import check_unpacked_size
from pdbench.support.errors import InputError

FILLED_CELL = re.compile(rb""" r=["']([A-Z]+)\d+["'][^>/]*+>(?!</)""")
LAST_FILLED_CELL = re.compile(rb"""(?s).* r=["'][A-Z]+(\d+)["'][^>/]*+>(?!</)""")
ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([ /][^>]*|)>")
XLS_DIMENSIONS = re.compile(rb"(?s)\0\x02\x0e\0..\0\0(..[\0\x01]\0.\0.[\0\x01])\0\0")
XLS_CELL_BYTES = 6  # at the least
XLSB_ROW = 0
XLSB_FILLED_CELLS = range(2, 12)


@dataclass
class Extent:
    rows: int = 0
    columns: int = 0
    values: int = 0

    def reach(self, row: int, column: int, values: int = 1) -> None:
        self.rows = max(self.rows, row)
        self.columns = max(self.columns, column)
        self.values += values

    @property
    def too_large(self) -> bool:
        return self.rows * self.columns > max(limits.SHEET_CELLS, limits.SHEET_CELLS_PER_VALUE * self.values)

    def refusal(self, sheet: str) -> str:
        return (
            f"{sheet} reaches row {self.rows:,} and column {self.columns:,} with at most {self.values:,} values, "
            "which is over the limit for empty cells. Delete the far cells, which Ctrl+End finds."
        )


def measure_sheets(path: Path) -> dict[str, Extent]:
    """Return the extents of an .xlsx file's sheets. Other workbooks are refused whole if any sheet is too large."""
    if not zipfile.is_zipfile(path):
        _refuse_any(path, _xls_extents(path.read_bytes()))
        return {}
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(entry.file_size for entry in archive.infolist()))
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            return {sheet: _xlsx_extent(archive.open(name)) for sheet, name in _xlsx_sheets(archive).items()}
        extents = [_xlsb_extent(archive.read(name)) for name in names if re.fullmatch(r"xl/worksheets/\w+\.bin", name)]
        if "content.xml" in names:
            extents += _ods_extents(archive.open("content.xml"))
    _refuse_any(path, extents)
    return {}


def _refuse_any(path: Path, extents: list[Extent]) -> None:
    for extent in extents:
        if extent.too_large:
            raise InputError(extent.refusal(f"a sheet of {path.name}"), ("path",))


def _whole_cells(file: IO[bytes]) -> Iterator[bytes]:
    """Yield XML in pieces that end with a closing tag, so that no opening tag is cut or is last."""
    rest = b""
    with file:
        while block := file.read(limits.LINE_BYTES):
            block = rest + block
            closing = block.rfind(b"</")
            end = closing + 2 if closing >= 0 else block.rfind(b">") + 1
            rest = block[end:]
            yield block[:end]


def _xlsx_sheets(archive: zipfile.ZipFile) -> dict[str, str]:
    """Return each sheet's file in the archive."""
    files = {PurePosixPath(name).name.lower(): name for name in archive.namelist() if "sheets/" in name.lower()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): files.get(PurePosixPath(link.get("Target", "")).name.lower()) for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        sheet.get("name", ""): file
        for sheet in sheets
        for attribute, link in sheet.items()
        if attribute.endswith("}id") and (file := targets.get(link))
    }


def _xlsx_extent(file: IO[bytes]) -> Extent:
    extent = Extent()
    for piece in _whole_cells(file):
        if last := LAST_FILLED_CELL.match(piece):
            columns = FILLED_CELL.findall(piece)
            extent.reach(int(last[1]), max(map(_column_number, set(columns))), len(columns))
    return extent


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _ods_extents(file: IO[bytes]) -> list[Extent]:
    """A row or a cell may stand for many. It counts as one value, since that is all that the file spends on it."""
    extents = [Extent()]
    row = 0
    column = 0
    for piece in _whole_cells(file):
        for tag, attributes in ODS_TAG.findall(piece):
            repeated = re.search(rb'-repeated="(\d+)"', attributes)
            times = int(repeated[1]) if repeated else 1
            if tag == b"table":
                extents.append(Extent())
                row = 0
            elif tag == b"table-row":
                row += times
                column = 0
            else:
                column += times
                if b"value-type=" in attributes:
                    extents[-1].reach(row, column)
    return extents


def _xls_extents(content: bytes) -> list[Extent]:
    """Each sheet has a record of its last row, first column and last column, but none of its number of values."""
    records = (struct.unpack("<IHH", record) for record in XLS_DIMENSIONS.findall(content))
    return [Extent(rows, columns, len(content) // XLS_CELL_BYTES) for rows, _, columns in records]


def _xlsb_extent(content: bytes) -> Extent:
    """Each record is its kind, its length and its body. That of a row or a cell starts with its position."""
    extent = Extent()
    row = 0
    at = 0
    while at < len(content):
        kind, at = _varint(content, at)
        length, at = _varint(content, at)
        position = int.from_bytes(content[at : at + 4], "little") + 1
        if kind == XLSB_ROW:
            row = position
        elif kind in XLSB_FILLED_CELLS:
            extent.reach(row, position)
        at += length
    return extent


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """Return a number written seven bits a byte, and where it ends."""
    number = 0
    place = 1
    while True:
        continues, digit = divmod(content[at], 128)
        number += digit * place
        place *= 128
        at += 1
        if not continues:
            return number, at
