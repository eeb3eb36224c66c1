"""Metric rows and curves as the long tables of a run folder, and back."""

from collections.abc import Sequence
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.schema.evidence import Curve, MetricRow, Place
from pdbench.schema.tables import CURVES, METRICS

KEYS = ["model", "baseline", "fold", "segment_by", "segment"]
"""With `metric` or `curve`, the columns that name a row."""


def metrics_table(rows: list[MetricRow]) -> pd.DataFrame:
    columns = _columns(rows, MetricRow._fields)
    places = _columns(columns.pop("place"), Place._fields)
    table = METRICS.conform(pd.DataFrame({name: _typed(name, values) for name, values in (columns | places).items()}))
    return table if table["horizon"].notna().any() else table.drop(columns="horizon")


def curves_table(curves: list[Curve]) -> pd.DataFrame:
    columns = _columns(curves, Curve._fields)
    columns |= _columns(columns["place"], Place._fields)
    lengths = np.array(list(map(len, columns["x"])), np.int64)
    of_curve = np.repeat(np.arange(len(curves)), lengths)
    labels = pd.DataFrame({name: _typed(name, columns[name]) for name in [*KEYS, "curve"]})
    table = labels.take(of_curve).reset_index(drop=True)
    table["point"] = np.arange(len(table)) - (lengths.cumsum() - lengths)[of_curve]
    for name in (name for name, schema in CURVES.columns.items() if schema.type == "number"):
        values = np.full(len(table), np.nan)
        given = np.array([part is not None for part in columns[name]], bool)
        values[given[of_curve]] = np.concatenate([np.empty(0), *compress(columns[name], given)])
        table[name] = values
    return table


def _columns(rows: Sequence[tuple[Any, ...]], names: Sequence[str]) -> dict[str, Sequence[Any]]:
    return {name: list(map(itemgetter(position), rows)) for position, name in enumerate(names)}


def _typed(name: str, values: Sequence[Any]) -> pd.Series:
    """Arrow is told the type, and converts many times faster than pandas, which has to find it out."""
    is_text = name == "curve" or METRICS.columns[name].type == "text"
    return pa.array(values, pa.string() if is_text else pa.float64(), from_pandas=True).to_pandas()


def plain_values(column: pd.Series) -> list[Any]:
    """Return a column as plain Python values, with None for what is missing."""
    return column.to_numpy(object, na_value=None).tolist()
