"""Whether the champion's final ratings do better than the model's own, before they were overridden."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pdbench.analyses.slicing.slices import Slice, sample_of
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics import accuracy, ranking
from pdbench.metrics.disclosure import count_obligors
from pdbench.metrics.sample import Undefined
from pdbench.metrics.scores import Scores
from pdbench.schema.evidence import FEWEST_OBLIGORS, Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Flags, Floats
from pdbench.schema.tables import DEFAULT_RATE, INTERVAL, MODEL, SIZE, TableSchema, number, text

HARMFUL_OVERRIDES = Kind("harmful_overrides", "The champion does worse after its overrides than before them.")
DIRECTIONS = ("upgraded", "unchanged", "downgraded")
# Each measure, and the sign of a difference that favours the overrides.
MEASURES = {"gini_difference": (ranking.gini_difference, 1), "loss_uplift": (accuracy.loss_uplift, -1)}

Row = dict[str, Any]


def judge_overrides(review: Review) -> Evidence:
    predictions, roster = review.predictions, review.roster
    assert roster and roster.before_overrides is not None
    champion = predictions.champion
    whole = Slice(predictions, review.config)
    final = whole.scores(champion)
    own = roster.before_overrides[roster.in_book[predictions.rows]]
    direction = 1 + (final.values > own).astype(int) - (final.values < own)
    obligors = count_obligors(direction, len(DIRECTIONS), predictions.loans.obligor)
    if obligors[0] + obligors[2] < FEWEST_OBLIGORS:
        effects = [{"metric": metric, "effect": "too few overrides"} for metric in MEASURES]
        return Evidence(tables={"override_effects": pd.DataFrame(effects).assign(model=champion)})
    effects = list(_effects(whole, final, Scores(own, whole.sample), direction != 1))
    tables = {"override_effects": effects}
    # A small group could be had by taking the others from the whole, so then the two directions are shown as one.
    apart = not ((obligors > 0) & (obligors < FEWEST_OBLIGORS)).any()
    members = {name: direction == code for code, name in enumerate(DIRECTIONS)} if apart else {"any": direction != 1}
    if not 0 < obligors[1] < FEWEST_OBLIGORS:  # or the whole, less those, would give the unchanged few
        tables["overrides"] = [_group(whole, name, rows, own) for name, rows in members.items() if rows.any()]
    return Evidence(
        tables={name: pd.DataFrame(rows).assign(model=champion) for name, rows in tables.items()},
        findings=_findings(effects, champion),
    )


def _effects(whole: Slice, final: Scores, own: Scores, overridden: Flags) -> Iterator[Row]:
    """Only overridden loans differ, so it is their defaults that must be enough to judge by."""
    changed = sample_of(whole.predictions.loans, overridden.nonzero()[0])
    judged = min(changed.effective_by_class) >= whole.config.evaluation.min_defaults
    level = (1 - whole.config.evaluation.confidence) / len(MEASURES)
    for metric, (function, better) in MEASURES.items():
        try:
            estimate = whole.intervals.estimate(function(final, own), whole.sample)
        except Undefined as reason:
            yield {"metric": metric, "effect": str(reason)}
            continue
        effect = "not shown" if judged else "too few defaults"
        if judged and estimate.p_value is not None and estimate.p_value < level:
            effect = "better" if better * estimate.value > 0 else "worse"
        yield {"metric": metric, **estimate._asdict(), "effect": effect}


def _group(whole: Slice, name: str, members: Flags, own: Floats) -> Row:
    rows = members.nonzero()[0]
    sample = sample_of(whole.predictions.loans, rows)
    _, lower, upper, _ = whole.intervals.rate(sample)
    return {
        "direction": name,
        "n": sample.n,
        "n_defaults": sample.n_defaults,
        "share": sample.total / whole.sample.total,
        "mean_pd_before": sample.mean(own[rows]),
        "mean_pd": sample.mean(whole.predictions.scores[whole.predictions.champion][rows]),
        "default_rate": sample.default_rate,
        "lower": lower,
        "upper": upper,
    }


def _findings(effects: list[Row], champion: str) -> list[Finding]:
    words = {"gini_difference": "lower its Gini by {:.3f}", "loss_uplift": "raise its log loss by {:.5f}"}
    harms = [words[row["metric"]].format(abs(row["value"])) for row in effects if row["effect"] == "worse"]
    message = f"The overrides of {champion} do harm: they {' and '.join(harms)}, which chance does not explain."
    return [Finding(HARMFUL_OVERRIDES, message, model=champion)] if harms else []


OVERRIDES = TableSchema(
    "overrides",
    "The test loans by the direction of their override.",
    {
        **MODEL,
        "direction": text("`upgraded`, `unchanged` or `downgraded`; or `any`, where one of those is small."),
        **SIZE,
        "share": number("Weighted share of the test loans."),
        "mean_pd_before": number("Their mean PD from the model alone."),
        "mean_pd": number("Their mean final PD."),
        **DEFAULT_RATE,
        **INTERVAL,
    },
)
EFFECTS = TableSchema(
    "override_effects",
    "The final ratings against the model's own, on all test loans.",
    {
        **MODEL,
        "metric": text("`gini_difference` or `loss_uplift`."),
        "value": number("After the overrides, minus before."),
        **INTERVAL,
        "p_value": number("Tests that difference against 0."),
        "effect": text("`better` or `worse`, after Bonferroni's correction; `not shown`; or why it is not judged."),
    },
)
ANALYSIS = Analysis(
    name="overrides",
    question="Do the overrides improve on the model?",
    needs=[Need.OUTCOMES],
    tables=[OVERRIDES, EFFECTS],
    findings=[HARMFUL_OVERRIDES],
    run=judge_overrides,
)
