"""Loans, defaults and expected defaults, summed by grade or by year."""

from typing import NamedTuple, Self

import numpy as np

from pdbench.metrics.scores import Scores
from pdbench.schema.loans import Floats, Ints


class Tallies(NamedTuple):
    n: Floats
    defaults: Floats
    expected: Floats

    @classmethod
    def of(cls, codes: Ints, count: int, pds: Scores, worth: float = 1.0) -> Self:
        """Sum the loans of each code. A unit of weight is `worth` so many independent loans."""
        sample = pds.sample
        codes = codes.astype(np.intp)
        terms = (sample.weights, sample.weights * sample.outcome, sample.weights * pds.values)
        return cls(*(worth * np.bincount(codes, each, count).astype(float) for each in terms))

    def filled(self) -> Self:
        """Return the tallies that have loans."""
        return type(self)(*(sums[self.n > 0] for sums in self))

    @property
    def default_rate(self) -> Floats:
        return np.minimum(self.defaults / self.n, 1)

    @property
    def mean_pd(self) -> Floats:
        return np.minimum(self.expected / self.n, 1)
