"""A study's long tables, indexed once so that the sections can read single numbers cheaply, and in no stored order."""

import json
import re
from collections.abc import Iterable
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.record.long_tables import plain_values
from pdbench.record.results import Results
from pdbench.reporting.document import Cell, Series
from pdbench.reporting.indexes import CurveIndex, MetricIndex
from pdbench.reporting.labels import LONGEST_MODEL_NAME, short_labels
from pdbench.schema.evidence import ALL, COHORT, POOLED, WHOLE, MetricRow, Place, segment_names
from pdbench.schema.loans import Floats

StoredRow = dict[str, Any]
"""A row of one of the run folder's further tables."""
CONFIG_KEY = re.compile(r"(?<!\S)`([-a-z_.]+(?:: [^`]+)?)`(?!\w)")
LEADING_METRICS = {"ranking": "gini", "pricing": "log_loss", "lifetime": "lifetime_log_loss"}
BINNED_TABLES = ("bins", "dependence")


class Lookup:
    def __init__(self, results: Results, whole_only: bool = False) -> None:
        self.record = results.record
        self.verdict = results.verdict
        self.tables = results.tables
        self.settings = self.record.settings
        self.catalogue = self.settings.catalogue
        self.confidence = self.settings.evaluation.confidence
        self.models = [model.name for model in self.record.models]
        self.champion = self.record.champion.name
        self.challengers = [model.name for model in self.record.models if model.role == "challenger"]
        self.benchmark = next((model.name for model in self.record.models if model.role == "recalibrated"), None)
        self.labels = short_labels(self.models, LONGEST_MODEL_NAME)
        self._columns: dict[str, dict[str, Any]] = {}
        self._index_metrics(results.overall() if whole_only else results.metrics)
        self._curves = CurveIndex(results.curves.head(0) if whole_only else results.curves)

    def _index_metrics(self, metrics: pd.DataFrame) -> None:
        self._rows = MetricIndex(metrics)
        self.measured = set(metrics["metric"].unique())
        self.sizes = self._rows.sizes()
        self.folds = sorted({place.fold for place in self.sizes} - {POOLED})
        self.cohorts = sorted(self._levels(COHORT), key=lambda place: place.segment)
        columns = segment_names(self.settings.data.segments)
        self.segments = [place for column in columns for place in sorted(self._levels(column), key=_naturally)]
        self.parts = [*map(Place, self.folds), *self.segments]
        """Each fold over all segments, then each segment over all folds."""

    def _levels(self, segment_by: str) -> list[Place]:
        return [place for place in self.sizes if place.fold == POOLED and place.segment_by == segment_by]

    @property
    def is_panel(self) -> bool:
        """Whether a loan is tested on several dates. A study of ranks alone has no amounts to tell by."""
        if money := self.record.money:
            return (money.reference_dates or 1) > 1
        return bool(self.settings.data.default_when)

    def without_benchmark(self) -> Self:
        """Return the study of the champion and its challengers alone."""
        study = copy(self)
        study.models = [self.champion, *self.challengers]
        return study

    def focused(self) -> Self:
        """Return the study of the champion and of each use's leading challenger, who is usually the same one.

        The benchmark stays only if the verdict chose it, or if there is no challenger.
        """
        leading = {*map(self.leader, self.verdict), *(verdict["model"] for verdict in self.verdict.values())}
        study = copy(self)
        study.challengers = [model for model in self.challengers if model in leading]
        if self.challengers:
            study.models = [model for model in self.models if model == self.champion or model in leading]
        return study

    def with_only(self, challenger: str) -> Self:
        """Return the study as if this were its only challenger."""
        study = copy(self)
        study.challengers = [challenger]
        study.models = [model for model in self.models if model == challenger or model not in self.challengers]
        return study

    def leader(self, use: str) -> str | None:
        """Return the challenger that the verdict on a use names or, failing that, the best; of equals, the first."""
        verdict = self.verdict[use]
        if (chosen := verdict["model"]) in self.challengers:
            return chosen
        if named := [model for model in self.challengers if verdict["headline"].startswith(f"{model} m")]:
            return max(named, key=len)  # it “may be better”, or “measures better”
        metric = LEADING_METRICS[use]
        best = max if self.catalogue[metric].better == "higher" else min
        values = {model: round(value, 10) for model, value in self.values(metric).items() if model in self.challengers}
        twins = self.settings.twins((row["model"], row.get("same_as")) for row in self.table("reconciliation"))
        # One that measures just as the champion does would fill the body with zeros.
        own = round(self.value(metric, self.champion) or 0, 10)
        rivals = [model for model, value in values.items() if model not in twins and value != own]
        return best(rivals or values, key=values.__getitem__, default=None)

    def prose(self, message: str) -> str:
        """Put the config keys of a message in quotes, not backticks. A user's own name keeps its backticks."""

        def quoted(key: re.Match[str]) -> str:
            names = json.dumps([self.record.config, self.segments], ensure_ascii=False)
            return key[0] if key[0] in names else f"“{key[1]}”"

        return CONFIG_KEY.sub(quoted, message)

    def in_currency(self, title: str) -> str:
        currency = self.settings.evaluation.payout.currency
        return f"{title} ({currency})" if currency else title

    def row(self, metric: str, model: str, place: Place = WHOLE, baseline: str | None = None) -> MetricRow | None:
        """Return a model's own metric or, for a paired one, its row against the champion unless another is named."""
        own = None if baseline else self._rows.get(model, metric, None, place)
        return own or self._rows.get(model, metric, baseline or self.champion, place)

    def value(self, metric: str, model: str, place: Place = WHOLE) -> float | None:
        row = self.row(metric, model, place)
        return row.value if row else None

    def values(self, metric: str, place: Place = WHOLE) -> dict[str, float]:
        """Return a metric by model, for the models that have it."""
        return {model: value for model in self.models if (value := self.value(metric, model, place)) is not None}

    def figures(self, metric: str, place: Place = WHOLE) -> dict[str, str]:
        """Return a metric and its interval as text, for the models that have it."""
        return {model: str(self.cell(metric, model, place)) for model in self.values(metric, place)}

    def cell(self, metric: str, model: str, place: Place = WHOLE, baseline: str | None = None) -> Cell:
        if not (row := self.row(metric, model, place, baseline)):
            return Cell()
        return Cell(row.value, self.catalogue[metric].unit, row.lower, row.upper, row.status, row.note)

    def significant(self, row: MetricRow | None) -> bool:
        """Whether a row was judged, and its own test rejects at the study's level."""
        return bool(row and row.status == "ok" and row.p_value is not None and row.p_value < 1 - self.confidence)

    def curves(self, curve: str, place: Place = WHOLE) -> list[Series]:
        """Return a curve of each model that has it; a paired curve is against the champion."""
        found = []
        for model in self.models:
            for baseline in (None, self.champion):
                if points := self._curves.get(model, curve, baseline, place):
                    lower, upper, n = (_if_any(points[name]) for name in ("lower", "upper", "n"))
                    found.append(Series(model, points["x"], points["y"], lower, upper, n, model))
        return found

    def table(self, name: str, /, **equal: Any) -> list[StoredRow]:
        """Return the rows of a further table that have the given values: by fold, model, position and then their text.

        So a section that wants another order gets the same one each time from a plain `sorted`.
        """
        table = self.tables.get(name)
        if table is None or table.empty:
            return []
        if name not in self._columns:
            self._columns[name] = _plain_columns(name, table)
        columns = self._columns[name]
        wanted = np.ones(len(table), bool)
        for column, value in equal.items():
            wanted &= columns[column] == value
        found = zip(*(values[wanted] for values in columns.values()), strict=True)
        rows = [dict(zip(columns, values, strict=True)) for values in found]
        rows.sort(key=lambda row: (row.get("position", 0), _words(row)))
        return sorted(ordered_by(rows, "model", self.models), key=lambda row: row.get("fold", ""))

    def master_scale(self) -> list[StoredRow]:
        """Return the grades, safest first."""
        return sorted(self.table("master_scale"), key=lambda row: row["upper_pd"])

    def last_fitted(self, model: str) -> str | None:
        """Return the last fold for which a model was fitted, if pdbench fitted it."""
        return max((row["fold"] for row in self.table("settings", model=model)), default=None)

    def fitted(self, name: str, model: str) -> list[StoredRow]:
        """Return the rows of a table that describe a model's last fit."""
        return self.table(name, model=model, fold=self.last_fitted(model))


def place_name(place: Place) -> str:
    if place.segment_by == ALL:
        return "All test loans" if place.fold == POOLED else f"Fold {place.fold}"
    fold = "" if place.fold == POOLED else f", fold {place.fold}"
    return f"{place.segment_by}: {place.segment}{fold}"


def ordered_by(rows: Iterable[StoredRow], column: str, order: Iterable[str]) -> list[StoredRow]:
    """Return the rows with a column's values in the order given, and any other values last. Ties keep their order."""
    positions = {value: position for position, value in enumerate(order)}
    return sorted(rows, key=lambda row: positions.get(row.get(column, ""), len(positions)))


def _if_any(values: Floats) -> Floats | None:
    return None if np.isnan(values).all() else values


def _plain_columns(name: str, table: pd.DataFrame) -> dict[str, Any]:
    """Return a table as arrays of Python's own values. Choosing rows from these is far quicker than from a frame."""
    if name in BINNED_TABLES and "position" not in table:  # format 1 says which bin is first by its rows alone
        table = table.assign(position=range(len(table)))
    return {column: np.fromiter(plain_values(table[column]), object) for column in table}


def _words(row: StoredRow) -> list[str]:
    """Return a key of a row's text, on which `all` sorts first."""
    return ["" if value == ALL else value for value in row.values() if isinstance(value, str)]


def _naturally(place: Place) -> tuple[str, str]:
    """Return a key on which 2 sorts before 10."""
    padded = re.sub(r"(?<![.\d])\d+", lambda digits: digits[0].zfill(20), place.segment)
    return padded, place.segment
