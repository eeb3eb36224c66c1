"""Which rows are the same loan or the same borrower."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.config.data import Data
from pdbench.data.parsing.levels import as_text
from pdbench.data.sources.decimal_marks import SPACES
from pdbench.data.sources.table import Column, by_row, cast_texts, distinct, flags
from pdbench.schema.findings import MISSING_OBLIGOR, PANEL, Finding
from pdbench.schema.loans import Dates, Flags, Ints
from pdbench.support.errors import Advice, Setting

PANEL_SHARE = 0.1  # if fewer of the ids repeat, they are duplicates and not snapshots
ROUNDED_FIX = "Ids that differed may now be equal. Export them again from their source, as text or as integers."
NO_ID = ("", "NULL", "NA", "NaN", "nan", ".")
SPREADSHEET_DIGITS = 15
DAYS_EACH = 1_000_000  # the keys set aside for an id, with 1970 in their middle
FROM_A_FLOAT = r"^-?\d([.,]\d+)?[eE]\+\d+$|^-?\d{16,}[.,]0$"


def read_ids(column: Column) -> pa.ChunkedArray:
    """Return ids as integers where that loses nothing, such as a leading zero, and otherwise as text."""
    column = column.decoded()
    values = column.values
    if pa.types.is_integer(values.type):
        return values
    if pa.types.is_floating(values.type):
        column.require(~_rounded(values.to_numpy()), "hold whole ids, not floats too long to be exact", ROUNDED_FIX)
    elif column.is_text:
        if (numbers := _as_integers(values)) is not None:  # the usual case, which needs none of the rest
            return numbers
        values = _written_out(column, _ungrouped(column, values))
    texts = as_text(values, column.table.decimal)
    texts = pc.if_else(pc.is_in(texts, pa.array(NO_ID)), None, texts)
    numbers = _as_integers(texts)
    return texts if numbers is None else numbers


def _as_integers(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    with suppress(pa.ArrowInvalid):
        numbers = cast_texts(texts, pa.int64())
        if pc.all(pc.equal(numbers.cast(pa.string()), texts)).as_py():
            return numbers
    return None


def _rounded(ids: np.ndarray) -> Flags:
    """Return the floats that are too large for every digit, or whose last a spreadsheet has evidently set to 0."""
    sizes = np.abs(ids)
    beyond = sizes >= 2.0 ** (np.finfo(ids.dtype).nmant + 1)
    if beyond.any():
        return beyond
    long = sizes.astype(float) >= 10.0**SPREADSHEET_DIGITS
    return long & (len(np.unique(ids[long])) > 5 and not (ids[long] % 10).any())


def _ungrouped(column: Column, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return trimmed ids without the thousands separators that a spreadsheet's number format adds."""
    texts = pc.utf8_trim_whitespace(texts).cast(pa.string())
    separator = "[" + SPACES + {".": ",", ",": "."}.get(column.table.decimal or "", "") + "]"
    grouped = pc.match_substring_regex(texts, rf"^[1-9]\d{{0,2}}({separator}\d{{3}})+$")
    if not flags(grouped).any():
        return texts
    return pc.if_else(grouped, pc.replace_substring_regex(texts, separator, ""), texts)


def _written_out(column: Column, texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return ids with those such as 1e+05 in digits, having refused those such as 1.23457E+15, which have lost some."""
    floats = flags(pc.match_substring_regex(texts, FROM_A_FLOAT))
    if not floats.any():
        return texts
    written = pc.replace_substring(pc.if_else(floats, texts, "0"), ",", ".")
    numbers = written.cast(pa.float64())
    digits = pc.utf8_length(pc.replace_substring_regex(written, r"[eE].*|\D", "")).to_numpy()
    complete = np.abs(numbers.to_numpy()) < 10.0 ** np.minimum(digits, 20)
    round_in_r = (digits < 5) & flags(pc.match_substring(written, "e"))  # R shortens only an id that ends in zeros
    exact = (complete | round_in_r) & ~_rounded(numbers.to_numpy())
    column.require(exact, "hold whole ids, not numbers that a spreadsheet or a float has rounded", ROUNDED_FIX)
    return pc.if_else(floats, as_text(numbers), texts)


def id_codes(ids: pa.ChunkedArray) -> Ints:
    """Return codes from 0 in the order of the sorted ids, and -1 where there is none."""
    codes, values = distinct(ids)
    ranks = np.empty(len(values), np.int32)
    ranks[pc.sort_indices(values).to_numpy()] = np.arange(len(values))
    return by_row(ranks, codes, -1)


def any_repeat(codes: Ints) -> bool:
    """Return whether two rows have the same id."""
    return bool(np.bincount(codes[codes >= 0], minlength=1).max() > 1)


def loan_codes(column: Column, date: Dates | None, kept: Flags) -> Ints:
    """Return a code for each id, -1 for none, having checked how they repeat."""
    codes = id_codes(read_ids(column))
    check_repeats(column, codes, date, kept, panel=False)
    return codes


def check_repeats(column: Column, codes: Ints, date: Dates | None, kept: Flags, *, panel: bool) -> None:
    """Refuse a loan that repeats other than as a panel's snapshots do."""
    fix = Advice("Remove the copies. If it names the borrower, make it {}.", Setting("obligor"))
    if date is None:
        fix += Advice(" If the rows are snapshots, add {}.", Setting("date"))
    named = kept & (codes >= 0)
    refuse_repeats(column, dated_keys(codes, date), named, fix, dated=date is not None)
    rows_each = np.bincount(codes[named])
    if not panel and np.count_nonzero(rows_each > 1) < PANEL_SHARE * np.count_nonzero(rows_each):
        fix = Advice(
            "Remove the copies. If they are meant, set {}, or leave out {}.",
            Setting("obligor", column.name),
            Setting("id"),
        )
        refuse_repeats(column, codes, named, fix, dated=False)


def obligor_codes(data: Data, obligors: Ints | None, ids: Ints | None) -> tuple[Ints | None, list[Finding]]:
    """Return the clusters of loans in their final order. Without a borrower, a row's cluster is its loan."""
    findings = []
    if obligors is None:
        if ids is None or not any_repeat(ids):
            return None, []
        message = (
            f"'{data.id}' repeats on different dates and no `obligor` is given, so each loan's rows are one obligor."
        )
        findings.append(Finding(PANEL, message, data.id, severity="note"))
        obligors = np.full(len(ids), -1)
    elif blank := int((obligors < 0).sum()):
        message = f"{blank:,} rows have no '{data.obligor}'. Each of those loans is taken to be its own obligor."
        findings.append(Finding(MISSING_OBLIGOR, message, data.obligor, severity="note"))
    codes = obligors.astype(np.int64)
    if ids is not None:
        codes = np.where((codes < 0) & (ids >= 0), codes.max() + 1 + ids, codes)
    unknown = codes < 0
    codes[unknown] = codes.max() + 1 + np.arange(unknown.sum())
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes], findings


def as_written(column: Column) -> Any:
    """Return ids for the predictions table: text stays text, and whole numbers stay whole beside a blank."""
    column = column.decoded()
    values = column.values
    if pa.types.is_floating(values.type):
        values = read_ids(column)
    elif column.is_text:
        values = pc.utf8_trim_whitespace(values)
    if pa.types.is_integer(values.type) and values.null_count:
        return pd.array(values, pd.ArrowDtype(values.type))
    return values.to_pandas().array


def dated_keys(codes: Ints, date: Dates | None) -> Ints:
    """Return one number for each pair of id and day."""
    if date is None:
        return codes
    days = np.where(np.isnat(date), -DAYS_EACH // 2, date.view("i8"))
    return codes.astype(np.int64) * DAYS_EACH + days


def refuse_repeats(column: Column, keys: Ints, matters: Flags, fix: str | Advice, *, dated: bool) -> None:
    ordered = np.sort(keys[matters])
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        expected = f"name each loan once{' on each date' if dated else ''}, with no duplicates"
        column.refuse(matters & np.isin(keys, repeated), expected, fix)
