"""The metrics that need nothing but scores, by their names in the catalogue."""

from collections.abc import Callable

from pdbench.metrics import accuracy, calibration, ranking
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Statistic

Own = dict[str, Callable[[Scores], Statistic]]
Paired = dict[str, Callable[[Scores, Scores], Statistic]]

OF_ORDER: Own = {function.__name__: function for function in (ranking.gini, ranking.ks, ranking.pr_auc)}
OF_PDS: Own = {
    function.__name__: function
    for function in (
        accuracy.log_loss,
        accuracy.normalised_cross_entropy,
        accuracy.brier,
        calibration.mean_pd,
        calibration.calibration_intercept,
        calibration.calibration_slope,
    )
}
PAIRED_OF_ORDER: Paired = {"gini_difference": ranking.gini_difference}
PAIRED_OF_PDS: Paired = {
    function.__name__: function
    for function in (
        accuracy.loss_uplift,
        accuracy.loss_uplift_goods,
        accuracy.loss_uplift_bads,
        accuracy.loss_uplift_miscalibration,
        accuracy.loss_uplift_discrimination,
        accuracy.brier_difference,
    )
}
