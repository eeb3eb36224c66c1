"""The results of a study, as tables and records. They are the content of a run folder."""

from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdbench.record.manifest import Manifest
from pdbench.schema.catalogue import headlines
from pdbench.schema.evidence import ALL, POOLED

if TYPE_CHECKING:
    from pdbench.reporting.plots import Plots


class Verdict(dict[str, Any]):
    """`ranking`, `pricing` and any `lifetime`, each with `outcome`, `model`, `headline` and `reasons`."""

    def _repr_html_(self) -> str:
        return "".join(
            f"<h4>{escape(use.title())} ({escape(verdict['outcome'])}): {escape(verdict['headline'])}</h4>"
            f"<ul>{''.join(f'<li>{escape(reason)}</li>' for reason in verdict['reasons'])}</ul>"
            for use, verdict in self.items()
        )


@dataclass(frozen=True, repr=False)
class Results:
    """What a study or monitor run found: its record, predictions, metrics, curves, verdict and further tables."""

    record: Manifest
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    curves: pd.DataFrame
    verdict: Verdict
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    folder: Path | None = None
    link: str | None = None
    """Where MLflow shows the report, if this run was just published."""
    private_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Tables that may tell of a few obligors. Like the predictions, they stay in the run folder."""

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """Return the record as `manifest.json` holds it."""
        return self.record.to_json()

    @property
    def plot(self) -> "Plots":
        """Return the study's charts, for a notebook: `results.plot.reliability(ax=ax)` and its kin."""
        from pdbench.reporting.plots import Plots

        return Plots(self)

    def at_own_horizon(self) -> pd.DataFrame:
        """Return the metrics without the rows that `lifetime:` adds for each of its horizons."""
        rows = self.metrics
        return rows[rows["horizon"].isna()] if "horizon" in rows else rows

    def overall(self) -> pd.DataFrame:
        """Return the whole test sample's metrics: each model's own, and those against the champion."""
        rows = self.at_own_horizon()
        champion = self.record.champion.name
        whole = (rows["fold"] == POOLED) & (rows["segment_by"] == ALL)
        return rows[whole & (rows["baseline"].isna() | (rows["baseline"] == champion))]

    def league(self) -> pd.DataFrame:
        """Return the headline metrics, a row a model."""
        wide = self.overall().pivot(index="model", columns="metric", values="value")
        models = [model.name for model in self.record.models]
        return wide.reindex(index=models, columns=headlines(self.record.settings.catalogue))

    def __repr__(self) -> str:
        verdicts = [
            f"{use.title()} ({verdict['outcome']}): {verdict['headline']}" for use, verdict in self.verdict.items()
        ]
        return "\n".join([self.record.title, *verdicts, self.league().to_string(na_rep="", float_format="%.4f")])

    def _repr_html_(self) -> str:
        league = self.league().to_html(na_rep="", float_format="%.4f")
        return f"<h3>{escape(self.record.title)}</h3>{self.verdict._repr_html_()}{league}"
