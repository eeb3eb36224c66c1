"""Check the files of a run folder against the hashes in its manifest."""

import os
from collections.abc import Iterable
from pathlib import Path

from pdbench.record.manifest import MANIFEST
from pdbench.record.manifest_file import RENDERED, REPORTS, REVIEW, read_manifest
from pdbench.support.errors import InputError
from pdbench.support.files import sha256


def files_in(folder: Path) -> list[str]:
    """Return the path of every file but those that hold the hashes, relative to the folder."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if name not in (MANIFEST, RENDERED))


def hashes_of(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: sha256(folder / name) for name in names}


def check_files(folder: str | os.PathLike[str], *used: str) -> None:
    """Raise `InputError` unless these files and folders of a run, such as `models/xgb/2024-07`, are as written."""
    folder = Path(folder)
    changed = changed_files(folder, read_manifest(folder).files, used)
    if not changed:
        return
    first, *others = changed.values()
    more = f" Further files that are not as recorded: {len(others):,}." if others else ""
    reports_only = all(map(REPORTS.fullmatch, changed))
    command = "pdbench report --review" if REVIEW in changed else "pdbench report"
    fix = f"render the reports again with `{command}`" if reports_only else "run the study again"
    raise InputError(f"is damaged: {first}{more} Restore the folder from a copy, or {fix}.", place=str(folder))


def changed_files(folder: Path, hashes: dict[str, str], used: Iterable[str]) -> dict[str, str]:
    """Return a sentence for each file, at or below these paths, that is missing, changed or not in the manifest.

    A hidden file that is not in the manifest does not count: file managers leave them, and nothing reads them.
    """
    names: set[str] = set()
    for part in used:
        names.update(name for name in hashes if name == part or name.startswith(f"{part}/"))
        found = [path for path in (folder / part, *(folder / part).rglob("[!.]*")) if path.is_file()]
        names.update(path.relative_to(folder).as_posix() for path in found)
    return {name: f"{name} {how}." for name in sorted(names) if (how := _change(folder / name, hashes.get(name)))}


def _change(path: Path, recorded: str | None) -> str | None:
    if recorded is None:
        return "was added: the manifest does not list it"
    if not path.is_file():
        return "is missing"
    try:
        found = sha256(path)
    except PermissionError:
        raise InputError("may not be read by this account. Ask its owner for access.", place=str(path)) from None
    return None if found == recorded else "has changed since it was written: its SHA-256 is not the manifest's"
