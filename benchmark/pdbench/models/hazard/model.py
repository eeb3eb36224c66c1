"""Monthly hazards of default and of exit, and the cumulative PDs that follow from them.

In each month a running loan defaults, exits or runs on. The odds of each event against running on are a level for the
month, times the economy's effect, times the loan's relative risk, which a learner gives.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from pdbench.models.estimator import Estimator, Records, Threads
from pdbench.models.hazard import tables
from pdbench.models.hazard.baseline import FEWEST_EVENTS, Baseline, fit_baseline
from pdbench.models.hazard.learners import (
    BAND,
    BANDS,
    LEARNERS,
    RelativeRisk,
    aged,
    band_of,
    boosting_settings,
    new_learner,
)
from pdbench.models.hazard.risk_sets import LoanMonths, RiskSets, joined
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.lifetime import DEFAULT, EXIT, EconomicSeries, Followed, HazardTraining
from pdbench.schema.loans import Feature, Floats
from pdbench.support.errors import InputError
from pdbench.support.scratch import scratch_folder

EconomyPath = Callable[[int], Floats]
"""Gives the economic series so many months ahead: a row a loan, and a column a series."""
OPPOSITE = {"increasing": "decreasing", "decreasing": "increasing"}


class Cause(NamedTuple):
    """An event, and how many loan-months its fit reads."""

    fate: int
    cases: int
    controls: int
    exposure: int


# An error in the hazard of exit reaches a PD much weakened, so it gets less of the work.
CAUSES = {"default": Cause(DEFAULT, 100_000, 40_000, 50_000), "exit": Cause(EXIT, 10_000, 20_000, 20_000)}


@dataclass(repr=False, eq=False, kw_only=True)
class HazardModel(Estimator):
    """`learner`, `params` and `monotone` are those of a `hazard` model in the config."""

    learner: str = "xgboost"
    params: Mapping[str, Any] = field(default_factory=dict)
    monotone: Mapping[str, str] = field(default_factory=dict)

    table_schemas: ClassVar = (tables.HAZARDS, tables.EFFECTS, tables.BINS, tables.SERIES)
    _saved: ClassVar = Estimator._saved | {
        "months_": int,
        "age_": Feature | None,
        "series_": list[str],
        "baselines_": dict[str, Baseline],
        "coefficients_": dict[str, list[list[float]] | None],
        "last_bands_": dict[str, int],
    }

    def check(self, features: list[Feature]) -> None:
        new_learner(self.learner, self.params, self.monotone, self.random_state).check(features)

    def fit_histories(
        self, frame: pd.DataFrame, features: list[Feature], training: HazardTraining, threads: Threads
    ) -> Self:
        """Fit to loans and what became of them. The order of the rows does not matter."""
        self.series_ = training.economy.names if training.economy else []
        features = [feature for feature in features if feature.name not in self.series_]
        self.months_ = training.months
        self.age_ = next((feature for feature in features if feature.name == training.age), None)
        frame, loans = _at_risk_in_order(frame[[feature.name for feature in features]], training)
        self.risks_: dict[str, RelativeRisk] = {}
        self.baselines_: dict[str, Baseline] = {}
        self.last_bands_: dict[str, int] = {}
        self.tables_: dict[str, Records] = {}
        risk_sets = RiskSets(loans, np.random.default_rng(self.random_state))
        for name in CAUSES:
            self._fit_cause(name, frame, features, risk_sets, training.economy, threads)
        if "default" not in self.risks_:
            raise InputError(f"fewer than {FEWEST_OBLIGORS} obligors default before the test. Open it later.")
        learners = {name: risk.learner for name, risk in self.risks_.items()}
        self.coefficients_ = {name: risk.coefficients for name, risk in self.risks_.items()}
        self.grids_ = [grid for grid in learners["default"].grids_ if grid.name != BAND]
        self.classes_ = learners["default"].classes_
        self.bad_weight_ = 1.0
        self.settings_ = {
            f"{name}: {key}": each for name, own in learners.items() for key, each in own.settings_.items()
        }
        return self

    def term_structures(
        self, X: pd.DataFrame, months: Sequence[int], paths: Sequence[EconomyPath] = ()
    ) -> list[Floats]:
        """Return cumulative PDs, a row for each of the rising `months`: with the economy of `X`, then on each path."""
        as_known = self.economy_of(X)
        risks = {name: self._relative_risks(name, X, months[-1]) for name in self.risks_}
        return [self._accumulate(risks, months, path) for path in (lambda month: as_known, *paths)]

    def economy_of(self, X: pd.DataFrame) -> Floats:
        if not self.series_:
            return np.empty(0)
        if absent := [f"'{name}'" for name in self.series_ if name not in X or X[name].isna().any()]:
            raise InputError(f"the model needs each loan's latest figure of {', '.join(absent)}. Fill it in.")
        return X[self.series_].to_numpy(float)

    def predict_proba(self, X: Any) -> Floats:
        """Return two columns, the second of which is the PD over `data.horizon_months`."""
        pds = self.term_structures(X, [self.months_])[0][0]
        return np.c_[1 - pds, pds]

    def explain(self, X: Any = None, *, obligor: Any = None) -> dict[str, pd.DataFrame]:
        effects = []
        for name, risk in self.risks_.items() if X is not None else ():
            longest = self.baselines_[name].last_months[-1]
            for band in range(self.last_bands_[name] + 1):
                months = {"first_month": BANDS[band] + 1, "last_month": min(BANDS[band + 1], longest)}
                effects += [{"cause": name} | months | row for row in risk.effects(aged(X, self.age_, band), band)]
        return super().explain() | ({tables.EFFECTS.name: pd.DataFrame(effects)} if effects else {})

    @property
    def used_features(self) -> set[str]:
        return set().union(*(risk.learner.used_features for risk in self.risks_.values())) - {BAND}

    def save(self, folder: Path | str) -> None:
        super().save(folder)
        for name, risk in self.risks_.items():
            with scratch_folder() as own:
                risk.learner.save(own)
                for path in own.glob("[!.]*"):
                    Path(folder, f"{name}.{path.name}").write_bytes(path.read_bytes())

    def _load_files(self, folder: Path) -> None:
        self.risks_ = {}
        for name in (name for name in CAUSES if name in self.baselines_):
            with scratch_folder() as own:
                for path in folder.glob(f"{name}.*"):
                    (own / path.name.removeprefix(f"{name}.")).write_bytes(path.read_bytes())
                self.risks_[name] = RelativeRisk(
                    resolve_name(LEARNERS[self.learner]).load(own), self.coefficients_[name]
                )

    def _fit_cause(
        self,
        name: str,
        frame: pd.DataFrame,
        features: list[Feature],
        risk_sets: RiskSets,
        economy: EconomicSeries | None,
        threads: Threads,
    ) -> None:
        cause, loans = CAUSES[name], risk_sets.loans
        events = risk_sets.events(cause.fate)
        obligors = len(events.rows if loans.obligor is None else np.unique(loans.obligor[events.rows]))
        if obligors < (FEWEST_OBLIGORS if name == "default" else FEWEST_EVENTS):
            return
        cases = risk_sets.events(cause.fate, cause.cases)
        drawn = joined([cases, risk_sets.controls(cases, cause.controls)])
        bands = band_of(drawn.months)
        weights = None if np.allclose(drawn.weights, 1) else drawn.weights
        obligor = None if loans.obligor is None else loans.obligor[drawn.rows]
        sample = DevelopmentSample(np.arange(len(bands)) < len(cases.rows), weights, obligor)
        risk = RelativeRisk(self._new_learner(name, round(sample.events)))
        risk.fit(aged(frame.take(drawn.rows), self.age_, bands), features, bands, sample, threads)
        self.risks_[name] = risk
        self.last_bands_[name] = int(bands.max())
        # The level rests on a fresh draw, since a learner makes its own controls look safer than they are.
        exposure = risk_sets.exposure(cause.exposure)
        relative_risk = self._relative_risk(name, frame.take(exposure.rows), band_of(exposure.months))
        self.baselines_[name] = fit_baseline(loans, events, exposure, relative_risk, economy)
        self._describe(name, events, exposure)

    def _new_learner(self, name: str, events: int) -> Estimator:
        params = dict(self.params)
        if self.learner == "xgboost":
            ours = boosting_settings(events)
            if params.keys() & {"learning_rate", "early_stopping_rounds"}:  # then the number of trees is searched for
                del ours["n_estimators"]
            params = ours | params
        monotone = self.monotone if name == "default" else {key: OPPOSITE[way] for key, way in self.monotone.items()}
        return new_learner(self.learner, params, monotone, self.random_state)

    def _relative_risk(self, name: str, frame: pd.DataFrame, bands: Any) -> Floats:
        learnt = np.minimum(bands, self.last_bands_[name])
        return np.exp(self.risks_[name].log_odds(aged(frame, self.age_, bands), learnt))

    def _relative_risks(self, name: str, frame: pd.DataFrame, months: int) -> list[Floats]:
        return [self._relative_risk(name, frame, band) for band in range(band_of(months) + 1)]

    def _accumulate(self, risks: dict[str, list[Floats]], months: Sequence[int], path: EconomyPath) -> Floats:
        defaulted = np.zeros(len(risks["default"][0]))
        running = np.ones(len(defaulted))
        by_month = {}
        for month in range(1, months[-1] + 1):
            economy, band = path(month), band_of(month)
            odds = {name: np.exp(self.baselines_[name].log_odds(month, economy)) * risks[name][band] for name in risks}
            running = running / (1 + sum(odds.values()))
            defaulted = defaulted + running * odds["default"]
            if month in months:
                by_month[month] = defaulted
        return np.minimum([by_month[month] for month in months], 1.0)

    def _describe(self, name: str, events: LoanMonths, exposure: LoanMonths) -> None:
        baseline, cause = self.baselines_[name], {"cause": name}
        rows: dict[str, Records] = {tables.HAZARDS.name: []}
        for first, last in zip([0, *baseline.last_months], baseline.last_months, strict=False):
            happened, ran_on = ((each.months > first) & (each.months <= last) for each in (events, exposure))
            weight = events.weights[happened].sum()
            hazard = float(weight / (weight + exposure.weights[ran_on].sum()))
            sizes = {"first_month": first + 1, "last_month": last, "events": int(happened.sum()), "hazard": hazard}
            rows[tables.HAZARDS.name].append(cause | sizes)
        slopes = zip(self.series_, baseline.slopes, strict=True)
        rows[tables.SERIES.name] = [cause | {"series": series, "slope": slope} for series, slope in slopes]
        learner = self.risks_[name].learner
        if self.learner == "woe_logistic":
            bins = learner.explain()["bins"]
            kept = bins.loc[bins.feature.isin(learner.coefficients_), ["feature", "bin", "woe", "position"]]
            rows[tables.BINS.name] = kept.assign(**cause).to_dict("records")
        for table, records in rows.items():
            if records:
                self.tables_.setdefault(table, []).extend(records)


def _at_risk_in_order(frame: pd.DataFrame, training: HazardTraining) -> tuple[pd.DataFrame, Followed]:
    """Return the loans that were ever at risk, in an order that nothing later than their histories can change."""
    loans = training.loans
    histories = loans.histories.until(max(training.longest, training.months))
    rows = np.flatnonzero(histories.months > histories.entry)
    loans = Followed(loans.date, loans.weight, loans.obligor, histories).take(rows)
    histories = loans.histories
    obligor = None if loans.obligor is None else pd.factorize(loans.obligor, sort=True)[0]
    known = {"months": histories.months, "fate": histories.fate, "entry": histories.entry, "weight": loans.weight}
    hashes = (
        pd.util.hash_pandas_object(table, index=False).to_numpy()
        for table in (frame.take(rows), pd.DataFrame(known | {"obligor": obligor}).dropna(axis=1))
    )
    order = np.lexsort([next(hashes) ^ next(hashes), loans.date])
    return frame.take(rows[order]), Followed(loans.date, loans.weight, obligor, histories).take(order)
