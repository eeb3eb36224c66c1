"""Whether the latest loans have had time to default, as far as their outcomes show it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, expit

from pdbench.loans import Flags, Floats, Loans

DAYS_A_MONTH = 30.4
STRAY_DATES = 0.002  # this share of the loans may be dated after the book really ends
# The economy moves a mature book's log default rate too. Its spread over a horizon is taken from the book's own
# history, which starts from this value as if that had been seen twice.
USUAL_CHANGE, USUAL_CHANGE_WEIGHT = 0.35, 2
SIGNIFICANCE = 0.015
# No question is worth asking about less: a ratio of default rates, and a rise in the share with no outcome.
MATERIAL_RATIO, MATERIAL_RISE = 0.75, 0.15


class Cohort(NamedTuple):
    """Loans of a range of ages. All but `effective_defaults` and `noise` are weighted totals."""

    loans: float
    known: float
    """Loans that have an outcome."""
    defaults: float
    effective_defaults: float
    """The number of independent, equally weighted defaults that would say as much."""
    noise: float
    """The relative variance that unequal weights give to `known`."""

    @property
    def default_rate(self) -> float:
        return self.defaults / self.known

    @property
    def share_open(self) -> float:
        return 1 - self.known / self.loans


@dataclass(frozen=True)
class Ages:
    """Loans by the days from their date to that of the latest loans."""

    loans: Loans
    age: Floats
    known: Flags
    horizon: float
    """In days, and no longer than the book."""
    end: np.datetime64

    @classmethod
    def of(cls, loans: Loans, known: Flags, horizon_months: int) -> Self:
        """`known` marks the loans that have an outcome. Later cohorts that have none at all bias nothing."""
        assert loans.date is not None
        days = loans.date.astype("M8[D]").view("i8")
        end = np.quantile(days[known], 1 - STRAY_DATES, method="higher")
        age = np.where(known | (days <= end), (end - days).clip(0), np.nan)
        horizon = min(horizon_months * DAYS_A_MONTH, float(np.nanmax(age)))
        return cls(loans, age, known, horizon, np.datetime64(int(end), "D"))

    def between(self, youngest: float, oldest: float) -> Cohort:
        """Return the loans from one age up to another, in horizons."""
        rows = np.flatnonzero((self.age >= youngest * self.horizon) & (self.age < oldest * self.horizon))
        weights = np.ones(len(rows)) if self.loans.weight is None else self.loans.weight[rows]
        known, bad = weights[self.known[rows]], self.loans.defaulted[rows]
        by_obligor = weights[bad]
        if self.loans.obligor is not None:
            obligor = self.loans.obligor[rows[bad]]
            by_obligor = np.r_[by_obligor[obligor < 0], np.bincount(obligor[obligor >= 0], by_obligor[obligor >= 0])]
        defaults = by_obligor.sum()
        effective = defaults**2 / (by_obligor @ by_obligor) if defaults else 0.0
        noise = known @ known / known.sum() ** 2 if len(known) else 0.0
        return Cohort(weights.sum(), known.sum(), defaults, effective, noise)

    def before(self, youngest: float) -> Cohort:
        """Return the loans of the horizon and a half that ends with the latest one of at least this age."""
        older = self.age[self.known & (self.age >= youngest * self.horizon)]
        return self.between(youngest, older.min() / self.horizon + 1.5)

    def usual_change(self) -> float:
        """Return the root mean square change of the log default rate over a horizon, beyond chance."""
        halves = [self.between(start, start + 0.5) for start in np.arange(1, 7, 0.5)]
        squares = [
            np.log(one.default_rate / other.default_rate) ** 2
            - 1 / one.effective_defaults
            - 1 / other.effective_defaults
            for one, other in zip(halves, halves[2:], strict=False)
            if min(one.effective_defaults, other.effective_defaults) >= 10
        ]
        total = USUAL_CHANGE_WEIGHT * USUAL_CHANGE**2 + max(sum(squares), 0)
        return float(np.sqrt(total / (USUAL_CHANGE_WEIGHT + len(squares))))


def sign_of_immaturity(ages: Ages) -> str | None:
    """Return what suggests that the latest loans are still running, or None if nothing does."""
    if not ages.horizon:
        return None
    older, change = ages.before(0.5), ages.usual_change()
    for reach in (0.5, 0.25):
        young = ages.between(0, reach)
        start = ages.end - np.timedelta64(int(reach * ages.horizon), "D")
        rates = f"{young.default_rate:.2%} of the loans from {start} on have defaulted"
        rates += f", against {older.default_rate:.2%} of those before them"
        if _defaults_less(young, older, change):
            return rates
        if _are_left_open(young, ages.before(min(2.0, np.nanmax(ages.age) / ages.horizon / 2))):
            return f"{young.share_open:.0%} of the loans from {start} on have no outcome or an excluded one"
        if young.known / reach < ages.between(0.5, 2).known / 3 and _defaults_less(older, young, change):
            return f"{rates}, and they are far fewer, as if those still running had been removed"
    return None


def look_final(ages: Ages) -> bool:
    """Return whether the latest loans show that they had time to default, which is more than giving no sign."""
    if not ages.horizon or sign_of_immaturity(ages):
        return False
    young, older = ages.between(0, 0.25), ages.between(0.25, np.inf)
    if not older.defaults or young.default_rate <= MATERIAL_RATIO * older.default_rate:
        return False
    return _chance_of_so_few(older, young, 0.0, ratio=2.0) < 0.025


def _defaults_less(one: Cohort, other: Cohort, change: float) -> bool:
    return (
        one.default_rate < MATERIAL_RATIO * other.default_rate and _chance_of_so_few(one, other, change) < SIGNIFICANCE
    )


def _chance_of_so_few(one: Cohort, other: Cohort, change: float, ratio: float = 1.0) -> float:
    """Return the chance that `one` has so few of the two cohorts' defaults.

    Its default rate is taken to be `ratio` times the other's, give or take `change` on the log scale.
    """
    # The larger weight of a default in either cohort, since one with no default cannot show its own.
    unit = max(cohort.defaults / cohort.effective_defaults for cohort in (one, other) if cohort.defaults)
    few, total = one.defaults / unit, (one.defaults + other.defaults) / unit
    shocks, chances = np.polynomial.hermite_e.hermegauss(40)
    spread = np.sqrt(change**2 + one.noise + other.noise)
    share = expit(np.log(ratio * one.known / other.known) + spread * shocks)
    return float(np.average(betainc(total - few, few + 1, 1 - share), weights=chances))


def _are_left_open(young: Cohort, older: Cohort) -> bool:
    """Loans that close early are not a fair sample: they are the early defaults and the early repayments."""
    pooled = 1 - (young.known + older.known) / (young.loans + older.loans)
    noise = np.sqrt(pooled * (1 - pooled) * sum(each.noise * each.known / each.loans for each in (young, older)))
    return bool(young.share_open - older.share_open > max(MATERIAL_RISE, 3 * noise))
