"""What it would take to settle an inconclusive verdict: more defaults or, where they cannot, more periods."""

import math
from typing import NamedTuple

from scipy.special import ndtri

from pdbench.verdict.use import Gain, Use

POWER = 0.8


class Outlook(NamedTuple):
    sentence: str
    defaults_needed: int | None = None
    periods_needed: int | None = None


def to_settle(use: Use, gains: list[Gain], challengers: int) -> Outlook:
    """Plan for the gain that is furthest from settled."""
    growth, gain = max(((_growth(use, gain, challengers), gain) for gain in gains), key=lambda each: each[0])
    share = gain.variation.economy_share if gain.variation else 0.0
    if gain.variation and share * growth >= 1:  # the periods' own variance is already more than can be afforded
        period, periods = gain.variation.period, gain.variation.periods
        needed = _more(periods, growth)
        sentence = (
            f"The gain varies so much from {period} to {period} that more loans of the same {period}s would not settle "
            f"it. About {needed:,} more {period}{'s' * (needed > 1)}, beside the {periods} tested, might."
        )
        return Outlook(sentence, periods_needed=needed)
    row = use.overall(use.champion, "gini")
    defaults = row.n_defaults if row else 0
    needed = _more(defaults, growth * (1 - share) / (1 - share * growth))
    return Outlook(f"About {needed:,} more defaults, beside the {defaults:,} tested, would probably settle it.", needed)


def to_judge_at_all(use: Use) -> Outlook:
    rarer = use.overall(use.champion, "rarer_obligors")
    effective = (rarer and rarer.value) or 0
    least = use.config.evaluation.min_defaults
    if rarer and effective < least <= min(rarer.n_defaults, rarer.n - rarer.n_defaults) and effective % 1:
        return Outlook("Check the weights and obligor ids. If they are right, it takes more obligors of that size.")
    needed = max(least - int(effective), 1)
    sentence = f"Judging at all takes {needed:,} more defaulted obligors (or good ones, if they are the fewer)."
    return Outlook(sentence, needed)


def _more(have: int, growth: float) -> int:
    return math.ceil(float(f"{max(have * (growth - 1), have / 10, 1):.2g}"))


def _growth(use: Use, gain: Gain, challengers: int) -> float:
    """Return how many times the evidence would, four times in five, show the gain or rule a material one out."""
    error = (gain.upper - gain.lower) / (2 * ndtri(1 - use.alpha / 2))
    if gain.value >= use.margin:
        distance = gain.value
        tail = use.alpha / (2 * challengers)
    else:  # a gain that sits on the margin would never be settled, so plan for one half a margin away
        distance = max(use.margin - gain.value, use.margin / 2)
        tail = use.alpha / 2
    return float((error * (ndtri(1 - tail) + ndtri(POWER)) / max(distance, 1e-6)) ** 2)
