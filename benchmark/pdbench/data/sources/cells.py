"""From a driver's batches of Python values to a column whose type does not depend on how the rows were batched."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

ARROW_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    datetime.date: pa.date32(),
    datetime.datetime: pa.timestamp("us"),
    datetime.timedelta: pa.duration("us"),
}
NUMBERS = {int, float, Decimal}
WHOLE = r"^-?\d+(\.0*)?$"
TOO_LONG_FOR_A_FLOAT = r"^-?\d{16,}$"


class ResultColumn:
    """One column of a result. What Arrow cannot hold exactly waits as text until every row has been seen."""

    def __init__(self, decimal_mark: str) -> None:
        self._mark = decimal_mark
        self._kinds: set[type] = set()
        self._batches: list[pa.Array] = []

    def add(self, cells: Sequence[Any]) -> None:
        kinds = set(map(type, cells)) - {NoneType}
        self._kinds |= kinds
        if kind := _arrow_type(cells, kinds):
            with suppress(OverflowError):
                self._batches.append(pa.array(cells, kind))
                return
        self._batches.append(self._texts(cells))

    def finish(self) -> pa.ChunkedArray:
        """Return the column, and let go of its batches."""
        batches, self._batches = self._batches, []
        types = {batch.type for batch in batches} - {pa.null()}
        if len(types) > 1:
            batches = [each if each.type == pa.string() else self._texts(each.to_pylist()) for each in batches]
        kind = types.pop() if len(types) == 1 else pa.string()
        values = pa.chunked_array([batch.cast(kind) for batch in batches], kind)
        if kind == pa.string() and self._kinds and self._kinds <= NUMBERS:
            values = self._numbers(values)
        return pc.add(values, 0.0) if values.type == pa.float64() else values  # -0.0 sorts as 0.0, so it must be that

    def _numbers(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return whole numbers exactly, as integers or else as digits, and others as the nearest floats."""
        plain = pc.replace_substring(texts, self._mark, ".")
        if pc.all(pc.match_substring_regex(plain, WHOLE)).as_py():
            digits = pc.replace_substring_regex(plain, r"\.0*$", "")
            with suppress(pa.ArrowInvalid):
                return digits.cast(pa.int64())
            return digits
        if int in self._kinds and pc.any(pc.match_substring_regex(plain, TOO_LONG_FOR_A_FLOAT)).as_py():
            return texts
        return plain.cast(pa.float64())

    def _texts(self, cells: Sequence[Any]) -> pa.Array:
        return pa.array([None if cell is None else self._text(cell) for cell in cells], pa.string())

    def _text(self, cell: Any) -> str:
        if isinstance(cell, float | Decimal):
            return format(cell, "f" if isinstance(cell, Decimal) else "").replace(".", self._mark)
        if isinstance(cell, bytes | bytearray | memoryview):
            return cell.hex()
        if isinstance(cell, datetime.datetime) and cell.tzinfo:
            return str(cell.astimezone(datetime.UTC))
        return str(cell)


def _arrow_type(cells: Sequence[Any], kinds: set[type]) -> pa.DataType | None:
    """Return the type that holds these cells, if one does. An instant is in UTC, whatever the connection's zone."""
    if len(kinds) != 1:
        return None if kinds else pa.null()
    (kind,) = kinds
    if kind is datetime.datetime:
        zoned = {cell.tzinfo is not None for cell in cells if cell is not None}
        if True in zoned:
            return None if False in zoned else pa.timestamp("us", "UTC")
    return ARROW_TYPES.get(kind)
