"""Grow one model's trees on every loan of a window that lies in partitions, through `xgboost.dask`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xgboost

from pdbench.models.boosting.rounds import Encoded
from pdbench.models.boosting.start import Start
from pdbench.models.partitions import Future, Partition, Workers
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Floats, Ints

PILOT_CELLS = 20_000_000  # loans times features: some 150 MB while the settings are searched
FEWEST_OF_A_CLASS = 10_000


def pilot(sample: DevelopmentSample, features: int) -> tuple[Ints, DevelopmentSample]:
    """Return the loans on which one worker finds the settings and the start. Defaults may fill half of the room."""
    room = max(PILOT_CELLS // features, 2 * FEWEST_OF_A_CLASS)
    rarer = min(int(sample.defaulted.sum()), int((~sample.defaulted).sum()), room // 2)
    if len(sample) <= room:
        return np.arange(len(sample)), sample
    rows, steps = sample.sketch(room - rarer)
    order = np.argsort(rows)
    few = sample.take(rows[order])
    given = 1.0 if few.sampling_weights is None else few.sampling_weights
    return rows[order], replace(few, sampling_weights=steps[order] * given)


def side_by_side(by_feature: Sequence[Encoded]) -> Encoded:
    """Join features that were each encoded alone."""
    encodings, coded, is_scale = zip(*by_feature, strict=True)
    numbered = [replace(each, feature=number) for number, own in enumerate(encodings) for each in own]
    return numbered, np.concatenate([each.T for each in coded]).T, [flag for own in is_scale for flag in own]


def grow(
    workers: Workers, partitions: list[Future], start: Start, params: dict[str, Any], trees: int, bad_weight: float
) -> xgboost.Booster:
    """Return the trees, without the start's curves."""
    import dask.array
    from xgboost import dask as xgboost_dask

    def spread(function: Any, *width: int) -> Any:
        futures = [workers.submit(function, each) for each in partitions]
        shapes = [(len(rows), *width) for rows in workers.rows]
        blocks = [dask.array.from_delayed(*each, dtype=float) for each in zip(futures, shapes, strict=True)]
        return dask.array.concatenate([block for block in blocks if len(block)])

    (width,) = workers.gather(_width, partitions[:1])
    matrix = xgboost_dask.DaskQuantileDMatrix(
        workers.client,
        spread(_coded, width),
        spread(_outcomes),
        weight=spread(partial(_weights, bad_weight)),
        base_margin=spread(partial(_margins, start)),
        max_bin=params["max_bin"],
    )
    return xgboost_dask.train(workers.client, params, matrix, trees, verbose_eval=False)["booster"]


def _width(partition: Partition) -> int:
    return len(partition.columns)


def _coded(partition: Partition) -> Ints:
    return np.stack(partition.columns, axis=1)


def _outcomes(partition: Partition) -> Any:
    return partition.sample.defaulted.astype(np.float32)


def _weights(bad_weight: float, partition: Partition) -> Floats:
    return partition.sample.fitting_weights(bad_weight)


def _margins(start: Start, partition: Partition) -> Floats:
    return start.log_odds(np.array(partition.columns).T)
