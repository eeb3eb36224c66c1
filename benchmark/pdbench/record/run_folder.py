"""The run folder, which is the record of a study: written aside, renamed into place, and read as data only."""

import datetime
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pdbench.config import Config
from pdbench.config.output import Mlflow
from pdbench.record.manifest import FORMAT_VERSION, MANIFEST, Manifest
from pdbench.record.migrations import migrated
from pdbench.record.results import Results, Verdict
from pdbench.support.errors import InputError
from pdbench.support.home import home
from pdbench.support.redaction import redact, redact_all, without_secrets
from pdbench.support.scratch import create, removed_afterwards, replacing

VERDICT, PREDICTIONS = "verdict.json", "predictions.parquet"
REPORTS = re.compile(r"report\.(html|docx|xlsx)|charts/.+")
CHARTS = re.compile(r"charts/([^/]+\.svg|index\.json)")
MODELS = "models"


def new_folder(out: str | os.PathLike[str] | None, title: str) -> Path:
    """Return where a run folder can go: `out`, or a new name under the home folder. Nothing is created."""
    if out is None:
        slug = "-".join(re.findall(r"[a-z0-9]+", redact(title).lower()))[:40].strip("-") or "study"
        return home() / f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{slug}-{uuid.uuid4().hex[:4]}"
    target = Path(out).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise _taken(target)
    return target


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a hidden folder beside `target`, which becomes `target` only if the block finishes."""
    with removed_afterwards(target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.partial")) as stage:
        try:
            stage.mkdir(parents=True)
        except OSError as error:
            problem = f"cannot be created: {error.strerror}. Choose another `--out`."
            raise InputError(problem, place=str(target)) from None
        yield stage
        with suppress(OSError):
            target.rmdir()  # succeeds only on an empty folder, which Windows would not rename over
        if target.exists():
            raise _taken(target)
        stage.rename(target)


def save_results(results: Results, stage: Path) -> Results:
    """Write the tables and the verdict, then the manifest, whose `files` gains the hash of every file in `stage`."""
    (stage / "tables").mkdir(exist_ok=True)
    tables = {"predictions": results.predictions, "metrics": results.metrics, "curves": results.curves}
    for name, table in (tables | {f"tables/{name}": table for name, table in results.tables.items()}).items():
        # Dictionary encoding of PDs costs time and saves nothing.
        labels = [column for column in table.columns if table[column].dtype.kind != "f"]
        with create(stage / f"{name}.parquet", private=table is results.predictions) as file:
            table.to_parquet(file, index=False, use_dictionary=labels)
    _write_json(stage / VERDICT, results.verdict)
    manifest = results.record.changed(files=_hashes(stage, files_in(stage)))
    _write_json(stage / MANIFEST, manifest.to_json())
    return replace(results, record=manifest)


def record_reports(folder: Path, reports: Iterable[Path]) -> None:
    """Hash the reports that were just rendered, and their charts. Any other file keeps its hash, or its lack of one."""
    manifest = _written_manifest(folder)  # so that a folder stays in the format that it was written in
    rendered = [*(report.name for report in reports), *filter(CHARTS.fullmatch, files_in(folder))]
    kept = {name: digest for name, digest in manifest["files"].items() if not CHARTS.fullmatch(name)}
    manifest["files"] = dict(sorted((kept | _hashes(folder, rendered)).items()))
    _write_json(folder / MANIFEST, manifest)


def load(folder: str | os.PathLike[str], *, predictions: bool = True) -> Results:
    """Return the results in a run folder, checked against their hashes.

    With `predictions=False` the loan-level table is left empty.
    """
    folder = Path(folder).resolve()
    manifest = read_manifest(folder)
    tables = [name for name in manifest.files if re.fullmatch(r"tables/.+\.parquet", name)]
    check_files(folder, "metrics.parquet", "curves.parquet", VERDICT, *tables, *[PREDICTIONS] * predictions)
    with _reading(folder):
        return Results(
            manifest.changed(config=redact_config(manifest.config)),  # an earlier release left more in
            pd.read_parquet(folder / PREDICTIONS) if predictions else pd.DataFrame(),
            pd.read_parquet(folder / "metrics.parquet"),
            pd.read_parquet(folder / "curves.parquet"),
            Verdict(json.loads((folder / VERDICT).read_bytes())),
            {Path(table).stem: pd.read_parquet(folder / table) for table in tables},
            folder,
        )


def check_files(folder: str | os.PathLike[str], *used: str) -> None:
    """Raise `InputError` unless these files and folders of a run, such as `models/xgb/2024-07`, are as written."""
    folder = Path(folder)
    changed = changed_files(folder, read_manifest(folder).files, used)
    if not changed:
        return
    first, *others = changed.values()
    more = f" Further files that are not as recorded: {len(others):,}." if others else ""
    reports_only = all(map(REPORTS.fullmatch, changed))
    fix = "render the reports again with `pdbench report`" if reports_only else "run the study again"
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


def read_manifest(folder: Path) -> Manifest:
    """Return the manifest of any released format as today's."""
    written = _written_manifest(folder)
    with _reading(folder):
        return Manifest.model_validate(migrated(written))


def _written_manifest(folder: Path) -> dict[str, Any]:
    """Return the JSON, having checked that neither it nor a link in the folder leads outside the folder."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"is not a run folder: it has no {MANIFEST}. Give one that `run` wrote.", place=str(folder))
    with _reading(folder):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, root = manifest["format_version"], folder.resolve()
        if version > FORMAT_VERSION:
            problem = f"has format version {version}, but this pdbench reads up to {FORMAT_VERSION}. Upgrade pdbench."
            raise InputError(problem, place=str(folder))
        for name in [*manifest["files"], *(path.relative_to(root) for path in root.rglob("*"))]:
            if not (root / name).resolve().is_relative_to(root):
                raise InputError(f"'{name}' leads outside the run folder. Ask for a clean copy.", place=str(folder))
    return manifest


def recorded_config(folder: Path) -> Config:
    """Return the config that a run folder records, with its paths starting where they did then."""
    manifest = read_manifest(folder)
    with _reading(folder):
        return manifest.settings


def recorded_mlflow(folder: Path) -> Mlflow:
    manifest = read_manifest(folder)
    with _reading(folder):
        return manifest.mlflow


def files_in(folder: Path) -> list[str]:
    """Return the path of every file but the manifest, relative to the folder."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if name != MANIFEST)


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


def public_config(config: Config) -> dict[str, Any]:
    """Return the config with its defaults filled in and its passwords and tokens removed."""
    return redact_config(config.model_dump(mode="json", fallback=repr))


def redact_config(written: dict[str, Any]) -> dict[str, Any]:
    public: dict[str, Any] = redact_all(written)
    for model in (public["champion"], *public["challengers"]):
        if model["type"] == "sklearn":
            model.update(without_secrets(model))
    return public


def _taken(target: Path) -> InputError:
    return InputError("already exists, and a run is never written over. Choose another `--out`.", place=str(target))


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        problem = f"is damaged ({type(error).__name__}: {error}). Restore it from a copy, or run the study again."
        raise InputError(problem, place=str(folder)) from None


def _hashes(folder: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: sha256(folder / name) for name in names}


def _write_json(path: Path, content: Any) -> None:
    write_atomically(path, json_bytes(content))
