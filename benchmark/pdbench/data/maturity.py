"""Whether the latest loans have had time to default, as far as their outcomes show it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betainc, expit

from pdbench.schema.loans import Flags, Floats, Ints, Loans

DAYS_A_MONTH = 30.4
STRAY_DATES = 0.002  # this share of the loans may be dated after the book really ends
STRAY_WEIGHTS = 0.01  # this share of each class is capped, so that no one loan sets a cohort's default rate
# The economy moves a mature book's log default rate too. Its spread over a horizon is taken from the book's own
# history, which starts from this value as if that had been seen twice.
USUAL_CHANGE = 0.35
USUAL_CHANGE_WEIGHT = 2
HORIZONS_OF_HISTORY = 7
FEWEST_DEFAULTS = 10
SIGNIFICANCE = 0.015
# No question is worth asking about less: a ratio of default rates, and a rise in the share with no outcome.
MATERIAL_RATIO = 0.75
MATERIAL_RISE = 0.15


class Totals(NamedTuple):
    """The loans of a range of ages, by weight."""

    loans: float
    known: float
    """Loans that have an outcome."""
    defaults: float
    effective_defaults: float
    """The number of independent, equally weighted defaults that would say as much."""
    effective_loans: float

    @property
    def default_rate(self) -> float:
        return self.defaults / self.known

    @property
    def share_open(self) -> float:
        return 1 - self.known / self.loans


class Change(NamedTuple):
    """How a mature book's log default rate may change over a horizon."""

    mean: float
    spread: float


@dataclass(frozen=True)
class Ages:
    """Loans from the youngest to the oldest."""

    age: Floats
    """How much earlier than `end` each loan is dated, in horizons."""
    known: Flags
    defaulted: Flags
    weight: Floats
    obligor: Ints | None
    """-1 where it is unknown."""
    end: np.datetime64
    horizon: float
    """In days, and no longer than the book."""

    @classmethod
    def of(cls, loans: Loans, known: Flags, horizon_months: int) -> Self:
        """`known` marks the loans that have an outcome. Later cohorts that have none at all bias nothing."""
        assert loans.date is not None
        days = loans.date.astype("M8[D]").view("i8")
        end = int(np.quantile(days[known], 1 - STRAY_DATES, method="higher"))
        horizon = max(min(horizon_months * DAYS_A_MONTH, end - days[known].min()), 1)
        age = (end - days).clip(0)
        rows = np.flatnonzero((known | (days <= end)) & (days >= days[known].min()))
        rows = rows[np.argsort(age[rows].clip(max=2**16 - 1).astype(np.uint16), kind="stable")]  # a radix sort
        defaulted = loans.defaulted[rows]
        obligor = None if loans.obligor is None else loans.obligor[rows]
        weight = np.ones(len(rows)) if loans.weight is None else _capped(loans.weight[rows], defaulted)
        return cls(age[rows] / horizon, known[rows], defaulted, weight, obligor, np.datetime64(end, "D"), horizon)

    def between(self, youngest: float, oldest: float) -> Totals:
        rows = slice(*np.searchsorted(self.age, [youngest, oldest]))
        weights = self.weight[rows]
        bad = self.defaulted[rows]
        defaults = weights[bad]
        if self.obligor is not None:
            obligor = self.obligor[rows][bad]
            defaults = np.r_[defaults[obligor < 0], np.bincount(obligor[obligor >= 0], defaults[obligor >= 0])]
        known = weights[self.known[rows]].sum()
        return Totals(weights.sum(), known, defaults.sum(), _effective_number(defaults), _effective_number(weights))

    def before(self, youngest: float) -> Totals:
        """Return the horizon and a half of loans that ends with the latest one of at least this age."""
        latest = self.age[np.argmax(self.known & (self.age >= youngest))]
        return self.between(latest, latest + 1.5)

    def usual_change(self) -> Change:
        """Judge from the loans that are at least a horizon old. Only a falling trend is carried forward."""
        halves = [self.between(start, start + 0.5) for start in np.arange(1, HORIZONS_OF_HISTORY, 0.5)]
        changes = []
        by_chance = 0.0
        for later, earlier in zip(halves, halves[2:], strict=False):
            if min(later.effective_defaults, earlier.effective_defaults) >= FEWEST_DEFAULTS:
                changes.append(np.log(later.default_rate / earlier.default_rate))
                by_chance += 1 / later.effective_defaults + 1 / earlier.effective_defaults
        squares = USUAL_CHANGE_WEIGHT * USUAL_CHANGE**2 + max(np.square(changes).sum() - by_chance, 0)
        count = USUAL_CHANGE_WEIGHT + len(changes)
        return Change(min(sum(changes) / count, 0), np.sqrt(squares / count))


def sign_of_immaturity(ages: Ages) -> str | None:
    """Return what suggests that the latest loans are still running, or None if nothing does."""
    if ages.age[-1] < 1:  # all are of one date
        return None
    older = ages.before(0.5)
    change = ages.usual_change()
    long_before = ages.before(min(2.0, ages.age[-1] / 2))
    for reach in (0.5, 0.25):
        young = ages.between(0, reach)
        these = f"the loans from {ages.end - np.timedelta64(int(reach * ages.horizon), 'D')} on"
        rates = f"{young.default_rate:.2%} of {these} have defaulted, against {older.default_rate:.2%} before them"
        if _defaults_less(young, older, change):
            return rates
        if _are_left_open(young, long_before):
            shares = f"{young.share_open:.0%} of {these} have no outcome or an excluded one"
            return f"{shares}, against {long_before.share_open:.0%} of earlier ones"
        thinned = young.known / reach < older.known / 1.5 / 2
        if thinned and _defaults_less(older, young, change._replace(mean=0)):
            return f"{rates}, and they are far fewer, as if those still running had been removed"
    return None


def look_final(ages: Ages) -> bool:
    """Return whether the latest loans show that they had time to default, which is more than giving no sign."""
    young, older = ages.between(0, 0.25), ages.between(0.25, np.inf)
    if not older.defaults or young.default_rate <= MATERIAL_RATIO * older.default_rate or sign_of_immaturity(ages):
        return False
    return _chance_of_so_few(older, young, Change(np.log(2), 0)) < 0.025  # clearly more than half as many


def _defaults_less(one: Totals, other: Totals, change: Change) -> bool:
    material = one.default_rate < MATERIAL_RATIO * other.default_rate
    return material and _chance_of_so_few(one, other, change) < SIGNIFICANCE


def _chance_of_so_few(one: Totals, other: Totals, change: Change) -> float:
    """Return the chance that `one` has so few of their defaults, if its log default rate differs by `change`."""
    # The larger weight of a default in either, since one with no default cannot show its own.
    unit = max(each.defaults / each.effective_defaults for each in (one, other) if each.defaults)
    shocks, chances = np.polynomial.hermite_e.hermegauss(40)
    share = expit(np.log(one.known / other.known) + change.mean + change.spread * shocks)
    binomial = betainc(other.defaults / unit, one.defaults / unit + 1, 1 - share)
    return float(np.average(binomial, weights=chances))


def _are_left_open(young: Totals, older: Totals) -> bool:
    """Loans that close early are no fair sample: they are the early defaults and the early repayments."""
    pooled = max(1 - (young.known + older.known) / (young.loans + older.loans), 0)
    noise = np.sqrt(pooled * (1 - pooled) * (1 / young.effective_loans + 1 / older.effective_loans))
    return bool(young.share_open - older.share_open > max(MATERIAL_RISE, 3 * noise))


def _effective_number(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def _capped(weights: Floats, defaulted: Flags) -> Floats:
    capped = weights.copy()
    for members in filter(np.any, (defaulted, ~defaulted)):
        capped[members] = weights[members].clip(max=np.quantile(weights[members], 1 - STRAY_WEIGHTS, method="lower"))
    return capped
