"""The loans a metric is measured on, and the variance of a sum over them."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]


class Undefined(ValueError):
    """The metric has no value on these loans. The message is the reason."""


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
        self.n = len(self.defaulted)
        self.n_defaults = int(np.count_nonzero(self.defaulted))
        self.weights: Floats = np.ones(self.n) if weights is None else np.asarray(weights, float)
        self.total = float(self.weights.sum())
        self.obligors, self.obligor = self.n, None
        """`obligor` holds codes from 0, and is None when no obligor repeats."""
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
    def default_rate(self) -> float:
        return self.mean(self.outcome)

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
        goods, bads = (self.by_obligor(self.weights * rows) for rows in (~self.defaulted, self.defaulted))
        return _kish(goods), _kish(bads)

    @cached_property
    def good_obligor_weight(self) -> float:
        """Return the weighted mean of the weight that an obligor's good rows hold together."""
        weights = self.by_obligor(self.weights * ~self.defaulted)
        return float(weights @ weights / weights.sum())

    @property
    def equivalent_obligors(self) -> float:
        """Return Kish's effective size, as if each obligor's rows said no more than one of them."""
        return _kish(self.by_obligor(self.weights))

    @property
    def degrees_of_freedom(self) -> float:
        """The rarer class carries most of the variance, so it sets how well that variance is known."""
        return min(count for count in self.effective_by_class if count) - 1

    def require_both_classes(self) -> None:
        if self.n_defaults in (0, self.n) or not 0 < self.default_rate < 1:
            raise Undefined("only defaults" if self.default_rate else "no defaults")

    def mean(self, terms: Floats) -> float:
        return float(self.weights @ terms) / self.total

    def by_obligor(self, terms: Floats) -> Floats:
        return terms if self.obligor is None else np.bincount(self.obligor, terms, self.obligors).astype(float)

    def variance(self, influence: Floats) -> float:
        """Return the variance of a statistic from each loan's weighted influence on it, summed within obligor."""
        sums = self.by_obligor(influence)
        return float(sums @ sums) * self.obligors / max(self.obligors - 1, 1)


def _kish(weights: Floats) -> float:
    """Return the effective number of weights. It is rounded, so that equal ones give exactly their count."""
    squares = float(weights @ weights)
    return round(float(weights.sum()) ** 2 / squares, 6) if squares else 0.0
