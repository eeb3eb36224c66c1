"""Shares of separate groups of loans, and the ratios and gaps between them.

Intervals join each share's own Wilson interval (Newcombe, 1998; Zou and Donner, 2008), so they hold near 0 and 1 too.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Self

from pdbench.metrics.sample import Floats, Sample, Undefined
from pdbench.metrics.uncertainty import ROUNDING, Estimate, Intervals, mean_of


class Share(NamedTuple):
    value: float
    size: float
    """How many independent, unweighted loans would pin it as precisely."""

    @classmethod
    def of(cls, parts: Floats, sample: Sample) -> Self:
        """`parts` holds how much of each loan counts, from 0 to 1."""
        mean = mean_of(parts, sample)
        variance = sample.variance(mean.influence())
        if variance < ROUNDING**2:
            return cls(mean.value, sample.equivalent_obligors)
        return cls(mean.value, mean.value * (1 - mean.value) / variance)

    def limits(self, intervals: Intervals) -> tuple[float, float]:
        lower, upper = intervals.wilson(self.value, max(self.size, ROUNDING))
        return float(lower), float(upper)

    def estimate(self, intervals: Intervals) -> Estimate:
        return Estimate(self.value, *self.limits(intervals))


def ratio(share: Share, reference: Share, intervals: Intervals) -> Estimate:
    """Return one share over another.

    >>> [round(each, 2) for each in ratio(Share(0.4, 500), Share(0.8, 500), Intervals())[:3]]
    [0.5, 0.44, 0.56]
    """
    lower, upper = share.limits(intervals)
    least, most = reference.limits(intervals)
    if least < ROUNDING:
        raise Undefined("no loan is approved")
    if lower < ROUNDING:
        return Estimate(0.0, 0.0, upper / least)
    value = share.value / reference.value
    down = math.hypot(math.log(share.value / lower), math.log(most / reference.value))
    up = math.hypot(math.log(upper / share.value), math.log(reference.value / least))
    return Estimate(value, value * math.exp(-down), value * math.exp(up))


def gap(share: Share, reference: Share, intervals: Intervals) -> Estimate:
    """Return one share minus another."""
    lower, upper = share.limits(intervals)
    least, most = reference.limits(intervals)
    value = share.value - reference.value
    down = math.hypot(share.value - lower, most - reference.value)
    up = math.hypot(upper - share.value, reference.value - least)
    return Estimate(value, value - down, value + up)


def for_many(intervals: Intervals, looks: float) -> Intervals:
    """Return intervals of which this many all hold together at the same confidence (Bonferroni)."""
    return replace(intervals, confidence=1 - (1 - intervals.confidence) / max(looks, 1))
