"""Monthly hazards of default and of exit, and the cumulative PDs that follow from them.

In each month a running loan defaults, exits or runs on. The odds of each event against running on are a level for the
month, times the economy's effect, times the loan's relative risk, which a learner gives.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pdbench.models.estimator import Estimator, Records, Threads
from pdbench.models.hazard import tables
from pdbench.models.hazard.baseline import Baseline
from pdbench.models.hazard.causes import CAUSES, Development, FittedHazard
from pdbench.models.hazard.learners import BAND, BANDS, RISKS, RelativeRisk, aged, band_of, new_risk
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.lifetime import HazardTraining
from pdbench.schema.loans import Feature, Floats
from pdbench.support.errors import InputError
from pdbench.support.scratch import scratch_folder

EconomyPath = Callable[[int], Floats]
"""Gives the economic series so many months ahead: a row a loan, and a column a series."""
OPPOSITE = {"increasing": "decreasing", "decreasing": "increasing"}
EXPLAINED_LOANS = 500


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
        "weights_": dict[str, list[list[float]]],
    }

    def check(self, features: list[Feature]) -> None:
        self._new_risk("default").learner.check(features)

    def fit_histories(
        self, frame: pd.DataFrame, features: list[Feature], training: HazardTraining, threads: Threads
    ) -> Self:
        """Fit to loans and what became of them. The order of the rows does not matter."""
        self.series_ = training.economy.names if training.economy else []
        features = [feature for feature in features if feature.name not in self.series_]
        loans = Development.of(frame, features, training)

        def fit(name: str) -> FittedHazard | None:
            return loans.fit(CAUSES[name], self._new_risk(name), self.random_state, lambda: max(threads() // 2, 1))

        with ThreadPoolExecutor(min(threads(), len(CAUSES))) as pool:
            fitted = {name: each for name, each in zip(CAUSES, pool.map(fit, CAUSES), strict=True) if each}
        if "default" not in fitted:
            raise InputError(f"fewer than {FEWEST_OBLIGORS} obligors default before the test. Open it later.")
        self.months_ = training.months
        self.age_ = loans.age
        self._keep(fitted)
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
        for name, risk in self.risks_.items() if X is not None and len(X) else ():
            longest = self.baselines_[name].last_months[-1]
            loans = X.iloc[:: len(X) // EXPLAINED_LOANS + 1]
            for band in range(len(risk.weights)):
                months = {"first_month": BANDS[band] + 1, "last_month": min(BANDS[band + 1], longest)}
                effects += [{"cause": name} | months | row for row in risk.effects(aged(loans, self.age_, band), band)]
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
        self.risks_: dict[str, RelativeRisk] = {}
        for name in (name for name in CAUSES if name in self.baselines_):
            with scratch_folder() as own:
                for path in folder.glob(f"{name}.*"):
                    (own / path.name.removeprefix(f"{name}.")).write_bytes(path.read_bytes())
                risk = RISKS[self.learner]
                self.risks_[name] = risk(resolve_name(risk.estimator).load(own), self.weights_[name])

    def _new_risk(self, name: str) -> RelativeRisk:
        monotone = self.monotone if name == "default" else {key: OPPOSITE[way] for key, way in self.monotone.items()}
        return new_risk(self.learner, self.params, monotone, self.random_state, CAUSES[name].trees)

    def _keep(self, fitted: dict[str, FittedHazard]) -> None:
        self.risks_ = {name: each.risk for name, each in fitted.items()}
        self.baselines_ = {name: each.baseline for name, each in fitted.items()}
        self.weights_ = {name: each.risk.weights for name, each in fitted.items()}
        self.grids_ = [grid for grid in self.risks_["default"].learner.grids_ if grid.name != BAND]
        self.classes_ = self.risks_["default"].learner.classes_
        self.bad_weight_ = 1.0
        self.tables_: dict[str, Records] = {}
        self.settings_ = {}
        for name, each in fitted.items():
            self.settings_ |= {f"{name}: {key}": value for key, value in each.risk.learner.settings_.items()}
            for table, rows in each.tables.items():
                if rows:
                    self.tables_.setdefault(table, []).extend({"cause": name} | row for row in rows)

    def _relative_risks(self, name: str, frame: pd.DataFrame, months: int) -> list[Floats]:
        return [np.exp(each) for each in self.risks_[name].in_each_band(frame, self.age_, band_of(months))]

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
