"""The models' inputs that are derived: what they may be computed from, and what a saved model keeps of that."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter

from pdbench.config import Config
from pdbench.config.data import Data
from pdbench.config.models import Calibrated, Scored
from pdbench.config.section import check_known
from pdbench.data.derivation import WHERE, Derivations, key_of
from pdbench.data.expressions import columns_of
from pdbench.data.parsing.levels import read_levels
from pdbench.data.parsing.numbers import parse_numbers, sas_codes_in
from pdbench.data.sources.header import Wanted, name_key
from pdbench.data.sources.table import Column, Table
from pdbench.schema.derived import Kinds, SourceColumns
from pdbench.schema.loans import Floats
from pdbench.support.errors import InputError

CONDITIONS = ("where", "default_when", "exit_when")


@dataclass(frozen=True)
class DerivedInputs:
    """All that it takes to compute one model's derived inputs from a new file, as its study did."""

    expressions: dict[str, str] = field(default_factory=dict)
    kinds: Kinds = field(default_factory=dict)
    special_values: dict[str, list[float]] = field(default_factory=dict)
    """By `name_key`."""

    @classmethod
    def of(cls, inputs: Iterable[str], data: Data, kinds: Kinds) -> Self:
        derivations = Derivations(data.derive)
        names = derivations.behind(inputs)
        read = [column for name in names for column in derivations.reads[name]]
        keys = set(map(name_key, read))
        return cls(
            {name: data.derive[name] for name in names},
            {column: dict(kinds[column]) for column in read if column in kinds},
            {name_key(name): codes for name, codes in data.special_values.items() if name_key(name) in keys},
        )

    @cached_property
    def derivations(self) -> Derivations:
        """A saved model may be a stranger's, so its expressions are checked as a config's are."""
        return Derivations(self.expressions)

    @property
    def text_columns(self) -> list[str]:
        return [name for name, kinds in self.kinds.items() if "text" in kinds.values()]

    def read(self, read: Callable[[Wanted], Table], wanted: Wanted) -> Table:
        """Return a new file's table, whose derived columns are computed even if it brings its own."""
        table = self.derivations.read(read, wanted)
        table.settled_kinds = self.kinds
        table.special_values = self.special_values
        for name in self.derivations.shadowed(table):
            table.changes[f"{name}: the file's own values ignored, since the model derives it"] = table.rows
        return table

    def to_json(self) -> dict[str, Any]:
        """The expressions are a list, since their order matters."""
        return {"expressions": list(self.expressions.items()), "kinds": self.kinds, "special": self.special_values}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        fields = {"expressions": dict(record["expressions"]), "kinds": record["kinds"]}
        derived = TypeAdapter(cls).validate_python(fields | {"special_values": record["special"]})
        _ = derived.derivations  # one that is not allowed is refused on opening
        return derived


def read_source_columns(table: Table, derivations: Derivations, inputs: Iterable[str]) -> SourceColumns:
    """Return the columns behind these inputs, in which a change of units shows as it may not in a band or a log."""
    inputs = list(inputs)
    for name in filter(derivations.named, inputs):
        if name in table.names:
            table.column(name)  # computing it settles the kinds
    values = {}
    for name in derivations.sources(inputs):
        kinds = set(table.settled_kinds.get(name, table.kinds.get(name, {})).values())
        if kinds and "date" not in kinds:  # a day's file holds one date, which would look like an imputed value
            values[name] = _profiled(table.column(name), kinds)
    return SourceColumns(values, deepcopy(table.kinds))


def _profiled(column: Column, kinds: set[str]) -> Floats | pd.Categorical:
    if "number" not in kinds or pa.types.is_duration(column.values.type):
        return read_levels(column)
    values = parse_numbers(column).values
    codes = [*sas_codes_in(values), *column.table.special_values.get(name_key(column.name), ())]
    return np.where(np.isfinite(values) & ~np.isin(values, codes), values, np.nan)


def study_sources(config: Config, table: Table) -> SourceColumns:
    """Return the columns behind every model's derived inputs, in the table's order."""
    models = config.models.values()
    scores = [model.column for model in models if isinstance(model, Scored)]
    segments = [model.by for model in models if isinstance(model, Calibrated) and model.by]
    return read_source_columns(table, Derivations(config.data.derive), [*config.features, *scores, *segments])


def check_expressions(config: Config) -> None:
    """Finish checking a config, in what depends on the columns that its expressions read."""
    data = config.data
    if data.derive:
        _check_features_avoid_outcome(config)
    if data.where:
        _check_where_avoids_outcome(data, data.where)
    expressions = {key_of(name): expression for name, expression in data.derive.items()}
    expressions |= {("data", key): getattr(data, key) for key in CONDITIONS if getattr(data, key)}
    read = [column for key, expression in expressions.items() for column in columns_of(expression, key)]
    scores = [model.column for model in config.models.values() if isinstance(model, Scored)]
    check_known(data.special_values, [*config.features, *scores, *read], "data", "special_values")


def _outcome_columns(data: Data, derivations: Derivations) -> set[str]:
    """Return the outcome's column, and the one that it is derived from.

    An outcome made of several columns, such as a loss above a share of the amount, is left to the search for leaks.
    """
    outcome = data.target.column if data.target else data.default_date
    if not outcome:
        return set()
    known_at_start = derivations.raw(filter(None, [data.date]))
    made_of = set(map(name_key, derivations.raw([outcome]))) - set(map(name_key, known_at_start))
    return {name_key(outcome)} | (made_of if len(made_of) == 1 else set())


def _check_where_avoids_outcome(data: Data, where: str) -> None:
    derivations = Derivations(data.derive)
    forbidden = _outcome_columns(data, derivations)
    read = list(columns_of(where, WHERE))
    for column in (*derivations.behind(read), *derivations.raw(read)):
        if name_key(column) in forbidden:
            problem = f"reads '{column}', which gives the outcome. Choosing loans by it would change the default rate."
            fix = "Filter on what was known at the loan's date. List labels that are no outcome under `target.exclude`."
            raise InputError(f"{problem} {fix}", WHERE)


def _check_features_avoid_outcome(config: Config) -> None:
    derivations = Derivations(config.data.derive)
    forbidden = _outcome_columns(config.data, derivations)
    for feature in config.features:
        for column in (*derivations.behind([feature]), *derivations.raw([feature])):
            if name_key(column) in forbidden:
                derived = derivations.named(feature)
                how = f"is derived from '{column}', which gives" if derived else "gives"
                problem = f"the feature '{feature}' {how} the outcome. Remove it from the features."
                raise InputError(problem, key_of(derived) if derived else ("data", "features"))
