"""Find one row of the metrics table, or one curve. A report reads few, so none is built until it is asked for."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.record.long_tables import plain_values
from pdbench.schema.evidence import MetricRow, Place
from pdbench.schema.loans import Floats

POINT_COLUMNS = ("x", "y", "lower", "upper", "n")


class SliceSize(NamedTuple):
    loans: int
    defaults: int


class MetricIndex:
    def __init__(self, metrics: pd.DataFrame) -> None:
        self._positions = dict(zip(_keys(metrics, "metric"), range(len(metrics)), strict=True))
        self._figures = list(map(_plain, (metrics[name] for name in MetricRow._fields[4:])))
        self._metrics = metrics

    def get(self, model: str, metric: str, baseline: str | None, place: Place) -> MetricRow | None:
        position = self._positions.get((model, metric, baseline, *place))
        if position is None:
            return None
        return MetricRow(model, metric, baseline, place, *[column[position] for column in self._figures])

    def sizes(self) -> dict[Place, SliceSize]:
        """The default rate's row has the last word. Others may count other loans, as PSI does the immature."""
        metrics = self._metrics
        own = metrics[metrics["horizon"].isna()] if "horizon" in metrics else metrics
        order = np.lexsort((own["n_defaults"], own["n"], own["metric"] == "default_rate"))
        last = own[[*Place._fields[:3], "n", "n_defaults"]].take(order).drop_duplicates(Place._fields[:3], keep="last")
        return {Place(*row[:3]): SliceSize(*row[3:]) for row in last.itertuples(index=False)}


class CurveIndex:
    def __init__(self, curves: pd.DataFrame) -> None:
        numbers = curves.groupby(["model", "curve", "baseline", *Place._fields[:3]], sort=False, dropna=False).ngroup()
        point = curves["point"].to_numpy()
        order = np.argsort(numbers.to_numpy() * (point.max(initial=0) + 1) + point, kind="stable")
        self._points = {column: curves[column].to_numpy()[order] for column in POINT_COLUMNS}
        starts = np.flatnonzero(point[order] == 0)
        spans = map(slice, starts.tolist(), [*starts[1:].tolist(), len(curves)])
        self._spans = dict(zip(_keys(curves.take(order[starts]), "curve"), spans, strict=False))

    def get(self, model: str, curve: str, baseline: str | None, place: Place) -> dict[str, Floats] | None:
        span = self._spans.get((model, curve, baseline, *place))
        return span and {column: values[span] for column, values in self._points.items()}


def _keys(table: pd.DataFrame, name: str) -> Iterator[tuple[Any, ...]]:
    columns: list[Iterable[Any]] = [_plain(table[each]) for each in ("model", name, "baseline", *Place._fields[:3])]
    return zip(*columns, _plain(table["horizon"]) if "horizon" in table else [None] * len(table), strict=True)


def _plain(column: pd.Series) -> list[Any]:
    """Text repeats, so each is made once."""
    if column.dtype.kind in "iuf":
        return plain_values(column)
    codes, texts = pd.factorize(column)
    return np.array([*texts, None], object).take(codes).tolist()
