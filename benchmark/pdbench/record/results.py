"""The results of a study, as tables and records. They are the content of a run folder."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.schema.evidence import ALL, POOLED, Curve, MetricRow, typed

FORMAT_VERSION = 1
KEYS = ["model", "baseline", "fold", "segment_by", "segment"]
HEADLINE = ["gini", "gini_difference", "log_loss", "loss_uplift", "brier", "ece", "mean_pd", "default_rate"]


class Verdict(dict[str, Any]):
    """`ranking` and `pricing`, each with `outcome`, `model`, `headline` and `reasons`."""

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{escape(use.title())} ({escape(verdict['outcome'])}): {escape(verdict['headline'])}</h4>"
            f"<ul>{''.join(f'<li>{escape(reason)}</li>' for reason in verdict['reasons'])}</ul>"
            for use, verdict in self.items()
        )


@dataclass(frozen=True, repr=False)
class Results:
    manifest: dict[str, Any]
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    curves: pd.DataFrame
    verdict: Verdict
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    folder: Path | None = None
    link: str | None = None
    """Where MLflow shows the report, if this run was just published."""

    def overall(self) -> pd.DataFrame:
        """Return the whole test sample's metrics: each model's own, and those against the champion."""
        rows, champion = self.metrics, self.manifest["models"][0]["name"]
        whole = (rows["fold"] == POOLED) & (rows["segment_by"] == ALL)
        return rows[whole & (rows["baseline"].isna() | (rows["baseline"] == champion))]

    def league(self) -> pd.DataFrame:
        """Return the headline metrics, a row a model."""
        wide = self.overall().pivot(index="model", columns="metric", values="value")
        return wide.reindex(index=[model["name"] for model in self.manifest["models"]], columns=HEADLINE)

    def __repr__(self) -> str:
        verdicts = [
            f"{use.title()} ({verdict['outcome']}): {verdict['headline']}" for use, verdict in self.verdict.items()
        ]
        return "\n".join([self.manifest["title"], *verdicts, self.league().to_string(na_rep="", float_format="%.4f")])

    def _repr_html_(self) -> str:
        league = self.league().to_html(na_rep="", float_format="%.4f")
        return f"<h3>{escape(self.manifest['title'])}</h3>{self.verdict._repr_html_()}{league}"


def metrics_table(rows: list[MetricRow]) -> pd.DataFrame:
    types = dict.fromkeys(MetricRow._fields, "str") | dict.fromkeys(["n", "n_defaults"], "int64")
    types |= dict.fromkeys(["value", "lower", "upper", "p_value"], "float64")
    return typed(pd.DataFrame(rows, columns=list(types)), types)


def curves_table(curves: list[Curve]) -> pd.DataFrame:
    lengths = [len(curve.x) for curve in curves]
    labels = pd.DataFrame([curve[: len(KEYS) + 1] for curve in curves], columns=[*KEYS, "curve"], dtype="str")
    table = labels.take(np.repeat(np.arange(len(curves)), lengths)).reset_index(drop=True)
    table["point"] = np.concatenate([np.arange(length) for length in [0, *lengths]])
    for column in ("x", "y", "lower", "upper", "n"):
        given = (getattr(curve, column) for curve in curves)
        parts = [np.full(length, np.nan) if part is None else part for part, length in zip(given, lengths, strict=True)]
        table[column] = np.concatenate([np.empty(0), *parts])
    return table
