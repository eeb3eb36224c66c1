"""Any classifier with scikit-learn's interface, such as LightGBM's, behind the same contract as our own models."""

import importlib
import inspect
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from pdbench.config.models import Range
from pdbench.models.estimator import CannotSave, Columns, Estimator, Threads, batches, take, weight_of_a_default
from pdbench.models.grid import Grid, amounts, is_amount
from pdbench.models.outside.arguments import check_names, check_values, refusal, takes
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Feature, Floats
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact, without_secrets

MOST_INDICATORS = 100
FARTHEST = 1e6  # standard deviations
# One thread, since these libraries' sums depend on the thread count; and no chatter or stray files.
QUIET: dict[str, dict[str, Any]] = {
    "lightgbm": {"n_jobs": 1, "verbose": -1},
    "xgboost": {"n_jobs": 1},
    "interpret": {"n_jobs": 1},
    "catboost": {"thread_count": 1, "verbose": False, "allow_writing_files": False},
}
# A setting that `params` gives under another of its names is neither defaulted nor tuned. CatBoost would refuse both.
SYNONYMS = {
    "random_state": ("random_seed", "seed"),
    "verbose": ("silent", "logging_level", "verbosity"),
    "learning_rate": ("eta", "shrinkage_rate"),
    "max_depth": ("depth",),
    "n_jobs": ("nthread", "nthreads", "num_thread", "num_threads"),
    "min_child_samples": ("min_data_in_leaf", "min_data", "min_data_per_leaf", "min_samples_leaf"),
    "reg_lambda": ("l2_leaf_reg", "lambda_l2", "lambda"),
    "colsample_bytree": ("feature_fraction", "sub_feature"),
}
LEAF_LIMITS = {"num_leaves", "max_leaves", "max_leaf_nodes"}  # which a search of depths would override
CLASS_WEIGHTS = ("class_weight", "class_weights", "scale_pos_weight", "is_unbalance", "auto_class_weights")
TRAINING_ROWS = ("_fit_X", "support_vectors_", "base_estimator_", "X_")  # neighbours, SVM, Gaussian process, labels
# Beyond what skops trusts itself. Each holds data only: building one imports, evaluates and unpickles nothing.
TRUSTED = (
    "catboost.core.CatBoostClassifier",
    "collections.OrderedDict",
    "interpret.glassbox._ebm._ebm.ExplainableBoostingClassifier",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
)


@dataclass(frozen=True)
class Layout:
    """A feature's columns: a standardised amount if it is numeric, and an indicator for each of these cells."""

    indicators: tuple[int, ...]
    centre: float = 0.0
    spread: float = 1.0


@dataclass(repr=False, eq=False)
class SklearnModel(Estimator):
    """The classifier at a dotted path, built with `params`. Fitting imports it.

    It is given a matrix with no NaN: amounts standardised, and indicators for levels, missing and special values.
    """

    class_path: str = "sklearn.linear_model.LogisticRegression"
    params: Mapping[str, Any] | None = None

    _ranges: ClassVar = {
        "C": Range(low=0.001, high=100.0, log=True),
        "alpha": Range(low=1e-6, high=1.0, log=True),  # what scikit-learn 1.10 has in place of C
        "learning_rate": Range(low=0.01, high=0.3, log=True),
        "max_depth": Range(low=2, high=12),
        "min_samples_leaf": Range(low=2, high=300, log=True),
        "min_child_samples": Range(low=5, high=500, log=True),
        "reg_lambda": Range(low=0.1, high=100.0, log=True),
        "l2_regularization": Range(low=0.1, high=100.0, log=True),
        "colsample_bytree": Range(low=0.2, high=1.0),
    }
    _saved: ClassVar = Estimator._saved | {"layouts_": list[Layout]}

    def check(self, features: list[Feature]) -> None:
        super().check(features)
        check_names(_import_classifier(self.class_path), self.params or {})
        classifier = self.build()
        check_values(classifier, self.params or {})
        if self.class_weight and self._own_class_weight():
            raise InputError("the class has its own class weight in `params`. Remove one.", ("class_weight",))
        if self.class_weight and not has_fit_parameter(classifier, "sample_weight"):
            raise InputError(f"{self.class_path} takes no weights. Remove this key.", ("class_weight",))

    def with_settings(self, settings: dict[str, Any]) -> Self:
        return super().with_settings({"params": {**(self.params or {}), **settings}})

    def is_open(self, name: str) -> bool:
        return {name, *SYNONYMS.get(name, ())}.isdisjoint(self.params or {})

    def open_settings(self) -> dict[str, Range]:
        classifier = self.build()
        defaults = {name: each.default for name, each in inspect.signature(type(classifier)).parameters.items()}
        defaults |= classifier.get_params()
        usual = super().open_settings()
        if not LEAF_LIMITS.isdisjoint(self.params or {}):
            usual.pop("max_depth", None)
        return {name: values for name, values in usual.items() if not isinstance(defaults.get(name, "absent"), str)}

    def build(self) -> Any:
        """Return the unfitted classifier, seeded."""
        kind = _import_classifier(self.class_path)
        given = dict(self.params or {})
        seeded = {"random_state": self.random_state} if takes(kind, "random_state") else {}
        for name in ("class_weight", "class_weights"):
            if isinstance(weights := given.get(name), dict):  # a config's keys are text
                given[name] = {int(label) if label in ("0", "1") else label: w for label, w in weights.items()}
        ours = QUIET.get(kind.__module__.partition(".")[0], {}) | seeded
        try:
            classifier = kind(**{name: value for name, value in ours.items() if self.is_open(name)}, **given)
        except (TypeError, ValueError) as error:
            raise refusal(kind, error, given) from None
        if not hasattr(classifier, "predict_proba"):
            raise InputError(f"{kind.__name__} gives no probabilities with these arguments. Change them.", ("params",))
        return classifier

    def save(self, folder: Path | str) -> None:
        from skops import io

        if any(hasattr(getattr(self, "classifier_", None), name) for name in TRAINING_ROWS):
            raise CannotSave("it keeps the training loans themselves, which would be saved with it")
        if self._public_params()["params"] != dict(self.params or {}):
            raise CannotSave("its arguments hold a password or token, which would be saved with it")
        try:
            content = io.dumps(self.classifier_, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
            untrusted = sorted(set(io.get_untrusted_types(data=content)) - set(TRUSTED))
        except Exception as error:  # skops raises whatever the object's own methods raise
            raise CannotSave(f"skops cannot write {self.class_path}: {error}") from error
        if untrusted:
            raise CannotSave(f"it holds types that are not known to be safe to load: {', '.join(untrusted)}")
        super().save(folder)
        Path(folder, "classifier.skops").write_bytes(content)

    def _load_files(self, folder: Path) -> None:
        from skops import io

        try:
            self.classifier_ = io.load(folder / "classifier.skops", trusted=list(TRUSTED))
        except (ImportError, zipfile.BadZipFile) as error:
            raise ValueError(error) from error

    def _grid(self, feature: Feature, column: pd.Series) -> Grid:
        return Grid.fit(feature, column, 1)

    def _cells(self, grid: Grid, column: pd.Series) -> Any:
        return amounts(column, grid.name) if grid.levels is None else grid.cells(column)

    def _learn(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> dict[str, Any]:
        threads()
        self.classifier_ = self.build()
        self.layouts_ = [_lay_out(grid, column) for grid, column in zip(self.grids_, columns, strict=True)]
        matrix = np.empty((len(sample), self._matrix(take(columns, slice(0))).shape[1]), np.float32)
        for rows in batches(len(sample)):
            matrix[rows] = self._matrix(take(columns, rows))
        weights = {}
        if has_fit_parameter(self.classifier_, "sample_weight"):
            if sample.weights is not None or self.class_weight:
                weights["sample_weight"] = sample.fitting_weights(super()._bad_weight(sample))
        elif sample.sampling_weights is not None and np.ptp(sample.sampling_weights):
            raise InputError(f"{self.class_path} takes no sampling weights. Choose a class that does.", ("class",))
        try:
            with threadpool_limits(1, "openmp"):
                self.classifier_.fit(matrix, sample.defaulted.astype(int), **weights)
        except MemoryError:
            raise
        except Exception as error:  # each library has its own
            problem = f"{self.class_path} could not be fitted: {redact(str(error), self.params)}"
            raise InputError(problem, ("params",)) from None  # the class's own error may quote a secret
        return {"class": self.class_path} | self._public_params()["params"]

    def _pds(self, columns: Columns) -> Floats:
        return np.asarray(self.classifier_.predict_proba(self._matrix(columns))[:, 1], float)

    def _matrix(self, columns: Columns) -> Floats:
        blocks = []
        for grid, layout, column in zip(self.grids_, self.layouts_, columns, strict=True):
            cells = column
            if grid.levels is None:
                cells = grid.cells(pd.Series(column))
                standard = np.clip((column - layout.centre) / layout.spread, -FARTHEST, FARTHEST)
                # Rounded as in the training matrix, so that a loan falls on the same side of a split.
                blocks.append(np.where(cells == 0, standard, 0).astype(np.float32)[:, None])
            blocks.append(cells[:, None] == np.array(layout.indicators))
        return np.hstack(blocks, dtype=float)

    def _own_class_weight(self) -> Any:
        return next(filter(None, map((self.params or {}).get, CLASS_WEIGHTS)), None)

    def _bad_weight(self, sample: DevelopmentSample) -> float:
        match own := self._own_class_weight():
            case dict():
                return weight_of_a_default(own)
            case [good, bad]:
                return float(bad / good)
            case None | "None":
                return super()._bad_weight(sample)
            case str() | True:
                goods, bads = sample.totals
                return float(goods / bads) ** (0.5 if own == "SqrtBalanced" else 1)
        return float(own)

    def _public_params(self) -> dict[str, Any]:
        return super()._public_params() | {"params": without_secrets(dict(self.params or {}))}


def _lay_out(grid: Grid, column: Any) -> Layout:
    cells = column if grid.levels is not None else grid.cells(pd.Series(column))
    counts = np.bincount(cells, minlength=grid.unseen + 1)
    if grid.levels is not None:
        commonest = np.argsort(-counts, kind="stable")[:MOST_INDICATORS]
        return Layout(tuple(sorted(commonest[counts[commonest] > 0].tolist())))
    values = column[is_amount(column, grid.special)]
    indicators = tuple((np.flatnonzero(counts[1:]) + 1).tolist())
    if not len(values):
        return Layout(indicators)
    return Layout(indicators, centre=float(np.median(values)), spread=float(values.std()) or 1.0)


def _import_classifier(path: str) -> type:
    """Return the class, refusing anything else before it is called."""
    module, _, name = path.rpartition(".")
    if "__" in path:
        raise InputError(f"'{path}' is not a public class. Name one such as lightgbm.LGBMClassifier.", ("class",))
    try:
        kind = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        problem = f"'{path}' cannot be imported: {error}. Check the spelling, or install its package."
        raise InputError(problem, ("class",)) from None
    fits = isinstance(kind, type) and all(hasattr(kind, each) for each in ("fit", "predict_proba", "get_params"))
    if not fits or (issubclass(kind, BaseEstimator) and not issubclass(kind, ClassifierMixin)):
        problem = f"'{path}' is not a classifier with `fit` and `predict_proba`. Name one that gives probabilities."
        raise InputError(problem, ("class",))
    return kind
