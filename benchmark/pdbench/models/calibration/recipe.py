"""Choose and fit a model's calibration: one map, or one a segment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from pdbench.config.models import Calibrated
from pdbench.metrics.disclosure import count_obligors
from pdbench.metrics.roots import solve
from pdbench.models.calibration.maps import STEP_FLOOR, Map, fit_map
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Flags, Floats, Ints, Loans

PARTS = 5
WIDEST_SHIFT = 20.0  # in log-odds
SIMPLEST_FIRST = ("none", "intercept", "platt", "beta", "isotonic")
NATS = (0.0, 2.0, 2.5, 3.0, 3.5, 4.0)
"""What `auto` adds to each candidate's total log loss. Scores that need no map are left alone nine times in ten."""
STEP_CHARGE = 0.0003  # share of the log loss; in a large window, this is what keeps the map simple
FLEXIBLE = ("beta", "isotonic", "isotonic_step")
DEFAULTS_FOR_FLEXIBLE = 100
"""A segment with fewer gets Platt instead of a flexible map."""
MAPS = {
    "auto": "a map chosen by cross-validation",
    "prior": "the closed-form correction for oversampled defaults",
    "intercept": "a shift in log-odds",
    "platt": "Platt scaling",
    "beta": "beta calibration",
    "isotonic": "strictly increasing isotonic regression",
    "isotonic_step": "stepwise isotonic regression",
}


def describe_calibrated(spec: Calibrated) -> str:
    segments = f" for each {spec.by}" if spec.by else ""
    level = f", to a long-run default rate of {100 * spec.long_run_rate:g}%" if spec.long_run_rate else ""
    return f"{spec.base}, calibrated by {MAPS[spec.method]}{segments}{level}"


class ScoredLoans(NamedTuple):
    """A model's scores beside the loans that a map is fitted on or judged by."""

    scores: Floats
    defaulted: Flags
    weights: Floats
    obligor: Ints

    @classmethod
    def of(cls, scores: Floats, loans: Loans) -> Self:
        return cls.given(scores, loans.defaulted, loans.weight, loans.obligor)

    @classmethod
    def given(cls, scores: Floats, defaulted: Flags, weights: Floats | None, obligor: Ints | None) -> Self:
        weights = np.ones(len(scores)) if weights is None else weights
        return cls(scores, defaulted, weights, np.arange(len(scores)) if obligor is None else obligor)

    def take(self, rows: Flags) -> Self:
        return type(self)(self.scores[rows], self.defaulted[rows], self.weights[rows], self.obligor[rows])

    def rarer_class(self) -> int:
        """Count the obligors that defaulted, or those that did not if they are fewer."""
        return int(count_obligors(self.defaulted.astype(int), 2, self.obligor).min())


class Candidate(NamedTuple):
    """How one method fared when `auto` cross-validated it."""

    method: str
    log_loss: float
    charge: float
    """What was added to the log loss, so that a simpler map is preferred."""
    chosen: bool


class Choice(NamedTuple):
    """A map and how it was arrived at."""

    map: Map
    note: str | None = None
    candidates: tuple[Candidate, ...] = ()

    def to_long_run(self, shift: float) -> Self:
        note = "; ".join(filter(None, [self.note, f"shifted by {shift:+.3f} to the long-run rate"]))
        return self._replace(map=self.map.shifted(shift), note=note)


@dataclass(frozen=True)
class Calibration:
    """The pooled map and, with `by`, the map of each level that the calibration window held."""

    pooled: Map
    by: str | None = None
    segments: dict[str, Map] = field(default_factory=dict)

    @classmethod
    def of(cls, pooled: Choice, by: str | None, segments: dict[str, Choice]) -> Self:
        return cls(pooled.map, by, {level: choice.map for level, choice in segments.items()})

    def __call__(self, scores: Floats, segments: Mapping[str, pd.Categorical]) -> Floats:
        pds = np.array(self.pooled(scores))
        for level, own in self.segments.items():
            if self.by and own != self.pooled:
                rows = segments[self.by] == level
                pds[rows] = own(scores[rows])
        return pds

    def shift_to(self, rate: float, window: ScoredLoans, segments: Mapping[str, pd.Categorical]) -> float:
        """Return the one shift of every map's log-odds that makes the window's mean PD this rate."""

        def level(shift: float) -> float:
            maps = {name: own.shifted(shift) for name, own in self.segments.items()}
            pds = Calibration(self.pooled.shifted(shift), self.by, maps)(window.scores, segments)
            return float(logit(np.average(pds, weights=window.weights)))

        return solve(level, logit(rate), -WIDEST_SHIFT, WIDEST_SHIFT)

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

    def fit(self, window: ScoredLoans, pooled: Map | None = None) -> Choice:
        """Fit a map. Given the `pooled` map, the window is one segment, which gets a simpler map if it is thin."""
        if pooled:
            count = window.rarer_class()
            if count < self.min_defaults:
                return Choice(pooled, f"pooled map: fewer than {self.min_defaults} defaults or goods")
            if self.method in FLEXIBLE and count < DEFAULTS_FOR_FLEXIBLE:
                return Choice(self._fit("platt", window), f"fewer than {DEFAULTS_FOR_FLEXIBLE} defaults or goods")
        return self._auto(window, pooled) if self.method == "auto" else Choice(self._fit(self.method, window))

    def cross_fitted(self, window: ScoredLoans, method: str) -> Floats:
        """Return each loan's PD from a map fitted on the other parts. Parts hold whole obligors, drawn at random."""
        obligors, inverse = np.unique(window.obligor, return_inverse=True)
        parts = np.random.default_rng(self.seed).permutation(len(obligors)) % PARTS
        return self._in_parts(window, method, parts[inverse])

    def _in_parts(self, window: ScoredLoans, method: str, parts: Ints) -> Floats:
        if not parts.any():  # a single obligor
            return self._fit(method, window)(window.scores) if self.rank else window.scores
        pds = np.empty(len(parts))
        for held_out in (parts == number for number in range(parts.max() + 1)):
            pds[held_out] = self._fit(method, window.take(~held_out))(window.scores[held_out])
        return pds

    def _fit(self, method: str, window: ScoredLoans) -> Map:
        return fit_map(method, window.scores, window.defaulted, window.weights, rank=self.rank, floor=self.floor)

    def _auto(self, window: ScoredLoans, pooled: Map | None) -> Choice:
        """Choose the method whose cross-validated log loss, with its charge, is lowest."""
        sample = DevelopmentSample(window.defaulted, window.weights, window.obligor)
        # With few defaults, parts that differ in default rate would add more noise than the maps differ by.
        parts = sample.groups(PARTS, self.seed)
        methods = SIMPLEST_FIRST[SIMPLEST_FIRST.index("platt") :] if self.rank else SIMPLEST_FIRST
        pds = {"pooled": pooled(window.scores)} if pooled else {}
        pds |= {method: self._in_parts(window, method, parts) for method in methods}
        losses = np.array([sample.log_loss(each) for each in pds.values()])
        charges = NATS[: len(pds)] / sample.totals.sum() + STEP_CHARGE * np.arange(len(pds)) * losses
        chosen = list(pds)[np.argmin(losses + charges)]
        candidates = tuple(map(Candidate, pds, losses.tolist(), charges.tolist(), (each == chosen for each in pds)))
        if pooled and chosen == "pooled":
            return Choice(pooled, "pooled map: chosen by auto", candidates)
        return Choice(self._fit(chosen, window), "chosen by auto", candidates)
