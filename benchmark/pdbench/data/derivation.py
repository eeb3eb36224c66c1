"""Tables with the columns of `derive`, and the rows that `where` leaves out."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.config import limits
from pdbench.config.data import Data
from pdbench.data.exclusions import FAILS_WHERE, Tally
from pdbench.data.expressions import answers, clauses_of, columns_of, evaluate
from pdbench.data.groups import source_rows_of
from pdbench.data.sources.header import Wanted, name_key
from pdbench.data.sources.table import Table
from pdbench.schema.derived import Kinds
from pdbench.schema.findings import IDLE_TEST, Finding
from pdbench.support.errors import InputError, Key

WHERE_UNKNOWN = "a value that `where` needs is missing"
WHERE: Key = ("data", "where")
LONGEST_CHAIN = 25  # of derivations, each of which reads the one before


class Derivations:
    """Expressions by the name of the column that each gives. Names match as a header's do."""

    def __init__(self, expressions: Mapping[str, str]) -> None:
        if len(expressions) > limits.FEATURES:
            raise InputError(f"has more than {limits.FEATURES:,} derivations.", ("data", "derive"))
        self.expressions = dict(expressions)
        self._names: dict[str, str] = {}
        for name in expressions:
            if (twin := self._names.setdefault(name_key(name), name)) != name:
                raise InputError(f"'{name}' and '{twin}' are one name. Rename one.", key_of(name))
        self.reads = {name: columns_of(expression, key_of(name)) for name, expression in expressions.items()}
        self._check_order()

    def named(self, column: str) -> str | None:
        """Return the derivation that gives the column, if one does."""
        return self._names.get(name_key(column))

    def behind(self, columns: Iterable[str]) -> list[str]:
        """Return the derivations that these columns need, in the order in which they are written."""
        needed = set(map(self.named, columns))
        for name in reversed(self.expressions):
            if name in needed:
                needed |= set(map(self.named, self.reads[name]))
        return [name for name in self.expressions if name in needed]

    def sources(self, columns: Iterable[str]) -> dict[str, Key]:
        """Return the source's own columns that derivations read for these, each with a key that names it."""
        read = ((column, name) for name in reversed(self.behind(columns)) for column in self.reads[name])
        return {column: key_of(name) for column, name in read if not self.named(column)}

    def raw(self, columns: Iterable[str]) -> list[str]:
        """Return the source's own columns that these are, or are derived from."""
        columns = list(columns)
        return list(dict.fromkeys([*(name for name in columns if not self.named(name)), *self.sources(columns)]))

    def read(self, read: Callable[[Wanted], Table], wanted: Wanted) -> Table:
        """Return a table with the wanted columns. A derived one is computed when it is first asked for."""
        if not self.expressions:
            return read(wanted)
        own = {name: key for name, key in wanted.keys.items() if not self.named(name)}
        keys = own | self.sources(wanted.keys)
        required = self.raw(name for name in wanted.keys if name not in wanted.optional)
        table = read(Wanted(keys, keys.keys() - required, tuple(self.expressions)))
        table.keys = keys | wanted.keys
        table.operands |= self.sources(wanted.keys).keys()
        spellings = [*wanted.keys, *(column for columns in self.reads.values() for column in columns)]
        for spelling in dict.fromkeys([*self.expressions, *spellings]):
            if (name := self.named(spelling)) and self.sources([name]).keys() <= set(table.names):
                table.derived[spelling] = partial(self._compute, name)
        table.names += table.derived
        return table

    def shadowed(self, table: Table) -> list[str]:
        """Return the derivations whose names the source has too."""
        return list(dict.fromkeys(filter(None, (self.named(name) for part in table.parts for name in part.header))))

    def _compute(self, name: str, table: Table) -> pa.ChunkedArray:
        values = evaluate(table, self.expressions[name], key_of(name))
        return pc.dictionary_encode(values) if values.type == pa.string() else values  # text stays a category

    def _check_order(self) -> None:
        depths: dict[str, int] = {}
        for name, columns in self.reads.items():
            earlier = list(filter(None, map(self.named, columns)))
            if name in earlier:
                problem = f"reads '{name}', which is its own name. A column cannot be replaced: give it a new name."
                raise InputError(problem, key_of(name))
            if later := [each for each in earlier if each not in depths]:
                raise InputError(f"reads '{later[0]}', which is derived below it. Move that one up.", key_of(name))
            depths[name] = 1 + max((depths[each] for each in earlier), default=0)
            if depths[name] > LONGEST_CHAIN:
                raise InputError(f"ends a chain of more than {LONGEST_CHAIN} derivations. Merge some.", key_of(name))


def key_of(name: str) -> Key:
    return ("data", "derive", name)


def read_derived(read: Callable[[Wanted], Table], wanted: Wanted, data: Data, settled: Kinds | None = None) -> Table:
    """Return the table with the wanted columns, derived or not, and with those that `where` reads.

    `settled` comes from an earlier study. A study itself must have what every derivation reads, used or not.
    """
    derivations = Derivations(data.derive)
    needed = dict.fromkeys(columns_of(data.where, WHERE) if data.where else (), WHERE)
    if settled is None:
        needed |= {name: key_of(name) for name in data.derive}
    keys = wanted.keys | {name: key for name, key in needed.items() if name not in wanted.keys}
    table = derivations.read(read, Wanted(keys, set(wanted.optional) - needed.keys()))
    table.settled_kinds = settled or {}
    for name in derivations.shadowed(table):
        raise InputError(f"the data already has a column '{name}'. Give the derived one another name.", key_of(name))
    return table


def apply_where(data: Data, table: Table) -> Table:
    """Return the table, as long as before, with the rows that `where` leaves out hidden."""
    if not data.where:
        return table
    false = np.zeros(table.rows, bool)
    unknown = np.zeros(table.rows, bool)
    waiting = clauses_of(data.where, WHERE)
    while waiting and not false.all():  # one clause may leave out the rows whose values another cannot read
        failures = {}
        for clause in waiting:
            try:
                found = answers(table.hiding(false), clause, WHERE)
            except InputError as error:
                failures[clause] = error
                continue
            false = false | (~found.true & ~found.unknown)
            unknown |= found.unknown
        if len(failures) == len(waiting):
            raise failures[waiting[0]]
        waiting = list(failures)
    if (false | unknown).all():
        fix = "Check its spelling and letter case, and that a percentage is written as a fraction."
        raise InputError(f"none of the {table.rows:,} rows meets it. {fix}", WHERE)
    if not (false | unknown).any() and not table.settled_kinds:
        message = "`where` leaves out no row. Check its values, and that a percentage is written as a fraction."
        table.findings.append(Finding(IDLE_TEST, message))
    filtered = table.hiding(false | unknown)
    filtered.left_out = {FAILS_WHERE: false, WHERE_UNKNOWN: unknown & ~false}
    return filtered


def tally_of(table: Table) -> Tally:
    """Return a tally of the table's loans, from which those that `where` leaves out are already excluded."""
    tally = Tally(table.rows)
    for reason, rows in table.left_out.items():
        tally.exclude(reason, rows[source_rows_of(table, np.arange(table.rows))])
    return tally
