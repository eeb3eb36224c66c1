"""Replace, recalibrate or keep: one verdict for ranking and one for pricing, from the metrics alone."""

import math
from dataclasses import replace
from typing import Any

from scipy.special import ndtri

from pdbench.config import Config
from pdbench.evidence import Evidence, Finding
from pdbench.results import Verdict
from pdbench.verdict.contest import Contest, Gain, Use, hold_contests, state_rule

POWER = 0.8
LISTED = 3
RECALIBRATE = (
    "Recalibrate: no promotion, and recalibrating lowers the champion's log loss significantly. A winner that orders "
    "loans as the champion does counts as a recalibration."
)


def decide(config: Config, evidence: Evidence, recalibrated: str | None) -> Verdict:
    measured = {row.model for row in evidence.metrics if row.metric == "gini"}
    with_pds = {row.model for row in evidence.metrics if row.metric == "log_loss" and row.value is not None}
    verdict = Verdict()
    for name, entrants, refit in (("ranking", measured, None), ("pricing", with_pds, recalibrated)):
        use = Use(name, config, evidence.metrics)
        challengers = [model.name for model in config.challengers if model.name in entrants]
        if use.champion in entrants:
            decision = _decide(use, hold_contests(use, challengers, refit, evidence.findings), refit)
        else:
            why = (
                "has no mature loans to be judged on" if use.champion not in measured else "is a rank and gives no PDs"
            )
            decision = _decision("inconclusive", None, "There is nothing to compare.", [f"{use.champion} {why}."])
        if left_out := [model.name for model in config.challengers if model.name in measured - entrants]:
            decision["reasons"].append(f"Not in the running, since a rank gives no PDs: {_listed(left_out)}.")
        verdict[name] = decision | {"rules": _rules(use)}
    return verdict


def with_adopted_drift(findings: list[Finding], verdict: Verdict) -> list[Finding]:
    """Return the findings, with a shift or bend in the model promoted for pricing raised to need attention."""
    pricing = verdict["pricing"]
    adopted = {(pricing["model"], kind) for kind in ("shift", "bend") if pricing["outcome"] == "promote"}
    return [
        replace(each, severity="attention", message=f"{each.message} {each.model} still beats the champion.")
        if (each.model, each.kind) in adopted
        else each
        for each in findings
    ]


def _decide(use: Use, contests: list[Contest], recalibrated: str | None) -> dict[str, Any]:
    champion = use.champion
    passed = [each for each in contests if each.is_better(use) and not each.obstacles]
    if passed:
        winner = passed[0]
        reasons = [*_account(use, winner), *_slices_cleared(use, winner)]
        if others := [each.model for each in passed[1:]]:
            reasons.append(f"Also passed every rule, with no larger gain: {_listed(others)}.")
        reasons += [sentence for each in contests if each not in passed for sentence in _account(use, each)]
        if not use.ranking and use.orders_as_champion(winner.model):
            same = f"{winner.model} orders loans as {champion} does, so it is {champion} on a better PD scale."
            headline = f"Keep {champion}, but recalibrate it as {winner.model} does."
            return _decision("recalibrate", winner.model, headline, [same, *reasons])
        return _decision("promote", winner.model, f"Replace {champion} with {winner.model}.", reasons)

    reasons = [sentence for contest in contests for sentence in _account(use, contest)]
    refit = use.gain(use.overall(recalibrated, use.metric, champion)) if recalibrated else None
    if refit and refit.value > 0 and refit.p_value < use.alpha:
        helps = f"Recalibrated, {champion} {use.describe(refit, 'it has now')}."
        reasons = [helps, *_level(use), *reasons]
        return _decision("recalibrate", recalibrated, f"Keep {champion}, but recalibrate it.", reasons)
    if refit:
        reasons += [f"Recalibrating {champion} does not significantly lower its log loss.", *_level(use)]
    if not contests:
        return _decision("keep", champion, f"Keep {champion}.", ["It has no challenger for this use.", *reasons])
    if all(contest.is_ruled_out(use) for contest in contests):
        return _decision("keep", champion, f"Keep {champion}: no challenger is materially better.", reasons)
    return _inconclusive(use, contests, reasons)


def _inconclusive(use: Use, contests: list[Contest], reasons: list[str]) -> dict[str, Any]:
    undecided = [contest for contest in contests if not contest.is_ruled_out(use)]
    leader = next((contest for contest in undecided if not contest.obstacles), undecided[0])
    if leader.obstacles and leader.is_better(use):
        headline = f"{leader.model} is better overall, but a rule blocks it."
        return _decision("inconclusive", None, headline, [*reasons, "More defaults alone would not settle this."])
    row = use.overall(leader.model, use.metric, use.champion)
    defaults, rarer = row.n_defaults if row else 0, use.overall(use.champion, "rarer_obligors")
    if leader.gain:
        growth = max(_growth_needed(use, gain, len(contests)) for gain in leader.gains)
        needed = math.ceil(float(f"{max(defaults * (growth - 1), defaults / 10, 1):.2g}"))
        headline = f"{leader.model} may be better than {use.champion}, but the evidence is too weak."
        outlook = f"About {needed:,} more defaults, beside the {defaults:,} tested, would probably settle it."
    else:
        needed = max(use.config.evaluation.min_defaults - int((rarer and rarer.value) or 0), 1)
        headline = "The test sample is too thin to judge."
        outlook = f"Judging at all takes {needed:,} more defaulted obligors (or good ones, if they are the fewer)."
    return _decision("inconclusive", None, headline, [*reasons, outlook], needed)


def _growth_needed(use: Use, gain: Gain, challengers: int) -> float:
    """Return how many times the sample would, four times in five, show the gain or rule a material one out."""
    error = (gain.upper - gain.lower) / (2 * ndtri(1 - use.alpha / 2))
    if gain.value >= use.margin:
        distance, tail = gain.value, use.alpha / (2 * challengers)
    else:  # a gain that sits on the margin would never be settled, so plan for one half a margin away
        distance, tail = max(use.margin - gain.value, use.margin / 2), use.alpha / 2
    return float((error * (ndtri(1 - tail) + ndtri(POWER)) / max(distance, 1e-6)) ** 2)


def _account(use: Use, contest: Contest) -> list[str]:
    """Say how one challenger fared, and what kept it from promotion."""
    model, gain, over = contest.model, contest.gain, contest.over_recalibrated
    if not gain:
        return [f"{model} could not be judged: {contest.unassessed}."]
    measured, margin = f"{model} {use.describe(gain, use.champion)}", f"the margin of {use.amount(use.margin)}"
    p_value = "p < 0.001" if contest.adjusted_p < 0.001 else f"p = {contest.adjusted_p:.3f}"
    if contest.is_ruled_out(use):
        return [f"{measured}, which rules out a gain of {margin}."]
    against_refit = [f"It {use.describe(over, 'the champion recalibrated')}."] if over else []
    if contest.is_better(use):
        standing = f"That clears {margin} and is significant ({p_value} after Holm's correction)."
    elif gain.value <= 0:
        standing = f"That is no gain, though the interval leaves room for {margin}."
    elif gain.value < use.margin:
        standing = f"That is short of {margin}, though the interval leaves room for it."
    elif over and over.value < use.margin:
        standing = f"So it does not beat the champion recalibrated by {margin}."
    else:
        standing = f"That is not significant ({p_value} after Holm's correction)."
    blocked = contest.obstacles[:LISTED]
    if (more := len(contest.obstacles) - LISTED) > 0:
        blocked.append(f"Further checks that block {model}: {more}.")
    return [" ".join([f"{measured}.", *(against_refit if gain.value >= use.margin else []), standing]), *blocked]


def _slices_cleared(use: Use, winner: Contest) -> list[str]:
    judged = len(use.slices(winner.model)) - len(winner.not_judged)
    cleared = f"It is not significantly and materially worse in any segment or fold, of {judged} judged."
    sentences = [cleared] if judged else []
    if winner.not_judged:
        sentences.append(f"Too thin to judge, and not counted against it: {_listed(winner.not_judged)}.")
    return sentences


def _level(use: Use) -> list[str]:
    row = use.overall(use.champion, "observed_to_expected")
    if not row or row.p_value is None or row.p_value >= use.alpha:
        return []
    return [f"Defaults were {row.value:.2f} times what {use.champion} expected ({row.lower:.2f} to {row.upper:.2f})."]


def _rules(use: Use) -> list[str]:
    margin = use.amount(use.margin)
    better = (
        f"a Gini at least {margin} above the champion's"
        if use.ranking
        else f"a log loss at least {margin} lower than both the champion's and the recalibrated champion's"
    )
    return [
        f"Promote: {better}, significant at {use.alpha:.1%} after Holm's correction over the challengers.",
        "No segment or fold may be significantly worse by that margin. Those with fewer than "
        f"{use.config.evaluation.min_defaults} defaults are not judged.",
        "A challenger may use no suspected leak that has not been reviewed.",
        *(f"{state_rule(rule)}." for rule in use.rules),
        *([] if use.ranking else [RECALIBRATE]),
        "Keep: every challenger's interval rules out a gain of the margin. Anything else is inconclusive.",
    ]


def _decision(
    outcome: str, model: str | None, headline: str, reasons: list[str], needed: int | None = None
) -> dict[str, Any]:
    return {"outcome": outcome, "model": model, "headline": headline, "reasons": reasons, "defaults_needed": needed}


def _listed(names: list[str]) -> str:
    *first, last = names if len(names) <= LISTED + 1 else [*names[:LISTED], f"{len(names) - LISTED} more"]
    if any("," in name for name in names):
        return "; ".join([*first, last])
    return f"{', '.join(first)} and {last}" if first else last
