"""PD models as scikit-learn classifiers, optimal binning, calibration maps and saved models.

Names are imported on first use, so that a study of scored models alone loads neither scikit-learn nor XGBoost.
"""

import importlib
from typing import Any

MODULE_OF = {
    "Bins": "scorecard.binning",
    "BoostedTrees": "boosting.model",
    "Calibrator": "calibration.calibrator",
    "CannotSave": "estimator",
    "SavedModel": "saved",
    "SklearnModel": "outside.classifier",
    "WoeLogistic": "scorecard.model",
    "bin_feature": "scorecard.binning",
    "load_model": "index",
}
__all__ = list(MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in MODULE_OF:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
