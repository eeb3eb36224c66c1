"""What MLflow is told about a run folder, as plain data: a parent run, and a child run for each model."""

import datetime
import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config.output import Mlflow
from pdbench.record.manifest import MANIFEST
from pdbench.record.results import Results
from pdbench.record.run_folder import PREDICTIONS
from pdbench.reporting.palette import look
from pdbench.schema.catalogue import METRICS, headlines
from pdbench.schema.evidence import ALL, COHORT, POOLED, RATING_GRADE
from pdbench.tracking.mlflow import PARAM_LIMIT, TAG_LIMIT, cut
from pdbench.tracking.mlflow.registry import challengers, choose_aliases, fitness, gives_saved_pds, model_files

AGGREGATES = re.compile(r"report\.(html|docx|xlsx)|verdict\.json|(metrics|curves|tables/.+)\.parquet|charts/.+\.svg")
SLICE_METRICS = ["gini", "log_loss", "loss_uplift", "ece", "mean_pd", "default_rate"]
INTERVAL = ["lower", "upper", "p_value"]
SEGMENTS = 100  # the largest are logged; all are in metrics.parquet
PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]([A-Za-z0-9_ -]{0,58}[A-Za-z0-9_-])?")
MARKUP = re.compile(r"[\\`*\[\]|#~$\n]|[<&](?! )|(?<! )>|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
Point = tuple[str, float, int]


def describe_study(results: Results, settings: Mlflow) -> dict[str, Any]:
    """Return the runs to log. Nothing at the level of a loan is among them unless the config asks."""
    manifest = results.manifest
    created = round(datetime.datetime.fromisoformat(manifest["created"]).timestamp() * 1000)
    aliases, notes = choose_aliases(results) if settings.register_as and manifest["kind"] == "study" else ({}, [])
    champion = results.metrics["baseline"].isna() | (results.metrics["baseline"] == manifest["models"][0]["name"])
    rows = results.metrics[champion & np.isfinite(results.metrics["value"])]
    segments = _segment_keys(rows)
    points = _points(rows, segments)
    children = [
        # The runs table lists the newest first.
        _child(results, model, model["name"] in aliases.values())
        | {"time": created - position, "metrics": points.get(model["name"], [])}
        for position, model in enumerate(manifest["models"], start=1)
    ]
    names = {key: {"segment_by": column, "segment": level} for (column, level), key in segments.items()}
    texts = {"segment_keys.json": json.dumps(names, indent=2, ensure_ascii=False)} if names else {}
    return {
        "experiment": settings.experiment,
        "id": _safe_name(manifest["id"]),
        "study": _safe_name(manifest["study"]["id"]) if "study" in manifest else None,
        "parent": _parent(results, settings.log_predictions) | {"time": created, "texts": texts},
        "children": children,
        "loans": [PREDICTIONS] * settings.log_predictions,
        "notes": notes,
        "register": aliases
        and {"name": settings.register_as, "aliases": aliases, "move_aliases": settings.move_aliases},
    }


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """Return for each name a key that MLflow takes on every system, and that no other name has in any letter case."""
    distinct = list(dict.fromkeys(names))
    alike = Counter(name.lower() for name in distinct)
    return {name: _safe_name(name, ambiguous=alike[name.lower()] > 1) for name in distinct}


def _safe_name(name: str, ambiguous: bool = False) -> str:
    if PLAIN_NAME.fullmatch(name) and not ambiguous:
        return name
    readable = re.sub(r"[^A-Za-z0-9-]+", "_", name)[:48] or "_"
    return f"{readable}.{hashlib.sha256(name.encode()).hexdigest()[:10]}"  # no plain name has a dot


def _parent(results: Results, log_predictions: bool) -> dict[str, Any]:
    manifest = results.manifest
    sections = {key: value for key, value in manifest["config"].items() if key not in ("champion", "challengers")}
    models = {"champion": manifest["models"][0]["name"], "challengers": challengers(results)}
    tags = {"pdbench.kind": manifest["kind"], "pdbench.data_sha256": manifest["data"]["sha256"]}
    tags |= {f"verdict.{use}": verdict["outcome"] for use, verdict in results.verdict.items()}
    tags |= {f"verdict.{use}.model": verdict["model"] for use, verdict in results.verdict.items() if verdict["model"]}
    tags |= _fitness_tags(results, manifest["models"][0]["name"])
    if "study" in manifest:
        tags["pdbench.study_id"] = manifest["study"]["id"]
    files = [MANIFEST, *filter(AGGREGATES.fullmatch, manifest["files"]), *[PREDICTIONS] * log_predictions]
    return {
        "name": manifest["title"][:250] or "Study",
        "params": _params(sections | models),
        "tags": tags | {"mlflow.note.content": _description(results), "mlflow.source.name": "pdbench"},
        "metrics": [(count, manifest["data"][count], 0) for count in ("loans", "defaults")],
        "files": _paths(results, files),
    }


def _fitness_tags(results: Results, model: str) -> dict[str, str]:
    return {f"fitness.{use}": rating for use, rating in fitness(results, model).items()}


def _description(results: Results) -> str:
    """Return Markdown whose first two lines, which show without a click, are the verdicts."""
    verdicts = {use.title(): verdict for use, verdict in results.verdict.items()}
    lines = [f"**{use}: {each['outcome']}.** {_as_text(each['headline'])}  " for use, each in verdicts.items()]
    findings = [finding["message"] for finding in results.manifest["findings"] if finding["severity"] == "attention"]
    lists = {use: verdict["reasons"] for use, verdict in verdicts.items()} | {"Findings": findings}
    for heading in filter(lists.get, lists):
        lines += ["", f"**{heading}**", "", *(f"- {_as_text(sentence)}" for sentence in lists[heading])]
    return cut("\n".join(lines), TAG_LIMIT)


def _child(results: Results, model: dict[str, Any], registered: bool) -> dict[str, Any]:
    name, written = model["name"], results.manifest["config"]
    spec: dict[str, Any] = next(
        (each for each in (written["champion"], *written["challengers"]) if each["name"] == name), {}
    )
    params = spec | {key: model[key] for key in ("type", "role", "base")} | {"fitted": _fitted_settings(results, name)}
    child = {
        "name": name,
        "params": _params(params),
        "tags": {
            "pdbench.role": model["role"],
            "mlflow.runColor": look(results.manifest["models"].index(model)).colour,
            "mlflow.note.content": cut(_as_text(model["description"]), TAG_LIMIT),
            **_fitness_tags(results, name),
        },
        "files": _paths(results, _charts(results, name)),
        "texts": {},
    }
    # An arbitrary classifier, such as a tree with a leaf for each loan, can give away its training rows.
    external = _root_type(results, model) == "sklearn"
    if gives_saved_pds(model) and (registered or not external):
        saved = [file for file in results.manifest["files"] if file.startswith(f"{model['folder']}/")]
        for file, path in _paths(results, saved).items():
            child["files"][f"model/data{file.removeprefix(model['folder'])}"] = path
        child["texts"] = model_files(results, model, external)
    return child


def _points(rows: pd.DataFrame, segments: dict[tuple[str, str], str]) -> dict[str, list[Point]]:
    """Return each model's metrics. Folds and cohorts are steps, numbered alike for every model."""
    folds = sorted(set(rows["fold"].unique()) - {POOLED})
    cohorts = sorted(rows.loc[rows["segment_by"] == COHORT, "segment"].unique())
    wanted = (rows["segment_by"] == ALL) | ((rows["fold"] == POOLED) & rows["metric"].isin(SLICE_METRICS))
    points: dict[str, list[Point]] = defaultdict(list)
    for row in rows[wanted].astype(object).itertuples():
        own, metric = points[row.model], row.metric
        if row.segment_by == COHORT:
            own.append((f"cohort/{metric}", row.value, cohorts.index(row.segment)))
        elif key := segments.get((row.segment_by, row.segment)):
            own.append((f"{key}/{metric}", row.value, 0))
        elif row.segment_by == ALL and row.fold == POOLED:
            parts = {f"{metric}_{part}": getattr(row, part) for part in INTERVAL if metric in headlines(METRICS)}
            own += [(key, value, 0) for key, value in ({metric: row.value} | parts).items() if np.isfinite(value)]
        elif row.segment_by == ALL and metric in headlines(METRICS):
            own.append((f"fold/{metric}", row.value, folds.index(row.fold)))
    return points


def _segment_keys(rows: pd.DataFrame) -> dict[tuple[str, str], str]:
    sliced = rows[(rows["fold"] == POOLED) & ~rows["segment_by"].isin([ALL, COHORT, RATING_GRADE])]
    largest = sliced.groupby(["segment_by", "segment"])["n"].max().nlargest(SEGMENTS).index
    columns, levels = (safe_names(largest.get_level_values(level)) for level in (0, 1))
    return {(column, level): f"segment/{columns[column]}/{levels[level]}" for column, level in sorted(largest)}


def _params(settings: dict[str, Any]) -> dict[str, str]:
    """Return settings as text, with those inside a section named `section.key`."""
    flat: dict[str, Any] = {}
    for section, value in settings.items():
        inner = value if isinstance(value, dict) else {}
        flat |= {f"{section}.{key}": inner[name] for name, key in safe_names(inner).items()} or {section: value}
    given = {key: value for key, value in flat.items() if value not in (None, [], {})}
    return {
        key: cut(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), PARAM_LIMIT)
        for key, value in given.items()
    }


def _fitted_settings(results: Results, model: str) -> dict[str, str]:
    """Return the settings that were chosen from the data, in the last fold."""
    table = results.tables.get("settings", pd.DataFrame(columns=["model", "fold", "setting", "value"]))
    own = table[table["model"] == model].dropna(subset="value").sort_values("fold", kind="stable")
    return dict(zip(own["setting"], own["value"], strict=True))


def _charts(results: Results, model: str) -> list[str]:
    if "charts/index.json" not in results.manifest["files"]:
        return []
    index = json.loads(Path(results.folder or "", "charts/index.json").read_bytes())
    drawn = {f"charts/{Path(chart['file']).name}" for chart in index if model in chart["models"]}
    return sorted(drawn & results.manifest["files"].keys())


def _paths(results: Results, names: list[str]) -> dict[str, str]:
    return {name: str(Path(results.folder or "", name)) for name in names}


def _root_type(results: Results, model: dict[str, Any]) -> str:
    base = next((each for each in results.manifest["models"] if each["name"] == model["base"]), None)
    return _root_type(results, base) if base else str(model["type"])


def _as_text(sentence: str) -> str:
    """Return a sentence in which Markdown and HTML find nothing to act on. `xgb_platt` and `p < 0.01` are safe."""
    return MARKUP.sub(lambda found: f"&#{ord(found[0])};", sentence)
