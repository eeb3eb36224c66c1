"""SQL expressions over one row. DuckDB is imported only once one is met."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.sources.table import Column, Table, flags
from pdbench.schema.loans import Flags
from pdbench.support.errors import InputError, Key


class Answers(NamedTuple):
    """A condition's answer for each row. In neither set are the rows for which it is false."""

    true: Flags
    unknown: Flags
    """Where it is NULL, as `dpd >= 90` is for a blank `dpd`."""


def columns_of(expression: str, key: Key = ()) -> list[str]:
    """Return the columns that the expression reads, as it spells them. One that is not allowed is refused."""
    from pdbench.data.formulas.tree import column_of, walk

    return list(dict.fromkeys(filter(None, map(column_of, walk(_tree(expression, key))))))


def evaluate(table: Table, expression: str, key: Key) -> pa.ChunkedArray:
    """Return the value for each row, in the table's order. The table must have the `columns_of` the expression."""
    from pdbench.data.formulas.evaluation import Evaluation

    return Evaluation(table, _tree(expression, key), key).values(str(key[-1]) if key else "expression")


def answers(table: Table, condition: str, key: Key) -> Answers:
    """A column of 0 and 1 is a condition too."""
    values = evaluate(table, condition, key)
    if not pa.types.is_boolean(values.type):
        column = Column(condition[:80], key, values, table)
        numeric = not column.is_text and not column.has_date_type
        is_flag = flags(pc.is_in(values, pa.array([0, 1], values.type))) if numeric else np.zeros(table.rows, bool)
        column.require(is_flag | flags(values.is_null()), "be true or false", "Write a comparison, such as dpd >= 90.")
        values = pc.equal(values, 1) if numeric else values.cast(pa.bool_())
    return Answers(flags(values), flags(values.is_null()))


def holds(table: Table, condition: str, key: Key) -> Flags:
    """Return the rows that meet the condition. As in SQL, one for which it is NULL does not."""
    return answers(table, condition, key).true


def clauses_of(condition: str, key: Key) -> list[str]:
    """Return the conditions that AND joins, or else the condition itself."""
    from pdbench.data.formulas.engine import to_sql
    from pdbench.data.formulas.tree import children

    tree = _tree(condition, key)
    return list(map(to_sql, children(tree))) if tree["type"] == "CONJUNCTION_AND" else [condition]


def _tree(expression: str, key: Key) -> dict[str, Any]:
    from pdbench.data.formulas.grammar import checked_tree

    try:
        return checked_tree(expression)
    except InputError as error:
        raise InputError(error.advice, key) from None
