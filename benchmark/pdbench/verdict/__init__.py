"""Is each model fit for use, and should the champion be replaced? One verdict for each use."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from pdbench.config import Config
from pdbench.record.results import Verdict
from pdbench.schema.evidence import Evidence
from pdbench.schema.tables import FITNESS
from pdbench.verdict import challenge, production, reasons
from pdbench.verdict.advice import aligned, with_actions
from pdbench.verdict.contest import Contest, hold_contests, leaks_of
from pdbench.verdict.fitness import Fitness, rate_all
from pdbench.verdict.outcomes import Judge, Outcome
from pdbench.verdict.use import Use


def decide(config: Config, evidence: Evidence, models: list[str], recalibrated: str | None) -> tuple[Verdict, Evidence]:
    """Return the verdict, and the evidence with the models' ratings and with advice that agrees with it."""
    measured = {row.model for row in evidence.metrics if row.metric == "gini"}
    with_pds = {row.model for row in evidence.metrics if row.metric == "log_loss" and row.value is not None}
    twins = production.twins(config, evidence)
    verdict = Verdict()
    ratings = []
    for use, fitness in _rated(config, evidence, models, recalibrated):
        name = use.name
        entrants, benchmark = (measured, None) if use.ranking else (with_pds, recalibrated)
        challengers = {model.name: fitness[model.name] for model in config.challengers if model.name in entrants}
        challengers = {name: own for name, own in challengers.items() if name not in twins}
        contests = hold_contests(use, challengers, benchmark)
        if use.champion in entrants:
            outcome = Judge(use, production.as_approved(fitness), contests, benchmark).decide()
        else:
            why = "is a rank and gives no PDs" if use.champion in measured else "has no mature loans to be judged on"
            outcome = Outcome("inconclusive", None, "There is nothing to compare.", [f"{use.champion} {why}."])
        if left_out := [model.name for model in config.challengers if model.name in measured - entrants]:
            outcome.reasons.append(f"Not in the running, since a rank gives no PDs: {reasons.listed(left_out)}.")
        outcome = production.qualified(outcome, config, evidence)
        verdict[name] = _record(use, outcome, fitness, contests)
        for model, own in fitness.items():
            ratings += [(model, name, each.metric, each.light, each.reason) for each in own.ratings]
    tables = evidence.tables | {"fitness": FITNESS.conform(pd.DataFrame(ratings, columns=list(FITNESS.columns)))}
    if "cohorts" in tables:
        tables["cohorts"] = with_actions(tables["cohorts"], verdict)
    return verdict, replace(evidence, tables=tables, findings=aligned(evidence.findings, verdict, config))


def _rated(
    config: Config, evidence: Evidence, models: list[str], recalibrated: str | None
) -> Iterator[tuple[Use, dict[str, Fitness]]]:
    """Yield each use, with every model's fitness for it."""
    for name in ("ranking", "pricing"):
        use = Use(name, config, evidence)
        yield use, rate_all(use, models, recalibrated)
    if config.lifetime:
        from pdbench.verdict.lifetime import LifetimeUse

        lifetime = LifetimeUse(config, evidence)
        yield lifetime, lifetime.rate_all(models, recalibrated)


def _record(use: Use, outcome: Outcome, fitness: dict[str, Fitness], contests: list[Contest]) -> dict[str, Any]:
    """Return one use's part of `verdict.json`."""
    variation = outcome.gain and outcome.gain.variation
    outlook = outcome.outlook
    return {
        "outcome": outcome.name,
        "model": outcome.model,
        "headline": outcome.headline,
        "reasons": [*outcome.reasons, *filter(None, [outlook.sentence])],
        "fitness": {model: each.light for model, each in fitness.items()},
        "beyond_repair": [model for model, each in fitness.items() if each.beyond_repair],
        "blocked": {contest.model: contest.obstacles for contest in contests if contest.obstacles},
        "leaks": [model for model in use.config.models if leaks_of(use, model)],
        "periods": variation.periods if variation else use.periods,
        "periods_ahead": variation.periods_ahead if variation else None,
        "defaults_needed": outlook.defaults_needed,
        "periods_needed": outlook.periods_needed,
        "rules": [*reasons.rules(use), *challenge.rules(use)],
    }
