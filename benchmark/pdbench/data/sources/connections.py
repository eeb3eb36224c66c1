"""Reach a database to read it, and say what went wrong without saying where it is or who asked."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy
from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from pdbench.config.database import Sql
from pdbench.support.errors import InputError
from pdbench.support.redaction import HIDDEN

URL_KEY = ("data", "sql", "url_env")
QUERY_KEY = ("data", "sql", "query")
EXAMPLE = "postgresql+psycopg://USER@HOST/DATABASE or sqlite:///loans.db"
CONNECT_SECONDS = 10
# By driver, the argument that limits the wait for a connection, and not for the query.
TIMEOUTS = {
    **dict.fromkeys(("psycopg", "psycopg2", "pymysql", "mysqldb"), "connect_timeout"),
    "oracledb": "tcp_connect_timeout",
    "pymssql": "login_timeout",
    "pyodbc": "timeout",
}
READ_ONLY = {
    **dict.fromkeys(("mysql", "mariadb"), ("SET SESSION TRANSACTION READ ONLY",)),
    "oracle": ("SET TRANSACTION READ ONLY",),
    # The second also holds after a COMMIT within the query.
    "postgresql": ("SET TRANSACTION READ ONLY", "SET default_transaction_read_only = on"),
    "sqlite": ("PRAGMA query_only = ON", "BEGIN"),
}
PACKAGES = {"psycopg": "'psycopg[binary]'", "psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}
# A driver's own words may hold an address that the URL only implies, so they are recognised and never quoted.
CAUSES = {
    r"timeout|timed out": "the server did not answer in time",
    r"password|authenticat|access denied|login failed|pg_hba|role .* does not exist": "the server refused the login",
    r"database .* does not exist|unknown database": "the server has no such database",
    r"unable to open database": "there is no such file, or it may not be read",
    r"resolve|translate host|not known|getaddrinfo": "the host's name is not known",
    r"refused|unreachable|no route|no such file": "no server is listening there",
    r"ssl|tls|certificate": "no secure connection could be agreed",
    r"closed|terminat|lost|gone away": "the server closed the connection",
}


@contextmanager
def read_only(sql: Sql) -> Iterator[Connection]:
    """Yield a connection within a transaction that is rolled back, and turn a driver's error into an `InputError`."""
    url = _url(sql.url_env)
    connected = False
    try:
        with _engine(url, sql.url_env).connect() as connection:  # closing rolls back
            for statement in READ_ONLY.get(connection.dialect.name, ()):
                connection.exec_driver_sql(statement)
            connected = True
            yield connection
        return
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each driver has its own family of errors
        cause = getattr(error, "orig", None) or error
        if connected and not getattr(error, "connection_invalidated", False):
            refusal = _failed(cause, url, sql.query)
        else:
            refusal = _unreachable(cause, sql.url_env)
    raise refusal  # here, so that it does not carry the driver's error with it


def _url(variable: str) -> URL:
    text = os.environ.get(variable, "").strip().strip("'\"")  # Windows keeps the quotes of `set NAME="..."`
    if not text:
        problem = f"the environment variable {variable} is not set."
        raise InputError(f"{problem} Set it to the database's URL, such as {EXAMPLE}.", URL_KEY)
    with suppress(ArgumentError, ValueError):
        return sqlalchemy.make_url(text)
    raise InputError(f"{variable} must hold a SQLAlchemy URL, such as {EXAMPLE}, but holds something else.", URL_KEY)


def _engine(url: URL, variable: str) -> Engine:
    try:
        timeout = TIMEOUTS.get(url.get_driver_name())
        arguments = {timeout: CONNECT_SECONDS} if timeout and timeout not in url.query else {}
        return sqlalchemy.create_engine(_never_created(url), poolclass=sqlalchemy.NullPool, connect_args=arguments)
    except NoSuchModuleError:
        problem = f"SQLAlchemy knows no database called '{url.drivername}', with which {variable} starts."
        raise InputError(f"{problem} Install its dialect, or correct it, as in {EXAMPLE}.", URL_KEY) from None
    except ImportError as error:
        driver = (error.name or url.get_driver_name()).partition(".")[0]
        problem = f"the URL in {variable} needs the driver {driver}, which is not installed."
        fix = f"Run `pip install {PACKAGES.get(driver, driver)}`, or name another driver, as in {EXAMPLE}."
        raise InputError(f"{problem} {fix}", URL_KEY) from None


def _never_created(url: URL) -> URL:
    """SQLite makes a file that it does not find, unless it is opened to be read."""
    if url.get_backend_name() != "sqlite":
        return url
    path = url.database or ""
    if not path.startswith("file:"):
        url = url.set(database=Path(path).expanduser().absolute().as_uri())
    return url.update_query_dict({"mode": "ro", "uri": "true"})


def _unreachable(error: BaseException, variable: str) -> InputError:
    known = (cause for words, cause in CAUSES.items() if re.search(words, str(error), re.IGNORECASE))
    cause = next(known, f"its driver raised {type(error).__name__}")
    fix = "Check the URL, in whose password @ is written %40, and that this machine can reach the database."
    return InputError(f"the database that {variable} names cannot be read: {cause}. {fix}", URL_KEY)


def _failed(error: BaseException, url: URL, query: str) -> InputError:
    said = _without_url(str(error).strip().partition("\n")[0], url, query)
    fix = "It must be one statement that only reads, in the database's own dialect."
    if "infinity'" in said:
        fix = "Leave that column out, or select it as `nullif(COLUMN, 'infinity')`."
    return InputError(f"the query failed: {said.rstrip('.'):.300}. {fix}", QUERY_KEY)


def _without_url(message: str, url: URL, query: str) -> str:
    """Hide each part of the URL. A name that the query holds is recorded anyway, and the message needs it."""
    if url.password:
        message = message.replace(url.password, HIDDEN)
    options = [value for values in url.normalized_query.values() for value in values]
    within_options = [each for value in options for each in re.findall(r"=\{?([^;}]+)", value)]
    parts = [url.username, url.host, str(url.port or ""), url.database, Path(url.database or "").name]
    for part in sorted(filter(None, [*parts, *options, *within_options]), key=len, reverse=True):
        word = re.compile(rf"(?<!\w){re.escape(part)}(?!\w)", re.IGNORECASE)
        if not word.search(query):
            message = word.sub(HIDDEN, message)
    return message
