"""Models compared on the master scale, like for like, and how loans move between its grades."""

from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics import accuracy, backtests, ranking
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import ROUNDING
from pdbench.schema.catalogue import ON_THE_SCALE
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Floats, Ints, Loans
from pdbench.schema.tables import MODEL, SIZE, TableSchema, number, text

GRANULARITY = Kind("granularity", "A challenger's lead over a graded champion disappears on the master scale.")
OWN = {"gini_graded": ranking.gini, "log_loss_graded": accuracy.log_loss}
PAIRED = {"gini_difference_graded": ranking.gini_difference, "loss_uplift_graded": accuracy.loss_uplift}


def compare_on_scale(review: Review) -> Evidence:
    predictions, config = review.predictions, review.config
    whole = Slice(predictions, config)
    scale = MasterScale.of(config, predictions)
    champion = predictions.champion
    histories = Histories(predictions.loans)
    cells = []
    baseline = None
    for model, pds in predictions.pds.items():
        grades = scale.grade(pds).codes
        graded = _graded(whole, pds, grades)
        for metric, function in OWN.items():
            whole.measure(model, metric, function, graded)
        if model == champion:
            baseline = grades, graded
        elif baseline:
            for metric, paired in PAIRED.items():
                whole.measure(model, metric, paired, graded, baseline[1], baseline=champion)
            cells += _migrate(whole, scale, model, baseline[0], grades, whole.sample.weights, champion)
        if len(histories.earlier):
            cells += _migrate(whole, scale, model, *histories.moves(grades, whole.sample.weights))
    if cells:
        whole.evidence.tables["migration"] = pd.DataFrame(cells)
    if baseline:
        whole.evidence.findings += _granularity(whole)
    return whole.evidence


class Histories:
    """Each obligor's dates in order, where obligors repeat."""

    def __init__(self, loans: Loans) -> None:
        self.earlier: Ints = np.empty(0, int)
        """Positions among `starts` that are followed by a later date of the same obligor."""
        if loans.obligor is not None and loans.date is not None:
            self.order = np.argsort(loans.obligor, kind="stable")
            obligor, date = loans.obligor[self.order], loans.date[self.order]
            self.starts = np.flatnonzero(
                np.concatenate([[True], (obligor[1:] != obligor[:-1]) | (date[1:] != date[:-1])])
            )
            self.earlier = np.flatnonzero(np.diff(obligor[self.starts]) == 0)

    def moves(self, grades: Ints, weights: Floats) -> tuple[Ints, Ints, Floats]:
        """Return the grades before and after each step, and its weight. Of loans on one date, the worst counts."""
        worst = np.maximum.reduceat(grades[self.order], self.starts)
        return worst[self.earlier], worst[self.earlier + 1], weights[self.order[self.starts[self.earlier]]]


def _graded(whole: Slice, pds: Floats, grades: Ints) -> Scores:
    """Give each loan the mean PD of its grade, so that a model gains nothing from finer distinctions."""
    weights = whole.sample.weights
    sums = np.bincount(grades, weights * pds)
    sizes = np.bincount(grades, weights)
    return Scores((sums / np.where(sizes > 0, sizes, 1)).take(grades), whole.sample)


def _migrate(
    whole: Slice,
    scale: MasterScale,
    model: str,
    before: Ints,
    after: Ints,
    weights: Floats,
    baseline: str | None = None,
) -> list[dict[str, Any]]:
    """Record how far grades move, from the baseline's or else between dates, and return the matrix's cells."""
    names = list(scale.uppers)
    metric, between = ("regraded", "models") if baseline else ("migrated", "dates")
    cell = before.astype(np.intp) * len(names) + after
    counts, moves = (np.bincount(cell, terms, len(names) ** 2).reshape(len(names), -1) for terms in (None, weights))
    whole.record(model, f"{metric}_share", max(1 - moves.trace() / moves.sum(), 0), baseline)
    for side, bandwidth in zip(("upper", "lower"), backtests.bandwidths(moves), strict=True):
        whole.record(model, f"{metric}_{side}_bandwidth", bandwidth, baseline)
    return [
        {"model": model, "between": between, "from_grade": names[start], "to_grade": names[end]}
        | {"n": counts[start, end], "share": moves[start, end] / moves[start].sum()}
        for start, end in np.argwhere(counts)
    ]


def _granularity(whole: Slice) -> list[Finding]:
    """Say which challengers lead a champion that is no finer than the scale, but lose that lead on it."""
    predictions = whole.predictions
    margin = whole.config.decision.gini_margin
    rows = {(row.model, row.metric): row for row in whole.evidence.metrics if row.status == "ok"}
    if (graded := rows.get((predictions.champion, "gini_graded"))) is None:
        return []
    champion = ranking.gini(whole.scores(predictions.champion)).value
    if abs(champion - (graded.value or 0)) > ROUNDING:
        return []
    findings = []
    for model in predictions.challengers:
        row = rows.get((model, "gini_difference_graded"))
        if row and row.value is not None and row.lower is not None and (row.value < margin or row.lower <= 0):
            lead = ranking.gini(whole.scores(model)).value - champion
            if lead >= max(margin, row.value + margin / 2):
                message = (
                    f"{model} leads {predictions.champion} by {lead:.3f} in Gini, but on the master scale the "
                    f"difference is {row.value:+.3f} ({row.lower:+.3f} to {row.upper:+.3f}). The rest comes from finer "
                    "distinctions, which are lost if only grades are used."
                )
                findings.append(Finding(GRANULARITY, message, model=model))
    return findings


MIGRATION = TableSchema(
    "migration",
    "The cells of the matrices of moves between grades.",
    {
        **MODEL,
        "between": text("`models`, from the champion's grade; or `dates`, from an obligor's previous one."),
        "from_grade": text("The grade before."),
        "to_grade": text("The grade after."),
        "n": SIZE["n"],
        "share": number("Weighted share of those that started in that grade."),
    },
)
ANALYSIS = Analysis(
    name="migration",
    question="How do the models compare on the master scale, and how do loans move between its grades?",
    needs=[Need.OUTCOMES],
    metrics=list(ON_THE_SCALE),
    tables=[MIGRATION],
    findings=[GRANULARITY],
    run=compare_on_scale,
)
