"""Text with commas, semicolons, tabs or bars between its values."""

import csv
import io
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pdbench.config import limits
from pdbench.config.data import Source
from pdbench.data.sources.decimal_marks import suggested_mark
from pdbench.data.sources.header import HEAD_ROWS, Wanted, require_header, usual_width
from pdbench.data.sources.rows import Body, footer_start, rows_of_loans
from pdbench.data.sources.table import EXAMPLES, FOOTER_FIX, Part, flags
from pdbench.data.sources.unpacking import survey_text, unpacked
from pdbench.schema.loans import Flags, Ints
from pdbench.support.errors import InputError

SEPARATORS = ",;\t|"
MOST_RAGGED = 1_000  # reading stops after this many


class Head(NamedTuple):
    """The top of a text file."""

    separator: str
    header: list[str]
    lines: int
    """Those of the title and the header."""
    below: list[list[str]]
    changes: dict[str, int]
    title: list[list[str]]
    spare_fields: int = 0
    """The separators that end each row but not the header. `header` ends in as many blanks."""


class Parsed(NamedTuple):
    cells: dict[int, pa.ChunkedArray]
    """By the column's position."""
    ragged: list[Any]
    """The rows that have content, and another number of fields than the header."""
    skipped: list[int]
    """The numbers of all rows with another number of fields."""


def read_text(path: Path, wanted: Wanted, options: Source) -> Part:
    """Read delimited text with every column as text, since no reader's guess at types is safe."""
    text = survey_text(path, options.encoding)
    with io.TextIOWrapper(unpacked(path), text.encoding) as file:
        head = _text_head(path.name, _first_lines(file), wanted)
    text.lines.check(path.name, len(head.header))

    def parse(columns: Iterable[int]) -> Parsed:
        with unpacked(path) as file:
            return _parse(file, text.encoding, head, sorted(columns))

    positions = wanted.locate(head.header, path.name)
    body = _text_body(path.name, parse, head, positions.values(), options)
    decimal = suggested_mark(head.below, otherwise=None if head.separator == ";" else ".")
    header = head.header[: len(head.header) - head.spare_fields]
    part = rows_of_loans(path.name, header, body, positions, decimal, options)
    part.changes |= head.changes
    part.findings += text.findings
    part.top_rows = [*head.title, header, *head.below]
    return part


def _first_lines(file: IO[str]) -> list[str]:
    lines: list[str] = []
    length = 0
    while len(lines) < HEAD_ROWS and length < limits.LINE_BYTES and (line := file.readline()):
        lines.append(line.lstrip("\ufeff"))
        length += len(line)
    return lines


def _text_head(name: str, lines: list[str], wanted: Wanted) -> Head:
    """The separator is the one under which some row holds the wanted names or, failing that, the likeliest header."""
    records = {each: _records(lines, each) for each in SEPARATORS}
    tables = {each: list(records[each].values()) for each in SEPARATORS}
    if max(len(row) for rows in tables.values() for row in [[], *rows]) > limits.COLUMNS:
        raise InputError(f"{name} has a row over the limit of {limits.COLUMNS:,} fields.", ("path",))
    widths = {each: usual_width(tables[each]) for each in SEPARATORS}
    headers = {each: wanted.find_header(tables[each]) for each in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: (headers[each].names, widths[each] > 1, headers[each]))
    rows = tables[separator]
    found = headers[separator]
    if not any(line.strip(f"{SEPARATORS} \n") for line in lines):
        raise InputError(f"{name} is empty, at least in its first {HEAD_ROWS} rows.", ("path",))
    if not found.names and not found.full_width:
        _refuse_fixed_width(name, lines, separated=widths[separator] > 1)
    top, changes = require_header(name, rows, found.row)
    head = Head(separator, rows[top], list(records[separator])[top], rows[top + 1 :], changes, rows[:top])
    return _as_wide_as_its_rows(head)


def _refuse_fixed_width(name: str, lines: list[str], *, separated: bool) -> None:
    """Columns are lined up with spaces or, where nothing separates them, parted by one or packed into equal lines."""
    filled = [line.rstrip("\n") for line in lines if line.strip()]
    spaced = sum(("  " if separated else " ") in line.strip() for line in filled) > len(filled) / 2
    packed = not separated and len(filled) > 2 and len(set(map(len, filled))) == 1
    if spaced or packed:
        problem = f"{name} looks fixed-width or space-separated: no header has commas, semicolons, tabs or bars."
        raise InputError(f"{problem} Export it as CSV, with a first row that names each column.", ("path",))


def _as_wide_as_its_rows(head: Head) -> Head:
    """Some programs end each row with a separator but not the header, and some the header alone."""
    header = head.header
    width = usual_width(head.below)
    spare = width - len(header)
    if spare > 0 and not any("".join(row[-spare:]).strip() for row in head.below if len(row) == width):
        return head._replace(header=header + [""] * spare, spare_fields=spare)
    if spare < 0 < width and not "".join(header[width:]).strip():
        return head._replace(header=header[:width])
    return head


def _text_body(
    name: str, parse: Callable[[Iterable[int]], Parsed], head: Head, columns: Iterable[int], options: Source
) -> Body:
    width = len(head.header)
    spare = range(width - head.spare_fields, width)
    cells, ragged, skipped = parse({0, width - 1, *spare, *columns})  # an open quote runs on from the last column
    numbers = np.arange(len(cells[0]) + len(skipped)) + head.lines + 1
    numbers = numbers[~np.isin(numbers, skipped)][: len(cells[0])]
    _refuse_open_quote(name, cells[width - 1], head.separator, width, numbers)
    if spare and not (blank := _empty_rows([cells[at] for at in spare])).all():
        problem = f"row {numbers[blank.argmin()]} of {name} has a value beyond the header's {spare.start} fields."
        raise InputError(f"{problem} Name that column, or put quotes around values with a separator.", ("path",))
    empty = _empty_rows([*cells.values()])
    if empty.any() and len(cells) < width:  # a loan may be blank in just the columns that were read
        empty = _empty_rows([*parse(range(width)).cells.values()])
    end = footer_start(np.sort([*(row.number for row in ragged), *numbers[~empty][-MOST_RAGGED:]]), options)
    _refuse_ragged(name, [row for row in ragged if row.number < end], head.separator, width)
    return Body(cells, numbers, empty, end)


def _records(lines: list[str], separator: str) -> dict[int, list[str]]:
    """Return each record's fields by the number of its last line."""
    reader = csv.reader(lines, delimiter=separator)
    records = {}
    with suppress(csv.Error):  # under the wrong separator, a wide row is one overlong field
        for fields in reader:
            records[reader.line_num] = fields
    return records


def _parse(file: IO[bytes], encoding: str, head: Head, columns: list[int]) -> Parsed:
    ragged: list[Any] = []
    skipped: list[int] = []

    def set_aside(row: Any) -> str:
        skipped.append(row.number)
        if _has_content(row):
            ragged.append(row)
        return "skip" if len(ragged) <= MOST_RAGGED else "error"

    names = [str(at) for at in range(len(head.header))]
    try:
        table = pyarrow.csv.read_csv(
            file,
            # Only on one thread does the reader know a ragged row's number.
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=limits.LINE_BYTES,
                skip_rows=head.lines,
                column_names=names,
                encoding=encoding,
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
        if len(ragged) <= MOST_RAGGED:
            raise
        return Parsed({at: pa.chunked_array([], pa.string()) for at in columns}, ragged, skipped)
    return Parsed(dict(zip(columns, table.columns, strict=True)), ragged, skipped)


def _has_content(row: Any) -> bool:
    return bool(row.text.strip(f'{SEPARATORS} "\x1a'))  # old Windows tools end a file with Ctrl-Z


def _refuse_ragged(name: str, ragged: list[Any], separator: str, width: int) -> None:
    if ragged:
        found = ", ".join(f"row {row.number} has {row.actual_columns} ({row.text[:40]!r})" for row in ragged[:EXAMPLES])
        problem = f"every row of {name} must have the header's {width} fields, but {found}."
        fix = f"Put quotes around values that hold {separator!r}, and complete or remove short rows."
        raise InputError(f"{problem} {fix} " + FOOTER_FIX, ("path",))


def _refuse_open_quote(name: str, last: pa.ChunkedArray, separator: str, width: int, numbers: Ints) -> None:
    """A quote opened in the last field and never closed swallows the rows below without making any ragged."""
    for row in np.flatnonzero(flags(pc.match_substring(last, "\n"))):
        if any(line.count(separator) == width - 1 > 0 for line in last[row].as_py().splitlines()[1:]):
            problem = f"a quote opened in row {numbers[row]} of {name} takes in the rows below it. Close or remove it."
            raise InputError(problem, ("path",))


def _empty_rows(columns: list[pa.ChunkedArray]) -> Flags:
    empty = np.ones(len(columns[0]), bool)
    for values in columns:
        if empty.any():
            empty[empty] = flags(pc.utf8_is_space(values.filter(empty)).fill_null(True))
    return empty
