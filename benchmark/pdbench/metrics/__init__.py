"""Metrics of PDs as functions of plain arrays."""

from pdbench.metrics.arrays import (
    brier,
    ece,
    effective_counts,
    estimate,
    gini,
    hosmer_lemeshow,
    ks,
    log_loss,
    loss_uplift,
    normalised_cross_entropy,
    payout,
    pr_auc,
    spiegelhalter,
)
from pdbench.metrics.backtests import (
    Backtest,
    auc_test,
    bandwidths,
    binomial,
    chi_square,
    concentration,
    heterogeneity,
    inversion,
    jeffreys,
    normal_test,
)
from pdbench.metrics.low_default import pluto_tasche
from pdbench.metrics.sample import Undefined
from pdbench.metrics.scores import log_loss_per_loan
from pdbench.metrics.stability import psi
from pdbench.metrics.uncertainty import Estimate, holm
from pdbench.metrics.year_colours import traffic_lights

__all__ = [
    "Backtest",
    "Estimate",
    "Undefined",
    "auc_test",
    "bandwidths",
    "binomial",
    "brier",
    "chi_square",
    "concentration",
    "ece",
    "effective_counts",
    "estimate",
    "gini",
    "heterogeneity",
    "holm",
    "hosmer_lemeshow",
    "inversion",
    "jeffreys",
    "ks",
    "log_loss",
    "log_loss_per_loan",
    "loss_uplift",
    "normal_test",
    "normalised_cross_entropy",
    "payout",
    "pluto_tasche",
    "pr_auc",
    "psi",
    "spiegelhalter",
    "traffic_lights",
]
