"""What a reader must know of how the term structures and their outcomes were made."""

from collections.abc import Iterator

import numpy as np

from pdbench.analyses.lifetime.horizons import lifetime_of
from pdbench.analyses.unit import Review
from pdbench.config.models import Scored
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.lifetime import VANISHED
from pdbench.support.phrases import in_words

EXTENDED = Kind("extended", "A model has no PD of its own for some horizon, and was given one at a constant hazard.")
FOLLOW_UP = Kind("follow_up", "How long the test loans were followed, and how those that vanished were allowed for.")
KINDS = [EXTENDED, FOLLOW_UP]


def remarks(review: Review, measured: Evidence) -> list[Finding]:
    return [*_extensions(review), *_follow_up(review)]


def _extensions(review: Review) -> Iterator[Finding]:
    config, lifetime = review.config, lifetime_of(review)
    own = config.data.horizon_months
    for model in (name for name in config.models if name in lifetime.pds):
        root = config.root_of(model)
        given = {own, *root.term_structure} if isinstance(root, Scored) else {own}
        if root.type == "hazard" or not (lacking := [each for each in lifetime.horizons if each not in given]):
            continue
        message = (
            f"{model} gives no PD over {_months(lacking)}, so those that it gives are extended at a "
            "constant hazard. That allows for neither repayment nor the ageing of a loan."
        )
        yield Finding(EXTENDED, message, model=model, severity="note")


def _follow_up(review: Review) -> Iterator[Finding]:
    lifetime = lifetime_of(review)
    histories, longest = lifetime.histories, lifetime.horizons[-1]
    counts = {months: int(np.count_nonzero(histories.followed >= months)) for months in lifetime.horizons}
    if unseen := [months for months, count in counts.items() if not count]:
        message = f"No test loan has been followed for {_months(unseen)}, so PDs over that time are not judged."
        yield Finding(FOLLOW_UP, f"{message} They still enter the expected losses.")
    seen = histories.joined(lifetime.partly_seen.histories)
    if vanished := np.count_nonzero((seen.fate == VANISHED) & (seen.months < longest)):
        message = (
            f"{vanished:,} test rows vanish within {longest} months, with neither a default nor a stated repayment. "
            "At each horizon at which one is not judged, the loans still seen stand in for it."
        )
        yield Finding(FOLLOW_UP, message, severity="note")


def _months(horizons: list[int]) -> str:
    return f"{in_words(map(str, horizons), 'or')} months"
