"""Optimal binning: join a feature's cells into the bins that best tell goods from bads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.config.params import checked
from pdbench.models.grid import Grid, as_text, describe
from pdbench.models.points.labels import join_levels
from pdbench.models.sample import DevelopmentSample
from pdbench.models.scorecard.partition import PHASES, best_partition
from pdbench.models.scorecard.spec import ScorecardParams, Trend
from pdbench.models.tallies import default_rates, level_credibility, rank_levels, shrink_levels, weight_of_evidence
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Feature, Floats, Ints
from pdbench.support.errors import InputError

CELLS = 64
TURN_COST = 20.0  # chi-squared that a peak or valley must add to the best monotone bins
THIN_SHARE = 0.02
THIN_COST = 4.0  # chi-squared that a bin with a smaller share of the loans must add


@dataclass(frozen=True)
class Rules:
    """The constraints on one feature's bins. `ScorecardParams` describes them."""

    max_bins: int
    min_bin_share: float
    shrinkage: float = 0.0
    trend: str = "auto"
    discreet: bool = True
    """Whether to learn nothing from a bin of fewer than `FEWEST_OBLIGORS`, as a model that is published must."""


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
    overlap: tuple[float, ...] | float = 0.0
    """What was taken off each bin's WOE because other features have a bin of the same loans. IV ignores it."""
    withheld: tuple[int, ...] = ()
    """Bins of too few obligors to show. They have average risk, and their loans are counted in the largest bin."""

    @cached_property
    def woe_of_cell(self) -> Floats:
        return np.take(self.woe, self.bin_of_cell)

    @property
    def iv(self) -> float:
        """Return the information value: the sum over bins of WOE times the share of goods less the share of bads."""
        return float(self._ivs().sum())

    def transform(self, values: Any) -> Floats:
        """Return each value's WOE, exactly as the table has it."""
        return self.woe_of_cell.take(self.grid.cells(pd.Series(values)))

    def less_overlap(self, cell: int, amount: float) -> Self:
        """Return a copy with this much taken off the WOE of the cell's bin."""
        taken = amount * (np.arange(len(self.woe)) == self.bin_of_cell[cell])
        return replace(self, woe=tuple((self.woe - taken).tolist()), overlap=tuple((taken + self.overlap).tolist()))

    def table(self) -> pd.DataFrame:
        """Return a row a bin. `n` and `n_defaults` count rows; the other columns respect weights."""
        return pd.DataFrame(self.records())

    def records(self) -> Iterator[dict[str, Any]]:
        total = sum(self.goods) + sum(self.bads)
        overlap = np.broadcast_to(self.overlap, len(self.woe))
        for number, (iv, cells) in enumerate(zip(self._ivs().tolist(), self.cells_of_bins(), strict=True)):
            weight = self.goods[number] + self.bads[number]
            shown = number not in self.withheld
            label = self.label(cells)
            yield {
                "feature": self.grid.name,
                "bin": "(rare or unseen)" if cells == [self.grid.unseen] and weight else label,
                "kind": self.grid.kind(cells[0]),
                "n": self.n[number] if shown else np.nan,
                "n_defaults": self.n_defaults[number] if shown else np.nan,
                "share": weight / total if shown else np.nan,
                "default_rate": self.bads[number] / weight if weight else np.nan,
                "woe": self.woe[number],
                "overlap": overlap[number],
                "iv": iv,
            }

    def cells_of_bins(self) -> list[list[int]]:
        return [np.flatnonzero(np.equal(self.bin_of_cell, number)).tolist() for number in range(len(self.woe))]

    def label(self, cells: list[int], separator: str = ", ") -> str:
        """Name a bin's cells in full, so that the table can be read back as a table of points."""
        if self.grid.levels and cells[0] < self.grid.missing:
            return join_levels((self.grid.levels[cell] for cell in cells), separator)
        return self.grid.label(cells)

    def _ivs(self) -> Floats:
        tally = np.array([self.goods, self.bads])
        return _information(tally, tally.sum(axis=1), np.add(self.woe, self.overlap))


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
    checked(ScorecardParams, {"max_bins": max_bins, "min_bin_share": min_bin_share, "trend": trend})
    column = pd.Series(values, copy=False)
    name = "x" if column.name is None else str(column.name)
    (feature,) = describe(column.to_frame(name), [name] if categorical else [], {name: special_values})
    sample = DevelopmentSample.of(len(column), defaulted, weights)
    grid = Grid.fit(feature, column, CELLS, min_bin_share)
    return fit_bins(grid, grid.cells(column), sample, Rules(max_bins, min_bin_share, trend=trend, discreet=False))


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


def fit_bins(
    grid: Grid, cells: Ints, sample: DevelopmentSample, rules: Rules, fixed: Sequence[Any] | None = None
) -> Bins:
    weights = sample.tally(cells, grid.unseen + 1)
    counts = weights if sample.weights is None else sample.tally(cells, grid.unseen + 1, weighted=False)
    evidence = weights.copy()
    credibility = np.zeros(0)
    ordinary = evidence[:, : grid.missing]
    if grid.levels and fixed is None:
        credibility = level_credibility(ordinary) if rules.shrinkage else np.ones(grid.missing)
        ordinary[:] = shrink_levels(ordinary, credibility)
    obligors = sample.obligors.shared_out(cells, grid.unseen + 1)[: grid.missing]
    groups, trend = _group(grid, ordinary, obligors, sample.totals, rules, fixed)
    bin_of_cell = np.r_[groups, groups.max(initial=-1) + 1 + np.arange(grid.unseen + 1 - grid.missing)]
    if grid.levels is None:
        bin_of_cell[grid.unseen] = bin_of_cell[grid.missing]  # a new SAS missing code is a missing value
    counted_in = bin_of_cell
    withheld = np.zeros(0, int)
    if rules.discreet:
        withheld = np.flatnonzero(sample.obligors.thin(cells, bin_of_cell))
        # Left out of the table, these loans could be found by taking the other bins from the window's totals.
        loans = np.bincount(bin_of_cell, counts.sum(axis=0))
        loans[withheld] = 0
        counted_in = np.where(np.isin(bin_of_cell, withheld), loans.argmax(), bin_of_cell)
    size = bin_of_cell.max() + 1
    weights, counts, evidence = (_add_up(counted_in, each, size) for each in (weights, counts, evidence))
    return Bins(
        grid=grid,
        bin_of_cell=tuple(bin_of_cell.tolist()),
        trend=trend,
        woe=tuple(weight_of_evidence(evidence, sample.totals, rules.shrinkage).tolist()),
        goods=tuple(weights[0].tolist()),
        bads=tuple(weights[1].tolist()),
        n=tuple(map(int, counts.sum(axis=0))),
        n_defaults=tuple(map(int, counts[1])),
        freedom=_freedom(weights, groups, credibility, rules.shrinkage),
        withheld=tuple(withheld.tolist()),
    )


def _freedom(tally: Floats, groups: Ints, credibility: Floats, shrinkage: float) -> float:
    """Count one number a bin, or for a bin of levels the sum of their `credibility`, less what is shrunk away."""
    levels = np.bincount(groups[: len(credibility)], credibility)
    shares = tally.sum(axis=0) / tally.sum()
    defaults = shares * tally.sum(axis=1).min()
    numbers = np.r_[levels, np.ones(len(shares) - len(levels))]
    return float(numbers @ ((1 - shares) * defaults / (defaults + shrinkage + 1e-12)))


def _add_up(groups: Ints, tally: Floats, size: int = 0) -> Floats:
    return np.array([np.bincount(groups, row, size) for row in tally])


def _group(
    grid: Grid, tally: Floats, obligors: Ints, totals: Floats, rules: Rules, fixed: Sequence[Any] | None
) -> tuple[Ints, str]:
    """Return the bin of each interval or level, and the trend."""
    if grid.levels is None:
        return _join(tally, obligors, totals, rules) if fixed is None else (np.arange(grid.missing), "fixed")
    if fixed is not None:
        listed = {as_text(level): number for number, group in enumerate(fixed) for level in group}
        return np.unique([listed.get(level, len(fixed)) for level in grid.levels], return_inverse=True)[1], "fixed"
    if not grid.levels:
        return np.zeros(0, int), "flat"
    ranks = rank_levels(tally, CELLS)
    of_rank, _ = _join(_add_up(ranks, tally), np.bincount(ranks, obligors), totals, replace(rules, trend="increasing"))
    return of_rank[ranks], "grouped"


def _information(tally: Floats, totals: Floats, woe: Floats) -> Floats:
    return (tally[0] / totals[0] - tally[1] / totals[1]) * woe


def _chi_squared(tally: Floats, totals: Floats, woe: Floats) -> Floats:
    """Return each bin's part of the likelihood-ratio statistic.

    IV grows without limit as a bin's defaults near zero, so it cuts out bins that are safe by luck.
    """
    rate = totals[1] / totals.sum()
    return 2 * (tally[0] * woe - tally.sum(axis=0) * np.log(rate + (1 - rate) * np.exp(woe)))


def _join(tally: Floats, obligors: Ints, totals: Floats, rules: Rules) -> tuple[Ints, str]:
    before = np.c_[np.zeros(2), np.cumsum(tally, axis=1)]
    spans = np.maximum(before[:, None, :] - before[:, :, None], 0)
    woe = weight_of_evidence(spans, totals, rules.shrinkage)
    shares = spans.sum(axis=0) / totals.sum() * (1 + 1e-9)
    as_iv = (1 / totals).sum()  # of a chi-squared of one
    if rules.shrinkage:
        gain = as_iv * (_chi_squared(spans, totals, woe) - THIN_COST * (shares < THIN_SHARE))
    else:
        gain = _information(spans, totals, woe)
    gain[shares < rules.min_bin_share] = -np.inf
    if rules.discreet:
        so_far = np.r_[0, np.cumsum(obligors)]
        gain[so_far - so_far[:, None] < FEWEST_OBLIGORS] = -np.inf
    turns = dict.fromkeys(("peak", "valley"), TURN_COST * as_iv)
    monotone = dict.fromkeys(("increasing", "decreasing"), 0.0)
    trends = {rules.trend: 0.0} if rules.trend in PHASES else monotone | (turns if rules.trend == "auto" else {})
    while True:
        starts, trend = best_partition(gain, -woe.round(10), rules.max_bins, trends)
        ends = [*starts[1:], tally.shape[1]]
        # Shrinking can swap two neighbours' order. Forbid the thinner, so that observed rates follow the trend too.
        chosen = spans[:, starts, ends]
        swapped = np.flatnonzero(np.diff(default_rates(chosen)) * np.diff(woe[starts, ends]) > 1e-12)
        if not len(swapped):
            break
        thinner = swapped[0] + chosen[:, swapped[0] : swapped[0] + 2].sum(axis=0).argmin()
        gain[starts[thinner], ends[thinner]] = -np.inf
    return np.searchsorted(starts, np.arange(tally.shape[1]), side="right") - 1, trend if len(starts) > 1 else "flat"
