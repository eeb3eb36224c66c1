"""What a scenario, or the move of one input, does to each model's mean PD, Gini, grades and approvals."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from pdbench.analyses.challenge.decisions import Policy, drawn_sample
from pdbench.analyses.slicing.slices import intervals_of
from pdbench.analyses.unit import Review
from pdbench.metrics import ranking
from pdbench.metrics.sample import Floats, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Statistic, mean_of
from pdbench.schema.evidence import FEWEST_OBLIGORS, Evidence
from pdbench.schema.tables import INTERVAL, MODEL, SIZE, TableSchema, number, text
from pdbench.schema.trials import Change

MEASURED = {
    "measure": text("`mean_pd`, `gini`, `regraded` (the share of loans that change grade) or `approval_rate`."),
    **SIZE,
    "before": number("Its value on the sample as it is."),
    "change": number("Its value on the changed sample, minus that."),
    **INTERVAL,
    "note": text("Why there is no value."),
}
SCENARIOS = TableSchema(
    "scenarios",
    "Each of the config's scenarios, on a sample of the last fold's test loans.",
    {**MODEL, "scenario": text("Its name."), **MEASURED},
)
SENSITIVITY = TableSchema(
    "sensitivity",
    "Each input that a model uses, changed alone, on a sample of the last fold's test loans.",
    {
        **MODEL,
        "input": text("A feature, or a column that one is derived from."),
        "move": text("`up` or `down` past a tenth of the loans, `noisy` or `missing`."),
        **MEASURED,
    },
)


def measure_changes(review: Review, changes: list[Change], policy: Policy) -> Evidence:
    predictions = review.predictions
    intervals = intervals_of(review.config)
    rows: dict[str, list[dict[str, Any]]] = {"scenarios": [], "sensitivity": []}
    unchanged: dict[tuple[int, str], Scores] = {}
    for move, name, draw, changed in changes:
        table, keys = (
            ("scenarios", {"scenario": name}) if move == "scenario" else ("sensitivity", {"input": name, "move": move})
        )
        for model, pds in changed.items():
            if (key := (len(draw.positions), model)) not in unchanged:
                sample = drawn_sample(predictions.loans, draw)
                unchanged[key] = Scores(predictions.scores[model][draw.positions], sample)
            sample = unchanged[key].sample
            row = {"model": model, **keys, "n": sample.n, "n_defaults": sample.n_defaults}
            if isinstance(pds, str):
                rows[table].append(row | {"measure": "mean_pd", "note": pds})
            elif sample.obligors >= FEWEST_OBLIGORS:
                for measure, before, change in _differences(pds, unchanged[key], policy):
                    value, lower, upper, _ = intervals.estimate(change, sample)
                    measured = {"measure": measure, "before": before, "change": value, "lower": lower, "upper": upper}
                    rows[table].append(row | measured)
    return Evidence(tables={name: pd.DataFrame(each) for name, each in rows.items() if each})


def _differences(pds: Floats, before: Scores, policy: Policy) -> Iterator[tuple[str, float, Statistic]]:
    sample = before.sample
    yield "mean_pd", sample.mean(before.values), mean_of(pds - before.values, sample)
    with suppress(Undefined):
        after = Scores(pds, sample)
        change = ranking.gini_difference(after, before)
        yield "gini", ranking.gini(before).value, change
    yield "regraded", 0.0, mean_of(policy.regraded(pds, before.values), sample)._replace(range="fraction")
    approved = policy.approved(before.values)
    yield "approval_rate", sample.mean(approved), mean_of(policy.approved(pds) - approved, sample)
