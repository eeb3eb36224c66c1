"""The versions of the software that numbers and reports depend on."""

import platform
from collections.abc import Iterable
from importlib import metadata

FITTING = ("numpy", "pandas", "scipy", "scikit-learn", "xgboost", "xgboost-cpu", "skops", "optuna")
CLASSIFIERS = ("lightgbm", "catboost", "interpret-core")  # that a `type: sklearn` model may come from
RECORDED = ("pdbench", *FITTING, *CLASSIFIERS, "pyarrow", "matplotlib", "mlflow")


def installed(packages: Iterable[str]) -> dict[str, str]:
    return {name: metadata.version(name) for name in packages if any(metadata.distributions(name=name))}


def versions() -> dict[str, str]:
    """Return what a manifest records."""
    return {"python": platform.python_version()} | installed(RECORDED)
