"""Proper scores of PDs, their split into calibration and discrimination, and their paired differences."""

from typing import Any

import numpy as np
from scipy.special import entr

from pdbench.metrics.logistic import CLIP
from pdbench.metrics.sample import Floats, Sample, Undefined
from pdbench.metrics.scores import Scores, log_loss_per_loan
from pdbench.metrics.uncertainty import Statistic, difference, mean_of


def log_loss(pds: Scores) -> Statistic:
    return mean_of(pds.loss, pds.sample)._replace(range="positive")


def brier(pds: Scores) -> Statistic:
    return mean_of(pds.residual**2, pds.sample)._replace(range="fraction")


def normalised_cross_entropy(pds: Scores) -> Statistic:
    sample = pds.sample
    sample.require_both_classes()
    loss = log_loss(pds)
    rate = mean_of(sample.outcome, sample)
    naive = float(_entropy(rate.value))
    value = loss.value / naive
    slope = np.log((1 - rate.value) / rate.value)

    def reweighted(weights: Floats) -> float:
        if (entropy := float(_entropy(rate.reweighted(weights)))) <= 0:
            raise Undefined("one class")
        return loss.reweighted(weights) / entropy

    return Statistic(
        value, lambda: (loss.influence() - value * slope * rate.influence()) / naive, reweighted, "positive"
    )


def clipped(pds: Floats) -> int:
    return int(np.count_nonzero((pds < CLIP) | (pds > 1 - CLIP)))


def decomposition(pds: Scores) -> dict[str, float]:
    """Split log loss and Brier as miscalibration - discrimination + uncertainty (CORP)."""
    sample = pds.sample
    goods, bads, best = pds.recalibrated
    rate = sample.default_rate
    share = (goods + bads) / sample.total
    scores: dict[str, tuple[float, Any, Any]] = {
        "log_loss": (sample.mean(pds.loss), share @ _entropy(best), _entropy(rate)),
        "brier": (sample.mean(pds.residual**2), share @ (best * (1 - best)), rate * (1 - rate)),
    }
    return {
        f"{score}_{part}": float(value)
        for score, (actual, recalibrated, naive) in scores.items()
        for part, value in (
            ("miscalibration", actual - recalibrated),
            ("discrimination", naive - recalibrated),
            ("uncertainty", naive),
        )
    }


def loss_uplift(pds: Scores, baseline: Scores) -> Statistic:
    return _paired_mean(pds.loss - baseline.loss, pds.sample)


def loss_uplift_goods(pds: Scores, baseline: Scores) -> Statistic:
    if pds.sample.n_defaults == pds.sample.n:
        raise Undefined("only defaults")
    return mean_of(pds.loss - baseline.loss, pds.sample, ~pds.sample.defaulted)._replace(null=0.0)


def loss_uplift_bads(pds: Scores, baseline: Scores) -> Statistic:
    if not pds.sample.n_defaults:
        raise Undefined("no defaults")
    return mean_of(pds.loss - baseline.loss, pds.sample, pds.sample.defaulted)._replace(null=0.0)


def loss_uplift_discrimination(pds: Scores, baseline: Scores) -> Statistic:
    """The recalibrations minimise this same loss, so to first order they can be held fixed for the interval."""
    pds.sample.require_both_classes()
    return _paired_mean(_recalibrated_loss(pds) - _recalibrated_loss(baseline), pds.sample)


def loss_uplift_miscalibration(pds: Scores, baseline: Scores) -> Statistic:
    return difference(loss_uplift(pds, baseline), loss_uplift_discrimination(pds, baseline))


def brier_difference(pds: Scores, baseline: Scores) -> Statistic:
    return _paired_mean(pds.residual**2 - baseline.residual**2, pds.sample)


def loss_curve(pds: Scores, bad: bool, percentiles: Floats) -> tuple[Floats, float]:
    """Return one class's per-loan loss at its own percentiles, and its loss under the default rate."""
    sample = pds.sample
    order = pds.sorted[0]
    members = order[sample.defaulted.take(order) == bad][:: -1 if bad else 1]
    reached = sample.weights.take(members).cumsum()
    at = np.minimum(np.searchsorted(reached, percentiles * reached[-1]), len(members) - 1)
    return pds.loss[members[at]], float(log_loss_per_loan(bad, sample.default_rate))


def _paired_mean(terms: Floats, sample: Sample) -> Statistic:
    return mean_of(terms, sample)._replace(null=0.0)


def _recalibrated_loss(pds: Scores) -> Floats:
    best = pds.recalibrated[2]  # 0 or 1 only on steps that lack the class it would be infinite for
    return pds.steps.spread(-np.log(np.maximum(1 - best, 1e-300)), -np.log(np.maximum(best, 1e-300)))


def _entropy(rate: Floats | float) -> Floats:
    rate = np.clip(rate, 0, 1)
    return entr(rate) + entr(1 - rate)
