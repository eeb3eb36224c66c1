"""Boosting round by round on a window that is encoded once."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count, islice
from typing import Any

import numpy as np
import xgboost
from scipy.special import expit

from pdbench.metrics.logistic import shift_to_mean
from pdbench.models.boosting.encoding import Encoding, every_code, fit_encodings
from pdbench.models.boosting.grafting import with_start
from pdbench.models.boosting.start import Column, Start, fit_curves
from pdbench.models.estimator import Columns, Threads
from pdbench.models.grid import Grid
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Floats, Ints

CELLS_A_THREAD = 250_000
"""A smaller fit gains little from another thread and, on a busy machine, spends most of its time waiting for it."""
GOODS_IN_A_GROUP = 30_000
GOODS_PER_DEFAULT = 2
LONGEST_TURN = 20
COVER_LOANS = 50_000
OUR_SETTINGS = (
    *("n_estimators", "early_stopping_rounds", "additive_start"),
    *("good_groups", "scale_pos_weight", "holdouts"),
)
Encoded = tuple[list[Encoding], Ints, list[bool]]


class EncodedLoans:
    """Training loans as XGBoost's matrices.

    Defaults carry nearly all the information, so in a large book the goods are dealt into groups. Each group,
    weighted to stand for all the goods, takes its turn beside every default.
    """

    def __init__(
        self,
        grids: list[Grid],
        columns: Columns,
        sample: DevelopmentSample,
        bad_weight: float,
        monotone: list[int],
        max_bin: int,
        groups: int | None,
        seed: int,
        encoded: Encoded | None = None,
    ) -> None:
        """`encoded` is given where these loans are a sample of a window whose encodings are known."""
        self.sample = sample
        self.bad_weight = bad_weight
        self.encodings, self.coded, is_scale = encoded or fit_encodings(grids, columns, sample, max_bin, seed)
        self.columns = [
            Column(max(each.code_of_cell) + 1, scale, monotone[each.feature] * each.is_amount)
            for each, scale in zip(self.encodings, is_scale, strict=True)
        ]
        self.bins = max(each.codes for each in self.columns) + 1
        # This tiny matrix gives exact cuts, and spares XGBoost its quantile sketch.
        self.cuts = xgboost.QuantileDMatrix(every_code(self.encodings), max_bin=self.bins, nthread=1)
        self.goods = np.random.default_rng(seed).permutation(np.flatnonzero(~sample.defaulted))
        in_a_group = max(GOODS_IN_A_GROUP, GOODS_PER_DEFAULT * (len(sample) - len(self.goods)))
        self.groups = min(groups or int(np.clip(len(self.goods) // in_a_group, 1, 8)), len(self.goods))
        self.most_threads = max(1, self.coded.size // CELLS_A_THREAD)
        self._matrices: dict[int, tuple[Ints, xgboost.DMatrix]] = {}
        self._intercepts = {0.0: float(np.log(bad_weight * sample.totals[1] / sample.totals[0]))}
        self.params = {
            "objective": "binary:logistic",
            "tree_method": "hist",
            "max_bin": self.bins,
            "seed": seed,
            "seed_per_iteration": True,
        }
        if any(monotone):
            self.params["monotone_constraints"] = tuple(each.direction for each in self.columns)

    @cached_property
    def curves(self) -> dict[int, Floats]:
        return fit_curves(self.coded, self.columns, self.sample)

    @cached_property
    def effects(self) -> Floats:
        """Return each loan's sum of the curves."""
        return Start(0.0, self.curves).log_odds(self.coded)

    def start(self, share: float) -> Start:
        """Return that share of the curves, with the intercept at which the mean PD is right."""
        if share not in self._intercepts:
            flat = self._intercepts[0]
            weights = self.sample.fitting_weights(self.bad_weight)
            shift = shift_to_mean(flat + share * self.effects, self.sample.defaulted, weights).coefficients[0]
            self._intercepts[share] = flat + float(shift)
        curves = self.curves if share else {}
        return Start(self._intercepts[share], {column: share * curve for column, curve in curves.items()})

    def params_of(self, settings: dict[str, Any], start: Start) -> dict[str, Any]:
        params = {name: value for name, value in settings.items() if name not in OUR_SETTINGS}
        return params | self.params | {"base_score": expit(start.intercept)}

    def rounds(self, settings: dict[str, Any], threads: Threads) -> Iterator[xgboost.Booster]:
        """Yield the booster after each tree, without end. It lacks the start's curves."""
        start = self.start(settings.get("additive_start", 0))
        booster = xgboost.Booster(self.params_of(settings, start) | {"nthread": 1}, [self.cuts])
        using = 1
        # A change of group costs about five trees, but a long turn would fit that group's own noise.
        turn = min(round((2 if start.curves else 1) / settings["learning_rate"]), LONGEST_TURN)
        for tree in count():
            if (allowed := min(threads(), self.most_threads)) != using:
                using = allowed
                booster.set_param({"nthread": using})
            rows, matrix = self._matrix(tree // turn % self.groups)
            if tree % turn == 0 and tree < turn * self.groups:
                matrix.set_base_margin(start.log_odds(self._coded(rows)))
            booster.update(matrix, tree)
            yield booster

    def train(self, settings: dict[str, Any], threads: Threads) -> xgboost.Booster:
        *_, booster = islice(self.rounds(settings, threads), settings["n_estimators"])
        return self.finished(booster, self.start(settings.get("additive_start", 0)))

    def finished(self, booster: xgboost.Booster, start: Start) -> xgboost.Booster:
        """Return the whole model: the start's curves, then the trees that were grown from it."""
        covers = {column: self._cover(column) for column in start.curves}
        # A fresh copy holds no cache of the training loans, and predicts exactly as a saved one will.
        trees = with_start(booster, start, covers) if covers else booster.save_raw("ubj")
        return xgboost.Booster({"nthread": 1}, model_file=trees)

    def _matrix(self, group: int) -> tuple[Ints, xgboost.DMatrix]:
        """Return a group's rows and their matrix, which costs as much as sixty trees and so waits for its turn."""
        if group not in self._matrices:
            taken = self.sample.defaulted.copy()
            taken[self.goods[group :: self.groups]] = True
            rows = np.flatnonzero(taken)
            weights = self.sample.fitting_weights(self.bad_weight, self.groups)[rows]
            loans = self._coded(rows), self.sample.defaulted[rows]
            matrix = xgboost.QuantileDMatrix(*loans, weight=weights, ref=self.cuts, max_bin=self.bins, nthread=1)
            self._matrices[group] = rows, matrix
        return self._matrices[group]

    def _coded(self, rows: Ints) -> Ints:
        return self.coded.T.take(rows, axis=1).T

    def _cover(self, column: int) -> Floats:
        """Return about the share of the loans that have each code. No count of a few shows."""
        codes = self.coded[:: len(self.coded) // COVER_LOANS + 1, column]
        counts = np.bincount(codes, minlength=self.columns[column].codes)
        return np.where(counts < FEWEST_OBLIGORS, 1, counts) / len(codes)
