"""The training loans' outcomes and weights, and the holdouts on which settings are chosen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from pdbench.metrics.logistic import log_odds
from pdbench.metrics.scores import log_loss_per_loan
from pdbench.models.obligors import Obligors
from pdbench.schema.loans import Dates, Flags, Floats, Ints, Loans, Rows
from pdbench.support.errors import InputError

Holdout = tuple[Ints, Ints]
"""The rows to fit on, and the rows to judge that fit on."""
MANY_DEFAULTS = 5_000
"""From here on, the default settings allow a model more detail."""
FEWEST_TO_JUDGE = 3  # loans of either class on either side of a holdout


@dataclass(frozen=True)
class DevelopmentSample:
    defaulted: Flags
    sampling_weights: Floats | None = None
    obligor: Ints | None = None
    date: Dates | None = None
    gap_months: int = 0

    @classmethod
    def of(cls, rows: int, defaulted: Any, weights: Any = None, obligor: Any = None, date: Any = None) -> Self:
        """Check a caller's arrays. They are matched to the loans by position, never by index."""
        given = {"outcome": defaulted, "weight": weights, "obligor": obligor, "date": date}
        for name, values in given.items():
            if values is None and name != "outcome":
                continue
            values = np.asarray(values)
            if values.shape != (rows,):
                raise InputError(f"expected one {name} for each of {rows:,} loans, found shape {values.shape}.")
            if pd.isna(values).any():
                raise InputError(f"some loans have no {name}. Fill it in, or leave those loans out.")
        flags = np.asarray(defaulted) == 1
        if not (flags | (np.asarray(defaulted) == 0)).all():
            found = ", ".join(map(str, pd.unique(np.asarray(defaulted))[:5]))
            raise InputError(f"the outcome must be 1 for a default and 0 otherwise, but holds {found}.")
        if weights is not None:
            weights = np.asarray(weights, float)
            if not (np.isfinite(weights) & (weights >= 0)).all():
                raise InputError("sampling weights must be finite and not negative.")
            if rows and not weights.any():
                raise InputError("every sampling weight is zero. Give some loans a positive weight.")
        counted = flags if weights is None else flags[weights > 0]
        if counted.all() or not counted.any():
            raise InputError("the outcome has only one class. A fit needs both defaults and good loans.")
        obligor = None if obligor is None else pd.factorize(np.asarray(obligor), sort=True)[0]
        return cls(flags, weights, obligor, None if date is None else np.asarray(pd.to_datetime(date), "M8[s]"))

    @classmethod
    def of_loans(cls, loans: Loans, gap_months: int) -> Self:
        return cls(loans.defaulted, loans.weight, loans.obligor, loans.date, gap_months)

    def __len__(self) -> int:
        return len(self.defaulted)

    def take(self, rows: Rows) -> Self:
        given = {"sampling_weights": self.sampling_weights, "obligor": self.obligor, "date": self.date}
        taken: dict[str, Any] = {name: values[rows] for name, values in given.items() if values is not None}
        return replace(self, defaulted=self.defaulted[rows], **taken)

    @cached_property
    def weights(self) -> Floats | None:
        """Return weights whose sum is the number of independent loans that would hold as much information.

        Every rule that depends on the amount of data reads these, so multiplying the sampling weights
        or repeating an obligor's snapshots changes nothing. None stands for all ones.
        """
        if self.sampling_weights is None and self.obligor is None:
            return None
        given = np.ones(len(self)) if self.sampling_weights is None else self.sampling_weights
        given = given / given.max()
        residuals = self.defaulted - np.average(self.defaulted, weights=given)
        variance = np.square(given * residuals).sum()
        if self.obligor is not None:
            variance = max(variance, np.square(np.bincount(self.obligor, given * residuals)).sum())
        return given * ((given * residuals**2).sum() / variance) if variance else given

    @cached_property
    def obligors(self) -> Obligors:
        return Obligors(self.obligor)

    @cached_property
    def totals(self) -> Floats:
        """Return the weight of the goods and of the bads."""
        if self.weights is None:
            return np.array([np.count_nonzero(~self.defaulted), np.count_nonzero(self.defaulted)], float)
        return np.bincount(self.defaulted, self.weights, 2).astype(float)

    @property
    def events(self) -> float:
        """Return the effective number of defaults, or of goods where those are fewer."""
        return round(float(self.totals.min()), 6)

    def tally(self, cells: Ints, size: int, weighted: bool = True) -> Floats:
        """Return two rows: the goods and the bads in each cell."""
        both = cells.astype(np.min_scalar_type(2 * size)) * 2 + self.defaulted
        return np.bincount(both, self.weights if weighted else None, 2 * size).reshape(size, 2).T.astype(float)

    def fitting_weights(self, bad_weight: float = 1.0, good_weight: float = 1.0) -> Floats:
        by_class = np.where(self.defaulted, bad_weight, float(good_weight))
        return by_class if self.weights is None else by_class * self.weights

    def sketch(self, most: int, among: Flags | bool = True) -> tuple[Ints, Floats]:
        """Return at most that many evenly spaced loans of each class, and how many loans each stands for."""
        counted = among & (True if self.weights is None else self.weights > 0)
        classes = [np.flatnonzero((self.defaulted == bad) & counted) for bad in (False, True)]
        steps = [len(rows) // most + 1 for rows in classes]
        rows = np.concatenate([rows[::step] for rows, step in zip(classes, steps, strict=True)])
        return rows, np.where(self.defaulted[rows], float(steps[1]), steps[0])

    def log_loss(self, pds: Floats, bad_weight: float = 1.0) -> float:
        """Return the mean log loss of PDs, after undoing the class weight they were fitted with."""
        if bad_weight != 1:
            pds = expit(log_odds(pds) - np.log(bad_weight))
        return float(np.average(log_loss_per_loan(self.defaulted, pds), weights=self.weights))

    def holdouts(self, count: int, seed: int) -> list[Holdout]:
        """Return up to `count` holdouts, none with an obligor on both sides.

        Dated loans are judged on later ones than were fitted on. Where that leaves too little, the gap
        is given up first and then the time order. The list is empty when there are hardly any defaults.
        """
        plans = [] if self.date is None else [self._later(count, seed, gap) for gap in (self.gap_months, 0)]
        for plan in (*plans, self._at_random(count, seed)):
            if usable := [sides for sides in plan if self._can_judge(*sides)]:
                return [(np.flatnonzero(fit), np.flatnonzero(judge)) for fit, judge in usable]
        return []

    def _can_judge(self, fit: Flags, judge: Flags) -> bool:
        counted = True if self.weights is None else self.weights > 0
        fitted, judged = (np.bincount(self.defaulted[rows & counted], minlength=2).min() for rows in (fit, judge))
        return bool(fitted >= judged >= FEWEST_TO_JUDGE)

    def _later(self, count: int, seed: int, gap_months: int) -> Iterator[tuple[Flags, Flags]]:
        """Cut the latest loans into blocks with equal numbers of defaults."""
        assert self.date is not None
        shares = 1 - np.arange(count, 0, -1) / max(5, count + 3)
        of_defaults = np.sort(self.date[self.defaulted])
        starts = np.unique(of_defaults[(shares * len(of_defaults)).astype(int)])
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
            fit = self.date < (pd.Timestamp(start) - pd.DateOffset(months=gap_months)).to_datetime64()
            judge = (self.date >= start) & (end is None or self.date < end)
            if self.obligor is not None:
                # A third of the obligors found on both sides keep their later rows, the rest their earlier ones.
                shared = np.logical_and(*(np.bincount(self.obligor, rows) > 0 for rows in (fit, judge)))[self.obligor]
                judged = self.groups(3, seed) == number % 3
                fit = fit & ~(shared & judged)
                judge = judge & ~(shared & ~judged)
            yield fit, judge

    def _at_random(self, count: int, seed: int) -> Iterator[tuple[Flags, Flags]]:
        groups = self.groups(max(5, count), seed)
        return ((groups != number, groups == number) for number in range(count))

    def groups(self, count: int, seed: int) -> Ints:
        """Deal whole obligors into groups that have equal shares of those who defaulted."""
        obligor = np.arange(len(self)) if self.obligor is None else np.unique(self.obligor, return_inverse=True)[1]
        ever_defaulted = np.bincount(obligor, self.defaulted) > 0
        shuffled = np.random.default_rng(seed).permutation(len(ever_defaulted))
        groups = np.empty(len(shuffled), int)
        groups[shuffled[np.argsort(ever_defaulted[shuffled], kind="stable")]] = np.arange(len(shuffled)) % count
        return groups[obligor]
