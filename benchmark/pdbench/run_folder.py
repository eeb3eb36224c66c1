"""The run folder, which is the record of a study: written aside, renamed into place, and read as data only."""

import datetime
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from pdbench.config import Config, load_config
from pdbench.errors import InputError
from pdbench.home import home
from pdbench.redaction import redact, without_secrets
from pdbench.results import FORMAT_VERSION, Results, Verdict

MANIFEST, VERDICT, PREDICTIONS = "manifest.json", "verdict.json", "predictions.parquet"
RECORDED = ("kind", "id", "created", "title", "config", "config_folder", "data", "models", "findings", "versions")
REPORTS = re.compile(r"report\.(html|docx|xlsx)|charts/.+")


def new_folder(out: str | os.PathLike[str] | None, title: str) -> Path:
    """Return where a run folder can go: `out`, or a new name under the home folder. Nothing is created."""
    if out is None:
        slug = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:40].strip("-") or "study"
        return home() / f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{slug}-{uuid.uuid4().hex[:4]}"
    target = Path(out).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise _taken(target)
    return target


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a hidden folder beside `target`, which becomes `target` only if the block finishes."""
    stage = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        stage.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot be created: {error.strerror}. Choose another `--out`.", place=str(target)) from None
    try:
        yield stage
        with suppress(OSError):
            target.rmdir()  # succeeds only on an empty folder, which Windows would not rename over
        if target.exists():
            raise _taken(target)
        stage.rename(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def save_results(results: Results, stage: Path) -> None:
    """Write the tables and the verdict, then the manifest, whose `files` gains the hash of every file in `stage`."""
    (stage / "tables").mkdir(exist_ok=True)
    tables = {"predictions": results.predictions, "metrics": results.metrics, "curves": results.curves}
    for name, table in (tables | {f"tables/{name}": table for name, table in results.tables.items()}).items():
        # Dictionary encoding of PDs costs time and saves nothing.
        labels = [column for column in table.columns if table[column].dtype.kind != "f"]
        table.to_parquet(stage / f"{name}.parquet", index=False, use_dictionary=labels)
    _write_json(stage / VERDICT, results.verdict)
    results.manifest["files"] = _hashes(stage, files_in(stage))
    _write_json(stage / MANIFEST, results.manifest)


def record_files(folder: Path) -> None:
    """Hash the reports again after rendering. Results keep their first hash, so a change to them still shows."""
    manifest = read_manifest(folder)
    kept = {name: digest for name, digest in manifest["files"].items() if not REPORTS.fullmatch(name)}
    manifest["files"] = dict(sorted((kept | _hashes(folder, filter(REPORTS.fullmatch, files_in(folder)))).items()))
    _write_json(folder / MANIFEST, manifest)


def load(folder: str | os.PathLike[str], *, predictions: bool = True) -> Results:
    """Return the results in a run folder. With `predictions=False` the loan-level table is left empty."""
    folder = Path(folder).resolve()
    manifest = read_manifest(folder)
    with _reading(folder):
        tables = [Path(name) for name in manifest["files"] if re.fullmatch(r"tables/.+\.parquet", name)]
        return Results(
            manifest,
            pd.read_parquet(folder / PREDICTIONS) if predictions else pd.DataFrame(),
            pd.read_parquet(folder / "metrics.parquet"),
            pd.read_parquet(folder / "curves.parquet"),
            Verdict(json.loads((folder / VERDICT).read_bytes())),
            {table.stem: pd.read_parquet(folder / table) for table in tables},
            folder,
        )


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return the manifest, having checked that neither it nor a link in the folder leads outside the folder."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"is not a run folder: it has no {MANIFEST}. Give one that `run` wrote.", place=str(folder))
    with _reading(folder):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, root = manifest["format_version"], folder.resolve()
        if version > FORMAT_VERSION:
            problem = f"has format version {version}, but this pdbench reads up to {FORMAT_VERSION}. Upgrade pdbench."
            raise InputError(problem, place=str(folder))
        if missing := [key for key in RECORDED if key not in manifest]:
            raise KeyError(missing[0])
        for name in [*manifest["files"], *(path.relative_to(root) for path in root.rglob("*"))]:
            if not (root / name).resolve().is_relative_to(root):
                raise InputError(f"'{name}' leads outside the run folder. Ask for a clean copy.", place=str(folder))
    return manifest


def recorded_config(folder: Path) -> Config:
    """Return the config that a run folder records, with its paths starting where they did then."""
    manifest = read_manifest(folder)
    with _reading(folder):
        return load_config(dict(manifest["config"]), Path(manifest["config_folder"]))


def files_in(folder: Path) -> list[str]:
    """Return the path of every file but the manifest, relative to the folder."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if name != MANIFEST)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a reader, or a kill, finds either the old content or the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def public_config(config: Config) -> dict[str, Any]:
    """Return the config with its defaults filled in and its passwords and tokens removed."""
    public = config.model_dump(mode="json", fallback=repr)
    for section, key in ((public["output"]["mlflow"], "tracking_uri"), (public["execution"], "dask")):
        section[key] = section[key] and redact(section[key])
    for model in (public["champion"], *public["challengers"]):
        if model["type"] == "sklearn":
            model["params"] = without_secrets(model["params"])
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
    write_atomically(path, json.dumps(content, indent=2).encode() + b"\n")
