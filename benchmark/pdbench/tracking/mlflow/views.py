"""The saved views of an experiment. By default MLflow shows no verdict, no metric and no child run."""

import json
from contextlib import suppress
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from pdbench.tracking.mlflow import KIND_TAG, MODELS_VIEWS, PARENT, TAG_LIMIT, VERDICTS_VIEW

SAVED = "mlflow.sharedViewState."
METRICS_IN_VIEW = 14
NAME_COLUMN = "attributes.`Run Name`"
# In pixels.
TITLE_WIDTH = 320
MODEL_WIDTH = 210
COLUMN_WIDTH = 120


def save_views(client: MlflowClient, parent: Run, study: dict[str, Any]) -> None:
    """Save the list of verdicts, and this run's models unless a later run of its kind has saved its own."""
    experiment = parent.info.experiment_id
    saved = client.get_experiment(experiment).tags
    time = parent.info.start_time
    key, name = MODELS_VIEWS[study["kind"]]
    views = {VERDICTS_VIEW: _as_tag("Verdicts of every run", time, _verdicts(study, saved))}
    if _view(saved, key).get("createdAt", 0) <= time:
        fewer = (study["headlines"][:most] for most in range(METRICS_IN_VIEW, -1, -1))
        tags = (_as_tag(name, time, _side_by_side(parent, study, metrics)) for metrics in fewer)
        views[key] = next(tag for tag in tags if len(tag) <= TAG_LIMIT)
    for key, view in views.items():
        with suppress(MlflowException):  # another study may be saving its own, and either will do
            client.set_experiment_tag(experiment, SAVED + key, view)


def _as_tag(name: str, time: int, state: dict[str, Any]) -> str:
    return json.dumps({"name": name, "createdAt": time, "state": json.dumps(state, separators=(",", ":"))})


def _view(saved: dict[str, str], key: str) -> dict[str, Any]:
    """Anyone may have edited the tag."""
    with suppress(ValueError, KeyError, TypeError):
        view = json.loads(saved[SAVED + key])
        return {"createdAt": int(view["createdAt"]), "columns": list(json.loads(view["state"])["selectedColumns"])}
    return {}


def _verdicts(study: dict[str, Any], saved: dict[str, str]) -> dict[str, Any]:
    """An earlier run may have had a use, or a review, that this one lacks. Its columns stay."""
    columns = list(dict.fromkeys([*study["list_columns"], *_view(saved, VERDICTS_VIEW).get("columns", [])]))
    return {"searchFilter": f"tags.`{KIND_TAG}` LIKE '%'", **_columns(columns, TITLE_WIDTH)}


def _side_by_side(parent: Run, study: dict[str, Any], metrics: list[str]) -> dict[str, Any]:
    return {
        "searchFilter": f"tags.`{PARENT}` = '{parent.info.run_id}'",
        "orderByKey": "metrics.`gini`",  # any order but by date also unfolds the children
        **_columns([*study["fitness_columns"], *(f"metrics.`{metric}`" for metric in metrics)], MODEL_WIDTH),
        "compareRunSections": [{"uuid": "headline", "name": "Headline", "display": True, "isReordered": True}],
        "compareRunCharts": [
            {"uuid": metric, "type": "BAR", "metricKey": metric, "metricSectionId": "headline"} for metric in metrics
        ],
        "isAccordionReordered": True,
    }


def _columns(columns: list[str], name_width: int) -> dict[str, Any]:
    widths = {NAME_COLUMN: name_width} | dict.fromkeys(columns, COLUMN_WIDTH)
    return {"selectedColumns": columns, "columnOrder": list(widths), "columnWidths": widths}
