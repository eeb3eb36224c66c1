"""Grouped rows, read as the loans that they stand for, so that no later step can treat them differently."""

import copy
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa

from pdbench.config import limits
from pdbench.config.data import Data
from pdbench.data.grouping_signs import check_no_subtotals, check_not_a_flag, check_not_survivors, sql_name
from pdbench.data.parsing.numbers import parse_numbers, read_amounts
from pdbench.data.sources.table import Column, Table
from pdbench.schema.loans import Flags, Floats, Ints
from pdbench.support.errors import Advice, InputError, Key, Setting

COUNT = ("data", "count")
ROUNDING = 1e-6  # a rate times a count is seldom exactly whole


class ExpandedTable(Table):
    """A table with each row repeated once for each of its loans. Messages point at the source's rows."""

    def __init__(self, source: Table, counts: Ints) -> None:
        vars(self).update(vars(source))
        self.source = source
        self.source_rows = np.repeat(np.arange(source.rows), counts)
        self.rows = len(self.source_rows)
        self.by_loan: dict[tuple[str, Key], pa.Array] = {}
        """By column and role, the values that are not simply their row's."""

    def column(self, name: str, key: Key | None = None) -> Column:
        grouped = self.source.column(name, key)
        values = self.by_loan.get((name, grouped.key))
        if values is not None:
            return ExpandedColumn(name, grouped.key, pa.chunked_array([values]), self)
        table = copy.copy(self)  # a derived column has its own way to write numbers and blanks
        table.options = grouped.table.options
        table.decimal = grouped.table.decimal
        labels = None if grouped.labels is None else grouped.labels.take(self.source_rows)
        return ExpandedColumn(name, grouped.key, grouped.values.take(self.source_rows), table, labels)

    def release(self, name: str) -> None:
        """Keep the column: a grouped one is small."""

    def place(self, row: int) -> str:
        return self.source.place(int(self.source_rows[row]))

    def rows_with(self, loans: Flags) -> Flags:
        """Return the source's rows that hold any of these loans."""
        return np.bincount(self.source_rows[loans], minlength=self.source.rows) > 0


@dataclass(frozen=True)
class ExpandedColumn(Column):
    """Counts and quotes the source's cells, not their copies."""

    table: ExpandedTable

    def count(self, change: str, changed: Flags) -> None:
        super().count(change, self.table.rows_with(changed))

    def examples(self, wrong: Flags) -> str:
        return self._grouped().examples(self.table.rows_with(wrong))

    def refuse(self, wrong: Flags, expected: str, fix: str | Advice) -> NoReturn:
        self._grouped().refuse(self.table.rows_with(wrong), expected, fix)

    def _grouped(self) -> Column:
        return self.table.source.column(self.name, self.key)


def expand_groups(data: Data, table: Table, *, newer: bool) -> Table:
    """Return a row for each loan. Without `count`, that is the table itself.

    Of `newer` loans nothing is asked that their study has settled.
    """
    if not data.count:
        return table
    assert data.target is not None
    counts = _read_counts(table, data.count)
    expanded = ExpandedTable(table, counts)
    labelled = data.target.bad or data.target.good or data.target.exclude
    if not labelled and data.outcome in table.names:
        column = table.column(data.outcome)
        defaults = _read_defaults(column, data.count)
        unsettled = not newer and data.outcome not in data.derive  # a derived target is taken at its word
        if unsettled:
            check_not_a_flag(data, table, counts, defaults)
        fix = "Correct them. The count is of all the row's loans, those that defaulted included."
        column.require(~(defaults > counts), f"hold no more defaults than '{data.count}' has loans", fix)
        check_no_subtotals(data, table, np.where(_filtered(table), 0, counts), defaults)
        if unsettled:
            check_not_survivors(data, counts, defaults)
        expanded.by_loan[column.name, column.key] = _flags(expanded.source_rows, counts, defaults)
    else:
        defaults = counts.astype(float)
    if data.amounts_per == "row":
        _share_amounts(data, expanded, counts, defaults)
    return expanded


def source_rows_of(table: Table, rows: Ints) -> Ints:
    """Return the position in the source of each of these rows of the table."""
    return table.source_rows[rows] if isinstance(table, ExpandedTable) else rows


def rows_in_source(table: Table) -> int:
    return table.source.rows if isinstance(table, ExpandedTable) else table.rows


def _filtered(table: Table) -> Flags:
    return np.zeros(table.rows, bool) if table.hidden is None else table.hidden


def _read_counts(table: Table, name: str) -> Ints:
    column = table.column(name, COUNT)
    counts = read_amounts(column).values
    if table.hidden is not None:
        counts = np.where(table.hidden, _counts_of_filtered(table, name), counts)
    column.require(~np.isnan(counts), "hold a number of loans on every row", "Fill them in, with 0 for none.")
    column.require(counts >= 0, "hold numbers of loans, 0 or more", "Correct them.")
    _check_size(column, float(counts.sum()))
    fix = Advice("Correct them or, if they are sampling weights, give the column as {}.", Setting("weight"))
    column.require(_is_whole(counts), "hold whole numbers of loans", fix)
    loans = counts.round().astype(np.int64)
    if not loans.any():
        raise InputError(f"'{column.name}' is 0 on every row, so there is no loan to judge. Check the data.", COUNT)
    column.count("rows with a count of 0, which hold no loan", loans == 0)
    return loans


def _counts_of_filtered(table: Table, name: str) -> Floats:
    """Nothing in a row that `where` leaves out can stop a run, so one with no valid count stands for one loan."""
    counts = np.ones(table.rows)
    with suppress(InputError):
        written = parse_numbers(table.hiding(None).column(name)).values
        counts = np.where(_is_whole(written) & (written >= 0), written, counts)
    return counts


def _check_size(column: Column, loans: float) -> None:
    columns = len(column.table.names)
    most = min(limits.GROUPED_LOANS, limits.GROUPED_VALUES // columns)
    if loans > most:
        raise InputError(
            f"'{column.name}' adds up to {loans:,.0f} loans, over the limit of {most:,} for {columns:,} columns of "
            "grouped rows. Check that it holds numbers of loans, not amounts. If so, give fewer rows at a time.",
            COUNT,
        )


def _read_defaults(column: Column, count: str) -> Floats:
    """Return each row's number of defaults, NaN where it is not known."""
    lists = Setting("target", f"{{column: {column.name}, bad: [...], good: [...]}}")
    fix = Advice("Correct them. If a label gives the outcome of all of a row's loans, write {}.", lists)
    if pa.types.is_boolean(column.values.type):
        labels = f"target: {{column: {column.name}, bad: [true], good: [false]}}"
        problem = f"'{column.name}' is true or false, but beside `count` a target holds each row's number of defaults."
        raise InputError(
            f"{problem} Name that column or, if all of a row's loans share it, write {labels}.", column.key
        )
    defaults = read_amounts(column, fix).values
    blank = np.isnan(defaults)
    column.require(blank | (defaults >= 0), "hold numbers of defaults, 0 or more", "Correct them.")
    product = Setting("derive", f"{{defaulted: 'round({sql_name(column.name)} * {sql_name(count)})'}}")
    fix = Advice("If it is a rate, as a fraction, add {} and name that as the `target`.", product)
    column.require(blank | _is_whole(defaults), "hold whole numbers of defaults", fix)
    return defaults.round()


def _is_whole(values: Floats) -> Flags:
    with np.errstate(invalid="ignore"):  # infinity is not whole
        return abs(values - values.round()) < ROUNDING


def _flags(source_rows: Ints, counts: Ints, defaults: Floats) -> pa.Array:
    """Return 1 for the first loans of each row, as many as it has defaults, and 0 for the rest."""
    first_loan = np.cumsum(counts) - counts
    defaulted = np.arange(len(source_rows)) < (first_loan + defaults)[source_rows]
    return pa.array(defaulted.astype(np.int8), mask=np.isnan(defaults)[source_rows])


def _share_amounts(data: Data, table: ExpandedTable, counts: Ints, defaults: Floats) -> None:
    """Share a row's exposure equally among its loans, and its loss among its defaults."""
    for role, sharers in {"exposure": counts, "realised_loss": defaults}.items():
        name = getattr(data, role)
        if name in table.names:
            column = table.source.column(name, ("data", role))
            each = read_amounts(column).values / np.fmax(sharers, 1)
            table.by_loan[name, column.key] = pa.array(each[table.source_rows], from_pandas=True)
