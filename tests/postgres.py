"""A throwaway PostgreSQL cluster on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

USER = "validator_ann"
PASSWORD = "hunter2-of-ann"


def _programs():
    """Return the folder of PostgreSQL's programs, which Debian keeps off the path."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if initdb := next(filter(None, found), None):
        return Path(initdb).resolve().parent
    stop = pytest.fail if os.environ.get("PDBENCH_NEEDS_POSTGRES") else pytest.skip
    return stop("PostgreSQL is not installed: initdb is neither on the path nor under /usr/lib/postgresql")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def cluster():
    """Yield the URL of a new database."""
    programs = _programs()
    account = "nobody" if os.name == "posix" and os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if account:
            shutil.chown(folder, account)
            shutil.chown(folder / "password", account)

        def call(program, *arguments):
            command = [programs / program, "--pgdata", folder / "data", *arguments]
            subprocess.run(command, user=account, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb", "-U", USER, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"
        )
        port = free_port()
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
            settings.write("fsync = off\ntimezone = 'Asia/Tokyo'\n")
        call("pg_ctl", "--log", "log", "--wait", "start")
        try:
            yield f"postgresql+psycopg://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "--mode", "immediate", "--wait", "stop")
