"""The two differences that verdicts rest on, period by period."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from pdbench.analyses.slicing.periods import calendar_of
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics import accuracy, ranking
from pdbench.metrics.disclosure import without_small_spans
from pdbench.metrics.sample import Undefined
from pdbench.metrics.uncertainty import ROUNDING, Statistic, shocks_to
from pdbench.schema.evidence import Evidence
from pdbench.schema.tables import BASELINE, MODEL, SIZE, TableSchema, count, number, text

Pairing = tuple[str, str, str]
"""A model, its baseline, and the metric."""
KEYS = ["model", "baseline", "metric"]


def follow_gains(review: Review) -> Evidence:
    """Return each difference in each period, and how much of its uncertainty comes from the periods."""
    predictions, config = review.predictions, review.config
    whole = Slice(predictions, config)
    dates = predictions.loans.date
    if dates is None or not whole.periods:
        return Evidence()
    calendar = calendar_of(dates)
    spans = without_small_spans(calendar.rows, predictions.loans)
    courses: dict[Pairing, list[dict[str, Any]]] = {}
    for period, rows in spans.items():
        part = Slice(predictions, config, rows)
        sizes = {"period": period, "n": part.sample.n, "n_defaults": part.sample.n_defaults}
        for pairing, difference in _differences(part):
            courses.setdefault(pairing, []).append(sizes | {"value": difference.value})
    by_period, summaries = [], []
    for pairing, difference in _differences(whole):
        keys = dict(zip(KEYS, pairing, strict=True))
        course = courses.get(pairing, [])
        by_period += [keys | row for row in course]
        better = 1 if keys["metric"] == "gini_difference" else -1
        ahead = sum(better * row["value"] > ROUNDING for row in course)
        counts = {"period": calendar.period, "periods": len(course), "periods_ahead": ahead}
        summaries.append(keys | counts | {"economy_share": _economy_share(difference, whole)})
    tables = {"periods": by_period, "economy": summaries}
    return Evidence(tables={name: pd.DataFrame(rows) for name, rows in tables.items() if rows})


def _differences(part: Slice) -> Iterator[tuple[Pairing, Statistic]]:
    predictions = part.predictions
    champion = predictions.champion
    recalibrated = predictions.recalibrated
    pds = predictions.pds
    baselines = {name: part.scores(name) for name in (champion, recalibrated) if name}
    for model in predictions.challengers:
        scores = part.scores(model)
        with suppress(Undefined):
            yield (model, champion, "gini_difference"), ranking.gini_difference(scores, baselines[champion])
        for baseline in (name for name in baselines if name in pds and model in pds):
            yield (model, baseline, "loss_uplift"), accuracy.loss_uplift(scores, baselines[baseline])
    if recalibrated:
        yield (
            (recalibrated, champion, "loss_uplift"),
            accuracy.loss_uplift(baselines[recalibrated], baselines[champion]),
        )


def _economy_share(difference: Statistic, whole: Slice) -> float:
    assert whole.periods
    of_obligors = whole.sample.variance(difference.influence())
    if of_obligors < ROUNDING**2:
        return 0.0
    of_periods = shocks_to(difference, whole.sample, whole.periods).variance
    return of_periods / (of_periods + of_obligors)


CONTEST = {**MODEL, **BASELINE, "metric": text("`gini_difference` or `loss_uplift`.")}
PERIODS = TableSchema(
    "periods",
    "The differences that verdicts rest on, in each period.",
    {**CONTEST, "period": text("Its name, such as `2023-Q1`."), **SIZE, "value": number("The difference.")},
)
ECONOMY = TableSchema(
    "economy",
    "How each of those differences ran over the periods.",
    {
        **CONTEST,
        "period": text("`month`, `quarter` or `year`."),
        "periods": count("Periods in which it could be measured."),
        "periods_ahead": count("Those in which the model beat its baseline."),
        "economy_share": number("The share of its variance that comes from periods and not from obligors."),
    },
)
ANALYSIS = Analysis(
    name="economy",
    question="Did each challenger's gain hold from period to period?",
    needs=[Need.OUTCOMES, Need.DATES],
    tables=[PERIODS, ECONOMY],
    run=follow_gains,
)
