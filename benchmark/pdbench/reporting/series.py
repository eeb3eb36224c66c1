"""The series, guides and charts that several sections share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pdbench.reporting.document import Axis, Cell, Chart, Series
from pdbench.reporting.formatting import count
from pdbench.reporting.lookup import Lookup
from pdbench.schema.evidence import WHOLE, Place


def axis(study: Lookup, metric: str) -> Axis:
    entry = study.catalogue[metric]
    return Axis(entry.label, entry.unit)


def cohort_axis(cohorts: Sequence[Place]) -> Axis:
    return Axis("Cohort", categories=[cohort.segment for cohort in cohorts])


def trends(study: Lookup, metric: str, cohorts: Sequence[Place]) -> list[Series]:
    """Return a metric by cohort, for each model that has it. A cohort without a value leaves a gap."""
    loans = [study.sizes[cohort].loans for cohort in cohorts]
    series = []
    for model in study.models:
        cells = [study.cell(metric, model, cohort) for cohort in cohorts]
        if any(cell.value is not None for cell in cells):
            series.append(_estimates(model, range(len(cohorts)), cells)._replace(n=loans, style="marked"))
    return series


def bare(series: Series) -> Series:
    """Return the series without its intervals, since those of many models would hide the lines."""
    return series._replace(lower=None, upper=None)


def points(study: Lookup, model: str, metrics: Sequence[str], first: int = 0, place: Place = WHOLE) -> Series:
    """Return a model's metrics as points with intervals, placed from position `first` on."""
    cells = [study.cell(metric, model, place) for metric in metrics]
    return _estimates(model, range(first, first + len(metrics)), cells)


def contest(study: Lookup, metric: str, leader: str | None, margin: Cell) -> Chart:
    """Return each model's difference from the champion, beside zero and the margin that promotion needs."""
    entry = study.catalogue[metric]
    models = list(study.values(metric))
    series = [points(study, model, [metric], position) for position, model in enumerate(models)]
    guides = [level(0, "", len(models)), level(margin.value, "Margin for promotion", len(models))]
    needed = f"{margin.text}, or {margin.detail}" if margin.detail else margin.text
    sentence = f"To be promoted, a challenger must reach the margin, {needed}, and its gain must be significant."
    if leader:
        sentence = f"{entry.label} is {study.cell(metric, leader)} for {leader}. {sentence}"
    side = "right" if entry.better == "higher" else "left"
    x = Axis("", categories=models)
    y = Axis(f"{entry.label}; {side} is better", entry.unit)
    return Chart(f"{entry.label} against the champion", sentence, x, y, series + guides, horizontal=True)


def by_period(study: Lookup, metric: str, leader: str | None) -> Chart:
    """Return each challenger's difference from the champion in each period of the test window."""
    entry = study.catalogue[metric]
    rows = study.table("periods", metric=metric, baseline=study.champion)
    periods = sorted({row["period"] for row in rows})
    series = []
    for model in study.challengers:
        own = [row for row in rows if row["model"] == model]
        if own and len(periods) > 1:
            positions = [periods.index(row["period"]) for row in own]
            values = [row["value"] for row in own]
            loans = [row["n"] for row in own]
            series.append(Series(model, positions, values, n=loans, model=model, style="marked"))
    sentence = "Each period is one draw of the economy, and the verdict allows for how much they differ."
    for row in study.table("economy", metric=metric, model=leader, baseline=study.champion):
        sentence += f" {leader} was ahead in {row['periods_ahead']} of {count(row['periods'], row['period'])}."
    x = Axis("Period", categories=periods)
    y = Axis(f"{entry.label}; {entry.better} is better", entry.unit)
    return Chart(f"{entry.label} by period", sentence, x, y, [*series, level(0, "", len(periods))])


def level(value: float, name: str, categories: int) -> Series:
    """Return a guide at one value, across all of a chart's categories."""
    return Series(name, [-0.5, categories - 0.5], [value, value], style="guide")


def diagonal(name: str, series: Sequence[Series]) -> Series:
    """Return the line on which y equals x, over the range of the series."""
    ends = [min(min(each.x) for each in series), max(max(each.x) for each in series)] if series else []
    return Series(name, ends, ends, style="guide")


def _estimates(model: str, x: Any, cells: Sequence[Cell]) -> Series:
    """Return the cells as points with intervals, with NaN for what is missing."""
    values = np.array([cell.value for cell in cells], float)
    lower = np.array([cell.lower for cell in cells], float)
    upper = np.array([cell.upper for cell in cells], float)
    return Series(model, x, values, lower, upper, model=model, style="points")
