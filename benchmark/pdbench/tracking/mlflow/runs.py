"""What MLflow is told about a run folder, as plain data: a parent run, and a child run for each model."""

import datetime
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.output import Mlflow
from pdbench.config.review import ReviewFile
from pdbench.record.manifest import MANIFEST, Manifest, ModelEntry
from pdbench.record.manifest_file import RENDERED
from pdbench.record.results import Results
from pdbench.record.reviews import recorded_review
from pdbench.record.run_folder import PREDICTIONS
from pdbench.reporting.frame.review import gist, outcome_of, tally
from pdbench.reporting.history import COURSE, tested_period
from pdbench.reporting.palette import look
from pdbench.schema.catalogue import headlines
from pdbench.schema.evidence import ALL, COHORT, POOLED, RATING_GRADE
from pdbench.support.names import safe_key, safe_keys
from pdbench.tracking.mlflow import (
    BY_COHORT,
    BY_FOLD,
    BY_HORIZON,
    DESCRIPTION,
    KIND_TAG,
    PARAM_LIMIT,
    TAG_LIMIT,
    VALIDATOR,
    cut,
)
from pdbench.tracking.mlflow.registry import challengers, choose_aliases, fitness, gives_saved_pds, model_files

AGGREGATES = re.compile(r"report\.(html|docx|xlsx)|verdict\.json|(metrics|curves|tables/.+)\.parquet|charts/.+\.svg")
INTERVAL = ["lower", "upper", "p_value"]
SEGMENTS = 100  # the largest are logged; all are in metrics.parquet
NAME_LIMIT = 250
MARKUP = re.compile(r"[\\`*\[\]|#~$\n]|[<&](?! )|(?<! )>|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
Point = tuple[str, float, int]
"""A metric's key, value and step."""


def describe_study(results: Results, settings: Mlflow) -> dict[str, Any]:
    """Return the runs to log. Nothing at the level of a loan is among them unless the config asks."""
    record = results.record
    created = round(datetime.datetime.fromisoformat(record.created).timestamp() * 1000)
    aliases, notes = choose_aliases(results) if settings.register_as and record.kind == "study" else ({}, [])
    registration = {"name": settings.register_as, "aliases": aliases, "move_aliases": settings.move_aliases}
    loans = [PREDICTIONS] if settings.log_predictions else []

    rows = _loggable(results.at_own_horizon(), record.champion.name)
    segments = _segment_keys(rows)
    headline_keys = _headline_keys(record.settings)
    points = _points(rows, headline_keys, segments)
    for name, point in _by_horizon(results):
        points[name].append(point)
    children = []
    for position, model in enumerate(record.models):
        child = _child(results, model, registered=model.name in aliases.values())
        time = created - 1 - position  # the runs table lists the newest first
        children.append(child | {"time": time, "metrics": points[model.name]})

    names = {key: {"segment_by": column, "segment": level} for (column, level), key in segments.items()}
    texts = {"segment_keys.json": json.dumps(names, indent=2, ensure_ascii=False)} if names else {}
    review = recorded_review(results.folder, record) if results.folder else None
    if review:
        texts["review.yaml"] = review.as_written
    own = {key: value for key, value, _ in points[record.champion.name]}
    champions = [(f"champion_{metric}", own[metric], 0) for metric in COURSE if metric in own]
    parent = _parent(results, loans, champions) | {"time": created, "texts": texts}
    return {
        "kind": record.kind,
        "experiment": settings.experiment,
        "id": safe_key(record.id),
        "study": safe_key(record.study.id) if record.study else None,
        "parent": parent,
        "review": review and _review(review),
        "children": children,
        "headlines": list(headline_keys.values()),
        "fitness_columns": [f"tags.`fitness.{use}`" for use in results.verdict],
        "list_columns": _list_columns(results, reviewed=review is not None),
        "loans": loans,
        "notes": notes,
        "register": registration if aliases else None,
    }


def _list_columns(results: Results, reviewed: bool) -> list[str]:
    tags = [f"{what}.{use}" for what in ("verdict", "fitness") for use in results.verdict]
    columns = [*(f"tags.`{tag}`" for tag in tags), *(f"metrics.`champion_{metric}`" for metric in COURSE)]
    return columns + ["tags.`review.conclusion`", "tags.`review.open_findings`"] * reviewed


def _review(review: ReviewFile) -> dict[str, Any]:
    """Return the tags that a review sets, and its line in the description. A blank replaces an earlier value."""
    tags = {
        "model_id": review.model.id,
        "conclusion": outcome_of(review),
        "open_findings": tally(review.open_findings),
        "signed": "yes" if review.is_signed else "no",
    }
    outcome = _as_text(review.conclusion.outcome.rstrip(".") or "reviewed")
    line = f"{VALIDATOR}{outcome}.** {_as_text(gist(review.conclusion))}  "
    return {"tags": {f"review.{key}": value for key, value in tags.items()}, "line": line}


def _name(record: Manifest) -> str:
    """What sets a monitor run apart comes first, since the list cuts long names short."""
    if record.kind == "study":
        return record.title[:NAME_LIMIT] or "Study"
    opening = f"Monitor {tested_period(record)}".strip()
    return f"{opening} ({record.id[:4]}): {record.title}"[:NAME_LIMIT]


def _parent(results: Results, loans: list[str], champions: list[Point]) -> dict[str, Any]:
    record = results.record
    models = {"champion": record.champion.name, "challengers": challengers(results)}
    tags = {KIND_TAG: record.kind, "pdbench.data_sha256": record.data.sha256}
    tags |= {f"verdict.{use}": verdict["outcome"] for use, verdict in results.verdict.items()}
    tags |= {f"verdict.{use}.model": verdict["model"] for use, verdict in results.verdict.items() if verdict["model"]}
    tags |= _fitness_tags(results, record.champion.name)
    if record.study:
        tags["pdbench.study_id"] = record.study.id
    sealed = [RENDERED] if Path(results.folder or "", RENDERED).exists() else []
    return {
        "name": _name(record),
        "params": _params(record.sections_as_written | models),
        "tags": tags | {DESCRIPTION: _description(results), "mlflow.source.name": "pdbench"},
        "metrics": [("loans", record.data.loans, 0), ("defaults", record.data.defaults, 0), *champions],
        "files": _paths(results, [MANIFEST, *sealed, *filter(AGGREGATES.fullmatch, record.files), *loans]),
    }


def _fitness_tags(results: Results, model: str) -> dict[str, str]:
    return {f"fitness.{use}": rating for use, rating in fitness(results, model).items()}


def _description(results: Results) -> str:
    """Return Markdown whose first two lines, which show without a click, are the verdicts."""
    verdicts = {use.title(): verdict for use, verdict in results.verdict.items()}
    lines = [f"**{use}: {each['outcome']}.** {_as_text(each['headline'])}  " for use, each in verdicts.items()]
    findings = [finding.message for finding in results.record.findings if finding.severity == "attention"]
    lists = {use: verdict["reasons"] for use, verdict in verdicts.items()} | {"Findings": findings}
    for heading in filter(lists.get, lists):
        lines += ["", f"**{heading}**", "", *(f"- {_as_text(sentence)}" for sentence in lists[heading])]
    return cut("\n".join(lines), TAG_LIMIT)


def _child(results: Results, model: ModelEntry, registered: bool) -> dict[str, Any]:
    record = results.record
    params = record.model_as_written(model.name)
    params = params | {"type": model.type, "role": model.role, "base": model.base}
    tags = {
        "pdbench.role": model.role,
        "mlflow.runColor": look(record.models.index(model)).colour,
        DESCRIPTION: cut(_as_text(model.description), TAG_LIMIT),
    }
    files = _paths(results, _charts(results, model.name))
    texts = {}
    if gives_saved_pds(model):
        root = record.settings.root_of(model.base or model.name)
        if registered or not root.may_reveal_loans:
            saved = [file for file in record.files if file.startswith(f"{model.folder}/")]
            for file, path in _paths(results, saved).items():
                files[file.replace(f"{model.folder}/", "model/data/", 1)] = path
            texts = model_files(results, model, root.packages)
    return {
        "name": model.name,
        "params": _params(params | {"fitted": _fitted_settings(results, model.name)}),
        "tags": tags | _fitness_tags(results, model.name),
        "files": files,
        "texts": texts,
    }


def _loggable(rows: pd.DataFrame, champion: str) -> pd.DataFrame:
    """Return the finite metrics of each model by itself, and against the champion."""
    wanted = rows["baseline"].isna() | (rows["baseline"] == champion)
    return rows[wanted & np.isfinite(rows["value"])]


def _headline_keys(config: Config) -> dict[str, str]:
    """Return the key of each headline metric. One of the bank's own may be named like another's interval."""
    names = headlines(config.catalogue)
    intervals = {f"{name}_{part}" for name in names for part in INTERVAL}
    return {name: safe_key(name, ambiguous=name in intervals) for name in names}


def _points(
    rows: pd.DataFrame, headline_keys: dict[str, str], segments: dict[tuple[str, str], str]
) -> dict[str, list[Point]]:
    """Return each model's metrics: all of the whole sample, and the headline ones with their intervals and slices.

    Folds and cohorts are steps, numbered alike for every model.
    """
    folds = sorted(set(rows["fold"].unique()) - {POOLED})
    cohorts = sorted(rows.loc[rows["segment_by"] == COHORT, "segment"].unique())
    pooled = rows["fold"] == POOLED
    unsliced = rows["segment_by"] == ALL
    headline = rows["metric"].isin(headline_keys)
    points: dict[str, list[Point]] = defaultdict(list)
    for row in _each(rows[pooled & unsliced & ~headline]):
        points[row.model].append((row.metric, row.value, 0))
    for row in _each(rows[pooled & unsliced & headline]):
        key = headline_keys[row.metric]
        values = {key: row.value} | {f"{key}_{part}": getattr(row, part) for part in INTERVAL}
        points[row.model] += [(name, value, 0) for name, value in values.items() if np.isfinite(value)]
    for row in _each(rows[~pooled & unsliced & headline]):
        points[row.model].append((BY_FOLD + headline_keys[row.metric], row.value, folds.index(row.fold)))
    for row in _each(rows[pooled & ~unsliced & headline]):
        key = headline_keys[row.metric]
        if row.segment_by == COHORT:
            points[row.model].append((BY_COHORT + key, row.value, cohorts.index(row.segment)))
        elif segment := segments.get((row.segment_by, row.segment)):
            points[row.model].append((f"{segment}/{key}", row.value, 0))
    return points


def _by_horizon(results: Results) -> Iterator[tuple[str, Point]]:
    """Yield the whole sample's metrics at each horizon of `lifetime:`, whose months are the step."""
    rows = _loggable(results.metrics.drop(index=results.at_own_horizon().index), results.record.champion.name)
    for row in _each(rows[(rows["fold"] == POOLED) & (rows["segment_by"] == ALL)]):
        yield row.model, (BY_HORIZON + safe_key(row.metric), row.value, int(row.horizon))


def _each(rows: pd.DataFrame) -> Iterator[Any]:
    return iter(rows.astype(object).itertuples())


def _segment_keys(rows: pd.DataFrame) -> dict[tuple[str, str], str]:
    sliced = rows[(rows["fold"] == POOLED) & ~rows["segment_by"].isin([ALL, COHORT, RATING_GRADE])]
    largest = sliced.groupby(["segment_by", "segment"])["n"].max().nlargest(SEGMENTS).index
    columns = safe_keys(largest.get_level_values("segment_by"))
    levels = safe_keys(largest.get_level_values("segment"))
    return {(column, level): f"segment/{columns[column]}/{levels[level]}" for column, level in sorted(largest)}


def _params(settings: dict[str, Any]) -> dict[str, str]:
    """Return settings as text, with those inside a section named `section.key`."""
    flat: dict[str, Any] = {}
    for section, value in settings.items():
        if isinstance(value, dict):
            flat |= {f"{section}.{key}": value[name] for name, key in safe_keys(value).items()}
        else:
            flat[section] = value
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
    if "charts/index.json" not in results.record.files:
        return []
    index = json.loads(Path(results.folder or "", "charts/index.json").read_bytes())
    drawn = {f"charts/{Path(chart['file']).name}" for chart in index if model in chart["models"]}
    return sorted(drawn & results.record.files.keys())


def _paths(results: Results, names: list[str]) -> dict[str, str]:
    return {name: str(Path(results.folder or "", name)) for name in names}


def _as_text(sentence: str) -> str:
    """Return a sentence in which Markdown and HTML find nothing to act on. `xgb_platt` and `p < 0.01` are safe."""
    return MARKUP.sub(lambda found: f"&#{ord(found[0])};", sentence)
