"""Files that may hold loans: the owner's alone from the start, and gone if the work is stopped."""

import os
import shutil
import signal
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

OWNER_ONLY = 0o600
AS_UMASK_ALLOWS = 0o666
STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_unfinished: dict[Path, int] = {}
"""What to remove, and the process it belongs to. A forked child inherits this, and must leave it alone."""


def create(path: Path, *, private: bool) -> BinaryIO:
    """Open a file that does not exist yet. No other account can read a `private` one at any moment."""
    mode = OWNER_ONLY if private else AS_UMASK_ALLOWS
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` if the block finishes. A reader finds either the old content or the new."""
    with removed_afterwards(path.with_name(f".{uuid.uuid4().hex}.partial")) as partial:
        with create(partial, private=private) as file:
            yield file
        partial.replace(path)


@contextmanager
def scratch_folder(prefix: str = "pdbench-", parent: Path | None = None) -> Iterator[Path]:
    """Yield a new folder that is the owner's alone, by default among the system's temporary files."""
    with removed_afterwards(Path(parent or tempfile.gettempdir(), f"{prefix}{uuid.uuid4().hex[:12]}")) as folder:
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def removed_afterwards(path: Path) -> Iterator[Path]:
    """Remove a file or folder when the block ends, or when SIGTERM or SIGHUP ends the process.

    A signal that the program ignores, as under `nohup`, or handles itself is left as it is.
    """
    may_handle = threading.current_thread() is threading.main_thread()
    handled = [stop for stop in STOPS if may_handle and signal.getsignal(stop) == signal.SIG_DFL]
    _unfinished[path] = os.getpid()
    for stop in handled:
        signal.signal(stop, _remove_and_stop)
    try:
        yield path
    finally:
        _remove(path)
        del _unfinished[path]
        for stop in handled:
            signal.signal(stop, signal.SIG_DFL)


def _remove_and_stop(stop: int, _: object) -> None:
    """An exception would wait for running fits, and whoever sent the signal may not wait that long."""
    for path, owner in _unfinished.copy().items():
        if owner == os.getpid():
            _remove(path)
    signal.signal(stop, signal.SIG_DFL)
    signal.raise_signal(stop)
    os._exit(128 + stop)  # a container's first process outlives a signal that it does not handle


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
