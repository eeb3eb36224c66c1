"""Metrics of PDs as functions of plain arrays."""

from pdbench.metrics.arrays import (
    brier,
    ece,
    estimate,
    gini,
    ks,
    log_loss,
    loss_uplift,
    normalised_cross_entropy,
    payout,
    pr_auc,
)
from pdbench.metrics.sample import Undefined
from pdbench.metrics.scores import log_loss_per_loan
from pdbench.metrics.uncertainty import Estimate, holm

__all__ = [
    "Estimate",
    "Undefined",
    "brier",
    "ece",
    "estimate",
    "gini",
    "holm",
    "ks",
    "log_loss",
    "log_loss_per_loan",
    "loss_uplift",
    "normalised_cross_entropy",
    "payout",
    "pr_auc",
]
