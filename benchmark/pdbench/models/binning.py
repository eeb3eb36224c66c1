"""Optimal binning: join a feature's cells into the bins of highest information value."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config.params import ScorecardParams, Trend
from pdbench.errors import InputError
from pdbench.loans import Feature, Floats, Ints
from pdbench.models.grid import Grid, as_text, describe
from pdbench.models.partition import PHASES, best_partition
from pdbench.models.sample import Sample

CELLS = 64
ONE_CLASS_SHRINKAGE = 0.5
TURN_COST = 12.0  # chi-squared that a peak or valley must add to the best monotone bins


@dataclass(frozen=True)
class Rules:
    """The constraints on one feature's bins. `ScorecardParams` describes them."""

    max_bins: int
    min_bin_share: float
    shrinkage: float = 0.0
    trend: str = "auto"


@dataclass(frozen=True)
class Bins:
    """A binned feature. WOE is ln(share of goods / share of bads), so higher is safer."""

    grid: Grid
    bin_of_cell: tuple[int, ...]
    trend: str
    woe: tuple[float, ...]
    goods: tuple[float, ...]
    bads: tuple[float, ...]
    """Each bin's effective weight of goods and of bads."""
    n: tuple[int, ...]
    n_defaults: tuple[int, ...]
    freedom: float
    """About how many free numbers were fitted to the outcomes."""

    @property
    def woe_of_cell(self) -> Floats:
        return np.take(self.woe, self.bin_of_cell)

    @property
    def iv(self) -> float:
        """Return the information value: the sum over bins of WOE times the share of goods less the share of bads."""
        return float(self._ivs().sum())

    def transform(self, values: Any) -> Floats:
        """Return each value's WOE, exactly as the table has it."""
        return self.woe_of_cell.take(self.grid.cells(pd.Series(values)))

    def table(self) -> pd.DataFrame:
        """Return a row a bin. `n` and `n_defaults` count rows; the other columns respect weights."""
        return pd.DataFrame(self.records())

    def records(self) -> Iterator[dict[str, Any]]:
        total = sum(self.goods) + sum(self.bads)
        for number, iv in enumerate(self._ivs().tolist()):
            cells = np.flatnonzero(np.equal(self.bin_of_cell, number)).tolist()
            weight = self.goods[number] + self.bads[number]
            yield {
                "feature": self.grid.name,
                "bin": self.grid.label(cells),
                "kind": self.grid.kind(cells[0]),
                "n": self.n[number],
                "n_defaults": self.n_defaults[number],
                "share": weight / total,
                "default_rate": self.bads[number] / weight if weight else np.nan,
                "woe": self.woe[number],
                "iv": iv,
            }

    def _ivs(self) -> Floats:
        return (np.divide(self.goods, sum(self.goods)) - np.divide(self.bads, sum(self.bads))) * self.woe


def bin_feature(
    values: Any,
    defaulted: Any,
    *,
    weights: Any = None,
    max_bins: int = 8,
    min_bin_share: float = 0.05,
    trend: Trend = "auto",
    special_values: Iterable[float] = (),
    categorical: bool = False,
) -> Bins:
    """Return the bins of highest information value, unshrunk. `trend` is that of the default rate.

    Missing values and each special value get a bin of their own, beyond `max_bins`.

    >>> bins = bin_feature([1, 1, 1, 1, 2, 2, 2, 2], [0, 0, 0, 1, 0, 1, 1, 1])
    >>> bins.table().bin.tolist(), round(bins.iv, 4)
    (['(-inf, 1.5)', '[1.5, inf)', '(missing)'], 1.0986)
    """
    ScorecardParams(max_bins=max_bins, min_bin_share=min_bin_share, trend=trend)
    column = pd.Series(values, copy=False)
    name = "x" if column.name is None else str(column.name)
    (feature,) = describe(column.to_frame(name), [name] * categorical, {name: special_values})
    grid, sample = Grid.fit(feature, column, CELLS), Sample.of(len(column), defaulted, weights)
    return fit_bins(grid, grid.cells(column), sample, Rules(max_bins, min_bin_share, trend=trend))


def fixed_grid(feature: Feature, column: pd.Series, fixed: Sequence[Any]) -> Grid:
    """Return the grid of a feature whose edges, or groups of levels, the user gave."""
    grid = Grid.fit(feature, column, 1)
    if grid.levels is None:
        return replace(grid, edges=tuple(map(float, fixed)))
    listed = {as_text(level) for group in fixed for level in group}
    if listed.isdisjoint(grid.levels):
        problem = f"none of these levels is in the training data, which has {', '.join(grid.levels[:10])}."
        raise InputError(problem, ("params", "bins", feature.name))
    return replace(grid, levels=tuple(sorted({*grid.levels, *listed} - set(map(as_text, grid.special)))))


def fit_bins(grid: Grid, cells: Ints, sample: Sample, rules: Rules, fixed: Sequence[Any] | None = None) -> Bins:
    size = grid.unseen + 1
    weights = sample.tally(cells, size)
    counts = weights if sample.weights is None else sample.tally(cells, size, weighted=False)
    evidence = weights.copy()
    ordinary = evidence[:, : grid.missing]
    levels_freedom = 0.0
    if not grid.missing:
        groups, trend = np.zeros(0, int), "none"
    elif fixed is not None:
        groups, trend = _fixed_groups(grid, fixed), "fixed"
    elif grid.levels is None:
        groups, trend = _join(ordinary, sample.totals, rules)
    else:
        credibility = level_credibility(ordinary) if rules.shrinkage else ordinary.any(axis=0)
        ordinary[:], levels_freedom = shrink_levels(ordinary, credibility), float(credibility.sum())
        groups, trend = _join_levels(ordinary, sample.totals, rules), "grouped"
    bin_of_cell = np.r_[groups, groups.max(initial=-1) + 1 + np.arange(size - grid.missing)]
    if grid.levels is None:
        bin_of_cell[grid.unseen] = bin_of_cell[grid.missing]  # a new SAS missing code is a missing value
    weights, counts, evidence = (_add_up(bin_of_cell, each) for each in (weights, counts, evidence))
    woe = weight_of_evidence(evidence, sample.totals, rules.shrinkage)
    columns = (woe, *weights, counts.sum(axis=0).astype(int), counts[1].astype(int))
    freedom = max(levels_freedom, np.count_nonzero(weights.any(axis=0))) - 1
    return Bins(grid, tuple(bin_of_cell.tolist()), trend, *(tuple(each.tolist()) for each in columns), float(freedom))


def weight_of_evidence(tally: Floats, totals: Floats, shrinkage: float) -> Floats:
    """Return WOE after adding to each bin `shrinkage` defaults and the goods that go with them on average.

    A bin with one class gets at least half a default that way, so WOE is finite; an empty bin's is 0.
    """
    added = np.where(tally.min(axis=0) > 1e-9, shrinkage, max(shrinkage, ONE_CLASS_SHRINKAGE)) / totals.min()
    return np.log((tally[0] / totals[0] + added) / (tally[1] / totals[1] + added))


def level_credibility(tally: Floats) -> Floats:
    """Return the share of each level's distance from the mean default rate that is likely not to be noise.

    This is the beta-binomial estimate, with the spread of the levels' true rates found by moments.
    """
    loans, levels = tally.sum(axis=0), np.count_nonzero(tally.any(axis=0))
    if levels < 2 or not tally.any(axis=1).all():
        return np.zeros(len(loans))
    total, mean = loans.sum(), tally[1].sum() / loans.sum()
    chi_squared = (loans * (default_rates(tally) - mean) ** 2).sum() / (mean * (1 - mean))
    spread = max(chi_squared - (levels - 1), 0) / (total - (loans**2).sum() / total)
    return loans * spread / (1 + loans * spread)


def shrink_levels(tally: Floats, credibility: Floats) -> Floats:
    """Return the goods and bads that each level would have at its shrunk default rate."""
    loans = tally.sum(axis=0)
    return credibility * tally + (1 - credibility) * np.outer(tally.sum(axis=1) / (loans.sum() or 1), loans)


def rank_levels(tally: Floats, most: int) -> Ints:
    """Return each level's rank by default rate. Past `most` levels, neighbours share a rank."""
    rates, loans = default_rates(tally).round(12), tally.sum(axis=0)
    ranks = np.unique(rates, return_inverse=True)[1]
    if ranks.max(initial=0) < most:
        return ranks
    of_rank = np.bincount(ranks, loans)
    middles = (np.cumsum(of_rank) - of_rank / 2) / loans.sum()
    return np.unique(np.minimum(middles * most, most - 1).astype(int), return_inverse=True)[1][ranks]


def default_rates(tally: Floats) -> Floats:
    """Return each cell's default rate, and the overall rate for an empty one."""
    loans = tally.sum(axis=0)
    return np.divide(tally[1], loans, out=np.full(len(loans), tally[1].sum() / (loans.sum() or 1)), where=loans > 0)


def _add_up(groups: Ints, tally: Floats) -> Floats:
    return np.array([np.bincount(groups, row) for row in tally])


def _fixed_groups(grid: Grid, fixed: Sequence[Any]) -> Ints:
    """Levels that the user did not list share one more bin."""
    if grid.levels is None:
        return np.arange(grid.missing)
    listed = {as_text(level): number for number, group in enumerate(fixed) for level in group}
    return np.unique([listed.get(level, len(fixed)) for level in grid.levels], return_inverse=True)[1]


def _join_levels(tally: Floats, totals: Floats, rules: Rules) -> Ints:
    ranks = rank_levels(tally, CELLS)
    return _join(_add_up(ranks, tally), totals, replace(rules, trend="increasing"))[0][ranks]


def _join(tally: Floats, totals: Floats, rules: Rules) -> tuple[Ints, str]:
    """Return each cell's bin, and the trend."""
    before = np.c_[np.zeros(2), np.cumsum(tally, axis=1)]
    spans = np.maximum(before[:, None, :] - before[:, :, None], 0)
    woe = weight_of_evidence(spans, totals, rules.shrinkage)
    gain = (spans[0] / totals[0] - spans[1] / totals[1]) * woe
    gain[spans.sum(axis=0) < rules.min_bin_share * totals.sum() * (1 - 1e-9)] = -np.inf
    turns = dict.fromkeys(("peak", "valley"), TURN_COST * (1 / totals).sum())  # chi-squared as IV
    monotone = dict.fromkeys(("increasing", "decreasing"), 0.0)
    trends = {rules.trend: 0.0} if rules.trend in PHASES else monotone | (turns if rules.trend == "auto" else {})
    starts, trend = best_partition(gain, -woe.round(10), rules.max_bins, trends)
    return np.searchsorted(starts, np.arange(tally.shape[1]), side="right") - 1, trend if len(starts) > 1 else "flat"
