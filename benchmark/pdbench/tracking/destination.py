"""Where a run is published, and who named that place."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from pdbench.config import Config
from pdbench.config.output import check_tracking_uri
from pdbench.support.errors import InputError
from pdbench.support.home import home
from pdbench.support.redaction import redact
from pdbench.tracking.mlflow import DATABASES

VARIABLE = "MLFLOW_TRACKING_URI"
SQLITE_FILE = re.compile(r"sqlite(?:\+\w+)?:///([^?]+)")


def local_store() -> Path:
    return home() / "mlflow" / "mlflow.db"


@dataclass(frozen=True, repr=False)
class Destination:
    uri: str | None = None
    """None for the local store. It may hold a password."""
    start: Path = Path()
    """Where a relative SQLite path begins."""
    named_by_user: bool = True
    """False for a SQLite file that only a run folder names."""

    @classmethod
    def of_option(cls, uri: str) -> Self:
        return cls(check_tracking_uri(uri, "--tracking-uri"))

    @classmethod
    def of_environment(cls) -> Self:
        uri = os.environ.get(VARIABLE)
        return cls(check_tracking_uri(uri, VARIABLE)) if uri else cls()

    @classmethod
    def of_config(cls, config: Config) -> Self:
        """Return where the user's own config sends a run."""
        uri = config.output.mlflow.tracking_uri
        return cls(uri, config.folder) if uri else cls.of_environment()

    @classmethod
    def of_run(cls, folder: Path, option: str | None = None) -> Self:
        """Return where a run folder goes. It may be anyone's, so a server that only it names is refused."""
        from pdbench.record.manifest_file import read_manifest

        if option:
            return cls.of_option(option)
        record = read_manifest(folder)
        if not (recorded := record.settings.output.mlflow.tracking_uri):
            return cls.of_environment()
        if redact(os.environ.get(VARIABLE, "")).rstrip("/") == recorded.rstrip("/") and not SQLITE_FILE.match(recorded):
            return cls.of_environment()
        start = Path(record.config_folder)
        path = SQLITE_FILE.match(check_tracking_uri(recorded, str(folder)))
        if path and not (start / unquote(path[1])).drive.startswith("\\\\"):  # a Windows share is a server
            return cls(recorded, start, named_by_user=False)
        raise InputError(
            f"names the server {redact(recorded)!r}, and a server that only a run folder names is never contacted. "
            f"Name it, or another store, with `--tracking-uri`, or set {VARIABLE} to it.",
            place=str(folder),
        )

    @property
    def file(self) -> Path | None:
        """Return the database's file, if the store is SQLite."""
        if not self.uri:
            return local_store()
        path = SQLITE_FILE.match(self.uri)
        return (self.start / unquote(path[1])).resolve() if path else None

    @property
    def is_server(self) -> bool:
        return bool(self.uri and not self.uri.startswith(DATABASES))

    @property
    def ui_command(self) -> str | None:
        """Return the command that shows a store which has no server."""
        return None if self.is_server else f"pdbench ui{self._option}"

    def publish_command(self, folder: Path) -> str:
        return f'pdbench publish "{folder}"{self._option}'

    def __str__(self) -> str:
        return str(self.file or redact(self.uri or ""))

    @property
    def _option(self) -> str:
        if not self.uri:
            return ""
        if not self.file:
            return f' --tracking-uri "{self}"'
        path = re.sub(r"[%?$`]", lambda mark: quote(mark[0]), str(self.file))  # which a URL or a shell would act on
        return f' --tracking-uri "sqlite:///{path}"'
