"""A saved model as MLflow loads it. Published models name this module, so it must keep its place."""

from pathlib import Path

import pandas as pd

from pdbench.loans import Floats
from pdbench.models.saved import SavedModel


class PdModel:
    """Returns PDs, where MLflow's own classifier flavours return class labels."""

    def __init__(self, saved: SavedModel) -> None:
        self.saved = saved

    def predict(self, model_input: pd.DataFrame) -> Floats:
        return self.saved.predict(pd.DataFrame(model_input))

    def get_raw_model(self) -> SavedModel:
        return self.saved


def _load_pyfunc(folder: str) -> PdModel:
    return PdModel(SavedModel.load(Path(folder)))
