"""Read what the supervisors' tests need of every row, in the book or not."""

import numpy as np

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.config.supervisory import SUPERVISORY
from pdbench.data.exclusions import ALREADY_BAD, EXCLUDED_LABEL, IMMATURE, IN_DEFAULT, NO_OUTCOME, REPAID, Tally
from pdbench.data.expressions import answers
from pdbench.data.panels.snapshots import Snapshots
from pdbench.data.roles import with_special_values
from pdbench.data.scores import read_scores
from pdbench.data.sources.table import Table
from pdbench.schema.loans import Flags, Floats, Loans
from pdbench.schema.roster import Roster
from pdbench.support.errors import InputError


def read_roster(config: Config, table: Table, loans: Loans, panel: Snapshots | None, tally: Tally) -> Roster:
    """Return the roster, but for the book's order. It shares the arrays of `loans`, which holds every row."""
    _check_start(config, loans)
    conditions = config.evaluation.supervisory.conditions
    no_outcome = tally.met(NO_OUTCOME, EXCLUDED_LABEL, IMMATURE)
    return Roster(
        in_book=np.empty(0, int),
        open=~tally.met(REPAID, *table.left_out),
        in_default=tally.met(IN_DEFAULT, ALREADY_BAD),
        no_outcome=no_outcome if loans.mature is None else no_outcome | ~loans.mature,
        defaulted=loans.defaulted,
        date=loans.date,
        snapshot=loans.snapshot,
        step=min(max(panel.rhythm.step, 1), 12) if panel else None,
        customer=panel.obligor if panel else loans.obligor,
        exposure=loans.exposure,
        pds=loans.scores.get(config.champion.name),
        before_overrides=_before_overrides(config, table, loans, tally.kept),
        marks={mark: _marked(table, f"{mark}_when", each, tally.kept) for mark, each in conditions.items()},
    )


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


def _check_start(config: Config, loans: Loans) -> None:
    """Newer loans have `mature`. They are reported for their own latest year, so the study's start does not bind."""
    start = config.evaluation.supervisory.start
    if not start or loans.date is None or loans.mature is not None:
        return
    months = loans.date[~np.isnat(loans.date)].astype("M8[M]")
    if (month := np.datetime64(start, "M")) not in months:
        nearest = months[np.abs(months - month).argmin()]
        problem = f"expected a month that has loans, but none is dated in {month}. The nearest is {nearest}."
        raise InputError(problem, (*SUPERVISORY, "start"))
