"""Codes such as 9999 or -1, which stand among scores for no score."""

import re

import numpy as np

from pdbench.schema.loans import Floats, Ints

MOST_CODES = 10  # distinct values
FEWEST_SCORES = 4
# Bureaux write 0, a small number or nines: -1, 4, 99, 999.99, 9998, 9001, 8888.
HIGH_CODE = re.compile(r"9|99+\d?(\.9+)?|90+[1-9]|8{3,}|7{3,}")
LOW_CODE = re.compile(rf"-?\d|-({HIGH_CODE.pattern})")


def evident_codes(scores: Floats) -> list[float]:
    """Return the few highest or lowest values that a wide gap parts from all the rest, if they look like codes."""
    values, counts = np.unique(scores, return_counts=True)
    kept = slice(0, len(values))
    while True:  # a code at one end hides the gap at the other
        high = _codes_at_end(values[kept], counts[kept], HIGH_CODE)
        low = _codes_at_end(values[kept][::-1], counts[kept][::-1], LOW_CODE)
        if not high and not low:
            return [*values[: kept.start].tolist(), *values[kept.stop :].tolist()]
        kept = slice(kept.start + low, kept.stop - high)


def _codes_at_end(values: Floats, counts: Ints, shape: re.Pattern[str]) -> int:
    """Return how many of the last of these ordered, distinct values are codes."""
    for number in range(1, min(MOST_CODES, len(values) - FEWEST_SCORES) + 1):
        rest = values[:-number]
        outside = values[-number:]
        rows = counts[-number:].sum()
        gap = abs(outside[0] - rest[-1])
        span = abs(rest[-1] - rest[0])
        if gap <= 3 * abs(np.diff(rest[-FEWEST_SCORES:])).max():  # a long tail thins out by degrees
            continue
        shaped = all(shape.fullmatch(f"{value:.15g}") for value in outside)
        repeated = rows >= 3 * number and not (outside % 1).any()
        if gap > span * (0.2 if shaped and repeated else 1 if shaped else 3 if repeated else np.inf):
            return number
    return 0
