"""Whether the champion's grades hold obligors of like risk, and differ from their neighbours."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.grading.tallies import Tallies
from pdbench.analyses.slicing.search import Found, SliceSearch, confirm
from pdbench.analyses.slicing.slices import Slice, intervals_of, sample_of
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics import backtests
from pdbench.metrics.disclosure import count_obligors
from pdbench.metrics.goodness import effective_counts
from pdbench.metrics.rowwise import TINY
from pdbench.metrics.sample import Undefined
from pdbench.metrics.uncertainty import difference, mean_of
from pdbench.schema.evidence import FEWEST_OBLIGORS, Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Ints
from pdbench.schema.tables import DEFAULT_RATE, INTERVAL, MODEL, SIZE, TableSchema, flag, number, text

# Any grade of a continuous PD has a safer and a riskier end, so only a wider gap than that is a finding.
MATERIAL_RATIO = 1.5
MIXED_GRADE = Kind(
    "mixed_grade", "Part of a grade defaults at another rate than the rest, confirmed on other obligors."
)
ALIKE_GRADES = Kind("alike_grades", "The default rates of neighbouring grades cannot be told apart.")

Row = dict[str, Any]


def judge_scale(review: Review) -> Evidence:
    predictions = review.predictions
    champion = predictions.champion
    if champion in predictions.ranks:
        return Evidence()
    scale = MasterScale.of(review.config, predictions)
    grades = scale.grade(predictions.scores[champion])
    evidence = Evidence()
    if pairs := list(_neighbours(review, grades)):
        evidence.tables["heterogeneity"] = pd.DataFrame(pairs).assign(model=champion)
        evidence.findings += _alike(pairs, champion)
    if slices := list(_slices(review, grades)):
        table = confirm(slices, review.config.evaluation.confidence).rename(columns={"value": "difference"})
        evidence.tables["homogeneity"] = table.drop(columns="found").assign(model=champion)
        evidence.findings += _mixed(table, champion)
    return evidence


def _neighbours(review: Review, grades: pd.Categorical) -> Iterator[Row]:
    """Yield each pair of neighbours among the grades that have obligors enough to show."""
    whole = Slice(review.predictions, review.config)
    pds = whole.scores(review.predictions.champion)
    size = len(grades.categories)
    n, defaults, _ = Tallies.of(grades.codes, size, pds, effective_counts(pds).n / whole.sample.total)
    filled = np.flatnonzero(count_obligors(grades.codes, size, whole.sample.obligor) >= FEWEST_OBLIGORS)
    for safer, riskier in pairwise(filled):
        row = {"safer_grade": grades.categories[safer], "grade": grades.categories[riskier]}
        row |= {"safer_default_rate": defaults[safer] / n[safer], "default_rate": defaults[riskier] / n[riskier]}
        try:
            p_value = backtests.heterogeneity(n[safer], defaults[safer], n[riskier], defaults[riskier]).p_value
        except Undefined:
            yield row | {"distinct": False}
        else:
            yield row | {"p_value": p_value, "distinct": p_value < review.config.evaluation.backtests.p_value.amber}


def _slices(review: Review, grades: pd.Categorical) -> Iterator[Row]:
    """Yield for each grade the slice that defaults most, and the one that defaults least."""
    if not (search := SliceSearch.of(review)):
        return
    outcome = review.predictions.loans.defaulted.astype(float)
    searched, size = grades.codes[search.searched], len(grades.categories)
    bads, loans = (np.bincount(searched, search.weights * each, size) for each in (outcome[search.searched], 1))
    excess = outcome - (bads / np.maximum(loans, TINY))[grades.codes]
    for code in np.flatnonzero(bads):
        members = grades.codes == code
        held = search.held[members[search.held]]
        for sign in (1, -1):
            for found in islice(search.find(excess, members, [sign]), 1):
                if row := _against_the_rest(review, found, held):
                    yield {"grade": grades.categories[code]} | row


def _against_the_rest(review: Review, found: Found, held: Ints) -> Row | None:
    """Set a slice against the rest of its grade, among the obligors that played no part in finding it."""
    loans, config = review.predictions.loans, review.config
    inside = np.isin(held, found.held, assume_unique=True, kind="table") if len(found.held) else held < 0
    own, rest = (sample_of(loans, held[rows]) for rows in (inside, ~inside))
    if min(own.obligors, rest.obligors) < FEWEST_OBLIGORS:
        return None
    both = sample_of(loans, held)
    gap = difference(mean_of(both.outcome, both, inside), mean_of(both.outcome, both, ~inside))
    # A side with few defaults understates its own variance, so each must expect some at the grade's rate.
    expected = min(own.total, rest.total) / both.total * min(both.effective_by_class)
    return {
        "slice": found.label,
        "n": own.n,
        "n_defaults": own.n_defaults,
        "default_rate": own.default_rate,
        "rest_default_rate": rest.default_rate,
        "found": found.mean,
        **intervals_of(config).estimate(gap, both)._asdict(),
        "judged": expected >= config.evaluation.min_defaults / 2,
    }


def _alike(pairs: list[Row], champion: str) -> list[Finding]:
    if not (alike := [f"{row['safer_grade']} and {row['grade']}" for row in pairs if not row["distinct"]]):
        return []
    message = (
        f"In {len(alike)} of {len(pairs)} pairs of neighbouring grades of {champion}, the riskier is not shown to "
        f"default more often: {'; '.join(alike)}. The scale may be finer than these defaults can support."
    )
    return [Finding(ALIKE_GRADES, message, model=champion, severity="note")]


def _mixed(slices: pd.DataFrame, champion: str) -> list[Finding]:
    rates = slices[["default_rate", "rest_default_rate"]]
    material = slices[slices["confirmed"] & (rates.max(axis=1) >= MATERIAL_RATIO * rates.min(axis=1))]
    if material.empty:
        return []
    worst = material.loc[material["p_value"].idxmin()]
    grades = list(dict.fromkeys(material["grade"]))
    message = (
        f"Obligors of unlike risk share {'grades' if len(grades) > 1 else 'grade'} {', '.join(grades)} of {champion}. "
        f"In {worst['grade']}, {worst['default_rate']:.2%} default where {worst['slice']}, against "
        f"{worst['rest_default_rate']:.2%} of the rest, among loans that played no part in finding the slice."
    )
    return [Finding(MIXED_GRADE, message, model=champion)]


HETEROGENEITY = TableSchema(
    "heterogeneity",
    "Each of the champion's grades against the next safer one.",
    {
        **MODEL,
        "safer_grade": text("The next safer grade that has ten obligors."),
        "grade": text("The riskier grade."),
        "safer_default_rate": number("Weighted default rate of the safer grade."),
        **DEFAULT_RATE,
        "p_value": number("One-sided, of the two rates being equal. Empty where neither grade has a default."),
        "distinct": flag("Whether that is below the amber limit."),
    },
)
HOMOGENEITY = TableSchema(
    "homogeneity",
    "The slices that stand out most within each of the champion's grades, measured on held-out obligors.",
    {
        **MODEL,
        "grade": text("The grade."),
        "slice": text("One or two conditions."),
        **SIZE,
        **DEFAULT_RATE,
        "rest_default_rate": number("That of the rest of the grade."),
        "difference": number("The first minus the second."),
        **INTERVAL,
        "p_value": number("Tests that difference against 0."),
        "confirmed": flag("Whether it is significant after Holm's correction, with the sign that was found."),
    },
)
ANALYSIS = Analysis(
    name="rating_scale",
    question="Does each grade hold obligors of like risk, and differ from its neighbours?",
    needs=[Need.OUTCOMES],
    tables=[HETEROGENEITY, HOMOGENEITY],
    findings=[MIXED_GRADE, ALIKE_GRADES],
    run=judge_scale,
)
