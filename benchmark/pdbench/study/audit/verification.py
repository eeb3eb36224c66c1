"""Check a run folder's hashes, rerun its study, and compare the numbers."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.data import Data
from pdbench.config.output import Execution
from pdbench.data.roles import path_of
from pdbench.data.sources.files import hash_files, list_files
from pdbench.models.outside.spec import Sklearn
from pdbench.record.hashes import changed_files, files_in
from pdbench.record.manifest import MANIFEST, Invocation
from pdbench.record.manifest_file import read_manifest, recorded_config
from pdbench.record.results import Results
from pdbench.record.run_folder import MODELS, load
from pdbench.record.versions import versions
from pdbench.reporting.formatting import printable
from pdbench.study.audit.difference import changes, data_facts, decisions, describe, differs
from pdbench.support.errors import InputError

Source: TypeAlias = Path | pd.DataFrame
SCIKIT_LEARN_CLASS = re.compile(r"sklearn\.[a-z][a-z_]*\.[A-Z]\w*")


@dataclass(repr=False)
class Verification:
    problems: list[str] = field(default_factory=list)
    """Each thing that is not as the run folder records it."""
    notes: list[str] = field(default_factory=list)
    """What was checked, and differences that do not fail the check, such as package versions."""
    rerun_with: str | None = None
    """The release of pdbench that made the run, if it is not this one and this one cannot confirm the numbers."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        failed = (
            f"Intact, but only pdbench {self.rerun_with} can confirm the numbers."
            if self.rerun_with
            else "NOT verified."
        )
        return "\n".join(map(printable, [*self.notes, *self.problems, "Verified." if self.ok else failed]))


def verify(
    folder: str | os.PathLike[str],
    data: str | os.PathLike[str] | pd.DataFrame | None = None,
    *,
    study: str | os.PathLike[str] | None = None,
    allow_classes: Collection[str] = (),
) -> Verification:
    """Check a run folder against its hashes and against a rerun that reuses no fit, and keeps and publishes nothing.

    `data` is the file's new place, or the DataFrame the run was given; `study` is the new place of a monitor run's
    study. The folder may be a stranger's, so fits run on this machine, and a `type: sklearn` class from outside
    scikit-learn is imported only if it is in `allow_classes`.
    """
    folder = Path(folder).resolve()
    record = read_manifest(folder)
    manifest = record.to_json()
    changed = changed_files(folder, manifest["files"], [*manifest["files"], MODELS])
    found = Verification(list(changed.values()), list(_notes(folder, manifest, changed)))
    if not found.ok:
        return found
    found.notes.append(f"All {len(manifest['files'])} files of the run match their hashes.")
    recorded = load(folder)
    try:
        config = recorded_config(folder)
    except InputError as error:
        if not _other_release(manifest):
            raise
        _report_differences(manifest, [f"Its config is refused: {error}"], found)
        return found
    try:
        source = _source(recorded, config, data)
    except InputError as error:
        if release := _other_release(manifest):
            raise InputError(f"{error} It was made by pdbench {release}, the release that reruns it exactly.") from None
        raise
    config = config.changed(execution=Execution(jobs=None), data=_with_moved_scores(config, source))
    if manifest["kind"] == "monitor":
        rerun = partial(_monitor_again, config, record.invocation, _study_folder(manifest, study))
    else:
        _refuse_unknown_classes(config, allow_classes)
        rerun = partial(_study_again, config)
    _compare(recorded, rerun, source, found)
    return found


def _notes(folder: Path, manifest: dict[str, Any], changed: Collection[str]) -> Iterator[str]:
    for package, then, now in changes(manifest["versions"], versions()).itertuples(index=False):
        yield f"Version differs: {package} was {then or 'not installed'}, and is {now or 'not installed'} here."
    if added := [name for name in files_in(folder) if name not in manifest["files"] and name not in changed]:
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
                MANIFEST,
            )


def _study_again(config: Config, source: Source) -> Results:
    from pdbench.study import runner
    from pdbench.study.fitting import Study

    return runner.run(Study(config, Invocation(command="run", fresh=True), source))


def _monitor_again(config: Config, invocation: Invocation, study: Path, source: Source) -> Results:
    from pdbench.study import runner
    from pdbench.study.monitoring.frozen import Frozen
    from pdbench.study.monitoring.newer_loans import Monitoring

    return runner.run(Monitoring(config, invocation, Frozen.load(study, invocation.accept_shift), source))


def _study_folder(monitor: dict[str, Any], given: str | os.PathLike[str] | None) -> Path:
    folder = Path(given or monitor["study"]["folder"]).resolve()
    if not (folder / MANIFEST).is_file() or read_manifest(folder).id != monitor["study"]["id"]:
        raise InputError(f"the hashes match, but the study that was monitored is not at {folder}. Give `--study`.")
    return folder


def _source(recorded: Results, config: Config, given: Any) -> Source:
    if given is not None:
        return given if isinstance(given, pd.DataFrame) else Path(given)
    if not config.data.path or not recorded.manifest["data"]["files"]:
        raise InputError("the hashes match, but the run was given a DataFrame. Pass it to `pdbench.verify` as `data`.")
    source = path_of(config, config.data.path, ("data",))
    try:
        list_files(source)
    except InputError:
        raise InputError(f"the hashes match, but the data is no longer at {source}. Give `--data`.") from None
    return source


def _with_moved_scores(config: Config, source: Source) -> Data:
    """Look for a second file of scores where it would be had it moved with the loans."""
    data = config.data
    if not (data.scores and data.scores.path and data.path and isinstance(source, Path)):
        return data
    moved = source.resolve().parent / os.path.relpath(
        config.folder / data.scores.path, (config.folder / data.path).parent
    )
    return data.changed(scores=data.scores.changed(path=str(moved))) if moved.exists() else data


def _compare(recorded: Results, rerun: Callable[[Source], Results], source: Source, found: Verification) -> None:
    files = list_files(source) if isinstance(source, Path) else []
    known = recorded.manifest["data"]["files"].values()
    changed = [path for path, digest in hash_files(files).items() if digest not in known]
    found.problems += [f"The data file {path} has changed: its SHA-256 is not the manifest's." for path in changed]
    try:
        again = rerun(source)
    except InputError as error:
        if changed:
            found.problems.append(f"The study no longer runs on it: {error}")
        elif _other_release(recorded.manifest):
            found.notes += ["The data matches its hash."] * bool(files)
            _report_differences(recorded.manifest, [f"The study stops: {error}"], found)
        else:
            raise
        return
    differences = list(_differences(recorded, again))
    if again.manifest["data"]["sha256"] == recorded.manifest["data"]["sha256"]:
        found.notes.append("The data matches its hash.")
    elif not files and _other_release(recorded.manifest):  # a DataFrame is hashed as that release converted it
        differences.insert(0, "The DataFrame, as it is read, does not have the manifest's SHA-256.")
    elif not changed:
        found.problems.append("The data has changed: its SHA-256 is not the manifest's.")
    if differences:
        _report_differences(recorded.manifest, differences, found)
    else:
        counts = f"{len(again.predictions):,} loans' predictions, {len(again.metrics):,} metrics"
        found.notes.append(f"The rerun gives the same {counts}, curves, tables and verdict.")


def _other_release(manifest: dict[str, Any]) -> str | None:
    """Return the release that made the run, unless it is this one."""
    release = manifest["versions"].get("pdbench")
    return None if release == versions().get("pdbench") else release


def _report_differences(manifest: dict[str, Any], differences: list[str], found: Verification) -> None:
    """Methods change between releases, so another's numbers are not confirmed, and not shown to be wrong either."""
    release = _other_release(manifest)
    if found.problems or not release:
        found.problems += differences
        return
    found.notes += [f"Under this release: {each}" for each in differences]
    found.rerun_with = release
    found.problems.append(
        f"The run was made by pdbench {release}, and this is {versions().get('pdbench')}, whose methods differ. That "
        f"is no sign that the run was altered. To rerun it exactly, verify it with pdbench {release} and the package "
        "versions in its manifest."
    )


def _differences(recorded: Results, again: Results) -> Iterator[str]:
    first, second = _tables(recorded), _tables(again)
    for name in first | second:
        if how := _table_difference(first.get(name), second.get(name)):
            yield f"{name}.parquet differs from the rerun: {how}."
    stated = changes(_records(recorded), _records(again))
    yield from (f"The rerun differs in {line}" for line in describe(stated))
    for name, sentences in _sentences(recorded).items():
        if sentences != _sentences(again)[name]:
            yield f"The rerun differs in the text of {name}."


def _tables(run: Results) -> dict[str, pd.DataFrame]:
    main = {"predictions": run.predictions, "metrics": run.metrics, "curves": run.curves}
    return main | {f"tables/{name}": table for name, table in run.tables.items()}


def _records(run: Results) -> dict[str, Any]:
    records = data_facts(run) | {"verdict": decisions(run)}
    del records["data"]["sha256"]
    return records


def _sentences(run: Results) -> dict[str, str]:
    return {"the verdict": json.dumps(run.verdict), "the findings": json.dumps(run.manifest["findings"])}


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
