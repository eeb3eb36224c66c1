"""One checked expression, computed for every row of a table."""

import copy
import re
from collections import defaultdict
from contextlib import suppress
from typing import NoReturn

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.formulas import engine, vocabulary
from pdbench.data.formulas.engine import Node
from pdbench.data.formulas.grammar import LONGEST_NUMBER, text_made
from pdbench.data.formulas.operands import Operand, labels_of, read_operand, tested_blank, use_of
from pdbench.data.formulas.tree import children, column_of, function_of, walk
from pdbench.data.sources.table import Table, flags
from pdbench.support.errors import InputError, Key

LONGEST_RESULT = 200  # characters, unless a column that is read has longer values
MOST_TEXT = 100_000  # characters made on the way to one row's result
MOST_COPIES = 50  # of the longest value that is read, if that is more
STORED_AS = {"BOOLEAN": "BOOLEAN", "VARCHAR": "VARCHAR", "DATE": "DATE", "TIMESTAMP": "DATE", '"NULL"': "DOUBLE"}
STORED_AS |= dict.fromkeys(("DOUBLE", "FLOAT", "DECIMAL", "HUGEINT", "NULL"), "DOUBLE")
STORED_AS |= dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT"), "BIGINT")
KINDS_SPOKEN = {"double": "numbers", "date32[day]": "dates", "bool": "true or false", "null": "nothing"}


class Evaluation:
    """DuckDB sees only the operands, under names of our own, so no name in an expression can mean anything else."""

    def __init__(self, table: Table, tree: Node, key: Key) -> None:
        self.table = table
        self.key = key
        self.tree = copy.deepcopy(tree)
        self.slots: dict[Operand, str] = {}
        self.labels: dict[str, set[str]] = defaultdict(set)
        self._give_slots(self.tree, None)
        columns = {
            slot: read_operand(table.column(name, key), use, self.labels[name])
            for (name, use), slot in self.slots.items()
        }
        self.operands = pa.table(columns or {"no_column": pa.nulls(table.rows)})

    def values(self, name: str) -> pa.ChunkedArray:
        """Return the result, null where it is undefined. Such rows are counted under `name`."""
        sql = engine.to_sql(self.tree)
        longest = self._longest_result()
        stored_as = self._stored_as(sql)
        if stored_as == "VARCHAR":
            sql = f"left({sql}, {longest + 1})"
        values = self._compute(f"CAST({sql} AS {stored_as})")
        if stored_as == "VARCHAR" and (pc.max(pc.utf8_length(values)).as_py() or 0) > longest:
            raise InputError(f"gives text of more than {longest:,} characters. Shorten it with left().", self.key)
        if stored_as == "DOUBLE":
            self._count(f"{name}: results that are not finite, left missing", pc.invert(pc.is_finite(values)))
            values = pc.if_else(pc.is_finite(values), values, None)
        if values.null_count:
            self._count_undefined(name, values.is_null())
        return values

    def _give_slots(self, node: Node, parent: Node | None) -> None:
        if name := column_of(node):
            missing_values = () if name in self.table.derived else self.table.options.missing_values
            if blank := tested_blank(parent, missing_values):
                raise InputError(f"tests '{name}' for {blank}, which is read as missing. Write IS NULL.", self.key)
            self.labels[name] |= labels_of(node, parent)
            slot = self.slots.setdefault(Operand(name, use_of(node, parent)), f"operand_{len(self.slots)}")
            node["column_names"] = [slot]
        for child in children(node):
            self._give_slots(child, node)

    def _longest_result(self) -> int:
        lengths = {slot: _longest_value(self.operands[slot]) for slot in self.slots.values()}
        longest = max([LONGEST_RESULT, *lengths.values()])
        if text_made(self.tree, lengths) > max(MOST_TEXT, MOST_COPIES * longest):
            raise InputError(f"could make text of more than {MOST_TEXT:,} characters a row. Simplify it.", self.key)
        return longest

    def _stored_as(self, sql: str) -> str:
        try:
            found = engine.type_of(sql, self.operands)
        except duckdb.Error as error:
            holdings = dict.fromkeys(
                f"'{name}' holds {KINDS_SPOKEN.get(str(self.operands[slot].type), 'text')}"
                for (name, _), slot in self.slots.items()
            )
            problem = f"cannot be computed: {self._reason(error)}. {', '.join(holdings) or 'It reads no column'}."
            if pa.date32() in self.operands.schema.types:
                problem += " Quote a date, as '2020-01-31'. To move one, write + interval (number) day, or month."
            raise InputError(problem, self.key) from None
        if stored_as := STORED_AS.get(re.sub(r"\(\d+,\d+\)$", "", found)):
            return stored_as
        fix = "For the time between dates, write date_diff('month', earlier, later)."
        raise InputError(f"must give a number, a date, text or true or false, but gives {found}. {fix}", self.key)

    def _compute(self, sql: str) -> pa.ChunkedArray:
        try:
            return engine.compute(sql, self.operands)
        except duckdb.Error as error:
            failure = error
        shown = np.ones(self.table.rows, bool) if self.table.hidden is None else ~self.table.hidden
        rows = np.flatnonzero(shown)
        try:  # a row that is left out must not stop the run
            return engine.compute(sql, self.operands.take(rows)).take(pa.array(np.cumsum(shown) - 1, mask=~shown))
        except duckdb.Error:
            self._refuse_first_failure(sql, rows, failure)

    def _refuse_first_failure(self, sql: str, rows: np.ndarray, failure: duckdb.Error) -> NoReturn:
        while len(rows) > 1:
            earlier, later = np.array_split(rows, 2)
            try:
                engine.compute(sql, self.operands.take(earlier))
                rows = later
            except duckdb.Error as error:
                rows = earlier
                failure = error
        names = ", ".join(dict.fromkeys(f"'{name}'" for name, _ in self.slots)) or "its constants"
        problem = f"cannot be computed from {names} in {self.table.place(int(rows[0]))}: {self._reason(failure)}."
        raise InputError(f"{problem} Correct the value, or allow for it with CASE or TRY_CAST.", self.key) from None

    def _reason(self, error: duckdb.Error) -> str:
        reason = re.split(r"\n|\. You might| - an explicit", str(error).split("Error: ", 1)[-1])[0]
        names = {slot: name for (name, _), slot in self.slots.items()}
        return re.sub(r"operand_\d+", lambda slot: names.get(slot[0], slot[0]), reason)[:300].rstrip(".")

    def _count_undefined(self, name: str, missing: pa.ChunkedArray) -> None:
        causes = defaultdict(list)
        for node in walk(self.tree):
            function = function_of(node)
            if function in vocabulary.DIVISIONS:
                causes["divisions by zero"].append(f"({engine.to_sql(children(node)[-1])}) = 0")
            elif function in vocabulary.PARTIAL:
                outside = "< 0" if function == "sqrt" else "<= 0"
                causes["undefined logarithms or roots"].append(f"({engine.to_sql(children(node)[0])}) {outside}")
        for cause, tests in causes.items():
            with suppress(duckdb.Error):  # a part that a CASE guards may not be computable alone
                met = engine.compute(f"({' OR '.join(tests)})", self.operands)
                self._count(f"{name}: {cause} left missing", pc.and_(met, missing))

    def _count(self, change: str, rows: pa.ChunkedArray) -> None:
        if count := int(np.count_nonzero(flags(rows))):
            self.table.changes[change] = count


def _longest_value(values: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(values.type):
        return LONGEST_NUMBER
    return max(pc.max(pc.utf8_length(chunk.dictionary)).as_py() or 0 for chunk in values.chunks)
