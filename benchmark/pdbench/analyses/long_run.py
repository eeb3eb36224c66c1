"""Each grade's default rate year by year, its long-run average with a margin, and the PD against both."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.grading.yearly import Yearly, history_of
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.config import Config
from pdbench.metrics import holm
from pdbench.metrics.long_run import Cycle, History, fit_cycle, long_run
from pdbench.schema.evidence import ALL, Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Floats
from pdbench.schema.tables import DEFAULT_RATE, MODEL, SIZE, TableSchema, count, number, text

FEWEST_YEARS = 5
YEARS_FOR_A_CORRELATION = 10
BELOW_LONG_RUN = Kind("below_long_run", "The champion's PD is below the long-run default rate by more than chance.")

Row = dict[str, Any]


def average_over_years(review: Review) -> Evidence:
    config, predictions = review.config, review.predictions
    scale = cache(partial(MasterScale.of, config, predictions))  # which a short history does not need
    averages: list[Row] = []
    rates: list[Row] = []
    for model in predictions.pds:
        loans, pds, years = history_of(review, model)
        if len(years) < FEWEST_YEARS:
            averages.append({"model": model, "grade": ALL, "years": len(years)})
            continue
        yearly = Yearly.of(loans, pds, years, scale())
        averages += ({"model": model} | row for row in _averages(yearly, config))
        rates += ({"model": model} | row for row in yearly.shown())
    tables = {"long_run": averages, "yearly_rates": rates}
    own = [row for row in averages if row["model"] == predictions.champion and "p_value" in row]
    return Evidence(
        tables={name: pd.DataFrame(rows) for name, rows in tables.items() if rows}, findings=_findings(own, config)
    )


def _averages(yearly: Yearly, config: Config) -> Iterator[Row]:
    history = yearly.history
    shared = cycle_of(history, config)
    yield {"grade": ALL} | average(history.pooled(), yearly.expected.sum(axis=1), shared, config)
    for position, grade in enumerate(yearly.grades):
        if yearly.may_show[position]:
            expected = yearly.expected[history.n[:, position] > 0, position]
            yield {"grade": grade} | average(history.of_grade(position), expected, shared, config)


def average(history: History, expected: Floats, shared: Cycle, config: Config) -> Row:
    """Return one grade's row. Grades have one economy, so its cycle is no milder than the `shared` one of them all."""
    years = len(history.year)
    if years < FEWEST_YEARS:
        return {"years": years}
    cycle = shared
    estimate = None
    if history.defaults.sum() >= config.evaluation.min_defaults:
        own = cycle_of(history, config)
        cycle = Cycle(*map(max, own, shared))
        estimate = own.correlation if years >= YEARS_FOR_A_CORRELATION else None
    if years < YEARS_FOR_A_CORRELATION:  # a few calm years do not show that the economy is calm
        cycle = cycle._replace(correlation=max(cycle.correlation, config.evaluation.backtests.correlation))
    mean_pd = min(float(np.mean(expected / history.n[:, 0])), 1.0)
    rate, margin, p_value = long_run(history, mean_pd, cycle, config.evaluation.confidence)
    return {
        "years": years,
        "long_run_default_rate": rate,
        "margin": margin,
        "pooled_default_rate": history.defaults.sum() / history.n.sum(),
        "mean_pd": mean_pd,
        "pd_covers": "rate and margin" if mean_pd >= rate + margin else "rate" if mean_pd >= rate else "neither",
        "p_value": p_value,
        "estimated_correlation": estimate,
        **cycle._asdict(),
    }


def cycle_of(history: History, config: Config) -> Cycle:
    """Outcomes that take over a year share part of it with the next year's, whatever the economy does."""
    overlap = 1 - 12 / config.data.horizon_months
    return fit_cycle(history, max(config.evaluation.backtests.year_correlation, overlap))


def _findings(rows: list[Row], config: Config) -> list[Finding]:
    adjusted = holm([row["p_value"] for row in rows])
    limit = config.evaluation.backtests.p_value.amber
    short = [row for row, p_value in zip(rows, adjusted, strict=True) if p_value < limit]
    if not short:
        return []
    places = "; ".join(
        f"{'overall' if row['grade'] == ALL else 'in grade ' + row['grade']}, {row['mean_pd']:.2%} against "
        f"{row['long_run_default_rate']:.2%}"
        for row in short
    )
    model = short[0]["model"]
    message = f"The PDs of {model} are below the long-run default rate by more than the cycle explains: {places}."
    return [Finding(BELOW_LONG_RUN, message, model=model)]


GRADE = {"grade": text("The grade, or `all`.")}
LONG_RUN = TableSchema(
    "long_run",
    "Each grade's long-run default rate. A model that is a column of the data has all its years, tested or not.",
    {
        **MODEL,
        **GRADE,
        "years": count("Whole years in which the grade has loans. With fewer than five, the rest is empty."),
        "long_run_default_rate": number("The plain mean of the yearly default rates."),
        "margin": number("What takes that rate to its one-sided upper bound, at `evaluation.confidence`."),
        "pooled_default_rate": number("The rate of all the years' loans together."),
        "mean_pd": number("The plain mean of the yearly mean PDs."),
        "pd_covers": text("`rate and margin`, `rate` or `neither`."),
        "p_value": number("The chance of so high a long-run rate, if that PD were true."),
        "estimated_correlation": number("The asset correlation that these years show, if they are ten or more."),
        "correlation": number("The asset correlation behind the margin."),
        "year_correlation": number("The correlation of one year's economy with the next, behind the margin."),
    },
)
YEARLY_RATES = TableSchema(
    "yearly_rates",
    "Each grade in each year, for the models that have five. A small cell is left out.",
    {
        **MODEL,
        **GRADE,
        "year": text("Its name, or its first and last month."),
        **SIZE,
        **DEFAULT_RATE,
        "mean_pd": number("Weighted mean of the PDs."),
    },
)
ANALYSIS = Analysis(
    name="long_run",
    question="Do the PDs cover the long-run default rate, and a margin for its error?",
    needs=[Need.OUTCOMES, Need.DATES],
    tables=[LONG_RUN, YEARLY_RATES],
    findings=[BELOW_LONG_RUN],
    run=average_over_years,
)
