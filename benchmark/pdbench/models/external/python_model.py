"""A fitted estimator or Pipeline. It is kept with skops where that is safe to open, and otherwise as a pickle."""

import hashlib
import pickle
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from pdbench.config import Config
from pdbench.models.external.estimator_inputs import input_names, native_columns, steps
from pdbench.models.external.foreign import (
    LABELS,
    ForeignModel,
    columns_in_order,
    default_classes,
    in_order,
    library_errors,
    pds_of_classes,
    stored,
)
from pdbench.models.external.model import PICKLE, Files
from pdbench.models.external.native import Native
from pdbench.models.external.spec import Classifier
from pdbench.models.outside.classifier import TRAINING_ROWS, TRUSTED
from pdbench.support.errors import InputError

SKOPS = "model.skops"
# What a Pipeline adds to a classifier. Each holds data only.
TRUSTED_IN_PIPELINES = [*TRUSTED, "numpy.dtype", "sklearn.compose._column_transformer._RemainderColsList"]
LOAD_FIX = "Install the libraries, at the versions, that it was made with."


class PythonModel(ForeignModel):
    @classmethod
    def open(cls, spec: Classifier, config: Config) -> Self:
        raise InputError(
            f"`type: python` needs its estimator: call `pdbench.run(config, models={{{spec.name!r}: ...}})`."
        )

    @classmethod
    def of_estimator(cls, estimator: Any, spec: Classifier, config: Config) -> Self:
        settings = settings_of(estimator, spec, config, f"fitted {type(estimator).__name__}")
        pickled = _pickled(estimator)
        files = safe_files(estimator) or ({PICKLE: pickled} if pickled else {})
        # skops writes other bytes each time, so its file's hash would not tell one model from another.
        model = cls.of(files, sha256=pickled and hashlib.sha256(pickled).hexdigest(), **settings)
        return model.using(estimator) if files else model.using(estimator, "it cannot be pickled.")

    def using(self, estimator: Any, not_saved: str | None = None) -> Self:
        """Score with the estimator that the files were made from."""
        self.estimator = estimator
        self.not_saved = not_saved
        if any(name in getattr(step, "__dict__", ()) for step in steps(estimator) for name in TRAINING_ROWS):
            self.not_saved = "it keeps the training loans themselves, which would be saved with it."
        return self

    @cached_property
    def estimator(self) -> Any:
        from skops import io

        with library_errors("the saved estimator cannot be loaded", LOAD_FIX):
            if SKOPS in self.files:
                return io.loads(self.files[SKOPS], trusted=TRUSTED_IN_PIPELINES)
            return pickle.loads(self.files[PICKLE])

    def _probabilities(self, loans: pd.DataFrame) -> Any:
        loans = loans.reindex(columns=self.settings["fitted_on"])  # it drops the others, but may count on their places
        predict = getattr(self.estimator, "predict_proba", None) or self.estimator.predict
        with threadpool_limits(1, "openmp"):
            output = predict(loans.to_numpy() if self.settings["takes_array"] else loans)
        return pds_of_classes(output, self.settings["defaults"])


def settings_of(
    estimator: Any, spec: Classifier, config: Config, what: str, signature: Mapping[str, Native] | None = None
) -> dict[str, Any]:
    """Return how to call an estimator. A `signature` tells of its columns whatever the estimator does not."""
    _check_is_a_model(estimator)
    own = input_names(estimator)
    count = getattr(estimator, "n_features_in_", None)
    signature = signature or {}
    names = own or list(signature) or columns_in_order(spec, config, count)
    told = native_columns(estimator, names)
    return {
        "description": what + ("" if own or signature else in_order(names)),
        "columns": stored({name: each if each.dtype else signature.get(name, each) for name, each in told.items()}),
        "fitted_on": names,
        "takes_array": not own and count is not None,
        "defaults": default_classes(list(getattr(estimator, "classes_", (0, 1))), spec, config),
    }


def _check_is_a_model(estimator: Any) -> None:
    kind = type(estimator).__name__
    if isinstance(estimator, type) or not (hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")):
        raise InputError(f"expected a fitted estimator with `predict_proba`, but found a {kind}.")
    if isinstance(estimator, BaseEstimator) and type(estimator).__module__.startswith(
        ("sklearn", "xgboost", "lightgbm")
    ):
        try:
            check_is_fitted(estimator)
        except NotFittedError:
            raise InputError(f"this {kind} is not fitted. Fit it first, or let pdbench with `type: sklearn`.") from None
    if hasattr(estimator, "classes_") and not hasattr(estimator, "predict_proba"):
        raise InputError(LABELS)


def safe_files(estimator: Any) -> Files:
    """Return the estimator in a form whose opening runs none of its author's code, or nothing if it has none."""
    from skops import io

    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):  # whose scorer is a function
        estimator = estimator.best_estimator_
    with suppress(Exception):  # skops raises whatever the object's own methods raise
        content = io.dumps(estimator, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        io.loads(content, trusted=TRUSTED_IN_PIPELINES)
        return {SKOPS: content}
    return {}


def _pickled(estimator: Any) -> bytes | None:
    import cloudpickle

    with suppress(Exception):
        return bytes(cloudpickle.dumps(estimator))
    return None
