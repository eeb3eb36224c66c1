"""Read what the supervisors' tests need of every row, in the book or not."""

from collections import Counter
from contextlib import suppress

import numpy as np

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.config.supervisory import SUPERVISORY
from pdbench.data.exclusions import ALREADY_BAD, EXCLUDED_LABEL, IMMATURE, IN_DEFAULT, NO_OUTCOME, REPAID, Tally
from pdbench.data.expressions import answers
from pdbench.data.panels.snapshots import Snapshots
from pdbench.data.parsing.numbers import parse_numbers
from pdbench.data.roles import with_special_values
from pdbench.data.scores import read_scores
from pdbench.data.sources.table import Table
from pdbench.schema.loans import Flags, Floats, Loans
from pdbench.schema.roster import Roster
from pdbench.support.errors import InputError

LATER_MARKS = ("technical_default", "other_model")


def read_roster(
    config: Config, table: Table, histories: Table, loans: Loans, panel: Snapshots | None, tally: Tally
) -> Roster:
    """Return the roster, but for the book's order. It shares the arrays of `loans`, which holds every row.

    What becomes of a panel's customers is read from their `histories`, since `where` hides rows that tell it.
    """
    later = histories if panel else table
    conditions = config.evaluation.supervisory.conditions
    no_outcome = tally.met(NO_OUTCOME, EXCLUDED_LABEL, IMMATURE)
    roster = Roster(
        in_book=np.empty(0, int),
        open=~tally.met(REPAID, *table.left_out),
        repaid=tally.met(REPAID),
        in_default=tally.met(IN_DEFAULT, ALREADY_BAD),
        no_outcome=no_outcome if loans.mature is None else no_outcome | ~loans.mature,
        defaulted=loans.defaulted,
        date=loans.date,
        snapshot=loans.snapshot,
        step=min(max(panel.rhythm.step, 1), 12) if panel else None,
        loan=panel.loan if panel else None,
        customer=panel.obligor if panel else loans.obligor,
        exposure=loans.exposure,
        pds=_ratings(config, table, later, loans),
        before_overrides=_before_overrides(config, table, loans, tally.kept),
        marks={
            mark: _marked(later if mark in LATER_MARKS else table, f"{mark}_when", each, tally.kept)
            for mark, each in conditions.items()
        },
    )
    _check_start(config, loans, roster)
    return roster


def _ratings(config: Config, table: Table, later: Table, loans: Loans) -> Floats | None:
    """Return the champion's PDs if they are a column, with those of the later rows that `where` hides."""
    champion = config.champion
    pds = loans.scores.get(champion.name)
    if later is table or table.hidden is None or not isinstance(champion, Scored) or champion.column not in table.names:
        return pds
    unread = ~table.hidden if later.hidden is None else ~table.hidden | later.hidden
    with suppress(InputError):  # nothing in those rows may stop a run, and the workbook counts who has no closing grade
        own = _readable_scores(later, with_special_values(champion, config.data), unread)
        return np.where(table.hidden, own, loans.scores[champion.name])
    return pds


def _readable_scores(table: Table, model: Scored, unread: Flags) -> Floats:
    table = table.hiding(unread)
    table.changes = Counter()  # these rows are not the study's
    if model.scale is None and (stray := parse_numbers(table.column(model.column)).stray) is not None:
        table = table.hiding(unread | stray)
    return read_scores(table.column(model.column), model, np.zeros(table.rows, bool))


def _marked(table: Table, key: str, condition: str, kept: Flags) -> Flags:
    marked, unknown = answers(table, condition, (*SUPERVISORY, key))
    if blanks := np.count_nonzero(unknown & kept):
        table.changes[f"{key}: rows with a missing value read as not meeting it"] = int(blanks)
    return marked


def _before_overrides(config: Config, table: Table, loans: Loans, kept: Flags) -> Floats | None:
    if not (name := config.evaluation.supervisory.before_overrides):
        return None
    key = (*SUPERVISORY, "before_overrides")
    champion = config.champion
    if not isinstance(champion, Scored) or champion.kind == "rank":
        problem = "needs a champion of `type: scored` with PDs, points or grades, whose column holds the final rating."
        raise InputError(f"{problem} Make that the champion, or remove this key.", key)
    own = read_scores(table.column(name, key), with_special_values(champion, config.data), kept)
    return np.where(np.isnan(own), loans.scores[champion.name], own)


def _check_start(config: Config, loans: Loans, roster: Roster) -> None:
    """Newer loans have `mature`. They are reported for their own latest year, so the study's start does not bind."""
    start = config.evaluation.supervisory.start
    if not start or loans.date is None or loans.mature is not None:
        return
    months = loans.date[~np.isnat(loans.date)].astype("M8[M]")
    if (month := np.datetime64(start, "M")) not in months:
        nearest = months[np.abs(months - month).argmin()]
        problem = f"expected a month that has loans, but none is dated in {month}. The nearest is {nearest}."
        raise InputError(problem, (*SUPERVISORY, "start"))
    followed = roster.open & ~roster.in_default & ~roster.no_outcome & ~np.isnat(loans.date)
    if followed.any() and month > (latest := loans.date[followed].max().astype("M8[M]")):
        problem = f"expected a month whose loans have outcomes, but those of {month} have none. The latest is {latest}."
        raise InputError(problem, (*SUPERVISORY, "start"))
