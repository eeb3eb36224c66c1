"""Which metrics are read side by side. One that is not placed here is still shown, at the end of its group's table."""

from collections.abc import Mapping

from pdbench.reporting.tables import PValueOf, Shown
from pdbench.schema.catalogue import Metric

RANKING_POWER: list[Shown] = ["gini", "gini_difference", PValueOf("gini_difference"), "gini_fall", "ks", "pr_auc"]
UPLIFT_SOURCES: list[Shown] = [
    "loss_uplift",
    PValueOf("loss_uplift"),
    "loss_uplift_miscalibration",
    "loss_uplift_discrimination",
]
UPLIFT_BY_CLASS = ["loss_uplift_goods", "loss_uplift_bads"]
ACCURACY = ["log_loss", "normalised_cross_entropy", "brier", "brier_difference", "clipped"]
LEVEL: list[Shown] = [
    "mean_pd",
    "default_rate",
    "observed_to_expected",
    PValueOf("observed_to_expected"),
    "calibration_intercept",
]
SHAPE: list[Shown] = ["ece", "ece_noise", PValueOf("ece"), "calibration_slope"]
PLACED = {*RANKING_POWER, *UPLIFT_SOURCES, *UPLIFT_BY_CLASS, *ACCURACY, *LEVEL, *SHAPE}

EXPLORER: list[list[Shown]] = [
    ["gini", "gini_difference", PValueOf("gini_difference"), "ks", "pr_auc"],
    ["log_loss", "loss_uplift", PValueOf("loss_uplift"), *UPLIFT_BY_CLASS],
    ["mean_pd", "default_rate", "observed_to_expected", "ece", "ece_noise"],
    ["normalised_cross_entropy", "brier", "calibration_slope", "payout"],
]


def unplaced(group: Mapping[str, Metric]) -> list[str]:
    """Return the metrics of a group of the catalogue that have a function, and no place in the tables above."""
    return [name for name, metric in group.items() if metric.function and name not in PLACED]
