"""The run folder, which is the record of a study: written aside, renamed into place, and read as data only."""

import datetime
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pdbench.record.configs import redact_config
from pdbench.record.hashes import check_files, files_in, hashes_of
from pdbench.record.manifest import MANIFEST, Manifest
from pdbench.record.manifest_file import RENDERED, REPORTS, manifest_as_written, read_manifest, reading
from pdbench.record.results import Results, Verdict
from pdbench.support.errors import InputError
from pdbench.support.files import json_bytes, write_atomically
from pdbench.support.home import home
from pdbench.support.redaction import redact
from pdbench.support.scratch import create, removed_afterwards

VERDICT = "verdict.json"
PREDICTIONS = "predictions.parquet"
MODELS = "models"
PRIVATE = "private"
CHARTS = re.compile(r"charts/([^/]+\.svg|index\.json)")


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


def tables_by_file(results: Results) -> dict[str, pd.DataFrame]:
    main = {PREDICTIONS: results.predictions, "metrics.parquet": results.metrics, "curves.parquet": results.curves}
    private = {f"{PRIVATE}/{name}.parquet": table for name, table in results.private_tables.items()}
    return main | {f"tables/{name}.parquet": table for name, table in results.tables.items()} | private


def save_results(results: Results, stage: Path) -> Results:
    """Write the tables and the verdict, then the manifest, whose `files` gains the hash of every file in `stage`."""
    (stage / "tables").mkdir(exist_ok=True)
    for name, table in tables_by_file(results).items():
        # Dictionary encoding of PDs costs time and saves nothing.
        labels = [column for column in table.columns if table[column].dtype.kind != "f"]
        (stage / name).parent.mkdir(exist_ok=True)
        with create(stage / name, private=name.startswith((PREDICTIONS, PRIVATE))) as file:
            table.to_parquet(file, index=False, use_dictionary=labels)
    write_atomically(stage / VERDICT, json_bytes(results.verdict))
    manifest = results.record.changed(files=hashes_of(stage, files_in(stage)))
    write_atomically(stage / MANIFEST, json_bytes(manifest.to_json()))
    return replace(results, record=manifest)


def record_reports(folder: Path, reports: Iterable[Path]) -> None:
    """Hash the reports that were just rendered, and their charts. Any other file keeps its hash, or its lack of one."""
    rendered = [*(report.name for report in reports), *filter(CHARTS.fullmatch, files_in(folder))]
    kept = {name: digest for name, digest in read_manifest(folder).files.items() if not CHARTS.fullmatch(name)}
    hashes = dict(sorted((kept | hashes_of(folder, rendered)).items()))
    if (folder / RENDERED).exists():
        record_apart(folder, hashes)
    else:  # as written, so that a folder stays in its format
        write_atomically(folder / MANIFEST, json_bytes(manifest_as_written(folder) | {"files": hashes}))


def record_apart(folder: Path, hashes: dict[str, str]) -> None:
    """Write the reports' hashes in a file of their own. While that exists, the manifest is not written again."""
    reports = {name: digest for name, digest in hashes.items() if REPORTS.fullmatch(name)}
    write_atomically(folder / RENDERED, json_bytes(reports))


def load(folder: str | os.PathLike[str], *, predictions: bool = True) -> Results:
    """Return the results in a run folder, checked against their hashes.

    With `predictions=False` the loan-level table is left empty, and the private tables are not read.
    """
    folder = Path(folder).resolve()
    manifest = read_manifest(folder)
    loan_level = [PREDICTIONS] if predictions else []
    check_files(folder, "metrics.parquet", "curves.parquet", VERDICT, *loan_level)
    with reading(folder, VERDICT):
        verdict = Verdict(json.loads((folder / VERDICT).read_bytes()))
    return Results(
        record=manifest.changed(config=redact_config(manifest.config)),  # an earlier release left more in
        predictions=_read_table(folder, PREDICTIONS) if predictions else pd.DataFrame(),
        metrics=_read_table(folder, "metrics.parquet"),
        curves=_read_table(folder, "curves.parquet"),
        verdict=verdict,
        tables=read_tables(folder, manifest, "tables"),
        folder=folder,
        private_tables=read_tables(folder, manifest, PRIVATE) if predictions else {},
    )


def read_tables(folder: Path, manifest: Manifest, within: str) -> dict[str, pd.DataFrame]:
    """Return by name the tables in one of a run's own folders, checked against their hashes."""
    names = [name for name in manifest.files if re.fullmatch(rf"{within}/.+\.parquet", name)]
    check_files(folder, *names)
    return {Path(name).stem: _read_table(folder, name) for name in names}


def _read_table(folder: Path, name: str) -> pd.DataFrame:
    with reading(folder, name):
        return pd.read_parquet(folder / name)


def _taken(target: Path) -> InputError:
    return InputError("already exists, and a run is never written over. Choose another `--out`.", place=str(target))
