"""The catalogue's metrics that need nothing but scores, as functions."""

from collections.abc import Callable
from functools import cache
from importlib import import_module

from pdbench.metrics.uncertainty import Statistic
from pdbench.schema.catalogue import METRICS


@cache
def statistics(*, paired: bool) -> dict[str, Callable[..., Statistic]]:
    """Return by name the functions of one model's scores or, if `paired`, of a model's and its baseline's."""
    functions = {}
    for name, metric in METRICS.items():
        if metric.function and metric.paired == paired:
            module, _, function = metric.function.rpartition(".")
            functions[name] = getattr(import_module(f"pdbench.metrics.{module}"), function)
    return functions


def needs_pds(metric: str) -> bool:
    """Return whether a score that only ranks loans will not do."""
    return METRICS[metric].judges != "order"
