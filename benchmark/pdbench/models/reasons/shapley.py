"""Shapley values of any model, by sampling orders of its features (Štrumbelj and Kononenko, 2010).

A made-up applicant is turned into the loan one feature at a time, and each feature is credited with the step that it
causes. The steps add up to the whole distance exactly. Only how interactions are shared out is an estimate.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdbench.models.reasons.references import TYPICAL
from pdbench.schema.loans import Floats
from pdbench.support.errors import InputError

MOST_CELLS = 20_000_000_000
CELLS_AT_ONCE = 2_000_000


def loans_at_once(loans: int, features: int) -> int:
    """Return the size of a batch, having refused work that would run for many hours."""
    cells = features * (features + 1)
    if loans > (most := MOST_CELLS // (2 * TYPICAL * cells)):
        raise InputError(
            f"reasons from a model with neither points nor trees take {2 * TYPICAL * features:,} scorings a loan, so "
            f"they are given for at most {most:,} loans at once, not {loans:,}. Give only the declined ones."
        )
    return max(CELLS_AT_ONCE // cells, 1)


def sampled_shapley(
    log_odds: Callable[[pd.DataFrame], Floats], frame: pd.DataFrame, typical: Mapping[str, Sequence[Any]]
) -> dict[str, Floats]:
    """Return each feature's value for each loan. It does not depend on which other loans are in the frame."""
    loans, features = len(frame), len(typical)
    pools = {name: _followed_by(frame[name], values) for name, values in typical.items()}
    steps = np.arange(features + 1)[:, None]
    random = np.random.default_rng(0)
    total = np.zeros((features, loans))
    for applicant in range(loans, loans + TYPICAL):
        order = random.permutation(features)
        for turns in (order, features - 1 - order):  # with its reverse, an order shares out pairs' effects exactly
            columns = {
                name: pool.take(np.where(steps > turn, np.arange(loans), applicant).ravel())
                for (name, pool), turn in zip(pools.items(), turns, strict=True)
            }
            course = log_odds(pd.DataFrame(columns, copy=False)).reshape(features + 1, loans)
            total += np.diff(course, axis=0)[turns]
    return dict(zip(typical, total / (2 * TYPICAL), strict=True))


def _followed_by(column: pd.Series, values: Sequence[Any]) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical([*column, *values])
    return np.r_[column.to_numpy(), np.array(values, float)]
