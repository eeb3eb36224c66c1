"""From loans and folds to every model's predictions."""

from pdbench.models.saved import save_models
from pdbench.training.study import Trained, train

__all__ = ["Trained", "save_models", "train"]
