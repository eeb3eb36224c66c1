"""Fit the hazard of one event: default, or exit."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdbench.data.order import dated_hashes
from pdbench.models.estimator import Records, Threads
from pdbench.models.hazard import tables
from pdbench.models.hazard.baseline import FEWEST_EVENTS, Baseline, fit_baseline
from pdbench.models.hazard.learners import RelativeRisk, Scorecard, aged, band_of
from pdbench.models.hazard.risk_sets import LoanMonths, RiskSets, joined
from pdbench.models.profiles import columns_of
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.lifetime import DEFAULT, EXIT, EconomicSeries, Followed, HazardTraining
from pdbench.schema.loans import Feature


class Cause(NamedTuple):
    """An event, the obligors that it takes to be learnt, and how many loan-months and trees its fit gets."""

    fate: int
    fewest_obligors: int
    cases: int
    controls: int
    exposure: int
    trees: int


# An error in the hazard of exit reaches a PD much weakened, so it gets less of the work.
CAUSES = {
    "default": Cause(DEFAULT, FEWEST_OBLIGORS, cases=100_000, controls=40_000, exposure=50_000, trees=30),
    "exit": Cause(EXIT, FEWEST_EVENTS, cases=15_000, controls=30_000, exposure=20_000, trees=15),
}


class FittedHazard(NamedTuple):
    risk: RelativeRisk
    baseline: Baseline
    tables: dict[str, Records]


@dataclass(frozen=True)
class Development:
    """The loans that were ever at risk, in an order that nothing later than their histories can change."""

    frame: pd.DataFrame
    features: list[Feature]
    loans: Followed
    age: Feature | None
    economy: EconomicSeries | None

    @classmethod
    def of(cls, frame: pd.DataFrame, features: list[Feature], training: HazardTraining) -> "Development":
        given = training.loans
        histories = given.histories.until(max(training.longest, training.months))
        rows = np.flatnonzero(histories.months > histories.entry)
        loans = Followed(given.date, given.weight, given.obligor, histories).take(rows)
        if loans.obligor is not None:
            loans = Followed(loans.date, loans.weight, pd.factorize(loans.obligor, sort=True)[0], loans.histories)
        frame = frame[[feature.name for feature in features]].take(rows)
        known = [loans.histories.months, loans.histories.fate, loans.histories.entry, loans.weight, loans.obligor]
        columns = [*columns_of(frame).values(), *(each for each in known if each is not None)]
        order = np.argsort(dated_hashes(loans.date, columns, len(rows)))
        age = next((feature for feature in features if feature.name == training.age), None)
        return cls(frame.take(order), features, loans.take(order), age, training.economy)

    def fit(self, cause: Cause, risk: RelativeRisk, seed: int, threads: Threads) -> FittedHazard | None:
        """Return nothing if the event is too rare to be learnt."""
        loans = self.loans
        risk_sets = RiskSets(loans, np.random.default_rng([seed, cause.fate]))
        events = risk_sets.events(cause.fate)
        if len(events.rows if loans.obligor is None else np.unique(loans.obligor[events.rows])) < cause.fewest_obligors:
            return None
        cases = risk_sets.events(cause.fate, cause.cases)
        drawn = joined([cases, risk_sets.controls(cases, cause.controls)])
        bands = band_of(drawn.months)
        weights = None if np.allclose(drawn.weights, 1) else drawn.weights
        obligor = None if loans.obligor is None else loans.obligor[drawn.rows]
        sample = DevelopmentSample(np.arange(len(bands)) < len(cases.rows), weights, obligor)
        risk.fit(aged(self.frame.take(drawn.rows), self.age, bands), self.features, bands, sample, threads)
        # The level rests on a fresh draw, since a learner makes its own controls look safer than they are.
        exposure = risk_sets.exposure(cause.exposure)
        bands = band_of(exposure.months)
        relative = np.exp(risk.log_odds(aged(self.frame.take(exposure.rows), self.age, bands), bands))
        baseline = fit_baseline(loans, events, exposure, relative, self.economy)
        return FittedHazard(risk, baseline, self._described(risk, baseline, events, exposure))

    def _described(
        self, risk: RelativeRisk, baseline: Baseline, events: LoanMonths, exposure: LoanMonths
    ) -> dict[str, Records]:
        runs = []
        for first, last in zip([0, *baseline.last_months], baseline.last_months, strict=False):
            happened, ran_on = ((each.months > first) & (each.months <= last) for each in (events, exposure))
            weight = events.weights[happened].sum()
            hazard = float(weight / (weight + exposure.weights[ran_on].sum()))
            runs.append({"first_month": first + 1, "last_month": last, "events": int(happened.sum()), "hazard": hazard})
        slopes = zip(self.economy.names if self.economy else (), baseline.slopes, strict=True)
        described: dict[str, Records] = {
            tables.HAZARDS.name: runs,
            tables.SERIES.name: [{"series": series, "slope": slope} for series, slope in slopes],
        }
        if isinstance(risk, Scorecard):
            bins = risk.learner.explain()["bins"]
            kept = bins.loc[bins.feature.isin(risk.learner.coefficients_), ["feature", "bin", "woe", "position"]]
            described[tables.BINS.name] = kept.to_dict("records")
        return described
