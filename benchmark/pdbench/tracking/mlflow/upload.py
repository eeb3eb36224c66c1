"""Bring a store up to date with one run folder. Every step can be repeated without leaving a duplicate."""

import os
import posixpath
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from pdbench.support.scratch import replacing
from pdbench.tracking.mlflow import DESCRIPTION, PARENT, TAG_LIMIT, VALIDATOR, WORKFLOW, Refusal, cut
from pdbench.tracking.mlflow.store import Store, local_folder
from pdbench.tracking.mlflow.turns import account, turn_in_the_registry, turn_on_this_machine
from pdbench.tracking.mlflow.views import save_views

ID = "pdbench.id"
MODEL = "pdbench.model"
AUTHOR = "mlflow.user"
KIND = {"mlflow.experimentKind": "custom_model_development"}
NAMES_TRIED = 20


def upload(store: Store, study: dict[str, Any]) -> dict[str, Any]:
    """Log what `describe_study` returned, and return the report's `link` and `notes` for the user.

    The parent run is marked finished last, so a finished one is whole.
    """
    with turn_on_this_machine(study["id"]):
        return _upload(store, study)


def _upload(store: Store, study: dict[str, Any]) -> dict[str, Any]:
    client = store.client
    experiment = _experiment(store, study["experiment"])
    earlier = _published(client, experiment, study["id"])
    author = os.environ.get("MLFLOW_TRACKING_USERNAME") or account()

    def log(described: dict[str, Any], model: str | None, links: dict[str, str]) -> Run:
        tags = {ID: study["id"], AUTHOR: author} | ({MODEL: model} if model else {}) | links
        run = earlier.get(model) or client.create_run(experiment, described["time"], tags, described["name"])
        if not study["named_by_user"] and not local_folder(run.info.artifact_uri):
            raise Refusal(
                f"only the run folder names this store, which keeps its files at {run.info.artifact_uri}. "
                "If you trust that address, name the store with `--tracking-uri`."
            )
        _fill(client, run, described, links)
        return run

    loans = {name: study["parent"]["files"].pop(name) for name in study["loans"]}
    parent = log(study["parent"], None, _link_to_study(store, experiment, study))
    children = {}
    for child in study["children"]:
        children[child["name"]] = log(child, child["name"], {PARENT: parent.info.run_id})
        client.set_terminated(children[child["name"]].info.run_id, end_time=study["parent"]["time"])
    if study["review"]:
        _update_review(client, parent.info.run_id, study["review"])
    save_views(client, parent, study)
    notes = [_log_loans(client, parent, name, path) for name, path in loans.items()]
    if not _finished(parent):
        notes += study["notes"]
        if study["register"]:
            notes += _register(client, study["id"], children, **study["register"])
    client.set_terminated(parent.info.run_id, end_time=study["parent"]["time"])
    return {"link": f"{store.ui}/{page(parent)}/artifacts/report.html{WORKFLOW}", "notes": notes}


def _experiment(store: Store, name: str, number: int = 1) -> str:
    """Return the experiment's id. A deleted one keeps its name, and restoring it would bring its runs back."""
    numbered = name if number == 1 else f"{name} ({number})"
    experiment = store.client.get_experiment_by_name(numbered)
    if experiment is None:
        location = (store.artifacts / uuid.uuid4().hex[:8]).as_uri() if store.artifacts else None
        with _unless_it_exists():
            return store.client.create_experiment(numbered, location, KIND)
        experiment = store.client.get_experiment_by_name(numbered)
    if experiment and experiment.lifecycle_stage == "active":
        return str(experiment.experiment_id)
    if number == NAMES_TRIED:
        raise Refusal(f"no experiment called '{name}' can be used. Choose another `output.mlflow.experiment`.")
    return _experiment(store, name, number + 1)


def _published(client: MlflowClient, experiment: str, study: str) -> dict[str | None, Run]:
    """Return a study's runs by model, the parent under None. Copies from two publishes at once are deleted."""
    runs: dict[str | None, Run] = {}
    for run in sorted(client.search_runs([experiment], f"tags.`{ID}` = '{study}'"), key=_finished, reverse=True):
        model = run.data.tags.get(MODEL)
        if model in runs:
            client.delete_run(run.info.run_id)
        else:
            runs[model] = run
    return runs


def _fill(client: MlflowClient, run: Run, described: dict[str, Any], links: dict[str, str]) -> None:
    run_id = run.info.run_id
    if _finished(run):  # a reviewer may have edited its description since
        client.log_batch(run_id, tags=[RunTag(key, value) for key, value in links.items()])
    else:
        # MLflow drops a repeated metric only if its timestamp is the same too.
        metrics = [Metric(key, value, described["time"], step) for key, value, step in described["metrics"]]
        params = [Param(key, value) for key, value in described["params"].items()]
        tags = [RunTag(key, value) for key, value in (described["tags"] | links).items()]
        client.log_batch(run_id, metrics, params, tags)
    for name, path in described["files"].items():
        client.log_artifact(run_id, path, posixpath.dirname(name) or None)
    for name, text in described["texts"].items():
        client.log_text(run_id, text, name)


def _log_loans(client: MlflowClient, run: Run, name: str, path: str) -> str:
    """Upload a loan-level file, and return a sentence that says so. On this machine, the copy is its owner's alone."""
    if folder := local_folder(run.info.artifact_uri):
        with Path(path).open("rb") as source, replacing(folder / name, private=True) as copy:
            shutil.copyfileobj(source, copy)
    else:
        client.log_artifact(run.info.run_id, path)
    return f"{name}, which has a row for each loan, is published too, as `log_predictions` asks."


def _link_to_study(store: Store, experiment: str, monitor: dict[str, Any]) -> dict[str, str]:
    """Return the tag that leads from a monitor run to its study's run, and add that link to its description."""
    study = monitor["study"] and _published(store.client, experiment, monitor["study"]).get(None)
    if not study:
        return {}
    tags = monitor["parent"]["tags"]
    link = f"\n\n[The study whose models these are]({page(study)}{WORKFLOW})"
    tags[DESCRIPTION] = cut(tags[DESCRIPTION], TAG_LIMIT - len(link)) + link
    return {"pdbench.study_run_id": study.info.run_id}


def _update_review(client: MlflowClient, run_id: str, review: dict[str, Any]) -> None:
    """A review comes after the run was first published, and may be revised. Edits to the description are kept."""
    lines = client.get_run(run_id).data.tags.get(DESCRIPTION, "").split("\n")
    others = [line for line in lines if not line.startswith(VALIDATOR)]
    tags = review["tags"] | {DESCRIPTION: cut("\n".join([review["line"], *others]), TAG_LIMIT)}
    client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])


def _register(
    client: MlflowClient, study: str, runs: dict[str, Run], name: str, aliases: dict[str, str], move_aliases: bool
) -> list[str]:
    """Register the model behind each alias, and return a sentence on each."""
    with _unless_it_exists():
        client.create_registered_model(name)
    notes = []
    with turn_in_the_registry(client, name, study):
        for alias, model in aliases.items():
            version = _version(client, name, runs[model], {ID: study, MODEL: model})
            registered = f"'{model}' is registered as version {version} of '{name}'"
            holder = str(client.get_registered_model(name).aliases.get(alias, version))
            if move_aliases or holder == version:
                client.set_registered_model_alias(name, alias, version)
                notes.append(f"{registered}, with the alias {alias}.")
            else:
                notes.append(f"{registered}. The alias {alias} stays on version {holder} without `move_aliases: true`.")
    return notes


def _version(client: MlflowClient, name: str, run: Run, tags: dict[str, str]) -> str:
    """Return the number of the version that a study's model has, making one if there is none."""
    for known in client.search_model_versions(f"tags.`{ID}` = '{tags[ID]}'"):
        if known.name == name and known.tags.get(MODEL) == tags[MODEL]:
            return str(known.version)
    return str(client.create_model_version(name, f"{run.info.artifact_uri}/model", run.info.run_id, tags).version)


def _finished(run: Run) -> bool:
    return bool(run.info.status == "FINISHED")


def page(run: Run) -> str:
    return f"#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"


@contextmanager
def _unless_it_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
