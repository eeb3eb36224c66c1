"""How well scores order loans. Over several folds, each metric is the folds' mean weighted by good-bad pairs."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pdbench.metrics.rowwise import TINY, Floats, Ints, PerSample, column, dot, pick, plain
from pdbench.metrics.sample import Reasons, undefined_if
from pdbench.metrics.scores import Scores, remembered, tally_folds
from pdbench.metrics.uncertainty import ByFold, Statistic, difference

# From the goods and bads on each step: the value, and its derivatives for a good and for a bad on each step.
Measure = Callable[[Floats, Floats], tuple[PerSample, Floats, Floats]]


@remembered
def gini(scores: Scores) -> Statistic:
    return _within_folds(gini_and_placements, scores)._replace(range="signed fraction")


def ks(scores: Scores) -> Statistic:
    statistic = _within_folds(_ks, scores)

    def bias(error: PerSample) -> PerSample:
        """A maximum is drawn to lucky gaps. This is Chernoff's limit for the peak of two normal distributions."""
        below = np.minimum((1 + statistic.value) / 2, 0.999)
        noise = error * np.sqrt(len(scores.sample.folds) / (below * (1 - below)))
        half_apart = ndtri(below)
        curvature = 2 * half_apart * math.sqrt(2 * math.pi) * np.exp(half_apart**2 / 2)
        return noise * np.minimum(1.0, (noise / np.maximum(curvature, 1e-9)) ** (1 / 3))

    return statistic._replace(range="fraction", bias=bias)


def pr_auc(scores: Scores) -> Statistic:
    statistic = _within_folds(_average_precision, scores)

    def bias(_: PerSample) -> PerSample:
        """The few goods with the highest scores are often missed, above all when goods are sampled. Add half of one."""
        half_a_good = scores.sample.good_obligor_weight / 2

        def with_it(goods: Floats, bads: Floats) -> tuple[PerSample, Floats, Floats]:
            goods = goods.copy()
            goods[..., -1] += half_a_good
            return _average_precision(goods, bads)

        return statistic.value - _pool(with_it, scores.tallies_by_fold).value

    return statistic._replace(range="fraction", bias=bias)


def gini_difference(scores: Scores, baseline: Scores) -> Statistic:
    return difference(gini(scores), gini(baseline))


def gini_of_steps(goods: Floats, bads: Floats) -> float:
    """Return the Gini from the weight of goods and of defaults on each step of a score, safest first."""
    return float(gini_and_placements(goods, bads)[0])


def gini_and_placements(goods: Floats, bads: Floats) -> tuple[PerSample, Floats, Floats]:
    """DeLong's placements: the share of the other class that a loan is rightly ordered against."""
    all_goods, all_bads = _total(goods), _total(bads)
    goods_below = (goods.cumsum(-1) - goods / 2) / all_goods
    bads_above = 1 - (bads.cumsum(-1) - bads / 2) / all_bads
    auc = column(dot(bads, goods_below)) / all_bads
    return 2 * auc[..., 0] - 1, (bads_above - auc) * (2 / all_goods), (goods_below - auc) * (2 / all_bads)


def gini_by_cell(scores: Scores, cells: Ints, count: int) -> Floats:
    """Return the Gini of the loans with each code, over pairs within a fold, or NaN where there is no such pair."""
    sample = scores.sample
    order = scores.sorted[0]
    folds = np.repeat(np.arange(len(sample.folds)), [rows.stop - rows.start for rows in sample.folds])
    groups = (cells * len(sample.folds) + folds).astype(np.min_scalar_type(count * len(sample.folds)))
    # Each cell's loans of each fold now run together, from safest to riskiest.
    order = order.take(groups.take(order).argsort(kind="stable"))
    group = groups.take(order)
    step = scores.steps.step.take(order)
    starts = np.flatnonzero(np.append(True, (group[1:] != group[:-1]) | (step[1:] != step[:-1])))
    weights, defaulted = sample.weights.take(order), sample.defaulted.take(order)
    goods = np.add.reduceat(weights * ~defaulted, starts)
    bads = np.add.reduceat(weights * defaulted, starts)
    present, firsts = np.unique(group[starts], return_index=True)
    all_pairs = np.add.reduceat(goods, firsts) * np.add.reduceat(bads, firsts)
    ends = np.append(firsts[1:], len(starts))
    ginis = np.zeros(len(present))
    for at in np.flatnonzero(all_pairs):
        ginis[at] = gini_of_steps(goods[firsts[at] : ends[at]], bads[firsts[at] : ends[at]])
    cell = present // len(sample.folds)
    pairs = np.bincount(cell, all_pairs, count)
    return np.bincount(cell, all_pairs * ginis, count) / np.where(pairs > 0, pairs, np.nan)


def _ks(goods: Floats, bads: Floats) -> tuple[PerSample, Floats, Floats]:
    all_goods, all_bads = _total(goods), _total(bads)
    goods_share, bads_share = goods.cumsum(-1) / all_goods, bads.cumsum(-1) / all_bads
    widest = np.abs(goods_share - bads_share).argmax(-1, keepdims=True)
    goods_below, bads_below = pick(goods_share, widest), pick(bads_share, widest)
    gap = goods_below - bads_below
    below = np.arange(goods.shape[-1]) <= widest
    sign = np.sign(gap)
    return np.abs(gap[..., 0]), (below - goods_below) * (sign / all_goods), (bads_below - below) * (sign / all_bads)


def _average_precision(goods: Floats, bads: Floats) -> tuple[PerSample, Floats, Floats]:
    flagged = np.maximum(_from_the_top(goods + bads), TINY)
    precision = _from_the_top(bads) / flagged
    all_bads = _total(bads)
    value = column(dot(bads, precision)) / all_bads
    share = bads / flagged
    diluted = (share * precision).cumsum(-1)
    return value[..., 0], -diluted / all_bads, (precision + share.cumsum(-1) - diluted - value) / all_bads


def _from_the_top(weights: Floats) -> Floats:
    return weights[..., ::-1].cumsum(-1)[..., ::-1]


def _total(weights: Floats) -> Floats:
    """A fold that lacks a class has no pairs and so no say, but must not give NaN."""
    total = weights.sum(-1, keepdims=True)
    return total + (total == 0)


def _within_folds(measure: Measure, scores: Scores) -> Statistic:
    sample = scores.sample
    sample.require_both_classes()
    steps = scores.steps_by_fold
    pooled = _pool(measure, scores.tallies_by_fold)

    def influence() -> Floats:
        terms = [
            own.spread(if_good * column(share), if_bad * column(share))
            for own, share, (if_good, if_bad) in zip(steps, pooled.by_fold.shares, pooled.derivatives, strict=True)
        ]
        return sample.weighted(terms[0] if len(terms) == 1 else np.concatenate(terms, axis=-1))

    def reweighted(weights: Floats) -> float:
        return _pool(measure, tally_folds(steps, sample, weights)).value

    return Statistic(pooled.value, influence, reweighted, by_fold=pooled.by_fold, undefined=pooled.undefined)


class _Pooled(NamedTuple):
    value: PerSample
    by_fold: ByFold
    derivatives: list[tuple[Floats, Floats]]
    undefined: Reasons


def _pool(measure: Measure, tallies: list[tuple[Floats, Floats]]) -> _Pooled:
    pairs = np.array([goods.sum(-1) * bads.sum(-1) for goods, bads in tallies])
    undefined = undefined_if(~pairs.any(axis=0), "no fold has both goods and defaults")
    measured = [measure(goods, bads) for goods, bads in tallies]
    shares = pairs / pairs.sum(axis=0)
    values = np.array([each[0] for each in measured]) * (pairs > 0)
    value = plain((shares * values).sum(axis=0))
    return _Pooled(value, ByFold(shares, values), [each[1:] for each in measured], undefined)
