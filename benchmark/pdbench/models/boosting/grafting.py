"""Write the additive start as trees, so that a fitted model is one ordinary XGBoost booster."""

import json
from typing import Any

import numpy as np
import xgboost

from pdbench.models.boosting.start import Start
from pdbench.schema.loans import Floats

NO_PARENT = 2**31 - 1


def with_start(booster: xgboost.Booster, start: Start, covers: dict[int, Floats]) -> bytearray:
    """Return a model file in which a tree for each curve comes before the booster's own.

    `covers` holds each code's share of the loans, by which TreeSHAP averages.
    """
    record = json.loads(booster.save_raw("json"))
    model = record["learner"]["gradient_booster"]["model"]
    template = model["trees"][0]
    trees = [_tree(template, column, curve, covers[column]) for column, curve in start.curves.items()] + model["trees"]
    model["trees"] = [tree | {"id": number} for number, tree in enumerate(trees)]
    model["tree_info"] = [0] * len(trees)
    model["iteration_indptr"] = list(range(len(trees) + 1))
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    return bytearray(json.dumps(record).encode())


def _tree(template: dict[str, Any], column: int, curve: Floats, covers: Floats) -> dict[str, Any]:
    """Return a balanced tree with a leaf for each code."""
    spans = [(0, len(curve))]
    parents = [NO_PARENT]
    lefts = []
    conditions = []
    for node, (first, end) in enumerate(spans):  # which grows as it is walked
        middle = (first + end) // 2
        is_leaf = end - first == 1
        lefts.append(-1 if is_leaf else len(spans))
        conditions.append(float(curve[first] if is_leaf else middle))
        if not is_leaf:
            spans += [(first, middle), (middle, end)]
            parents += [node, node]
    nodes = len(spans)
    below = np.r_[0, np.cumsum(covers)]
    return template | {
        "tree_param": template["tree_param"] | {"num_nodes": str(nodes), "num_deleted": "0"},
        "parents": parents,
        "left_children": lefts,
        "right_children": [left + (left > 0) for left in lefts],
        "split_indices": [column * (left > 0) for left in lefts],
        "split_conditions": conditions,
        "split_type": [0] * nodes,
        "default_left": [0] * nodes,
        "base_weights": [0.0] * nodes,
        "loss_changes": [0.0] * nodes,
        "sum_hessian": [float(below[end] - below[first]) for first, end in spans],
    }
