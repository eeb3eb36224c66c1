from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pdbench.config.models import Range
from pdbench.models.estimator import Estimator
from pdbench.models.grid import Grid
from pdbench.schema.tables import FOLD, MODEL, TableSchema, number, text

RATES = TableSchema(
    "level_rates", "Each level's PD.", {**MODEL, **FOLD, "bin": text("The level."), "pd": number("Its PD.")}
)


@dataclass(repr=False, eq=False, kw_only=True)
class LevelRatesModel(Estimator):
    prior_loans: float | None = None

    table_schemas: ClassVar = (RATES,)
    _ranges: ClassVar = {"prior_loans": Range(low=1.0, high=1000.0, log=True)}
    _saved: ClassVar = Estimator._saved | {"rates_": list[float]}

    def _grid(self, feature, column):
        return Grid.fit(feature, column, 5)

    def _learn(self, columns, sample, threads):
        grid = self.grids_[0]
        prior_loans = self.prior_loans or 20
        goods, bads = sample.tally(columns[0], grid.unseen + 1)
        average = bads.sum() / (goods + bads).sum()
        self.rates_ = ((bads + prior_loans * average) / (goods + bads + prior_loans)).tolist()
        self.tables_["level_rates"] = [{"bin": grid.label([cell]), "pd": rate} for cell, rate in enumerate(self.rates_)]
        return {"prior_loans": prior_loans}

    def _pds(self, columns):
        return np.take(self.rates_, columns[0])
