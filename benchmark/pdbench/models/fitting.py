"""From a model in the config to a fitted estimator."""

from pkgutil import resolve_name
from typing import Any

import pandas as pd

from pdbench.config.models import Trained, spec_class
from pdbench.models.estimator import Estimator, Threads
from pdbench.models.partitions import Workers
from pdbench.models.sample import DevelopmentSample
from pdbench.models.tuning import Spread, search_space, tune
from pdbench.schema.loans import Feature, Loans
from pdbench.support.errors import Key, under


def check_spec(spec: Trained, features: list[Feature], key: Key) -> None:
    """Raise `InputError` for whatever can be known before training. `key` is the model's place in the config."""
    with under(key):
        estimator = _estimator(spec, seed=0)
        estimator.check(features)
        if spec.tune:
            search_space(estimator, spec.tune, features)


def fit_model(
    spec: Trained,
    features: list[Feature],
    frame: pd.DataFrame,
    loans: Loans,
    *,
    seed: int,
    gap_months: int,
    threads: Threads,
    spread: Spread | None = None,
) -> Estimator:
    """Tune, if the config asks, and fit. `frame` is the training window, row for row with `loans`."""
    estimator = _estimator(spec, seed)
    trials = None
    if spec.tune:
        estimator, trials = tune(estimator, spec.tune, features, frame, loans, gap_months, threads, spread)
    sample = DevelopmentSample.of_loans(loans, gap_months)
    columns = estimator.quantise(frame, features, sample)
    estimator.learn(columns, sample, threads).examine(columns, sample, threads)
    if trials:
        estimator.tables_["tuning"] = trials
    return estimator


def fit_across(spec: Trained, features: list[Feature], workers: Workers, seed: int) -> Estimator:
    """Fit on a training window that lies in partitions on a cluster."""
    estimator = _estimator(spec, seed)
    estimator.learn_across(workers, features, lambda: 1)
    return estimator


def fit_hazards(
    spec: Trained, features: list[Feature], frame: pd.DataFrame, histories: Any, seed: int, threads: Threads
) -> Estimator:
    """Fit a `hazard` model to loans and their histories."""
    estimator: Any = _estimator(spec, seed)
    return estimator.fit_histories(frame, features, histories, threads)


def estimator_class(model_type: str) -> type[Estimator]:
    """Return the estimator of a trained type, importing its learner."""
    spec = spec_class(model_type)
    assert issubclass(spec, Trained)
    return resolve_name(spec.estimator)


def _estimator(spec: Trained, seed: int) -> Estimator:
    return estimator_class(spec.type)(**spec.arguments(), class_weight=spec.class_weight, random_state=seed)
