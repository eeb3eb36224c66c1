"""The payout game, which can be gamed, and approval decisions, which cannot."""

import numpy as np
from scipy.special import expit

from pdbench.metrics.logistic import shift_to_mean
from pdbench.metrics.sample import Floats
from pdbench.metrics.scores import Scores


def winnings(pds: Scores, baseline: Scores, per_bad: float, per_good: float) -> Floats:
    """Return each loan's stake, won or lost by whichever PD was nearer its outcome. A tie earns nothing."""
    return _stakes(pds, per_bad, per_good) * np.sign(pds.values - baseline.values)


def level_matched_winnings(pds: Scores, baseline: Scores, per_bad: float, per_good: float) -> Floats:
    """Return the winnings once the model's log-odds are shifted to give the baseline's mean PD."""
    shift = shift_to_mean(pds.log_odds, expit(baseline.log_odds), pds.sample.weights).coefficients[0]
    gap = pds.log_odds + shift - baseline.log_odds
    return _stakes(pds, per_bad, per_good) * np.sign(gap) * (np.abs(gap) > 1e-7)  # the shift's own precision


def sum_by_approval_rate(scores: Scores, terms: Floats, rates: Floats) -> Floats:
    """Return the weighted sum of terms over the safest share of loans. Tied loans are approved in equal part."""
    ascending = scores.sorted[1]
    ends = np.concatenate([[0], np.flatnonzero(ascending[1:] != ascending[:-1]) + 1, [len(ascending)]])
    sums = scores.cumulative(terms * scores.sample.weights)
    return np.interp(rates * scores.sample.total, scores.cumulative_weight[ends], sums[ends])


def sum_by_cutoff(pds: Scores, terms: Floats, cutoffs: Floats) -> Floats:
    """Return the weighted sum of terms over the loans with a PD at or below each cut-off."""
    return pds.cumulative(terms * pds.sample.weights)[np.searchsorted(pds.sorted[1], cutoffs, "right")]


def approved_part(scores: Scores, rate: float) -> Floats:
    """Return how much of each loan is approved at an approval rate: 1, 0, or a part for those tied at the margin."""
    ascending = scores.sorted[1]
    reached = scores.cumulative_weight
    wanted = rate * scores.sample.total
    marginal = ascending[min(int(np.searchsorted(reached, wanted)) - 1, len(ascending) - 1)]
    below = reached[np.searchsorted(ascending, marginal)]
    through = reached[np.searchsorted(ascending, marginal, "right")]
    return (scores.values < marginal) + (scores.values == marginal) * ((wanted - below) / (through - below))


def _stakes(pds: Scores, per_bad: float, per_good: float) -> Floats:
    return pds.sample.outcome * (per_bad + per_good) - per_good
