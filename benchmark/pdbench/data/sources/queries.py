"""A query's result, in an order and with a hash that the order of its rows cannot change."""

import hashlib
import re
from collections import Counter
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from pdbench.config.data import Source
from pdbench.config.database import Sql
from pdbench.data.sources.cells import ResultColumn
from pdbench.data.sources.connections import QUERY_KEY, read_only
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.table import Part
from pdbench.schema.provenance import Provenance
from pdbench.support.errors import InputError

NAME = "the query's result"
QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/|"(?P<name>(?:[^"]|"")*)\"""", re.DOTALL)
BATCH_CELLS = 500_000


def read_query(sql: Sql, wanted: Wanted, options: Source) -> Part:
    """Return the rows sorted by the first column, then by the second, and so on. The hash is of every column."""
    columns = _fetch(sql, wanted, options)
    header = list(columns)
    positions = wanted.locate(header, NAME)
    by_position = pa.table(list(columns.values()), names=[str(at) for at in range(len(header))])
    order = pc.sort_indices(by_position, [(name, "ascending") for name in by_position.column_names])
    del by_position
    digest = hashlib.sha256()
    kept = {}
    for at, name in enumerate(header):
        values = _in_order(columns.pop(name), order)
        digest.update(f"{name!r} {values.type} {_hash(values)}\n".encode())
        if at in positions.values():
            kept[at] = values
    fetchers = {name: partial(pa.chunked_array, [kept[at]]) for name, at in positions.items()}
    return Part(NAME, dict(fetchers), len(order), header=header, provenance=Provenance(digest.hexdigest()))


def _with_strict_names(query: str) -> str:
    """SQLite takes a misspelt "name" for a text, but refuses a misspelt `name`."""

    def requoted(token: re.Match[str]) -> str:
        if token["name"] is None:
            return token[0]
        return "`" + token["name"].replace('""', '"').replace("`", "``") + "`"

    return QUOTED.sub(requoted, query)


def _fetch(sql: Sql, wanted: Wanted, options: Source) -> dict[str, pa.ChunkedArray]:
    rows = 0
    with read_only(sql) as connection:
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        query = _with_strict_names(sql.query) if connection.dialect.name == "sqlite" else sql.query
        with streaming.exec_driver_sql(query) as result:
            if not result.returns_rows:
                raise InputError("returns no table. Give one query that selects the loans.", QUERY_KEY)
            header = list(result.keys())
            _refuse_twins(header)
            wanted.locate(header, NAME)  # before the long wait
            columns = {name: ResultColumn(options.decimal or ".") for name in header}
            while batch := result.fetchmany(BATCH_CELLS // len(header)):
                rows += len(batch)
                for column, cells in zip(columns.values(), zip(*batch, strict=True), strict=True):
                    column.add(cells)
    if not rows:
        raise InputError("returns no rows. Check its conditions, and that this is the right database.", QUERY_KEY)
    return {name: column.finish() for name, column in columns.items()}


def _refuse_twins(header: list[str]) -> None:
    if twins := [name for name, times in Counter(header).items() if times > 1]:
        problem = f"returns more than one column called {', '.join(map(repr, twins))}."
        raise InputError(f"{problem} Select each once, or rename all but one with `as`.", QUERY_KEY)


def _in_order(values: pa.ChunkedArray, order: pa.Array) -> pa.Array:
    if values.type == pa.string() and values.nbytes >= 2**31:
        values = values.cast(pa.large_string())
    return values.combine_chunks().take(order)


def _hash(values: pa.Array) -> str:
    """Hash the values alone: what Arrow stores beneath a null is not defined."""
    digest = hashlib.sha256(values.is_null().to_numpy(zero_copy_only=False).tobytes())
    present = values.drop_null()
    if values.type not in (pa.string(), pa.large_string()):
        digest.update(present.to_numpy(zero_copy_only=False).tobytes())
    elif len(present):
        lengths = pc.binary_length(present).to_numpy()
        digest.update(lengths.tobytes())
        digest.update(memoryview(present.buffers()[2] or b"")[: lengths.sum()])
    return digest.hexdigest()
