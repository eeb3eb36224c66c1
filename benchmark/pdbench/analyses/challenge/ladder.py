"""The price of simplicity: what each step from a scorecard to free trees gains."""

from contextlib import suppress
from typing import Any

import pandas as pd

from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Review
from pdbench.metrics import accuracy, ranking
from pdbench.metrics.sample import Undefined
from pdbench.metrics.scores import Scores
from pdbench.schema.evidence import Evidence
from pdbench.schema.tables import INTERVAL, TableSchema, count, number, text
from pdbench.schema.trials import Rung

LADDER = TableSchema(
    "ladder",
    "A scorecard, monotone trees without interactions and free trees, each with default settings, on the test loans.",
    {
        "rung": text("`scorecard`, `monotone trees` or `free trees`."),
        "position": count("Its place, from 0 for the simplest."),
        "model": text("The study's own model, where the rung is one."),
        "against": text("`champion`, `step` for the rung below, or empty for its own value."),
        "metric": text("`gini` or `log_loss`, or a difference in them: `gini_difference` or `loss_uplift`."),
        "value": number("The estimate. The interval of a difference allows for variation between periods."),
        **INTERVAL,
    },
)


def judge_ladder(review: Review, rungs: list[Rung]) -> Evidence:
    whole = Slice(review.predictions, review.config)
    champion = review.predictions.champion
    baselines = {"champion": whole.scores(champion)}
    rows: list[dict[str, Any]] = []
    for position, rung in enumerate(rungs):
        scores = Scores(rung.pds, whole.sample)
        with suppress(Undefined):
            measured = {(None, "gini"): ranking.gini(scores), (None, "log_loss"): accuracy.log_loss(scores)}
            statistics: dict[tuple[str | None, str], Any] = dict(measured.items())
            for against, baseline in baselines.items():
                statistics[against, "gini_difference"] = ranking.gini_difference(scores, baseline)
                if against == "step" or champion not in review.predictions.ranks:
                    statistics[against, "loss_uplift"] = accuracy.loss_uplift(scores, baseline)
            for (other, metric), statistic in statistics.items():
                value, lower, upper, _ = whole.intervals.estimate(
                    statistic, whole.sample, whole.periods if other else None
                )
                keys = {
                    "rung": rung.name,
                    "position": position,
                    "model": rung.model,
                    "against": other,
                    "metric": metric,
                }
                rows.append(keys | {"value": value, "lower": lower, "upper": upper})
        baselines["step"] = scores
    return Evidence(tables={"ladder": pd.DataFrame(rows)} if rows else {})
