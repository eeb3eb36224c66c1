"""What a verdict must say when production does not compute the model that was approved."""

from dataclasses import replace

from pdbench.config import Config
from pdbench.schema.evidence import ALL, Evidence
from pdbench.verdict.fitness import Fitness
from pdbench.verdict.outcomes import NO_OUTLOOK, Outcome

MATERIAL = 0.01
"""From this share of the loans on, the mismatches may have decided the outcome."""


def twins(config: Config, evidence: Evidence) -> list[str]:
    table = evidence.tables.get("reconciliation")
    return config.twins([] if table is None else zip(table["model"], table["same_as"], strict=True))


def mismatched(evidence: Evidence) -> dict[str, float]:
    """Return the share of loans that differ, for each model that does not reconcile."""
    if (table := evidence.tables.get("reconciliation")) is None:
        return {}
    whole = table[(table["segment_by"] == ALL) & (table["mismatches"] > 0)]
    return dict(zip(whole["model"], whole["mismatches"] / whole["n"], strict=True))


def as_approved(fitness: dict[str, Fitness]) -> dict[str, Fitness]:
    """A standard on `reconciled` rates production. Neither a new model nor a new map would meet it."""
    return {
        model: Fitness([each for each in own.ratings if each.metric != "reconciled"]) for model, own in fitness.items()
    }


def qualified(outcome: Outcome, config: Config, evidence: Evidence) -> Outcome:
    """Return the outcome with what the reconciliation means for it."""
    champion = config.champion.name
    shares = mismatched(evidence)
    same = twins(config, evidence)
    said = [*outcome.reasons, *(f"{name} is {champion} in another form, so it is no challenger." for name in same)]
    outcome = replace(outcome, reasons=said)
    if outcome.model in shares and outcome.model != champion:
        advice = f"Its implementation differs from it on {_percent(shares[outcome.model])} of the loans"
        outcome = replace(outcome, headline=f"{outcome.headline} {advice}: correct that first.")
    approved = [name for name in (champion, *same) if name in shares]
    if not approved:
        return outcome
    share = max(shares[name] for name in approved)
    fault = f"Production differs from the approved model on {_percent(share)} of the loans"
    if share < MATERIAL:
        return replace(outcome, headline=f"{outcome.headline} {fault}: correct that.")
    is_approved = champion in shares
    if is_approved and outcome.name in ("promote", "recalibrate", "redevelop"):
        return replace(outcome, headline=f"{fault}: correct that first. As approved: {outcome.headline}")
    judged = "as approved, which is not what runs" if is_approved else "as it runs, with its errors"
    said = [f"The figures are of {champion} {judged}. On those alone: {outcome.headline}", *said]
    return Outcome("inconclusive", None, f"{fault}: correct that first.", said, outcome.gain, NO_OUTLOOK)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 0.0001 else "under 0.01%"
