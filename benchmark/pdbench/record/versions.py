"""The versions of the software that numbers and reports depend on."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata

FITTING = ("numpy", "pandas", "scipy", "scikit-learn", "xgboost", "xgboost-cpu", "skops", "optuna")
CLASSIFIERS = ("lightgbm", "catboost", "interpret-core")  # that a `type: sklearn` model may come from
RECORDED = ("pdbench", *FITTING, *CLASSIFIERS, "pyarrow", "matplotlib", "mlflow")


def installed(packages: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in packages:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def versions() -> dict[str, str]:
    """Return what a manifest records."""
    return {"python": platform.python_version()} | installed(RECORDED)
