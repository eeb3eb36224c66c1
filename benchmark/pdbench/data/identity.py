"""Which rows are the same loan or the same borrower, in one file or across two."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config.data import Data
from pdbench.data.dates import read_dates
from pdbench.data.levels import id_codes, read_ids
from pdbench.data.table import Column, Table, flags
from pdbench.evidence import Finding
from pdbench.loans import Dates, Flags, Ints


class Joined(NamedTuple):
    table: Table
    rows: Ints
    """Each loan's row in the table of scores, -1 for none."""
    findings: list[Finding]


def loan_codes(column: Column, date: Dates | None, kept: Flags) -> Ints:
    """Return a code for each id, -1 for none, having checked that no loan appears twice on one date."""
    codes = id_codes(read_ids(column))
    fix = "Remove the copies. If it names the borrower, make it `obligor`" + (
        "." if date is not None else "; if the rows are snapshots, add `date`."
    )
    _refuse_repeats(column, _keys(codes, date), kept & (codes >= 0), date is not None, fix)
    return codes


def obligor_codes(data: Data, obligors: Ints | None, ids: Ints | None) -> tuple[Ints | None, list[Finding]]:
    """Return the clusters of loans in their final order. Without a borrower, a row's cluster is its loan."""
    findings = []
    if obligors is None:
        if ids is None or np.bincount(ids[ids >= 0], minlength=1).max() < 2:
            return None, []
        message = (
            f"'{data.id}' repeats on different dates and no `obligor` is given, so each loan's rows are one obligor."
        )
        findings.append(Finding("panel", message, data.id, severity="note"))
        obligors = np.full(len(ids), -1)
    elif blank := int((obligors < 0).sum()):
        message = f"{blank:,} rows have no '{data.obligor}'. Each of those loans is taken to be its own obligor."
        findings.append(Finding("missing_obligor", message, data.obligor, severity="note"))
    codes = obligors.astype(np.int64)
    if ids is not None:
        codes = np.where((codes < 0) & (ids >= 0), codes.max() + 1 + ids, codes)
    unknown = codes < 0
    codes[unknown] = codes.max() + 1 + np.arange(unknown.sum())
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes], findings


def as_written(column: Column) -> Any:
    """Return ids for the predictions table: text stays text, and whole numbers stay whole beside a blank."""
    values = column.decoded().values
    if pa.types.is_floating(values.type):
        values = read_ids(column)
    if pa.types.is_integer(values.type) and values.null_count:
        return pd.array(values, pd.ArrowDtype(values.type))
    return values.to_pandas().array


def join_scores(data: Data, loans: Table, date: Dates | None, scores: Table) -> Joined:
    """Match the two files by id and, where ids repeat and both files are dated, by date too."""
    assert data.id
    column = scores.column(data.id)
    both = [read_ids(each).cast(pa.string()) for each in (loans.column(data.id), column)]
    codes = id_codes(pa.chunked_array([chunk for ids in both for chunk in ids.chunks], pa.string()))
    own, theirs = codes[: loans.rows], codes[loans.rows :]
    dated = date is not None and data.date in scores.names and pd.Series(own[own >= 0]).duplicated().any()
    their_keys = _keys(theirs, read_dates(scores.column(str(data.date))) if dated else None)
    named = flags(both[1].is_valid())
    _refuse_repeats(column, their_keys, named, dated, f"Keep one score for each loan in {scores.parts[0].name}.")
    found = pd.Index(their_keys[named]).get_indexer(_keys(own, date if dated else None))
    matches = np.append(np.flatnonzero(named), -1)[found]
    used = np.count_nonzero(np.bincount(matches[matches >= 0]))
    if used == scores.rows:
        return Joined(scores, matches, [])
    message = (
        f"{scores.rows - used:,} of the {scores.rows:,} rows of {scores.parts[0].name} match no loan and are not used."
    )
    return Joined(scores, matches, [Finding("unmatched_scores", message, data.id)])


def _keys(codes: Ints, date: Dates | None) -> Ints:
    return (
        codes if date is None else codes.astype(np.int64) * 2**20 + np.where(np.isnat(date), -(2**19), date.view("i8"))
    )


def _refuse_repeats(column: Column, keys: Ints, matters: Flags, dated: bool, fix: str) -> None:
    ordered = np.sort(keys[matters])
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        expected = f"name each loan once{' on each date' if dated else ''}, with no duplicates"
        column.refuse(matters & np.isin(keys, repeated), expected, fix)
