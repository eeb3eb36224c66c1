"""Proper scores of PDs, their split into calibration and discrimination, and their paired differences."""

from typing import Any

import numpy as np
from scipy.special import entr

from pdbench.metrics.logistic import CLIP
from pdbench.metrics.rowwise import TINY, Floats, PerSample, column, dot, find, pick, plain
from pdbench.metrics.sample import Sample, Undefined
from pdbench.metrics.scores import Scores, log_loss_per_loan, remembered
from pdbench.metrics.uncertainty import Statistic, difference, mean_of


def log_loss(pds: Scores) -> Statistic:
    return mean_of(pds.loss, pds.sample)._replace(range="positive")


def brier(pds: Scores) -> Statistic:
    return mean_of(pds.squared_error, pds.sample)._replace(range="fraction")


def normalised_cross_entropy(pds: Scores) -> Statistic:
    sample = pds.sample
    sample.require_both_classes()
    loss = log_loss(pds)
    rate = mean_of(sample.outcome, sample)
    naive = plain(_entropy(rate.value))
    value = loss.value / naive
    slope = np.log((1 - rate.value) / rate.value)

    def reweighted(weights: Floats) -> float:
        if (entropy := float(_entropy(rate.reweighted(weights)))) <= 0:
            raise Undefined("one class")
        return loss.reweighted(weights) / entropy

    def influence() -> Floats:
        return (loss.influence() - column(value * slope) * rate.influence()) / column(naive)

    return Statistic(value, influence, reweighted, "positive")


def clipped(pds: Scores) -> PerSample:
    return pds.sample.count((pds.values < CLIP) | (pds.values > 1 - CLIP))


def decomposition(pds: Scores) -> dict[str, PerSample]:
    """Split log loss and Brier as miscalibration - discrimination + uncertainty (CORP)."""
    sample = pds.sample
    goods, bads, best = pds.recalibrated
    rate = sample.default_rate
    share = (goods + bads) / column(sample.total)
    scores: dict[str, tuple[float, Any, Any]] = {
        "log_loss": (sample.mean(pds.loss), dot(share, _entropy(best)), _entropy(rate)),
        "brier": (sample.mean(pds.squared_error), dot(share, best * (1 - best)), rate * (1 - rate)),
    }
    return {
        f"{score}_{part}": plain(value)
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
    if not pds.sample.has_goods:
        raise Undefined("only defaults")
    return mean_of(pds.loss - baseline.loss, pds.sample, ~pds.sample.defaulted)._replace(null=0.0)


def loss_uplift_bads(pds: Scores, baseline: Scores) -> Statistic:
    if not pds.sample.has_defaults:
        raise Undefined("no defaults")
    return mean_of(pds.loss - baseline.loss, pds.sample, pds.sample.defaulted)._replace(null=0.0)


def loss_uplift_discrimination(pds: Scores, baseline: Scores) -> Statistic:
    """The recalibrations minimise this same loss, so to first order they can be held fixed for the interval."""
    pds.sample.require_both_classes()
    return _paired_mean(_recalibrated_loss(pds) - _recalibrated_loss(baseline), pds.sample)


def loss_uplift_miscalibration(pds: Scores, baseline: Scores) -> Statistic:
    return difference(loss_uplift(pds, baseline), loss_uplift_discrimination(pds, baseline))


def brier_difference(pds: Scores, baseline: Scores) -> Statistic:
    return _paired_mean(pds.squared_error - baseline.squared_error, pds.sample)


def loss_curve(pds: Scores, bad: bool, percentiles: Floats) -> tuple[Floats, PerSample]:
    """Return one class's per-loan loss at its own percentiles, and its loss under the default rate."""
    least_loss_first = -1 if bad else 1
    reached = pds.sorted_by_class[bad][..., ::least_loss_first].cumsum(-1)
    wanted = np.maximum(percentiles * reached[..., -1:], TINY)  # so that the first is one of the class
    at = np.minimum(find(reached, wanted), reached.shape[-1] - 1)
    found = pick(pds.sorted[1], reached.shape[-1] - 1 - at if bad else at)
    return log_loss_per_loan(bad, found), plain(log_loss_per_loan(bad, pds.sample.default_rate))


def _paired_mean(terms: Floats, sample: Sample) -> Statistic:
    return mean_of(terms, sample)._replace(null=0.0)


@remembered
def _recalibrated_loss(pds: Scores) -> Floats:
    best = pds.recalibrated[2]  # 0 or 1 only on steps that lack the class it would be infinite for
    return pds.steps.spread(-np.log(np.maximum(1 - best, TINY)), -np.log(np.maximum(best, TINY)))


def _entropy(rate: Floats | float) -> Floats:
    rate = np.clip(rate, 0, 1)
    return entr(rate) + entr(1 - rate)
