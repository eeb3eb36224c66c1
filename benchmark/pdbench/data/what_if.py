"""Loans as they would be with some columns changed. What is derived from a changed column follows it."""

from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config import Config
from pdbench.config.models import Calibrated
from pdbench.config.section import suggest
from pdbench.data.derivation import Derivations
from pdbench.data.expressions import columns_of, evaluate
from pdbench.data.parsing.dates import read_dates
from pdbench.data.parsing.features import read_known_feature
from pdbench.data.parsing.levels import read_category, read_segment
from pdbench.data.parsing.numbers import parse_numbers, sas_codes_in
from pdbench.data.roles import scenario_keys
from pdbench.data.sources.header import Wanted, name_key
from pdbench.data.sources.table import Column, Part, Table
from pdbench.schema.derived import KeptColumns
from pdbench.schema.loans import MISSING_LEVEL, Book, Floats, Ints
from pdbench.support.errors import InputError

Values: TypeAlias = Floats | pd.Categorical


class ChangedLoans(NamedTuple):
    """What a saved model is applied to."""

    frame: pd.DataFrame
    segments: dict[str, pd.Categorical]
    changed: set[str]
    """The features and the segments that were touched."""


def keep_columns(config: Config, table: Table) -> KeptColumns:
    """Compute each scenario on the whole source, so that a fault names its row, and keep the columns it takes."""
    assert config.challenge
    aside = table.hiding(table.hidden)
    aside.changes = {}
    aside.kinds = deepcopy(table.kinds)
    for name, changes in config.challenge.scenarios.items():
        for column, expression in changes.items():
            evaluate(aside, expression, ("challenge", "scenarios", name, column))
    derivations = Derivations(config.data.derive)
    derived = filter(derivations.named, [*config.features, *_mapped_by(config)])
    columns = [aside.column(name) for name in derivations.raw([*derived, *_mapped_by(config), *scenario_keys(config)])]
    values = {column.name: _settled(column, set(aside.kinds.get(column.name, {}).values())) for column in columns}
    labels = {column.name: column.labels for column in columns if column.labels is not None}
    return KeptColumns(values, labels, table.decimal, aside.kinds)


def _mapped_by(config: Config) -> list[str]:
    return [model.by for model in config.models.values() if isinstance(model, Calibrated) and model.by]


def _settled(column: Column, kinds: Collection[str]) -> pa.ChunkedArray:
    """Convert text that a sample alone could leave ambiguous, such as 01/02/2020 or 1,234."""
    if column.is_text and kinds == {"date"}:
        return pa.chunked_array([pa.array(read_dates(column), pa.date32(), from_pandas=True)])
    if column.is_text and kinds == {"number"} and (numbers := parse_numbers(column)).stray is None:
        return _arrow(numbers.values)
    return column.values


class WhatIf:
    """Changes the loans of a book that was read for a config with `challenge:`. Rows are positions in the book."""

    def __init__(self, config: Config, book: Book) -> None:
        assert book.sources.kept
        self.config = config
        self.book = book
        self.kept = book.sources.kept
        self.derivations = Derivations(config.data.derive)
        self.by = _mapped_by(config)
        self.terms = list(dict.fromkeys([*book.features.described, *self.by]))

    def inputs_of(self, terms: Iterable[str]) -> list[str]:
        """Return these features, and the columns of numbers or text that they are derived from."""
        terms = list(terms)
        behind = [name for name in self.derivations.sources(terms) if name in self.book.sources.values]
        spellings = {name_key(name): name for name in (*behind, *self.book.features.described)}
        return list(dict.fromkeys([*terms, *(spellings[name_key(name)] for name in behind)]))

    def values(self, name: str, rows: Ints) -> Values:
        if name in self.book.features.described:
            column = self.book.features.window(rows, [name])[name]
            return column.array if isinstance(column.dtype, pd.CategoricalDtype) else column.to_numpy()
        return self.book.sources.values[name][rows]

    def affected(self, columns: Iterable[str]) -> list[str]:
        """Return the features and the segments that are one of these columns, or are derived from one."""
        keys = set(map(name_key, columns))
        behind = {term: [term, *self.derivations.behind([term]), *self.derivations.raw([term])] for term in self.terms}
        return [term for term, names in behind.items() if not keys.isdisjoint(map(name_key, names))]

    def as_they_are(self, rows: Ints) -> ChangedLoans:
        frame = self.book.features.window(rows, list(self.book.features.described))
        return ChangedLoans(frame, {name: self.book.loans.segments[name][rows] for name in self.by}, set())

    def with_values(self, loans: ChangedLoans, rows: Ints, name: str, values: Values) -> ChangedLoans:
        """Return the `loans` at these rows with other values in one input."""
        columns = {name: values} if name in loans.frame else {}
        if followers := [term for term in self.affected([name]) if term != name or term in self.by]:
            table = self._table(rows)
            feature = self.book.features.described.get(name)
            written = _arrow(values, dates=bool(feature and feature.dates))
            loans = self._read(loans, _overlaid(table, {name: _with_codes(table, name, written)}), followers)
        return ChangedLoans(_assigned(loans.frame, columns), loans.segments, {*columns, *followers})

    def under(self, scenario: str, loans: ChangedLoans, rows: Ints) -> ChangedLoans:
        """Return the `loans` at these rows under one of the config's scenarios."""
        assert self.config.challenge
        table = self._table_under(scenario, rows)
        try:
            return self._read(loans, table, self.affected(self.config.challenge.scenarios[scenario]))
        except InputError as error:
            problem = f"gives what the models cannot read: {error.problem}"
            raise InputError(problem, ("challenge", "scenarios", scenario)) from None

    def check_levels(self, scenario: str, rows: Ints) -> None:
        """Refuse a level that no loan has. A model would score a misspelt one as unseen, and the stress look mild."""
        assert self.config.challenge
        table = self._table_under(scenario, rows)
        inputs = {name: self.values(name, rows[:1]) for name in self.inputs_of(self.book.features.described)}
        inputs |= {name: self.book.loans.segments[name] for name in self.by}
        categories = {name_key(name): _levels(values) for name, values in inputs.items()}
        for name in self.config.challenge.scenarios[scenario]:
            known = categories.get(name_key(name))
            if known and (unknown := _levels(read_category(table.column(name), known)) - known):
                level = min(unknown)
                problem = f"gives the level '{level}', which no loan has. {suggest(level, sorted(known))}"
                raise InputError(problem, ("challenge", "scenarios", scenario, name))

    def _table_under(self, scenario: str, rows: Ints) -> Table:
        assert self.config.challenge
        table = self._table(rows)
        changes = {}
        for name, expression in self.config.challenge.scenarios[scenario].items():
            values = evaluate(table, expression, ("challenge", "scenarios", scenario, name))
            reads_itself = name_key(name) in map(name_key, columns_of(expression))
            changes[name] = _with_codes(table, name, values) if reads_itself else values
        return _overlaid(table, changes)

    def _table(self, rows: Ints) -> Table:
        kept = self.kept
        at = kept.order[rows]
        columns = {name: partial(values.take, at) for name, values in kept.values.items()}
        labels = {name: partial(values.take, at) for name, values in kept.labels.items()}
        part = Part("the sample", dict(columns), len(at), decimal=kept.decimal, labels=dict(labels))
        wanted = Wanted(dict.fromkeys([*self.terms, *scenario_keys(self.config)], ()))
        table = self.derivations.read(lambda columns: Table([part], columns, self.config.data), wanted)
        table.settled_kinds = kept.kinds
        table.names = list(dict.fromkeys([*table.names, *self.terms]))
        return table

    def _read(self, loans: ChangedLoans, table: Table, terms: list[str]) -> ChangedLoans:
        described = self.book.features.described
        columns = {
            name: read_known_feature(table.column(name), described[name], _levels(loans.frame[name].array))
            for name in terms
            if name in described
        }
        segments = {
            name: read_segment(table.column(name), _levels(loans.segments[name])) for name in {*terms} & {*self.by}
        }
        return ChangedLoans(_assigned(loans.frame, columns), loans.segments | segments, set(terms))


def _assigned(frame: pd.DataFrame, columns: Mapping[str, Values]) -> pd.DataFrame:
    return pd.DataFrame({name: columns.get(name, frame[name]) for name in frame}, copy=False)


def _levels(values: Any) -> set[str]:
    return set(getattr(values, "categories", ())) - {MISSING_LEVEL}


def _overlaid(table: Table, changes: Mapping[str, pa.ChunkedArray]) -> Table:
    """Return the table with these columns replaced, under each of their spellings."""
    by_key = {name_key(name): values for name, values in changes.items()}
    replaced = {name: by_key[name_key(name)] for name in table.names if name_key(name) in by_key}
    changed = table.hiding(None)
    changed.derived = table.derived | {name: partial(_given, values) for name, values in replaced.items()}
    return changed


def _given(values: pa.ChunkedArray, _: Table) -> pa.ChunkedArray:
    return values


def _with_codes(table: Table, name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A special code is no amount, so it stays where a change of the amount leaves nothing."""
    is_number = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
    if not (is_number and values.null_count and name in {*table.parts[0].columns, *table.derived}):
        return values
    column = table.column(name).decoded()
    if column.has_date_type:
        return values
    before = parse_numbers(column).values
    after = values.cast(pa.float64()).to_numpy()
    codes = [*sas_codes_in(before), *table.special_values.get(name_key(name), ())]
    return _arrow(np.where(np.isnan(after) & np.isin(before, codes), before, after))


def _arrow(values: Values, *, dates: bool = False) -> pa.ChunkedArray:
    if isinstance(values, pd.Categorical):
        return pa.chunked_array([pa.array(values.categories.tolist(), pa.string()).take(_indices(values.codes))])
    numbers = pa.array(np.floor(values) if dates else values, from_pandas=True)
    return pa.chunked_array([numbers.cast(pa.int32()).cast(pa.date32()) if dates else numbers])


def _indices(codes: Ints) -> pa.Array:
    return pa.array(codes, mask=codes < 0)
