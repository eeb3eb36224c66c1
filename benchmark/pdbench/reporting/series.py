"""The series, guides and charts that several sections share."""

from collections.abc import Sequence

import numpy as np

from pdbench.reporting.document import Axis, Cell, Chart, Series
from pdbench.reporting.formatting import count, label
from pdbench.reporting.lookup import Lookup, Where
from pdbench.schema.catalogue import METRICS


def axis(metric: str) -> Axis:
    return Axis(label(metric), METRICS[metric].unit)


def cohort_axis(cohorts: Sequence[Where]) -> Axis:
    return Axis("Cohort", categories=[where.segment for where in cohorts])


def trends(study: Lookup, metric: str, cohorts: Sequence[Where]) -> list[Series]:
    """Return a metric by cohort, for each model that has it. A cohort without a value leaves a gap."""
    loans, series = [study.sizes[where][0] for where in cohorts], []
    for model in study.models:
        y, lower, upper = _estimates([study.cell(metric, model, where) for where in cohorts])
        if not np.isnan(y).all():
            series.append(Series(model, range(len(cohorts)), y, lower, upper, loans, model, "marked"))
    return series


def bare(series: Series) -> Series:
    """Return the series without its intervals, since those of many models would hide the lines."""
    return series._replace(lower=None, upper=None)


def points(study: Lookup, model: str, metrics: Sequence[str], first: int = 0) -> Series:
    """Return a model's metrics as points with intervals, placed from position `first` on."""
    y, lower, upper = _estimates([study.cell(metric, model) for metric in metrics])
    return Series(model, range(first, first + len(metrics)), y, lower, upper, model=model, style="points")


def contest(study: Lookup, metric: str, leader: str, margin: Cell) -> Chart:
    """Return each model's difference from the champion, beside zero and the margin that promotion needs."""
    models = list(study.values(metric))
    series = [points(study, model, [metric], position) for position, model in enumerate(models)]
    series += [level(0, "", len(models)), level(margin.value, "Margin for promotion", len(models))]
    sentence = (
        f"{label(metric)} is {study.cell(metric, leader)} for {leader}. To be promoted, a challenger must reach the "
        f"margin, {', or '.join(filter(None, [margin.text, margin.detail]))}, and its gain must be significant."
    )
    side = "right" if METRICS[metric].better == "higher" else "left"
    x, y = Axis("", categories=models), Axis(f"{label(metric)}; {side} is better", margin.unit)
    return Chart(f"{label(metric)} against the champion", sentence, x, y, series, horizontal=True)


def by_period(study: Lookup, metric: str, leader: str) -> Chart:
    """Return each challenger's difference from the champion in each period of the test window."""
    rows = study.table("periods", metric=metric, baseline=study.champion)
    periods, series = sorted({row["period"] for row in rows}), []
    for model in study.challengers if len(periods) > 1 else ():
        if own := [row for row in rows if row["model"] == model]:
            places = [periods.index(row["period"]) for row in own]
            values, loans = ([row[field] for row in own] for field in ("value", "n"))
            series.append(Series(model, places, values, n=loans, model=model, style="marked"))
    sentence = "Loans of one period share its economy, so the intervals of differences allow for this variation."
    for row in study.table("economy", metric=metric, model=leader, baseline=study.champion):
        sentence += f" {leader} was ahead in {row['periods_ahead']} of {count(row['periods'], row['period'])}."
    side = "higher" if METRICS[metric].better == "higher" else "lower"
    x, y = Axis("Period", categories=periods), Axis(f"{label(metric)}; {side} is better", METRICS[metric].unit)
    return Chart(f"{label(metric)} by period", sentence, x, y, [*series, level(0, "", len(periods))])


def level(value: float, name: str, categories: int) -> Series:
    """Return a guide at one value, across all of a chart's categories."""
    return Series(name, [-0.5, categories - 0.5], [value, value], style="guide")


def diagonal(name: str, series: Sequence[Series]) -> Series:
    """Return the line on which y equals x, over the range of the series."""
    ends = [min(min(each.x) for each in series), max(max(each.x) for each in series)] if series else []
    return Series(name, ends, ends, style="guide")


def _estimates(cells: Sequence[Cell]) -> np.ndarray:
    """Return rows of the values, the lower ends and the upper ends, with NaN for what is missing."""
    return np.array([(cell.value, cell.lower, cell.upper) for cell in cells], float).reshape(-1, 3).T
