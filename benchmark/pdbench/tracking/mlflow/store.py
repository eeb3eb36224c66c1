"""Connect to a tracking server, or to a SQLite store that is created on first use."""

import os
import sqlite3
from contextlib import chdir, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import requests
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from pdbench.support.redaction import ADDRESS, redact
from pdbench.support.scratch import scratch_folder
from pdbench.tracking.mlflow import DATABASES, UI_PORT, Refusal

FIRST_ANSWER_SECONDS, LATER_ANSWER_SECONDS = 5, 30
RETRIES = 5  # over half a minute, or as the server's Retry-After asks
LOCK_SECONDS = 60
IN_MEMORY = "file:new-store?mode=memory&cache=shared"
LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


@dataclass(frozen=True)
class Store:
    uri: str
    client: MlflowClient
    latest_experiment: str | None = None
    artifacts: Path | None = None
    """Where a SQLite store keeps files. MLflow would put them under the working directory."""
    ui: str = f"http://127.0.0.1:{UI_PORT}"


def connect(tracking_uri: str | None, file: str | None) -> Store:
    """Return the store, having had an answer from it. A SQLite `file` with no address is the local store."""
    if file:
        return _sqlite(Path(file), movable=tracking_uri is None)
    assert tracking_uri
    if not tracking_uri.startswith(DATABASES):
        return _server(tracking_uri)
    import sqlalchemy

    with sqlalchemy.create_engine(tracking_uri).connect() as connection:  # MLflow would retry for minutes
        tables = sqlalchemy.inspect(connection).get_table_names()
        if {"experiments", "alembic_version"} & {*tables}:
            _check_schema(tables, connection.exec_driver_sql, redact(tracking_uri))
    return Store(redact(tracking_uri), _client(tracking_uri))


def _client(uri: str) -> MlflowClient:
    return MlflowClient(uri, registry_uri=uri)  # not wherever MLFLOW_REGISTRY_URI points


def _check_schema(tables: list[str], execute: Any, uri: str) -> None:
    """Refuse a database that MLflow would migrate on opening it, after which its owners' MLflow could not."""
    from mlflow import __version__
    from mlflow.store.db.utils import _get_latest_schema_revision

    if "experiments" not in tables:
        raise Refusal("the database holds tables of another program, and was left as it is. Name an empty one.")
    found = (
        [row[0] for row in execute("SELECT version_num FROM alembic_version")] if "alembic_version" in tables else []
    )
    if found != [expected := _get_latest_schema_revision()]:
        raise Refusal(
            f"the store has the schema of another version of MLflow ({', '.join(found) or 'none'}, where MLflow "
            f"{__version__} here has {expected}), and was left as it is. Publish through that version's "
            "`mlflow server`, or install that version here. If the store is older and nobody needs the older MLflow, "
            f'back it up and run: mlflow db upgrade "{uri}"'
        )


def _server(uri: str) -> Store:
    if (address := ADDRESS.match(uri)) and address["user"]:
        user, _, password = address["user"].partition(":")
        os.environ.update(MLFLOW_TRACKING_USERNAME=unquote(user), MLFLOW_TRACKING_PASSWORD=unquote(password))
    uri = redact(uri).rstrip("/")
    patient = {"MAX_RETRIES": RETRIES, "TIMEOUT": LATER_ANSWER_SECONDS, "BACKOFF_FACTOR": 1}
    hasty = {"MAX_RETRIES": 0, "TIMEOUT": FIRST_ANSWER_SECONDS}  # to report a stopped server at once
    users_own = dict(os.environ)

    def set_limits(limits: dict[str, int]) -> None:
        os.environ.update({f"MLFLOW_HTTP_REQUEST_{name}": str(limit) for name, limit in limits.items()} | users_own)

    set_limits(hasty)
    client = _client(uri)
    try:
        client.search_experiments(max_results=1)
    except MlflowException as error:
        if isinstance(error.__context__, requests.ConnectionError | requests.Timeout):
            raise
        set_limits(patient)  # it did answer, and may only be busy
        client.search_experiments(max_results=1)
    set_limits(patient)
    return Store(uri, client, ui=uri)


def _sqlite(database: Path, movable: bool) -> Store:
    from sqlalchemy import URL, make_url

    uri = URL.create("sqlite", database=str(database), query={"timeout": str(LOCK_SECONDS)}).render_as_string()
    if make_url(uri).database != str(database):  # it would silently open another database
        raise Refusal("SQLAlchemy before 2.1 cannot open a path that holds `?`. Move the store, or upgrade SQLAlchemy.")
    artifacts = database.with_name("artifacts")
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database, timeout=LOCK_SECONDS, isolation_level=None)) as connection:
        if not _tables(connection):
            _create(connection, artifacts)
        else:
            _check_schema(_tables(connection), connection.execute, f"sqlite:///{database}")
        if movable:
            _follow_move(connection, artifacts)
    with scratch_folder() as aside, chdir(aside):  # MLflow 2 makes an empty mlruns/ in the working directory
        client = _client(uri)
    latest = client.search_runs([each.experiment_id for each in client.search_experiments()], max_results=1)
    return Store(uri, client, latest[0].info.experiment_id if latest else None, artifacts)


def _tables(connection: sqlite3.Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM sqlite_master")]


def _create(connection: sqlite3.Connection, artifacts: Path) -> None:
    """Let MLflow build its schema in memory, then copy it in one transaction.

    Its own migrations are not atomic: a second creator crashes them, and a kill leaves the store unusable.
    """
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with closing(sqlite3.connect(IN_MEMORY, uri=True)) as built:
        SqlAlchemyStore(f"sqlite:///{IN_MEMORY}&uri=true", artifacts.as_uri())
        statements = [line for line in built.iterdump() if line not in ("BEGIN TRANSACTION;", "COMMIT;")]
    connection.execute("BEGIN IMMEDIATE")
    if not _tables(connection):
        for statement in statements:
            connection.execute(statement)
    connection.execute("COMMIT")


def _follow_move(connection: sqlite3.Connection, artifacts: Path) -> None:
    """Point a store that was moved or copied at its own artifacts, since MLflow keeps absolute paths."""
    [(default,)] = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0")
    moved = {"old": default.removesuffix("/0"), "new": artifacts.as_uri()}
    if moved["old"] == moved["new"]:
        return
    connection.execute("BEGIN IMMEDIATE")
    for table, columns in LOCATIONS.items():
        for column in columns:
            change = f"{column} = :new || substr({column}, length(:old) + 1) WHERE instr({column}, :old || '/') = 1"
            connection.execute(f"UPDATE {table} SET {change}", moved)
    connection.execute("COMMIT")
