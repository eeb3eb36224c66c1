"""Choose on holdouts how much of the additive start to take, and when to stop adding trees."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import xgboost
from scipy.special import expit

from pdbench.models.boosting.rounds import EncodedLoans
from pdbench.models.estimator import Threads
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Ints

MOST_TREES = 2_000
TREES_BETWEEN_LOOKS = 5
SHARES = (1.0, 0.9, 0.75, 0.5, 0.25, 0.0)
LEAST_PROGRESS = 0.00005
"""The share of the loss that later trees must save. Without it, chance would choose the count on a flat curve."""
LEAST_GAIN = 0.001  # the share of the loss that more flexible trees must save
FAR_FROM_ADDITIVE = 0.0025  # the share of the start's loss that trees save
CHANCE_GAIN = 0.07  # over the root of the defaults judged: about the standard error of a share of the loss


class Stopping:
    """A window to fit on, and later or other loans to judge each round on."""

    def __init__(self, window: EncodedLoans, coded: Ints, sample: DevelopmentSample) -> None:
        self.window = window
        self.coded = coded
        self.sample = sample
        self.judged = xgboost.DMatrix(coded, nthread=1)

    def loss_of_start(self, share: float) -> float:
        return self.sample.log_loss(expit(self.window.start(share).log_odds(self.coded)), self.window.bad_weight)

    def losses(self, settings: dict[str, Any], threads: Threads, every: int) -> Iterator[float]:
        self.judged.set_base_margin(self.window.start(settings.get("additive_start", 0)).log_odds(self.coded))
        for booster in islice(self.window.rounds(settings, threads), every - 1, None, every):
            pds = booster.predict(self.judged, validate_features=False).astype(float)
            yield self.sample.log_loss(pds, self.window.bad_weight)


def chance_gain(holdouts: list[Stopping]) -> float:
    """Return the share of the loss by which chance alone parts two similar models."""
    return CHANCE_GAIN / math.sqrt(sum(holdout.sample.events for holdout in holdouts) + 1)


def mean_loss_of_start(holdouts: list[Stopping], share: float) -> float:
    return float(np.mean([holdout.loss_of_start(share) for holdout in holdouts]))


def is_nearly_additive(holdouts: list[Stopping], searched_loss: float) -> bool:
    """Tell whether the whole start is of use, and the best that a search found is within two standard errors of it."""
    whole = mean_loss_of_start(holdouts, 1)
    return searched_loss > (1 - 2 * chance_gain(holdouts)) * whole and whole < mean_loss_of_start(holdouts, 0)


def best_share(holdouts: list[Stopping]) -> float:
    """Return the share of the start to take: less than all where its curves do not last."""
    best = SHARES[0]
    lowest = np.inf
    for share in SHARES:
        loss = mean_loss_of_start(holdouts, share)
        if loss >= lowest:
            break
        best, lowest = share, loss
    return best


def while_better(
    holdouts: list[Stopping],
    candidates: list[dict[str, Any]],
    threads: Threads,
    so_far: tuple[dict[str, Any], float] = ({}, np.inf),
) -> tuple[dict[str, Any], float]:
    """Try settings in turn until one gains no more than chance would. Return the last that did, and its loss."""
    best, lowest = so_far
    least_gain = max(LEAST_GAIN, chance_gain(holdouts))
    for settings in candidates:
        rounds, loss = best_rounds(holdouts, settings, threads)
        if loss > lowest * (1 - least_gain):
            break
        best, lowest = settings | {"n_estimators": rounds}, loss
    return best, lowest


def with_half_the_start(
    holdouts: list[Stopping], settings: dict[str, Any], loss: float, threads: Threads
) -> tuple[dict[str, Any], float]:
    """Return these settings or, where risk is far from additive and it does better, the same with half their start."""
    share = settings["additive_start"]
    if loss > (1 - FAR_FROM_ADDITIVE) * mean_loss_of_start(holdouts, share):
        return settings, loss
    halved = {name: value for name, value in settings.items() if name != "n_estimators"} | {"additive_start": share / 2}
    rounds, other = best_rounds(holdouts, halved, threads)
    return (halved | {"n_estimators": rounds}, other) if other < loss else (settings, loss)


def best_rounds(holdouts: list[Stopping], settings: dict[str, Any], threads: Threads) -> tuple[int, float]:
    """Return the number of trees past which the mean log loss over the holdouts hardly falls, and that loss."""
    most = settings.get("n_estimators", MOST_TREES)
    patience = settings.get("early_stopping_rounds")
    every = min(TREES_BETWEEN_LOOKS, patience, most) if patience else most
    curves = zip(*(holdout.losses(settings, threads, every) for holdout in holdouts), strict=True)
    best = every
    lowest = np.inf
    for trees, losses in zip(range(every, most + 1, every), curves, strict=False):
        if (loss := float(np.mean(losses))) < lowest * (1 - LEAST_PROGRESS):
            best, lowest = trees, loss
        elif patience and trees - best >= patience:
            break
    return best, lowest
