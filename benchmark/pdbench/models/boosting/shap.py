"""TreeSHAP summaries of boosted trees, by the user's features and not by our encoded columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from pdbench.models.boosting.encoding import Encoding, every_code, matrix
from pdbench.models.estimator import Columns
from pdbench.models.grid import Grid
from pdbench.models.obligors import Obligors
from pdbench.models.tallies import bins_of_cells
from pdbench.schema.loans import Floats, Ints
from pdbench.schema.tables import FEATURE, FOLD, MODEL, TableSchema, count, number, text

BANDS = 10
LEVELS = 20
WORK = 6_000_000
IMPORTANCE = TableSchema(
    "importance",
    "How far each feature moves the last fold's boosted trees, on a sample of the training loans.",
    {**MODEL, **FOLD, **FEATURE, "mean_abs_shap": number("Mean absolute TreeSHAP value, in log-odds.")},
)
DEPENDENCE = TableSchema(
    "dependence",
    "The effect of each feature on the same sample. Bins of under ten obligors are left out.",
    {
        **MODEL,
        **FOLD,
        **FEATURE,
        "bin": text("An interval, a level, a special code, `(missing)` or `(unseen)`."),
        "x": number("About the mean value in an interval. Empty for any other bin."),
        "mean_shap": number("Mean TreeSHAP value, in log-odds."),
        "n": count("Loans of the sample, unweighted."),
        "position": count("The bin's place in the fit's table, from 0. Sort by it."),
    },
)


def affordable_loans(settings: dict[str, Any]) -> int:
    """Return how many loans to explain. TreeSHAP's cost a loan grows with trees × leaves × depth."""
    depth = min(settings["max_depth"] or 8, 8)
    leaves = min(settings.get("max_leaves") or 2**depth, 2**depth)
    return int(np.clip(WORK // (settings["n_estimators"] * leaves * depth), 300, 3_000))


def shap_values(booster: xgboost.Booster, grown: int, encodings: list[Encoding], columns: Columns) -> Floats:
    """Return a row a feature and a column a loan. Before the `grown` trees come those of the additive start."""
    coded = matrix(encodings, columns)
    curves = booster.num_boosted_rounds() - grown
    by_column = _tree_shap(booster[curves:], coded)
    if curves:  # each depends on one column, so one loan of each code tells all
        by_column += np.take_along_axis(_tree_shap(booster[:curves], every_code(encodings)), coded.T, axis=1)
    shap = np.zeros((len(columns), len(coded)))
    for encoding, values in zip(encodings, by_column, strict=True):
        shap[encoding.feature] += values
    return shap


def _tree_shap(booster: xgboost.Booster, coded: Ints) -> Floats:
    return booster.predict(xgboost.DMatrix(coded, nthread=1), pred_contribs=True).T[:-1].astype(float)


def shap_tables(shap: Floats, grids: list[Grid], columns: Columns, obligors: Obligors) -> dict[str, pd.DataFrame]:
    size = np.abs(shap).mean(axis=1)
    order = np.argsort(-size, kind="stable")
    rows = [row for j in order for row in _dependence(grids[j], columns[j], shap[j], obligors)]
    dependence = pd.DataFrame(rows, columns=["feature", "bin", "x", "mean_shap", "n"])
    return {
        "importance": pd.DataFrame({"feature": [grids[j].name for j in order], "mean_abs_shap": size[order]}),
        "dependence": dependence.assign(position=range(len(rows))),
    }


def _dependence(grid: Grid, cells: Ints, shap: Floats, obligors: Obligors) -> Iterator[dict[str, Any]]:
    """Yield the mean SHAP value in bands of equal count, or in the commonest levels, and in each other cell.

    Those of too few obligors are left out.
    """
    counts, sums = (np.bincount(cells, weights, grid.unseen + 1) for weights in (None, shap))
    ordinary = counts[: grid.missing]
    if grid.levels is None:
        band = bins_of_cells(ordinary.astype(float), BANDS, ordinary.sum() + 1)
        groups = np.split(np.arange(grid.missing), np.flatnonzero(np.diff(band)) + 1)
    else:
        groups = list(np.argsort(-ordinary, kind="stable")[:LEVELS, None])
    middles = np.convolve([*grid.edges[:1], *grid.edges, *grid.edges[-1:]] or [np.nan] * 2, [0.5, 0.5], "valid")
    groups += list(np.arange(grid.missing, grid.unseen + 1)[:, None])
    group_of_cell = np.full(grid.unseen + 1, len(groups))
    for position, group in enumerate(groups):
        group_of_cell[group] = position
    for group, thin in zip(groups, obligors.thin(cells, group_of_cell), strict=False):
        if not thin and (n := int(counts[group].sum())):
            x = np.average(middles[group], weights=counts[group]) if grid.kind(group[0]) == "interval" else np.nan
            mean = sums[group].sum() / n
            yield {"feature": grid.name, "bin": grid.label(group.tolist()), "x": x, "mean_shap": mean, "n": n}
