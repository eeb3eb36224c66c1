"""How long newer loans have been observed, and what can be said of those that are not mature yet."""

import datetime
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pdbench.analyses.diagnosis import diagnose_one
from pdbench.analyses.slicing.slices import sample_of
from pdbench.config import Config
from pdbench.config.data import Data
from pdbench.data.amounts import read_weights
from pdbench.data.derivation import apply_where, read_derived, tally_of
from pdbench.data.groups import expand_groups
from pdbench.data.maturity import Ages, look_final, sign_of_immaturity
from pdbench.data.outcomes import latest_day, read_days, read_outcomes
from pdbench.data.panels.reading import end_of_data
from pdbench.data.panels.snapshots import Owners, Snapshots
from pdbench.data.parsing.dates import read_dates
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.table import Table
from pdbench.schema.findings import BEND, OBSERVED_UNTIL, SHIFT, Finding
from pdbench.schema.loans import Loans
from pdbench.schema.predictions import Predictions
from pdbench.support.errors import InputError, Key


def observed_until(
    config: Config, source: Path | pd.DataFrame, given: datetime.date | None
) -> tuple[datetime.date | None, list[Finding]]:
    """Without a date, take the latest day that the data or the study proves: any later one is a guess."""
    data = config.data
    if given and not data.date:
        raise InputError("the study has no `data.date`, so no loan's age is known. Remove it.", ("observed_until",))
    if given or not data.date:
        return given, []
    roles = ("date", "default_date", "weight", "obligor", "id", "count")
    keys: dict[str, Key] = {name: ("data", role) for role in roles if (name := getattr(data, role))}
    if data.target:
        keys[data.outcome] = ("data", "target")
    table = read_derived(lambda wanted: read_table(source, wanted, data), Wanted(keys, [data.outcome]), data, {})
    if data.default_when:  # a default is seen only in a snapshot, so nothing is assumed
        return _end_of_panel(data, table, data.date)
    table = expand_groups(data, apply_where(data, table), newer=True)
    until = max(filter(None, [latest_day(*read_days(data, table)), data.observed_until]), default=None)
    if data.target and not data.observed_until and _look_final(data.changed(observed_until=until), table):
        message = (
            "`--observed-until` is not given. Outcomes are taken as final, as in the study, since the youngest loans "
            "have defaulted about as often as the others. If some are still running, give that date."
        )
        return None, [Finding(OBSERVED_UNTIL, message, data.date)]
    message = (
        f"`--observed-until` is not given, so defaults are taken to be recorded up to {until}, the latest day that the "
        f"data or the study shows. If they were recorded for longer, give that date and more cohorts will be judged."
    )
    return until, [Finding(OBSERVED_UNTIL, message, data.date)]


def _end_of_panel(data: Data, table: Table, date: str) -> tuple[datetime.date | None, list[Finding]]:
    snapshots = Snapshots.of(read_dates(table.column(date)), Owners.read(data, table))
    return end_of_data(snapshots, date)


def _look_final(data: Data, table: Table) -> bool:
    tally = tally_of(table)
    owners = Owners.read(data, table)
    loans, _, _ = read_outcomes(data, table, owners, tally, keep_immature=True)
    weights = read_weights(table.column(data.weight), tally) if data.weight else None
    obligors = owners.ids if owners.obligors is None else owners.obligors
    loans = replace(loans, weight=weights, obligor=obligors).take(tally.kept)
    # A loan with no outcome counts as not defaulted, so that early defaults alone cannot look like a full rate.
    return look_final(Ages.of(loans, np.ones(len(loans), bool), data.horizon_months))


def doubt_given_date(mature: Loans, config: Config) -> list[Finding]:
    """Return a finding if loans that `--observed-until` calls mature do not look it."""
    if mature.date is None or not len(mature) or config.data.default_when:
        return []
    sign = sign_of_immaturity(Ages.of(mature, np.ones(len(mature), bool), config.data.horizon_months))
    if not sign:
        return []
    until = config.data.observed_until
    message = f"The latest loans look immature, though `--observed-until` is {until}: {sign}. Check that date."
    return [Finding(OBSERVED_UNTIL, message, config.data.date)]


def early_warning(every: Predictions, config: Config) -> list[Finding]:
    """Defaults only accumulate, so immature loans that have already reached the champion's PDs are evidence."""
    assert every.loans.mature is not None
    rows = np.flatnonzero(~every.loans.mature)
    champion = every.champion
    if champion in every.ranks or not len(rows):
        return []
    sample = sample_of(every.loans, rows)
    drift, judged = diagnose_one(every.scores[champion][rows], sample, config)
    so_far = f"{sample.default_rate:.2%} of the immature loans have defaulted so far"
    level = f"{so_far}, against a mean PD from {champion} of {drift.mean_pd[0]:.2%} for the whole horizon"
    # Risky loans default sooner, so short observation can steepen the slope. Only a flatter one is a warning.
    if judged.bent[0] and drift.slope[0] < 1 and drift.shift[0] > -config.evaluation.cohorts.shift_tolerance:
        message = f"Early warning: {level}, and the calibration slope is {drift.slope[0]:.2f}. Investigate the model."
        return [Finding(BEND, message, model=champion)]
    if judged.shifted[0] and drift.shift[0] > 0:
        message = f"Early warning: {level}. The gap can only grow. Refit the calibration map once they mature."
        return [Finding(SHIFT, message, model=champion)]
    return []
