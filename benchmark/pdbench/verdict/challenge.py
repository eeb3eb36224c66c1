"""What the challenge adds to a verdict: a lead that does not survive refitting, and the price of simplicity."""

from typing import TYPE_CHECKING

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.schema.findings import LEAK
from pdbench.verdict.use import Use
from pdbench.verdict.yardstick import RED

if TYPE_CHECKING:
    from pdbench.verdict.contest import Contest

POINTS, ADDITIVE, FREE = range(3)
LINEAR = ("sklearn.linear_model.LogisticRegression", "sklearn.linear_model.LogisticRegressionCV")
SURVIVAL = (
    "A significant lead must survive refitting under other seeds and on resampled obligors: it must hold in four "
    "refits of five, and keep half the margin in the median one."
)


def fragile_lead(use: Use, model: str) -> list[str]:
    leads = use.tables.get("leads")
    if leads is None:
        return []
    own = leads[(leads["model"] == model) & (leads["use"] == use.name) & leads["fragile"]]
    return [
        f"The lead of {model} does not survive refitting, which blocks its promotion: under other seeds and on "
        f"resampled obligors it was ahead in {row.ahead} of {row.refits} refits, and in the median one "
        f"{'ahead' if row.median > 0 else 'behind'} by {use.amount(row.median)}. Make it steadier, and test it again."
        for row in own.itertuples()
    ]


def rules(use: Use) -> list[str]:
    return [SURVIVAL] if "leads" in use.tables and use.name in set(use.tables["leads"]["use"]) else []


def freedom(config: Config, model: str) -> int | None:
    """Return how hard a model is to read, or None for a column of scores, of which nothing is known."""
    root = config.root_of(model)
    if isinstance(root, Scored):
        return None
    if {root.type, getattr(root, "learner", None)} & {"woe_logistic", "scorecard", *LINEAR}:
        return POINTS
    return ADDITIVE if getattr(getattr(root, "params", None), "max_depth", None) == 1 else FREE


def simpler_than(use: Use, best: "Contest", passed: list["Contest"]) -> "Contest | None":
    """Return the simplest challenger that passed, is as fit, and is within the margin of the best."""
    config = use.config
    if not config.challenge or not (own := freedom(config, best.model)):
        return None
    near = {
        level: each
        for each in reversed(passed)
        if (level := freedom(config, each.model)) is not None and level < own
        if _lead(best, each) < use.margin and (each.fitness.light != RED or best.fitness.light == RED)
    }
    return near[min(near)] if near else None


def price_of_simplicity(use: Use, best: "Contest", simpler: "Contest | None", winner: "Contest") -> list[str]:
    if not simpler:
        return _simpler_rung(use, best)
    unit = "of Gini" if use.ranking else f"of {use.loss_name}"
    near = (
        f"{simpler.model} is a simpler model that also passed, and is within the margin of {best.model}, which leads "
        f"it by only {use.amount(_lead(best, simpler))} {unit}."
    )
    if winner is simpler:
        return [f"{near} It is named because `challenge.prefer_simpler` is set."]
    return [f"{near} The verdict goes by the larger gain, since `challenge.prefer_simpler` is not set."]


def _lead(best: "Contest", other: "Contest") -> float:
    assert best.gain and other.gain
    return best.gain.value - other.gain.value


def _simpler_rung(use: Use, best: "Contest") -> list[str]:
    """A rung was fitted only to be compared, and has met no standard, so it cannot be named."""
    ladder = use.tables.get("ladder")
    reviewed = use.config.decision.reviewed_features
    leaks = any(each.kind == LEAK and each.column not in reviewed for each in use.findings)
    if ladder is None or not use.ranking or leaks or not best.gain:
        return []
    gains = ladder[(ladder["against"] == "champion") & (ladder["metric"] == use.metric) & ladder["model"].isna()]
    gains = gains[gains["position"] < (freedom(use.config, best.model) or POINTS)]
    near = gains[
        (gains["lower"] > 0) & (gains["value"] >= use.margin) & (gains["value"] > best.gain.value - use.margin)
    ]
    return [
        f"A simpler model on the ladder ({row.rung}) also beats {use.champion}, by {use.amount(row.value)}, and is "
        f"within the margin of {best.model} or above it. It is no challenger here: list it as one at the next review."
        for row in near.head(1).itertuples()
    ]
