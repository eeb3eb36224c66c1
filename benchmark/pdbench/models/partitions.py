"""A training window that no one process holds: its loans lie in partitions on a cluster's workers.

A partition holds whole obligors, so tallies, counts of obligors, gradients and their variances all add up over
partitions. The process that leads the fit holds the outcomes, and at most one feature or a sample of the loans.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.metrics.disclosure import count_obligors
from pdbench.models.obligors import Obligors
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Feature, Flags, Floats, Ints

Future = Any
"""A result that stays on a worker. Dask works it out again if the worker is lost."""


class Partition(NamedTuple):
    columns: list[Ints]
    sample: DevelopmentSample


@dataclass
class Workers:
    """The workers of a `distributed.Client`, for one fit."""

    client: Any
    sample: DevelopmentSample
    read: Callable[[list[str]], pd.DataFrame]
    """Returns these features of the training window."""
    partitions: int

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Future:
        return self.client.submit(function, *arguments, pure=False, **options)

    def gather(self, function: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        """Return the function of each future, or of each plain argument."""
        return self.client.gather([self.submit(function, each) for each in arguments])

    def by_feature(self, function: Callable[..., tuple[Any, list[Ints]]], features: list[Feature]) -> list[Future]:
        """Call `function(feature, frame, sample)` for each feature. It returns what it learnt, and columns of codes."""
        return [self.submit(partial(_on_feature, function, self.read, each), self._sample) for each in features]

    def by_partition(self, of_features: list[Future]) -> list[Future]:
        """Return those columns cut into partitions, which are dealt evenly to the workers."""
        partitions = []
        for number, worker in zip(range(self.partitions), cycle(sorted(self.client.nthreads()))):
            rows = self.submit(_rows_of, self._sample, number, self.partitions)
            pieces = [self.submit(_piece, each, rows) for each in of_features]
            placed = {"workers": [worker], "allow_other_workers": True}
            partitions.append(self.submit(_partition, pieces, self._sample, rows, **placed))
        return partitions

    @cached_property
    def rows(self) -> list[Ints]:
        return [_rows_of(self.sample, number, self.partitions) for number in range(self.partitions)]

    @cached_property
    def _sample(self) -> Future:
        # Sent inside a task, and not scattered, so that it outlives any worker.
        return self.submit(partial(_itself, self.sample))


class PartitionedColumns(list["PartitionedCells"]):
    """Stands in for an estimator's `Columns`. With `sample`, a scorecard is fitted on it by its usual code."""

    def __init__(self, workers: Workers, partitions: list[Future], count: int) -> None:
        super().__init__(PartitionedCells(self, number) for number in range(count))
        self.workers = workers
        self.partitions = partitions
        self.sample = _PartitionedSample(*(getattr(workers.sample, each.name) for each in fields(DevelopmentSample)))
        self._last_taken: tuple[Ints, Ints] | None = None

    def on_each(self, function: Callable[[list[Ints], DevelopmentSample], Any]) -> list[Any]:
        return self.workers.gather(partial(_unpacked, function), self.partitions)

    def take(self, rows: Ints) -> Ints:
        """Return a few loans' cells, a row a column. Every column asks for the same loans in turn."""
        if self._last_taken is None or not np.array_equal(self._last_taken[0], rows):
            inside = [np.isin(rows, own, kind="table") for own in self.workers.rows]
            places = [np.searchsorted(own, rows[mine]) for own, mine in zip(self.workers.rows, inside, strict=True)]
            taken = [self.workers.submit(_take, *each) for each in zip(self.partitions, places, strict=True)]
            order = np.argsort(np.concatenate([np.flatnonzero(mine) for mine in inside]))
            self._last_taken = rows, np.concatenate(self.workers.client.gather(taken), axis=1)[:, order]
        return self._last_taken[1]


@dataclass(eq=False)
class PartitionedCells:
    """Stands in for one column's array."""

    columns: PartitionedColumns
    number: int

    def __getitem__(self, rows: Ints) -> Ints:
        return self.columns.take(rows)[self.number]

    def __eq__(self, cell: object) -> Flags:  # type: ignore[override]
        flags = np.empty(len(self.columns.sample), bool)
        for rows, own in zip(self.columns.workers.rows, self._on_each(partial(_equal, cell)), strict=True):
            flags[rows] = own
        return flags

    def summed(self, function: Callable[[Ints, DevelopmentSample], Any]) -> Any:
        return sum(self._on_each(function))

    def _on_each(self, function: Callable[[Ints, DevelopmentSample], Any]) -> list[Any]:
        return self.columns.on_each(partial(_on_column, function, self.number))


def summed(function: Callable[[Any, DevelopmentSample], Floats], columns: Any, sample: DevelopmentSample) -> Floats:
    """Return `function(columns, sample)`, which must add up over obligors, wherever the columns are."""
    if isinstance(columns, PartitionedColumns):
        return np.sum(columns.on_each(function), axis=0)
    return function(columns, sample)


class _PartitionedSample(DevelopmentSample):
    def tally(self, cells: Any, size: int, weighted: bool = True) -> Floats:
        if isinstance(cells, PartitionedCells):
            return cells.summed(partial(_tally, size, weighted))
        return super().tally(cells, size, weighted)

    @cached_property
    def obligors(self) -> Obligors:
        return _PartitionedObligors(self.obligor)


class _PartitionedObligors(Obligors):
    def shared_out(self, cells: Any, size: int) -> Ints:
        if isinstance(cells, PartitionedCells):
            return cells.summed(partial(_shared_out, size))
        return super().shared_out(cells, size)

    def thin(self, cells: Any, group_of_cell: Ints) -> Flags:
        if not isinstance(cells, PartitionedCells):
            return super().thin(cells, group_of_cell)
        counts = cells.summed(partial(_obligors_by_group, group_of_cell))
        return (counts > 0) & (counts < FEWEST_OBLIGORS)


# What the workers run.


def _itself(sample: DevelopmentSample) -> DevelopmentSample:
    return sample


def _on_feature(
    function: Callable[..., Any], read: Callable[..., pd.DataFrame], feature: Feature, sample: DevelopmentSample
) -> Any:
    return function(feature, read([feature.name]), sample)


def _rows_of(sample: DevelopmentSample, number: int, partitions: int) -> Ints:
    if sample.obligor is None:
        return np.arange(number, len(sample), partitions)
    return np.flatnonzero(sample.obligor % partitions == number)


def _piece(of_feature: tuple[Any, list[Ints]], rows: Ints) -> list[Ints]:
    return [column[rows] for column in of_feature[1]]


def _partition(pieces: list[list[Ints]], whole: DevelopmentSample, rows: Ints) -> Partition:
    sample = whole.take(rows)
    # Both depend on the whole window, so a partition must not work them out from its own loans.
    vars(sample)["weights"] = None if whole.weights is None else whole.weights[rows]
    if whole.obligor is not None:
        chosen = np.zeros(len(whole), bool)
        chosen[whole.obligors.one_row_each] = True
        vars(sample.obligors)["one_row_each"] = np.flatnonzero(chosen[rows])
    return Partition([column for piece in pieces for column in piece], sample)


def _unpacked(function: Callable[..., Any], partition: Partition) -> Any:
    return function(*partition)


def _on_column(function: Callable[..., Any], number: int, columns: list[Ints], sample: DevelopmentSample) -> Any:
    return function(columns[number], sample)


def _take(partition: Partition, places: Ints) -> Ints:
    return np.array([column[places] for column in partition.columns])


def _equal(cell: object, cells: Ints, sample: DevelopmentSample) -> Flags:
    return cells == cell


def _tally(size: int, weighted: bool, cells: Ints, sample: DevelopmentSample) -> Floats:
    return sample.tally(cells, size, weighted)


def _shared_out(size: int, cells: Ints, sample: DevelopmentSample) -> Ints:
    return sample.obligors.shared_out(cells, size)


def _obligors_by_group(group_of_cell: Ints, cells: Ints, sample: DevelopmentSample) -> Ints:
    return count_obligors(group_of_cell[cells], int(group_of_cell.max()) + 1, sample.obligor)
