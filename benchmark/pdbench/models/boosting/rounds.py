"""Boosting round by round on a window that is encoded once, and stopping when holdouts no longer gain."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np
import xgboost

from pdbench.models.boosting.encoding import fit_encodings
from pdbench.models.estimator import Columns, Threads
from pdbench.models.grid import Grid
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Floats, Ints

MOST_TREES = 2_000
CELLS_A_THREAD = 250_000
"""A smaller fit gains little from another thread and, on a busy machine, spends most of its time waiting for it."""
GOODS_IN_A_GROUP = 30_000
GOODS_PER_DEFAULT = 2
TREES_BETWEEN_LOOKS = 5
OUR_SETTINGS = ("n_estimators", "early_stopping_rounds", "good_groups", "scale_pos_weight", "holdouts")


class EncodedLoans:
    """Training loans as XGBoost's matrices.

    Defaults carry nearly all the information, so in a large book the goods are dealt into groups. Each group,
    weighted to stand for all the goods, takes its turn beside every default. No loan is left out of the fit.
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
    ) -> None:
        self.bad_weight = bad_weight
        self.encodings, coded = fit_encodings(grids, columns, sample, max_bin, seed)
        self.most_threads = max(1, coded.size // CELLS_A_THREAD)
        highest = np.array([max(each.code_of_cell) for each in self.encodings])
        self.bins = int(highest.max()) + 2
        # With every code in it once, this tiny matrix gives exact cuts and spares XGBoost its quantile sketch.
        every_code = np.minimum(np.arange(self.bins)[:, None], highest)
        self.cuts = xgboost.QuantileDMatrix(every_code, max_bin=self.bins, nthread=1)
        goods = np.random.default_rng(seed).permutation(np.flatnonzero(~sample.defaulted))
        bads = np.flatnonzero(sample.defaulted)
        groups = groups or int(np.clip(len(goods) // max(GOODS_IN_A_GROUP, GOODS_PER_DEFAULT * len(bads)), 1, 8))
        groups = min(groups, len(goods))
        weights = sample.fitting_weights(bad_weight, groups)
        turns = (np.sort(np.r_[bads, goods[group::groups]]) for group in range(groups))
        self.matrices = [self.quantised(coded[rows], sample.defaulted[rows], weights[rows]) for rows in turns]
        self.params = {
            "objective": "binary:logistic",
            "tree_method": "hist",
            "max_bin": self.bins,
            "base_score": 1 / (1 + sample.totals[0] / (bad_weight * sample.totals[1])),
            "seed": seed,
            "seed_per_iteration": True,
        }
        if any(monotone):
            signs = tuple(monotone[each.feature] * each.is_amount for each in self.encodings)
            self.params["monotone_constraints"] = signs

    def quantised(self, coded: Ints, defaulted: Any, weights: Floats | None) -> xgboost.DMatrix:
        return xgboost.QuantileDMatrix(coded, defaulted, weight=weights, ref=self.cuts, max_bin=self.bins, nthread=1)

    def rounds(
        self, settings: dict[str, Any], threads: Threads, *watched: xgboost.DMatrix
    ) -> Iterator[xgboost.Booster]:
        """Yield the booster after each tree, without end."""
        params = {name: value for name, value in settings.items() if name not in OUR_SETTINGS} | self.params
        booster = xgboost.Booster(params | {"nthread": 1}, [*self.matrices, *watched])
        using = 1
        # A change of group costs about five trees, but a long turn would fit that group's own noise.
        turn = min(round(1 / settings["learning_rate"]), 20)
        for tree in count():
            if (allowed := min(threads(), self.most_threads)) != using:
                using = allowed
                booster.set_param({"nthread": using})
            booster.update(self.matrices[tree // turn % len(self.matrices)], tree)
            yield booster

    def train(self, settings: dict[str, Any], threads: Threads) -> xgboost.Booster:
        *_, booster = islice(self.rounds(settings, threads), settings["n_estimators"])
        # A fresh copy holds no cache of the training loans, and predicts exactly as a saved one will.
        return xgboost.Booster({"nthread": 1}, model_file=booster.save_raw("ubj"))


class Stopping:
    """A window to fit on, and later or other loans to judge each round on."""

    def __init__(self, window: EncodedLoans, coded: Ints, sample: DevelopmentSample) -> None:
        self.window = window
        self.sample = sample
        self.judged = xgboost.DMatrix(coded, nthread=1)

    def losses(self, settings: dict[str, Any], threads: Threads, every: int) -> Iterator[float]:
        for booster in islice(self.window.rounds(settings, threads, self.judged), every - 1, None, every):
            pds = booster.predict(self.judged, validate_features=False).astype(float)
            yield self.sample.log_loss(pds, self.window.bad_weight)


def best_rounds(holdouts: list[Stopping], settings: dict[str, Any], threads: Threads) -> tuple[int, float]:
    """Return the number of trees with the lowest mean log loss over the holdouts, and that loss."""
    most = settings.get("n_estimators", MOST_TREES)
    patience = settings.get("early_stopping_rounds")
    every = min(TREES_BETWEEN_LOOKS, patience, most) if patience else most
    curves = zip(*(holdout.losses(settings, threads, every) for holdout in holdouts), strict=True)
    best = every
    lowest = np.inf
    for trees, losses in zip(range(every, most + 1, every), curves, strict=False):
        if (loss := float(np.mean(losses))) < lowest:
            best, lowest = trees, loss
        elif patience and trees - best >= patience:
            break
    return best, lowest
