"""The versions of the software that numbers and reports depend on."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata

from pdbench.config.models import spec_classes

FITTING = ("numpy", "pandas", "scipy", "scikit-learn", "xgboost", "xgboost-cpu", "skops", "optuna")
READING = ("pyarrow", "duckdb", "sqlalchemy", "deltalake")


def installed(packages: Iterable[str]) -> dict[str, str]:
    found = {}
    for name in packages:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def versions() -> dict[str, str]:
    """Return what a manifest records."""
    of_models = [package for spec in spec_classes() for package in spec.packages]
    packages = ["pdbench", *FITTING, *of_models, *READING, "matplotlib", "mlflow"]
    return {"python": platform.python_version()} | installed(packages)
