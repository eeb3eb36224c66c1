"""Hash a file, and write one whole or not at all."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pdbench.support.scratch import replacing


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write a file whole or not at all. One that may hold loans is `private`: its owner's alone."""
    with replacing(path, private=private) as file:
        file.write(content)


def json_bytes(content: Any, indent: int | None = 2) -> bytes:
    """Return JSON in UTF-8, with names in any script as they are. A file name that is not Unicode is escaped."""
    return json.dumps(content, indent=indent, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
