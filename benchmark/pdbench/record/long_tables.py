"""Metric rows and curves as the long tables of a run folder, and back."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pdbench.schema.evidence import Curve, MetricRow, Place
from pdbench.schema.tables import CURVES, METRICS

KEYS = ["model", "baseline", "fold", "segment_by", "segment"]
"""With `metric` or `curve`, the columns that name a row."""


def metrics_table(rows: list[MetricRow]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=MetricRow._fields)
    places = pd.DataFrame(table.pop("place").tolist(), columns=Place._fields)
    table = METRICS.conform(table.join(places))
    return table if table["horizon"].notna().any() else table.drop(columns="horizon")


def metric_rows(table: pd.DataFrame) -> Iterator[MetricRow]:
    """Yield the rows of a table that `metrics_table` made."""
    columns = {name: plain_values(column) for name, column in table.items()}
    horizons = columns.get("horizon", [None] * len(table))
    columns["place"] = list(map(Place, columns["fold"], columns["segment_by"], columns["segment"], horizons))
    return map(MetricRow._make, zip(*(columns[name] for name in MetricRow._fields), strict=True))


def curves_table(curves: list[Curve]) -> pd.DataFrame:
    lengths = [len(curve.x) for curve in curves]
    names = [
        (curve.model, curve.baseline, curve.place.fold, curve.place.segment_by, curve.place.segment, curve.curve)
        for curve in curves
    ]
    labels = pd.DataFrame(names, columns=[*KEYS, "curve"], dtype="str")
    table = labels.take(np.repeat(np.arange(len(curves)), lengths)).reset_index(drop=True)
    table["point"] = np.concatenate([np.arange(length) for length in [0, *lengths]])
    for column in (name for name, schema in CURVES.columns.items() if schema.type == "number"):
        given = (getattr(curve, column) for curve in curves)
        parts = [np.full(length, np.nan) if part is None else part for part, length in zip(given, lengths, strict=True)]
        table[column] = np.concatenate([np.empty(0), *parts])
    return table


def plain_values(column: pd.Series) -> list[Any]:
    """Return a column as plain Python values, with None for what is missing."""
    return column.to_numpy(object, na_value=None).tolist()
