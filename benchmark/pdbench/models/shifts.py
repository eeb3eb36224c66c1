"""Tell a new file's change of units, or emptied column, from the drift and the segments that any book has."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdbench.config.section import suggest
from pdbench.models.profiles import QUANTILES, InputValues, Profile, lacking, where_due
from pdbench.schema.loans import MISSING_LEVEL, Floats
from pdbench.support.errors import InputError

CHANCE = 1e-9
ENOUGH = 10  # loans, below which a file has no distribution to speak of
ENOUGH_FOR_SHAPE = 100
MOVED = 5  # the least factor on the median in a change of units
OUTSIDE = 0.25  # the least share that it puts outside the usual range
FAR = 30  # the least factor from the median of a single value in other units
FAR_RANGES = 3
FAR_SHARE = 0.1
USUAL_FACTORS = np.array([12, 100, 1000])
QUARTILES = (0.25, 0.5, 0.75)
SAME_SHAPE = 1.3
SMALLEST_PART = 0.2  # of a file that mixes two units
NEARLY_ALL = 0.9
HARDLY_ANY = 0.02
PREVAILING = 0.8  # a value with this share of the study's loans may well fill a segment
VALUES_OF_A_FLAG = 3
VALUES_OF_A_SERIES = 36  # months
VALUES_OF_AN_AMOUNT = 200
CODE = re.compile(r"(-[1-9]|-?9{2,}[6-9]?)\.0")
PLACEHOLDERS = {MISSING_LEVEL, "unknown", "missing", "na", "n/a", "#n/a", "nan", "null", "?", "-", "."}


@dataclass(frozen=True)
class Expected:
    """What a model knows of one of its inputs."""

    profile: Profile
    special: Collection[float] = ()
    levels: Collection[str] = ()

    def shift(self, values: InputValues, others: Mapping[str, InputValues]) -> str | None:
        """Return how new values, one an obligor, differ beyond any drift. `others` are the same loans' columns."""
        profile = self.profile
        blank = lacking(values, self.special)
        due_for = {name: levels for name, levels in profile.due_for.items() if name in others}
        due = where_due(due_for, others, len(values))
        usually_blank = profile.missing_where_due if due_for and due_for == profile.due_for else profile.missing
        if taken_over(int(blank[due].sum()), int(due.sum()), usually_blank):
            what = "blank or a special code" if self.special else "blank"
            return f"is {what} for {blank.mean():.0%} of the loans"
        if isinstance(values, pd.Categorical):
            return self._other_levels(values[~blank])
        nonzero = values[~blank & (values != 0)]
        return self._one_code(values[~blank & due]) or self._other_sign(nonzero) or self._other_units(np.abs(nonzero))

    def _one_code(self, amounts: Floats) -> str | None:
        """A file of one term, or of one month's unemployment rate, holds one value too, but that is no code."""
        if not len(amounts):
            return None
        profile = self.profile
        value = float(np.sort(amounts)[len(amounts) // 2]) + 0.0
        count = int((amounts == value).sum())
        share = profile.common.get(str(value), 0.0)
        usual_share = share / max(1 - profile.missing, 0.01)
        if usual_share >= PREVAILING or (profile.distinct <= VALUES_OF_A_FLAG and share):
            return None
        _, lower, _, _, upper, _ = profile.sizes or [np.nan] * len(QUANTILES)
        imputed = not share and profile.distinct > VALUES_OF_AN_AMOUNT and lower <= abs(value) <= upper
        is_code = value == 0 or CODE.fullmatch(str(value)) or imputed
        if is_code and taken_over(count, len(amounts), usual_share):
            return f"is {value:g} for {count / len(amounts):.0%} of the loans that have it"
        return None

    def _other_sign(self, amounts: Floats) -> str | None:
        """A rate of growth may turn negative in a crisis, but a file then holds only a few values of it."""
        usual = self.profile.negative
        if usual is None or not self.profile.sizes or HARDLY_ANY < usual < 1 - HARDLY_ANY:
            return None
        sign, flipped = (
            ("negative", amounts[amounts < 0]) if usual <= HARDLY_ANY else ("positive", amounts[amounts > 0])
        )
        if len(flipped) < max(ENOUGH, NEARLY_ALL * len(amounts)):
            return None
        distinct = np.unique(flipped)
        counts = self.profile.whole and len(distinct) > 1
        if counts or len(distinct) > VALUES_OF_A_SERIES:
            return f"seems to have changed its sign: it is {sign} for {len(flipped) / len(amounts):.0%} of its amounts"
        return None

    def _other_levels(self, levels: pd.Categorical) -> str | None:
        if not self.levels or not len(levels):
            return None
        filled = max(1 - self.profile.missing, 0.01)
        new = int((~levels.isin(list(self.levels))).sum())
        if new >= NEARLY_ALL * len(levels) and taken_over(new, len(levels), self.profile.rare / filled):
            return f"has a level that the model does not know for {new / len(levels):.0%} of the loans that have one"
        counts = levels.value_counts()
        commonest = str(counts.idxmax())
        count = int(counts.max())
        share = self.profile.common.get(commonest, 0.0) / filled
        if commonest.lower() in PLACEHOLDERS and taken_over(count, len(levels), share):
            return f"is '{commonest}' for {count / len(levels):.0%} of the loans that have a level"
        return None

    def _other_units(self, sizes: Floats) -> str | None:
        if not self.profile.sizes or not len(sizes):
            return None
        low, _, median, _, _, high = self.profile.sizes
        usual = f"the model was fitted on {low:g} to {high:g}, typically {median:g}"
        if len(sizes) >= ENOUGH and self._rescaled(sizes):
            return f"seems to be in other units: it is typically {np.median(sizes):.2g}, but {usual}"
        if share := self._part_rescaled(sizes):
            return f"seems to be in other units for {share:.0%} of the loans: {usual}"
        # The longer a column's tail, the further out an honest loan can be.
        down, up = (max(np.log(FAR), FAR_RANGES * np.log(tail)) for tail in (median / low, high / median))
        distances = np.log(sizes) - np.log(median)
        far = (distances < -down) | (distances > up)
        if far.sum() >= max(FAR_SHARE * len(sizes), min(ENOUGH, len(sizes))):
            return f"seems to be in other units for {far.mean():.0%} of the loans: {usual}"
        return None

    def _rescaled(self, sizes: Floats) -> bool:
        """A segment may have another median, but it stays inside the book's range and has a shape of its own."""
        low, *inner, high = self.profile.sizes
        factors = np.quantile(sizes, QUANTILES[1:-1]) / inner
        grown = factors[1] > 1
        if not grown:
            factors = 1 / factors
        if factors[1] < MOVED:
            return False
        outside = sizes > high if grown else sizes < low
        divided = self.profile.whole and not grown and (sizes % 1 != 0).mean() > 0.5
        same_shape = (np.abs(np.log(factors / USUAL_FACTORS[:, None])) < np.log(SAME_SHAPE)).all(axis=1).any()
        return bool(outside.mean() >= OUTSIDE or divided or (same_shape and len(sizes) >= ENOUGH_FOR_SHAPE))

    def _part_rescaled(self, sizes: Floats) -> float:
        """Return the share of a part of the file that is a copy of the rest at a usual factor, or else 0."""
        low, _, median, _, _, high = self.profile.sizes
        if ((sizes < low) | (sizes > high)).mean() < NEARLY_ALL * SMALLEST_PART:
            return 0.0
        for factor in (*USUAL_FACTORS, *(1 / USUAL_FACTORS)):
            moved = np.abs(np.log(sizes / (median * factor))) < np.abs(np.log(sizes / median))
            part = sizes[moved]
            rest = sizes[~moved]
            if min(len(part), len(rest)) < max(ENOUGH_FOR_SHAPE / 2, SMALLEST_PART * len(sizes)):
                continue
            factors = np.quantile(part, QUARTILES) / np.quantile(rest, QUARTILES)
            if (np.abs(np.log(factors / factor)) < np.log(SAME_SHAPE)).all() and len(np.unique(part)) > ENOUGH:
                return float(moved.mean())
        return 0.0


def find_shifts(expected: Mapping[str, Expected], columns: Mapping[str, InputValues]) -> dict[str, str]:
    """Return, by column, what has evidently changed."""
    return {name: shift for name, each in expected.items() if (shift := each.shift(columns[name], columns))}


def accepted_columns(accept_shift: str | Iterable[str], inputs: Collection[str]) -> tuple[str, ...]:
    """Return the columns whose shift the user calls real, having checked that each is an input."""
    names = tuple(dict.fromkeys([accept_shift] if isinstance(accept_shift, str) else accept_shift))
    for name in names:
        if name not in inputs:
            raise InputError(f"no input is called '{name}'. {suggest(name, inputs)}", place="--accept-shift")
    return names


def refuse_shifts(shifts: Mapping[str, str], accepted: Collection[str]) -> None:
    """Stop on every shift that the user has not accepted."""
    if not (refused := [name for name in shifts if name not in accepted]):
        return
    found = " ".join(f"'{name}' {shifts[name]}." for name in refused)
    options = " ".join(f"--accept-shift {name if name.isidentifier() else repr(name)}" for name in refused)
    raise InputError(
        f"the loans are unlike those that the model was fitted on. {found} Correct the file or, if the loans really "
        f"are so, add `{options}` (`accept_shift={refused}` in Python)."
    )


def taken_over(count: int, loans: int, usual_share: float) -> bool:
    """Return whether one kind of value has driven out the rest, beyond what chance or a segment would do."""
    if usual_share >= 1 or not loans:
        return False
    # The rarer the value was, the less of the rest it need drive out.
    may_be_left = (1 - usual_share) * (0.4 if usual_share <= HARDLY_ANY else 0.2 if usual_share <= 0.2 else 0.01)
    # A segment's loans are more alike than a sample's, so the usual share is taken at its square root.
    by_chance = max(usual_share**0.5, 0.1) ** count
    return loans - count <= may_be_left * loans and by_chance < CHANCE
