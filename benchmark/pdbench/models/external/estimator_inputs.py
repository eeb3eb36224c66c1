"""What a fitted estimator says of its inputs: their names, which are text, and the levels that it knows."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from pdbench.models.external.native import Native

NUMBERS = Native("float64")
Reader = tuple[Any, list[str]]
"""A step that is given columns of the data as they are, or "drop"."""


def input_names(estimator: Any) -> list[str] | None:
    """Return the columns that it was fitted on, unless those were an array's."""
    for attribute in ("feature_names_in_", "feature_names_"):
        if (names := getattr(estimator, attribute, None)) is not None:
            made_up = all(re.fullmatch(rf"(Column_)?{position}", name) for position, name in enumerate(names))
            return None if made_up else list(map(str, names))
    return None


def native_columns(estimator: Any, names: Sequence[str]) -> dict[str, Native]:
    """Return the columns that it uses. A Pipeline may have been fitted on a whole file, ids and outcome included."""
    used = set()
    told: dict[str, Native] = {}
    for step, columns in _readers(estimator, list(names)):
        used.update(columns)
        told |= _told_by(step, columns)
    return {name: told.get(name, Native()) for name in names if name in used}


def steps(estimator: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Yield the estimator, and every one inside it."""
    seen = set() if seen is None else seen
    if id(estimator) in seen:
        return
    seen.add(id(estimator))
    if isinstance(estimator, list | tuple):
        for each in estimator:
            yield from steps(each, seen)
    elif hasattr(estimator, "fit") or hasattr(estimator, "predict_proba"):
        yield estimator
        for each in getattr(estimator, "__dict__", {}).values():
            yield from steps(each, seen)


def _readers(step: Any, columns: list[str]) -> Iterator[Reader]:
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            if inner not in (None, "passthrough"):
                yield from _readers(inner, columns)
                if not isinstance(inner, SimpleImputer):  # which changes no level
                    return
        yield step, columns
    elif isinstance(step, ColumnTransformer):
        for name, inner, _ in step.transformers_:
            own = [columns[position] for position in step._transformer_to_input_indices[name]]
            yield from _readers(inner, own) if own and inner != "drop" else ()
    elif wrapped := _wrapped(step):
        for inner in wrapped:
            yield from _readers(inner, columns)
    else:
        yield step, columns


def _wrapped(step: Any) -> list[Any]:
    """Return the estimators to which this one passes its input."""
    if isinstance(step, FrozenEstimator):
        return [step.estimator]
    if isinstance(step, FeatureUnion):
        return [inner for _, inner in step.transformer_list if inner != "drop"]
    if hasattr(step, "calibrated_classifiers_"):
        return [each.estimator for each in step.calibrated_classifiers_]
    # A search's winner, and the encoder inside histogram boosting.
    inner = (getattr(step, name, None) for name in ("best_estimator_", "_preprocessor"))
    return [each for each in inner if each is not None]


def _told_by(step: Any, columns: list[str]) -> dict[str, Native]:
    library = type(step).__module__.partition(".")[0]
    if library == "lightgbm" and hasattr(step, "booster_"):
        return _lightgbm(step.booster_, columns)
    if library == "xgboost" and hasattr(step, "get_booster"):
        return _xgboost(step.get_booster(), columns)
    if library == "pdbench" and hasattr(step, "grids_"):
        return {grid.name: NUMBERS if grid.levels is None else Native("text") for grid in step.grids_}
    if library == "catboost":
        return {columns[position]: Native("text") for position in step.get_cat_feature_indices()}
    if library == "sklearn" and len(getattr(step, "categories_", ())) == len(columns):
        return dict(zip(columns, map(_encoded, step.categories_), strict=True))
    computes = library == "sklearn" and any(hasattr(step, name) for name in ("coef_", "scale_", "tree_"))
    return dict.fromkeys(columns, NUMBERS) if computes else {}


def _encoded(categories: Any) -> Native:
    known = _plain(categories)
    if categories.dtype.kind in "OU":  # which may hold numbers or flags, and must then be given those as objects
        return Native("text", known)
    return Native("flag") if known and isinstance(known[0], bool) else NUMBERS


def _lightgbm(booster: Any, columns: list[str]) -> dict[str, Native]:
    levels = booster.pandas_categorical or []
    positions = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    if len(positions) != len(levels):
        return {} if levels else dict.fromkeys(columns, NUMBERS)
    categories = {columns[at]: Native("category", _plain(each)) for at, each in zip(positions, levels, strict=True)}
    return dict.fromkeys(columns, NUMBERS) | categories


def _xgboost(booster: Any, columns: list[str]) -> dict[str, Native]:
    kinds = booster.feature_types or [""] * len(columns)
    levels: list[Any] = [None] * len(columns)
    if "c" in kinds and hasattr(booster, "get_categories"):  # from release 3.1
        categories = booster.get_categories(export_to_arrow=True)
        levels = levels if categories.empty() else [each for _, each in categories.to_arrow()]
    return {
        name: Native("category", [] if known is None else known.to_pylist()) if kind == "c" else NUMBERS
        for name, kind, known in zip(columns, kinds, levels, strict=True)
    }


def _plain(values: Any) -> list[Any]:
    """Return values that JSON can hold, less the blank."""
    plain = (each.item() if isinstance(each, np.generic) else each for each in values if pd.notna(each))
    return [each for each in plain if isinstance(each, str | int | float)]
