"""A scorecard's score as one expression of standard SQL. Names and levels appear only quoted, never in a comment."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pdbench.models.grid import FLAG_DIGITS, Grid, as_text
from pdbench.models.scorecard.points import Points
from pdbench.schema.loans import SAS_NAMES

EXACT_DIGITS = 15
# pdbench reads any run of spaces in a level as one. SQL has no common escape for these, so they stand as they are.
SPACES = ("\t", "\n", "\u00a0", "   ", "  ", "  ")


def score_expression(points: Points, missing_codes: Sequence[float] = ()) -> str:
    """`missing_codes` are the amounts that mean no value."""
    terms = [_number(points.base)]
    for bins, of_bins in zip(points.bins, points.of_bins, strict=True):
        grid = bins.grid
        of_cell = [_number(each) for each in np.take(of_bins, bins.bin_of_cell)]
        lines = _by_amount(grid, of_cell, missing_codes) if grid.levels is None else _by_level(grid, of_cell)
        terms.append("\n    ".join(lines) + "\n  END")
    return "\n+ ".join(terms) + "\n"


def _by_amount(grid: Grid, of_cell: list[str], missing_codes: Sequence[float]) -> Iterator[str]:
    column = _quoted(grid.name, '"')
    blank = [f"{column} IS NULL", *(f"{column} = {_number(code)}" for code in missing_codes)]
    yield "CASE"
    yield f"WHEN {' OR '.join(blank)} THEN {of_cell[grid.missing]}"
    for cell, code in enumerate(grid.special, grid.missing + 1):
        if code not in SAS_NAMES:
            yield f"WHEN {column} = {_number(code)} THEN {of_cell[cell]}"
    for cell, edge in enumerate(grid.edges):
        if of_cell[cell] != of_cell[cell + 1]:
            yield f"WHEN {column} < {_number(edge)} THEN {of_cell[cell]}"
    yield f"ELSE {of_cell[grid.missing - 1]}"


def _by_level(grid: Grid, of_cell: list[str]) -> Iterator[str]:
    levels = [*(grid.levels or ()), "", *map(as_text, grid.special)]
    text = "CAST(" + _quoted(grid.name, '"') + " AS VARCHAR(4000))"
    for spaces in SPACES if any(" " in level for level in levels) else ():
        text = f"REPLACE({text}, '{spaces}', ' ')"
    yield f"CASE COALESCE(TRIM({text}), '')"
    for level, points in zip(levels, of_cell, strict=False):
        for spelling in [level, *(each for each in _other_spellings(level) if each not in levels)]:
            yield "WHEN " + _quoted(spelling, "'") + f" THEN {points}"
    yield f"ELSE {of_cell[grid.unseen]}"


def _other_spellings(level: str) -> list[str]:
    """Return how a database may print a flag, or a code that it holds as a float."""
    if level in FLAG_DIGITS:
        return [level.lower(), level.upper(), FLAG_DIGITS[level], f"{FLAG_DIGITS[level]}.0"]
    return [f"{level}.0"] if re.fullmatch(r"-?\d+", level) else []


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, quote * 2) + quote


def _number(value: float) -> str:
    """With an exponent, a long number is read as a float, and not as a decimal that is rounded once more."""
    text = as_text(float(value))
    return f"{text}e0" if len(text) > EXACT_DIGITS and "e" not in text else text
