"""Tell a loan's status on each date from a flag that looks a horizon ahead.

A flag that looks ahead is raised a whole horizon before each default, and on a loan's first row as often as on any.
A status is raised only as the loan defaults, often on its last row, and hardly ever on its first.
"""

import numpy as np

from pdbench.config.data import Data
from pdbench.data.panels.snapshots import NEVER, Snapshots
from pdbench.schema.loans import Flags, Ints
from pdbench.support.errors import Advice, InputError, Setting

FEWEST_SPELLS = 10
FEWEST_EXPECTED = 20  # flags on first rows
# A status lasts, or ends the loan: a clear row follows it less than this times as often as it follows a clear one.
MOST_LAPSES = 0.6
BRIEF_SHARE = 0.5


def check_target_looks_ahead(data: Data, snapshots: Snapshots, flagged: Flags, known: Flags) -> None:
    """Ask about a target that says whether a loan is in default now, which gives the rate of a single period."""
    step = snapshots.rhythm.step
    if not data.target or not step or data.horizon_months < 2 * step:
        return
    # Without loan ids an obligor's rows of one month are one, flagged if any is.
    keys = np.sort(((snapshots.loan * np.int64(NEVER) + snapshots.month) * 2 + flagged)[known])
    keys = keys[np.diff(keys // 2, append=-1) != 0]
    loan, month = np.divmod(keys // 2, NEVER)
    if not (sign := _sign_of_status(loan, month, keys % 2 == 1, step, data.horizon_months)):
        return
    name = data.target.column
    labels = ", ".join("'{}'".format(label.replace("'", "''")) for label in data.target.bad)
    problem = (
        f"'{name}' looks like each loan's status on the row's own date, not a default in the {data.horizon_months} "
        f"months after it: {sign}. As a target it would give the default rate of a single period. "
    )
    fix = Advice(
        "Replace `target` by {}, and add {} for loans that are repaid. If it does look ahead, but less far, set {}.",
        Setting("default_when", f"{name} in ({labels})" if labels else f"{name} = 1"),
        Setting("exit_when"),
        Setting("horizon_months"),
    )
    raise InputError(problem + fix, ("data", "target"))


def _sign_of_status(loan: Ints, month: Ints, flagged: Flags, step: int, horizon: int) -> str | None:
    first = np.diff(loan, prepend=-1) != 0
    last = np.roll(first, -1)
    after_flag = np.roll(flagged, 1) & ~first
    before_flag = np.roll(flagged, -1) & ~last
    onsets = np.flatnonzero(flagged & ~after_flag & ~first)
    before_clear = ~before_flag & ~last
    if len(onsets) < FEWEST_SPELLS or before_clear[flagged].mean() >= MOST_LAPSES * before_clear[~flagged].mean():
        return None
    ends = np.flatnonzero(flagged & ~before_flag)
    ends = ends[np.searchsorted(ends, onsets)]
    # The longest that each spell can have lasted, since snapshots may be missing on either side.
    months = np.where(last[ends], month[ends], np.roll(month, -1)[ends] - step) - month[onsets - 1]
    over = month[ends] < month.max()
    brief = np.count_nonzero(over & ((months < horizon / 2) | (months == step)))
    if brief >= max(FEWEST_SPELLS, BRIEF_SHARE * np.count_nonzero(over)):
        return f"{brief:,} of {np.count_nonzero(over):,} runs of flagged rows are far shorter than that"
    if np.mean(months == horizon) > BRIEF_SHARE:
        return None
    periods = horizon / step
    hazard = len(onsets) / np.count_nonzero(~flagged & ~last)
    # Loans already in default may be on the books when the data starts, so those that enter later say more.
    for entrants in (first & (month > month.min()), first):
        expected = np.count_nonzero(entrants) * (1 - (1 - hazard) ** periods)
        if expected >= FEWEST_EXPECTED:
            found = np.count_nonzero(entrants & flagged)
            sign = f"{found:,} loans are flagged on their first row, where about {expected:,.0f} would be"
            return sign if found < 0.75 * expected / np.sqrt(periods) else None
    return None
