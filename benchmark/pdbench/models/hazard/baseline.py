"""The level of one hazard by month, and how the economy moves it."""

from dataclasses import dataclass

import numpy as np

from pdbench.metrics.logistic import fit_logistic
from pdbench.models.hazard.risk_sets import LoanMonths
from pdbench.schema.lifetime import EconomicSeries, Followed, calendar_months
from pdbench.schema.loans import Floats, Ints

FEWEST_EVENTS = 30
"""Obligors. Neighbouring months share a level until they hold this many."""
ECONOMY_RIDGE = 4.0  # as if one standard deviation of a series moved the log-odds by about a half


@dataclass(frozen=True)
class Baseline:
    last_months: list[int]
    """Of each run of months that share a level. The last level holds for ever."""
    levels: list[float]
    """In log-odds."""
    slopes: list[float]
    """Log-odds for one unit of each economic series."""

    def log_odds(self, month: int, economy: Floats) -> Floats:
        return self.levels[int(_run_of(self.last_months, month))] + economy @ np.array(self.slopes)


def fit_baseline(
    loans: Followed, events: LoanMonths, exposure: LoanMonths, relative_risk: Floats, economy: EconomicSeries | None
) -> Baseline:
    """Set each level so that the odds of the loans that ran on, given their `relative_risk`, add up to the events."""
    last_months = runs_of_months(loans, events, int(exposure.months.max()))
    exposure = exposure._replace(weights=exposure.weights * relative_risk)
    runs = [_run_of(last_months, each.months) for each in (events, exposure)]
    counts, at_risk = (np.bincount(run, each.weights) for run, each in zip(runs, (events, exposure), strict=True))
    if not economy:
        return Baseline(last_months, np.log(counts / at_risk).tolist(), [])
    cohort = calendar_months(loans.date)
    cells = [
        _cells(run, cohort[each.rows] + each.months - 1, each)
        for run, each in zip(runs, (events, exposure), strict=True)
    ]
    run, calendar, weights = map(np.concatenate, zip(*cells, strict=True))
    is_event = np.arange(len(run)) < len(cells[0][0])
    figures = economy.known_in(calendar)
    centre, spread = figures.mean(axis=0), np.maximum(figures.std(axis=0), 1e-9 * np.abs(figures).max(axis=0) + 1e-300)
    terms = np.vstack([np.eye(len(last_months))[:, run], ((figures - centre) / spread).T])
    start = np.r_[np.log(counts / at_risk), np.zeros(len(centre))]
    ridge = np.r_[np.zeros(len(last_months)), np.full(len(centre), ECONOMY_RIDGE)]
    fit = fit_logistic(terms, is_event, weights / events.weights.mean(), start=start, ridge=ridge)
    levels, slopes = np.split(fit.coefficients, [len(last_months)])
    slopes = np.where(np.ptp(figures, axis=0) > 0, slopes / spread, 0.0)
    return Baseline(last_months, (levels - slopes @ centre).tolist(), slopes.tolist())


def runs_of_months(loans: Followed, events: LoanMonths, longest: int) -> list[int]:
    owners = events.rows if loans.obligor is None else loans.obligor[events.rows]
    ends: list[int] = []
    for month in range(int(events.months.min()), longest + 1):
        in_run = (events.months > (ends[-1] if ends else 0)) & (events.months <= month)
        if len(np.unique(owners[in_run])) >= FEWEST_EVENTS:
            ends.append(month)
    return [*ends[:-1], longest]


def _run_of(last_months: list[int], months: Ints | int) -> Ints:
    return np.searchsorted(last_months[:-1], months)


def _cells(run: Ints, calendar: Ints, loan_months: LoanMonths) -> tuple[Ints, Ints, Floats]:
    """Sum the weights within each run and calendar month."""
    first, runs = calendar.min(), run.max() + 1
    sums = np.bincount((calendar - first) * runs + run, loan_months.weights)
    held = np.flatnonzero(sums)
    return held % runs, held // runs + first, sums[held].astype(float)
