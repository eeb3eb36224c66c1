"""The scores that production recorded, which a frozen model is reconciled with."""

from typing import Any

import numpy as np

from pdbench.config import Config
from pdbench.config.models import MadeElsewhere, Scored
from pdbench.config.reconcile import Reconcile
from pdbench.data.joining import Joined
from pdbench.data.parsing.numbers import read_amounts
from pdbench.data.scores import read_scores
from pdbench.data.sources.table import Column, Table, by_row
from pdbench.schema.loans import Floats
from pdbench.support.errors import InputError, under

WIDEST_FOR_PDS = 0.1
OFF_SCALE = 12  # doublings of the odds


def read_production(config: Config, table: Table, joined: Joined | None) -> dict[str, Floats]:
    """Return by model what production recorded. A code such as 0 or 9999 is kept: it is a mismatch, not bad input."""
    recorded = {}
    for model, rule in config.reconcile:
        key = (*config.key_of(model.name), "reconcile")
        if rule.column in table.names:
            values = _read(table.column(rule.column, (*key, "column")), model, rule)
        elif joined and rule.column in joined.table.names:
            values = by_row(_read(joined.table.column(rule.column, (*key, "column")), model, rule), joined.rows, np.nan)
        else:  # only newer loans may lack the column
            values = np.full(table.rows, np.nan)
        with under(key):
            _check(config, model, rule, values[~np.isnan(values)])
        recorded[model.name] = values
    return recorded


def unit_of(model: MadeElsewhere, rule: Reconcile, values: Floats) -> str:
    """Return what production's column holds: `points`, `pd`, `percent` or `rank`."""
    if rule.kind:
        return rule.kind
    if isinstance(model, Scored):
        return "pd" if model.kind == "grade" else model.kind
    are_pds = np.count_nonzero((values > 0) & (values < 1)) > np.count_nonzero(~np.isnan(values)) / 2
    return "points" if _has_scale(model) and not are_pds else "pd"


def _has_scale(model: MadeElsewhere) -> bool:
    return getattr(model, "pdo", None) is not None


def _may_be_percent(model: Any, values: Floats) -> bool:
    typical = np.median(values) if len(values) else 0
    return bool(typical > 0 and values.max() <= 100 and abs(typical - model.points) > OFF_SCALE * model.pdo)


def _read(column: Column, model: MadeElsewhere, rule: Reconcile) -> Floats:
    if isinstance(model, Scored) and model.kind == "grade" and not rule.kind:
        return read_scores(column, model, np.ones(column.table.rows, bool))
    numbers = read_amounts(column)
    column.require(~np.isinf(numbers.values), "hold finite numbers", "Correct them, or leave them blank.")
    return numbers.values * (100 if numbers.percent and unit_of(model, rule, numbers.values) == "percent" else 1)


def _check(config: Config, model: MadeElsewhere, rule: Reconcile, values: Floats) -> None:
    unit = unit_of(model, rule, values)
    if isinstance(model, Scored) and rule.column == model.column:
        raise InputError("is the model's own column, which cannot differ from itself. Name production's.", ("column",))
    if isinstance(model, Scored) and model.kind == "rank" and rule.kind:
        raise InputError("a rank has no PDs or points to compare. Remove this key.", ("kind",))
    if rule.since and not config.data.date:
        raise InputError("needs each loan's date. Add `data.date`.", ("since",))
    if unit == "points" and _has_scale(model) == (rule.pdo is not None):
        fix = "has its own scale. Remove" if _has_scale(model) else "has no scale of points. Add"
        raise InputError(f"the model {fix} `points`, `odds` and `pdo` here.")
    if unit == "pd" and len(values) and np.median(values) > 1:
        problem = f"'{rule.column}' holds no PDs: it runs from {values.min():g} to {values.max():g}."
        raise InputError(f"{problem} Give `kind: percent`, or `kind: points` with its scale.", ("column",))
    if unit == "points" and not rule.kind and not isinstance(model, Scored) and _may_be_percent(model, values):
        problem = f"'{rule.column}' runs from {values.min():g} to {values.max():g}, far off the model's scale."
        raise InputError(f"{problem} Give `kind: percent` if it holds PDs, or else `kind: points`.", ("column",))
    if unit == "pd" and (rule.tolerance or 0) > WIDEST_FOR_PDS:
        problem = f"'{rule.column}' holds PDs, so {rule.tolerance:g} would pass nearly any error."
        raise InputError(f"{problem} Give it as a difference of PD, such as 0.0001.", ("tolerance",))
