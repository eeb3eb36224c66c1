"""Find the data that a run was made from. A folder may be a stranger's, so its query runs only if that is allowed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from pdbench.config.database import Sql
from pdbench.data.roles import path_of
from pdbench.data.sources.delta import at_version, is_delta_table, latest_version
from pdbench.data.sources.files import list_files
from pdbench.record.manifest import MANIFEST, Manifest
from pdbench.support.errors import InputError

GivenData: TypeAlias = str | os.PathLike[str] | pd.DataFrame | None
LoanSource: TypeAlias = Path | pd.DataFrame | Sql
RESULT_CHANGED = "The data has changed: the SHA-256 of the query's result is not the manifest's."
EXPORT_NOT_HASHED = "The data's hash was not checked: it is of the query's result, and an export was given."


def find_source(record: Manifest, given: GivenData, allow_query: bool) -> LoanSource:
    if given is not None:
        return given if isinstance(given, pd.DataFrame) else Path(given)
    config = record.settings
    if (sql := config.data.sql) and record.data.query_sha256:
        if allow_query:
            return sql
        raise InputError(
            f"the hashes match, but a rerun would send a query to the database that {sql.url_env} names. "
            f"Read it under `config.data.sql` in {MANIFEST}. "
            "If you trust it, add `--allow-query` (`allow_query=True`). Or give an export of its result as `--data`."
        )
    if not config.data.path or not record.data.files:
        raise InputError("the hashes match, but the run was given a DataFrame. Pass it to `pdbench.verify` as `data`.")
    source = path_of(config, config.data.path, ("data",))
    try:
        list_files(source)
    except InputError:
        raise InputError(f"the hashes match, but the data is no longer at {source}. Give `--data`.") from None
    return source


def is_export(record: Manifest, source: LoanSource) -> bool:
    """Return whether a file or a DataFrame stands in for the run's query."""
    return bool(record.data.query_sha256) and not isinstance(source, Sql)


@contextmanager
def as_recorded(record: Manifest, source: LoanSource, notes: list[str]) -> Iterator[None]:
    """Within this, a Delta table that has moved on is read at the run's version."""
    version = record.data.delta_version
    if version is None or not isinstance(source, Path) or not is_delta_table(source):
        yield
        return
    latest = latest_version(source)
    if latest > version:
        notes.append(f"The Delta table is now at version {latest}. It was read at the run's version, {version}.")
    with at_version(source, min(version, latest)):
        yield
