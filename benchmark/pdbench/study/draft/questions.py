"""Settle a draft's outcome and date. Where two readings fit, ask, and name the option that answers."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.config.section import suggest
from pdbench.data.outcomes import HIGHEST_UNASKED_RATE
from pdbench.data.parsing.dates import read_dates
from pdbench.data.parsing.levels import blank_keys, label_key, read_levels
from pdbench.schema.loans import Loans
from pdbench.study.draft.guessing import DATE, ColumnGuess
from pdbench.support.errors import InputError

Answers = Mapping[str, Sequence[str]]
"""The labels given as `bad`, `good` and `exclude`."""

# Words of a column's name. One that is not among them, such as `not` or `prior`, may change the meaning.
DEFAULT = r"default(ed|er|s)?|bad|dflt|charged? ?off|chg ?off|writ(e|ten) ?off"
OUTCOME = rf"{DEFAULT}|target|outcome|status|label|y|class|performance|risk|result|good"
MONTHS = r"m|mo|mths?|months?|mob"
YEARS = r"y|yrs?|years?"
NEUTRAL = rf"is|has|flag|flg|ind|indicator|yn|loan|credit|payment|next|within|in|final|\d+|{MONTHS}|{YEARS}"
DECISION = r"reject\w*|declin\w*|denied|approv\w*|accept\w*|granted|funded|booked|decision"
EARLIER = r"prior|prev\w*|past(?! due)|hist\w*|on file|bureau|cb"
REVERSED = r"good\w*|\w*paid|no[nt]?\w*|never|perform\w*|surviv\w*|approv\w*|accept\w*|ok"

PLAIN_LABELS = {
    "bad": re.compile(rf"({DEFAULT})( loan)?"),
    "good": re.compile(r"fully paid|paid (in full|off)|(re)?paid|pif|good( loan)?|no[nt]? ?default(ed|er)?|performing"),
}
FLAGS = ({"0", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"})  # each sorts with its "no" first
NEVER_MADE = re.compile(r"reject|declin|denied|refused|cancel|withdrawn|not taken up")
UNFINISHED = re.compile(rf"{NEVER_MADE.pattern}|current|running|active|open|pending|late|due|arrear|delinq")
FEWEST_EXPECTED_DEFAULTS = 7  # so many that having none is no chance
MOST_LABELS = 30
MOST_CODES = 10
MOST_DECISIONS = 3  # approve, refer and decline
HIGHEST_UNNAMED_RATE = 0.25  # of loans that a flag may mark and be read as default, if its name does not say so


class Label(NamedTuple):
    written: str
    rows: int


Labels = Mapping[str, Label]
"""By `label_key`."""


def choose_date(columns: Collection[ColumnGuess]) -> ColumnGuess | None:
    """Return the one column that can be each loan's date, if there is any."""
    dates = [each for each in columns if each.may_be_loan_date()]
    named = [each for each in dates if each.is_named_loan_date()]
    if not dates:
        return None
    if named:
        finest = max(named, key=lambda each: len(each.counts))
        if all(each is finest or _is_period_of(each, finest) for each in named):
            return finest
    options = _options("date", (each.name for each in named or dates))
    raise InputError(f'which column is the date from which each outcome is counted? Add {options}. For none: --date ""')


def _is_period_of(period: ColumnGuess, date: ColumnGuess) -> bool:
    if period.kind != "date" or date.kind != "date":
        return False
    if len(period.counts) == len(date.counts):
        return np.array_equal(period.values, date.values)
    days = (date.values - period.values) / np.timedelta64(1, "D")
    return np.nanmax(abs(days)) < 366 and (pd.Series(period.values).groupby(date.values).nunique() <= 1).all()


def choose_outcome(columns: Collection[ColumnGuess], answers: Answers) -> ColumnGuess:
    """Return the one column whose name says that it is the outcome."""
    rivals = [each for each in columns if _may_be_outcome(each, answers)]
    rivals.sort(key=lambda each: not each.spelt_with(DEFAULT, NEUTRAL))
    if rivals and all(np.array_equal(each.codes, rivals[0].codes) for each in rivals):
        if says_outcome(rivals[0], answers):
            return rivals[0]
    elif not rivals:
        rivals = [each for each in columns if is_default_date(each)]
        if len(rivals) == 1:
            return rivals[0]
    rivals = rivals or [each for each in columns if each.named(f"{OUTCOME}|dlq\\w*") and len(each.counts) > 1]
    offered = f"It may be {_options('target', (each.name for each in rivals))}." if rivals else ""
    offered = offered or suggest("", (each.name for each in columns))
    raise InputError(f"which column says that a loan defaulted? Name it with --target. {offered}")


def is_other_outcome(guess: ColumnGuess) -> bool:
    """Return whether a column that was not chosen as the outcome still seems to tell it."""
    if guess.named(f"{DEFAULT}|pay ?off|prepa(id|y|yment)") and not guess.named(EARLIER):
        return True
    labels = _labels(guess) if guess.spelt_with(OUTCOME, NEUTRAL) else {}
    return _is_flag(labels) or any(map(_plain_meaning, labels))


def outcome_keys(outcome: ColumnGuess, answers: Answers, *, dated: bool) -> dict[str, Any]:
    """Return the config's `target` or `default_date`, and the horizon if the name gives it."""
    if outcome.is_date() and not answers["bad"]:
        read_dates(outcome.column)
        if not dated:
            raise InputError(f"'{outcome.name}' holds default dates, so each loan needs its own. Name it with --date.")
        return {"default_date": outcome.name}
    return {"target": _target(outcome, answers)} | horizon_in_name(outcome)


def horizon_in_name(outcome: ColumnGuess) -> dict[str, int]:
    horizon = _horizon_months(outcome.words)
    return {"horizon_months": horizon} if horizon else {}


def _horizon_months(words: str) -> int | None:
    if match := re.search(rf"\b([1-9]\d?) ({MONTHS})\b", words):
        return int(match[1])
    if match := re.search(rf"\b([1-9]\d?) ({YEARS})\b", words):
        return 12 * int(match[1])
    # Days past due are counted in thirties, so in `bad24` the number is of months.
    match = re.search(rf"\b(?:{DEFAULT}) (?P<months>12|18|24|36|48)$", words)
    return int(match["months"]) if match else None


def refuse_loans_never_made(columns: Collection[ColumnGuess], loans: Loans) -> None:
    """Stop where another column shows that rejected applications are being counted as good loans."""
    for guess in columns:
        for level in _may_mean_never_made(guess):
            defaulted = loans.defaulted[(guess.values == level)[loans.row]]
            if not defaulted.any() and len(defaulted) * loans.defaulted.mean() >= FEWEST_EXPECTED_DEFAULTS:
                shown = f"{level:g}" if guess.kind == "number" else level
                raise InputError(
                    f"{len(defaulted):,} rows have '{shown}' in '{guess.name}', and all count as good. A loan that "
                    "was never made has no outcome. Remove those rows, or leave their outcome blank."
                )


def _may_mean_never_made(guess: ColumnGuess) -> list[Any]:
    """Return the values that say so, or all those of a flag whose name is that of a lending decision."""
    if guess.kind in ("number", "category") and guess.named(DECISION) and len(guess.counts) <= MOST_DECISIONS:
        return list(guess.counts.index)
    if guess.kind == "category" and len(guess.counts) <= MOST_LABELS:
        return [level for level in guess.counts.index if NEVER_MADE.search(level.lower())]
    return []


def _target(outcome: ColumnGuess, answers: Answers) -> str | dict[str, Any]:
    labels = _labels(outcome)
    if not labels:
        raise InputError(
            f"'{outcome.name}' has {len(outcome.counts):,} different values, but an outcome is a flag, a date or a "
            "few labels, with one row for each loan. Name another column with --target, or add a flag of default."
        )
    meanings = _given(outcome, labels, answers)
    if not meanings and _flag_marks_defaults(outcome, labels):
        no, yes = sorted(labels)
        if yes in ("1", "true"):
            return outcome.name
        meanings = {no: "good", yes: "bad"}
    for key in labels.keys() - meanings.keys():
        # A list that was given is not added to: it may be narrower on purpose.
        if (meaning := _plain_meaning(key)) and not answers[meaning]:
            meanings[key] = meaning
    unsure = [key for key in labels if key not in meanings]
    answered = (answers["bad"] or answers["good"]) and not answers["exclude"]
    if answered and len(labels) == 2 and len(unsure) == 1 and not UNFINISHED.search(unsure[0]):
        meanings[unsure.pop()] = "good" if "bad" in meanings.values() else "bad"
    if unsure or not {"bad", "good"} <= set(meanings.values()):
        raise InputError(_question(outcome, labels, unsure or list(labels)))
    written = {key: label.written for key, label in labels.items()} | {"": ""}
    lists = {kind: [written[key] for key in sorted(meanings) if meanings[key] == kind] for kind in answers}
    return {"column": outcome.name} | {kind: each for kind, each in lists.items() if each}


def _given(outcome: ColumnGuess, labels: Labels, answers: Answers) -> dict[str, str]:
    meanings: dict[str, str] = {}
    for meaning, given in answers.items():
        for label in given:
            if label and label_key(label) not in labels:
                known = suggest(label, (each.written for each in labels.values()))
                raise InputError(f"'{outcome.name}' never holds '{label}'. {known}", place=f"--{meaning}")
            if (other := meanings.setdefault(label_key(label), meaning)) != meaning:
                raise InputError(f"'{label}' is given with both --{other} and --{meaning}. Remove one.")
    return meanings


def _question(outcome: ColumnGuess, labels: Labels, unsure: list[str]) -> str:
    found = ", ".join(f"'{labels[key].written}' ({labels[key].rows:,} rows)" for key in unsure)
    if len(labels) == 1:
        question = f"'{outcome.name}' holds only {found}. Name another column with --target."
        if outcome.filled < 1:
            question += ' If a blank means no default, add --good "" and name the default with --bad.'
        return question
    if len(labels) == len(unsure) == 2:
        options = _options("bad", (each.written for each in labels.values()))
        return f"'{outcome.name}' holds {found}. Which means default? Add {options}."
    return (
        f"in '{outcome.name}', what is meant by {found}? Give each with --bad, --good or --exclude, as in "
        f"{_options('exclude', [labels[unsure[0]].written])}. Exclude loans that were never made, and those whose "
        "outcome is not known yet."
    )


def _may_be_outcome(guess: ColumnGuess, answers: Answers) -> bool:
    """Return whether a reader could take it for the outcome, as nobody would a `status` of single or married."""
    if not guess.spelt_with(OUTCOME, NEUTRAL) or not (labels := _labels(guess)):
        return False
    named = guess.spelt_with(DEFAULT, NEUTRAL) or guess.named("target")
    return named or _is_flag(labels) or _names_a_default(labels, answers)


def says_outcome(guess: ColumnGuess, answers: Answers) -> bool:
    named = guess.named(f"{DEFAULT}|target")
    return _may_be_outcome(guess, answers) and (named or _names_a_default(_labels(guess), answers))


def _names_a_default(labels: Collection[str], answers: Answers) -> bool:
    given = {label_key(label) for label in answers["bad"]}
    return any(_plain_meaning(key) == "bad" or (key in given and not _is_flag(labels)) for key in labels)


def is_default_date(guess: ColumnGuess) -> bool:
    return guess.is_date() and guess.spelt_with(DEFAULT, f"{NEUTRAL}|{DATE}|of|on|at|first")


def _flag_marks_defaults(outcome: ColumnGuess, labels: Labels) -> bool:
    if not _is_flag(labels) or outcome.named(REVERSED):
        return False
    no, yes = (labels[key].rows for key in sorted(labels))
    return yes / (no + yes) <= (HIGHEST_UNASKED_RATE if outcome.spelt_with(DEFAULT, NEUTRAL) else HIGHEST_UNNAMED_RATE)


def _labels(guess: ColumnGuess) -> Labels:
    """Return how each label is written and how many rows hold it, by its key. A column of many values has none."""
    labels: dict[str, Label] = {}
    if len(guess.counts) > (MOST_CODES if guess.kind == "number" else MOST_LABELS) or guess.kind == "date":
        return labels
    blank = blank_keys(guess.column)
    with suppress(InputError):
        for level, rows in read_levels(guess.column).value_counts().items():
            if (key := label_key(level)) not in blank:
                written, earlier = labels.get(key, (level, 0))
                labels[key] = Label(written, earlier + rows)
    return labels


def _is_flag(labels: Collection[str]) -> bool:
    return set(labels) in FLAGS


def _plain_meaning(key: str) -> str | None:
    status = key.rpartition("status:")[2].replace("-", " ").strip()
    return next((meaning for meaning, plain in PLAIN_LABELS.items() if plain.fullmatch(status)), None)


def _options(option: str, values: Iterable[str]) -> str:
    return " or ".join(f"--{option} {shlex.quote(value)}" for value in list(values)[:10])
