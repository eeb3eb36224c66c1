"""What it costs a scorecard to drop the features whose coefficient has the wrong sign."""

from dataclasses import replace

import numpy as np

from pdbench.metrics import estimate
from pdbench.models.estimator import Columns
from pdbench.models.sample import DevelopmentSample
from pdbench.models.scorecard.binning import Bins
from pdbench.models.scorecard.regression import RegressionFit
from pdbench.schema.loans import Floats, Ints, evenly_spread

LOANS_OF_A_CLASS = 15_000
NEGLIGIBLE = 0.002
"""The loans that were fitted on flatter the larger model, so a cost below this on them is not worth another fit."""


def thinned(sample: DevelopmentSample) -> tuple[Ints, DevelopmentSample]:
    """Return evenly spaced loans of each class, and their sample, weighted to stand for the rest."""
    counted = True if sample.weights is None else sample.weights > 0
    classes = [np.flatnonzero((sample.defaulted == bad) & counted) for bad in (False, True)]
    chosen = [rows[evenly_spread(len(rows), LOANS_OF_A_CLASS)] for rows in classes]
    rows = np.sort(np.concatenate(chosen))
    if len(rows) == len(sample):
        return rows, sample
    few = sample.take(rows)
    weights = np.where(few.defaulted, len(classes[1]) / len(chosen[1]), len(classes[0]) / len(chosen[0]))
    if few.sampling_weights is not None:
        weights *= few.sampling_weights
    return rows, replace(few, sampling_weights=weights)


def cost_of_dropping(
    bins: list[Bins], fit: RegressionFit, columns: Columns, sample: DevelopmentSample
) -> dict[str, float]:
    """Return the Gini on these loans with every sign kept, less the Gini of the fit, and its interval."""

    def log_odds(features: list[int], coefficients: Floats) -> Floats:
        terms = zip(features, coefficients[1:], strict=True)
        return sum(((slope * bins[j].woe_of_cell).take(columns[j]) for j, slope in terms), np.zeros(len(sample)))

    gain = estimate(
        "gini_difference",
        sample.defaulted,
        log_odds(*fit.with_wrong_signs),
        champion=log_odds(fit.kept, fit.coefficients),
        weights=sample.sampling_weights,
        obligor=sample.obligor,
    )
    return {"gini_cost": gain.value, "lower": gain.lower, "upper": gain.upper}
