"""The bank's own metrics, on every slice."""

import hashlib
import inspect
import math
from collections.abc import Callable, Collection
from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.slices import NO_PDS, Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.config import Config
from pdbench.config.own_metrics import OwnMetric
from pdbench.metrics.jackknife import jackknife
from pdbench.metrics.sample import Undefined
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.catalogue import Metric
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Flags, Floats, Ints
from pdbench.schema.tables import TableSchema, text
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact

NOT_IMPORTED = Kind(
    "not_imported", "`monitor` left out a metric of the bank's own, which it was not allowed to import."
)
CHANGED_FUNCTION = Kind("changed_function", "The source of a metric of the bank's own is not what it was in the study.")
CODE = TableSchema(
    "own_metrics",
    "The code behind the bank's own metrics.",
    {"metric": text("Its name."), "source_sha256": text("The hash of the function's source, where it has any.")},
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
    config = review.config
    limited = {
        *(name for name, standard in config.standards.items() if standard),
        *(each.metric for each in config.decision.rules),
    }
    for each in _not_allowed(review):
        if each.key in limited:
            problem = f"the verdict has a limit on {each.key}. If you trust it, add `--allow-class {each.function}`."
            raise InputError(problem, ("evaluation", "metrics"))
    return partial(_measure, imported(config, review.importable))


def _not_allowed(review: Review) -> list[OwnMetric]:
    allowed = review.importable
    return [each for each in review.config.evaluation.metrics if allowed is not None and each.function not in allowed]


def _record_code(review: Review) -> Evidence:
    """Record which code gave each metric, and say where that is not the study's or was left out."""
    functions = imported(review.config, review.importable)
    hashes = {name: _source_hash(function) for name, function in functions.items()}
    evidence = Evidence(tables={"own_metrics": pd.DataFrame(hashes.items(), columns=list(CODE.columns))})
    for each in _not_allowed(review):
        message = f"{each.key} is not measured. To import it, add `--allow-class {each.function}`."
        evidence.findings.append(Finding(NOT_IMPORTED, message))
    earlier = review.earlier.own_code if review.earlier else {}
    for name in (name for name in hashes if earlier.get(name, hashes[name]) != hashes[name]):
        message = f"The function behind {name} has changed since the study, so its values and limits may not compare."
        evidence.findings.append(Finding(CHANGED_FUNCTION, message))
    return evidence


def _source_hash(function: Function) -> str | None:
    try:
        return hashlib.sha256(inspect.getsource(function).encode()).hexdigest()
    except (OSError, TypeError):  # a compiled function has no source
        return None


def _measure(functions: dict[str, Function], part: Slice) -> None:
    metrics = part.config.own_metrics
    for model in part.predictions.scores:
        scores = part.scores(model).values
        for name, function in functions.items():
            if model in part.predictions.ranks and metrics[name].judges != "order":
                part.record(model, name, NO_PDS)
            else:
                part.measure(model, name, _estimate, function, metrics[name], scores, part)


def _estimate(function: Function, metric: Metric, scores: Floats, part: Slice) -> Estimate:
    sample, config = part.sample, part.config
    # Our order of tied loans can follow their outcomes, which a function that breaks ties by position would reward.
    shuffled = np.random.default_rng(config.seed + 1).permutation(sample.n)
    folds = part.predictions.fold.codes[part.rows]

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

    def pooled(rows: Ints) -> float:
        """Like Gini, a metric of order is the folds' own, weighted by their pairs of a good and a default."""
        rows = shuffled[np.isin(shuffled, rows, kind="table")]
        if metric.judges != "order" or len(sample.folds) == 1:
            return on(rows)
        values, pairs = [], []
        for own in (rows[folds[rows] == fold] for fold in np.unique(folds)):
            weights, defaulted = sample.weights[own], sample.defaulted[own]
            if defaulted.any() and not defaulted.all():
                values.append(on(own))
                pairs.append(weights[defaulted].sum() * weights[~defaulted].sum())
        if not values:
            raise Undefined("no fold has both goods and defaults")
        return float(np.average(values, weights=pairs))

    if metric.unit == "p_value":  # which is its own measure of evidence
        return Estimate(pooled(shuffled))
    return jackknife(pooled, sample, config.evaluation.confidence, config.seed)


def _number(value: object) -> float:
    if isinstance(value, str) or np.ndim(value):  # type: ignore[arg-type]
        raise TypeError(f"it returned a {type(value).__name__}")
    return float(value)  # type: ignore[arg-type]


ANALYSIS = Analysis(
    name="own_metrics",
    question="What do the bank's own metrics say? It yields one metric for each item of `evaluation.metrics`.",
    needs=[Need.OUTCOMES],
    tables=[CODE],
    findings=[NOT_IMPORTED, CHANGED_FUNCTION],
    run=_record_code,
    on_slices=_measurer,
)
