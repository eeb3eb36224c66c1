"""Connect to a tracking server, or to a SQLite store that is created on first use."""

import os
import sqlite3
from contextlib import chdir, closing
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import mlflow
import requests
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from pdbench.support.redaction import ADDRESS, redact
from pdbench.support.scratch import scratch_folder
from pdbench.tracking.mlflow import DATABASES, UI_PORT, Refusal

FIRST_ANSWER_SECONDS = 5
LATER_ANSWER_SECONDS = 30
RETRIES = 5  # over half a minute, or as the server's Retry-After asks
LOCK_SECONDS = 60
MIGRATIONS = "mlflow.store.db_migrations"  # the Alembic scripts that `mlflow db upgrade` runs
IN_MEMORY = "file:new-store?mode=memory&cache=shared"


@dataclass(frozen=True)
class Store:
    uri: str
    client: MlflowClient
    artifacts: Path | None = None
    """Where a SQLite store keeps files. MLflow would put them under the working directory."""
    ui: str = f"http://127.0.0.1:{UI_PORT}"

    def latest_experiment(self) -> str | None:
        """Return the id of the experiment that has the newest run of a SQLite store."""
        if not self.artifacts:
            return None
        experiments = [each.experiment_id for each in self.client.search_experiments()]
        latest = self.client.search_runs(experiments, max_results=1)
        return latest[0].info.experiment_id if latest else None


def connect(tracking_uri: str | None, file: str | None) -> Store:
    """Return the store, having had an answer from it. A SQLite store is given by its `file`."""
    if file:
        return _sqlite(Path(file))
    assert tracking_uri
    if not tracking_uri.startswith(DATABASES):
        return _server(tracking_uri)
    _check_schema(tracking_uri, redact(tracking_uri))  # which also fails at once, where MLflow would retry for minutes
    return Store(redact(tracking_uri), _client(tracking_uri))


def local_folder(location: str) -> Path | None:
    """Return the folder at the address of a run's or experiment's files, unless they are kept on a server."""
    if Path(location).is_absolute():
        return Path(location)
    address = urlsplit(location)
    return Path(url2pathname(address.path)) if address.scheme in ("", "file") and not address.netloc else None


def sqlite_client(database: Path) -> MlflowClient:
    with scratch_folder() as aside, chdir(aside):  # MLflow 2 makes an empty mlruns/ in the working directory
        return _client(_sqlite_uri(database))


def _client(uri: str) -> MlflowClient:
    return MlflowClient(uri, registry_uri=uri)  # not wherever MLFLOW_REGISTRY_URI points


def _check_schema(uri: str, shown: str) -> None:
    """Refuse a database that MLflow would migrate on opening it, after which its owners' MLflow could not."""
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory

    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
        tables = sqlalchemy.inspect(connection).get_table_names()
        found = MigrationContext.configure(connection).get_current_heads()
    if "experiments" not in tables:
        # A database server may be shared with programs that keep no record of migrations. A file is not.
        if "alembic_version" in tables or connection.dialect.name == "sqlite":
            raise Refusal("the database holds tables of another program, and was left as it is. Name an empty one.")
        return
    expected = ScriptDirectory(str(resources.files(MIGRATIONS))).get_current_head()
    if found != (expected,):
        raise Refusal(
            f"the store has the schema of another version of MLflow ({', '.join(found) or 'none'}, where MLflow "
            f"{mlflow.__version__} here has {expected}), and was left as it is. Publish through that version's "
            "`mlflow server`, or install that version here. If the store is older and nobody needs the older MLflow, "
            f'back it up and run: mlflow db upgrade "{shown}"'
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


def _sqlite(database: Path) -> Store:
    uri = _sqlite_uri(database)
    artifacts = database.with_name("artifacts")
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database, timeout=LOCK_SECONDS, isolation_level=None)) as connection:
        if _tables(connection):
            _check_schema(uri, f"sqlite:///{database}")
        else:
            _create(connection, artifacts)
    return Store(uri, sqlite_client(database), artifacts)


def _sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL, make_url

    uri = URL.create("sqlite", database=str(database), query={"timeout": str(LOCK_SECONDS)}).render_as_string()
    if make_url(uri).database != str(database):  # it would silently open another database
        raise Refusal("SQLAlchemy before 2.1 cannot open a path that holds `?`. Move the store, or upgrade SQLAlchemy.")
    return uri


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
