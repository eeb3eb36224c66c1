"""Predicted against observed cumulative default, for all test loans, each vintage and each of the champion's grades."""

from collections.abc import Iterator

import numpy as np

from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.lifetime.horizons import lifetime_of
from pdbench.analyses.slicing.cohorts import cohorts_of
from pdbench.analyses.slicing.slices import groups
from pdbench.analyses.unit import Review
from pdbench.metrics.disclosure import pool_levels
from pdbench.metrics.survival import aalen_johansen
from pdbench.schema.evidence import FEWEST_OBLIGORS, POOLED, RATING_GRADE, WHOLE, Curve, Place
from pdbench.schema.lifetime import Followed
from pdbench.schema.loans import Floats, Rows


def draw_curves(review: Review) -> list[Curve]:
    lifetime, predictions = lifetime_of(review), review.predictions
    loans = predictions.loans
    assert loans.date is not None
    tested = Followed(loans.date, loans.weight, loans.obligor, lifetime.histories)
    curves = []
    for place, rows, partly_seen in _groups(review):
        own = tested.take(rows)
        curves += _observed(predictions.champion, place, own, partly_seen, lifetime.horizons[-1])
        for model, pds in lifetime.pds.items():
            means = np.average(pds[:, rows], axis=1, weights=own.weight)
            curves.append(Curve(model, "cumulative_pd", None, place, [0, *lifetime.horizons], [0, *means]))
    return curves


def _groups(review: Review) -> Iterator[tuple[Place, Rows, Followed]]:
    """Yield each group's test loans, and its rows that were only partly seen. Those have no PD, and so no grade."""
    predictions, partly_seen = review.predictions, lifetime_of(review).partly_seen
    dates = predictions.loans.date
    assert dates is not None
    yield WHOLE, slice(None), partly_seen
    for cohort, rows in cohorts_of(predictions.loans, review.config).items():
        within = partly_seen.date >= dates[rows.start]
        if rows.stop < len(dates):
            within &= partly_seen.date < dates[rows.stop]
        yield Place.of_cohort(cohort), rows, partly_seen.take(within)
    if predictions.champion not in predictions.ranks:
        grades = MasterScale.of(review.config, predictions).grade(predictions.scores[predictions.champion])
        grades, _ = pool_levels(grades, predictions.loans.obligor)
        for grade, members in groups(grades):
            yield Place(POOLED, RATING_GRADE, grade), members, partly_seen.take(slice(0))


def _observed(champion: str, place: Place, loans: Followed, partly_seen: Followed, longest: int) -> list[Curve]:
    """A curve ends with the last month that enough obligors have reached."""
    histories = loans.histories.joined(partly_seen.histories)
    weights: Floats | None = None if loans.weight is None else np.r_[loans.weight, partly_seen.weight]
    incidence = aalen_johansen(histories, longest, weights)
    months = np.arange(min(_reached(loans), longest) + 1)
    shares = {"cumulative_default": incidence.defaulted, "cumulative_exit": incidence.repaid}
    return [
        Curve(champion, curve, None, place, months, share[months], n=incidence.at_risk[months])
        for curve, share in shares.items()
    ]


def _reached(loans: Followed) -> int:
    followed = loans.histories.followed
    if loans.obligor is not None:
        longest = np.zeros(loans.obligor.max() + 1, followed.dtype)
        np.maximum.at(longest, loans.obligor, followed)
        followed = longest
    return int(np.sort(followed)[-FEWEST_OBLIGORS]) if len(followed) >= FEWEST_OBLIGORS else 0
