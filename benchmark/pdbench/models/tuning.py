"""A seeded Optuna search on holdouts inside the training window."""

import importlib.util
import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.config.models import Range, Tune
from pdbench.models.estimator import Estimator, Records, Threads
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Feature, Loans
from pdbench.support.errors import InputError

BATCH = 4  # fixed, so that the trials asked for do not depend on how many run at once
Space = dict[str, Range | list[Any]]


class Trial(NamedTuple):
    settings: dict[str, Any]
    limits: list[float]
    """The trial is pruned after a holdout on which its mean loss so far is above the limit."""


class Tried(NamedTuple):
    settings: dict[str, Any]
    means: list[float]
    """The mean log loss after each holdout that the trial reached."""


Spread = Callable[[Callable[..., Callable[[Trial], list[float]]], list[Trial]], list[list[float]]]
"""`spread(prepare, trials)` is `[prepare(frame, loans)(trial) for trial in trials]`, wherever it runs."""


class Trials:
    """The training window, quantised once for all trials."""

    def __init__(
        self,
        estimator: Estimator,
        features: list[Feature],
        folds: int,
        gap_months: int,
        frame: pd.DataFrame,
        loans: Loans,
        threads: Threads = lambda: 1,
    ) -> None:
        self.estimator = estimator.with_settings({})
        self.threads = threads
        sample = DevelopmentSample.of_loans(loans, gap_months)
        columns = self.estimator.quantise(frame, features, sample)
        holdouts = sample.holdouts(folds, estimator.random_state)
        self.validators = [self.estimator.validator(columns, sample, holdout) for holdout in holdouts]

    def __call__(self, trial: Trial) -> list[float]:
        """Return the mean log loss after each holdout, up to the one at which the trial was pruned."""
        losses, means = [], []
        for validate, limit in zip(self.validators, trial.limits, strict=True):
            losses.append(validate(self.estimator.with_settings(trial.settings), self.threads))
            means.append(float(np.mean(losses)))
            if means[-1] > limit:
                break
        return means


def search_space(estimator: Estimator, tune: Tune, features: list[Feature]) -> Space:
    """Return what to search, having checked that the estimator accepts every choice and each end of a range."""
    if not importlib.util.find_spec("optuna"):
        raise InputError("needs Optuna. Install it with `pip install 'pdbench[tune]'`.", ("tune",))
    space: Space = dict(tune.space or estimator.open_settings())
    if not space:
        raise InputError("finds no setting to search. Name some under `space`, or leave some open.", ("tune",))
    for name, values in space.items():
        if not estimator.is_open(name):
            raise InputError("is also fixed in the model's settings. Remove one.", ("tune", "space", name))
        try:
            for value in values if isinstance(values, list) else (values.low, values.high):
                estimator.with_settings({name: value}).check(features)
        except InputError as error:
            raise InputError(error.problem, ("tune", "space", name)) from None
    return space


def tune(
    estimator: Estimator,
    budget: Tune,
    features: list[Feature],
    frame: pd.DataFrame,
    loans: Loans,
    gap_months: int,
    threads: Threads,
    spread: Spread | None,
) -> tuple[Estimator, Records]:
    """Return an unfitted estimator with the best settings, and a record of each trial. Trial 0 is the defaults."""
    space = search_space(estimator, budget, features)
    folds = len(DevelopmentSample.of_loans(loans, gap_months).holdouts(budget.folds, estimator.random_state))
    if not folds:
        raise InputError("the training window has too few defaults to tune on. Remove `tune`.", ("tune",))
    prepare = partial(Trials, estimator, features, budget.folds, gap_months)
    run = partial(spread, prepare) if spread else partial(map, prepare(frame, loans, threads))
    tried = _search(run, space, budget.trials, folds, estimator.random_state)
    best = min((each for each in tried if len(each.means) == folds), key=lambda each: each.means[-1])
    records = []
    for number, (settings, means) in enumerate(tried):
        state = "best" if settings is best.settings else "complete" if len(means) == folds else "pruned"
        loss = np.nan if state == "pruned" else means[-1]
        written = json.dumps(settings, ensure_ascii=False)
        records.append({"trial": number, "state": state, "log_loss": loss, "settings": written})
    return estimator.with_settings(best.settings), records


def _search(run: Callable[[list[Trial]], Any], space: Space, trials: int, folds: int, seed: int) -> list[Tried]:
    """Prune a trial that falls behind the median of the earlier batches' complete ones."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 * BATCH - 1))
    tried: list[Tried] = []
    for first in range(0, trials, BATCH):
        complete = [means for _, means in tried if len(means) == folds]
        limits = np.median(complete, axis=0).tolist() if complete else [np.inf] * folds
        asked = [study.ask() if number else None for number in range(first, min(first + BATCH, trials))]
        batch = [Trial(_suggest(each, space) if each else {}, limits) for each in asked]
        for each, trial, means in zip(asked, batch, run(batch), strict=True):
            tried.append(Tried(trial.settings, means))
            if each and len(means) == folds:
                study.tell(each, means[-1])
            elif each:
                each.report(means[-1], len(means))
                study.tell(each, state=optuna.trial.TrialState.PRUNED)
    return tried


def _suggest(trial: Any, space: Space) -> dict[str, Any]:
    settings = {}
    for name, values in space.items():
        if isinstance(values, list):  # by position, since Optuna's choices must be scalars
            settings[name] = values[trial.suggest_categorical(name, range(len(values)))]
        elif isinstance(values.low, int) and isinstance(values.high, int):
            settings[name] = trial.suggest_int(name, values.low, values.high, log=values.log)
        else:
            settings[name] = float(f"{trial.suggest_float(name, values.low, values.high, log=values.log):.4g}")
    return settings
