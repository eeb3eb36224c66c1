"""A study's long tables, indexed once so that the sections can read single numbers cheaply."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pdbench.record.long_tables import KEYS, metric_rows, plain_values
from pdbench.record.results import Results
from pdbench.reporting.document import Cell, Series
from pdbench.schema.evidence import ALL, COHORT, POOLED, MetricKey, MetricRow, Place, segment_names

StoredRow = dict[str, Any]
CONFIG_KEY = re.compile(r"(?<!\S)`([-a-z_.]+(?:: [^`]+)?)`(?!\w)")


class Where(NamedTuple):
    """A slice of the test loans."""

    fold: str = POOLED
    segment_by: str = ALL
    segment: str = ALL

    @property
    def name(self) -> str:
        if self.segment_by == ALL:
            return "All test loans" if self.fold == POOLED else f"Fold {self.fold}"
        return f"{self.segment_by}: {self.segment}" + ("" if self.fold == POOLED else f", fold {self.fold}")


WHOLE = Where()


def _rows(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    return zip(*(plain_values(column) for _, column in table.items()), strict=True)


class Lookup:
    def __init__(self, results: Results, whole_only: bool = False) -> None:
        self.manifest, self.verdict, self.tables = results.manifest, results.verdict, results.tables
        self.config, self.catalogue = self.manifest["config"], results.record.settings.catalogue
        self.confidence = self.config["evaluation"]["confidence"]
        self.described = {model["name"]: model for model in self.manifest["models"]}
        self.models = list(self.described)
        self.champion = self.models[0]
        self.challengers = [name for name in self.models if self.described[name]["role"] == "challenger"]
        self.benchmark = next((name for name in self.models if self.described[name]["role"] == "recalibrated"), None)
        self._index_metrics(results.overall() if whole_only else results.metrics)
        self._index_curves(results.curves[: 0 if whole_only else None])

    def _index_metrics(self, metrics: pd.DataFrame) -> None:
        self._rows = {row.key: row for row in metric_rows(metrics)}
        self.measured = set(metrics["metric"].unique())
        # Every slice has a default rate. Its other rows may count other loans, as PSI does the immature.
        slices = metrics.sort_values("metric", key=lambda names: names != "default_rate", kind="stable")
        slices = slices.drop_duplicates(Where._fields)[[*Where._fields, "n", "n_defaults"]]
        self.sizes = {Where(*row[:3]): row[3:] for row in _rows(slices)}
        """Loans and defaults of each slice."""
        self.folds = sorted({where.fold for where in self.sizes} - {POOLED})
        levels = defaultdict(list)
        for where in self.sizes:
            if where.fold == POOLED:
                levels[where.segment_by].append(where)
        self.cohorts = sorted(levels[COHORT])
        columns = segment_names(self.config["data"]["segments"])
        self.segments = [where for column in columns for where in sorted(levels[column], key=_naturally)]
        self.parts = [*map(Where, self.folds), *self.segments]
        """Each fold over all segments, then each segment over all folds."""

    def _index_curves(self, curves: pd.DataFrame) -> None:
        starts = np.flatnonzero(curves["point"].to_numpy() == 0)
        spans = map(slice, starts, [*starts[1:], len(curves)])
        self._curves = dict(zip(_rows(curves[[*KEYS, "curve"]].take(starts)), spans, strict=False))
        self._points = [curves[column].to_numpy() for column in ("x", "y", "lower", "upper", "n")]

    def without_benchmark(self) -> Self:
        """Return the study of the champion and its challengers alone."""
        study = copy(self)
        study.models = [self.champion, *self.challengers]
        return study

    def leader(self, use: str) -> str | None:
        """Return the challenger that the verdict on a use chose or, failing that, the best; of equals, the first."""
        if (chosen := self.verdict[use]["model"]) in self.challengers:
            return chosen
        metric, pick = ("gini", max) if use == "ranking" else ("log_loss", min)
        values = {model: round(value, 10) for model, value in self.values(metric).items() if model in self.challengers}
        return pick(values, key=values.__getitem__, default=None)

    def prose(self, message: str) -> str:
        """Put the config keys of a message in quotes, not backticks. A user's own name keeps its backticks."""

        def quoted(key: re.Match[str]) -> str:
            names = json.dumps([self.config, self.segments], ensure_ascii=False)
            return key[0] if key[0] in names else f"“{key[1]}”"

        return CONFIG_KEY.sub(quoted, message)

    def in_currency(self, title: str) -> str:
        currency = self.config["evaluation"]["payout"]["currency"]
        return f"{title} ({currency})" if currency else title

    def row(self, metric: str, model: str, where: Where = WHOLE, baseline: str | None = None) -> MetricRow | None:
        """Return a model's own metric or, for a paired one, its row against the champion unless another is named."""
        place = Place(*where)
        own = None if baseline else self._rows.get(MetricKey(model, metric, None, place))
        return own or self._rows.get(MetricKey(model, metric, baseline or self.champion, place))

    def value(self, metric: str, model: str, where: Where = WHOLE) -> float | None:
        row = self.row(metric, model, where)
        return row.value if row else None

    def values(self, metric: str, where: Where = WHOLE) -> dict[str, float]:
        """Return a metric by model, for the models that have it."""
        return {model: value for model in self.models if (value := self.value(metric, model, where)) is not None}

    def figures(self, metric: str) -> dict[str, str]:
        """Return the whole test sample's metric and its interval as text, for the models that have it."""
        return {model: str(self.cell(metric, model)) for model in self.values(metric)}

    def cell(self, metric: str, model: str, where: Where = WHOLE, baseline: str | None = None) -> Cell:
        if not (row := self.row(metric, model, where, baseline)):
            return Cell()
        return Cell(row.value, self.catalogue[metric].unit, row.lower, row.upper, row.status, row.note)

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

    def table(self, name: str, **equal: Any) -> list[StoredRow]:
        """Return the rows of one of the further tables that have the given values."""
        table = self.tables.get(name)
        if table is None or table.empty:
            return []
        for column, value in equal.items():
            table = table[table[column] == value]
        names = list(table)
        return [dict(zip(names, row, strict=True)) for row in _rows(table)]


def _naturally(where: Where) -> str:
    """Return a key on which 2 sorts before 10."""
    return re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(20), where.segment)
