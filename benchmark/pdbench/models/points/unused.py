"""Bins that hold no loans. Every loan may have a bin, and yet not the one that the table's author meant."""

import difflib
import math
import re

import numpy as np
import pandas as pd

from pdbench.models.grid import as_text
from pdbench.models.points.bins import question
from pdbench.models.points.characteristic import Characteristic
from pdbench.schema.loans import Floats

FEWEST_AMOUNTS = 20  # distinct ones: a count may rightly stay far below its first edge
NEARLY_ALL = 0.97
FAR = 5
ALIKE = 0.8
MOST_COMPARED = 200  # levels on each side


def check_units(characteristic: Characteristic, amounts: Floats) -> None:
    """Ask if the amounts lie far to one side of every edge, as when one is in percent or in thousands."""
    spans = characteristic.number_line.spans
    edges = [abs(span.lower.value) for span in spans[1:] if 0 < abs(span.lower.value) < math.inf]
    sizes = np.abs(amounts[amounts != 0])
    if not edges or len(pd.unique(sizes)) < FEWEST_AMOUNTS:
        return
    typical = float(np.median(sizes))
    too_small = FAR * typical < min(edges) and sizes.max() < min(edges)
    # A lone edge may only part nothing from something, which it does in any unit.
    is_a_flag = len(edges) == 1 and (edges[0] in (0.01, 1) or len(sizes) < NEARLY_ALL * len(amounts))
    too_large = typical > 2 * FAR * max(edges) and np.mean(sizes > max(edges)) >= NEARLY_ALL and not is_a_flag
    if too_small or too_large:
        crowded = characteristic.bins[np.bincount(characteristic.bins_of(pd.Series(amounts))).argmax()]
        rounded = as_text(float(f"{typical:.2g}"))
        problem = f"the column holds amounts such as {rounded}, far from every edge, so they fall in {crowded}."
        fix = "Is one in percent or in thousands? Write the bins in the column's units, as in 30% or 40k."
        raise question(characteristic.name, f"{problem} {fix} {_if_right(characteristic)}")


def check_spelling(characteristic: Characteristic, column: pd.Series) -> None:
    """Ask if a level that no loan has is much like one that is left to `(other)`."""
    absent, unlisted = characteristic.unmatched(column.cat.remove_unused_categories().cat.categories.tolist())
    for level, own in list(absent.items())[:MOST_COMPARED]:
        same_digits = {_letters(each): each for each in unlisted[:MOST_COMPARED] if _digits(each) == _digits(level)}
        if near := difflib.get_close_matches(_letters(level), same_digits, n=1, cutoff=ALIKE):
            problem = (
                f"no loan has the level {level!r:.60} of row {own.row}, and no bin lists {same_digits[near[0]]!r:.60}."
            )
            fix = "Are they the same? Spell it as the data does."
            raise question(characteristic.name, f"{problem} {fix} {_if_right(characteristic)}")


def _letters(level: str) -> str:
    return re.sub(r"[\W_]", "", level.casefold())[:100] or level


def _digits(level: str) -> list[str]:
    return re.findall(r"\d+", level)


def _if_right(characteristic: Characteristic) -> str:
    return f"If the table is right, add `accept_unused: [{characteristic.name}]`."
