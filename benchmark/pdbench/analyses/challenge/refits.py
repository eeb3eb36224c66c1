"""How much of each model, and of each challenger's lead, is the luck of one fit."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.challenge.decisions import Policy
from pdbench.analyses.slicing.slices import Slice, sample_of
from pdbench.analyses.unit import Review
from pdbench.metrics import accuracy, ranking
from pdbench.metrics.logistic import log_odds
from pdbench.metrics.quantiles import quantiles
from pdbench.metrics.sample import Floats, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Statistic, difference, mean_of
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import evenly_spread
from pdbench.schema.tables import BASELINE, MODEL, TableSchema, count, flag, number, text
from pdbench.schema.trials import Refit, Trials

AHEAD_IN = 0.8  # of the refits
KEPT_OF_MARGIN = 0.5
Merits = Mapping[tuple[str, str], float]
"""By model and use."""

FRAGILE_LEAD = Kind("fragile_lead", "A challenger's lead does not survive refitting. It blocks promotion.")
USE = {"use": text("For `ranking` a lead is in Gini. For any other use it is a share of the baseline's log loss.")}
KIND = {"kind": text("`seed`, or `resample`: another seed and four fifths of the obligors.")}
REFIT_LEADS = TableSchema(
    "refit_leads",
    "Each challenger's lead on the test loans, after each refit of every trained model.",
    {
        **MODEL,
        **BASELINE,
        **USE,
        **KIND,
        "position": count("The refit, from 0."),
        "lead": number("Positive is better."),
    },
)
LEADS = TableSchema(
    "leads",
    "Whether each challenger's lead survives the refits. For pricing, it is over the better of the two champions.",
    {
        **MODEL,
        **BASELINE,
        **USE,
        "lead": number("In the study. Positive is better."),
        "median": number("Over the refits."),
        "lowest": number("Over the refits."),
        "highest": number("Over the refits."),
        "refits": count("How many there were."),
        "ahead": count("Those in which it led."),
        "fragile": flag("Whether a significant lead of the margin held in under 80% of them, or kept under half that."),
    },
)
PD_SPREAD = TableSchema(
    "pd_spread",
    "How far single loans' PDs move from the study's when a model is refitted, on a sample of the test loans.",
    {
        **MODEL,
        **KIND,
        "typical": number("The factor by which the median loan's odds differ, as a root mean square over the refits."),
        "high": number("The same, at the 95th percentile of loans."),
        "regraded": number("Mean share of loans that change grade."),
        "switched": number("Mean share of loans that change sides of the cut-off."),
    },
)
COEFFICIENT_SPREAD = TableSchema(
    "coefficient_spread",
    "The last fold's scorecard coefficients over the refits on resampled obligors. A dropped feature counts as 0.",
    {
        **MODEL,
        "feature": text("The feature's name, or `(intercept)`."),
        "coefficient": number("In the study."),
        "lowest": number("Over the refits."),
        "highest": number("Over the refits."),
        "kept": number("Share of the refits that kept the feature."),
    },
)


def judge_refits(review: Review, trials: Trials, policy: Policy) -> Evidence:
    if review.earlier and review.earlier.leads is not None:
        return _still_fragile(review.earlier.leads, review)
    if not trials.refits:
        return Evidence()
    whole = Slice(review.predictions, review.config)
    try:
        each_refit, leads = _leads(whole, trials.refits)
    except Undefined:
        each_refit, leads = [], []
    rows = {
        "refit_leads": each_refit,
        "leads": leads,
        "pd_spread": list(_spread_of_pds(review, trials.refits, policy)),
        "coefficient_spread": list(_spread_of_coefficients(trials)),
    }
    findings = [_fragile(row) for row in leads if row["fragile"]]
    return Evidence(tables={name: pd.DataFrame(each) for name, each in rows.items() if each}, findings=findings)


def _still_fragile(leads: pd.DataFrame, review: Review) -> Evidence:
    """A monitor run fits nothing, so it cannot show that a lead has become steadier. The study's block stands."""
    fragile = leads[leads["fragile"] & leads["model"].isin(review.predictions.challengers)]
    if fragile.empty:
        return Evidence()
    return Evidence(tables={"leads": fragile}, findings=[_fragile(row) for row in fragile.to_dict("records")])


def _leads(whole: Slice, refits: list[Refit]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    predictions = whole.predictions
    statistics = dict(_merits(whole, predictions.scores, predictions.lifetime.pds if predictions.lifetime else {}))
    study = {key: each.value for key, each in statistics.items()}
    refitted = [
        study | {key: each.value for key, each in _merits(whole, refit.scores, refit.term_structures)}
        for refit in refits
    ]
    each_refit, leads = [], []
    for model, baseline, use in _contests(whole, study):
        if {model, baseline}.isdisjoint(refits[0].scores):
            continue
        keys = {"model": model, "baseline": baseline, "use": use}
        lead = _lead(study, model, baseline, use)
        again = np.array([_lead(merits, model, baseline, use) for merits in refitted])
        each_refit += [keys | {"kind": refits[at].kind, "position": at, "lead": each} for at, each in enumerate(again)]
        decision = whole.config.decision
        margin = decision.gini_margin if use == "ranking" else decision.log_loss_margin
        survives = (again > 0).mean() >= AHEAD_IN and np.median(again) >= KEPT_OF_MARGIN * margin
        gain = difference(statistics[model, use], statistics[baseline, use])
        fragile = not survives and lead >= margin and _is_significant(whole, gain)
        spread = {"median": np.median(again), "lowest": again.min(), "highest": again.max()}
        counts = {"refits": len(again), "ahead": int((again > 0).sum())}
        leads.append(keys | {"lead": lead} | spread | counts | {"fragile": fragile})
    return each_refit, leads


def _merits(
    whole: Slice, scores: Mapping[str, Floats], term_structures: Mapping[str, Floats]
) -> Iterator[tuple[tuple[str, str], Statistic]]:
    """Yield by model and use its Gini, or its log loss."""
    for model, values in scores.items():
        own = Scores(values, whole.sample)
        yield (model, "ranking"), ranking.gini(own)
        if model not in whole.predictions.ranks:
            yield (model, "pricing"), accuracy.log_loss(own)
    if lifetime := whole.predictions.lifetime:
        from pdbench.metrics.survival import lifetime_loss_per_loan

        for model, pds in term_structures.items():
            losses = lifetime_loss_per_loan(lifetime.histories, lifetime.horizons, pds.astype(float))
            yield (model, "lifetime"), mean_of(losses, whole.sample)


def _contests(whole: Slice, merits: Merits) -> Iterator[tuple[str, str, str]]:
    """Yield each challenger, its baseline and the use. A log loss must beat the better of the two champions."""
    predictions = whole.predictions
    for model, use in merits:
        if model in predictions.challengers and (predictions.champion, use) in merits:
            losses = {
                name: merits.get((name or "", use), np.inf) for name in (predictions.champion, predictions.recalibrated)
            }
            yield model, predictions.champion if use == "ranking" else str(min(losses, key=losses.__getitem__)), use


def _lead(merits: Merits, model: str, baseline: str, use: str) -> float:
    own, other = merits[model, use], merits[baseline, use]
    return own - other if use == "ranking" else 1 - own / other


def _is_significant(whole: Slice, gain: Statistic) -> bool:
    """A lead that the test loans do not show anyway is no finding."""
    p_value = whole.intervals.estimate(gain, whole.sample).p_value
    return p_value is not None and p_value < 1 - whole.intervals.confidence


def _fragile(row: dict[str, Any]) -> Finding:
    style = "z.3f" if row["use"] == "ranking" else "z.2%"
    lead, median = (f"{row[name]:{style}}".replace("-", "−") for name in ("lead", "median"))
    message = (
        f"The lead of {row['model']} for {row['use']} does not survive refitting. It is {lead} of "
        f"{'Gini' if row['use'] == 'ranking' else 'log loss'} in the study, but {median} in the median of "
        f"{row['refits']} refits under other seeds and resampled obligors, of which it led in {row['ahead']}."
    )
    return Finding(FRAGILE_LEAD, message, model=row["model"])


def _spread_of_pds(review: Review, refits: list[Refit], policy: Policy) -> Iterator[dict[str, Any]]:
    assert review.config.challenge
    predictions = review.predictions
    rows = evenly_spread(len(predictions.loans), review.config.challenge.loans)
    sample = sample_of(predictions.loans, rows)
    for model in (name for name in review.config.models if name in refits[0].scores):
        before = predictions.scores[model][rows].astype(np.float32).astype(float)  # as the refits are held
        for kind in dict.fromkeys(refit.kind for refit in refits):
            again = [refit.scores[model][rows].astype(float) for refit in refits if refit.kind == kind]
            moves = Scores(np.sqrt(np.mean((log_odds(np.array(again)) - log_odds(before)) ** 2, axis=0)), sample)
            typical, high = np.exp(quantiles(moves.sorted[1], np.array([0.5, 0.95]), moves.cumulative_weight))
            regraded = np.mean([sample.mean(policy.regraded(pds, before)) for pds in again])
            switched = np.mean([sample.mean(abs(policy.approved(pds) - policy.approved(before))) for pds in again])
            yield {
                "model": model,
                "kind": kind,
                "typical": typical,
                "high": high,
                "regraded": regraded,
                "switched": switched,
            }


def _spread_of_coefficients(trials: Trials) -> Iterator[dict[str, Any]]:
    resampled = [refit.coefficients for refit in trials.refits if refit.kind == "resample"]
    if trials.coefficients is None:
        return
    last = trials.coefficients["fold"].iloc[-1]
    fits = [table[table["fold"] == last] for table in (trials.coefficients, *resampled) if table is not None]
    table = pd.concat([fit.set_index(["model", "feature"])["coefficient"] for fit in fits], axis=1, ignore_index=True)
    for (model, feature), values in zip(table.index, table.to_numpy(), strict=True):
        study, *again = np.nan_to_num(values)
        spread = {"lowest": min(again), "highest": max(again), "kept": np.isfinite(values[1:]).mean()}
        yield {"model": model, "feature": feature, "coefficient": study} | spread
