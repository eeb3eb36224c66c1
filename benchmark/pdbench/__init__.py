"""Champion/challenger studies of probability-of-default models."""

from importlib import import_module
from typing import Any

# Each name is imported when first used, so that the command starts at once.
_HOMES = {
    "InputError": "support.errors",
    "PublishError": "support.errors",
    "Results": "record.results",
    "check": "api",
    "compare": "api",
    "diff": "study.audit",
    "history": "study.reviews.history",
    "export": "study.export",
    "load": "record.run_folder",
    "load_config": "config",
    "load_model": "models.index",
    "monitor": "api",
    "publish": "tracking.publishing",
    "report": "study.report",
    "review": "study.reviews.draft",
    "run": "api",
    "run_all": "api",
    "verify": "study.audit",
}
__all__ = [*_HOMES, "metrics", "models"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"pdbench.{_HOMES[name]}"), name)
    if name in ("metrics", "models"):
        return import_module(f"pdbench.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("pdbench")
    raise AttributeError(f"module 'pdbench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
