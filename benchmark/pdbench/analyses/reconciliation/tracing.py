"""Trace mismatches to their causes, one group of loans at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.analyses.reconciliation.groups import NEARLY_ALL, Dimension, Group, GroupSearch
from pdbench.analyses.unit import Review
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import MISSING_LEVEL, SAS_NAMES, Feature, Flags, Floats, Ints, Loans
from pdbench.schema.replicas import Replica

MOST_ROUNDS = 12
OPENINGS = 3
LEAST_EVIDENCE = 30.0
FEWEST_LOANS = 3
COMMON_GAP = 0.1  # of the mismatches
LEAST_SLACK = 0.01  # points
SLACK_OF_PDS = 0.5  # points


class Cause(NamedTuple):
    group: Group
    explained: Ints
    gap: float
    is_constant: bool
    """Whether the gap is the same number of points for most of the group's mismatches."""
    overwritten_by: str | None = None
    """`cap`, `floor` or `code`, where the group is told by the output and by no condition."""


def trace(replica: Replica, dimensions: list[Dimension]) -> list[Cause]:
    """Return the simplest account. The commonest gap may be the sum of two errors, so others are tried first too."""
    complexity = partial(_complexity, replica)
    best = _account(replica, dimensions, additive=replica.point_gaps is not None)
    if replica.point_gaps is not None and len(best) > 1:
        others = (_account(replica, dimensions, additive=True, passed_over=each) for each in range(1, OPENINGS))
        best = min(best, *others, key=complexity)
        # A fault that overwrites the score gives a gap for each combination of bins, and none of those is its cause.
        if any(len(_features(cause.group)) > 1 for cause in best):
            plain = _account(replica, dimensions, additive=False)
            return min(best, plain, key=complexity) if len(plain) < len(best) else best
    return best


def _features(group: Group) -> set[str]:
    return {each.dimension.name for each in group.conditions if each.dimension.role != "date"}


def _complexity(replica: Replica, causes: list[Cause]) -> tuple[int, int]:
    """An account that traces more loans is better, and then one with fewer causes and conditions."""
    untraced = int(untraced_by(causes, replica).sum())
    return untraced // FEWEST_OBLIGORS, sum(1 + len(cause.group.conditions) for cause in causes)


def untraced_by(causes: list[Cause], replica: Replica) -> Flags:
    untraced = replica.mismatched.copy()
    for cause in causes:
        untraced[cause.explained] = False
    return untraced


def _account(replica: Replica, dimensions: list[Dimension], *, additive: bool, passed_over: int = 0) -> list[Cause]:
    """Points add up, so each error that is found is taken off the gaps, and a loan's second error then shows.

    The search opens with the commonest gap but for that many.
    """
    gaps = np.array(replica.gaps if replica.point_gaps is None else replica.point_gaps)
    slack = _slack(replica)
    unexplained = replica.mismatched.copy()
    in_play = replica.compared.copy()
    causes = []
    for _ in range(MOST_ROUNDS):
        if np.count_nonzero(unexplained) < FEWEST_LOANS:
            break
        sought = _commonest_gap(gaps, unexplained, slack, passed_over) if additive else unexplained.copy()
        passed_over = 0
        group = GroupSearch(dimensions, np.flatnonzero(in_play), sought, ~unexplained).best()
        hits = group.rows[sought[group.rows]]
        if group.evidence < LEAST_EVIDENCE or len(hits) < FEWEST_LOANS:
            in_play &= ~sought
            unexplained &= ~sought
            continue
        gap = float(np.median(gaps[hits]))
        wrong = group.rows[unexplained[group.rows]]
        is_constant = additive and np.mean(np.abs(gaps[hits] - gap) <= slack) > 0.5
        explained = wrong if len(wrong) >= NEARLY_ALL * len(group.rows) else hits
        causes.append(Cause(group, explained, gap, bool(is_constant)))
        gaps[explained] -= gap
        unexplained[explained] = is_constant & (np.abs(gaps[explained]) > slack)
        in_play[explained] = is_constant
    return causes


def _slack(replica: Replica) -> float:
    """Return how far apart two gaps of one error may be. The loans that reconcile show how much production rounds."""
    if replica.unit != "points":
        return SLACK_OF_PDS
    rounding = np.abs(replica.gaps[replica.compared & ~replica.mismatched])
    return max(replica.tolerance + float(rounding.max() if len(rounding) else replica.tolerance), LEAST_SLACK)


def _commonest_gap(gaps: Floats, unexplained: Flags, slack: float, passed_over: int = 0) -> Flags:
    """Return the mismatches that share the commonest gap or, if none is common, all of them."""
    ordered = np.sort(gaps[unexplained])
    ends = np.searchsorted(ordered, ordered + slack, side="right")
    first = int((ends - np.arange(len(ordered))).argmax())
    if ends[first] - first < max(COMMON_GAP * len(ordered), FEWEST_LOANS):
        return unexplained.copy()
    commonest = unexplained & (gaps >= ordered[first]) & (gaps <= ordered[ends[first] - 1])
    rest = unexplained & ~commonest
    return _commonest_gap(gaps, rest, slack, passed_over - 1) if passed_over and rest.any() else commonest


def dimensions_of(review: Review, loans: Loans, replica: Replica, features: list[str]) -> list[Dimension]:
    """Return every way to divide the loans. Of two that explain as much, the earlier is blamed."""
    dimensions = [each for name in features for each in _of_feature(review, loans, replica, name)]
    if loans.date is not None:
        dimensions.append(Dimension("date", "date", partial(_in_order, loans.date.astype("M8[D]"))))
    for name in review.config.data.segments:
        if name not in features:
            dimensions.append(Dimension(name, "segment", partial(_by_level, loans.segments[name])))
    return dimensions


def _of_feature(review: Review, loans: Loans, replica: Replica, name: str) -> Iterator[Dimension]:
    feature = review.features.described[name]

    def column() -> pd.Series:
        return review.features.window(slice(0, len(loans)), [name])[name]

    bins = None
    if binned := replica.bins.get(name):
        yield (bins := Dimension(name, "bin", lambda: (binned.of_loans, binned.labels)))
    if feature.kind == "categorical":
        yield Dimension(name, "level", lambda: _by_level(column().array), bins)
    else:
        yield Dimension(name, "level", lambda: _by_code(feature, column().to_numpy()), bins)
        yield Dimension(name, "amount", lambda: _by_amount(feature, column().to_numpy()), bins)


def _in_order(values: Any) -> tuple[Ints, Any]:
    distinct, codes = np.unique(values, return_inverse=True)
    return codes.astype(np.int32), distinct


def _by_level(levels: Any) -> tuple[Ints, list[str]]:
    return levels.codes.astype(np.int32) + 1, [MISSING_LEVEL, *levels.categories]


def _by_code(feature: Feature, values: Floats) -> tuple[Ints, list[str]]:
    """Set blanks and each special code apart. Amounts get -1."""
    codes = np.select(
        [np.isnan(values), *(values == code for code in feature.special)], [*range(len(feature.special) + 1)], -1
    )
    return codes.astype(np.int32), [MISSING_LEVEL, *map(written, feature.special)]


def written(value: float | str) -> str:
    return value if isinstance(value, str) else SAS_NAMES.get(value) or f"{value:.15g}"


def _by_amount(feature: Feature, values: Floats) -> tuple[Ints, Floats]:
    ordinary = ~np.isnan(values) & ~np.isin(values, feature.special)
    codes = np.full(len(values), -1, np.int32)
    codes[ordinary], distinct = _in_order(values[ordinary])
    return codes, distinct
