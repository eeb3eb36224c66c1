"""The sentences of a verdict."""

from pdbench.support.phrases import in_words
from pdbench.verdict.contest import Contest, state_rule
from pdbench.verdict.fitness import Fitness
from pdbench.verdict.use import Gain, Use
from pdbench.verdict.yardstick import AMBER, GREEN, RED, yardsticks

LISTED = 3
UNDATED = "The loans have no dates, so this holds for these loans only, and says nothing of another period."


def account(use: Use, contest: Contest) -> list[str]:
    """Say how one challenger fared, and what kept it from promotion."""
    model, gain, over = contest.model, contest.gain, contest.over_recalibrated
    if not gain:
        return [f"{model} could not be judged: {contest.unassessed}."]
    if contest.fitness.beyond_repair:
        return [f"{contest.obstacles[0]} It {use.describe(gain, use.champion)}."]
    measured = f"{model} {use.describe(gain, use.champion)}"
    margin = f"the margin of {use.amount(use.margin)}"
    p_value = "p < 0.001" if contest.adjusted_p < 0.001 else f"p = {contest.adjusted_p:.3f}"
    if len(use.config.challengers) > 1:
        p_value += " after Holm's correction for several challengers"
    if contest.is_ruled_out(use):
        return [f"{measured}, which rules out a gain of {margin}.{_lacks_a_map(use, contest)}"]
    if contest.is_better(use):
        standing = f"That clears {margin} and is significant ({p_value})."
    elif gain.value <= 0:
        standing = f"That is no gain, though the interval leaves room for {margin}."
    elif gain.value < use.margin:
        standing = f"That is short of {margin}, though the interval leaves room for it."
    elif over and over.value < use.margin:
        standing = f"So it does not beat the champion recalibrated by {margin}."
    else:
        standing = f"That is not significant ({p_value})."
    sentences = [f"{measured}."]
    if over and gain.value >= use.margin:
        same = use.describe(over, "") == use.describe(gain, "")
        against = (
            "leads the champion recalibrated by as much" if same else use.describe(over, "the champion recalibrated")
        )
        sentences.append(f"It {against}.")
    blocked = contest.obstacles[:LISTED]
    if (more := len(contest.obstacles) - LISTED) > 0:
        blocked.append(f"Further checks that block {model}: {more}.")
    return [" ".join([*sentences, standing]), *blocked]


def _lacks_a_map(use: Use, contest: Contest) -> str:
    """Point out a challenger that loses on pricing only because its PDs are on the wrong scale."""
    if use.ranking or contest.fitness.light != RED:
        return ""
    of_order = use.gain(use.overall(contest.model, "loss_uplift_discrimination", use.champion))
    if not of_order or of_order.lower <= use.margin:
        return ""
    return f" It orders loans better and is wrong only in calibration, so try a `calibrated` model of {contest.model}."


def basis(use: Use, model: str, gain: Gain | None) -> list[str]:
    """Say how much of the economy the verdict has seen."""
    if not use.config.data.date:
        return [UNDATED]
    if use.periods == 1:
        return [f"This rests on a single {use.period}, so it holds for these loans only."]
    if not gain or not gain.variation:
        return [f"This rests on {use.periods} {use.period}s."] if use.periods else []
    period, periods, ahead, _ = gain.variation
    allowing = "allowing for the variation between them"
    return [f"This rests on {periods} {period}s, {allowing}: {model} was ahead in {ahead}."]


def standing(use: Use, model: str, fitness: Fitness) -> list[str]:
    """Say how a model stands against the standards, unless it meets them all."""
    if fitness.light == GREEN:
        return []
    rated = {RED: "is unfit", AMBER: "is amber"}.get(fitness.light, "could not be assessed")
    return [f"{model} {rated} for {use.name}: {fitness.reason or 'no standard applies'}."]


def slices_cleared(use: Use, winner: Contest) -> list[str]:
    judged = len(use.slices(winner.model)) - len(winner.not_judged)
    cleared = f"{winner.model} is not significantly and materially worse in any segment or fold, of {judged} judged."
    sentences = [cleared] if judged else []
    if winner.not_judged:
        sentences.append(f"Too thin to judge, and not counted against it: {listed(winner.not_judged)}.")
    return sentences


def level(use: Use) -> list[str]:
    row = use.overall(use.champion, "observed_to_expected")
    if not row or row.p_value is None or row.p_value >= use.alpha:
        return []
    return [f"Defaults were {row.value:.2f} times what {use.champion} expected ({row.lower:.2f} to {row.upper:.2f})."]


def rules(use: Use) -> list[str]:
    margin = use.amount(use.margin)
    better = (
        f"a Gini at least {margin} above the champion's"
        if use.ranking
        else f"a {use.loss_name} at least {margin} lower than both the champion's and the recalibrated champion's"
    )
    economy = ", allowing for variation between periods" if use.config.data.date else ""
    at_each = ", at each horizon that enough loans have reached" if use.name == "lifetime" else ""
    recalibrate = (
        "Recalibrate: the model that would be promoted or kept is red only in its calibration; or there is no "
        "promotion, and recalibrating lowers the champion's log loss significantly. A winner that orders loans as the "
        "champion does counts as a recalibration."
    )
    return [
        *(f"Standard{at_each}: {yardstick}." for yardstick in yardsticks(use)),
        "Red also takes an interval that excludes sound performance. A red model is neither promoted nor kept.",
        f"Promote: {better}, significant at {use.alpha:.1%} after Holm's correction over the challengers{economy}.",
        "No segment or fold may be significantly worse by that margin. Those with fewer than "
        f"{use.config.evaluation.min_defaults} defaults are not judged.",
        "A challenger's Gini must be shown to be above 0, and it may use no suspected leak that has not been reviewed.",
        *(f"{state_rule(use, rule)}." for rule in use.rules),
        "Redevelop: no promotion, and the champion is red in a way that no calibration map repairs.",
        *([] if use.ranking else [recalibrate]),
        "Keep: every challenger's interval rules out a gain of the margin. Anything else is inconclusive.",
    ]


def listed(names: list[str]) -> str:
    shown = names if len(names) <= LISTED + 1 else [*names[:LISTED], f"{len(names) - LISTED} more"]
    return "; ".join(shown) if any("," in name for name in names) else in_words(shown)
