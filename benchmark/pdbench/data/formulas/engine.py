"""A DuckDB that can only compute: no files, no network, no extensions, and no way to change that."""

import json
import os
import re
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa

Node = dict[str, Any]
"""A node of DuckDB's parse tree."""

SEALED = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "2GB",
    "threads": 1,
    "preserve_insertion_order": True,
}
# The machine's own zone and calendar must not reach a result. A build of DuckDB that knows no zones lacks these.
SETTINGS = {"TimeZone": "UTC", "Calendar": "gregorian"}
_POSITIVE = "CASE WHEN x > 0 THEN x END"
# Every number is a DOUBLE, so that no result depends on whether a file happens to hold only whole ones.
# These stand in for DuckDB's own, which take integers or stop at the first value outside their domain.
MACROS = {
    "ln": f"(x) AS system.main.ln({_POSITIVE})",
    "log": f"(x) AS system.main.log10({_POSITIVE})",
    "log10": f"(x) AS system.main.log10({_POSITIVE})",
    "log2": f"(x) AS system.main.log2({_POSITIVE})",
    "sqrt": "(x) AS system.main.sqrt(CASE WHEN x >= 0 THEN x END)",
    "/": '(x, y) AS system.main."/"(x, nullif(y, 0))',
    "%": '(x, y) AS system.main."%"(x, nullif(y, 0))',
    "mod": "(x, y) AS x % y",
    "//": "(x, y) AS trunc(x / y)",
    "make_date": "(y, m, d) AS system.main.make_date(y::BIGINT, m::BIGINT, d::BIGINT)",
    "to_days": "(x) AS system.main.to_days(x::INTEGER)",
    "to_months": "(x) AS system.main.to_months(x::INTEGER)",
    "to_years": "(x) AS system.main.to_years(x::INTEGER)",
}


def connect() -> duckdb.DuckDBPyConnection:
    """Return a connection of the caller's own, since a served model is called from several threads."""
    return _database(os.getpid()).cursor()


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """A forked process opens its own."""
    database = duckdb.connect(config=dict(SEALED))  # type: ignore[arg-type]
    known = {name for (name,) in database.execute("SELECT name FROM duckdb_settings()").fetchall()}
    for name in SETTINGS.keys() & known:
        database.execute(f"SET GLOBAL {name} = '{SETTINGS[name]}'")
    for name, definition in MACROS.items():
        database.execute(f'CREATE MACRO "{name}"{definition}')
    database.execute("SET lock_configuration = true")
    return database


def parse(query: str) -> Node:
    """Return the parse tree, or DuckDB's account of the error. Nothing is run."""
    return json.loads(_call("json_serialize_sql", query))


def to_sql(expression: Node) -> str:
    tree = parse("SELECT 1")
    tree["statements"][0]["node"]["select_list"] = [expression]
    return _call("json_deserialize_sql", json.dumps(tree)).removeprefix("SELECT ")


def words_of(text: str) -> list[str]:
    """Return the first word or sign of each token, in lower case."""
    written = text.encode()  # DuckDB counts bytes
    starts = (re.match(rb"\w+|.?", written[start:]) for start, _ in duckdb.tokenize(text))
    return [start[0].decode(errors="replace").lower() for start in starts if start]


def type_of(sql: str, columns: pa.Table) -> str:
    with connect() as connection:
        return str(connection.from_arrow(columns.slice(0, 0)).project(f"{sql} AS result").types[0])


def compute(sql: str, columns: pa.Table) -> pa.ChunkedArray:
    """Return one value for each row, in their order."""
    with connect() as connection:
        return connection.from_arrow(columns).project(f"{sql} AS result").to_arrow_table().column(0)


def _call(function: str, text: str) -> str:
    with connect() as connection:
        [(answer,)] = connection.execute(f"SELECT {function}(?::VARCHAR)", [text]).fetchall()
    return str(answer)
