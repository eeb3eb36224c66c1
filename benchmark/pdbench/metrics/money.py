"""The payout game, which can be gamed, and approval decisions, which cannot."""

import numpy as np

from pdbench.metrics.logistic import CLIP, shift_to_mean
from pdbench.metrics.rowwise import TINY, Floats, Ints, find, pick, running_sums
from pdbench.metrics.scores import Scores


def winnings(pds: Scores, baseline: Scores, per_bad: float, per_good: float) -> Floats:
    """Return each loan's stake, won or lost by whichever PD was nearer its outcome. A tie earns nothing."""
    return _stakes(pds, per_bad, per_good) * np.sign(pds.values - baseline.values)


def level_matched_winnings(pds: Scores, baseline: Scores, per_bad: float, per_good: float) -> Floats:
    """Return the winnings once the model's log-odds are shifted to give the baseline's mean PD."""
    weights = None if pds.sample.unweighted else pds.sample.weights
    shift = shift_to_mean(pds.log_odds, np.clip(baseline.values, CLIP, 1 - CLIP), weights).coefficients
    gap = pds.log_odds + shift - baseline.log_odds
    return _stakes(pds, per_bad, per_good) * np.sign(gap) * (np.abs(gap) > 1e-7)  # the shift's own precision


def sum_by_approval_rate(scores: Scores, terms: Floats, rates: Floats) -> Floats:
    """Return the weighted sum of terms over the safest share of loans. Tied loans are approved in equal part."""
    return _up_to(scores, scores.cumulative(scores.sample.weighted(terms)), rates)


def defaults_by_approval_rate(scores: Scores, rates: Floats) -> Floats:
    return _up_to(scores, running_sums(scores.sorted_by_class[True]), rates)


def _up_to(scores: Scores, sums: Floats, rates: Floats) -> Floats:
    _, first, end, part = _margin(scores, rates)
    return pick(sums, first) * (1 - part) + pick(sums, end) * part


def _margin(scores: Scores, rates: Floats) -> tuple[Floats, Ints, Ints, Floats]:
    """Return at each approval rate the marginal score, where its ties start and end, and how much of them is in."""
    ascending = scores.sorted[1]
    reached = scores.cumulative_weight
    wanted = rates * reached[..., -1:]
    marginal = pick(ascending, np.clip(find(reached, wanted) - 1, 0, ascending.shape[-1] - 1))
    first, end = find(ascending, marginal), find(ascending, marginal, "right")
    below = pick(reached, first)
    return marginal, first, end, (wanted - below) / np.maximum(pick(reached, end) - below, TINY)


def sum_by_cutoff(pds: Scores, terms: Floats, cutoffs: Floats) -> Floats:
    """Return the weighted sum of terms over the loans with a PD at or below each cut-off."""
    return pds.cumulative(terms * pds.sample.weights)[np.searchsorted(pds.sorted[1], cutoffs, "right")]


def approved_part(scores: Scores, rate: float) -> Floats:
    """Return how much of each loan is approved at an approval rate: 1, 0, or a part for those tied at the margin."""
    marginal, _, _, part = _margin(scores, np.array([rate]))
    return (scores.values < marginal) + (scores.values == marginal) * part


def _stakes(pds: Scores, per_bad: float, per_good: float) -> Floats:
    return pds.sample.outcome * (per_bad + per_good) - per_good
