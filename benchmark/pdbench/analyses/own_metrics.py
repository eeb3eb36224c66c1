"""The bank's own metrics, on every slice."""

import math
from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module

import numpy as np

from pdbench.analyses.slicing.slices import NO_PDS, Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.config import Config
from pdbench.metrics.jackknife import jackknife
from pdbench.metrics.sample import Undefined
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Flags, Floats, Ints
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact

NOT_IMPORTED = Kind(
    "not_imported", "`monitor` left out a metric of the bank's own, which it was not allowed to import."
)
Function = Callable[[Flags, Floats, Floats], float]


def imported(config: Config, importable: Collection[str] | None = None) -> dict[str, Function]:
    """Return each function by name, having tried it on made-up loans so that a fault shows before any training."""
    rng = np.random.default_rng(0)
    pds = rng.uniform(0.001, 0.4, 1_000)
    defaulted = rng.random(len(pds)) < pds
    functions = {}
    for position, metric in enumerate(config.evaluation.metrics):
        if importable is not None and metric.function not in importable:
            continue
        key = ("evaluation", "metrics", position)
        module, _, name = metric.function.rpartition(".")
        try:
            functions[metric.key] = getattr(import_module(module), name)
        except Exception as error:  # the module is the user's, and may raise anything
            fix = "Check the path, and install its package or put its folder on PYTHONPATH."
            raise InputError(f"cannot import {metric.function}: {redact(str(error))}. {fix}", key) from None
        try:
            _number(functions[metric.key](defaulted.copy(), pds.copy(), np.ones(len(pds))))
        except Exception as error:
            expected = "must take three arrays, (defaulted, pds, weights), and return one number"
            found = f"on made-up loans it gave {type(error).__name__}: {redact(str(error))}"
            raise InputError(f"{metric.function} {expected}, but {found}.", key) from None
    return functions


def _measurer(review: Review) -> Callable[[Slice], None]:
    return partial(_measure, imported(review.config, review.importable))


def _left_out(review: Review, measured: Evidence) -> list[Finding]:
    return [
        Finding(NOT_IMPORTED, f"{each.key} is not measured. To import it, add `--allow-class {each.function}`.")
        for each in review.config.evaluation.metrics
        if review.importable is not None and each.function not in review.importable
    ]


def _measure(functions: dict[str, Function], part: Slice) -> None:
    for model in part.predictions.scores:
        scores = part.scores(model).values
        for name, function in functions.items():
            if model in part.predictions.ranks and part.config.own_metrics[name].judges != "order":
                part.record(model, name, NO_PDS)
            else:
                part.measure(model, name, _estimate, function, scores, part)


def _estimate(function: Function, scores: Floats, part: Slice) -> Estimate:
    sample = part.sample

    def on(rows: Ints) -> float:
        """The function gets copies, so that it can change no other number."""
        try:
            with np.errstate(all="ignore"):
                value = _number(function(sample.defaulted[rows], scores[rows], sample.weights[rows]))
        except Exception as error:  # its message is not kept, since it might quote a loan
            raise Undefined(f"the function raised {type(error).__name__}") from None
        if not math.isfinite(value):
            raise Undefined("the function gave no finite number")
        return value

    return jackknife(on, sample, part.config.evaluation.confidence, part.config.seed)


def _number(value: object) -> float:
    if isinstance(value, str) or np.ndim(value):  # type: ignore[arg-type]
        raise TypeError(f"it returned a {type(value).__name__}")
    return float(value)  # type: ignore[arg-type]


ANALYSIS = Analysis(
    name="own_metrics",
    question="What do the bank's own metrics say? It yields one metric for each item of `evaluation.metrics`.",
    needs=[Need.OUTCOMES],
    findings=[NOT_IMPORTED],
    on_slices=_measurer,
    conclude=_left_out,
)
