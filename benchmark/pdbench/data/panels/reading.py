"""A panel's outcomes from `default_when` and its exits, with what a reader must know of them."""

import datetime

import numpy as np

from pdbench.config.data import Data
from pdbench.data.exclusions import IMMATURE, IN_DEFAULT, NO_DATE, NO_OWNER, REPAID, VANISHED, Tally
from pdbench.data.expressions import answers, holds
from pdbench.data.panels.following import Exits, Fates, exits_on, exits_when, follow, last_months, no_exits, reach
from pdbench.data.panels.snapshots import NEVER, Owners, Snapshots
from pdbench.data.parsing.dates import NO_DAY, read_dates, read_spans
from pdbench.data.sources.table import Table
from pdbench.schema.findings import OBSERVED_UNTIL, PANEL_OUTCOMES, VANISHED_LOANS, Finding
from pdbench.schema.loans import Flags, Loans
from pdbench.support.errors import Advice, InputError, Setting

KEY = ("data", "default_when")
FULL_SNAPSHOT = 50  # rows, from which a fall to a sliver is no chance
SLIVER = 0.3  # of one snapshot's rows, which all the later ones together must reach to count
NOTABLE_BIAS = 0.02  # of the default rate


def build_outcomes(
    data: Data, table: Table, owners: Owners, tally: Tally, keep_immature: bool
) -> tuple[Loans, list[Finding], Snapshots]:
    """Return every row's outcome. All rows are evidence, including those that the tally has left out."""
    dated = read_spans(table.hiding(None).column(str(data.date)))  # the data ends where it does, whatever is kept
    tally.exclude(NO_DATE, np.isnat(dated.first))
    tally.exclude(NO_OWNER, owners.unnamed)
    snapshots = Snapshots.of(dated.first, owners)
    _check_rhythm(data, snapshots, alone=keep_immature)
    failing, unknown = answers(table, str(data.default_when), KEY)
    if not keep_immature and not failing.any():
        raise InputError("no row meets it, so no loan defaults. Check its values and their spelling.", KEY)
    exits = read_exits(data, table, snapshots)
    fates = follow(snapshots, failing, exits, data.horizon_months)
    last, findings = last_month(data, snapshots)
    mature = snapshots.month + reach(snapshots, data.horizon_months) <= last

    tally.exclude(IN_DEFAULT, fates.in_default)
    tally.exclude(REPAID, exits.closed)
    if not keep_immature:
        tally.exclude(IMMATURE, ~mature)
    findings += _vanished(data, fates, tally.kept & mature)
    tally.exclude(VANISHED, fates.vanished & mature)
    findings.append(_statement(data, snapshots, failing, fates, exits))
    if blanks := np.count_nonzero(unknown if table.hidden is None else unknown & ~table.hidden):
        table.changes["default_when: rows with a missing value read as not in default"] = int(blanks)

    defaulted = fates.defaulted & (fates.default_month <= last)
    default_date = np.full(table.rows, NO_DAY)
    default_date[defaulted] = snapshots.start + fates.default_month[defaulted].astype("m8[M]")
    loans = Loans(
        np.arange(table.rows),
        defaulted,
        dated.first,
        default_date=default_date,
        mature=mature if keep_immature else None,
        last_day=None if dated.last is dated.first else dated.last,
        snapshot=snapshots.reference_date,
    )
    return loans, findings, snapshots


def read_exits(data: Data, table: Table, snapshots: Snapshots) -> Exits:
    if data.exit_when:
        return exits_when(snapshots, holds(table, data.exit_when, ("data", "exit_when")))
    if data.exit_date:
        return exits_on(snapshots, read_dates(table.column(data.exit_date, ("data", "exit_date"))))
    return no_exits(snapshots)


def end_of_data(snapshots: Snapshots, date: str | None) -> tuple[datetime.date | None, list[Finding]]:
    """Return the last day of the last whole snapshot. Against a few stray rows after it, every loan would vanish."""
    sizes = np.bincount(snapshots.month[~np.isnat(snapshots.day)], minlength=1)
    later = sizes.sum() - sizes.cumsum()
    cliffs = (sizes >= FULL_SNAPSHOT) & (later < SLIVER * sizes)
    last = cliffs.argmax() if cliffs.any() else len(sizes) - 1
    until = np.fmax.reduce(snapshots.day[snapshots.month == last]).item()
    if not (strays := later[last]):
        return until, []
    message = (
        f"Only {strays:,} rows are dated after {until}, far fewer than a snapshot holds, so the data is taken to end "
        "then. If they are whole snapshots, give `observed_until`."
    )
    return until, [Finding(OBSERVED_UNTIL, message, date)]


def _check_rhythm(data: Data, snapshots: Snapshots, *, alone: bool) -> None:
    """`alone` allows a single snapshot, as of newer loans."""
    rhythm = snapshots.rhythm
    owner = data.id or data.obligor
    if rhythm.several_a_month:
        problem = f"needs at most one snapshot a month, but most loans in '{owner}' have several. "
        raise InputError(problem + "Keep one a month, such as the last, in the file or the query.", KEY)
    if not rhythm.step and not alone:
        problem = f"needs snapshots of the same loans over time, but no '{owner}' is seen in two months. "
        fix = Advice(
            "Check that {} is the snapshot's date and that {} names the loan, not the row. With one row a loan, use "
            "{} or {}.",
            *map(Setting, ("date", "id", "target", "default_date")),
        )
        raise InputError(problem + fix, KEY)
    if rhythm.step > data.horizon_months:
        problem = f"is {data.horizon_months}, but the snapshots are {rhythm.step} months apart, so no default is seen."
        raise InputError(f"{problem} Make it a multiple of {rhythm.step}.", ("data", "horizon_months"))


def last_month(data: Data, snapshots: Snapshots) -> tuple[int, list[Finding]]:
    """Return the last month whose defaults are all recorded. No date in the config can show those of a later one."""
    until, findings = (data.observed_until, []) if data.observed_until else end_of_data(snapshots, data.date)
    later = snapshots.day > np.datetime64(until, "D")
    last = snapshots.month.max(where=~later, initial=-1)
    return int(min(last, snapshots.month.min(where=later, initial=NEVER) - 1)), findings


def _vanished(data: Data, fates: Fates, rows: Flags) -> list[Finding]:
    """A loan that defaults and then vanishes is kept, so leaving out the others raises the default rate."""
    vanished = np.count_nonzero(fates.vanished & rows)
    every = np.count_nonzero(rows)
    if vanished in (0, every):
        return []
    defaults = np.count_nonzero(fates.defaulted & rows)
    key = "exit_date" if data.exit_date else "exit_when"
    fix = f"`{key}` should cover them" if getattr(data, key) else "add `exit_when` or `exit_date`"
    message = (
        f"{vanished:,} of {every:,} rows are left out because their loan vanishes within the horizon, with neither a "
        "default nor a stated repayment. Loans that default before they vanish are kept, so this can overstate risk: "
        f"{defaults / (every - vanished):.2%} of the other rows default, against {defaults / every:.2%} if those left "
        f"out were all good. If they were repaid, {fix}. If they were written off, `default_when` should cover them."
    )
    return [Finding(VANISHED_LOANS, message, severity="attention" if vanished > NOTABLE_BIAS * every else "note")]


def _statement(data: Data, snapshots: Snapshots, failing: Flags, fates: Fates, exits: Exits) -> Finding:
    """Return the rules that were followed, and how often each was needed."""
    obligor, month = snapshots.obligor, snapshots.month
    first_default = np.full(obligor.max() + 1, NEVER, np.int32)
    np.minimum.at(first_default, obligor[failing], month[failing])
    cured = (first_default[obligor] < month) & ~fates.in_default & ~exits.closed
    cures = len(np.unique(obligor[cured]))
    second_defaults = len(np.unique(obligor[cured & (fates.default_month < NEVER)]))
    sentences = [
        "Only rows whose obligor is not in default are judged.",
        f"Of {np.count_nonzero(first_default < NEVER):,} obligors that default in the data, {cures:,} cure and "
        f"{second_defaults:,} of those default again.",
        "A cure does not undo a default. A cured obligor is judged again from its first snapshot out of default, and a "
        "second default counts like a first.",
    ]
    if data.exit_when or data.exit_date:
        sentences.append("A loan that is repaid before its obligor defaults is good.")
    if gaps := _loans_with_gaps(snapshots):
        sentences.append(f"{gaps:,} loans miss a snapshot and return. They are taken not to have defaulted meanwhile.")
    return Finding(PANEL_OUTCOMES, " ".join(sentences), severity="note")


def _loans_with_gaps(snapshots: Snapshots) -> int:
    loan, month = snapshots.loan, snapshots.month
    first = np.full(loan.max() + 1, NEVER, np.int32)
    np.minimum.at(first, loan, month)
    expected = (last_months(loan, month) - first) // max(snapshots.rhythm.step, 1) + 1
    return int(np.count_nonzero(np.bincount(loan) < expected))
