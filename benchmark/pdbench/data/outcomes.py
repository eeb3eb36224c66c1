"""Which loans defaulted, which cannot be judged yet, and which are left out."""

import datetime
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.data import Data, Target
from pdbench.data.exclusions import (
    ALREADY_BAD,
    EXCLUDED_LABEL,
    IMMATURE,
    IN_DEFAULT,
    NO_DATE,
    NO_OUTCOME,
    NOTABLE_SHARE,
    REPAID,
    Tally,
)
from pdbench.data.maturity import Ages, sign_of_immaturity
from pdbench.data.panels.carrying import carry_default_dates
from pdbench.data.panels.reading import build_outcomes, read_exits
from pdbench.data.panels.snapshots import SNAPSHOTS_EACH, Owners, Snapshots, panel_of
from pdbench.data.panels.status import check_target_looks_ahead
from pdbench.data.parsing.dates import NO_DAY, ONE_DAY, Spans, add_months, implied_months, read_spans
from pdbench.data.parsing.levels import blank_keys, label_key, read_levels
from pdbench.data.sources.table import Column, Table, by_row
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.findings import DEFAULT_AFTER_EXIT, FILTERED_DEFAULTS, OBSERVED_UNTIL, Finding
from pdbench.schema.loans import Dates, Flags, Loans
from pdbench.support.errors import Advice, InputError, Setting

GOOD, BAD, EXCLUDED, BLANK, UNLISTED = range(5)
HIGHEST_UNASKED_RATE = 0.6  # of loans that a bare flag may mark as defaults
FEWEST_PLACEHOLDERS = 10
WIDE_FILTER_GAP = 2.5  # the ratio of two default rates
LONG_AGO = np.timedelta64(3_650, "D")  # before the first loan
UNSURE_DEFAULTS = 0.05  # the share of defaults that vague dates may leave in doubt


def read_outcomes(
    data: Data, table: Table, owners: Owners, tally: Tally, keep_immature: bool
) -> tuple[Loans, list[Finding], Snapshots | None]:
    """Return every row's date and outcome, and leave out of the tally those with none that can be used.

    The snapshots are returned too, if the rows are a panel's.
    """
    if data.default_when:
        return build_outcomes(data, table, owners, tally, keep_immature)
    wanted = tally.kept.copy()
    dated, defaults = read_days(data, table)
    loans = Loans(np.arange(table.rows), np.zeros(table.rows, bool))
    findings = []
    panel = None
    mature = np.ones(table.rows, bool)
    if dated is not None:
        panel = panel_of(data, dated.first, owners)
        opened = _as_declared(dated if panel else _with_implied_spans(dated, owners), data)
        until = data.observed_until
        last_day = None if opened.last is dated.first else opened.last
        loans = replace(loans, date=dated.first, last_day=last_day, snapshot=panel.reference_date if panel else None)
        tally.exclude(NO_DATE, np.isnat(dated.first))
        if defaults is not None:
            _check_for_placeholder(data, table, dated, defaults)
            if not until:
                until = latest_day(dated, defaults)
                findings.append(_assumed_end(data, until))
        if until:
            mature = ~_immature(opened.last, data.horizon_months, np.datetime64(until, "D"))
        if defaults is not None:
            if panel:
                defaults = carry_default_dates(table.column(data.outcome), panel, defaults)
            failed = _exclude_defaulted(_as_declared(defaults, data), opened, panel, tally)
            if data.exit_when or data.exit_date:
                counted = _until_repaid(data, table, panel or Snapshots.of(dated.first, owners), failed, tally)
                findings += _defaults_after_exit(data, table, failed, counted, tally.kept)
                failed = counted
            defaulted = _within_horizon(data, table, opened, failed, tally.kept & mature)
            loans = replace(loans, defaulted=defaulted, default_date=defaults.first)
    if not keep_immature:
        tally.exclude(IMMATURE, ~mature)
    if data.target and data.target.column in table.names:
        status, labels = _statuses(table.column(data.target.column), data.target, matters=mature & wanted)
        if panel and not keep_immature:
            check_target_looks_ahead(data, panel, status == BAD, known=status <= BAD)
        excluded = (status == EXCLUDED) & mature
        tally.exclude(EXCLUDED_LABEL, excluded, _by_label(labels, data.target, excluded & tally.kept, owners))
        if not keep_immature:
            tally.exclude(NO_OUTCOME, status == BLANK)
        loans = replace(loans, defaulted=status == BAD)
        mature = mature & (status != BLANK)
    return replace(loans, mature=mature if keep_immature else None), findings, panel


def read_days(data: Data, table: Table) -> list[Spans | None]:
    """Return the loans' dates and their default dates, each if the table has it."""
    names = (data.date, data.default_date)
    return [read_spans(table.column(name)) if name and name in table.names else None for name in names]


def latest_day(*columns: Spans | None) -> datetime.date | None:
    """Return the latest day that the data is known to reach."""
    days = (np.fmax.reduce(column.first).item() for column in columns if column is not None)
    return max(filter(None, days), default=None)


def check_flag_marks_defaults(data: Data, loans: Loans) -> None:
    """Ask about a bare flag on which most loans default, since many files write 1 for a good loan."""
    target = data.target
    if not target or target.bad or target.good or data.count:
        return
    if (rate := np.average(loans.defaulted, weights=loans.weight)) > HIGHEST_UNASKED_RATE:
        raise InputError(
            f"'{target.column}' is 1 for {rate:.0%} of the loans, which is high for a default rate. If 1 marks a good "
            f"loan, write `target: {{column: {target.column}, bad: [0], good: [1]}}`. If it does mark a default, write "
            "`bad: [1], good: [0]` there. For true and false, write those words.",
            ("data", "target"),
        )


def compare_filtered(data: Data, table: Table, owners: Owners) -> list[Finding]:
    """Set the rows that `where` leaves out against the rest. A filter on what came later parts them widely."""
    left_out = table.hidden
    if left_out is None or not data.target or data.count:
        return []
    whole = table.hiding(None)
    whole.changes, whole.findings, whole.kinds = {}, [], {}  # this look is no part of the study's account
    try:
        status = _statuses(whole.column(data.target.column), data.target, matters=np.zeros(table.rows, bool))[0]
    except InputError:  # nothing in a row that is left out stops a run
        return []
    sides = [rows & (status <= BAD) for rows in (left_out, ~left_out)]
    sizes = [rows.sum() if owners.obligors is None else len(np.unique(owners.obligors[rows])) for rows in sides]
    if min(sizes) < FEWEST_OBLIGORS:
        return []
    gone, kept = (float(np.mean(status[rows] == BAD)) for rows in sides)
    message = f"{gone:.1%} of the rows that `where` leaves out are marked bad, against {kept:.1%} of the rest."
    if max(gone, kept) <= WIDE_FILTER_GAP * min(gone, kept):
        return [Finding(FILTERED_DEFAULTS, message, severity="note")]
    return [Finding(FILTERED_DEFAULTS, f"{message} Check that it reads only what was known at the loan's date.")]


def check_maturity(config: Config, loans: Loans, tally: Tally) -> list[Finding]:
    """Ask for `observed_until` if the latest loans look immature. Where it is given, a finding doubts it."""
    data = config.data
    unknown = tally.left_out_for(NO_OUTCOME, EXCLUDED_LABEL)
    if loans.date is None or data.default_when:  # whose snapshots show how far each loan was followed
        return []
    rows = tally.kept | (unknown if loans.weight is None else unknown & (loans.weight > 0))
    end = config.split and config.split.tested_until
    # Loans a horizon later than any that is tested on may be as young as they like.
    if end and loans.date[tally.kept].max() >= add_months(np.array(end, "M8[D]"), data.horizon_months):
        rows &= loans.date < np.datetime64(end)
    if not tally.kept[rows].any():
        return []
    seen = Loans(loans.row, loans.defaulted, loans.date, loans.weight, loans.obligor).take(rows)
    sign = sign_of_immaturity(Ages.of(seen, tally.kept[rows], data.horizon_months))
    if not sign:
        return []
    if data.observed_until:
        message = (
            f"The latest loans look immature, though `observed_until` is {data.observed_until}: {sign}. Check that "
            f"date, and that outcomes take no longer than the {data.horizon_months} months of `horizon_months`."
        )
        return [Finding(OBSERVED_UNTIL, message, data.date)]
    fix = Advice("Add {}, the last day on which defaults were recorded. ", Setting("observed_until"))
    effect = (
        f"Cohorts not yet {data.horizon_months} months old (`horizon_months`) on that day are left out whole, so if "
        "every outcome is final, none is."
    )
    raise InputError(f"the latest loans look immature: {sign}. " + fix + effect, ("data", "observed_until"))


def _check_for_placeholder(data: Data, table: Table, opened: Spans, failed: Spans) -> None:
    """Ask about a default date such as 1960-01-01, a system's day 0, that seems to stand for no default."""
    days, counts = np.unique(failed.first[~np.isnat(failed.first)], return_counts=True)
    if counts.max(initial=0) < FEWEST_PLACEHOLDERS:
        return
    day = days[counts.argmax()]
    has_it = failed.first == day
    too_early = has_it & (failed.last < opened.first)
    # A late one does no harm, unless it is taken for the last day of recorded defaults.
    most_loans = has_it.mean() > 0.5 and (too_early.any() or not data.observed_until)
    long_ago = too_early.mean() > NOTABLE_SHARE and day < np.fmin.reduce(opened.first) - LONG_AGO
    if most_loans or long_ago:
        column = table.column(str(data.default_date))
        doubt = f"{counts.max():,} of {table.rows:,} loans have the same default date in '{column.name}'"
        answers = Advice(
            ". If it stands for no default, add {}. If those loans did default, correct their dates or remove them.",
            Setting("missing_values", day),
        )
        column.ask(has_it, doubt, answers)


def _exclude_defaulted(failed: Spans, opened: Spans, panel: Snapshots | None, tally: Tally) -> Spans:
    """Leave out the rows already in default, and return the default dates as a horizon is to be held against them.

    A loan can default on the day it is made, but a snapshot of that day already shows the default.
    """
    if not panel:
        tally.exclude(ALREADY_BAD, failed.last < opened.first)
        return failed
    tally.exclude(IN_DEFAULT, failed.first <= opened.last)
    following = pd.unique(opened.first[tally.kept].view("i8")).view("M8[D]") + ONE_DAY
    if (following.astype("M8[M]") != following).any():
        return failed
    # From one month's end a horizon runs to another's, though that month be longer.
    return Spans(*(days.astype("M8[M]").astype("M8[D]") for days in failed))


def _until_repaid(data: Data, table: Table, snapshots: Snapshots, failed: Spans, tally: Tally) -> Spans:
    """Leave out the rows already repaid, and return the default dates without those that follow a repayment."""
    exits = read_exits(data, table, snapshots)
    tally.exclude(REPAID, exits.closed)
    repaid_first = exits.month < snapshots.month_of(failed.first)
    return Spans(*(np.where(repaid_first, NO_DAY, days) for days in failed))


def _defaults_after_exit(data: Data, table: Table, given: Spans, counted: Spans, kept: Flags) -> list[Finding]:
    """Account for the defaults that an exit cancels. Many systems close an account before they book its write-off."""
    has_default = kept & ~np.isnat(given.first)
    cancelled = has_default & np.isnat(counted.first)
    table.column(str(data.default_date)).count("defaults in a later month than the exit, read as none", cancelled)
    if cancelled.sum() <= NOTABLE_SHARE * has_default.sum():
        return []
    key = "exit_date" if data.exit_date else "exit_when"
    message = (
        f"Of {has_default.sum():,} rows with a default date, {cancelled.sum():,} count as good, since `{key}` has the "
        "loan repaid in an earlier month. If it also marks accounts that were closed for a write-off, risk is "
        f"understated: make `{key}` cover repayments alone."
    )
    return [Finding(DEFAULT_AFTER_EXIT, message, data.default_date)]


def _by_label(labels: pd.Categorical, target: Target, excluded: Flags, owners: Owners) -> dict[str, Flags]:
    """Return the excluded rows of each label that enough obligors hold for it to be named."""
    keys = np.array([*map(label_key, labels.categories), ""])
    holders = owners.ids if owners.obligors is None else owners.obligors
    by_label = {}
    for key, label in {label_key(label): label for label in target.exclude}.items():
        rows = excluded & (keys == key)[labels.codes]
        if (np.count_nonzero(rows) if holders is None else len(np.unique(holders[rows]))) >= FEWEST_OBLIGORS:
            by_label[label or "(blank)"] = rows
    return by_label


def _with_implied_spans(dated: Spans, owners: Owners) -> Spans:
    """Loans that are all dated on the first day of a quarter were cut to it, unless they are a panel's snapshots."""
    if dated.last is not dated.first or not (months := implied_months(dated.first)):
        return dated
    if owners.repeat(SNAPSHOTS_EACH):
        return dated
    return Spans(dated.first, add_months(dated.first, months) - ONE_DAY)


def _as_declared(spans: Spans, data: Data) -> Spans:
    day = {"first": spans.first, "last": spans.last}.get(data.period_day or "")
    return spans if day is None else Spans(day, day)


def _within_horizon(data: Data, table: Table, opened: Spans, failed: Spans, matters: Flags) -> Flags:
    """Return the loans that defaulted within the horizon of the last day that their date may be."""
    rows = np.flatnonzero(~np.isnat(failed.first))
    horizon = data.horizon_months
    within, unsure = np.zeros((2, table.rows), bool)
    within[rows] = failed.first[rows] <= add_months(opened.last[rows], horizon)
    unsure[rows] = failed.last[rows] > add_months(opened.first[rows], horizon)
    unsure &= within & matters
    for name, spans in ((data.date, opened), (data.default_date, failed)):
        if not (vague := unsure & (spans.last > spans.first)).any():
            continue
        column = table.column(str(name))
        column.count("defaults in the period in which the horizon ends, read as within it", vague)
        vague &= spans.last - spans.first > np.timedelta64(31, "D")
        if vague.sum() > UNSURE_DEFAULTS * np.count_nonzero(within & matters):
            doubt = (
                f"'{name}' gives only a quarter or a year, so {vague.sum():,} defaults may or may not be within the "
                f"{horizon}-month horizon"
            )
            answers = Advice(
                ". Supply the months or days. If each date stands for one day, as a snapshot's does, add {} or {}.",
                Setting("period_day", "last"),
                Setting("period_day", "first"),
            )
            column.ask(vague, doubt, answers)
    return within


def _assumed_end(data: Data, until: datetime.date | None) -> Finding:
    message = (
        f"`observed_until` is not given, so defaults are taken to be recorded up to {until}, the latest date in the "
        f"data. Cohorts less than {data.horizon_months} months old on that day are immature. Add the true date."
    )
    return Finding(OBSERVED_UNTIL, message, data.default_date)


def _immature(date: Dates, horizon: int, until: np.datetime64) -> Flags:
    """Return the loans of every calendar month in which some loan's horizon ends after `until`."""
    days = until + np.arange(-31 * (horizon + 1), 1).astype("m8[D]")
    first_open_day = days[np.argmax(add_months(days, horizon) > until)]
    late = date[date >= first_open_day]
    return date >= late.min().astype("M8[M]") if len(late) else np.zeros(len(date), bool)


def _statuses(column: Column, target: Target, matters: Flags) -> tuple[np.ndarray, pd.Categorical]:
    """Return GOOD, BAD, EXCLUDED or BLANK for each row, and its label. No row that matters may be UNLISTED."""
    _check_lists_are_apart(column, target)
    labelled = bool(target.bad or target.good)
    bad, good = (target.bad, target.good) if labelled else (["1", "true"], ["0", "false"])
    levels = read_levels(column, known=[*bad, *good, *target.exclude])
    meaning = dict.fromkeys(blank_keys(column), BLANK)
    for status, labels in {GOOD: good, BAD: bad, EXCLUDED: target.exclude}.items():
        meaning |= dict.fromkeys(map(label_key, labels), status)
    of_level = np.array([meaning.get(label_key(name), UNLISTED) for name in levels.categories], np.int8)
    statuses = by_row(of_level, levels.codes, meaning[""])
    listed = (statuses != UNLISTED) | ~matters
    if labelled:
        keys = map(Setting, ("bad", "good", "exclude", "missing_values"))
        fix = Advice("List each under {}, {} or {} or, if it means no outcome yet, under {}.", *keys)
        column.require(listed, "hold only labels that the config lists", fix)
    else:
        lists = Setting("target", f"{{column: {column.name}, bad: [...], good: [...], exclude: [...]}}")
        fix = Advice(
            "For labels, write {}. If it counts the defaults of grouped rows, add {}.", lists, Setting("count")
        )
        column.require(listed, "hold 0 or 1", fix)
    return statuses, levels


def _check_lists_are_apart(column: Column, target: Target) -> None:
    for one, other in combinations(("good", "bad", "exclude"), 2):
        if both := {*map(label_key, getattr(target, one))} & {*map(label_key, getattr(target, other))}:
            problem = f"'{min(both)}' is listed under both `{one}` and `{other}`. Remove one."
            raise InputError(problem, (*column.key, other))
