"""A model whose output is a column of the data. `pdbench.data` reads the column, and turns it into PDs."""

from dataclasses import replace

import numpy as np

from pdbench.config.models import Scored
from pdbench.models.calibration.maps import INSIDE
from pdbench.models.profiles import Profile, profile_columns, rows_to_profile
from pdbench.schema.loans import Book, Floats, Ints

SCORE_KINDS = {"pd": "PDs", "percent": "PDs in percent", "points": "points", "grade": "grades", "rank": "a ranking"}


def describe_scored(scored: Scored) -> str:
    return f"Frozen model: {SCORE_KINDS[scored.kind]} from column {scored.column}"


def in_own_units(scored: Scored, scores: Floats) -> Floats:
    """Undo the conversion of a scored model's column to PDs, or to a rank on which higher is riskier."""
    if scored.points is None or scored.odds is None or scored.pdo is None:
        factor = 100 if scored.kind == "percent" else -1 if scored.higher_is == "safer" else 1
        return scores * factor + 0.0  # adding zero turns -0.0 into 0.0
    pds = np.clip(scores, *INSIDE)
    return np.round(scored.points + scored.pdo * np.log2((1 - pds) / pds / scored.odds), 2) + 0.0


def profile_scored(scored: Scored, book: Book, rows: Ints, unscored: int) -> dict[str, Profile]:
    """Return the profile of the model's column on these rows. The `unscored` loans have already left the book."""
    scores = book.loans.scores[scored.name][rows_to_profile(rows, book.loans.obligor)]
    profiles = profile_columns({scored.column: in_own_units(scored, scores)}, {})
    missing = unscored / (unscored + len(book.loans))
    # A grade has no units, and `scale` checks it.
    return {
        column: Profile(missing) if scored.scale else replace(profile, missing=missing)
        for column, profile in profiles.items()
    }
