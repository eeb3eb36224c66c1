"""Gradient-boosted trees."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xgboost
from scipy.special import expit
from threadpoolctl import threadpool_limits

from pdbench.config.models import Range
from pdbench.models.boosting.encoding import Encoding, fit_encodings, matrix
from pdbench.models.boosting.rounds import Encoded, EncodedLoans
from pdbench.models.boosting.shap import DEPENDENCE, IMPORTANCE, affordable_loans, shap_tables, shap_values
from pdbench.models.boosting.spec import BoostingParams
from pdbench.models.boosting.stopping import (
    Stopping,
    best_share,
    is_nearly_additive,
    while_better,
    with_half_the_start,
)
from pdbench.models.estimator import Columns, Estimator, Threads, check_monotone, take
from pdbench.models.grid import Grid
from pdbench.models.obligors import Obligors
from pdbench.models.partitions import Workers
from pdbench.models.sample import MANY_DEFAULTS, DevelopmentSample, Holdout
from pdbench.schema.loans import Feature, Floats, Ints
from pdbench.support.errors import InputError

LADDER: tuple[dict[str, Any], ...] = (
    {"max_depth": 2},
    {"max_depth": 4},
    {"max_depth": 6, "min_child_weight": 0.5, "reg_lambda": 1.0},
)
"""Ever more flexible trees. Most credit data is too noisy to get past the first."""
RATE, RATE_AFTER_A_START = 0.05, 0.1
PATIENCE = (20, 200)  # trees; between these, as many as have rates that add up to 2
PLENTY_OF_DEFAULTS = 10_000  # from here on, trees have the loans to undo a start's mistakes
STANDARD_TREES = 40
DEFAULTS_FOR_DEPTH = 1_000  # with fewer, the sixteen leaves of a tree of depth 4 hold mostly noise


def default_settings(events: float) -> dict[str, Any]:
    """Return the settings for this effective number of defaults, before any that a holdout chooses."""
    return {
        "max_depth": 2 if events < MANY_DEFAULTS else 4,
        "min_child_weight": round(float(np.clip(events / 100, 1, 20)), 1),
        "reg_lambda": 20.0,
    }


def _in_half_steps(settings: dict[str, Any]) -> dict[str, Any]:
    """Go as far with twice the trees, which averages out more of the luck in their draws of columns."""
    if not settings["additive_start"]:
        return settings
    return settings | {"learning_rate": settings["learning_rate"] / 2, "n_estimators": 2 * settings["n_estimators"]}


def _with_plain_intercept(trees: bytes) -> bytes:
    """XGBoost 3.1 writes its intercept as "[7.5E-2]", which earlier ones silently read as 0.5. All read "7.5E-2"."""

    def plain(found: re.Match[bytes]) -> bytes:
        return b"base_scoreSL" + len(found[1]).to_bytes(8, "big") + found[1]

    return re.sub(rb"(?s)base_scoreSL.{8}\[([-+.\dE]+)\]", plain, trees)


@dataclass(repr=False, eq=False, kw_only=True)
class BoostedTrees(Estimator):
    """XGBoost on our own encoding, from an additive start. The depth and the number of trees are found on holdouts.

    The arguments are those of an `xgboost` model in the config; one left as None is chosen from the data.
    `n_jobs` is the number of threads that `fit` uses, by default all. It does not change the result.
    """

    n_estimators: int | None = None
    additive_start: float | None = None
    early_stopping_rounds: int | None = None
    max_depth: int | None = None
    learning_rate: float | None = None
    min_child_weight: float | None = None
    reg_lambda: float | None = None
    reg_alpha: float | None = None
    gamma: float | None = None
    max_delta_step: float | None = None
    subsample: float | None = None
    good_groups: int | None = None
    colsample_bytree: float | None = None
    colsample_bylevel: float | None = None
    colsample_bynode: float | None = None
    max_leaves: int | None = None
    grow_policy: str | None = None
    max_bin: int | None = None
    scale_pos_weight: float | None = None
    monotone: Mapping[str, str] | None = None
    n_jobs: int | None = None

    table_schemas: ClassVar = (IMPORTANCE, DEPENDENCE)
    _ranges: ClassVar = {
        "max_depth": Range(low=1, high=8),
        "learning_rate": Range(low=0.03, high=0.2, log=True),
        "min_child_weight": Range(low=0.3, high=100.0, log=True),
        "reg_lambda": Range(low=0.3, high=300.0, log=True),
        "colsample_bynode": Range(low=0.1, high=1.0),
    }
    _saved: ClassVar = Estimator._saved | {"encodings_": list[Encoding]}

    def check(self, features: list[Feature]) -> None:
        super().check(features)
        check_monotone(self.monotone or {}, features)
        self._given(BoostingParams)
        if self.scale_pos_weight and self.class_weight:
            raise InputError("does the same as `class_weight`. Remove one.", ("params", "scale_pos_weight"))

    def open_settings(self) -> dict[str, Range]:
        """Leave out what would override a given setting: a depth caps the leaves, and column shares multiply."""
        overriding = {"max_depth": self.max_leaves, "colsample_bynode": self.colsample_bytree or self.colsample_bylevel}
        return {name: values for name, values in super().open_settings().items() if not overriding.get(name)}

    def validator(
        self, columns: Columns, sample: DevelopmentSample, holdout: Holdout
    ) -> Callable[[Self, Threads], float]:
        stopping = self._stopping(columns, sample, holdout)

        def log_loss(model: Self, threads: Threads) -> float:
            _, loss = model._climb([stopping], sample, threads)
            return loss

        return log_loss

    def explain(self, X: Any = None, *, obligor: Any = None) -> dict[str, pd.DataFrame]:
        """Return TreeSHAP's `importance` and `dependence`, in log-odds, on evenly spaced loans of `X`."""
        tables = super().explain(X)
        if X is None:
            return tables
        step = math.ceil(len(X) / self.affordable_loans) or 1
        columns = [self._cells(grid, column.iloc[::step]) for grid, column in self._select(X)]
        obligors = Obligors(None if obligor is None else pd.factorize(np.asarray(obligor)[::step])[0])
        return shap_tables(self._shap(columns), self.grids_, columns, obligors) | tables

    @property
    def affordable_loans(self) -> int:
        """Return how many loans a study explains."""
        return affordable_loans(self.settings_)

    def contributions(self, X: Any) -> dict[str, Floats]:
        """Return by feature each loan's TreeSHAP value, in log-odds."""
        return dict(zip((grid.name for grid in self.grids_), self._shap(self._read(X)), strict=True))

    def _shap(self, columns: Columns) -> Floats:
        return shap_values(self.booster_, self.settings_["n_estimators"], self.encodings_, columns)

    def save(self, folder: Path | str) -> None:
        super().save(folder)
        Path(folder, "trees.ubj").write_bytes(self.booster_.save_raw("ubj"))

    def _load_files(self, folder: Path) -> None:
        trees = (folder / "trees.ubj").read_bytes()
        if not trees:  # XGBoost would abort the process
            raise ValueError("trees.ubj is empty")
        self.booster_ = xgboost.Booster({"nthread": 1}, model_file=bytearray(_with_plain_intercept(trees)))

    def _grid(self, feature: Feature, column: pd.Series) -> Grid:
        return Grid.fit(feature, column, self._max_bin)

    def _learn(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> dict[str, Any]:
        with threadpool_limits(1, "blas"):  # which fixes the order of the start's sums
            settings = self._search(columns, sample, threads) if self._stops_early else self._settings(sample)
            window = self._window(columns, sample)
            self.encodings_ = window.encodings
            self.booster_ = window.train(settings, threads)
        return settings | {"good_groups": window.groups}

    def learn_across(self, workers: Workers, features: list[Feature], threads: Threads) -> None:
        """The encodings and the trees come from every loan, and the settings and the start from a sample."""
        from pdbench.models.boosting.across_workers import grow, pilot, side_by_side

        rows, few = pilot(workers.sample, len(features))
        of_features = workers.by_feature(partial(self._encode, rows), features)
        grids, cells, encoded = zip(*workers.gather(itemgetter(0), of_features), strict=True)
        partitions = workers.by_partition(of_features)
        del of_features
        self.grids_ = list(grids)
        self._begin(workers.sample)
        settings = self._search(list(cells), few, threads) if self._stops_early else self._settings(workers.sample)
        window = self._window([], few, side_by_side(encoded))
        start = window.start(settings.get("additive_start", 0))
        trees = grow(
            workers, partitions, start, window.params_of(settings, start), settings["n_estimators"], self.bad_weight_
        )
        self.encodings_ = window.encodings
        self.booster_ = window.finished(trees, start)
        self.settings_ = settings | {"good_groups": 1}

    def _encode(self, rows: Ints, feature: Feature, frame: pd.DataFrame, sample: DevelopmentSample) -> Any:
        """Return a feature's grid, cells and encoding at these rows, and its codes at every row."""
        grid, (cells,) = self._quantised(feature, frame, sample)
        encodings, coded, is_scale = fit_encodings([grid], [cells], sample, self._max_bin, self.random_state)
        return (grid, cells[rows], (encodings, coded[rows], is_scale)), list(coded.T)

    def _search(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> dict[str, Any]:
        holdouts = sample.holdouts(3 if sample.events < MANY_DEFAULTS else 1, self.random_state)
        if not holdouts:
            return self._settings(sample) | {"n_estimators": self.n_estimators or 50, "holdouts": 0}
        stoppings = [self._stopping(columns, sample, holdout) for holdout in holdouts]
        settings, loss = self._climb(stoppings, sample, threads)
        pace = self.additive_start, self.n_estimators, self.early_stopping_rounds, self.learning_rate
        if sample.events < PLENTY_OF_DEFAULTS and all(given is None for given in pace):
            settings = self._standard(sample) if is_nearly_additive(stoppings, loss) else _in_half_steps(settings)
        return settings | {"holdouts": len(holdouts)}

    def _standard(self, sample: DevelopmentSample) -> dict[str, Any]:
        """Return the settings for a holdout curve so flat that chance would choose its lowest point."""
        depth = LADDER[1] if sample.events >= DEFAULTS_FOR_DEPTH and not self.max_leaves else {}
        return self._settings(
            sample, depth | {"additive_start": 1.0, "learning_rate": RATE, "n_estimators": STANDARD_TREES}
        )

    def _climb(
        self, stoppings: list[Stopping], sample: DevelopmentSample, threads: Threads
    ) -> tuple[dict[str, Any], float]:
        """Return the best settings and their loss, trying more flexible trees for as long as they do better."""
        start_is_open = self.additive_start is None and not self.n_estimators
        start = {"additive_start": best_share(stoppings)} if start_is_open else {}
        rungs = [{}] if self.max_depth or self.max_leaves or self.n_estimators else LADDER
        best, lowest = while_better(stoppings, [self._settings(sample, rung | start) for rung in rungs], threads)
        if not start.get("additive_start") or sample.events >= PLENTY_OF_DEFAULTS:
            return best, lowest
        best, lowest = with_half_the_start(stoppings, best, lowest, threads)
        if best["additive_start"] == start["additive_start"]:
            return best, lowest
        # With more left to the trees, deeper ones may now pay.
        halved = [self._settings(sample, rung | {"additive_start": best["additive_start"]}) for rung in rungs]
        deeper = [each for each in halved if each["max_depth"] > best["max_depth"]]
        return while_better(stoppings, deeper, threads, (best, lowest))

    def _pds(self, columns: Columns) -> Floats:
        log_odds = self.booster_.inplace_predict(matrix(self.encodings_, columns), predict_type="margin")
        return expit(log_odds.astype(float))

    def _settings(self, sample: DevelopmentSample, rung: dict[str, Any] | None = None) -> dict[str, Any]:
        chosen = (rung or {}) | self._given(BoostingParams) | {"max_bin": self._max_bin}
        rate = chosen.setdefault("learning_rate", RATE_AFTER_A_START if chosen.get("additive_start") else RATE)
        stopping = {} if self.n_estimators else {"early_stopping_rounds": int(np.clip(round(2 / rate), *PATIENCE))}
        # The three column shares multiply, so ours yields to any that was given.
        columns = {} if self.colsample_bytree or self.colsample_bylevel else {"colsample_bynode": 0.3}
        # A limit on leaves takes the place of our limit on depth, under which it could never bind.
        leaves = {"max_depth": 0, "grow_policy": "lossguide"} if self.max_leaves and not self.max_depth else {}
        return default_settings(sample.events) | stopping | columns | leaves | chosen

    def _window(self, columns: Columns, sample: DevelopmentSample, encoded: Encoded | None = None) -> EncodedLoans:
        signs = {"increasing": 1, "decreasing": -1, None: 0}
        monotone = [signs[(self.monotone or {}).get(grid.name)] for grid in self.grids_]
        groups = self.good_groups or (1 if self.subsample else None)
        bad_weight = self._bad_weight(sample)
        return EncodedLoans(
            self.grids_, columns, sample, bad_weight, monotone, self._max_bin, groups, self.random_state, encoded
        )

    def _stopping(self, columns: Columns, sample: DevelopmentSample, holdout: Holdout) -> Stopping:
        fit, judge = holdout
        window = self._window(take(columns, fit), sample.take(fit))
        return Stopping(window, matrix(window.encodings, columns, judge), sample.take(judge))

    def _bad_weight(self, sample: DevelopmentSample) -> float:
        return self.scale_pos_weight or super()._bad_weight(sample)

    def _threads(self) -> int:
        return self.n_jobs if self.n_jobs and self.n_jobs > 0 else os.cpu_count() or 1

    @property
    def _stops_early(self) -> bool:
        return bool(self.early_stopping_rounds or not self.n_estimators)

    @property
    def _max_bin(self) -> int:
        return self.max_bin or 64
