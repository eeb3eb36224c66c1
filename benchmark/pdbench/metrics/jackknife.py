"""An interval for any function of the loans, from leaving out groups of obligors in turn."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from pdbench.metrics.sample import Ints, Sample, Undefined
from pdbench.metrics.uncertainty import Estimate

GROUPS = 40  # a tenth of a bootstrap's work, for an interval 3% wider


def jackknife(function: Callable[[Ints], float], sample: Sample, confidence: float, seed: int = 0) -> Estimate:
    """Return a function of the rows that it is given, with Student's interval. It has none if a part is undefined."""
    value = function(np.arange(sample.n))
    groups = min(GROUPS, sample.obligors)
    freedom = min(groups - 1, sample.degrees_of_freedom)
    if freedom < 1:
        return Estimate(value)
    group = np.random.default_rng(seed).permutation(sample.obligors) % groups
    if sample.obligor is not None:
        group = group[sample.obligor]
    try:
        without_each = [function(np.flatnonzero(group != left_out)) for left_out in range(groups)]
    except Undefined:
        return Estimate(value)
    error = math.sqrt((groups - 1) * np.var(without_each))
    reach = float(stdtrit(freedom, (1 + confidence) / 2)) * error
    return Estimate(value, value - reach, value + reach)
