"""A study's long tables, indexed once so that the sections can read single numbers cheaply."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.catalogue import METRICS
from pdbench.evidence import ALL, COHORT, POOLED, MetricRow, segment_names
from pdbench.reporting.document import Cell, Series
from pdbench.results import KEYS, Results


class Where(NamedTuple):
    """A slice of the test loans."""

    fold: str = POOLED
    segment_by: str = ALL
    segment: str = ALL


WHOLE = Where()


def records(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Yield each row as plain Python values, with None for what is missing."""
    return zip(*(column.to_numpy(object, na_value=None).tolist() for _, column in table.items()), strict=True)


class Lookup:
    def __init__(self, results: Results, whole_only: bool = False) -> None:
        self.manifest, self.verdict, self.tables = results.manifest, results.verdict, results.tables
        self.config = self.manifest["config"]
        self.described = {model["name"]: model for model in self.manifest["models"]}
        self.models = list(self.described)
        self.champion, self.rivals = self.models[0], self.models[1:]
        self.confidence = self.config["evaluation"]["confidence"]

        metrics = results.overall() if whole_only else results.metrics
        self._rows = {row[:6]: row for row in records(metrics[list(MetricRow._fields)])}
        self.measured = set(metrics["metric"].unique())
        self.sizes: dict[Where, tuple[int, int]] = {}
        """Loans and defaults of each slice. Grades differ by model; these are the first model's."""
        for row in records(metrics.drop_duplicates(KEYS[2:])[[*KEYS[2:], "n", "n_defaults"]]):
            self.sizes[Where(*row[:3])] = row[3:]
        self.folds = [fold for fold in dict.fromkeys(where.fold for where in self.sizes) if fold != POOLED]
        self._levels = defaultdict(list)
        for where in self.sizes:
            if where.fold == POOLED:
                self._levels[where.segment_by].append(where)
        self._levels[COHORT].sort()
        self.segments = [
            where
            for column in segment_names(self.config["data"]["segments"])
            for where in sorted(self._levels[column], key=lambda where: _naturally(where.segment))
        ]
        self.parts = [*map(Where, self.folds), *self.segments]
        """Each fold over all segments, then each segment over all folds."""

        curves = results.curves[: 0 if whole_only else None]
        starts = np.flatnonzero(curves["point"].to_numpy() == 0)
        spans = map(slice, starts, [*starts[1:], len(curves)])
        self._curves = dict(zip(records(curves[[*KEYS, "curve"]].take(starts)), spans, strict=False))
        self._points = [curves[column].to_numpy() for column in ("x", "y", "lower", "upper", "n")]

    def with_role(self, role: str) -> list[str]:
        return [name for name, model in self.described.items() if model["role"] == role]

    def in_currency(self, title: str) -> str:
        currency = self.config["evaluation"]["payout"]["currency"]
        return f"{title} ({currency})" if currency else title

    def levels(self, segment_by: str) -> list[Where]:
        """Return the slices of a column over all folds."""
        return self._levels[segment_by]

    def row(self, metric: str, model: str, where: Where = WHOLE, baseline: str | None = None) -> MetricRow | None:
        """Return a model's own metric or, for a paired one, its row against the champion unless another is named."""
        own = None if baseline else self._rows.get((model, None, *where, metric))
        found = own or self._rows.get((model, baseline or self.champion, *where, metric))
        return MetricRow(*found) if found else None

    def value(self, metric: str, model: str, where: Where = WHOLE) -> float | None:
        row = self.row(metric, model, where)
        return row.value if row else None

    def values(self, metric: str, where: Where = WHOLE) -> dict[str, float]:
        """Return a metric by model, for the models that have it."""
        return {model: value for model in self.models if (value := self.value(metric, model, where)) is not None}

    def across(self, metric: str, model: str, slices: list[Where]) -> dict[str, float]:
        """Return a metric by the level of each slice, for the slices that are not too thin to judge."""
        rows = (self.row(metric, model, where) for where in slices)
        return {row.segment: row.value for row in rows if row and row.status == "ok" and row.value is not None}

    def cell(self, metric: str, model: str, where: Where = WHOLE, baseline: str | None = None) -> Cell:
        if not (row := self.row(metric, model, where, baseline)):
            return Cell()
        return Cell(row.value, METRICS[metric].unit, row.lower, row.upper, row.status, row.note)

    def significant(self, row: MetricRow | None) -> bool:
        """Whether a row was judged, and its own test rejects at the study's level."""
        return bool(row and row.status == "ok" and row.p_value is not None and row.p_value < 1 - self.confidence)

    def curves(self, curve: str, where: Where = WHOLE) -> list[Series]:
        """Return a curve of each model that has it; a paired curve is against the champion."""
        found = []
        for model in self.models:
            for baseline in (None, self.champion):
                if span := self._curves.get((model, baseline, *where, curve)):
                    x, y, *others = (points[span] for points in self._points)
                    lower, upper, n = (None if np.isnan(other).all() else other for other in others)
                    found.append(Series(model, x, y, lower, upper, n, model))
        return found

    def table(self, name: str, **equal: Any) -> list[dict[str, Any]]:
        """Return the rows of one of the further tables that have the given values."""
        table = self.tables.get(name)
        if table is None or table.empty:
            return []
        for column, value in equal.items():
            table = table[table[column] == value]
        names = list(table)
        return [dict(zip(names, row, strict=True)) for row in records(table)]


def _naturally(level: str) -> str:
    """Return a key on which 2 sorts before 10."""
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(20), level)
