"""Array operations along the last axis, so that one piece of code measures a sample or a whole stack of them.

A sample's arrays have an entry a loan. A stack's have a row a sample.
"""

from itertools import repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
PerSample = Any
"""A number for one sample. For a stack, an array with an entry a sample."""
TINY = 1e-300


def plain(value: PerSample) -> PerSample:
    """Return one sample's number as a Python float."""
    return value if isinstance(value, np.ndarray) and value.ndim else float(value)


def column(value: PerSample) -> NDArray[Any]:
    """Return a sample's number in the shape that combines with its loans."""
    return np.asarray(value)[..., None]


def dot(first: NDArray[Any], second: NDArray[Any]) -> PerSample:
    if first.ndim == second.ndim == 1:
        return float(first @ second)
    return (first[..., None, :] @ second[..., None])[..., 0, 0]


def applied(matrix: Floats, vector: Floats) -> Floats:
    """Return each matrix times its vector."""
    return (matrix @ vector[..., None])[..., 0]


def diagonal(matrix: Floats) -> Floats:
    return matrix.diagonal(0, -2, -1)


def as_diagonal(entries: Floats) -> Floats:
    return entries[..., None] * np.eye(entries.shape[-1])


def outer(entries: Floats) -> Floats:
    return entries[..., :, None] * entries[..., None, :]


def flat(positions: Ints, width: int) -> Ints:
    """Return positions within rows of this width as positions in the flattened array."""
    return positions if positions.ndim == 1 else positions + width * np.arange(len(positions))[:, None]


def pick(values: NDArray[Any], positions: Ints) -> NDArray[Any]:
    return values.take(flat(positions, values.shape[-1]))


def find(ascending: NDArray[Any], wanted: NDArray[Any], side: Literal["left", "right"] = "left") -> Ints:
    """Return `searchsorted` of each row."""
    if ascending.ndim == 1:
        return np.searchsorted(ascending, wanted, side)
    rows = wanted if wanted.ndim > 1 else repeat(wanted)
    return np.array(list(map(np.ndarray.searchsorted, ascending, rows, repeat(side))))


def running_sums(terms: NDArray[Any]) -> Floats:
    """Return the sums of the first 0, 1, ..., n terms."""
    sums = np.zeros((*terms.shape[:-1], terms.shape[-1] + 1))
    np.cumsum(terms, axis=-1, out=sums[..., 1:])
    return sums


def sums_from(terms: Floats, starts: Ints) -> Floats:
    """Return the sum from each start to the next, or to the row's end. The first is 0, and a span may be empty.

    >>> sums_from(np.array([[1.0, 2, 4], [1, 2, 4]]), np.array([[0, 1, 3], [0, 0, 2]])).tolist()
    [[1.0, 6.0, 0.0], [0.0, 3.0, 4.0]]
    """
    width = terms.shape[-1]
    filled = starts < width
    filled[..., :-1] &= starts[..., :-1] < starts[..., 1:]
    sums = np.zeros(starts.shape)
    sums[filled] = np.add.reduceat(terms.ravel(), flat(starts, width)[filled])
    return sums


def tally(codes: Ints, terms: Floats, count: int) -> Floats:
    """Return the sum of the terms that have each code."""
    rows = codes.shape[:-1]
    sums = np.bincount(flat(codes, count).ravel(), terms.ravel(), count * (rows[0] if rows else 1))
    return sums.astype(float, copy=False).reshape(*rows, count)
