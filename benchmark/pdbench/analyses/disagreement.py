"""Where a challenger gains or loses most, and which features drive its difference from the champion."""

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.search import SliceSearch, confirm
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics.logistic import log_odds
from pdbench.metrics.rowwise import TINY
from pdbench.metrics.scores import log_loss_per_loan
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Floats
from pdbench.schema.tables import BASELINE, FEATURE, INTERVAL, MODEL, SIZE, TableSchema, flag, number, text

DISAGREEMENT = Kind("disagreement", "A challenger is worse than the champion on a slice, confirmed on other obligors.")
DIRECTIONS = {-1: "gains", 1: "loses"}


def find_disagreement(review: Review) -> Evidence:
    predictions = review.predictions
    defaulted, champion, pds = predictions.loans.defaulted, predictions.champion, predictions.pds
    challengers = [name for name in predictions.challengers if name in pds]
    if not (challengers and champion in pds and (search := SliceSearch.of(review))):
        return Evidence()
    champion_loss = log_loss_per_loan(defaulted, pds[champion])
    slices, drivers = [], []
    for model in challengers:
        pair = {"model": model, "baseline": champion}
        uplift = log_loss_per_loan(defaulted, pds[model]) - champion_loss
        for found in search.find(uplift):
            if measured := search.measure(found, uplift):
                slices.append(pair | {"direction": DIRECTIONS[found.sign]} | measured)
        gap = log_odds(pds[model][search.searched]) - log_odds(pds[champion][search.searched])
        drivers += [pair | {"feature": name, "share": share} for name, share in _drivers(search, gap)]
    evidence = Evidence()
    if slices:
        table = confirm(slices, review.config.evaluation.confidence)
        evidence.tables["disagreement"] = table.rename(columns={"found": "found_uplift", "value": "uplift"})
        evidence.findings += _findings(evidence.tables["disagreement"])
    if drivers:
        evidence.tables["drivers"] = pd.DataFrame(drivers)
    return evidence


def _drivers(search: SliceSearch, gap: Floats) -> list[tuple[str, float]]:
    """Return each column's share of the variance of a log-odds gap, under an additive fit to its bins."""
    bins, weights = search.bins, search.weights
    gap = gap - np.average(gap, weights=weights)
    if (variance := np.average(gap**2, weights=weights)) < 1e-12:
        return []
    residual = gap.copy()
    effects = {column.name: np.zeros(column.bins) for column in search.columns}
    sizes = {name: np.bincount(bins[name], weights, len(effect)) for name, effect in effects.items()}
    for name, effect in [*effects.items()] * 4:
        step = np.bincount(bins[name], residual * weights, len(effect)) / np.maximum(sizes[name], TINY)
        effect += step
        residual -= step[bins[name]]
    shares = {name: np.average(effect[bins[name]] * gap, weights=weights) for name, effect in effects.items()}
    return sorted(((name, max(share / variance, 0.0)) for name, share in shares.items()), key=lambda each: -each[1])


def _findings(slices: pd.DataFrame) -> list[Finding]:
    losses = slices[slices["confirmed"] & (slices["direction"] == "loses")]
    return [
        Finding(
            DISAGREEMENT,
            f"{row.model} is worse than {row.baseline} where {row.slice}: log loss is {row.uplift:.4f} a loan higher "
            f"on {row.n:,} loans that played no part in finding the slice.",
            model=row.model,
            severity="note",
        )
        for row in losses.drop_duplicates("model").itertuples()
    ]


SLICES = TableSchema(
    "disagreement",
    "The slices in which each challenger gains or loses most.",
    {
        **MODEL,
        **BASELINE,
        "slice": text("One or two conditions."),
        "direction": text("`gains` or `loses`."),
        **SIZE,
        "found_uplift": number("Loss uplift among the obligors that were searched."),
        "uplift": number("Loss uplift among the others, which the counts are of."),
        **INTERVAL,
        "p_value": number("Tests that uplift against 0."),
        "confirmed": flag("Whether it is significant after Holm's correction, with the sign that was found."),
    },
)
DRIVERS = TableSchema(
    "drivers",
    "The features behind the gap between two models' log-odds.",
    {**MODEL, **BASELINE, **FEATURE, "share": number("Its share of the gap's variance.")},
)
ANALYSIS = Analysis(
    name="disagreement",
    question="Where does a challenger differ from the champion, and why?",
    needs=[Need.OUTCOMES],
    tables=[SLICES, DRIVERS],
    findings=[DISAGREEMENT],
    run=find_disagreement,
)
