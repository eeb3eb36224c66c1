"""Draft a config that runs from a file of loans, saying what was guessed and what was left out."""

import math
import os
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from pdbench import limits
from pdbench.config import load_config
from pdbench.config.data import Source
from pdbench.config.reading import Reading, advice_as_options, reading_keys
from pdbench.config.section import suggest
from pdbench.data import guessing, read_book
from pdbench.data.dates import read_dates
from pdbench.data.files import read_table
from pdbench.data.guessing import Profile
from pdbench.data.header import Wanted, fold
from pdbench.data.identity import loan_codes
from pdbench.data.table import Table
from pdbench.errors import InputError
from pdbench.leaks import find_leaks
from pdbench.loans import Loans
from pdbench.splits import make_folds

FEWEST_DEFAULTS = 30  # in each window of a time split
MOST_SEGMENTS, MOST_SEGMENT_LEVELS = 3, 15
RANDOM_SPLIT = {"random": 0.3}
TRAINED = [{"name": "scorecard", "type": "woe_logistic"}, {"name": "xgb", "type": "xgboost"}]
COMMENTS = {
    "random": "Not out of time, for want of a date with enough defaults on both sides. Prefer test_from.",
    "gap_months": "The history is too short for the default gap of horizon_months, and the report will say so.",
    "target": "Check that this marks defaults, and that loans too young to have defaulted are not counted as good.",
    "default_date": "A loan is bad if this is within horizon_months of its date.",
    "date": "Add observed_until, the last day of recorded defaults, and horizon_months if it is not 12.",
    "weight": "Taken to be inverse sampling probabilities.",
    "special_values": "Taken to be codes, not amounts.",
    "features": "Each must have been known on the loan's date. List numeric codes under categorical too.",
    "champion": "The model in use today. If its PDs are a column: {name: production, type: scored, column: NAME}",
}


class Columns:
    """The columns that have no role yet, and why each one that was left out was."""

    def __init__(self, table: Table) -> None:
        if len(table.names) > limits.FEATURES:
            raise InputError(f"the file has {len(table.names):,} columns, over the limit of {limits.FEATURES:,}.")
        self.free: dict[str, Profile] = {}
        self.left_out: dict[str, str] = {}
        for name in table.names:
            try:
                self.free[name] = Profile(table.column(name))
            except InputError as error:
                self.left_out[name] = error.problem

    def where(self, fits: Callable[[Profile], Any]) -> list[str]:
        return [name for name, profile in self.free.items() if fits(profile)]

    def take(self, *preferences: Callable[[Profile], Any]) -> Profile | None:
        """Give a role to the first column that meets the earliest preference."""
        name = next((name for fits in preferences for name in self.where(fits)), None)
        return None if name is None else self.free.pop(name)

    def take_named(self, name: str) -> Profile:
        if found := self.take(lambda each: fold(each.column.name) == fold(name)):
            return found
        raise InputError(f"the file has no column '{name}'. {suggest(name, self.free)}")

    def leave_out(self, name: str, reason: str) -> None:
        self.free.pop(name, None)
        self.left_out.setdefault(name, reason)


@advice_as_options(study_is_fixed=False)
def draft_config(
    path: Path,
    destination: Path | None = None,
    *,
    target: str | None = None,
    bad: Sequence[str] = (),
    date: str | None = None,
    reading: Reading = None,
) -> str:
    """Return commented YAML for the file at `destination`. With none, the data's path is absolute.

    `target`, its `bad` labels and `date` replace guesses; `reading` holds keys such as `decimal`.
    """
    data: dict[str, Any] = {"path": str(path.resolve()), **reading_keys(reading)}
    table = read_table(path, Wanted(), Source(**data), key=())
    columns = Columns(table)
    dated = columns.take_named(date) if date else columns.take(Profile.is_named_loan_date, Profile.is_loan_date)
    data |= {"date": dated.column.name} if dated else {}
    data |= _outcome(columns, target, bad, dated is not None) | _roles(columns, dated)
    scored = [_scored(columns.free.pop(name)) for name in columns.where(Profile.is_pd)[: limits.MODELS - 3]]
    for name, profile in list(columns.free.items()):
        if reason := profile.unfit_as_feature():
            columns.leave_out(name, reason)
    study, loans = _screened(f"Challenger study of {path.resolve().name:.200}", data, scored, columns)
    if "split" in study and loans.date is not None:
        study["split"] = next(_time_splits(study, loans), RANDOM_SPLIT)
    if destination:
        with suppress(ValueError):  # on Windows, another drive
            study["data"]["path"] = Path(os.path.relpath(path.resolve(), destination.resolve().parent)).as_posix()
    return _render(study, columns.left_out)


def _outcome(columns: Columns, target: str | None, bad: Sequence[str], dated: bool) -> dict[str, Any]:
    """Return one of the keys `target` and `default_date`."""
    outcome = columns.take_named(target) if target else None
    for words in guessing.OUTCOME:
        outcome = outcome or columns.take(partial(Profile.is_outcome, words=words, bad=bad))
    outcome = outcome or columns.take(lambda each: dated and each.kind == "date" and each.named(guessing.DEFAULT_DATE))
    if not outcome and len(flags := columns.where(lambda each: each.as_target(bad))) == 1:
        outcome = columns.take_named(flags[0])
    if not outcome:
        raise InputError(f"no column is clearly the outcome. Name it with --target. {suggest('', columns.free)}")
    name = outcome.column.name
    if outcome.kind == "date" and dated:
        return {"default_date": name}
    if found := outcome.as_target(bad):
        return {"target": found}
    values = outcome.column.examples(np.ones(len(outcome.column.values), bool))
    raise InputError(f"cannot tell which values of '{name}' mean default ({values}). Name each with --bad.")


def _roles(columns: Columns, date: Profile | None) -> dict[str, Any]:
    days = read_dates(date.column) if date else None

    def names_each_row(each: Profile) -> bool:
        try:
            return each.is_id() and loan_codes(each.column, days, np.ones(each.column.table.rows, bool)).min() >= 0
        except InputError as error:
            columns.left_out[each.column.name] = f"an identifier. It is not the `id`, since {error.problem}"
            return False

    def complete(words: str) -> Callable[[Profile], bool]:
        return lambda each: each.named(words) and each.within(0, np.inf) and each.filled == 1

    obligor = columns.take(lambda each: each.is_id() and each.named(guessing.OBLIGOR))
    roles = {"id": columns.take(names_each_row), "obligor": obligor, "weight": columns.take(complete(guessing.WEIGHT))}
    names = {role: profile.column.name for role, profile in roles.items() if profile}
    for role, name in names.items():
        columns.leave_out(name, "the sampling weight" if role == "weight" else "an identifier")
    exposures = columns.where(complete(guessing.EXPOSURE))  # it stays a feature too
    return names | ({"exposure": exposures[0]} if exposures else {})


def _scored(profile: Profile) -> dict[str, str]:
    name = profile.column.name
    model = {"name": name, "type": "scored", "column": name}
    return (
        model
        | ({} if profile.within(0, 1) else {"kind": "percent"})
        | ({} if profile.filled == 1 else {"missing": "exclude"})
    )


def _screened(
    title: str, data: dict[str, Any], scored: list[dict[str, str]], columns: Columns
) -> tuple[dict[str, Any], Loans]:
    """Return a study whose data reads without error and holds no suspected leak, and its loans."""
    while True:
        study = _study(title, data, scored, columns)
        config = load_config(study)
        try:
            book = read_book(config)
        except InputError as error:
            at_fault = [each for each in scored if error.key[:-1] == config.key_of(each["name"])]
            if not at_fault:
                raise
            unusable = {at_fault[0]["column"]: error.problem}
        else:
            unusable = {name: f"a suspected leak: {sign}" for name, sign in find_leaks(config, book).items()}
        if not unusable:
            return study, book.loans
        for name, reason in unusable.items():
            columns.leave_out(name, reason)
        scored = [each for each in scored if each["column"] not in unusable]
        data = {key: name for key, name in data.items() if key != "exposure" or name not in unusable}


def _study(title: str, data: dict[str, Any], scored: list[dict[str, str]], columns: Columns) -> dict[str, Any]:
    segments = columns.where(lambda each: each.kind == "category" and len(each.counts) <= MOST_SEGMENT_LEVELS)
    listed = {
        "features": list(columns.free),
        "special_values": {name: codes for name, each in columns.free.items() if (codes := each.special_values())},
        "segments": segments[:MOST_SEGMENTS],
    }
    study: dict[str, Any] = {"title": title, "data": data | {key: each for key, each in listed.items() if each}}
    models = list(scored)
    if columns.free:
        study["split"] = RANDOM_SPLIT
        models += TRAINED
    if not models:
        reasons = "; ".join(f"{name} is {reason}" for name, reason in list(columns.left_out.items())[:5])
        raise InputError(f"the file has no column to learn from and none of PDs. {reasons}")
    return study | {"champion": models[0], "challengers": models[1:]}


def _time_splits(study: dict[str, Any], loans: Loans) -> Iterator[dict[str, Any]]:
    """Yield the splits that leave every window enough defaults, those with the full gap first."""
    assert loans.date is not None
    for gap in ({}, {"gap_months": 0}):
        for share in (0.75, 0.85, 0.6):
            split = {"test_from": loans.date[int(share * len(loans))].astype("M8[M]").item(), **gap}
            with suppress(InputError):
                (fold,) = make_folds(load_config(study | {"split": split}), loans)
                train, test = (loans.defaulted[rows].sum() for rows in (fold.train, fold.test))
                if test >= FEWEST_DEFAULTS and train >= max(FEWEST_DEFAULTS, test / 2):
                    yield split


def _render(study: dict[str, Any], left_out: dict[str, str]) -> str:
    lines = ["# Drafted by `pdbench init`. Every role below is a guess: review it before you sign a result."]
    for section, content in study.items():
        if section == "data":
            lines += ["data:", *(line for key, value in content.items() for line in _entry(key, value, "  "))]
            lines += ["  # Left out of the features:"] if left_out else []
            for name, reason in left_out.items():
                lines += _comment(f"{name}: {reason}", "  ", "  ")
        elif section == "challengers":
            lines += ["challengers:", *(f"  - {_flow(model)}" for model in content)] if content else []
        else:
            lines += _entry(section, content, "")
    return "\n".join(lines) + "\n"


def _entry(key: str, value: Any, indent: str) -> list[str]:
    notes = [COMMENTS[each] for each in (key, *(value if key == "split" else ())) if each in COMMENTS]
    return [*(line for note in notes for line in _comment(note, indent)), *_lines(key, value, indent)]


def _lines(key: str, value: Any, indent: str) -> list[str]:
    first, *rest = _flow(value).splitlines()
    if rest and isinstance(value, dict):
        return [
            f"{indent}{key}:",
            *(line for name in value for line in _lines(_flow(name), value[name], f"{indent}  ")),
        ]
    return [f"{indent}{key}: {first}", *(f"{indent}  {line.strip()}" for line in rest)]


def _flow(value: Any) -> str:
    """Return the value as inline YAML. Escaping all but ASCII keeps it whole through any terminal."""
    width = 90 if isinstance(value, list | dict) else math.inf
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=width).strip()[1:-1]


def _comment(text: str, indent: str, inner: str = "") -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(
        printable, 118, initial_indent=f"{indent}# {inner}", subsequent_indent=f"{indent}# {inner * 2}"
    )
