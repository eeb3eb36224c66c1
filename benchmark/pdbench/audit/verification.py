"""Check a run folder's hashes, rerun its study, and compare the numbers."""

import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.audit.difference import changes, data_facts, describe, differs
from pdbench.config import Config
from pdbench.config.models import Sklearn
from pdbench.config.output import Execution
from pdbench.data.files import hash_files, list_files
from pdbench.errors import InputError
from pdbench.results import Results
from pdbench.run_folder import files_in, load, read_manifest, recorded_config, sha256, versions

SCIKIT_LEARN_CLASS = re.compile(r"sklearn\.[a-z][a-z_]*\.[A-Z]\w*")


@dataclass(repr=False)
class Verification:
    problems: list[str] = field(default_factory=list)
    """Each thing that is not as the run folder records it."""
    notes: list[str] = field(default_factory=list)
    """What was checked, and differences that do not fail the check, such as package versions."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join([*self.notes, *self.problems, "Verified." if self.ok else "NOT verified."])


def verify(
    folder: str | os.PathLike[str],
    data: str | os.PathLike[str] | pd.DataFrame | None = None,
    *,
    allow_classes: Collection[str] = (),
) -> Verification:
    """Check a run folder against its hashes and against a rerun that reuses no fit, and writes and publishes nothing.

    `data` is the file's new place, or the DataFrame the study was given. The folder may be a stranger's, so fits run on
    this machine, and a `type: sklearn` class from outside scikit-learn is imported only if it is in `allow_classes`.
    """
    folder = Path(folder).resolve()
    manifest = read_manifest(folder)
    found = Verification(list(_changed_files(folder, manifest["files"])), list(_notes(folder, manifest)))
    if not found.ok:
        return found
    found.notes.append(f"All {len(manifest['files'])} files of the run match their hashes.")
    if manifest["kind"] != "study":
        found.notes.append("This is a monitor run, so only its hashes were checked. Its numbers were not rerun.")
        return found
    config = recorded_config(folder).model_copy(update={"execution": Execution()})
    _refuse_unknown_classes(config, allow_classes)
    _rerun(load(folder), config, data, found)
    return found


def _changed_files(folder: Path, hashes: dict[str, str]) -> Iterator[str]:
    for name, digest in hashes.items():
        if not (folder / name).is_file():
            yield f"{name} is missing."
        elif sha256(folder / name) != digest:
            yield f"{name} has changed since it was written: its SHA-256 is not the manifest's."


def _notes(folder: Path, manifest: dict[str, Any]) -> Iterator[str]:
    for package, then, now in changes(manifest["versions"], versions()).itertuples(index=False):
        yield f"Version differs: {package} was {then or 'not installed'}, and is {now or 'not installed'} here."
    if added := [name for name in files_in(folder) if name not in manifest["files"]]:
        yield f"Not part of the run, and not checked: {', '.join(added)}."


def _refuse_unknown_classes(config: Config, allowed: Collection[str]) -> None:
    for model in config.models.values():
        if isinstance(model, Sklearn) and not (
            model.class_path in allowed or SCIKIT_LEARN_CLASS.fullmatch(model.class_path)
        ):
            raise InputError(
                f"the hashes match, but a rerun would import and call {model.class_path} with the arguments "
                f"{model.params}. If you trust both, add `--allow-class {model.class_path}`.",
                (*config.key_of(model.name), "class"),
                "manifest.json",
            )


def _rerun(recorded: Results, config: Config, data: Any, found: Verification) -> None:
    from pdbench.runner import study

    frame, files = (data, []) if isinstance(data, pd.DataFrame) else (None, _data_files(recorded, config, data))
    known = recorded.manifest["data"]["files"].values()
    changed = [path for path, digest in hash_files(files).items() if digest not in known]
    found.problems += [f"The data file {path} has changed: its SHA-256 is not the manifest's." for path in changed]
    try:
        again = study(config, frame, fresh=True, source=None if data is None or frame is not None else Path(data))
    except InputError as error:
        if not changed:
            raise
        found.problems.append(f"The study no longer runs on it: {error}")
        return
    if again.manifest["data"]["sha256"] == recorded.manifest["data"]["sha256"]:
        found.notes.append("The data matches its hash.")
    elif not changed:
        found.problems.append("The data has changed: its SHA-256 is not the manifest's.")
    differences = list(_differences(recorded, again))
    found.problems += differences
    if not differences:
        counts = f"{len(again.predictions):,} loans' predictions, {len(again.metrics):,} metrics"
        found.notes.append(f"The rerun gives the same {counts}, curves, tables and verdict.")


def _data_files(recorded: Results, config: Config, given: Any) -> list[Path]:
    if given is not None:
        return list_files(Path(given))
    if not config.data.path or not recorded.manifest["data"]["files"]:
        raise InputError(
            "the hashes match, but the study was given a DataFrame. Pass it to `pdbench.verify` as `data`."
        )
    source = config.folder / Path(config.data.path).expanduser()
    try:
        return list_files(source)
    except InputError:
        raise InputError(f"the hashes match, but the data is no longer at {source}. Give `--data`.") from None


def _differences(recorded: Results, again: Results) -> Iterator[str]:
    first, second = _tables(recorded), _tables(again)
    for name in first | second:
        if how := _table_difference(first.get(name), second.get(name)):
            yield f"{name}.parquet differs from the rerun: {how}."
    for line in describe(changes(_records(recorded), _records(again))):
        yield f"The rerun differs in {line:.400}"


def _tables(run: Results) -> dict[str, pd.DataFrame]:
    main = {"predictions": run.predictions, "metrics": run.metrics, "curves": run.curves}
    return main | {f"tables/{name}": table for name, table in run.tables.items()}


def _records(run: Results) -> dict[str, Any]:
    """Return what the verdict and the manifest state, as JSON would give it back."""
    records = data_facts(run) | {"verdict": run.verdict, "findings": run.manifest["findings"]}
    del records["data"]["sha256"]
    return dict(json.loads(json.dumps(records)))


def _table_difference(recorded: pd.DataFrame | None, again: pd.DataFrame | None) -> str | None:
    """Say how two tables differ, without quoting a row."""
    if recorded is None or again is None:
        return f"only the {'rerun' if recorded is None else 'run folder'} has it"
    if apart := set(recorded.columns) ^ set(again.columns):
        return f"only one has the columns {', '.join(sorted(apart))}"
    if len(recorded) != len(again):
        return f"it has {len(recorded):,} rows, and the rerun {len(again):,}"
    counts = {column: np.count_nonzero(differs(recorded[column], again[column])) for column in recorded.columns}
    return ", ".join(f"{column} in {count:,} of {len(again):,} rows" for column, count in counts.items() if count)
