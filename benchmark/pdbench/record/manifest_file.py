"""Read `manifest.json`, which may be of an earlier format, damaged, or a stranger's."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pdbench.config import Config
from pdbench.record.configs import typed_config
from pdbench.record.manifest import FORMAT_VERSION, MANIFEST, Manifest
from pdbench.record.migrations import migrated
from pdbench.support.errors import InputError

RESTORE = "Restore the folder from a copy, or run the study again."
REVIEW = "report.review.yaml"
RENDERED = "rendered.json"
"""The hashes of the reports, once a review has sealed the manifest."""
REPORTS = re.compile(r"report\.(html|docx|xlsx|review\.yaml)|ecb\.xlsx|charts/.+")
"""What `pdbench report` writes, as against the results."""


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of any released format as today's."""
    written = manifest_as_written(folder)
    hashes = _current_hashes(folder, written["files"])
    with reading(folder, MANIFEST):
        manifest = Manifest.model_validate(migrated(written) | {"files": hashes})
        if not manifest.models:
            raise KeyError("models")
        if {manifest.kind == "monitor", manifest.invocation.command == "monitor"} != {manifest.study is not None}:
            raise ValueError("a monitor run, and only that, follows a study")
    with _reading_config(folder):
        manifest.settings  # noqa: B018 (read now, while an error can name the folder)
    return manifest


def manifest_as_written(folder: Path) -> dict[str, Any]:
    """Return the JSON, having checked that neither it nor a link in the folder leads outside the folder."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"is not a run folder: it has no {MANIFEST}. Give one that `run` wrote.", place=str(folder))
    with reading(folder, MANIFEST):
        written: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        version = written["format_version"]
        if version > FORMAT_VERSION:
            problem = f"has format version {version}, but this pdbench reads up to {FORMAT_VERSION}. Upgrade pdbench."
            raise InputError(problem, place=str(folder))
        _check_inside(folder, [*written["files"], *(path.relative_to(folder) for path in folder.rglob("*"))])
    return written


def _check_inside(folder: Path, names: Iterable[str | Path]) -> None:
    root = folder.resolve()
    for name in names:
        if not (root / name).resolve().is_relative_to(root):
            raise InputError(f"'{name}' leads outside the run folder. Ask for a clean copy.", place=str(folder))


def _current_hashes(folder: Path, sealed: dict[str, str]) -> dict[str, str]:
    """Return the manifest's hashes, with those of the reports as last rendered. A result's are the manifest's alone."""
    if not (folder / RENDERED).exists():
        return sealed
    with reading(folder, RENDERED):
        rendered = json.loads((folder / RENDERED).read_bytes())
        if not all(
            REPORTS.fullmatch(name) and ".." not in name and isinstance(rendered[name], str) for name in rendered
        ):
            raise ValueError("it lists what is not a report")
        _check_inside(folder, rendered)
        return {name: digest for name, digest in sealed.items() if not REPORTS.fullmatch(name)} | rendered


def recorded_config(folder: Path) -> Config:
    """Return the config that a run folder records, to compute with: no setting that is refused today is passed over."""
    manifest = read_manifest(folder)
    with _reading_config(folder):
        return typed_config(manifest.config, Path(manifest.config_folder), strict=True)


@contextmanager
def reading(folder: Path, name: str) -> Iterator[None]:
    """Turn a failure to read a file of the run into an `InputError` that quotes none of its values."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"is damaged: {name} {_fault(error)}. {RESTORE}", place=str(folder)) from None


@contextmanager
def _reading_config(folder: Path) -> Iterator[None]:
    try:
        with reading(folder, f"the config in {MANIFEST}"):
            yield
    except InputError as error:
        if error.place:
            raise
        raise InputError(error.problem, ("config", *error.key), str(folder / MANIFEST)) from None


def _fault(error: Exception) -> str:
    match error:
        case ValidationError():
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            return f"lacks `{key:.80}`" if first["type"] == "missing" else f"has a wrong value at `{key:.80}`"
        case KeyError():
            return f"lacks `{error.args[0]}`"
        case json.JSONDecodeError():
            return f"is not valid JSON at line {error.lineno}"
        case OSError() if error.strerror:
            return f"cannot be read ({error.strerror})"
    return "is not as pdbench writes it"
