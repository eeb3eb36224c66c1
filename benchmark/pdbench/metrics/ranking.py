"""How well scores order loans. Over several folds, each metric is the folds' mean weighted by good-bad pairs."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from pdbench.metrics.sample import Floats, Ints, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import ByFold, Statistic, difference

# From the goods and bads on each step: the value, and its derivatives for a good and for a bad on each step.
Measure = Callable[[Floats, Floats], tuple[float, Floats, Floats]]


def gini(scores: Scores) -> Statistic:
    return _within_folds(_gini_and_placements, scores)._replace(range="signed fraction")


def ks(scores: Scores) -> Statistic:
    statistic = _within_folds(_ks, scores)

    def bias(error: float) -> float:
        """A maximum is drawn to lucky gaps. This is Chernoff's limit for the peak of two normal distributions."""
        below = min((1 + statistic.value) / 2, 0.999)
        noise = error * math.sqrt(len(scores.sample.folds) / (below * (1 - below)))
        half_apart = float(ndtri(below))
        curvature = 2 * half_apart * math.sqrt(2 * math.pi) * math.exp(half_apart**2 / 2)
        return noise * min(1.0, (noise / max(curvature, 1e-9)) ** (1 / 3))

    return statistic._replace(range="fraction", bias=bias)


def pr_auc(scores: Scores) -> Statistic:
    statistic = _within_folds(_average_precision, scores)

    def bias(_: float) -> float:
        """The few goods with the highest scores are often missed, above all when goods are sampled. Add half of one."""
        half_a_good = scores.sample.good_obligor_weight / 2

        def with_it(goods: Floats, bads: Floats) -> tuple[float, Floats, Floats]:
            return _average_precision(np.append(goods[:-1], goods[-1] + half_a_good), bads)

        return statistic.value - _within_folds(with_it, scores).value

    return statistic._replace(range="fraction", bias=bias)


def gini_difference(scores: Scores, baseline: Scores) -> Statistic:
    return difference(gini(scores), gini(baseline))


def gini_of_steps(goods: Floats, bads: Floats) -> float:
    """Return the Gini from the weight of goods and of defaults on each step of a score, safest first."""
    return _gini_and_placements(goods, bads)[0]


def _gini_and_placements(goods: Floats, bads: Floats) -> tuple[float, Floats, Floats]:
    """DeLong's placements: the share of the other class that a loan is rightly ordered against."""
    all_goods, all_bads = goods.sum(), bads.sum()
    goods_below = (goods.cumsum() - goods / 2) / all_goods
    bads_above = 1 - (bads.cumsum() - bads / 2) / all_bads
    auc = float(bads @ goods_below / all_bads)
    return 2 * auc - 1, (bads_above - auc) * (2 / all_goods), (goods_below - auc) * (2 / all_bads)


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


def _ks(goods: Floats, bads: Floats) -> tuple[float, Floats, Floats]:
    all_goods, all_bads = goods.sum(), bads.sum()
    goods_share, bads_share = goods.cumsum() / all_goods, bads.cumsum() / all_bads
    widest = np.abs(goods_share - bads_share).argmax()
    gap = float(goods_share[widest] - bads_share[widest])
    below = np.arange(len(goods)) <= widest
    sign = np.sign(gap)
    return (
        abs(gap),
        (below - goods_share[widest]) * (sign / all_goods),
        (bads_share[widest] - below) * (sign / all_bads),
    )


def _average_precision(goods: Floats, bads: Floats) -> tuple[float, Floats, Floats]:
    flagged = np.maximum((goods + bads)[::-1].cumsum()[::-1], 1e-300)
    precision = bads[::-1].cumsum()[::-1] / flagged
    all_bads = bads.sum()
    value = float(bads @ precision / all_bads)
    share = bads / flagged
    diluted = (share * precision).cumsum()
    return value, -diluted / all_bads, (precision + share.cumsum() - diluted - value) / all_bads


def _within_folds(measure: Measure, scores: Scores) -> Statistic:
    sample = scores.sample
    sample.require_both_classes()

    def pool(weights: Floats) -> tuple[float, Callable[[], Floats], ByFold]:
        pairs, values = np.zeros((2, len(sample.folds)))
        derivatives = []
        for fold, (rows, steps) in enumerate(scores.steps_by_fold):
            goods, bads = steps.tally(weights[rows])
            pairs[fold] = goods.sum() * bads.sum()
            if pairs[fold]:
                values[fold], if_good, if_bad = measure(goods, bads)
                derivatives.append((fold, rows, steps, if_good, if_bad))
        if not pairs.any():
            raise Undefined("no fold has both goods and defaults")
        shares = pairs / pairs.sum()

        def influence() -> Floats:
            terms = np.zeros(sample.n)
            for fold, rows, steps, if_good, if_bad in derivatives:
                terms[rows] = steps.spread(if_good * shares[fold], if_bad * shares[fold])
            terms *= weights
            return terms

        return float(shares @ values), influence, ByFold(shares, values)

    value, influence, by_fold = pool(sample.weights)
    return Statistic(value, influence, lambda weights: pool(weights)[0], by_fold=by_fold)
