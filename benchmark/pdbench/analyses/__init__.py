"""Judge predictions: every metric, curve, table and finding of a study. Nothing here needs a model."""

from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING

from pdbench.config import Config

if TYPE_CHECKING:
    from pdbench.analyses.unit import Analysis

# In the report's order: each analysis's module, and the config key without which it is not even imported.
ANALYSES: dict[str, str | None] = {
    "reconciliation": "reconcile",
    "quality": None,
    "performance": None,
    "own_metrics": "evaluation.metrics",
    "economy": None,
    "disagreement": None,
    "money": None,
    "lifetime": "lifetime",
    "capital": "evaluation.capital",
    "backtests": None,
    "migration": None,
    "ageing": None,
    "rating_scale": "own_scale",
    "overrides": "evaluation.supervisory.before_overrides",
    "long_run": None,
    "ecb": None,
    "cohorts": None,
    "diagnosis": None,
    "default_curves": None,
    "immature": None,
    "stability": None,
    "challenge": "challenge",
    "protected": "data.protected",
}


def analysis(name: str) -> "Analysis":
    return import_module(f"{__name__}.{name}").ANALYSIS


def called_for(config: Config) -> list["Analysis"]:
    return [analysis(name) for name, key in ANALYSES.items() if key is None or attrgetter(key)(config)]
