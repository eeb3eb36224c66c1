"""The points that every loan gets, whether the table has a row for them or they are typed above or beside it."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pdbench.models.points.bins import Bin
from pdbench.models.points.ranges import AMOUNT, read_number, tidy
from pdbench.models.points.spec import PointsTable
from pdbench.support.errors import InputError

BASE = re.compile(
    r"\(?(?:(?:base|basic|starting) ?(?:score|points?|line)?|intercept|constant|offset)\)?:?", re.IGNORECASE
)
STATED = re.compile(
    rf"\b(?:(?:base|basic|starting) ?(?:score|points?)|intercept|constant|offset)\W*?(?:(?:of|is) )?({AMOUNT})(?![\w:])"
)
LONGEST_NOTE = 500  # characters
DECISIVE = 8  # doublings of the odds, by which a scorecard is never off its scale


def base_in_notes(notes: Sequence[Sequence[str]], bins: dict[str, list[Bin]], spec: PointsTable, mark: str) -> float:
    """Return the base score that the cells around a table give, or 0.

    "Base score 600" as often names the scale's anchor, which the bins' points already reach. Their sum tells which.
    """
    without = sum(float(np.mean([each.points for each in own])) for own in bins.values() if own) - spec.points
    stated = {each.points: each for each in _stated(notes, mark) if each.points}
    large = [points for points in stated if abs(points) >= DECISIVE * spec.pdo]
    needed = [points for points in large if abs(without + points) < abs(without)]
    if len(needed) > 1 and spec.points in needed:
        needed.remove(spec.points)
    if len(needed) == 1:
        return needed[0]
    if unclear := needed or [points for points in stated if points not in large]:
        problem = f"does every loan get the points of {stated[unclear[0]]}, outside the table?"
        raise InputError(f"{problem} Add a row `base score` to the table, with those points or with 0.", ("table",))
    return 0.0


def _stated(notes: Sequence[Sequence[str]], mark: str) -> Iterator[Bin]:
    """The number follows its label in the same row, or stands below it."""
    for at, cells in enumerate(notes):
        below = notes[at + 1] if at + 1 < len(notes) else ()
        stacked = (f"{label} {value}" for label, value in zip(cells, below, strict=False) if BASE.fullmatch(label))
        beside = " ; ".join(filter(None, cells))
        for text in (beside, *stacked):
            found = list(STATED.finditer(tidy(text[:LONGEST_NOTE])))
            for match in found:
                if number := read_number(match[1], mark):
                    yield Bin(match[0].replace(" ; ", " "), number.value, at + 1)
            if found:
                break
