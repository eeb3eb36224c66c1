"""Recognise rows that are groups of loans, and ask which columns count the loans and their defaults."""

import math
import shlex
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pdbench.data.grouping_signs import LOANS, NAMED_AS_COUNT, come_in_pairs, sql_name
from pdbench.study.draft import questions
from pdbench.study.draft.guessing import WEIGHT, ColumnGuess
from pdbench.support.errors import InputError

COUNTING = rf"n|no|nr|num|number|count|cnt|freq|frequency|total|size|{LOANS}"
FILLERS = r"of|at|start|initial|rated|observed|actual|in|cohort|pool"
DEFAULTS = rf"{questions.DEFAULT}|bads|n?defs?|ndefaults"
GOODS = r"goods?|surviv\w*|no[nt]? ?default\w*"
OUTCOME_OF_GROUP = rf"{GOODS}|bads|performing|withdrawn|loss(es)?|recover\w*|odr|dr|observed|actual"
RATE_ROUNDING = 0.2  # of a default, by which a rate written with few digits may miss
FEWEST_GROUPED_LOANS = 10  # on the median row, where nothing else tells a count of defaults from a flag


def ask_if_grouped(columns: Collection[ColumnGuess], target: ColumnGuess | None, answers: questions.Answers) -> None:
    """Stop where the rows seem to be groups, since reading each as one loan would misstate everything."""
    whole = [each for each in columns if _holds_counts(each)]
    sizes = [each for each in whole if _named_as_size(each) and each is not target]
    for size in [*sizes, *(each for each in whole if each.named(WEIGHT))]:
        if flag := _flag_of_pairs(columns, size, target):
            raise InputError(
                f"the rows seem to be groups, with one row for each value of '{flag.name}'. Does '{size.name}' hold "
                f'their numbers of loans (`count`)? If so, add {_answer(size, flag)}. If not, add --count ""'
            )
    if answers["bad"] or answers["good"]:
        return
    counted = [each for each in whole if each.spelt_with(DEFAULTS, f"{COUNTING}|{FILLERS}|{questions.NEUTRAL}")]
    counted = counted or [each for each in columns if _is_rate(each) and any(_unit_of_rate(n, each) for n in sizes)]
    flags = [each for each in counted if not _is_many(each)]
    is_table = any(_is_table_of_groups(columns, size, flag) for size in sizes for flag in flags)
    if target:
        counted = [target] if target in counted or (sizes and target in whole and _is_many(target)) else []
    elif not is_table and any(
        questions.says_outcome(each, answers) and not _is_tally(each, counted) for each in columns
    ):
        return  # a loan's own outcome, beside which the counts describe its borrower
    pairs = [
        (size, defaults)
        for defaults in counted
        for size in sizes or whole
        if size not in counted and (is_table or _may_count(size, defaults, named=bool(sizes)))
    ]
    if pairs:
        offered = " or ".join(_answer(size, defaults, flag=False) for size, defaults in pairs[:5])
        if pairs[0][0].named(GOODS):
            offered += ", and the draft adds the defaults to the good loans"
        raise InputError(
            "the rows seem to be groups of loans. Which column holds each row's number of loans (`count`), and which "
            f'their defaults (`target`)? Add {offered}. If each row is one loan, add --count ""'
        )


def outcome_keys(count: ColumnGuess, outcome: ColumnGuess, answers: questions.Answers) -> dict[str, Any]:
    """Return `count` and `target`. Numbers count defaults, unless labels are given for them."""
    if outcome.kind != "number" or any(answers.values()):
        return {"count": count.name} | questions.outcome_keys(outcome, answers, dated=False)
    keys = {"count": count.name, "target": outcome.name} | questions.horizon_in_name(outcome)
    loans = sql_name(count.name)
    defaults = sql_name(outcome.name)
    if count.named(GOODS):
        return {"derive": {"all_loans": f"{loans} + {defaults}"}} | keys | {"count": "all_loans"}
    if unit := _unit_of_rate(count, outcome):
        product = f"round({defaults} * {loans}{'' if unit == 1 else f' / {unit}'})"
        return {"derive": {"defaulted_loans": product}} | keys | {"target": "defaulted_loans"}
    return keys


def _unit_of_rate(count: ColumnGuess, rate: ColumnGuess) -> int | None:
    """Return 1 for fractions and 100 for percentages, if they give whole numbers of defaults."""
    if rate.is_discrete() or count.kind != "number" or not rate.within(0, 100):
        return None
    # Whole defaults in hundredths are whole in units too, so percentages are tried first.
    for unit in (100, 1) if rate.within(0, 1) else (100,):
        defaults = count.values * rate.values / unit
        rounded = defaults.round()
        if not (abs(defaults - rounded) > RATE_ROUNDING).any() and (rounded[rate.values > 0] != 0).all():
            return unit
    return None


def tells_outcome(guess: ColumnGuess, count: ColumnGuess, outcome: ColumnGuess) -> bool:
    """Return whether the column is another way to give a group's defaults, such as their rate or its survivors."""
    if guess.kind != "number":
        return False
    if guess.named(OUTCOME_OF_GROUP):
        return True
    if outcome.kind != "number" or count.kind != "number":
        return False
    rate = outcome.values / np.fmax(count.values, 1)
    alike = (count.values - outcome.values, rate, 100 * rate)
    return any(np.allclose(guess.values, each, rtol=0, atol=0.01 * np.nanmax(rate), equal_nan=True) for each in alike)


def _holds_counts(guess: ColumnGuess) -> bool:
    return guess.within(0, np.inf) and guess.is_discrete() and not guess.named("year|month|id|date")


def _named_as_size(guess: ColumnGuess) -> bool:
    return bool(NAMED_AS_COUNT.fullmatch(guess.words)) or guess.spelt_with(COUNTING, FILLERS)


def _is_rate(guess: ColumnGuess) -> bool:
    return guess.named(f"({DEFAULTS}) (rate|pct|percent\\w*|freq\\w*)|odr|dr") and not guess.is_pd()


def _is_many(guess: ColumnGuess) -> bool:
    return not guess.within(0, 1)


def _is_plural(guess: ColumnGuess) -> bool:
    return guess.named(f"defaults|bads|{COUNTING}")


def _is_tally(guess: ColumnGuess, counted: Collection[ColumnGuess]) -> bool:
    return guess in counted and (_is_many(guess) or _is_plural(guess))


def _may_count(size: ColumnGuess, defaults: ColumnGuess, *, named: bool) -> bool:
    if not defaults.is_discrete():
        return _unit_of_rate(size, defaults) is not None
    if size.named(GOODS):
        return _is_many(defaults)
    if (defaults.values > size.values).any():
        return False
    if named and _is_many(defaults):
        return True
    large = np.nanmedian(size.values) >= FEWEST_GROUPED_LOANS
    return bool(large and _is_plural(defaults) and (named or _is_many(defaults)))


def _is_table_of_groups(columns: Collection[ColumnGuess], size: ColumnGuess, defaults: ColumnGuess) -> bool:
    """Return whether the other columns span a grid with one row in most of its cells, as grades and years do."""
    axes = [each for each in columns if each not in (size, defaults) and each.is_discrete() and each.repeats()]
    cells = math.prod(len(each.counts) for each in axes)
    rows = len(size.values)
    if not rows <= cells <= 2 * rows or np.nanmedian(size.values) < FEWEST_GROUPED_LOANS:
        return False
    return not pd.DataFrame({each.name: each.codes for each in axes}).duplicated().any()


def _flag_of_pairs(
    columns: Collection[ColumnGuess], size: ColumnGuess, target: ColumnGuess | None
) -> ColumnGuess | None:
    """Return the outcome, if each group has a row for either of its values."""
    if not _is_many(size):
        return None
    for flag in [target] if target else (each for each in columns if each.named(questions.OUTCOME)):
        if flag is not size and len(flag.counts) == 2:
            rarer = flag.codes == np.argmin(np.bincount(flag.codes.clip(0), np.nan_to_num(size.values)))
            if come_in_pairs((each.codes for each in columns if each is not size and each is not flag), rarer):
                return flag
    return None


def _answer(size: ColumnGuess, outcome: ColumnGuess, *, flag: bool = True) -> str:
    options = f"--count {shlex.quote(size.name)} --target {shlex.quote(outcome.name)}"
    return f"{options} --bad 1 --good 0" if flag and outcome.within(0, 1) else options
