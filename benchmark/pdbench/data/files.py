"""From a path, a folder, a glob or a DataFrame to a `Table`."""

import glob
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config.data import Source
from pdbench.data.header import Wanted
from pdbench.data.sheets import DECOMPRESSORS, read_text, read_workbook
from pdbench.data.table import Part, Table, frame_part, to_arrow
from pdbench.errors import InputError, Key
from pdbench.run_folder import sha256

SAS_EPOCH = np.datetime64("1960-01-01", "s")
SAS_DATETIME = re.compile(r"DATETIME|DATEAMPM|DT[A-Z]|MDYAMPM|NLDATM|(B|E|IS)8601D[TNZ]")
SAS_DATE = re.compile(r"DATE|DDMMYY|MMDDYY|MMYY|MONYY|YY[MQ]|NLDATE|EURDFD[DE]|(WEEK|WORD)DAT|JULIAN|(B|E|IS)8601DA")


def read_table(source: Path | pd.DataFrame, wanted: Wanted, options: Source, key: Key = ("data",)) -> Table:
    """Return the wanted columns. `key` is the section of the config that `options` came from."""
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        raise InputError(
            f"expected a pandas DataFrame or a path, but found a {type(source).__name__}. Convert it.", key
        )
    try:
        if isinstance(source, pd.DataFrame):
            files, parts = [], [frame_part(source, wanted, options)]
        else:
            files = list_files(Path(source))
            parts = [_read_file(path, wanted, options) for path in files]
    except InputError as error:
        own = bool(error.key) and error.key[0] in Source.model_fields
        raise InputError(error.problem, (*key, *error.key) if own else error.key) from None
    table = Table(parts, files, wanted, options)
    if not table.rows:
        raise InputError(f"{parts[0].name} has a header but no rows.", (*key, "path"))
    return table


def list_files(source: Path) -> list[Path]:
    """Return the file itself, a glob's matches, or the data files in and below a folder, in order of name."""
    if source.is_file():
        return [source]
    if source.is_dir():
        known = {*READERS, *DECOMPRESSORS, ".csv", ".tsv"}
        shown = [
            path for path in source.rglob("*") if not any(part[0] in "._~" for part in path.relative_to(source).parts)
        ]
        found = [path for path in shown if _suffix(path) in known]
        found = found or [path for path in shown if _suffix(path) == ".txt"]  # beside data, such a file is a note
    else:
        fixed = next(folder for folder in source.absolute().parents if folder.is_dir())  # may itself hold [ or *
        pattern = str(source.absolute().relative_to(fixed))
        found = [fixed / name for name in glob.glob(pattern, root_dir=fixed, recursive=True)]  # noqa: PTH207
    if files := sorted(path for path in found if path.is_file()):
        return files
    raise InputError(f"no data file was found at {source}. A path in a config is relative to it.", ("path",))


def hash_files(files: list[Path]) -> dict[str, str]:
    """Return the SHA-256 of each file, by absolute path."""
    return {str(path.resolve()): sha256(path) for path in files}


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gzip")).suffix  # pandas suggests the name loans.parquet.gzip


def _read_file(path: Path, wanted: Wanted, options: Source) -> Part:
    # A partitioned export keeps some columns in its folder names, as in year=2020/.
    folders = [unquote(name).split("=", 1) for name in path.parent.parts if "=" in name]
    reader = READERS.get(_suffix(path), read_text)
    in_path = Wanted(wanted.keys, wanted.keys).locate([name for name, _ in folders], path.name)
    part = _guarded(path, reader, path, Wanted(wanted.keys, {*wanted.optional, *in_path}), options)
    for name, at in in_path.items():
        level = pa.scalar(None if folders[at][1] == "__HIVE_DEFAULT_PARTITION__" else folders[at][1], pa.string())
        part.columns.setdefault(name, partial(pa.chunked_array, [pa.repeat(level, part.rows)]))
    return part


def _guarded(path: Path, read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own family of errors for a damaged file
        fix = "Check that it is whole, that its name ends as its format does and, for text, its `encoding` and quotes."
        raise InputError(f"{path.name} cannot be read: {str(error).rstrip('.'):.200}. {fix}", ("path",)) from None


def _read_parquet(path: Path, wanted: Wanted, options: Source) -> Part:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        names, metadata = file.schema_arrow.names, file.metadata

    def fetch(at: int) -> pa.ChunkedArray:
        with pq.ParquetFile(path, metadata=metadata) as file:
            return file.read([names[at]], use_threads=False).column(0)

    positions = wanted.locate(names, path.name)
    return Part(
        path.name, {name: partial(_guarded, path, fetch, at) for name, at in positions.items()}, metadata.num_rows
    )


def _read_feather(path: Path, wanted: Wanted, options: Source) -> Part:
    def read(columns: list[int]) -> pa.Table:
        with pa.ipc.open_file(path, options=pa.ipc.IpcReadOptions(included_fields=columns)) as file:
            return file.read_all()

    with pa.ipc.open_file(path) as file:
        positions = wanted.locate(file.schema.names, path.name)
    columns = {name: partial(_guarded, path, lambda at: read([at]).column(0), at) for name, at in positions.items()}
    return Part(path.name, dict(columns), read([0]).num_rows)


def _read_sas(path: Path, wanted: Wanted, options: Source) -> Part:
    import pyreadstat

    reader = (
        pyreadstat.read_xport if path.suffix.lower() == ".xpt" else partial(pyreadstat.read_sas7bdat, user_missing=True)
    )
    read: Any = partial(reader, str(path), encoding=options.encoding)
    header = read(metadataonly=True)[1].column_names
    names = {name: header[at] for name, at in wanted.locate(header, path.name).items()}
    frame, meta = read(usecols=list(names.values()), disable_datetime_conversion=True)

    def fetch(name: str) -> pa.ChunkedArray:
        cells, shown_as = frame[name], (meta.original_variable_types[name] or "").upper()
        if meta.readstat_variable_types[name] == "string":
            return to_arrow(cells)
        if seconds := 1 if SAS_DATETIME.match(shown_as) else 86_400 if SAS_DATE.match(shown_as) else 0:
            elapsed = np.floor(pd.to_numeric(cells, errors="coerce").to_numpy(float) * seconds)
            return to_arrow(pd.Series(SAS_EPOCH + elapsed.astype("m8[s]")))
        if not pd.api.types.is_numeric_dtype(cells):  # the special missing value .A arrives as "A"
            cells = [f".{cell}" if isinstance(cell, str) else cell for cell in cells]
        return to_arrow(cells, options.decimal)

    return Part(path.name, {name: partial(fetch, own) for name, own in names.items()}, len(frame))


READERS: dict[str, Callable[[Path, Wanted, Source], Part]] = {
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".feather", ".ftr", ".arrow"), _read_feather),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".sas7bdat", ".xpt"), _read_sas),
}
