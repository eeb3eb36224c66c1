"""The metrics as functions of plain arrays. One that has no value on the given loans raises `Undefined`."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdbench.metrics import accuracy, goodness, ranking
from pdbench.metrics.backtests import Backtest
from pdbench.metrics.calibration import Reliability
from pdbench.metrics.money import winnings
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores
from pdbench.metrics.statistics import needs_pds, statistics
from pdbench.metrics.uncertainty import Estimate, Intervals


def gini(defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return 2·AUC − 1 of any score on which higher is riskier, ties counting half. It needs both classes.

    >>> gini([0, 0, 1, 1], [0.1, 0.2, 0.2, 0.4])
    0.75
    """
    return ranking.gini(_order(pds, _sample(defaulted, weights))).value


def ks(defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return the largest gap between the score distributions of goods and bads. It needs both classes."""
    return ranking.ks(_order(pds, _sample(defaulted, weights))).value


def pr_auc(defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return average precision, with tied scores flagged together. It needs both classes."""
    return ranking.pr_auc(_order(pds, _sample(defaulted, weights))).value


def log_loss(defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return mean log loss in nats, with PDs clipped to [1e-6, 1 − 1e-6]. Lower is better."""
    return accuracy.log_loss(_pds(pds, _sample(defaulted, weights))).value


def normalised_cross_entropy(defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return log loss over that of always predicting the default rate. It needs both classes."""
    return accuracy.normalised_cross_entropy(_pds(pds, _sample(defaulted, weights))).value


def brier(defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return the mean squared gap between outcome and PD. Lower is better."""
    return accuracy.brier(_pds(pds, _sample(defaulted, weights))).value


def ece(
    defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None, *, bins: int = 10, binning: str = "quantile"
) -> float:
    """Return the bin-weighted mean gap between default rate and mean PD. Tied PDs share a bin."""
    if binning not in ("quantile", "uniform") or bins < 1:
        raise ValueError(f"expected 1 or more 'quantile' or 'uniform' bins, not {bins} {binning!r} bins")
    return Reliability(_pds(pds, _sample(defaulted, weights)), bins, binning).value


def loss_uplift(
    defaulted: ArrayLike, *, challenger: ArrayLike, champion: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """Return the challenger's mean log loss minus the champion's, in nats. Negative favours the challenger.

    >>> round(loss_uplift([1], challenger=[0.3], champion=[0.1]), 4)
    -1.0986
    """
    sample = _sample(defaulted, weights)
    return accuracy.loss_uplift(_pds(challenger, sample), _pds(champion, sample)).value


def payout(
    defaulted: ArrayLike,
    *,
    challenger: ArrayLike,
    champion: ArrayLike,
    weights: ArrayLike | None = None,
    per_bad: float = 100,
    per_good: float = 50,
) -> float:
    """Return the challenger's total winnings. Understating risk wins this game, so judge nothing by it alone.

    >>> payout([1, 0, 0], challenger=[0.3, 0.2, 0.1], champion=[0.2, 0.1, 0.1])
    50.0
    """
    sample = _sample(defaulted, weights)
    return float(sample.weights @ winnings(_pds(challenger, sample), _pds(champion, sample), per_bad, per_good))


def hosmer_lemeshow(
    defaulted: ArrayLike,
    pds: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    obligor: ArrayLike | None = None,
    groups: int = 10,
) -> Backtest:
    """Test PDs in quantile groups that never split ties, on as many degrees of freedom as there are groups."""
    return goodness.hosmer_lemeshow(_pds(pds, _sample(defaulted, weights, obligor)), groups)


def spiegelhalter(
    defaulted: ArrayLike,
    pds: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    obligor: ArrayLike | None = None,
    two_sided: bool = False,
) -> Backtest:
    """Test whether the Brier score is higher than the PDs promise or, two-sided, whether it differs."""
    return goodness.spiegelhalter(_pds(pds, _sample(defaulted, weights, obligor)), two_sided)


def effective_counts(
    defaulted: ArrayLike, pds: ArrayLike, weights: ArrayLike | None = None, *, obligor: ArrayLike | None = None
) -> goodness.Counts:
    """Return the loans, defaults and mean PD to give `jeffreys` or `binomial`, allowing for weights and obligors."""
    return goodness.effective_counts(_pds(pds, _sample(defaulted, weights, obligor)))


def estimate(
    metric: str,
    defaulted: ArrayLike,
    pds: ArrayLike,
    *,
    champion: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    obligor: ArrayLike | None = None,
    confidence: float = 0.95,
    resamples: int | None = None,
    seed: int = 0,
) -> Estimate:
    """Return a metric with its interval: by formula or, given `resamples`, by the obligor bootstrap.

    A paired metric, such as `gini_difference` or `loss_uplift`, needs `champion` and has a p-value.
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be a fraction such as 0.95, not {confidence}")
    sample = _sample(defaulted, weights, obligor)
    own, paired = statistics(paired=False), statistics(paired=True)
    read = _pds if metric in own | paired and needs_pds(metric) else _order
    if champion is None and metric in own:
        statistic = own[metric](read(pds, sample))
    elif champion is not None and metric in paired:
        statistic = paired[metric](read(pds, sample), read(champion, sample))
    else:
        raise ValueError(f"metric must be one of {list(own)} or, with `champion`, one of {list(paired)}")
    return Intervals(confidence, resamples, seed).estimate(statistic, sample)


def _sample(defaulted: ArrayLike, weights: ArrayLike | None, obligor: ArrayLike | None = None) -> Sample:
    flags = np.asarray(defaulted)
    if flags.ndim != 1 or not len(flags) or not (flags.dtype == bool or ((flags == 0) | (flags == 1)).all()):
        raise ValueError("defaulted must be a non-empty list of 0 and 1")
    if any(column is not None and np.shape(column) != flags.shape for column in (weights, obligor)):
        raise ValueError(f"weights and obligors must have one entry for each of the {len(flags):,} loans")
    if obligor is not None and pd.isna(np.asarray(obligor)).any():
        raise ValueError("some loans have no obligor: give each of them an id of its own")
    sample = Sample(flags, weights, obligor)
    if not (np.isfinite(sample.total) and sample.weights.min() >= 0 and sample.total > 0):
        raise ValueError("weights must be finite, not negative, and not all zero")
    return sample


def _order(values: ArrayLike, sample: Sample) -> Scores:
    scores = Scores(values, sample)
    if scores.values.shape != (sample.n,) or np.isnan(scores.values).any():
        raise ValueError(f"scores must be one number for each of the {sample.n:,} loans, none missing")
    return scores


def _pds(values: ArrayLike, sample: Sample) -> Scores:
    pds = _order(values, sample)
    if pds.values.min() < 0 or pds.values.max() > 1:
        raise ValueError(f"PDs must lie between 0 and 1, but run from {pds.values.min():g} to {pds.values.max():g}")
    return pds
