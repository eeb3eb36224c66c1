"""Signs that rows are grouped otherwise than the config says. Each would misstate the number of loans or defaults."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config.data import Data
from pdbench.data.outcomes import HIGHEST_UNASKED_RATE
from pdbench.data.parsing.numbers import parse_numbers
from pdbench.data.sources.header import name_key
from pdbench.data.sources.table import Table, distinct
from pdbench.data.stores import FeaturesInMemory
from pdbench.schema.loans import Flags, Floats, Ints, Loans
from pdbench.support.errors import Advice, InputError, Setting

LOANS = r"(loan|obligor|account|borrower|issuer|customer|client|contract)s?|counterpart(y|ies)|firms|companies"
NAMED_AS_COUNT = re.compile(rf"((n|no|nr|num|number|count)( of)? ?({LOANS})|({LOANS})((?<=s)| ?count)|count|cnt)")
FEWEST_SUMMED_ROWS = 3  # fewer may add up to another by chance
FEWEST_PAIRS = 2
FEWEST_SIZES = 4  # of groups. A sample has a weight for each of a few strata
UNPAIRED_SHARE = 0.1  # of the rows of defaults: groups in which every loan defaulted
# Were they counts, some of so many rows with a default would have two.
FEWEST_SINGLE_DEFAULTS = 8
SINGLE_DEFAULTS_SHARE = 0.35
OVERLOOKED = "A weight adds no evidence, so every test would be far too lenient. "


def sql_name(column: str) -> str:
    """Return the name as an expression spells it."""
    return '"' + column.replace('"', '""') + '"'


def check_target_is_no_count(data: Data, table: Table) -> None:
    """Ask where `target` holds numbers of defaults and `weight` the numbers of loans."""
    target = data.target
    if data.count or not data.weight or not target or target.bad or target.good or target.exclude:
        return
    column = table.column(target.column)
    try:
        defaults = parse_numbers(column).values
        weights = parse_numbers(table.column(data.weight)).values
    except InputError:  # which reading the column in its role reports better
        return
    if (defaults > 1).any() and not (defaults > weights).any() and not (weights % 1 > 0).any():
        doubt = f"'{column.name}' seems to count defaults, and '{data.weight}' the loans of each row"
        fix = Advice("If so, write {} in place of `weight`. If not, correct them.", Setting("count", data.weight))
        column.ask(defaults > 1, doubt, ". " + OVERLOOKED + fix)


def check_weight_is_no_count(data: Data, loans: Loans, features: FeaturesInMemory) -> None:
    """Ask where each group has a row of its good loans and a row of its defaults, with their numbers as weights."""
    weights = loans.weight
    if weights is None or data.count or data.id or data.obligor or not data.target or (weights % 1).any():
        return
    sizes = len(np.unique(weights))
    if sizes < FEWEST_SIZES:
        return
    defaulted = loans.defaulted
    columns = chain([loans.date], loans.scores.values(), loans.segments.values(), map(features.get, features.described))
    groups = _paired_groups((each for each in columns if each is not None), defaulted)
    named = NAMED_AS_COUNT.fullmatch(name_key(str(data.weight))) and np.unique(weights[defaulted]).size > 1
    # Where the study leaves out a column that tells the groups apart, they still differ in size.
    many_sizes = sizes > len(loans) / 3 and defaulted.mean() > 0.2
    if named or (groups is not None and (many_sizes or _one_good_row_each(groups, defaulted))):
        labels = _as_flag(data.outcome)
        also = Advice("") if data.target.bad or data.target.good else Advice(", and {}", labels)
        problem = f"'{data.weight}' looks like the number of loans on each row, not a sampling weight. " + OVERLOOKED
        fix = Advice(
            "If a row stands for that many loans, write {} in place of `weight`", Setting("count", data.weight)
        )
        sampled = Advice(". If each row is one sampled loan, add {}.", Setting("id"))
        raise InputError(problem + fix + also + sampled, ("data", "weight"))


def check_not_a_flag(data: Data, table: Table, counts: Ints, defaults: Floats) -> None:
    """Ask about a `target` that may flag whole rows."""
    name = data.outcome
    if _is_flag_of_rows(data, table, counts, defaults):
        problem = f"'{name}' holds only 0 and 1, so a 1 may be one default or mean that all the row's loans defaulted. "
        fix = Advice("If all did, write {}. ", _as_flag(name))
        raise InputError(problem + fix + _if_it_counts_defaults(name), ("data", "target"))


def check_not_survivors(data: Data, counts: Ints, defaults: Floats) -> None:
    """Ask about a `target` that may count the good loans."""
    name = data.outcome
    rate = np.nansum(defaults) / max(counts[~np.isnan(defaults)].sum(), 1)
    if rate > HIGHEST_UNASKED_RATE:
        rest = Setting("derive", f"{{n_defaulted: '{sql_name(str(data.count))} - {sql_name(name)}'}}")
        problem = f"'{name}' counts {rate:.0%} of the loans, which is high for a default rate. "
        fix = Advice("If it counts the good loans, add {} and name that as the `target`. ", rest)
        raise InputError(problem + fix + _if_it_counts_defaults(name), ("data", "target"))


def _if_it_counts_defaults(name: str) -> Advice:
    as_written = Setting("derive", f"{{n_defaulted: '{sql_name(name)}'}}")
    return Advice("If it does count defaults, add {} and name that as the `target`.", as_written)


def _is_flag_of_rows(data: Data, table: Table, counts: Ints, defaults: Floats) -> bool:
    """Return whether 1 seems to mark the rows of defaults."""
    known = ~np.isnan(defaults)
    ones = defaults[known] == 1
    if (defaults > 1).any() or not (counts[known][ones] > 1).any():
        return False
    if ones.sum() >= FEWEST_SINGLE_DEFAULTS and ones.mean() >= SINGLE_DEFAULTS_SHARE:
        return True
    totals = (data.outcome, data.count, data.exposure, data.realised_loss)
    columns = (distinct(table.column(name).decoded().values)[0][known] for name in table.names if name not in totals)
    return come_in_pairs(columns, ones)


def come_in_pairs(columns: Iterable[Any], defaulted: Flags) -> bool:
    """Return whether these columns part the rows into groups of one good row and, at most, one of defaults."""
    groups = _paired_groups(columns, defaulted)
    return groups is not None and _one_good_row_each(groups, defaulted)


def check_no_subtotals(data: Data, table: Table, counts: Ints, defaults: Floats) -> None:
    """Refuse a row that adds up all the others, or one in every period that adds up the others of that period."""
    periodings = [np.zeros(table.rows, int)]
    if data.date:
        periodings.append(distinct(table.column(data.date).decoded().values)[0])
    rows = pd.DataFrame({"loans": counts, "defaults": np.nan_to_num(defaults)})
    for periods in periodings:
        by_period = rows.groupby(periods)
        adds_up = (2 * rows == by_period.transform("sum")).all(axis=1)
        enough = (rows["loans"] > 0).groupby(periods).transform("sum") > FEWEST_SUMMED_ROWS
        totals = adds_up & enough
        if totals[counts > 0].groupby(periods[counts > 0]).any().all() and rows["defaults"].any():
            column = table.column(str(data.count))
            raise InputError(
                f"'{column.name}' holds totals of other rows ({column.examples(totals.to_numpy())}), so every loan "
                "would count twice. Remove those rows, or leave them out with `where`.",
                column.key,
            )


def _as_flag(name: str) -> Setting:
    return Setting("target", f"{{column: {name}, bad: [1], good: [0]}}")


def _paired_groups(columns: Iterable[Any], defaulted: Flags) -> Ints | None:
    """Return a code for rows equal in these columns, if nearly every row of defaults has a good twin of its own."""
    if defaulted.sum() < FEWEST_PAIRS:
        return None
    groups = np.zeros(len(defaulted), np.int64)
    for column in columns:
        codes = pd.factorize(column)[0] + 1
        groups = pd.factorize(groups * (codes.max() + 1) + codes)[0]
        surplus = np.bincount(groups, np.where(defaulted, 1, -1))
        if surplus.clip(0).sum() > UNPAIRED_SHARE * defaulted.sum():
            return None
    return groups


def _one_good_row_each(groups: Ints, defaulted: Flags) -> bool:
    return bool(np.bincount(groups[~defaulted]).max(initial=0) == 1)
