"""Connect to a tracking server, or to a SQLite store that is created on first use."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient

from pdbench.redaction import ADDRESS, redact
from pdbench.reporting.mlflow import UI_PORT

FIRST_ANSWER_SECONDS, LATER_ANSWER_SECONDS = 5, 30
LOCK_SECONDS = 60
DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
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


def connect(tracking_uri: str | None, start: str, local: str) -> Store:
    """Return the named store, having had an answer from it, or else the one in the file `local`.

    A relative SQLite path begins in the folder `start`.
    """
    if tracking_uri is None:
        return _sqlite(Path(local), movable=True)
    if not tracking_uri.startswith(DATABASES):
        return _server(tracking_uri)
    import sqlalchemy

    address = sqlalchemy.make_url(tracking_uri)
    if address.get_backend_name() == "sqlite" and address.database:
        return _sqlite(Path(start, address.database).resolve(), movable=False)
    sqlalchemy.create_engine(address).connect().close()  # MLflow would retry for minutes
    return Store(redact(tracking_uri), MlflowClient(tracking_uri))


def _server(uri: str) -> Store:
    if (address := ADDRESS.match(uri)) and address["user"]:
        user, _, password = address["user"].partition(":")
        os.environ.update(MLFLOW_TRACKING_USERNAME=unquote(user), MLFLOW_TRACKING_PASSWORD=unquote(password))
    uri = redact(uri).rstrip("/")
    # A retry takes minutes on a stopped server, and can create a run twice on a slow one.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    chosen = os.environ.get("MLFLOW_HTTP_REQUEST_TIMEOUT")
    os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = chosen or str(FIRST_ANSWER_SECONDS)
    client = MlflowClient(uri)
    client.search_experiments(max_results=1)
    os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = chosen or str(LATER_ANSWER_SECONDS)
    return Store(uri, client, ui=uri)


def _sqlite(database: Path, movable: bool) -> Store:
    from sqlalchemy import URL

    artifacts = database.with_name("artifacts")
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database, timeout=LOCK_SECONDS, isolation_level=None)) as connection:
        if _is_empty(connection):
            _create(connection, artifacts)
        elif movable:
            _follow_move(connection, artifacts)
    uri = URL.create("sqlite", database=str(database), query={"timeout": str(LOCK_SECONDS)}).render_as_string()
    client = MlflowClient(uri)
    latest = client.search_runs([each.experiment_id for each in client.search_experiments()], max_results=1)
    return Store(uri, client, latest[0].info.experiment_id if latest else None, artifacts)


def _is_empty(connection: sqlite3.Connection) -> bool:
    return not connection.execute("SELECT 1 FROM sqlite_master").fetchall()


def _create(connection: sqlite3.Connection, artifacts: Path) -> None:
    """Let MLflow build its schema in memory, then copy it in one transaction.

    Its own migrations are not atomic: a second creator crashes them, and a kill leaves the store unusable.
    """
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with closing(sqlite3.connect(IN_MEMORY, uri=True)) as built:
        SqlAlchemyStore(f"sqlite:///{IN_MEMORY}&uri=true", artifacts.as_uri())
        statements = [line for line in built.iterdump() if line not in ("BEGIN TRANSACTION;", "COMMIT;")]
    connection.execute("BEGIN IMMEDIATE")
    if _is_empty(connection):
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
