"""`data.sql`: a query, and the variable that holds its database's address."""

import re
from typing import Any

from pydantic import Field, model_validator

from pdbench.config.section import Section
from pdbench.support.errors import InputError

VARIABLE = r"^[A-Za-z_]\w*$"
DATABASE_URL = re.compile(r"\s*(postgres|mysql|mariadb|mssql|oracle|sqlite|snowflake|jdbc)[\w+:]*://", re.IGNORECASE)
URL_FIX = (
    "A database's URL is never written in a config, which is recorded. Put it in an environment variable, and name "
    "that, as in `sql: {url_env: LOANS_DB, query: select * from loans}`."
)


class Sql(Section):
    """A query, in place of a file."""

    url_env: str = Field(pattern=VARIABLE)
    """The name of the environment variable that holds the database's SQLAlchemy URL. The URL is never recorded."""
    query: str = Field(min_length=1, max_length=100_000)
    """The query that returns the loans. It is sent as written."""

    @model_validator(mode="before")
    @classmethod
    def _no_url(cls, given: Any) -> Any:
        """The schema's own errors quote what they found, which may be the URL."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, dict):
            raise InputError(f"expected the keys `url_env` and `query`. {URL_FIX}")
        for key, value in given.items():
            if key in ("url", "uri", "dsn") or DATABASE_URL.match(str(value)):
                raise InputError(URL_FIX, (key,))
        if "url_env" in given and not re.fullmatch(VARIABLE, str(given["url_env"])):
            raise InputError(f"expected a variable's name alone, with no $. {URL_FIX}", ("url_env",))
        if "query" in given and any(value is None and key not in cls.model_fields for key, value in given.items()):
            raise InputError("within { }, a comma ends the query. Put it in quotes, or after `query: |`.", ("query",))
        return given


def refuse_url(path: str | None) -> None:
    """Refuse a path that is about to be read, if it is a database's URL."""
    if path and DATABASE_URL.match(path):
        raise InputError(URL_FIX, ("data", "path"))


def check_one_source(path: str | None, sql: Sql | None) -> None:
    if path and sql:
        raise InputError("give either `path` or `sql`, to say where the loans are. Remove one.", ("sql",))
