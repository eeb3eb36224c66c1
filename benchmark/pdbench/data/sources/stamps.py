"""Make sure that a file is the same from the first byte read until its hash is taken."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from pdbench.support.errors import InputError
from pdbench.support.files import sha256

CLOCK_TICK = 2.0  # seconds, on the coarsest file systems


class Hashed(Protocol):
    """A file, or a table of files, whose hash is recorded."""

    path: Path
    resolved: Path

    def sha256(self) -> str: ...


class Stamp:
    """A file as it was before it was read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.resolved = path.resolve()
        self._state = self._current_state()
        # A second write within one tick of the clock would leave the file's times as they are.
        just_written = abs(time.time() - path.stat().st_mtime) < CLOCK_TICK
        self._first_hash = sha256(path) if just_written else None

    def check(self) -> None:
        """Refuse the file if it has been written, replaced or removed since."""
        if self._current_state() != self._state:
            raise self._changed()

    def sha256(self) -> str:
        """Return the hash of the bytes that were read."""
        self.check()
        digest = sha256(self.path)
        self.check()
        if self._first_hash not in (None, digest):
            raise self._changed()
        return digest

    def _current_state(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    def _changed(self) -> InputError:
        fix = "Wait until it has been written in full, or use a copy, and run again."
        return InputError(f"{self.path.name} changed while it was being read. {fix}")
