"""A saved model as MLflow loads it. Published models name this module, so it must keep its place."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.models.saved import SavedModel
from pdbench.models.serving import RefusedLoans, read_csv_as_written
from pdbench.schema.loans import Floats
from pdbench.support.errors import InputError


class PdModel:
    """Returns PDs, where MLflow's own classifier flavours return class labels."""

    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Floats:
        accepted = (params or {}).get("accept_shift", ())
        months = (params or {}).get("horizon")
        try:
            if months:
                return self._over(months, _as_loans(model_input), accepted)
            return self.saved.predict(_as_loans(model_input), accept_shift=accepted)
        except InputError as error:
            raise RefusedLoans(str(error)) from None

    def _over(self, months: int, loans: pd.DataFrame, accepted: Any) -> Floats:
        by_horizon = self.saved.score(loans, accept_shift=accepted).by_horizon
        if months not in by_horizon:
            raise InputError(f"the model has no horizon of {months} months. Choose from: {list(by_horizon)}.")
        return by_horizon[months]

    def get_raw_model(self) -> SavedModel:
        return self.saved


def _as_loans(given: Any) -> pd.DataFrame:
    """Return a row for each loan, from a table, a list of records or one record."""
    if isinstance(given, Mapping):
        given = {name: cells if np.ndim(cells) else np.atleast_1d(cells) for name, cells in given.items()}
    loans = pd.DataFrame(given)
    if len(loans) == 1 and all(isinstance(cell, list) for cell in loans.iloc[0]):
        return pd.DataFrame(loans.iloc[0].to_dict())  # MLflow takes columns that are all text for one record of lists
    return loans


def _load_pyfunc(folder: str) -> PdModel:
    saved = SavedModel.load(Path(folder), trusted=True)  # whoever loads an MLflow model has chosen to run it
    levels = [feature.name for feature in saved.features if feature.kind == "categorical"]
    read_csv_as_written([*levels, *saved.text_columns])
    return PdModel(saved)
