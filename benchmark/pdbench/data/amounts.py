"""Weights, exposures and losses."""

from typing import Any

import numpy as np

from pdbench.config.data import Data
from pdbench.data.exclusions import IN_DEFAULT, NO_WEIGHT, REPAID, Tally
from pdbench.data.panels.carrying import carry_losses
from pdbench.data.panels.snapshots import Snapshots
from pdbench.data.parsing.numbers import read_amounts
from pdbench.data.sources.table import Column, Table
from pdbench.schema.loans import Flags, Floats
from pdbench.support.errors import Advice, InputError, Setting

# Beyond any real book, in any currency, and far from where a product of squares overflows.
LIGHTEST = 1e-15
HEAVIEST = 1e15
LARGEST_AMOUNT = 1e20


def read_weights(column: Column, tally: Tally) -> Floats:
    """A missing weight is refused: leaving the loan out and calling it 1 would both bias every figure."""
    weights = read_amounts(column).values
    valid = np.isfinite(weights) & (weights >= 0)
    column.require(
        valid | ~tally.kept, "hold a finite weight of 0 or more", "Fill them in; a weight of 0 leaves a loan out."
    )
    tally.exclude(NO_WEIGHT, weights == 0)
    usable = (weights >= LIGHTEST) & (weights <= HEAVIEST)
    fix = "A weight is the number of loans that a row stands for. Correct them, or rescale them all."
    column.require(usable | ~tally.kept, f"hold weights from {LIGHTEST:g} to {HEAVIEST:g}", fix)
    return weights


def check_money_has_one_unit(data: Data) -> None:
    if data.realised_loss and not data.exposure:
        raise InputError(
            "needs `exposure`. Without it every loan counts as one unit, and its margin cannot be set against a loss "
            "in money. Add `exposure`, or remove `realised_loss`.",
            ("data", "realised_loss"),
        )


def read_money(
    data: Data, table: Table, tally: Tally, defaulted: Flags, panel: Snapshots | None, histories: Table
) -> dict[str, Any]:
    """Return those of `exposure`, `lgd` and `realised_loss` that the config gives.

    A panel's losses are read from `histories`, since `where` may leave out the row that records one.
    """
    kept = tally.kept
    money = {}
    if data.exposure:
        column = table.column(data.exposure, ("data", "exposure"))
        exposure = _finite(column, kept)
        column.count("missing exposures read as 0", kept & np.isnan(exposure))
        column.count("negative exposures read as 0", kept & (exposure < 0))
        money["exposure"] = np.where(exposure > 0, exposure, 0.0)
    if isinstance(data.lgd, str):
        column = table.column(data.lgd, ("data", "lgd"))
        money["lgd"] = lgd = read_amounts(column).values
        fix = Advice("Fill in blanks, divide percentages by 100, or give one number, as in {}.", Setting("lgd", 0.45))
        column.require(((lgd >= 0) & (lgd <= 1)) | ~kept, "hold a fraction between 0 and 1 for every loan", fix)
    elif data.lgd is not None:
        money["lgd"] = np.broadcast_to(data.lgd, table.rows)
    if data.realised_loss and data.realised_loss in table.names:
        column = (histories if panel else table).column(data.realised_loss, ("data", "realised_loss"))
        loss = _finite(column, kept)
        if not data.exposure:  # in monitoring an earlier study, whose config cannot be changed
            column.count("losses not used, for want of an exposure", kept & defaulted & ~np.isnan(loss))
            return money
        if panel:
            loss = carry_losses(column, panel, loss, kept & defaulted, tally.met(IN_DEFAULT, REPAID))
            _finite_or_refused(column, loss, kept)
        column.count("missing losses on defaults read as 0", kept & defaulted & np.isnan(loss))
        column.count("losses on loans with no default in the horizon read as 0", kept & ~defaulted & (abs(loss) > 0))
        money["realised_loss"] = np.where(defaulted & ~np.isnan(loss), loss, 0.0)
    return money


def _finite(column: Column, kept: Flags) -> Floats:
    values = read_amounts(column).values
    _finite_or_refused(column, values, kept)
    return values


def _finite_or_refused(column: Column, values: Floats, kept: Flags) -> None:
    expected = f"hold finite amounts of at most {LARGEST_AMOUNT:g}"
    column.require(~(abs(values) > LARGEST_AMOUNT) | ~kept, expected, "Correct them, or leave them blank.")
