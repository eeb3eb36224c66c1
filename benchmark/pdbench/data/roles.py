"""The columns a config names, each with the key that an error about it points to."""

import os
from pathlib import Path

from pdbench.config import Config
from pdbench.config.data import Data
from pdbench.config.models import Calibrated, Scored
from pdbench.config.supervisory import SUPERVISORY
from pdbench.data.expressions import columns_of
from pdbench.data.sources.header import Wanted
from pdbench.support.errors import InputError, Key

ROLES = ("realised_loss", "lgd", "exposure", "weight", "obligor", "id", "count", "exit_date", "default_date", "date")


def path_of(config: Config, path: str | None, section: Key) -> Path:
    if not path:
        raise InputError("no file is named. Add `path:` or, in Python, pass a DataFrame as `data`.", (*section, "path"))
    return config.folder / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises for a name such as ~$loans.xlsx)


def scored_models(config: Config) -> list[Scored]:
    return [with_special_values(model, config.data) for model in config.models.values() if isinstance(model, Scored)]


def with_special_values(model: Scored, data: Data) -> Scored:
    """Return the model with every code that means no score, so that it can be saved without the config."""
    return model.changed(special_values=sorted({*model.special_values, *data.special_values.get(model.column, ())}))


def feature_keys(config: Config) -> dict[str, Key]:
    keys: dict[str, Key] = {name: ("data", "features", at) for at, name in enumerate(config.data.features)}
    series = config.lifetime.series if config.lifetime else []  # which are in a file of their own
    for model in config.models:
        for name in (name for name in config.features_of(model) if name not in series):
            keys.setdefault(name, (*config.key_of(config.root_of(model).name), "features"))
    return keys


def segment_keys(config: Config) -> dict[str, Key]:
    """Return `data.segments`, `data.protected` and every calibrated model's `by`."""
    keys: dict[str, Key] = dict.fromkeys(config.data.segments, ("data", "segments"))
    keys |= dict.fromkeys(config.data.protected, ("data", "protected"))
    for model in config.models.values():
        if isinstance(model, Calibrated) and model.by:
            keys.setdefault(model.by, (*config.key_of(model.name), "by"))
    return keys


def score_keys(config: Config) -> dict[str, Key]:
    """Return each scored model's column, those of its term structure, and production's."""
    keys = {rule.column: (*config.key_of(model.name), "reconcile", "column") for model, rule in config.reconcile}
    for model in scored_models(config):
        keys |= dict.fromkeys(model.term_structure.values(), (*config.key_of(model.name), "term_structure"))
        keys[model.column] = (*config.key_of(model.name), "column")
    return keys


def scenario_keys(config: Config) -> dict[str, Key]:
    """Return the columns that the scenarios change or read."""
    keys: dict[str, Key] = {}
    for name, changes in config.challenge.scenarios.items() if config.challenge else ():
        for column, expression in changes.items():
            key = ("challenge", "scenarios", name, column)
            keys |= dict.fromkeys([column, *columns_of(expression, key)], key)
    return keys


def condition_keys(data: Data) -> dict[str, Key]:
    """Return the columns that `default_when` and `exit_when` read."""
    conditions = {key: condition for key in ("exit_when", "default_when") if (condition := getattr(data, key))}
    keys: dict[str, Key] = {}
    for key, condition in conditions.items():
        keys |= dict.fromkeys(columns_of(condition, ("data", key)), ("data", key))
    return keys


def supervisory_keys(config: Config) -> dict[str, Key]:
    """Return the columns that `evaluation.supervisory` reads."""
    settings = config.evaluation.supervisory
    keys: dict[str, Key] = {}
    for mark, condition in settings.conditions.items():
        key = (*SUPERVISORY, f"{mark}_when")
        keys |= dict.fromkeys(columns_of(condition, key), key)
    if settings.before_overrides:
        keys[settings.before_overrides] = (*SUPERVISORY, "before_overrides")
    return keys


def status_columns(data: Data) -> list[str]:
    """Return the columns that give a loan's status on the row's own date."""
    return list(condition_keys(data))


def wanted_columns(config: Config, *, newer: bool) -> Wanted:
    """Return the columns of the loans' own file. Scores may be in a second file, and `newer` loans lack outcomes."""
    data = config.data
    keys = (
        scenario_keys(config)
        | supervisory_keys(config)
        | condition_keys(data)
        | feature_keys(config)
        | segment_keys(config)
    )
    keys |= {name: ("data", role) for role in ROLES if isinstance(name := getattr(data, role), str)}
    if data.target:
        keys[data.target.column] = ("data", "target")
    if not newer and config.split and config.split.column:
        keys[config.split.column] = ("split", "column")
    if config.lifetime and config.lifetime.entry_date:
        keys[config.lifetime.entry_date] = ("lifetime", "entry_date")
    scores = score_keys(config)
    optional = scores.keys() - keys.keys() if data.scores else set()
    if newer:  # they are then judged all the same, with a finding
        optional |= {name for name, key in scores.items() if "reconcile" in key} - keys.keys()
    return Wanted(scores | keys, optional | (set(outcome_columns(data)) if newer else set()))


def outcome_columns(data: Data) -> list[str]:
    """Return the columns that are known only once a loan is mature."""
    return [name for name in (data.target and data.target.column, data.default_date, data.realised_loss) if name]
