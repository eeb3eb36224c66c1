"""Columns as the source holds them, and messages that point at their rows."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.config.data import Data, Source
from pdbench.data.sources.header import Wanted, name_key, unreadable_columns
from pdbench.data.sources.stamps import Hashed
from pdbench.schema.derived import Kinds
from pdbench.schema.findings import Finding
from pdbench.schema.loans import Flags, Ints
from pdbench.schema.provenance import PLAIN_SOURCE, Provenance
from pdbench.support.errors import Advice, InputError, Key, Setting

EXAMPLES = 3
FOOTER_FIX = Advice("If the file ends in a footer, give its number of rows, as in {}.", Setting("footer_rows", 1))


@dataclass
class Part:
    """One file, or a DataFrame."""

    name: str
    columns: dict[str, Callable[[], pa.ChunkedArray]]
    """A column is fetched when it is needed, so that a file with types is never in memory whole."""
    rows: int
    row_numbers: Ints | None = None
    """As a spreadsheet would show them, where a header or empty rows come between."""
    decimal: str | None = "."
    """The decimal mark that the file's text suggests."""
    changes: dict[str, int] = field(default_factory=dict)
    header: Sequence[str] = ()
    labels: dict[str, Callable[[], pa.ChunkedArray]] = field(default_factory=dict)
    """For columns of codes that the file gives labels, each row's label or null."""
    findings: list[Finding] = field(default_factory=list)
    stamp: Hashed | None = None
    provenance: Provenance = PLAIN_SOURCE
    top_rows: Sequence[Sequence[str]] = ()
    """The first rows of a text file or a sheet, with any title and the header."""


class Table:
    """The parts of one source, end to end."""

    def __init__(self, parts: list[Part], wanted: Wanted, options: Source) -> None:
        self.parts = parts
        self.keys = wanted.keys
        self.options = options
        self.provenance = parts[0].provenance
        self.rows = sum(part.rows for part in parts)
        self.names = [name for name in parts[0].columns if all(name in part.columns for part in parts)]
        marks = {part.decimal for part in parts}
        self.decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
        self.changes: dict[str, int] = sum((Counter(part.changes) for part in parts), Counter())
        self.findings = list(dict.fromkeys(finding for part in parts for finding in part.findings))
        self.hidden: Flags | None = None
        """The rows that read as blank in every column."""
        self.left_out: dict[str, Flags] = {}
        """The same rows, by the reason why `where` leaves them out."""
        self.derived: dict[str, Callable[[Table], pa.ChunkedArray]] = {}
        self.operands: set[str] = set()
        """The columns that derived ones are computed from."""
        self.kinds: Kinds = {}
        """What expressions took each column to hold."""
        self.settled_kinds: Kinds = {}
        """The same, as an earlier study settled it."""
        declared = options.special_values if isinstance(options, Data) else {}
        self.special_values = {name_key(name): codes for name, codes in declared.items()}
        self._computed: dict[str, pa.ChunkedArray] = {}

    def hiding(self, rows: Flags | None) -> "Table":
        """Return the same table with just these rows blank, so that nothing in them can stop a run."""
        table = copy.copy(self)
        table.hidden = rows if rows is not None and rows.any() else None
        table._computed = {}
        return table

    @property
    def files(self) -> list[Path]:
        return [part.stamp.path for part in self.parts if part.stamp]

    @property
    def unread(self) -> dict[str, str]:
        """Return why each column is not among `names`, where all were asked for."""
        reasons = {name: "not in every file" for part in self.parts for name in part.columns}
        for part in self.parts:
            reasons |= unreadable_columns(part.header)
        return {name: reason for name, reason in reasons.items() if name not in self.names}

    def hashes(self) -> dict[str, str]:
        """Return the SHA-256 of each file as it was read, by absolute path. One that has changed since is refused."""
        return {str(part.stamp.resolved): part.stamp.sha256() for part in self.parts if part.stamp}

    def column(self, name: str, key: Key | None = None) -> "Column":
        key = self.keys.get(name, ()) if key is None else key
        if name in self.derived:
            return self._derived_column(name, key)
        pieces = [part.columns[name]() for part in self.parts]
        with suppress(pa.ArrowException):
            if not pa.types.is_nested((values := _joined(pieces)).type):
                labels = self._labels(name)
                return Column(name, key, self._shown(values), self, labels and self._shown(labels))
        raise InputError(f"'{name}' must hold numbers, dates or text, but holds {pieces[0].type}. Convert it.", key)

    def _derived_column(self, name: str, key: Key) -> "Column":
        if name not in self._computed:
            self._computed[name] = self._shown(self.derived[name](self))
        computed = copy.copy(self)  # how the file writes numbers and blanks says nothing about a result
        computed.options = self.options.changed(missing_values=[], decimal=".")
        computed.decimal = "."
        return Column(name, key, self._computed[name], computed)

    def _shown(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if self.hidden is None:
            return values
        return values.take(pa.array(np.arange(self.rows), mask=self.hidden))

    def _labels(self, name: str) -> pa.ChunkedArray | None:
        if not any(name in part.labels for part in self.parts):
            return None
        unlabelled = partial(pa.nulls, type=pa.string())
        pieces = (part.labels[name]().chunks if name in part.labels else [unlabelled(part.rows)] for part in self.parts)
        return pa.chunked_array([chunk for piece in pieces for chunk in piece], pa.string())

    def release(self, name: str) -> None:
        """Free a column that will not be asked for again."""
        if name in self.derived or name in self.operands:
            return
        for part in self.parts:
            del part.columns[name]

    def place(self, row: int) -> str:
        for part in self.parts:
            if row < part.rows:
                break
            row -= part.rows
        number = row + 1 if part.row_numbers is None else part.row_numbers[row]
        return f"row {number}" + (f" of {part.name}" if len(self.parts) > 1 else "")


@dataclass(frozen=True)
class Column:
    name: str
    key: Key
    values: pa.ChunkedArray
    table: Table
    labels: pa.ChunkedArray | None = None
    """Each row's value label or null, where the file gives labels to its codes."""

    @property
    def is_text(self) -> bool:
        return self.values.type in (pa.string(), pa.large_string())

    @property
    def has_date_type(self) -> bool:
        return bool(pa.types.is_timestamp(self.values.type) or pa.types.is_date(self.values.type))

    def decoded(self) -> "Column":
        """Return the column with a categorical's values written out."""
        if not pa.types.is_dictionary(self.values.type):
            return self
        return replace(self, values=self.values.cast(self.values.type.value_type))

    def count(self, change: str, changed: Flags) -> None:
        """Record that some values were read as something other than what was written."""
        if count := int(np.count_nonzero(changed)):
            self.table.changes[f"{self.name}: {change}"] = count

    def examples(self, wrong: Flags) -> str:
        rows = np.flatnonzero(wrong)[:1000]
        first_of_each: dict[str, int] = {}
        for row, value in zip(rows.tolist(), self.values.take(rows).to_pylist(), strict=True):
            first_of_each.setdefault(_shown(value), row)
        shown = list(first_of_each.values()) if len(first_of_each) > 1 else rows.tolist()
        return ", ".join(f"{self._example(row)} in {self.table.place(row)}" for row in shown[:EXAMPLES])

    def _example(self, row: int) -> str:
        label = None if self.labels is None else self.labels[row].as_py()
        return _shown(self.values[row].as_py()) + (f" labelled {_shown(label)}" if label else "")

    def refuse(self, wrong: Flags, expected: str, fix: str | Advice) -> NoReturn:
        count = int(np.count_nonzero(wrong))
        found = f"{count:,} of {len(wrong):,} values {'does' if count == 1 else 'do'} not ({self.examples(wrong)})"
        if count == 1 and wrong[-1] and self.table.parts[-1].row_numbers is not None:
            fix = fix + " " + FOOTER_FIX
        raise InputError(f"'{self.name}' must {expected}, but {found}. " + fix, self.key)

    def ask(self, unsure: Flags, doubt: str, answers: Advice) -> NoReturn:
        """Stop where two readings fit. `answers` names the setting that chooses each."""
        raise InputError(f"{doubt} ({self.examples(unsure)})" + answers, self.key)

    def require(self, right: Flags, expected: str, fix: str | Advice) -> None:
        if not right.all():
            self.refuse(~right, expected, fix)


def distinct(values: pa.ChunkedArray) -> tuple[Ints, pa.Array]:
    """Return each row's code, -1 for null, and the distinct values, so that each is converted only once."""
    encoded = pc.dictionary_encode(values).combine_chunks()
    return encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy(), encoded.dictionary


def by_row(of_distinct: Any, codes: Ints, null: Any) -> Any:
    """Spread one result for each distinct value back over the rows."""
    return np.append(of_distinct, np.array([null], np.asarray(of_distinct).dtype))[codes]


def flags(values: pa.Array | pa.ChunkedArray) -> Flags:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def cast_texts(texts: pa.Array | pa.ChunkedArray, kind: pa.DataType) -> Any:
    """Raise `ArrowInvalid` unless every text is of that kind. A cast that fails is slow, so a few are tried first."""
    texts.slice(0, 100).cast(kind)
    return texts.cast(kind)


def to_arrow(cells: Any, decimal: str | None = None) -> pa.ChunkedArray:
    """Return a Series or a list of cells as one type: text, where its cells are of several."""
    if not _is_mixed(cells):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            if not isinstance((values := pa.array(cells, from_pandas=True)).type, pa.BaseExtensionType):
                return pa.chunked_array(values if isinstance(values, pa.ChunkedArray) else [values])

    def text(cell: Any) -> str:
        if isinstance(cell, float | Decimal):
            return (f"{cell:f}" if isinstance(cell, Decimal) else str(cell)).replace(".", decimal or ".")
        return str(cell)

    texts = (None if pd.isna(cell) is True else text(cell) for cell in cells)
    return pa.chunked_array([pa.array(texts, pa.string())])


def _is_mixed(cells: Any) -> bool:
    """Times of several zones count too: Arrow would move them all to the first one's."""
    kind = pd.api.types.infer_dtype(cells)
    if kind in ("datetime", "date"):
        zones = {str(cell.tzinfo) for cell in cells if isinstance(cell, datetime) and cell is not pd.NaT}
        return len(zones) > 1
    return kind in ("mixed", "mixed-integer")


def frame_part(frame: pd.DataFrame, wanted: Wanted, options: Source) -> Part:
    """Return the DataFrame's columns and named index levels, by position and without touching it."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    width = frame.shape[1]
    name = "the DataFrame"

    def fetch(at: int) -> pa.ChunkedArray:
        cells = frame.iloc[:, at] if at < width else frame.index.get_level_values(levels[at - width]).to_series()
        if isinstance(cells.dtype, pd.CategoricalDtype):
            codes = cells.cat.codes.to_numpy()
            categories = to_arrow(cells.cat.categories.to_series()).combine_chunks()
            return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, categories, mask=codes < 0)])
        return to_arrow(cells, options.decimal)

    header = [str(each) for each in (*frame.columns, *levels)]
    columns = {column: partial(fetch, at) for column, at in wanted.locate(header, name).items()}
    return Part(name, dict(columns), len(frame), header=header)


def _joined(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    tables = [pa.table({"column": _plain(piece)}) for piece in pieces]
    try:
        values = pa.concat_tables(tables, promote_options="permissive")["column"]
    except pa.ArrowException:  # one file holds as text what another holds as numbers
        values = pa.concat_tables(table.cast(pa.schema({"column": pa.string()})) for table in tables)["column"]
    return values.cast(pa.string()) if pa.types.is_null(values.type) else values


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the values in a type that every later step takes."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        return to_arrow(values.to_pandas())
    if pa.types.is_decimal(kind):
        return _from_decimals(values)
    if pa.types.is_dictionary(kind) and pa.types.is_decimal(kind.value_type):
        return pc.dictionary_encode(_from_decimals(values.cast(kind.value_type)))
    if pa.types.is_dictionary(kind) and values.num_chunks > 1:  # together they may have more levels than each
        return values.cast(pa.dictionary(pa.int32(), kind.value_type))
    return values.cast(pa.string()) if kind in (pa.string_view(), pa.binary(), pa.large_binary()) else values


def _from_decimals(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return whole numbers exactly, as integers or else as digits, and others as the nearest floats."""
    try:
        whole = values.cast(pa.decimal256(76, 0))
    except pa.ArrowInvalid:  # through text, which rounds as a CSV file of the same numbers would
        return values.cast(pa.string()).cast(pa.float64())
    with suppress(pa.ArrowInvalid):
        return whole.cast(pa.int64())
    return whole.cast(pa.string())


def _shown(value: Any) -> str:
    if value is None:
        return "nothing"
    return repr(value[:60]) if isinstance(value, str) else f"{value!s:.60}"
