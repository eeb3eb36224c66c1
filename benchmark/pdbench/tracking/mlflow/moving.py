"""Follow a local store that was moved or copied.

MLflow records where a run's files are by absolute path, and has no way to change it. So experiments and registered
models are made again at the new place, in a copy of the database that replaces it only when all is done. Names,
version numbers, stages and aliases stay. No call sets a run's id or a version's creation time, so runs get new ids and
a version keeps its time in a tag. What they replace is renamed, and not destroyed.
"""

import datetime
import shutil
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, Run, RunTag
from mlflow.entities.model_registry import ModelVersion

from pdbench.support.scratch import scratch_folder
from pdbench.tracking.mlflow import BY_COHORT, BY_FOLD, BY_HORIZON
from pdbench.tracking.mlflow.store import LOCK_SECONDS, Store, local_folder, sqlite_client
from pdbench.tracking.mlflow.turns import turn_on_this_machine
from pdbench.tracking.mlflow.upload import AUTHOR, ID, page

DEFAULT_EXPERIMENT = "0"  # which cannot be replaced, and which pdbench does not use
FIRST_CREATED = "pdbench.first_created"
NO_STAGE = "None"


def follow_move(store: Store, database: Path) -> None:
    """Point the store at the files that are beside it now. One that has not moved is left as it is."""
    assert store.artifacts
    if not _moved(store.client, store.artifacts):
        return
    with turn_on_this_machine(str(database)), scratch_folder(".moving-", database.parent) as aside:
        _copy_database(database, aside / database.name)
        move = Move(sqlite_client(aside / database.name), store.artifacts, aside / "files")
        if not (experiments := _moved(move.client, store.artifacts)):  # another process came first
            return
        for experiment in experiments:
            move.copy_experiment(experiment)
        move.copy_registered_models()
        for staged in move.stage.glob("*"):
            staged.rename(store.artifacts / staged.name)
        _copy_database(aside / database.name, database)
    for folder in move.copied_from:
        shutil.rmtree(folder, ignore_errors=True)


class Move:
    """Makes a store's content again, with its files under `artifacts`. They wait in `stage` until it is whole."""

    def __init__(self, client: MlflowClient, artifacts: Path, stage: Path) -> None:
        self.client = client
        self.artifacts = artifacts
        self.stage = stage
        self.suffix = f" (before move {uuid.uuid4().hex[:4]})"
        self.copied_from: list[Path] = []
        self.new_runs: dict[str, Run] = {}
        """By the id of the run that each replaces."""
        self.new_texts: dict[str, str] = {}
        """What replaces each address, link and id that a tag or a model's source may hold."""

    def copy_experiment(self, old: Experiment) -> None:
        folder = uuid.uuid4().hex[:8]
        self.client.rename_experiment(old.experiment_id, old.name + self.suffix)
        experiment = self.client.create_experiment(old.name, (self.artifacts / folder).as_uri())
        runs = list(_every(partial(self.client.search_runs, [old.experiment_id])))
        for run in runs:  # all first, since their tags name each other
            self._create_run(run, experiment)
        for run in runs:
            self._copy_data(run)
            files = self.artifacts / _folder_name(old) / run.info.run_id
            if files.is_dir():
                shutil.copytree(files, self.stage / folder / self.new_runs[run.info.run_id].info.run_id)
                self.copied_from.append(files)
        for key, value in old.tags.items():
            self.client.set_experiment_tag(experiment, key, self._updated(value))
        self.client.delete_experiment(old.experiment_id)

    def copy_registered_models(self) -> None:
        versions: dict[str, dict[int, ModelVersion]] = defaultdict(dict)
        for version in _every(self.client.search_model_versions):
            versions[version.name][int(version.version)] = version
        for name, own in versions.items():
            if any(version.run_id in self.new_runs for version in own.values()):
                self._copy_registered_model(name, own)

    def _create_run(self, old: Run, experiment: str) -> None:
        new = self.client.create_run(experiment, old.info.start_time, {AUTHOR: old.info.user_id}, old.info.run_name)
        self.new_runs[old.info.run_id] = new
        self.new_texts[old.info.artifact_uri] = new.info.artifact_uri
        self.new_texts[page(old)] = page(new)
        self.new_texts[old.info.run_id] = new.info.run_id

    def _copy_data(self, old: Run) -> None:
        new = self.new_runs[old.info.run_id].info.run_id
        params = [Param(key, value) for key, value in old.data.params.items()]
        tags = [RunTag(key, self._updated(value)) for key, value in old.data.tags.items()]
        self.client.log_batch(new, list(self._metrics(old)), params, tags)
        if datasets := old.inputs and old.inputs.dataset_inputs:
            self.client.log_inputs(new, datasets)
        if old.info.end_time:
            self.client.set_terminated(new, old.info.status, old.info.end_time)

    def _metrics(self, run: Run) -> Iterator[Metric]:
        for key, value in run.data.metrics.items():
            # A history is a query, and most of pdbench's hundreds of keys have one value.
            if ID in run.data.tags and not key.startswith((BY_FOLD, BY_COHORT, BY_HORIZON)):
                yield Metric(key, value, run.info.start_time, 0)
            else:
                yield from self.client.get_metric_history(run.info.run_id, key)

    def _copy_registered_model(self, name: str, versions: dict[int, ModelVersion]) -> None:
        old = self.client.get_registered_model(name)
        self.client.rename_registered_model(name, name + self.suffix)
        self.client.create_registered_model(name, old.tags, old.description)
        for number in range(1, max(versions) + 1):
            version = versions.get(number, versions[max(versions)])
            source = self._updated(version.source or "")
            run_id = version.run_id and self._updated(version.run_id)
            created = datetime.datetime.fromtimestamp(version.creation_timestamp / 1000, datetime.UTC)
            tags = {FIRST_CREATED: created.isoformat(timespec="seconds")} | version.tags
            self.client.create_model_version(name, source, run_id, tags, version.run_link, version.description)
            if number not in versions:  # a deleted version keeps its number
                self.client.delete_model_version(name, str(number))
            elif version.current_stage != NO_STAGE:
                self.client.transition_model_version_stage(name, str(number), version.current_stage)
        for alias, number in old.aliases.items():
            if int(number) in versions:  # MLflow 2 can leave an alias on a deleted version
                self.client.set_registered_model_alias(name, alias, str(number))

    def _updated(self, text: str) -> str:
        for old, new in self.new_texts.items():
            text = text.replace(old, new)
        return text


def _moved(client: MlflowClient, artifacts: Path) -> list[Experiment]:
    """Return the experiments whose files are said to be in another local store."""
    moved = []
    for experiment in _every(client.search_experiments):
        folder = local_folder(experiment.artifact_location)
        if not folder or folder.parent == artifacts or experiment.experiment_id == DEFAULT_EXPERIMENT:
            continue
        if folder.parent.match(f"{artifacts.parent.name}/{artifacts.name}"):
            moved.append(experiment)
    return moved


def _folder_name(experiment: Experiment) -> str:
    return str(experiment.artifact_location).rpartition("/")[2]


def _every(search: Callable[..., Any]) -> Iterator[Any]:
    found = search()
    yield from found
    while found.token:
        found = search(page_token=found.token)
        yield from found


def _copy_database(source: Path, target: Path) -> None:
    """SQLite does this in one transaction."""
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target, timeout=LOCK_SECONDS)) as copy:
        original.backup(copy)
