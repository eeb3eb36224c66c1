"""From a path, a folder, a glob or a DataFrame to a `Table`."""

import glob
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from pdbench.config.data import Source
from pdbench.config.database import Sql
from pdbench.data.sources.delimited import read_text
from pdbench.data.sources.delta import DeltaVersion, is_delta_table, read_delta
from pdbench.data.sources.formats import recognise_file, refuse_logged_tables
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.packages import PACKAGES, read_package
from pdbench.data.sources.r_files import read_r
from pdbench.data.sources.stamps import Stamp
from pdbench.data.sources.table import Part, Table, frame_part
from pdbench.data.sources.unpacking import DECOMPRESSORS
from pdbench.data.sources.workbooks import read_workbook
from pdbench.support.errors import Advice, InputError, Key, Setting
from pdbench.support.files import sha256

PARQUET = (".parquet", ".pq")
R_FILES = (".rds", ".rda", ".rdata")
WORKING_FILES = {*R_FILES, ".sav", ".zsav", ".por", ".dta"}
"""An analyst's own, which lie beside an extract as often as they are part of it."""
UNREADABLE_FIX = Advice(
    "Check that it is whole, that its name ends as its format does and, for text, its {} and quotes.",
    Setting("encoding"),
)


def read_table(source: Path | pd.DataFrame | Sql, wanted: Wanted, options: Source, key: Key = ("data",)) -> Table:
    """Return the wanted columns. `key` is the section of the config that `options` came from."""
    if not isinstance(source, pd.DataFrame | str | os.PathLike | Sql):
        raise InputError(
            f"expected a pandas DataFrame or a path, but found a {type(source).__name__}. Convert it.", key
        )
    try:
        if isinstance(source, pd.DataFrame):
            parts = [frame_part(source, wanted, options)]
        elif isinstance(source, Sql):
            from pdbench.data.sources.queries import read_query

            parts = [read_query(source, wanted, options)]
        elif is_delta_table(Path(source)):
            parts = [read_delta(Path(source), wanted)]
        else:
            files = list_files(Path(source))
            refuse_logged_tables([path for path in files if _suffix(path) in PARQUET])
            parts = [_read_file(path, wanted, options) for path in files]
    except InputError as error:
        if error.key and error.key[0] in Source.model_fields:
            raise InputError(error.advice, (*key, *error.key)) from None
        raise
    table = Table(parts, wanted, options)
    if not table.rows:
        raise InputError(f"{parts[0].name} has a header but no rows.", (*key, "path"))
    return table


def list_files(source: Path) -> list[Path]:
    """Return the file or Delta table itself, a glob's matches, or the data files below a folder, in order of name."""
    if source.is_file() or is_delta_table(source):
        return [source]
    if source.is_dir():
        shown = [
            path for path in source.rglob("*") if not any(part[0] in "._~" for part in path.relative_to(source).parts)
        ]
        found = [path for path in shown if _suffix(path) in DATA_ENDINGS]
        found = found or [path for path in shown if _suffix(path) == ".txt"]  # beside data, such a file is a note
        _refuse_copies(source, found)
    else:
        fixed = next(folder for folder in source.absolute().parents if folder.is_dir())  # may itself hold [ or *
        pattern = str(source.absolute().relative_to(fixed))
        found = [fixed / name for name in glob.glob(pattern, root_dir=fixed, recursive=True)]  # noqa: PTH207
    if files := sorted(path for path in found if path.is_file()):
        return files
    raise InputError(f"no data file was found at {source}. A path in a config is relative to it.", ("path",))


def _refuse_copies(folder: Path, files: list[Path]) -> None:
    """Ask about a folder that may hold the same loans twice, in two formats."""
    files = sorted(filter(Path.is_file, files))
    working = [path for path in files if _suffix(path) in WORKING_FILES]
    others = [path for path in files if _suffix(path) not in WORKING_FILES]
    by_stem: dict[Path, list[Path]] = {}
    for path in files:
        by_stem.setdefault(_without_endings(path), []).append(path)
    for alike in ([*others[:1], *working[:1]], *by_stem.values()):
        if len(alike) > 1:
            problem = f"{alike[0].name} and {alike[1].name} in {folder} may hold the same loans."
            fix = Advice(" Name the files to read, as in {}.", Setting("path", f"{folder.name}/*{alike[0].suffix}"))
            raise InputError(problem + fix, ("path",))


def _without_endings(path: Path) -> Path:
    while path.suffix.lower() in {*DATA_ENDINGS, ".txt", ".gzip"}:
        path = path.with_suffix("")
    return path


def hash_files(files: list[Path]) -> dict[str, str]:
    """Return the SHA-256 of each file or Delta table, by absolute path."""
    return {str(path.resolve()): DeltaVersion(path).sha256() if path.is_dir() else sha256(path) for path in files}


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gzip")).suffix  # pandas suggests the name loans.parquet.gzip


def _read_file(path: Path, wanted: Wanted, options: Source) -> Part:
    # A partitioned export keeps some columns in its folder names, as in year=2020/.
    folders = [unquote(name).split("=", 1) for name in path.parent.parts if "=" in name]
    reader = READERS.get(_suffix(path), read_text)
    in_path = Wanted(wanted.keys, wanted.keys).locate([name for name, _ in folders], path.name)
    stamp = _explained(path, Stamp, path)
    part = _guarded(stamp, reader, path, replace(wanted, optional={*wanted.optional, *in_path}), options)
    part.stamp = stamp
    part.columns = {name: partial(_guarded, stamp, fetch) for name, fetch in part.columns.items()}
    for name, at in in_path.items():
        _, value = folders[at]
        level = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
        part.columns.setdefault(name, partial(pa.chunked_array, [pa.repeat(level, part.rows)]))
    return part


def _guarded(stamp: Stamp, read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return _explained(stamp.path, read, *arguments)
    finally:
        stamp.check()  # a file that changed is the cause of whatever else went wrong


def _explained(path: Path, read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own family of errors for a damaged file
        problem = f"{path.name} cannot be read: {str(error).rstrip('.'):.200}. "
        what, _ = recognise_file(path)
        if what:
            fix = f"It starts as {what} does. Check that it is whole, and that its name ends as its format does."
            raise InputError(problem + fix, ("path",)) from None
        raise InputError(problem + UNREADABLE_FIX, ("path",)) from None


def _read_parquet(path: Path, wanted: Wanted, options: Source) -> Part:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.names
        metadata = file.metadata
        int96 = {column.path for column in file.schema if column.physical_type == "INT96"}

    def fetch(at: int) -> pa.ChunkedArray:
        # Spark and Hive store instants in UTC as INT96. In nanoseconds, 9999-12-31 would wrap around to 1816.
        with pq.ParquetFile(path, metadata=metadata, coerce_int96_timestamp_unit="us") as file:
            values = file.read([names[at]], use_threads=False).column(0)
        return values.cast(pa.timestamp("us", "UTC")) if names[at] in int96 else values

    columns = {name: partial(fetch, at) for name, at in wanted.locate(names, path.name).items()}
    return Part(path.name, dict(columns), metadata.num_rows, header=names)


def _read_feather(path: Path, wanted: Wanted, options: Source) -> Part:
    def read(columns: list[int]) -> pa.Table:
        with pa.ipc.open_file(path, options=pa.ipc.IpcReadOptions(included_fields=columns)) as file:
            return file.read_all()

    with pa.ipc.open_file(path) as file:
        names = file.schema.names
    positions = wanted.locate(names, path.name)
    columns = {name: partial(lambda at: read([at]).column(0), at) for name, at in positions.items()}
    return Part(path.name, dict(columns), read([0]).num_rows, header=names)


READERS: dict[str, Callable[[Path, Wanted, Source], Part]] = {
    **dict.fromkeys(PARQUET, _read_parquet),
    **dict.fromkeys((".feather", ".ftr", ".arrow"), _read_feather),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys(PACKAGES, read_package),
    **dict.fromkeys(R_FILES, read_r),
}
DATA_ENDINGS = {*READERS, *DECOMPRESSORS, ".csv", ".tsv"}
