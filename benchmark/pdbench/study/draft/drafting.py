"""Draft a config that runs from a file of loans, giving each column a role or the reason why it has none."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pdbench.config import limits, load_config
from pdbench.config.data import Source
from pdbench.config.reading import Reading, advice_as_options, reading_keys
from pdbench.config.section import suggest
from pdbench.data import read_book
from pdbench.data.leaks import find_leaks
from pdbench.data.parsing.dates import read_dates
from pdbench.data.parsing.ids import loan_codes
from pdbench.data.roles import feature_keys
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted, name_key
from pdbench.data.sources.table import Table
from pdbench.schema.loans import Loans
from pdbench.study.draft import grouped, guessing, questions, snapshots
from pdbench.study.draft.guessing import ColumnGuess
from pdbench.study.draft.protected import LEFT_OUT, likely, protected_questions
from pdbench.study.draft.rendering import render
from pdbench.study.draft.snapshots import Snapshots
from pdbench.support.errors import InputError
from pdbench.training.splits import make_folds

FEWEST_DEFAULTS = 30  # in each window of a time split
MOST_SEGMENTS = 3
MOST_SEGMENT_LEVELS = 15
PANEL_COLUMNS = 8  # tried as a panel's loan, and as its period
FEWEST_PANEL_LOANS = 20
LONGEST_NAME = 200
FITTED = "it follows the default rate as a fitted PD does; to judge it, add it as a `scored` model"
RANDOM_SPLIT = {"random": 0.3}
TRAINED = [{"name": "scorecard", "type": "woe_logistic"}, {"name": "xgb", "type": "xgboost"}]


class Columns:
    """The columns that have no role yet, and why each one that was left out was."""

    def __init__(self, table: Table) -> None:
        if len(table.names) > limits.FEATURES:
            raise InputError(f"the file has {len(table.names):,} columns, over the limit of {limits.FEATURES:,}.")
        self.free: dict[str, ColumnGuess] = {}
        self.left_out = dict(table.unread)
        for name in table.names:
            try:
                self.free[name] = ColumnGuess(table.column(name))
            except InputError as error:
                self.left_out[name] = error.problem
            if len(name) > LONGEST_NAME:
                self.leave_out(name, f"its name is over {LONGEST_NAME} characters long")

    def where(self, fits: Callable[[ColumnGuess], Any]) -> list[ColumnGuess]:
        return [guess for guess in self.free.values() if fits(guess)]

    def named(self, name: str) -> ColumnGuess:
        if name in self.left_out:
            raise InputError(f"'{name}' cannot be used: {self.left_out[name]}")
        if name in self.free:
            return self.free[name]
        if alike := self.where(lambda each: name_key(each.name) == name_key(name)):
            return alike[0]
        raise InputError(f"the file has no column '{name}'. {suggest(name, self.free)}")

    def leave_out(self, name: str, reason: str) -> None:
        self.free.pop(name, None)
        self.left_out.setdefault(name, reason)


class Layout(NamedTuple):
    """What a row is, and how its outcome is known."""

    keys: dict[str, Any]
    """Those of the outcome, and the roles that go with it."""
    date: ColumnGuess | None
    outcome: ColumnGuess | None = None
    panel: Snapshots | None = None


@advice_as_options(study_is_fixed=False)
def draft_config(
    path: Path,
    destination: Path | None = None,
    *,
    target: str | None = None,
    bad: Sequence[str] = (),
    good: Sequence[str] = (),
    exclude: Sequence[str] = (),
    date: str | None = None,
    observed_until: str | None = None,
    count: str | None = None,
    default_when: str | None = None,
    exit_when: str | None = None,
    protected: Sequence[str] | None = None,
    reading: Reading = None,
) -> str:
    """Return commented YAML for the file at `destination`. With none, the data's path is absolute.

    The keywords answer the questions that it raises as `InputError`. An empty `date`, `count`, `exit_when` or
    `protected` says that there is none, and `reading` holds keys such as `decimal`.
    """
    data: dict[str, Any] = {"path": str(path.resolve()), **reading_keys(reading)}
    table = read_table(path, Wanted(), Source(**data), key=())
    columns = Columns(table)
    answers = {"bad": bad, "good": good, "exclude": exclude}
    unread = (name for name in table.unread if re.fullmatch(f"{questions.DEFAULT}|target", name_key(name)))
    _refuse_mixed_options(target, count, default_when, exit_when, answers)
    target = target or next(unread, None)
    outcome = columns.named(target) if target else None
    others = columns.where(lambda each: each is not outcome)
    if count is None and not default_when:
        grouped.ask_if_grouped(columns.free.values(), outcome, answers)
    if count:
        layout = _grouped_rows(columns, columns.named(count), outcome, date, answers)
    elif default_when:
        layout = _built_outcome(columns, date, default_when, exit_when)
    else:
        layout = _given_outcome(columns, outcome, date, answers, exit_when)
    dated = layout.date
    data |= {"date": dated.name} if dated else {}
    data |= layout.keys
    if observed_until:
        data["observed_until"] = observed_until
    guarded = (
        likely(columns.free.values()) if protected is None else [columns.named(name) for name in protected if name]
    )
    if names := list(dict.fromkeys(each.name for each in guarded)):
        data["protected"] = names
        for name in names:
            columns.leave_out(name, LEFT_OUT)
    pds = columns.where(ColumnGuess.is_pd)
    pds.sort(key=lambda each: (not each.named(guessing.CHAMPION), each.named(guessing.CHALLENGER)))
    scored = [_scored(columns.free.pop(each.name)) for each in pds[: limits.MODELS - 3]]
    for guess in list(columns.free.values()):
        if reason := guess.unfit_as_feature(dated):
            columns.leave_out(guess.name, reason)
        elif questions.is_other_outcome(guess):
            columns.leave_out(guess.name, "it looks like an outcome; add it if it was known on the loan's date")
    study, loans = _screened(f"Challenger study of {path.resolve().name:.200}", data, scored, columns, layout.panel)
    questions.refuse_loans_never_made([each for each in others if each is not layout.outcome], loans)
    if "split" in study and loans.date is not None:
        study["split"] = next(_time_splits(study, loans), RANDOM_SPLIT)
    if destination:
        with suppress(ValueError):  # on Windows, another drive
            study["data"]["path"] = Path(os.path.relpath(path.resolve(), destination.resolve().parent)).as_posix()
    asked = protected_questions(names, columns.free.values()) if protected is None else []
    return render(study, columns.left_out, [*(finding.message for finding in table.findings), *asked])


def _refuse_mixed_options(
    target: str | None, count: str | None, default_when: str | None, exit_when: str | None, answers: questions.Answers
) -> None:
    if default_when and (target or count or any(answers.values())):
        raise InputError("--default-when builds the outcome. Remove --target, --count, --bad, --good and --exclude.")
    if exit_when and count:
        raise InputError("--exit-when follows single loans, and --count makes each row a group. Remove one.")
    if count and not target:
        raise InputError("which column holds each row's number of defaults? Name it with --target.")


def _given_outcome(
    columns: Columns, outcome: ColumnGuess | None, date: str | None, answers: questions.Answers, exit_when: str | None
) -> Layout:
    panel = _find_panel(columns, date)
    if panel:
        snapshots.ask_unless_outcome_is_given(panel, columns.free.values(), outcome)
    elif date is None:
        snapshots.refuse_undated_snapshots(columns.free.values(), outcome)
    # In a panel, a status describes its own date, so it is no rival of a column that looks ahead.
    states = panel.states(columns.free.values()) if panel else []
    outcome = outcome or questions.choose_outcome(columns.where(lambda each: each not in states), answers)
    del columns.free[outcome.name]
    dated = _date(columns, panel.date.name if panel else date)
    keys = questions.outcome_keys(outcome, answers, dated=dated is not None)
    if panel and "default_date" in keys:
        return Layout(keys | _panel_keys(columns, panel, "", exit_when), dated, outcome, panel)
    if exit_when:
        raise InputError("--exit-when needs a panel, with --default-when or a column of default dates. Remove it.")
    keys |= _roles(columns, dated)
    if panel:
        _leave_out_later(columns, panel)
    return Layout(keys, dated, outcome, panel)


def _built_outcome(columns: Columns, date: str | None, default_when: str, exit_when: str | None) -> Layout:
    panel = _find_panel(columns, date)
    if not panel:
        raise InputError(
            "--default-when needs a panel, but no column names loans that each have one row a month or a quarter. "
            "Name the date of the snapshots with --date, and remove rows that repeat a loan and a date."
        )
    dated = _date(columns, panel.date.name)
    keys = {"default_when": default_when} | _panel_keys(columns, panel, default_when, exit_when)
    return Layout(keys, dated, panel=panel)


def _panel_keys(columns: Columns, panel: Snapshots, default_when: str, exit_when: str | None) -> dict[str, Any]:
    """Return the exit and the roles, having left out the columns that may give the outcome away."""
    exits = snapshots.exit_keys(panel, columns.free.values(), exit_when)
    states = panel.states(columns.free.values())
    roles = _roles(columns, panel.date) | {"id": panel.loan.name}
    columns.leave_out(panel.loan.name, "an identifier")
    conditions = f"{default_when} {exits.get('exit_when', '')}"
    for guess in columns.where(lambda each: each in states or snapshots.is_named_in(conditions, each)):
        if guess.name != roles.get("exposure"):  # as in `balance = 0`
            columns.leave_out(guess.name, snapshots.USED)
    _leave_out_later(columns, panel)
    return exits | roles


def _find_panel(columns: Columns, date: str | None) -> Snapshots | None:
    if date == "":
        return None
    return snapshots.find_snapshots(columns.free.values(), columns.named(date) if date else None)


def _leave_out_later(columns: Columns, panel: Snapshots) -> None:
    for guess in columns.where(lambda each: not each.is_pd() and panel.known_later(each)):
        columns.leave_out(guess.name, snapshots.KNOWN_LATER)


def _grouped_rows(
    columns: Columns, count: ColumnGuess, outcome: ColumnGuess | None, date: str | None, answers: questions.Answers
) -> Layout:
    assert outcome is not None
    columns.free.pop(count.name)
    columns.free.pop(outcome.name, None)
    for guess in columns.where(lambda each: not each.is_pd() and grouped.tells_outcome(each, count, outcome)):
        columns.leave_out(guess.name, "it looks like the group's outcome in another form")
    for guess in columns.where(lambda each: each.named(f"{guessing.EXPOSURE}|total|sum")):
        columns.leave_out(guess.name, "it may be the group's total; to use it, add it as `exposure` with `amounts_per`")
    return Layout(grouped.outcome_keys(count, outcome, answers), _date(columns, date), outcome)


def _date(columns: Columns, name: str | None) -> ColumnGuess | None:
    if name == "":
        return None
    date = columns.named(name) if name else questions.choose_date(columns.free.values())
    if date:
        date.values = read_dates(date.column)  # which asks, if they can be read in two ways
        del columns.free[date.name]
    return date


def _roles(columns: Columns, date: ColumnGuess | None) -> dict[str, Any]:
    days = date.values if date else None

    def names_each_row(each: ColumnGuess) -> bool:
        try:
            return loan_codes(each.column, days, np.ones(each.column.table.rows, bool)).min() >= 0
        except InputError as error:
            columns.left_out[each.name] = f"an identifier. It is not the `id`, since {error.problem}"
            return False

    def complete(words: str) -> Callable[[ColumnGuess], bool]:
        return lambda each: each.named(words) and each.within(0, np.inf) and each.filled == 1

    ids = columns.where(ColumnGuess.is_id)
    borrowers = [each for each in ids if each.named(guessing.OBLIGOR)]
    repeated = [each for each in ids if each.repeats() and each.named(f"{guessing.LOAN}|^id$")]
    obligors = [each for each in borrowers if each.repeats()] or repeated or _panel_loans(columns, date) or borrowers
    found = {
        "id": filter(names_each_row, (each for each in ids if not each.named(guessing.OBLIGOR))),
        "obligor": obligors,
        "weight": columns.where(complete(guessing.WEIGHT)),
        "exposure": columns.where(complete(guessing.EXPOSURE)),  # it stays a feature too
    }
    roles = {role: first.name for role, each in found.items() if (first := next(iter(each), None))}
    for role in ("id", "obligor", "weight"):
        if role in roles:
            columns.leave_out(roles[role], "the sampling weight" if role == "weight" else "an identifier")
    return roles


def _panel_loans(columns: Columns, date: ColumnGuess | None) -> list[ColumnGuess]:
    """Return the columns that follow a loan through a panel, whatever they are called. The likeliest is first."""
    discrete = columns.where(lambda each: each.is_discrete() and len(each.counts) > 1 and each.repeats())
    keys = sorted(discrete, key=lambda each: (not each.is_id(), -len(each.counts)))[:PANEL_COLUMNS]
    periods = [each for each in discrete if each.is_date() or each.named(guessing.CLOCK)][:PANEL_COLUMNS]
    periods = [*([date] if date else []), *periods, *discrete[:PANEL_COLUMNS]]
    return [
        key
        for key in keys
        if any(
            len(key.counts) > max(len(period.counts), FEWEST_PANEL_LOANS) and key.comes_once_in_each(period)
            for period in periods
        )
    ]


def _scored(guess: ColumnGuess) -> dict[str, str]:
    model = {"name": guess.name, "type": "scored", "column": guess.name}
    if not guess.within(0, 1):
        model["kind"] = "percent"
    if guess.filled < 1:
        model["missing"] = "exclude"
    return model


def _screened(
    title: str, data: dict[str, Any], scored: list[dict[str, str]], columns: Columns, panel: Snapshots | None
) -> tuple[dict[str, Any], Loans]:
    """Return a study whose data reads without error and holds no suspected leak, and its loans."""
    while True:
        data = {key: name for key, name in data.items() if key != "exposure" or name in columns.free}
        study = _study(title, data, scored, columns)
        config = load_config(study)
        try:
            book = read_book(config)
        except InputError as error:
            if error.key == ("data", "observed_until"):
                raise InputError(error.advice) from None  # the key is in no file yet
            if "default_when" in error.advice.keys:
                raise InputError(error.advice + " Here, that is --default-when in place of --target.") from None
            at_fault = [each["column"] for each in scored if error.key[:-1] == config.key_of(each["name"])]
            at_fault += [name for name, key in feature_keys(config).items() if error.key == key]
            if not at_fault:
                raise
            unusable = {at_fault[0]: error.problem}
        else:
            fitted = columns.where(partial(ColumnGuess.tracks, rows=book.loans.row, defaulted=book.loans.defaulted))
            unusable = {each.name: FITTED for each in fitted}
            if panel:
                later = columns.where(partial(panel.marks_later_defaults, loans=book.loans))
                unusable |= {each.name: snapshots.KNOWN_LATER for each in later}
            unusable |= {name: f"a suspected leak: {sign}" for name, sign in find_leaks(config, book).items()}
        if not unusable:
            return study, book.loans
        for name, reason in unusable.items():
            columns.leave_out(name, reason)
        scored = [each for each in scored if each["column"] not in unusable]


def _study(title: str, data: dict[str, Any], scored: list[dict[str, str]], columns: Columns) -> dict[str, Any]:
    segments = columns.where(lambda each: each.kind == "category" and len(each.counts) <= MOST_SEGMENT_LEVELS)
    listed = {
        "features": list(columns.free),
        "special_values": {name: codes for name, each in columns.free.items() if (codes := each.special_values())},
        "segments": [each.name for each in segments[:MOST_SEGMENTS]],
    }
    study: dict[str, Any] = {"title": title, "data": data | {key: each for key, each in listed.items() if each}}
    models = list(scored)
    if columns.free:
        study["split"] = RANDOM_SPLIT
        models += TRAINED
    if not models:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in list(columns.left_out.items())[:5])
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
