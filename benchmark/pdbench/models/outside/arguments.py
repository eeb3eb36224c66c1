"""Check the arguments of another library's classifier before any training, as far as its class allows."""

import importlib
import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pdbench.config.section import suggest
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact

# LightGBM's names for what a trial model fixes itself, and for what only its command line reads.
UNSEEN_IN_A_MODEL = (
    *("verbose", "nthread", "nthreads", "num_thread"),
    *("task", "metric_freq", "output_freq", "is_training_metric", "is_provide_training_metric", "save_binary"),
)


def takes(kind: type, name: str) -> bool:
    """Return whether the class declares this argument, or takes any keyword."""
    declared = inspect.signature(kind).parameters
    return name in declared or any(each.kind is each.VAR_KEYWORD for each in declared.values())


def check_names(kind: type, given: Mapping[str, Any]) -> None:
    declared = list(inspect.signature(kind).parameters)
    for name in (name for name in given if name not in declared):
        if kind.__module__.startswith("lightgbm."):
            known = [*declared, *_lightgbm_settings({})]
            accepted = name in known or _is_lightgbm_alias(name, given[name])
        else:
            known = declared
            accepted = takes(kind, name)
        if not accepted:
            raise InputError(f"{kind.__name__} has no such argument. {suggest(name, known)}", ("params", name))


def check_values(classifier: Any, given: Mapping[str, Any]) -> None:
    """scikit-learn's own classes check their arguments as `fit` begins, before they look at the data."""
    if not type(classifier).__module__.startswith("sklearn."):
        return
    try:
        classifier.fit(None, None)
    except Exception as error:  # any other error is about the lack of data
        if isinstance(error, ValueError) and isinstance(error, TypeError):  # as only that of a bad argument is
            raise refusal(type(classifier), error, given) from None


def refusal(kind: type, error: Exception, given: Mapping[str, Any]) -> InputError:
    return InputError(f"{kind.__name__} refuses these: {redact(str(error), given)}", ("params",))


def _is_lightgbm_alias(name: str, value: Any) -> bool:
    """LightGBM ignores a name that it does not know, and lists no aliases. But an alias changes a model's settings."""
    if name in UNSEEN_IN_A_MODEL:
        return True
    unchanged = _lightgbm_settings({})
    try:  # the value that was given may be the default, so another is tried too
        return any(_lightgbm_settings({name: each}) != unchanged for each in (value, _another(value)))
    except importlib.import_module("lightgbm.basic").LightGBMError:  # it objects to the value, so it knows the name
        return True


def _another(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1 if isinstance(value, int) else value / 2 + 0.01
    return value


def _lightgbm_settings(params: dict[str, Any]) -> dict[str, str]:
    """Return every setting under its main name, as the text of a model with these arguments lists them."""
    lightgbm = importlib.import_module("lightgbm")
    params = {"verbosity": -1, "num_threads": 1} | params
    loans = lightgbm.Dataset(np.arange(100.0)[:, None], np.arange(100) % 2, params=params)
    text = lightgbm.Booster(params, loans).model_to_string()
    return dict(re.findall(r"(?m)^\[(\w+): (.*)\]$", text))
