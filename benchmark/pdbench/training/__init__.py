"""From loans and folds to every model's predictions."""

from pdbench.models.index import save_models
from pdbench.training.study import TrainedModels, train

__all__ = ["TrainedModels", "save_models", "train"]
