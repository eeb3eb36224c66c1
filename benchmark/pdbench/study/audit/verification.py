"""Check a run folder's hashes, then its numbers: by a rerun or, if another release made it, by its saved models."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from pdbench.config import Config
from pdbench.config.data import Source
from pdbench.config.database import Sql
from pdbench.config.output import Execution
from pdbench.data.roles import path_of
from pdbench.data.sources.files import hash_files, list_files
from pdbench.record.hashes import changed_files, files_in
from pdbench.record.manifest import FORMAT_VERSION, MANIFEST, Manifest
from pdbench.record.manifest_file import read_manifest, recorded_config
from pdbench.record.migrations import RELEASE_OF_FORMAT
from pdbench.record.results import Results
from pdbench.record.reviews import recorded_review
from pdbench.record.run_folder import MODELS, load
from pdbench.record.versions import versions
from pdbench.reporting.formatting import printable
from pdbench.study.audit.difference import changes
from pdbench.study.audit.rerun import differences, refuse_imports, rerun, without_its_source
from pdbench.study.audit.sources import (
    EXPORT_NOT_HASHED,
    RESULT_CHANGED,
    LoanSource,
    as_recorded,
    find_source,
    is_export,
)
from pdbench.support.errors import InputError

GivenFolder: TypeAlias = str | os.PathLike[str] | None
DATA_MATCHES = "The data matches its hash."
DATA_CHANGED = "The data has changed: its SHA-256 is not the manifest's."


@dataclass(repr=False)
class Verification:
    problems: list[str] = field(default_factory=list)
    """Each thing that is not as the run folder records it."""
    notes: list[str] = field(default_factory=list)
    """What was checked, and differences that do not fail the check, such as package versions."""
    rerun_with: str | None = None
    """The release of pdbench that made the run, if it is another. The run was then not repeated."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join(map(printable, [*self.notes, *self.problems, self._conclusion]))

    @property
    def _conclusion(self) -> str:
        if not self.ok:
            return "NOT verified."
        if self.rerun_with:
            return f"Verified by its hashes and saved models. To rerun it exactly, use pdbench {self.rerun_with}."
        return "Verified."


def verify(
    folder: str | os.PathLike[str],
    data: str | os.PathLike[str] | pd.DataFrame | None = None,
    *,
    study: str | os.PathLike[str] | None = None,
    allow_classes: Collection[str] = (),
    allow_query: bool = False,
) -> Verification:
    """Check a run folder against its hashes and against a rerun that reuses no fit, and keeps and publishes nothing.

    A run of another release is not repeated, since methods change: its saved models score the data again.

    `data` is the file's new place, or the DataFrame the run was given; `study` is the new place of a monitor run's
    study. The folder may be a stranger's, so fits run on this machine, and a class from outside scikit-learn, or a
    function under `evaluation.metrics`, is imported only if it is in `allow_classes`; so is a model that is held as
    code, as `model:` and its name. The query of `data.sql` runs only with `allow_query`; `data` may instead be an
    export of its result.
    """
    folder = Path(folder).resolve()
    record = read_manifest(folder)
    changed = changed_files(folder, record.files, [*record.files, MODELS])
    found = Verification(list(changed.values()), list(_notes(folder, record, changed)), _other_release(record))
    if not found.ok:
        return found
    found.notes.append(f"All {len(record.files)} files of the run match their hashes.")
    try:
        if review := recorded_review(folder, record):
            found.notes.append(f"The review's sign-off has this manifest's SHA-256, {review.sign_off.manifest_sha256}.")
            found.notes.append(f"The review's own words have the SHA-256 {review.words_sha256}.")
    except InputError as error:
        found.problems.append(f"The review does not sign this manifest. {error}")
        return found
    allowed = [allow_classes] if isinstance(allow_classes, str) else allow_classes
    try:
        source = find_source(record, data, allow_query)
        with as_recorded(record, source, found.notes):
            if found.rerun_with:
                _check_by_saved_models(folder, source, study, allowed, found)
            else:
                _check_by_rerun(folder, source, study, allowed, found)
    except InputError as error:
        if not found.rerun_with:
            raise
        raise InputError(f"{error} It was made by pdbench {found.rerun_with}, which reruns it exactly.") from None
    return found


def _notes(folder: Path, record: Manifest, changed: Collection[str]) -> Iterator[str]:
    for package, then, now in changes(record.versions, versions()).itertuples(index=False):
        yield f"Version differs: {package} was {then or 'not installed'}, and is {now or 'not installed'} here."
    if added := [name for name in files_in(folder) if name not in record.files and name not in changed]:
        yield f"Not part of the run, and not checked: {', '.join(added)}."


def _other_release(record: Manifest) -> str | None:
    """Return the release that made the run, unless it is this one."""
    if record.format_version < FORMAT_VERSION:
        return RELEASE_OF_FORMAT[record.format_version]
    release = record.versions.get("pdbench")
    if release == versions().get("pdbench"):
        return None
    return release or "of an unrecorded version"


def _check_by_rerun(
    folder: Path, source: LoanSource, study: GivenFolder, allowed: Collection[str], found: Verification
) -> None:
    recorded = load(folder)
    config = recorded_config(folder)
    config = _with_moved_files(config, source).changed(execution=_execution(recorded))
    monitored = _monitored_study(recorded.record, study)
    refuse_imports(config, recorded.record.invocation, allowed)
    exported = is_export(recorded.record, source)
    if isinstance(source, Path) and not exported:
        found.problems += _changed_data_files(recorded.record, hash_files(list_files(source)))
    try:
        again = rerun(config, recorded.record.invocation, source, monitored or folder, allowed)
    except InputError as error:
        if found.ok:
            raise
        found.problems.append(f"The study no longer runs on it: {error}")
        return
    if exported:
        found.notes.append(EXPORT_NOT_HASHED)
        recorded, again = without_its_source(recorded), without_its_source(again)
    elif again.record.data.sha256 == recorded.record.data.sha256:
        found.notes.append(DATA_MATCHES)
    elif isinstance(source, Sql) and again.record.data.query_sha256 != recorded.record.data.query_sha256:
        found.problems.append(RESULT_CHANGED)
    elif found.ok:
        found.problems.append(DATA_CHANGED)
    if different := list(differences(recorded, again)):
        found.problems += different
    else:
        counts = f"{len(again.predictions):,} loans' predictions, {len(again.metrics):,} metrics"
        found.notes.append(f"The rerun gives the same {counts}, curves, tables and verdict.")


def _check_by_saved_models(
    folder: Path, source: LoanSource, study: GivenFolder, allowed: Collection[str], found: Verification
) -> None:
    from pdbench.study.audit.rescoring import rescore

    recorded = load(folder)
    config = _with_moved_files(recorded.record.settings, source)
    monitored = _monitored_study(recorded.record, study)
    if is_export(recorded.record, source):
        raise InputError("its predictions know their rows by place in the query's result. Add `--allow-query`.")
    if not isinstance(source, Sql):  # a query's hash is checked as it is read
        _check_data_files(recorded, config, source, found)
    if not found.ok:
        return
    rescored = rescore(recorded, config, source, monitored, allowed)
    found.problems += rescored.problems
    found.notes += rescored.notes
    found.notes.append(
        f"The run was made by pdbench {found.rerun_with}, whose methods differ, so no model was fitted again. Metrics, "
        "tables and verdict were checked by their hashes alone."
    )


def _check_data_files(recorded: Results, config: Config, source: Path | pd.DataFrame, found: Verification) -> None:
    known = recorded.record.data.files
    scores = config.data.scores
    second_file = list_files(path_of(config, scores.path, ("data", "scores"))) if scores else []
    if economy := config.lifetime and config.lifetime.economy:
        second_file += list_files(path_of(config, economy.path, ("lifetime", "economy")))
    if isinstance(source, pd.DataFrame) or len(known) <= len(second_file):
        found.notes.append("The data's hash was not checked: a DataFrame has one only as its release reads it.")
        return
    hashes = hash_files([*list_files(source), *second_file])
    found.problems += _changed_data_files(recorded.record, hashes)
    if sorted(hashes.values()) == sorted(known.values()):
        found.notes.append(DATA_MATCHES)
    elif found.ok:
        found.problems.append(DATA_CHANGED)


def _changed_data_files(record: Manifest, hashes: dict[str, str]) -> list[str]:
    changed = [path for path, digest in hashes.items() if digest not in record.data.files.values()]
    return [f"The data file {path} has changed: its SHA-256 is not the manifest's." for path in changed]


def _monitored_study(record: Manifest, given: GivenFolder) -> Path | None:
    """Return the folder of a monitor run's study."""
    if not record.study:
        return None
    folder = Path(given or record.study.folder).resolve()
    if not (folder / MANIFEST).is_file() or read_manifest(folder).id != record.study.id:
        raise InputError(f"the hashes match, but the study that was monitored is not at {folder}. Give `--study`.")
    return folder


def _execution(recorded: Results) -> Execution:
    """Fit on this machine alone, in partitions only if the study's fits were."""
    settings = recorded.tables.get("settings")
    partitions = [] if settings is None else settings.loc[settings["setting"] == "partitions", "value"].tolist()
    return Execution(jobs=None, dask="local" if partitions else None, partitions=partitions[0] if partitions else None)


def _with_moved_files(config: Config, source: LoanSource) -> Config:
    """Look for the files of scores and of the economy where they would be had they moved with the loans."""
    data, lifetime = config.data, config.lifetime
    if not (data.path and isinstance(source, Path)):
        return config
    studied, found = (config.folder / data.path).parent, source.resolve().parent

    def moved(file: Source | None) -> Source | None:
        beside_loans = found / os.path.relpath(config.folder / file.path, studied) if file and file.path else None
        return file.changed(path=str(beside_loans)) if file and beside_loans and beside_loans.exists() else file

    lifetime = lifetime and lifetime.changed(economy=moved(lifetime.economy))
    return config.changed(data=data.changed(scores=moved(data.scores)), lifetime=lifetime)
