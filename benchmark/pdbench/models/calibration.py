"""Choose and fit a model's calibration: one map, or one a segment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pdbench.loans import Flags, Floats, Ints, Loans
from pdbench.metrics import log_loss_per_loan
from pdbench.models.calibration_maps import STEP_FLOOR, Map, fit_map

PARTS = 5
SIMPLEST_FIRST = ("none", "intercept", "platt", "beta", "isotonic")
TOLERANCE = 0.75
"""In standard errors. At this, simulated scores that need no map are left alone over nine times in ten."""
FLEXIBLE = ("beta", "isotonic", "isotonic_step")
DEFAULTS_FOR_FLEXIBLE = 100
"""A segment with fewer gets Platt instead of a flexible map."""


class Window(NamedTuple):
    """A model's scores beside the loans that a map is fitted on or judged by."""

    scores: Floats
    defaulted: Flags
    weights: Floats
    obligor: Ints

    @classmethod
    def of(cls, scores: Floats, loans: Loans) -> Self:
        weights = np.ones(len(loans)) if loans.weight is None else loans.weight
        return cls(scores, loans.defaulted, weights, np.arange(len(loans)) if loans.obligor is None else loans.obligor)

    def take(self, rows: Flags) -> Self:
        return type(self)(self.scores[rows], self.defaulted[rows], self.weights[rows], self.obligor[rows])

    def rarer_class(self) -> int:
        """Count the obligors that defaulted, or those that did not if they are fewer."""
        return min(len(pd.unique(self.obligor[each])) for each in (self.defaulted, ~self.defaulted))


class Candidate(NamedTuple):
    """How one method fared when `auto` cross-validated it."""

    method: str
    log_loss: float
    standard_error: float
    """Of the gap between this method's log loss and the lowest."""
    chosen: bool


class Choice(NamedTuple):
    """A map and how it was arrived at."""

    map: Map
    note: str | None = None
    candidates: tuple[Candidate, ...] = ()


@dataclass(frozen=True)
class Calibration:
    """The pooled map and, with `by`, the map of each level that the calibration window held."""

    pooled: Map
    by: str | None = None
    segments: dict[str, Map] = field(default_factory=dict)

    def __call__(self, scores: Floats, segments: Mapping[str, pd.Categorical]) -> Floats:
        pds = np.array(self.pooled(scores))
        for level, own in self.segments.items():
            if self.by and own != self.pooled:
                rows = segments[self.by] == level
                pds[rows] = own(scores[rows])
        return pds

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        segments = {level: Map(**own) for level, own in record["segments"].items()}
        return cls(Map(**record["pooled"]), record["by"], segments)


@dataclass(frozen=True)
class Recipe:
    """How to fit maps: a method other than `prior`, and what it needs to know."""

    method: str
    rank: bool = False
    seed: int = 0
    floor: float = STEP_FLOOR
    min_defaults: int = 20

    def fit(self, window: Window, pooled: Map | None = None) -> Choice:
        """Fit a map. Given the `pooled` map, the window is one segment, which gets a simpler map if it is thin."""
        if pooled:
            count = window.rarer_class()
            if count < self.min_defaults:
                return Choice(pooled, f"pooled map: fewer than {self.min_defaults} defaults or goods")
            if self.method in FLEXIBLE and count < DEFAULTS_FOR_FLEXIBLE:
                return Choice(self._fit("platt", window), f"fewer than {DEFAULTS_FOR_FLEXIBLE} defaults or goods")
        return self._auto(window, pooled) if self.method == "auto" else Choice(self._fit(self.method, window))

    def cross_fitted(self, window: Window, method: str) -> Floats:
        """Return each loan's PD from a map fitted on the other parts. Parts hold whole obligors, drawn at random."""
        obligors, inverse = np.unique(window.obligor, return_inverse=True)
        if len(obligors) == 1:
            return self._fit(method, window)(window.scores) if self.rank else window.scores
        part = (np.random.default_rng(self.seed).permutation(len(obligors)) % PARTS)[inverse]
        pds = np.empty(len(part))
        for held_out in (part == number for number in range(min(PARTS, len(obligors)))):
            pds[held_out] = self._fit(method, window.take(~held_out))(window.scores[held_out])
        return pds

    def _fit(self, method: str, window: Window) -> Map:
        return fit_map(method, window.scores, window.defaulted, window.weights, rank=self.rank, floor=self.floor)

    def _auto(self, window: Window, pooled: Map | None) -> Choice:
        """Choose the simplest method whose cross-validated log loss is within `TOLERANCE` of the lowest."""
        methods = SIMPLEST_FIRST[SIMPLEST_FIRST.index("platt") :] if self.rank else SIMPLEST_FIRST
        pds = {"pooled": pooled(window.scores)} if pooled else {}
        pds |= {method: self.cross_fitted(window, method) for method in methods}
        obligor, shares = pd.factorize(window.obligor)[0], window.weights / window.weights.sum()
        losses = np.array(
            [np.bincount(obligor, shares * log_loss_per_loan(window.defaulted, each)) for each in pds.values()]
        )
        totals = losses.sum(axis=1)
        gaps = losses - losses[totals.argmin()]
        errors = gaps.std(axis=1) * np.sqrt(gaps.shape[1])
        chosen = list(pds)[np.argmax(totals - totals.min() <= TOLERANCE * errors)]
        candidates = tuple(
            Candidate(method, float(total), float(error), method == chosen)
            for method, total, error in zip(pds, totals, errors, strict=True)
        )
        if pooled and chosen == "pooled":
            return Choice(pooled, "pooled map: chosen by auto", candidates)
        return Choice(self._fit(chosen, window), "chosen by auto", candidates)
