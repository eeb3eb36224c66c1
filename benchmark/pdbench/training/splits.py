"""Divide loans into folds: train, calibrate, gap, test."""

import datetime
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pdbench.config import Config
from pdbench.config.data import Split
from pdbench.config.models import Calibrated, MadeElsewhere, Trained
from pdbench.data.parsing.dates import ONE_DAY
from pdbench.metrics.disclosure import count_obligors
from pdbench.schema.findings import DEVELOPMENT_LOANS, NOT_OUT_OF_TIME, SHARED_OBLIGORS, SHORT_GAP, Finding
from pdbench.schema.loans import Dates, Flags, Ints, Loans, Rows
from pdbench.support.errors import InputError
from pdbench.training.overlap import MOST_OVERLAP, is_panel, overlap, shared_loans

DEFAULT_CALIBRATION_MONTHS = 6
RANDOM_CALIBRATION_SHARE = 0.25  # of the obligors not tested on
NO_ROWS = slice(0, 0)
# Obligors in each class. With fewer defaults, not even a default rate is known to within a factor of two.
FEWEST_TO_FIT = {"train": 10, "calibration": 5}
DEVELOPED_ON = "in a scored model's development period"
FITTED_ON = "fitted on by a saved model"
OVERLAPPING = "within a horizon of the obligor's training loans"


@dataclass(frozen=True)
class Fold:
    name: str
    train: Rows
    calibration: Rows
    test: Rows
    spans: dict[str, tuple[datetime.date, datetime.date]] = field(default_factory=dict)
    """For a time split, each window's first day and the day after its last."""
    gap_months: int = 0
    """The gap to keep between fitting and validating inside the training window, if it is a panel."""
    left_out: dict[str, Ints] = field(default_factory=dict)
    """By reason, the loans that were taken out of a window."""
    resampled: Flags | None = None
    """In a refit, the rows that a `hazard` model may train on, which reach beyond `train`."""

    def windows(self) -> dict[str, Rows]:
        return {"train": self.train, "calibration": self.calibration, "test": self.test}


def positions(rows: Rows) -> Ints:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def developed_until(config: Config) -> datetime.date | None:
    """Return the last day of the loans that any model made elsewhere was built on."""
    days = (model.developed_until for model in config.models.values() if isinstance(model, MadeElsewhere))
    return max(filter(None, days), default=None)


def make_folds(config: Config, loans: Loans, seen: Mapping[str, Flags | None] | None = None) -> list[Fold]:
    """Return the folds, in time order, having checked that every window a model needs can serve it.

    `seen` holds, by frozen model, the loans that it was built on, where no date tells them.
    """
    split = config.split
    if split is None:
        folds = [Fold("test", NO_ROWS, NO_ROWS, slice(0, len(loans)))]
    elif split.test_from:
        folds = [_time_fold(config, split, loans, number) for number in range(split.folds)]
    elif split.random:
        folds = [_random_fold(loans, split.random, _needs_calibration(config), config.seed)]
    else:
        train, calibration, test = (np.flatnonzero(loans.sample == part) for part in ("train", "calibration", "test"))
        folds = [Fold("test", train, calibration, test)]
    folds = [_without_development_loans(config, loans, fold) for fold in folds]
    for name, flags in (seen or {}).items():
        folds = folds if flags is None else [_without_seen_loans(config, name, flags, fold) for fold in folds]
    for fold in folds:
        _check_windows(config, loans, fold)
        if split and split.shared_loans == "error" and not split.waits_for(config.data.horizon_months):
            _check_no_loan_is_shared(config, loans, fold)
    return folds


def describe_windows(folds: list[Fold], loans: Loans) -> list[dict[str, Any]]:
    """Return a record for each window that holds loans; `start` and `end` are its first and last day."""
    records = []
    for fold in folds:
        for window, rows in fold.windows().items():
            defaulted = loans.defaulted[rows]
            start = None
            end = None
            if not len(defaulted):
                continue
            if window in fold.spans:
                start = str(fold.spans[window][0])
                end = str(fold.spans[window][1] - datetime.timedelta(days=1))
            elif loans.date is not None:
                start, end = (str(day.astype("M8[D]")) for day in (loans.date[rows].min(), loans.date[rows].max()))
            counts = {"n": len(defaulted), "n_defaults": int(defaulted.sum())}
            records.append({"fold": fold.name, "window": window, "start": start, "end": end} | counts)
    return records


def count_unused(folds: list[Fold], loans: Loans) -> dict[str, int]:
    """Count the loans that are in no window of any fold, by reason."""
    used = np.zeros(len(loans), bool)
    for fold in folds:
        for rows in fold.windows().values():
            used[rows] = True
    first = used.argmax()
    last = len(used) - used[::-1].argmax()
    counts: Counter[str] = Counter()
    for fold in folds:
        for reason, rows in fold.left_out.items():
            counts[reason] += int(np.count_nonzero(~used[rows]))
            used[rows] = True
    places = {
        "before the first window": used[:first],
        "in a gap": used[first:last],
        "after the last window": used[last:],
    }
    counts.update({place: int(np.count_nonzero(~rows)) for place, rows in places.items()})
    return {reason: count for reason, count in counts.items() if count}


def split_findings(config: Config, loans: Loans, folds: list[Fold]) -> list[Finding]:
    """Say which loans are kept from the test, and where the split is weaker than a full out-of-time test."""
    findings = _weaknesses(config, loans, folds)
    if count := sum(len(fold.left_out.get(DEVELOPED_ON, ())) for fold in folds):
        message = (
            f"{count:,} loans dated up to {developed_until(config)} are left out of the test for every model, since a "
            "frozen model was developed on that period."
        )
        findings.append(Finding(DEVELOPMENT_LOANS, message, severity="note"))
    if count := sum(len(fold.left_out.get(FITTED_ON, ())) for fold in folds):
        message = f"{count:,} loans are left out of the test for every model, since a saved model was fitted on them."
        findings.append(Finding(DEVELOPMENT_LOANS, message, severity="note"))
    return findings


def _weaknesses(config: Config, loans: Loans, folds: list[Fold]) -> list[Finding]:
    split = config.split
    horizon = config.data.horizon_months
    if split is None:
        return []
    if split.test_from:
        frozen = all(isinstance(model, MadeElsewhere) for model in config.models.values())
        fits = not frozen or split.calibration_months
        if not fits or split.waits_for(horizon):
            return []
        message = (
            f"The gap before each test window is {split.gap_months} months, shorter than the {horizon}-month horizon, "
            "so fits use outcomes that were not yet known when the test window opened."
        )
        return [Finding(SHORT_GAP, message)]
    message = "The test loans are not out of time, so the study cannot show how the models age."
    findings = [Finding(NOT_OUT_OF_TIME, message, severity="note")]
    if loans.obligor is not None and (
        shared := len(np.intersect1d(loans.obligor[folds[0].train], loans.obligor[folds[0].test]))
    ):
        message = f"{shared:,} obligors are in both the training and the test sample, which flatters flexible models."
        findings.append(Finding(SHARED_OBLIGORS, message, config.data.obligor))
    elif split.shared_loans == "allow" and (shared := len(_shared_loans(config, loans, folds[0]))):
        message = f"{shared:,} test rows are of loans that are also fitted on, which flatters flexible models."
        findings.append(Finding(SHARED_OBLIGORS, message, config.data.id))
    return findings


def _needs_calibration(config: Config) -> bool:
    return any(isinstance(model, Calibrated) and model.method != "prior" for model in config.models.values())


def _time_fold(config: Config, split: Split, loans: Loans, number: int) -> Fold:
    dates = loans.date
    assert dates is not None
    # A loan known only by its period is fitted on by the period's last day, and tested on by its first.
    last_days = dates if loans.last_day is None else np.maximum.accumulate(loans.last_day)
    gap = config.data.horizon_months if split.gap_months is None else split.gap_months
    length = split.calibration_months
    if length is None:
        length = DEFAULT_CALIBRATION_MONTHS if _needs_calibration(config) else 0
    opens = number * (split.test_months or 0)
    calibrated_from = opens - gap - length
    first, after_last = (each.astype("M8[D]").item() for each in (dates[0], dates[-1] + ONE_DAY))
    spans = {
        "calibration": (split.day(calibrated_from), split.day(opens - gap)),
        "test": (split.day(opens), split.day(opens + split.test_months) if split.test_months else after_last),
    }
    window = _between(last_days, spans["calibration"])
    for inner_gap in range(gap + 1):
        until = calibrated_from - inner_gap
        spans["train"] = (split.day(until - split.train_months) if split.train_months else first, split.day(until))
        train = _between(last_days, spans["train"])
        overlapping, share = overlap(loans, train, window, gap)
        if share <= MOST_OVERLAP:
            break
    calibration = np.setdiff1d(positions(window), overlapping) if len(overlapping) else window
    test = _between(dates, spans["test"])
    holdout_gap = gap if is_panel(loans, train, gap) else 0
    return Fold(f"{split.day(opens):%Y-%m}", train, calibration, test, spans, holdout_gap, {OVERLAPPING: overlapping})


def _between(days: Dates, span: tuple[datetime.date, datetime.date]) -> slice:
    return slice(*np.searchsorted(days, np.array(span, "M8[D]")).tolist())


def _random_fold(loans: Loans, test_share: float, calibrate: bool, seed: int) -> Fold:
    """Split whole obligors, so that no borrower is on both sides."""
    obligor = np.arange(len(loans)) if loans.obligor is None else np.unique(loans.obligor, return_inverse=True)[1]
    count = int(obligor.max()) + 1
    draw = (np.random.default_rng(seed).permutation(count)[obligor] + 0.5) / count
    held = test_share + (RANDOM_CALIBRATION_SHARE * (1 - test_share) if calibrate else 0)
    parts = (draw >= held, (draw >= test_share) & (draw < held), draw < test_share)
    train, calibration, test = (np.flatnonzero(part) for part in parts)
    return Fold("test", train, calibration, test)


def _without_development_loans(config: Config, loans: Loans, fold: Fold) -> Fold:
    """A model looks better than it is on the loans it was built on. The other models may still learn from them."""
    if not (until := developed_until(config)):
        return fold
    name = next(name for name, model in config.models.items() if getattr(model, "developed_until", None) == until)
    key = (*config.key_of(name), "developed_until")
    if loans.date is None:
        raise InputError("needs each loan's date. Add `data.date` with that column's name.", key)
    rows = positions(fold.test)
    opens = until + datetime.timedelta(days=1)
    count = int(np.searchsorted(loans.date[rows], np.datetime64(opens)))
    if not count:
        return fold
    if count == len(rows):
        window = f"the test window of fold {fold.name}" if fold.spans else "the test sample"
        fix = (
            f"Set `split.test_from` to {opens} or later, with loans from then on." if fold.spans else "Add newer loans."
        )
        raise InputError(f"every loan in {window} is dated up to {until}, so '{name}' was developed on it. {fix}", key)
    test = slice(fold.test.start + count, fold.test.stop) if isinstance(fold.test, slice) else rows[count:]
    spans = fold.spans and fold.spans | {"test": (opens, fold.spans["test"][1])}
    return replace(fold, test=test, spans=spans, left_out=fold.left_out | {DEVELOPED_ON: rows[:count]})


def _without_seen_loans(config: Config, name: str, seen: Flags, fold: Fold) -> Fold:
    rows = positions(fold.test)
    if seen[rows].all():
        raise InputError(f"'{name}' was fitted on every test loan. Give newer loans.", config.key_of(name))
    left_out = np.union1d(fold.left_out.get(FITTED_ON, rows[:0]), rows[seen[rows]])
    return replace(fold, test=rows[~seen[rows]], left_out=fold.left_out | {FITTED_ON: left_out})


def _shared_loans(config: Config, loans: Loans, fold: Fold) -> Ints:
    fitted = np.r_[positions(fold.train), positions(fold.calibration)]
    return shared_loans(config, loans, fitted, positions(fold.test))


def _check_no_loan_is_shared(config: Config, loans: Loans, fold: Fold) -> None:
    if not len(shared := _shared_loans(config, loans, fold)):
        return
    name = config.data.id or (config.data.obligor if loans.loan is None else None)
    example = f"such as '{name}' {loans.labels[name][shared[0]]}" if name else "being copies of other rows"
    if fold.spans:
        fix = "Remove `gap_months`, so that no default is in both windows"
    elif loans.sample is not None:
        fix = "Give each loan one value of `split.column`, or use `random` or `test_from`"
    else:
        fix = "Remove any copies, name an `obligor` that each loan keeps throughout, or use `test_from`"
    raise InputError(
        f"{len(shared):,} test rows are of loans that are on both sides of the split, {example}. A model is then "
        f"tested on loans that it has learnt. {fix}. If this is meant, add `shared_loans: allow` under `split`.",
        ("split",),
    )


def _too_few_to_fit(loans: Loans, rows: Rows, fewest: int) -> str | None:
    defaulted = loans.defaulted[rows]
    goods, bads = count_obligors(defaulted.astype(np.int8), 2, None if loans.obligor is None else loans.obligor[rows])
    for kind, count in (("defaulted", bads), ("good", goods)):
        if count < fewest:
            found = f"only {count} {kind} obligor{'s' if count > 1 else ''}" if count else f"no {kind} obligor"
            return (
                f"has {len(defaulted):,} loans but {found}, and a fit needs {fewest} with defaults and {fewest} without"
            )
    return None


def _check_windows(config: Config, loans: Loans, fold: Fold) -> None:
    # A hazard model has a window of its own, with no gap.
    trains = any(isinstance(model, Trained) and model.type != "hazard" for model in config.models.values())
    needed = {"test": True, "calibration": _needs_calibration(config), "train": trains}
    for window in filter(needed.get, needed):
        rows = fold.windows()[window]
        lacks = _too_few_to_fit(loans, rows, FEWEST_TO_FIT.get(window, 0)) if len(loans.row[rows]) else "is empty"
        if not lacks:
            continue
        if not fold.spans or loans.date is None:
            fix = "Change `split.column`'s values." if loans.sample is not None else "Change the share, or add loans."
            raise InputError(f"the {window} window {lacks}. {fix}", ("split",))
        start, end = fold.spans[window]
        span = f"{start} to before {end}" if start < end else f"before {end}" if window == "train" else f"from {start}"
        raise InputError(
            f"the {window} window of fold {fold.name} ({span}) {lacks}. The mature loans run from "
            f"{loans.date[0].astype('M8[D]')} to {loans.date[-1].astype('M8[D]')}. Change `test_from`, `folds`, "
            "`gap_months` or the window lengths.",
            ("split", "test_from"),
        )
