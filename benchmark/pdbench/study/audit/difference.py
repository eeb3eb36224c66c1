"""What changed between two run folders."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from pdbench.record.long_tables import KEYS
from pdbench.record.results import Results
from pdbench.record.run_folder import load
from pdbench.reporting.formatting import printable
from pdbench.schema.catalogue import headlines
from pdbench.schema.evidence import ALL, POOLED

# Another processor or BLAS changes the last digits of a sum.
RELATIVE_TOLERANCE = 1e-9
ABSOLUTE_TOLERANCE = 1e-12
NUMBERS = ["value", "lower", "upper", "p_value"]


@dataclass(frozen=True, repr=False)
class Difference:
    """Each table has a row for each thing that differs, with its value in the first run (`a`) and the second (`b`)."""

    verdict: pd.DataFrame
    config: pd.DataFrame
    data: pd.DataFrame
    metrics: pd.DataFrame
    """Every fold and segment. The printed form shows the whole sample's headline metrics, and counts the rest."""
    versions: pd.DataFrame
    headlines: list[str]
    """The headline metrics of either run, the bank's own among them."""

    @property
    def same(self) -> bool:
        return all(table.empty for table in (self.verdict, self.config, self.data, self.metrics, self.versions))

    def __repr__(self) -> str:
        parts = {
            "Verdict": describe(self.verdict),
            "Config": describe(self.config),
            "Data": describe(self.data),
            "Metrics": self._metric_lines(),
            "Versions": describe(self.versions),
        }
        return "\n".join(
            "\n  ".join([title, *map(printable, lines)]) if lines else f"{title}: no change"
            for title, lines in parts.items()
        )

    def _metric_lines(self) -> list[str]:
        metrics = self.metrics
        whole = (metrics["fold"] == POOLED) & (metrics["segment_by"] == ALL)
        shown = metrics[whole & metrics["metric"].isin(self.headlines)]
        lines = [_metric_line(row) for row in shown.itertuples()]
        if others := len(metrics) - len(shown):
            lines.append(f"{others:,} other values differ, over all metrics, folds and segments.")
        return lines

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def diff(a: str | os.PathLike[str], b: str | os.PathLike[str]) -> Difference:
    """Return what changed from run folder `a` to `b`: verdict, config, data, metrics and package versions."""
    first = load(a, predictions=False)
    second = load(b, predictions=False)
    return Difference(
        verdict=changes(decisions(first), decisions(second)),
        config=changes(_config(first), _config(second)),
        data=changes(first.record.data_facts(), second.record.data_facts()),
        metrics=_metric_changes(first.metrics, second.metrics),
        versions=changes(first.record.versions, second.record.versions),
        headlines=headlines(first.record.settings.catalogue | second.record.settings.catalogue),
    )


def _config(run: Results) -> dict[str, Any]:
    """One path, or one alias, may stand for two models."""
    return run.record.config | {"model_sha256": {each.name: each.sha256 for each in run.record.models if each.sha256}}


def changes(a: Mapping[str, Any], b: Mapping[str, Any]) -> pd.DataFrame:
    """Return the values that differ between two records, under dotted keys. One that is absent shows as None."""
    return pd.DataFrame(list(_walk("", a, b)), columns=["key", "a", "b"], dtype=object)


def describe(table: pd.DataFrame) -> list[str]:
    """Return a line for each row of `changes`."""
    return [f"{key}: {_show(a)} -> {_show(b)}" for key, a, b in table.itertuples(index=False)]


def differs(a: pd.Series, b: pd.Series) -> np.ndarray:
    """Return which entries of two equally long columns differ. Two missing values are equal."""
    if a.dtype.kind == "f" and b.dtype.kind == "f":
        return ~np.isclose(a, b, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE, equal_nan=True)
    both_missing = a.isna().to_numpy() & b.isna().to_numpy()
    return np.asarray(a.astype("str").array != b.astype("str").array) & ~both_missing


def decisions(run: Results) -> dict[str, Any]:
    return {use: {key: verdict[key] for key in ("outcome", "model")} for use, verdict in run.verdict.items()}


def _walk(key: str, a: Any, b: Any) -> Iterator[tuple[str, Any, Any]]:
    first, second = _by_name(a), _by_name(b)
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        for name in {**first, **second}:
            yield from _walk(f"{key}.{name}" if key else name, first.get(name), second.get(name))
    elif a != b:
        yield key, a, b


def _by_name(value: Any) -> Any:
    """Return a list of records as a mapping, so that adding one model does not show as a change to the next."""
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        return value
    return {
        each.get("name") or (f"{each['fold']}.{each['window']}" if "window" in each else str(position)): each
        for position, each in enumerate(value)
    }


def _metric_changes(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    keys = [*KEYS, "metric"]
    if "horizon" in a or "horizon" in b:
        keys.append("horizon")
        a, b = (each.assign(horizon=each.get("horizon", np.nan)) for each in (a, b))
    both = a.merge(b, "outer", keys, suffixes=("_a", "_b"), indicator=True)
    changed = [differs(both[f"{column}_a"], both[f"{column}_b"]) for column in NUMBERS]
    rows = both[np.any([*changed, both["_merge"] != "both"], axis=0)].reset_index(drop=True)
    return rows[keys].assign(a=rows["value_a"], b=rows["value_b"], change=rows["value_b"] - rows["value_a"])


def _metric_line(row: Any) -> str:
    against = "" if pd.isna(row.baseline) else f" against {row.baseline}"
    a, b = ("none" if pd.isna(value) else f"{value:.5f}" for value in (row.a, row.b))
    change = "" if pd.isna(row.change) else f" ({row.change:+.2g})"
    horizon = "" if pd.isna(months := getattr(row, "horizon", None)) else f" at {months:.0f} months"
    return f"{row.model}, {row.metric}{against}{horizon}: {a} -> {b}{change}"


def _show(value: Any) -> str:
    if isinstance(value, dict):
        value = {key: each for key, each in value.items() if each not in (None, [], {})}
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
