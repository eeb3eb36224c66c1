"""Recognise a panel of snapshots with no outcome yet, and ask what counts as a default and as an exit."""

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from pdbench.data.grouping_signs import sql_name
from pdbench.data.parsing.dates import read_dates
from pdbench.schema.loans import Flags, Floats, Ints, Loans
from pdbench.study.draft import guessing, questions
from pdbench.study.draft.guessing import ColumnGuess
from pdbench.support.errors import InputError

# Each is matched against whole words of a column's name.
ARREARS = r"dpd|mpd|mia|past ?due|overdue|arrears?|delinq\w*|dlq\w*|days late|bucket"
STATUS = r"status|state|stage"
OF_BORROWER = r"marital|employ\w*|residen\w*|hous\w+|home|occupan\w*|verif\w*|property|addr\w*"
EXIT = r"pre ?pa(id|y|yment)|re ?paid|pa(id|y) ?(off|out|in full)|fully paid|pif|closed?|closure|exit(ed)?"
EXIT += r"|settled|redeemed|redemption|matured|terminat\w+|zero bal\w*"
FORWARD = r"target|next|within|fwd|forward|future|ahead|lead|label|y"
LATER = rf"{EXIT}|next|fwd|forward|future|ahead|lead|final|ever|eventual\w*|ultimate|lifetime|outcome|loss(es)?|lgd"
LATER += r"|recover\w*|cured?|foreclos\w*|reposs\w*|liquidat\w*|workout"
IN_DEFAULT = re.compile(rf"\b({questions.DEFAULT}|npl|non.?performing|foreclos\w*|reo|loss|d)\b|^90\b|^120\b")
NOT_A_STATE_OF_DEFAULT = re.compile(r"\b(no[nt]? ?default|cured)")

STEPS = (1, 3, 6, 12)  # months between snapshots
REGULAR_SHARE = 0.7  # of the steps from one snapshot to the next
MOST_TWINS = 0.01  # the share of rows that may repeat a loan and a month
ROWS_EACH = 2
FEWEST_LOANS = 20  # for a column to be taken for the loan whatever it is called
CANDIDATES = 8
SOUND_SHARE = 0.3  # of the rows that a forward-looking flag marks, at least this share is not in arrears yet
FEWEST_MARKED = 10
NEARLY_ALL = 0.9
SHOWN_LABELS = 12

USED = "it tells the loan's status; add it only if its value on a row was known on that row's date"
KNOWN_LATER = "it seems to be known only after the row's date"


@dataclass
class Snapshots:
    """A table in which each loan has a row on each of some regular dates."""

    loan: ColumnGuess
    date: ColumnGuess

    @cached_property
    def _months(self) -> Floats:
        """Return each row's month or, where periods are only numbered, its number. NaN for none."""
        if self.date.kind == "number":
            return self.date.values
        return (self.date.values.astype("M8[M]") - np.datetime64("1970-01")) / np.timedelta64(1, "M")

    @cached_property
    def successive(self) -> tuple[Ints, Ints]:
        """Return each row that has a next one of its loan, and that next one."""
        order = np.lexsort([self._months, self.loan.codes])
        order = order[(self.loan.codes[order] >= 0) & ~np.isnan(self._months[order])]
        same = self.loan.codes[order[1:]] == self.loan.codes[order[:-1]]
        return order[:-1][same], order[1:][same]

    def is_regular(self) -> bool:
        earlier, later = self.successive
        steps = self._months[later] - self._months[earlier]
        if not len(steps) or np.mean(steps == 0) > MOST_TWINS:
            return False
        return any(np.mean(steps == step) >= REGULAR_SHARE for step in STEPS)

    def changes(self, guess: ColumnGuess) -> bool:
        earlier, later = self.successive
        return bool((guess.codes[earlier] != guess.codes[later]).any())

    def states(self, columns: Collection[ColumnGuess]) -> list[ColumnGuess]:
        """Return the columns of a loan's status or arrears on each date."""
        return [each for each in columns if _named_as_state(each) and not each.is_date() and self.changes(each)]

    def may_be_state(self, flag: ColumnGuess, states: Collection[ColumnGuess]) -> bool:
        """Return whether a flag of default may describe its own date, rather than the months that follow."""
        if flag.named(FORWARD) or questions.horizon_in_name(flag):
            return False
        marked = _unusual(flag)
        others = [each for each in states if each is not flag]
        if any(np.mean(~_unusual(each)[marked]) < SOUND_SHARE for each in others):
            return True
        earlier, later = self.successive
        follows = marked[later][marked[earlier]]
        if not len(follows):  # it marks only the last rows of loans
            return True
        return flag in states or (not others and follows.mean() > 0.5)

    def known_later(self, guess: ColumnGuess) -> bool:
        """Return whether its name says so, or it tells how long the loan will stay in the table."""
        if guess.named(LATER) and not guess.named(questions.EARLIER):
            return True
        if guess.kind != "number" or len(guess.counts) <= 2:
            return False
        step = len(guess.values) // guessing.SAMPLED + 1
        ranks = self._stay.iloc[::step].assign(own=guess.values[::step]).dropna().rank()
        return bool((ranks.corr()["own"].drop("own").abs() > 0.98).any())

    @cached_property
    def _stay(self) -> pd.DataFrame:
        months = pd.Series(self._months)
        by_loan = months.groupby(self.loan.codes)
        last = by_loan.transform("max")
        return pd.DataFrame({"left": last - months, "in_all": last - by_loan.transform("min")})

    def marks_later_defaults(self, guess: ColumnGuess, loans: Loans) -> bool:
        """Return whether it is the same on all of a loan's rows, and unusual only for loans that default some day."""
        if self.changes(guess):
            return False
        rows = pd.DataFrame({"defaulted": loans.defaulted, "marked": _unusual(guess)[loans.row]})
        each_loan = rows.groupby(self.loan.codes[loans.row]).any()
        of_marked = each_loan["defaulted"][each_loan["marked"]]
        return bool(len(of_marked) >= FEWEST_MARKED and of_marked.mean() > NEARLY_ALL > each_loan["defaulted"].mean())


def find_snapshots(columns: Collection[ColumnGuess], date: ColumnGuess | None) -> Snapshots | None:
    """Return the loan and the date of a panel, if the table is one. A given `date` is the only one tried."""
    dates = [date] if date else [each for each in columns if each.is_date() and each.filled > NEARLY_ALL]
    dates.sort(key=lambda each: not each.is_named_loan_date())
    for key in _likely_loans(columns):
        for period in dates[:CANDIDATES]:
            if period.kind != "date" and period.may_be_loan_date() and key.comes_once_in_each(period):
                period.values = read_dates(period.column)  # which asks, if they can be read in two ways
            if period.kind == "date" and (found := Snapshots(key, period)).is_regular():
                return found
    return None


def refuse_undated_snapshots(columns: Collection[ColumnGuess], target: ColumnGuess | None) -> None:
    """Stop at a panel with no outcome whose periods are only numbered, since a horizon is counted in months."""
    clocks = [each for each in columns if each.kind == "number" and each.named(guessing.CLOCK) and each.is_discrete()]
    for key, clock in product(_likely_loans(columns), clocks[:CANDIDATES]):
        panel = Snapshots(key, clock)
        if key is not clock and panel.is_regular() and _telling_columns(panel, columns, target):
            raise InputError(
                f"the rows are snapshots of each '{key.name}' by '{clock.name}', and a status describes only its own "
                "period. To build the outcome (`default_when`), each row needs a date. Add a column of them, and name "
                'it with --date. If a column already flags a default in the months ahead, add --date "" and --target.'
            )


def _telling_columns(
    panel: Snapshots, columns: Collection[ColumnGuess], target: ColumnGuess | None
) -> list[ColumnGuess]:
    """Return the columns that an outcome may be built from, unless some column already looks ahead."""
    states = panel.states(columns)
    flags = [each for each in columns if _is_default_flag(each)]
    unsure = [each for each in flags if panel.may_be_state(each, states)]
    looks_ahead = len(unsure) < len(flags) or any(map(questions.is_default_date, columns))
    is_given = target not in states if target else looks_ahead
    return [] if is_given else [*states, *(each for each in unsure if each not in states)]


def ask_unless_outcome_is_given(panel: Snapshots, columns: Collection[ColumnGuess], target: ColumnGuess | None) -> None:
    """Stop where no column looks ahead, so that the outcome must be built from the snapshots."""
    telling = _telling_columns(panel, columns, target)
    if not telling:
        return
    held = "; ".join(map(_contents, telling[:CANDIDATES]))
    offered = [condition for each in telling for condition in _default_conditions(each)]
    question = (
        f"the rows are snapshots of each '{panel.loan.name}' by '{panel.date.name}', so the outcome is built from the "
        f"rows that follow. Which rows are in default (`default_when`)? {held}. Give a SQL condition, such as "
        f"{_options('default-when', offered)}"
    )
    if exits := _exit_question(columns, panel.states(columns)):
        question += f". And {exits}"
    raise InputError(question + ". If a column already flags a default in the months ahead, name it with --target.")


def exit_keys(panel: Snapshots, columns: Collection[ColumnGuess], given: str | None) -> dict[str, str]:
    """Return `exit_when`, or `exit_date` for a column of dates. Ask if neither is given and some column may tell."""
    if given is None and (question := _exit_question(columns, panel.states(columns))):
        raise InputError(question)
    if not given:
        return {}
    is_date = any(each.name == given and each.is_date() for each in columns)
    return {"exit_date" if is_date else "exit_when": given}


def is_named_in(condition: str, guess: ColumnGuess) -> bool:
    outside_texts = re.sub(r"'[^']*'", "", condition)
    return re.search(rf"(?<!\w){re.escape(guess.name)}(?!\w)", outside_texts, re.IGNORECASE) is not None


def _likely_loans(columns: Collection[ColumnGuess]) -> list[ColumnGuess]:
    keys = [each for each in columns if _may_name_loans(each)]
    keys.sort(key=lambda each: (not each.named(guessing.ID), each.named(guessing.OBLIGOR), -len(each.counts)))
    return keys[:CANDIDATES]


def _may_name_loans(guess: ColumnGuess) -> bool:
    values = len(guess.counts)
    if not guess.is_discrete() or guess.is_date() or guess.column.table.rows < ROWS_EACH * values:
        return False
    return values > FEWEST_LOANS or (values > 1 and guess.named(guessing.ID))


def _named_as_state(guess: ColumnGuess) -> bool:
    if guess.named(f"{OF_BORROWER}|{FORWARD}|{questions.EARLIER}") or questions.horizon_in_name(guess):
        return False
    return guess.named(ARREARS) or (guess.named(STATUS) and len(guess.counts) <= questions.MOST_LABELS)


def _is_default_flag(guess: ColumnGuess) -> bool:
    others = f"{questions.NEUTRAL}|{FORWARD}|time|event|current|now"
    return len(guess.counts) == 2 and guess.spelt_with(f"{questions.DEFAULT}|target", others)


def _unusual(guess: ColumnGuess) -> Flags:
    """Return the rows that do not hold the commonest value, which may be a blank."""
    return guess.codes + 1 != np.bincount(guess.codes + 1).argmax()


def _contents(guess: ColumnGuess) -> str:
    if guess.kind == "number" and len(guess.counts) > SHOWN_LABELS:
        return f"'{guess.name}' runs from {guess.counts.index.min():g} to {guess.counts.index.max():g}"
    shown = (f"{_literal(value)} ({rows:,} rows)" for value, rows in guess.counts.head(SHOWN_LABELS).items())
    return f"'{guess.name}' holds {', '.join(shown)}"


def _default_conditions(guess: ColumnGuess) -> Iterator[str]:
    if guess.kind == "number" and guess.named(ARREARS) and len(guess.counts) > 2:
        in_days = guess.counts.index.max() >= 90 or guess.named("dpd|days")
        yield f"{_spelt(guess)} >= {90 if in_days else 3}"
        return
    texts = {value: str(value).lower().replace("_", " ") for value in guess.counts.index}
    named = [value for value, text in texts.items() if IN_DEFAULT.search(text)]
    named = [value for value in named if not NOT_A_STATE_OF_DEFAULT.search(texts[value])]
    yield _is_among(guess, named or list(guess.counts.index[-1:]))


def _exit_question(columns: Collection[ColumnGuess], states: Collection[ColumnGuess]) -> str | None:
    offered = []
    for guess in columns:
        if guess.named(EXIT) and guess.is_date():
            offered.append(guess.name)
        elif guess.named(EXIT) and len(guess.counts) == 2 and not guess.named("penalty|fee"):
            offered.append(_is_among(guess, list(guess.counts.index[-1:])))
        elif guess in states and guess.kind == "category":
            labels = guess.counts.index
            if repaid := [
                each for each in labels if re.search(rf"\b({EXIT}|paid|p)\b", each.lower().replace("_", " "))
            ]:
                offered.append(_is_among(guess, repaid))
    if not offered and all(each.named(ARREARS) for each in states):
        return None
    how = f"Add {_options('exit-when', offered)}" if offered else "Give a SQL condition with --exit-when"
    return (
        "which rows mark a loan as repaid (`exit_when`, or `exit_date` for a column of dates)? A loan that vanishes "
        f'unmarked is left out, which raises the default rate. {how}. For none: --exit-when ""'
    )


def _is_among(guess: ColumnGuess, values: list[object]) -> str:
    listed = ", ".join(map(_literal, values))
    return f"{_spelt(guess)} = {listed}" if len(values) == 1 else f"{_spelt(guess)} IN ({listed})"


def _spelt(guess: ColumnGuess) -> str:
    """Quote any name that may be a word of SQL's own, as `default` is."""
    plain = re.fullmatch(r"[a-z]\w*_\w+|dpd|status", guess.name, re.ASCII | re.IGNORECASE)
    return guess.name if plain else sql_name(guess.name)


def _literal(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else "'" + str(value).replace("'", "''") + "'"


def _options(option: str, values: list[str]) -> str:
    """Spell them for a shell, in double quotes where that spares a condition's own single ones."""
    quoted = (f'"{each}"' if "'" in each and not re.search(r'["$`\\!]', each) else shlex.quote(each) for each in values)
    return " or ".join(f"--{option} {each}" for each in quoted)
