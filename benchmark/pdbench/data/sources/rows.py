"""Which rows of a text file or a sheet are loans: not the empty ones, the footer or a total."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pdbench.config.data import Source
from pdbench.data.sources.table import FOOTER_FIX, Part, Table
from pdbench.schema.loans import Flags, Ints
from pdbench.support.errors import InputError, Key

END_ROWS = 5  # searched for a total, which notes may follow
FEWEST_SUMMED = 10  # amounts, fewer of which may add up to the last by chance
TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|totaal|totale|sum|summe|gesamt\w*)( ?[:(].*)?", re.IGNORECASE)


class Body(NamedTuple):
    """The rows below the header."""

    cells: dict[int, pa.ChunkedArray]
    """By position: the wanted columns, and the first, where a total has its label."""
    numbers: Ints
    """As a spreadsheet would show them."""
    empty: Flags
    footer_start: float


def footer_start(filled_rows: Ints, options: Source) -> float:
    """Return the number of the footer's first row, given those of the rows that are not empty."""
    return filled_rows[-options.footer_rows :].min() if options.footer_rows and len(filled_rows) else np.inf


def rows_of_loans(
    name: str, header: list[str], body: Body, positions: dict[str, int], decimal: str | None, options: Source
) -> Part:
    """Return the rows between the header and the footer."""
    cells = body.cells
    kept = ~body.empty & (body.numbers < body.footer_start)
    if not kept.all():
        for at in cells:
            cells[at] = cells[at].filter(kept)
    _refuse_labelled_total(name, header, cells, body.numbers[kept])
    changes = {"empty rows skipped": int(body.empty.sum()), "footer rows skipped": options.footer_rows}
    columns = {column: partial(pa.chunked_array, cells[at]) for column, at in positions.items()}
    return Part(name, dict(columns), int(kept.sum()), body.numbers[kept], decimal, changes, header)


def _refuse_labelled_total(name: str, header: list[str], cells: dict[int, pa.ChunkedArray], numbers: Ints) -> None:
    rows = range(len(numbers))
    for row, (at, values) in product([*rows[-END_ROWS:], *rows[:1]], cells.items()):
        label = values[row].as_py()
        if isinstance(label, str) and TOTAL.fullmatch(label.strip()) and pc.sum(pc.equal(values, label)).as_py() == 1:
            problem = f"row {numbers[row]} of {name} is a total, not a loan: '{header[at]}' holds {label!r}."
            raise InputError(f"{problem} Remove it. " + FOOTER_FIX, ("path",))


def refuse_bare_total(table: Table, columns: Iterable[Any], key: Key = ()) -> None:
    """A last row of sums with no label would pass for a loan. Categories among the converted `columns` are skipped."""
    if table.parts[-1].row_numbers is None:
        return
    for values in (each for each in columns if isinstance(each, np.ndarray)):
        above, last = values[:-1], values[-1]
        if (above >= last).any() or np.count_nonzero(above > 0) < FEWEST_SUMMED:
            continue
        if np.isclose(last, np.nansum(above)):
            problem = f"{table.place(table.rows - 1)} holds the total of the rows above it, so it is not a loan."
            raise InputError(f"{problem} Remove it. " + FOOTER_FIX, (*key, "path"))
