"""The slices in which one model is wrong in level, or fails to order loans, though it is right overall."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from pdbench.analyses.challenge.decisions import columns, distinct_models
from pdbench.analyses.slicing.search import Found, SliceSearch, confirm
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Review
from pdbench.metrics import calibration, ranking
from pdbench.metrics.logistic import fit_logistic, log_odds
from pdbench.metrics.sample import Floats, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.shares import for_many
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.tables import MODEL, SIZE, TableSchema, flag, number, text

MATERIAL_ODDS = 1.25
MATERIAL_SLOPE = 0.6
SHARE_OF_ALARMS = 1 / 3  # of the false alarms that the study's confidence allows; protected groups take another third
ENDS = {"lower": "Lower end of its interval.", "upper": "Upper end of its interval."}

WEAK_SPOT = Kind("weak_spot", "A model misjudges a slice of loans, confirmed on obligors that did not find it.")
WEAK_SPOTS = TableSchema(
    "weak_spots",
    "Where each model errs most, once recalibrated over all test loans. Measured on obligors that were not searched.",
    {
        **MODEL,
        "slice": text("One or two conditions."),
        "fault": text("`understates` or `overstates` risk, or `misorders` loans."),
        **SIZE,
        "observed_to_expected": number("Default rate over mean PD."),
        **{f"observed_to_expected_{end}": number(meaning) for end, meaning in ENDS.items()},
        "slope": number("For `misorders`, the calibration slope: 1 is right, and at 0 the PDs say nothing."),
        **{f"slope_{end}": number(meaning) for end, meaning in ENDS.items()},
        "gini": number("The model's Gini in the slice."),
        "champion_observed_to_expected": number("The champion's, in the same slice."),
        "champion_gini": number("The champion's, in the same slice."),
        "confirmed": flag("Whether it is material, and significant after Holm's correction over all models' slices."),
    },
)


def find_weak_spots(review: Review) -> Evidence | None:
    """Return None if there is nothing to search."""
    whole = Slice(review.predictions, review.config)
    if whole.why_thin or not (search := SliceSearch.of(review)):
        return None
    pds = {model: _recalibrated(whole, model) for model in distinct_models(review.config)}
    rows = []
    for model in pds:
        for fault, found, terms in _suspects(search, whole, pds[model]):
            if row := search.measure(found, terms):
                rows.append(row | _described(Slice(whole.predictions, whole.config, found.held), model, fault, pds))
    if not rows:
        return Evidence()
    table = confirm(rows, for_many(whole.intervals, 1 / SHARE_OF_ALARMS).confidence)
    table["confirmed"] &= table["material"]
    worst = table[table["confirmed"]].sort_values("p_value", kind="stable").drop_duplicates("model")
    findings = [_finding(row) for row in worst.to_dict("records")]
    return Evidence(tables={"weak_spots": table.reindex(columns=list(WEAK_SPOTS.columns))}, findings=findings)


def _recalibrated(whole: Slice, model: str) -> Floats:
    """A level or a bend that is wrong everywhere is the verdict's matter, and would make every slice look weak."""
    scores, sample = whole.predictions.scores[model], whole.sample
    risk = ndtri(rankdata(scores) / (sample.n + 1)) if model in whole.predictions.ranks else log_odds(scores)
    risk = (risk - risk.mean()) / (risk.std() or 1)
    terms = np.stack([np.ones(sample.n), risk, risk**2])
    start = np.array([log_odds(np.array([sample.default_rate]))[0], 0, 0])
    return fit_logistic(terms, sample.outcome, sample.weights / sample.weights.mean(), start=start, ridge=1e-3).pds


def _suspects(search: SliceSearch, whole: Slice, pds: Floats) -> Iterator[tuple[str, Found, Floats]]:
    residual = whole.sample.outcome - pds
    for found in search.find(residual):
        yield "understates" if found.sign > 0 else "overstates", found, residual
    # Where PDs do not order loans, the risky ones default less than expected and the safe ones more.
    risk = log_odds(pds)
    misordered = residual * (np.average(risk, weights=whole.sample.weights * pds * (1 - pds)) - risk)
    for found in search.find(misordered, signs=(1,)):
        yield "misorders", found, misordered


def _described(part: Slice, model: str, fault: str, pds: dict[str, Floats]) -> dict[str, Any]:
    sample, intervals = part.sample, part.intervals
    champion = part.predictions.champion
    own = Scores(pds[model][part.rows], sample)
    row: dict[str, Any] = {"model": model, "fault": fault, "material": False}
    with suppress(Undefined):
        row |= columns("observed_to_expected", calibration.observed_to_expected(own, intervals))
        row["champion_observed_to_expected"] = sample.default_rate / sample.mean(pds[champion][part.rows])
        row["gini"] = ranking.gini(part.scores(model)).value
        row["champion_gini"] = ranking.gini(part.scores(champion)).value
        if fault == "misorders":
            slope = intervals.estimate(calibration.calibration_slope(own), sample)
            row |= columns("slope", slope) | {"material": slope.value < MATERIAL_SLOPE and (slope.upper or 1) < 1}
        else:
            observed, expected = log_odds(np.array([sample.default_rate, sample.mean(own.values)]))
            row["material"] = abs(observed - expected) > np.log(MATERIAL_ODDS)
    return row


def _finding(row: dict[Any, Any]) -> Finding:
    if row["fault"] == "misorders":
        problem = f"orders loans poorly where {row['slice']}: its Gini there is {row['gini']:z.2f}"
    else:
        ratio, lower, upper = (row[f"observed_to_expected{end}"] for end in ("", "_lower", "_upper"))
        problem = (
            f"{row['fault']} risk where {row['slice']}: defaults there are {ratio:.2f} times what its PDs mean "
            f"elsewhere ({lower:.2f} to {upper:.2f})"
        )
    message = f"{row['model']} {problem}. This is measured on {row['n']:,} loans that played no part in finding it."
    return Finding(WEAK_SPOT, message, model=row["model"])
