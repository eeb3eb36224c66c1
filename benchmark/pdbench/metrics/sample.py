"""The loans a metric is measured on, and the variance of a sum over them."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pdbench.metrics.rowwise import Floats, Ints, PerSample, column, dot, tally

__all__ = ["Floats", "Ints", "Reasons", "Sample", "Undefined", "either", "undefined_if"]

Reasons = NDArray[Any] | None
"""Why each sample of a stack has no value, with "" for those that have one. None if all have."""


class Undefined(ValueError):
    """The metric has no value on these loans. The message is the reason."""


def undefined_if(condition: PerSample, reason: str) -> Reasons:
    """Raise `Undefined` if the condition holds throughout, and otherwise give the reason where it does."""
    condition = np.asarray(condition)
    if condition.all():
        raise Undefined(reason)
    return np.where(condition, reason, "") if condition.any() else None


def either(first: Reasons, second: Reasons) -> Reasons:
    if first is None or second is None:
        return second if first is None else first
    return np.where(first == "", second, first)


class Sample:
    """Outcomes, with sampling weights, obligors (any labels) and folds (each a run of neighbouring rows)."""

    def __init__(
        self,
        defaulted: ArrayLike,
        weights: ArrayLike | None = None,
        obligor: ArrayLike | None = None,
        fold: Ints | None = None,
    ) -> None:
        self.defaulted = np.asarray(defaulted, bool)
        self.n: PerSample = len(self.defaulted)
        self.n_defaults: PerSample = int(np.count_nonzero(self.defaulted))
        self.has_goods = self.n_defaults < self.n
        self.has_defaults = self.n_defaults > 0
        self.unweighted = weights is None
        self.weights: Floats = np.ones(self.n) if weights is None else np.asarray(weights, float)
        self.total: PerSample = float(self.weights.sum())
        self.present: NDArray[np.bool_] | None = None
        """In a stack, which entries are loans and not padding."""
        self.obligors: PerSample = self.n
        self.obligor: Ints | None = None
        """Codes from 0, or None when no obligor repeats."""
        if obligor is not None:
            labels, codes = np.unique(np.asarray(obligor), return_inverse=True)
            if len(labels) < self.n:
                self.obligors = len(labels)
                self.obligor = codes
        changes = [] if fold is None else (np.flatnonzero(fold[1:] != fold[:-1]) + 1).tolist()
        self.folds = [slice(*ends) for ends in pairwise([0, *changes, self.n])]

    @cached_property
    def outcome(self) -> Floats:
        return self.defaulted.astype(float)

    @cached_property
    def default_rate(self) -> PerSample:
        return self.mean(self.outcome)

    @cached_property
    def shares(self) -> Floats:
        """Return each loan's share of the weight."""
        return column(1 / self.total) if self.unweighted else self.weights / column(self.total)

    @cached_property
    def obligors_by_class(self) -> tuple[int, int]:
        """Return how many obligors have a good row, and how many a bad one."""
        if self.obligor is None:
            return self.n - self.n_defaults, self.n_defaults
        goods, bads = (np.count_nonzero(self.by_obligor(rows)) for rows in (1 - self.outcome, self.outcome))
        return int(goods), int(bads)

    @cached_property
    def effective_by_class(self) -> tuple[float, float]:
        """Return how many equal obligors the good rows, and the bad, are worth: few if one outweighs the rest."""
        if self.unweighted and self.obligor is None:
            return float(self.n - self.n_defaults), float(self.n_defaults)
        goods, bads = (self.by_obligor(self.weights * rows) for rows in (~self.defaulted, self.defaulted))
        return _kish(goods), _kish(bads)

    @cached_property
    def good_obligor_weight(self) -> PerSample:
        """Return the weighted mean of the weight that an obligor's good rows hold together."""
        weights = self.by_obligor(self.weights * ~self.defaulted)
        return dot(weights, weights) / weights.sum(-1)

    @cached_property
    def equivalent_obligors(self) -> PerSample:
        """Return Kish's effective size, as if each obligor's rows said no more than one of them."""
        return _kish(self.by_obligor(self.weights))

    @cached_property
    def degrees_of_freedom(self) -> PerSample:
        """The rarer class carries most of the variance, so it sets how well that variance is known."""
        return min(count for count in self.effective_by_class if count) - 1

    @cached_property
    def why_one_class(self) -> str | None:
        if self.has_goods and self.has_defaults and 0 < self.default_rate < 1:
            return None
        return "only defaults" if self.default_rate else "no defaults"

    def require_both_classes(self) -> None:
        if self.why_one_class:
            raise Undefined(self.why_one_class)

    def weighted(self, terms: Floats) -> Floats:
        return terms if self.unweighted else terms * self.weights

    def count(self, flags: NDArray[np.bool_]) -> PerSample:
        return np.count_nonzero(flags) if self.present is None else (flags & self.present).sum(-1)

    def sum(self, terms: Floats) -> PerSample:
        return dot(self.weights, terms)

    def mean(self, terms: Floats) -> PerSample:
        return self.sum(terms) / self.total

    def by_obligor(self, terms: Floats) -> Floats:
        return terms if self.obligor is None else tally(self.obligor, terms, np.max(self.obligors))

    def variance(self, influence: Floats) -> PerSample:
        """Return the variance of a statistic from each loan's weighted influence on it, summed within obligor."""
        sums = self.by_obligor(influence)
        return dot(sums, sums) * self.obligors / (self.obligors - (self.obligors > 1))


def _kish(weights: Floats) -> float:
    """Return the effective number of weights. It is rounded, so that equal ones give exactly their count."""
    squares = float(weights @ weights)
    return round(float(weights.sum()) ** 2 / squares, 6) if squares else 0.0
