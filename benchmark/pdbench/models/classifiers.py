"""What scikit-learn's contract asks of a classifier's arguments. Some errors hold the words that it looks for."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import column_or_1d

from pdbench.models.grid import NUMBERS
from pdbench.support.errors import InputError

GOOD_AND_DEFAULT = (0, 1)


class PdClassifier(ClassifierMixin, BaseEstimator):
    """A binary classifier whose second class is the default."""

    classes_: Any

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def read_labels(y: Any) -> tuple[Any, Any]:
    """Return the two classes, and the outcomes as 1 for the second and 0 for the first.

    Of two numbers the higher is the default. Words are left to be refused, since "bad" would sort before "good".
    """
    if y is None:
        raise InputError("`fit` requires y to be passed, but the target y is None. Give 1 for a default, or else 0.")
    labels = np.asarray(y)
    if labels.shape[1:] == (1,):
        labels = column_or_1d(labels, warn=True)
    if labels.ndim != 1 or pd.isna(labels).any() or pd.api.types.infer_dtype(labels) not in NUMBERS:
        return np.array(GOOD_AND_DEFAULT), labels
    classes = np.unique(labels)
    if set(classes) <= set(GOOD_AND_DEFAULT):
        return np.array(GOOD_AND_DEFAULT), labels
    if not all(float(label).is_integer() for label in classes):
        raise InputError("the outcome must be 1 for a default and 0 otherwise, but is continuous.")
    if len(classes) > 2:
        raise InputError(f"the outcome has {len(classes)} classes. Only binary classification is supported.")
    if len(classes) == 2:
        message = f"{classes[1]} is taken for a default, and {classes[0]} for a good loan. Use 1 and 0 to be sure."
        warnings.warn(message, stacklevel=3)
    return classes, labels == classes[-1]


def as_frame(X: Any) -> pd.DataFrame:
    """Return the features as a DataFrame. An array's columns are called x0, x1 and so on."""
    if issparse(X):
        raise InputError("a sparse matrix is not supported. Give categories as they are: the model encodes them.")
    table = X if isinstance(X, pd.DataFrame | list) else np.asarray(X)  # a list's columns keep their own types
    shape = np.shape(table)
    if len(shape) != 2:
        problem = f"expected a table with a row a loan and a column a feature, found shape {shape}. Reshape your data."
        raise InputError(problem)
    if not shape[1]:
        raise InputError(f"found 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    frame = X.rename(columns=str) if isinstance(X, pd.DataFrame) else pd.DataFrame(table, copy=False).add_prefix("x")
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are called '{frame.columns[frame.columns.duplicated()][0]}'. Rename one.")
    if any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InputError("Complex data not supported. Give real numbers or categories.")
    return frame
