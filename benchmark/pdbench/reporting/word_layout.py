"""The widths of a Word table's columns, such that no word and no number is broken.

Text is measured in DejaVu Sans. It is wider than the fonts that readers have, and is what stands in for a missing one.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font

from pdbench.reporting.document import ReportTable

# In points.
TEXT_SIZE = 8
DETAIL_SIZE = 7
PADDING = 7.5
INDENT = 5  # of text, from a number before it
WIDEST_HEADING_WORD = 75
WIDEST_WORD = 120
WIDEST_COLUMN = 300

TWIPS = 20  # to a point
BREAK = "\N{ZERO WIDTH SPACE}"
LONG_NAME = re.compile(r"\w{65,}")
BETWEEN_WORDS = re.compile(f"[ \n{BREAK}]")


def fitting_parts(table: ReportTable, page: int) -> Iterator[tuple[ReportTable, list[int]]]:
    """Yield the table in the fewest parts that fit across a page, each with its columns' widths. All are in twips."""
    room = page / TWIPS
    for width in range(table.width, 0, -1):
        parts = [_breakable(part) for part in replace(table, width=width).parts()]
        needs = [_needs(part) for part in parts]
        if all(least.sum() <= room for least, _ in needs):
            break
    for part, (least, wanted) in zip(parts, needs, strict=True):
        yield part, np.round(TWIPS * _shared(room, least, wanted, part.numeric())).astype(int).tolist()


def in_a_line(text: str) -> str:
    """Let a name that a line of the page might not hold break after its underscores."""
    return LONG_NAME.sub(lambda name: name[0].replace("_", f"_{BREAK}"), text)


def _shared(room: float, least: np.ndarray, wanted: np.ndarray, numeric: list[bool]) -> np.ndarray:
    """Give each column room for its longest word; then fit each interval on one line; then widen the text."""
    widths = least.copy()
    for columns in (np.array(numeric), True):
        lacking = np.maximum(wanted - widths, 0) * columns
        widths += lacking * np.clip((room - widths.sum()) / max(lacking.sum(), 1), 0, 1)
    return room * widths / widths.sum()


def _needs(table: ReportTable) -> tuple[np.ndarray, np.ndarray]:
    """Return the points that each column needs to break no word, and those it needs to wrap no cell."""
    least, wanted = [], []
    for position, column in enumerate(table.columns):
        cells = [row.cells[position] for row in table.rows]
        texts = {(cell.text, TEXT_SIZE) for cell in cells} | {(cell.below, DETAIL_SIZE) for cell in cells}
        longest = max(size * _ems(text) for text, size in texts)
        word = max(size * _ems(word) for text, size in texts for word in BETWEEN_WORDS.split(text))
        heading = TEXT_SIZE * max(_ems(word, bold=True) for word in BETWEEN_WORDS.split(column.label))
        least.append(min(max(heading, word, min(longest / 4, WIDEST_HEADING_WORD)), WIDEST_WORD))
        wanted.append(min(max(longest, TEXT_SIZE * _ems(column.label, bold=True) / 3), WIDEST_COLUMN))
    numeric = np.array(table.numeric())
    margins = PADDING + INDENT * np.append(False, numeric[:-1] & ~numeric[1:])
    return least + margins, wanted + margins


def _breakable(table: ReportTable) -> ReportTable:
    """Let a name that is too long for a column break after its underscores."""

    def broken(text: str, widest: float, bold: bool = False) -> str:
        too_long = "_" in text and any(TEXT_SIZE * _ems(word, bold) > widest for word in text.split(" "))
        return text.replace("_", f"_{BREAK}") if too_long else text

    columns = [each._replace(label=broken(each.label, WIDEST_HEADING_WORD, bold=True)) for each in table.columns]
    rows = []
    for row in table.rows:
        cells = [
            cell._replace(value=broken(cell.value, WIDEST_WORD)) if isinstance(cell.value, str) else cell
            for cell in row.cells
        ]
        rows.append(row._replace(cells=cells))
    return replace(table, columns=columns, rows=rows)


def _ems(text: str, bold: bool = False) -> float:
    return sum(_advance(character, bold) for character in text)


@cache
def _advance(character: str, bold: bool) -> float:
    """Return a character's width in ems. One that the font lacks, as it does Chinese, is taken to be square."""
    font = _font(bold)
    if not font.get_char_index(ord(character)):
        return 1
    return font.load_char(ord(character)).linearHoriAdvance / 2**16 / 100


@cache
def _font(bold: bool) -> FT2Font:
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    font = FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", name)))
    font.set_size(100, 72)
    return font
