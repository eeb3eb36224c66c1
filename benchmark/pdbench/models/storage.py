"""Where a saved model lies in a run folder, and reading and writing its files."""

import json
from pathlib import Path
from typing import Any

from pdbench.models.external.model import Files
from pdbench.support.errors import InputError
from pdbench.support.files import json_bytes
from pdbench.support.names import folder_name


def location_of(name: str, fold: str) -> str:
    return f"models/{folder_name(name)}/{folder_name(fold)}"


def read_files(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in sorted(folder.glob("[!.]*"))}


def write_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        folder.mkdir(exist_ok=True)
        (folder / Path(name).name).write_bytes(content)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        problem = f"cannot be read ({getattr(error, 'strerror', error)}). Give the folder that `pdbench run` wrote."
        raise InputError(problem, place=str(path)) from None


def write_json(path: Path, record: dict[str, Any]) -> None:
    path.write_bytes(json_bytes(record, indent=1))
