"""Files laid out for people, text or workbook: a title above the header, empty rows, a footer."""

import bz2
import csv
import gzip
import io
import lzma
import re
import shlex
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pdbench.config.data import Source
from pdbench.config.loading import detect_encoding
from pdbench.config.section import suggest
from pdbench.data.header import HEAD_ROWS, Wanted
from pdbench.data.numbers import suggested_mark
from pdbench.data.table import EXAMPLES, FOOTER_FIX, Part, Table, flags, to_arrow
from pdbench.errors import InputError, Key
from pdbench.loans import Flags, Ints

Parsed = tuple[dict[int, pa.ChunkedArray], list[Any]]
"""Columns by position, and the rows that have another number of fields than the header."""

SEPARATORS = ",;\t|"
MOST_RAGGED = 1_000  # reading stops after this many
END_ROWS = 5  # searched for a total, which notes may follow
TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|totaal|totale|sum|summe|gesamt\w*)( ?[:(].*)?", re.IGNORECASE)


def _unzip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{path.name} must hold one file, but holds {len(names)}. Unzip it.", ("path",))
        return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _unzip,
    ".zst": pa.input_stream,
}


class Head(NamedTuple):
    """The top of a text file."""

    separator: str
    header: list[str]
    lines: int
    """Those of the title and the header."""
    below: list[list[str]]


class Body(NamedTuple):
    """The rows below the header."""

    cells: dict[int, pa.ChunkedArray]
    """By position: the wanted columns, and the first, where a total has its label."""
    numbers: Ints
    """As a spreadsheet would show them."""
    empty: Flags
    footer_start: float


def read_text(path: Path, wanted: Wanted, options: Source) -> Part:
    """Read delimited text with every column as text, since no reader's guess at types is safe."""
    opened = partial(DECOMPRESSORS.get(path.suffix.lower(), partial(Path.open, mode="rb")), path)
    with opened() as file:
        encoding = options.encoding or detect_encoding(file.read())
    if encoding is None:
        raise InputError(f"{path.name} is not UTF-8, UTF-16 or Windows text. Name its `encoding`.", ("encoding",))
    with io.TextIOWrapper(opened(), encoding) as file:
        head = _text_head(path.name, [line.lstrip("\ufeff") for line in islice(file, HEAD_ROWS)], wanted)

    def parse(columns: Iterable[int]) -> Parsed:
        with opened() as file:
            return _parse(file, encoding, head, sorted(columns))

    positions = wanted.locate(head.header, path.name)
    body = _text_body(path.name, parse, head, positions.values(), options)
    decimal = suggested_mark(head.below, otherwise=None if head.separator == ";" else ".")
    return _part(path.name, head.header, body, positions, decimal, options)


def _text_head(name: str, lines: list[str], wanted: Wanted) -> Head:
    """The separator is the one under which some row holds the wanted names."""
    if lines and "\0" in lines[0]:
        fix = "If it is UTF-16 with no byte-order mark, add `encoding: utf-16-le`."
        raise InputError(f"{name} cannot be read as text. {fix}", ("encoding",))
    records = {each: _records(lines, each) for each in SEPARATORS}
    fits = {each: wanted.find_header(list(records[each].values())) for each in SEPARATORS}
    separator = max(fits, key=lambda each: fits[each][0])
    rows, top = list(records[separator].values()), fits[separator][1]
    if not any(rows):
        raise InputError(f"{name} is empty.", ("path",))
    return Head(separator, rows[top], list(records[separator])[top], rows[top + 1 :])


def _text_body(
    name: str, parse: Callable[[Iterable[int]], Parsed], head: Head, columns: Iterable[int], options: Source
) -> Body:
    width = len(head.header)
    cells, ragged = parse({0, width - 1, *columns})  # an open quote runs on from the last column
    numbers = np.arange(len(cells[0]) + len(ragged)) + head.lines + 1
    numbers = numbers[~np.isin(numbers, [row.number for row in ragged])][: len(cells[0])]
    _refuse_open_quote(name, cells[width - 1], head.separator, width, numbers)
    empty = _empty_rows(cells)
    if empty.any() and len(cells) < width:  # a loan may be blank in just the columns that were read
        empty = _empty_rows(parse(range(width))[0])
    ragged = list(filter(_has_content, ragged))
    end = _footer_start(np.sort([*(row.number for row in ragged), *numbers[~empty][-MOST_RAGGED:]]), options)
    _refuse_ragged(name, [row for row in ragged if row.number < end], head.separator, width)
    return Body(cells, numbers, empty, end)


def read_workbook(path: Path, wanted: Wanted, options: Source) -> Part:
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(path) as workbook:
        if options.sheet and options.sheet not in workbook.sheet_names:
            problem = f"{path.name} has no `sheet` '{options.sheet}'. {suggest(options.sheet, workbook.sheet_names)}"
            raise InputError(problem, ("sheet",))
        names = [options.sheet] if options.sheet else workbook.sheet_names
        sheets = {name: _sheet_rows(workbook.get_sheet_by_name(name, load_merged_cells=False)) for name in names}
    sheet, top = _find_sheet(path.name, sheets, wanted)
    header, rows = list(map(_cell_text, sheets[sheet][top])), sheets[sheet][top + 1 :]
    positions = wanted.locate(header, path.name)
    texts = [[cell for cell in row if isinstance(cell, str)] for row in rows[:HEAD_ROWS]]
    decimal = options.decimal or suggested_mark(texts, otherwise=".")
    cells = {
        at: to_arrow([None if row[at] == "" else row[at] for row in rows], decimal) for at in {0, *positions.values()}
    }
    empty = np.array([all(isinstance(cell, str) and not cell.strip() for cell in row) for row in rows], bool)
    numbers = np.arange(len(rows)) + top + 2
    body = Body(cells, numbers, empty, _footer_start(numbers[~empty], options))
    return _part(path.name, header, body, positions, decimal, options)


def _find_sheet(name: str, sheets: dict[str, list[list[Any]]], wanted: Wanted) -> tuple[str, int]:
    """Return the sheet with the most wanted names, or else the most rows, and the position of its header."""
    heads = {sheet: [list(map(_cell_text, row)) for row in rows[:HEAD_ROWS]] for sheet, rows in sheets.items() if rows}
    found = {sheet: wanted.find_header(head) for sheet, head in heads.items()}
    if not found:
        raise InputError(f"{name} is empty.", ("path",))
    named = {sheet: fit.names for sheet, (fit, _) in found.items()}
    best = max(named, key=lambda sheet: (named[sheet], len(sheets[sheet])))
    if named[best] and len(rivals := [sheet for sheet in named if named[sheet] == named[best]]) > 1:
        problem = f"the sheets {', '.join(map(repr, rivals))} of {name} all hold the named columns."
        raise InputError(f"{problem} Choose one, as in `sheet: {shlex.quote(rivals[0])}`.", ("sheet",))
    return best, found[best][1]


def _sheet_rows(sheet: Any) -> list[list[Any]]:
    """Return the cells, with an error such as #DIV/0! as the text that a CSV export would hold."""
    from python_calamine import CellError

    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row in rows:
        if CellError in map(type, row):
            row[:] = [cell.value if isinstance(cell, CellError) else cell for cell in row]
    return rows


def _records(lines: list[str], separator: str) -> dict[int, list[str]]:
    """Return each record's fields by the number of its last line."""
    reader, records = csv.reader(lines, delimiter=separator), {}
    with suppress(csv.Error):  # under the wrong separator, a wide row is one overlong field
        for fields in reader:
            records[reader.line_num] = fields
    return records


def _cell_text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _parse(file: IO[bytes], encoding: str, head: Head, columns: list[int]) -> Parsed:
    ragged: list[Any] = []
    filled = 0

    def set_aside(row: Any) -> str:
        nonlocal filled
        ragged.append(row)
        filled += _has_content(row)
        return "skip" if filled <= MOST_RAGGED else "error"

    names = [str(at) for at in range(len(head.header))]
    try:
        table = pyarrow.csv.read_csv(
            file,
            # Only on one thread does the reader know a ragged row's number.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=2**22, skip_rows=head.lines, column_names=names, encoding=encoding
            ),
            pyarrow.csv.ParseOptions(
                delimiter=head.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[at] for at in columns],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if filled <= MOST_RAGGED:
            raise
        return {at: pa.chunked_array([], pa.string()) for at in columns}, ragged
    return dict(zip(columns, table.columns, strict=True)), ragged


def _has_content(row: Any) -> bool:
    return bool(row.text.strip(f'{SEPARATORS} "\x1a'))  # old Windows tools end a file with Ctrl-Z


def _refuse_ragged(name: str, ragged: list[Any], separator: str, width: int) -> None:
    if ragged:
        found = ", ".join(f"row {row.number} has {row.actual_columns} ({row.text[:40]!r})" for row in ragged[:EXAMPLES])
        fix = f"Put quotes around values that hold {separator!r}, and complete or remove short rows. {FOOTER_FIX}"
        raise InputError(f"every row of {name} must have the header's {width} fields, but {found}. {fix}", ("path",))


def _refuse_open_quote(name: str, last: pa.ChunkedArray, separator: str, width: int, numbers: Ints) -> None:
    """A quote opened in the last field and never closed swallows the rows below without making any ragged."""
    for row in np.flatnonzero(flags(pc.match_substring(last, "\n"))):
        if any(line.count(separator) == width - 1 > 0 for line in last[row].as_py().splitlines()[1:]):
            problem = f"a quote opened in row {numbers[row]} of {name} takes in the rows below it. Close or remove it."
            raise InputError(problem, ("path",))


def _empty_rows(cells: dict[int, pa.ChunkedArray]) -> Flags:
    empty = np.ones(len(cells[0]), bool)
    for values in cells.values():
        if empty.any():
            empty[empty] = flags(pc.utf8_is_space(values.filter(empty)).fill_null(True))
    return empty


def _footer_start(filled_rows: Ints, options: Source) -> float:
    return filled_rows[-options.footer_rows :].min(initial=2**62) if options.footer_rows else np.inf


def _part(
    name: str, header: list[str], body: Body, positions: dict[str, int], decimal: str | None, options: Source
) -> Part:
    """Return the rows between the header and the footer."""
    cells, kept = body.cells, ~body.empty & (body.numbers < body.footer_start)
    if not kept.all():
        for at in cells:
            cells[at] = cells[at].filter(kept)
    _refuse_labelled_total(name, header, cells, body.numbers[kept])
    changes = {"empty rows skipped": int(body.empty.sum()), "footer rows skipped": options.footer_rows}
    columns = {column: partial(pa.chunked_array, cells[at]) for column, at in positions.items()}
    return Part(name, dict(columns), int(kept.sum()), body.numbers[kept], decimal, changes)


def _refuse_labelled_total(name: str, header: list[str], cells: dict[int, pa.ChunkedArray], numbers: Ints) -> None:
    rows = range(len(numbers))
    for row, (at, values) in product([*rows[-END_ROWS:], *rows[:1]], cells.items()):
        label = values[row].as_py()
        if isinstance(label, str) and TOTAL.fullmatch(label.strip()) and pc.sum(pc.equal(values, label)).as_py() == 1:
            problem = f"row {numbers[row]} of {name} is a total, not a loan: '{header[at]}' holds {label!r}."
            raise InputError(f"{problem} Remove it. {FOOTER_FIX}", ("path",))


def refuse_bare_total(table: Table, columns: Iterable[Any], key: Key = ()) -> None:
    """A last row of sums with no label would pass for a loan. Categories among the converted `columns` are skipped."""
    if table.parts[-1].row_numbers is None:
        return
    for values in (each for each in columns if isinstance(each, np.ndarray)):
        above, last = values[:-1], values[-1]
        if not (above >= last).any() and np.count_nonzero(above > 0) >= 10 and np.isclose(last, np.nansum(above)):
            problem = f"{table.place(table.rows - 1)} holds the total of the rows above it, so it is not a loan."
            raise InputError(f"{problem} Remove it. {FOOTER_FIX}", (*key, "path"))
