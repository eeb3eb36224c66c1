"""Scores delivered in a second file, matched to the loans by id."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.data.parsing.dates import read_dates
from pdbench.data.parsing.ids import any_repeat, dated_keys, id_codes, read_ids, refuse_repeats
from pdbench.data.roles import path_of, score_keys
from pdbench.data.scores import read_scores
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.table import Table, by_row
from pdbench.schema.findings import UNMATCHED_SCORES, Finding
from pdbench.schema.loans import Dates, Flags, Floats, Ints
from pdbench.support.errors import InputError, Key

SECTION = ("data", "scores")


class Joined(NamedTuple):
    table: Table
    rows: Ints
    """Each loan's row in the table of scores, -1 for none."""
    findings: list[Finding]

    @property
    def changes(self) -> dict[str, int]:
        return {f"file of scores, {change}": count for change, count in self.table.changes.items()}

    def scores(self, model: Scored, key: Key, kept: Flags) -> Floats:
        """Return each loan's score, NaN for none. Only those of the `kept` loans must be valid."""
        used = np.isin(np.arange(self.table.rows), self.rows[kept], kind="table")
        return by_row(read_scores(self.table.column(model.column, key), model, used), self.rows, np.nan)


def join_scores(config: Config, loans: Table, date: Dates | None) -> Joined | None:
    """Return the second file, if there is one."""
    data = config.data
    if not data.scores or not data.id:
        return None
    columns = set(score_keys(config))
    absent = columns - set(loans.names)
    keys = {name: loans.keys[name] for name in sorted(columns)}
    keys |= dict.fromkeys(filter(None, (data.id, data.date)), SECTION)
    wanted = Wanted(keys, optional=keys.keys() - absent - {data.id})
    scores = read_table(path_of(config, data.scores.path, SECTION), wanted, data.scores, SECTION)
    if twice := (columns - absent) & set(scores.names):
        raise InputError(f"'{min(twice)}' is in both files. Rename or remove one of them.", keys[min(twice)])
    rows, matched = _match(loans, scores, data.id, data.date if data.date in scores.names else None, date)
    matched[rows[rows >= 0]] = True
    unused = np.count_nonzero(~matched)
    message = (
        f"{unused:,} of the {scores.rows:,} rows in the file of scores are unmatched: no loan has their '{data.id}'."
    )
    findings = [replace(each, message=f"In the file of scores: {each.message}") for each in scores.findings]
    return Joined(scores, rows, [*findings, Finding(UNMATCHED_SCORES, message, data.id)] if unused else findings)


def _match(
    loans: Table, scores: Table, id_column: str, date_column: str | None, date: Dates | None
) -> tuple[Ints, Flags]:
    """Match by id and, where a loan has several rows and both files are dated, by date too.

    Return each loan's row, and which scores have the id of a row that `where` leaves out.
    """
    ids = [read_ids(table.column(id_column)) for table in (loans, scores)] + _ids_left_out(loans, id_column)
    codes = id_codes(pa.chunked_array([chunk for each in ids for chunk in each.cast(pa.string()).chunks], pa.string()))
    own, theirs, left_out = np.split(codes, [loans.rows, loans.rows + scores.rows])
    named = theirs >= 0
    filtered = named & np.isin(theirs, left_out)
    if len(left_out):
        named &= ~filtered | np.isin(theirs, own)
    if dated := bool(date_column and any_repeat(np.r_[own, left_out])):
        own, theirs = dated_keys(own, date), dated_keys(theirs, read_dates(scores.column(str(date_column))))
    refuse_repeats(scores.column(id_column), theirs, named, "Keep one row for each in the file of scores.", dated=dated)
    return by_row(np.flatnonzero(named), pd.Index(theirs[named]).get_indexer(own), -1), filtered


def _ids_left_out(loans: Table, id_column: str) -> list[pa.ChunkedArray]:
    if loans.hidden is not None:
        with suppress(InputError):  # nothing in those rows may stop the run
            return [read_ids(loans.hiding(~loans.hidden).column(id_column))]
    return []
