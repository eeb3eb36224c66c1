"""Divide loans into folds: train, calibrate, gap, test."""

import datetime
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.data import Split
from pdbench.config.models import Calibrated, Scored, Trained
from pdbench.errors import InputError
from pdbench.evidence import Finding
from pdbench.loans import Ints, Loans, Rows

DEFAULT_CALIBRATION_MONTHS = 6
RANDOM_CALIBRATION_SHARE = 0.25  # of the obligors not tested on
NO_ROWS = slice(0, 0)


@dataclass(frozen=True)
class Fold:
    name: str
    train: Rows
    calibration: Rows
    test: Rows
    spans: dict[str, tuple[datetime.date, datetime.date]] = field(default_factory=dict)
    """For a time split, each window's first day and the day after its last."""
    gap_months: int = 0
    """The gap to keep between fitting and validating inside the training window, where obligors repeat."""

    def windows(self) -> dict[str, Rows]:
        return {"train": self.train, "calibration": self.calibration, "test": self.test}


def positions(rows: Rows) -> Ints:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def developed_until(config: Config) -> datetime.date | None:
    """Return the last day of the loans that any model made elsewhere was built on."""
    days = (model.developed_until for model in config.models.values() if isinstance(model, Scored))
    return max(filter(None, days), default=None)


def make_folds(config: Config, loans: Loans) -> list[Fold]:
    """Return the folds, in time order, having checked that every window a model needs can serve it."""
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
    for fold in folds:
        _check_windows(config, loans, fold)
    return folds


def describe_windows(folds: list[Fold], loans: Loans) -> list[dict[str, Any]]:
    """Return a record for each window that holds loans; `start` and `end` are its first and last day."""
    records = []
    for fold in folds:
        for window, rows in fold.windows().items():
            defaulted, start, end = loans.defaulted[rows], None, None
            if not len(defaulted):
                continue
            if window in fold.spans:
                start, end = str(fold.spans[window][0]), str(fold.spans[window][1] - datetime.timedelta(days=1))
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
    unused, first, last = np.flatnonzero(~used), used.argmax(), len(used) - used[::-1].argmax()
    before, after = int((unused < first).sum()), int((unused >= last).sum())
    counts = {
        "before the first window": before,
        "in a gap": len(unused) - before - after,
        "after the last window": after,
    }
    return {reason: count for reason, count in counts.items() if count}


def split_findings(config: Config, loans: Loans, folds: list[Fold]) -> list[Finding]:
    """Say where the split is weaker than a full out-of-time test."""
    split, horizon = config.split, config.data.horizon_months
    if split is None:
        return []
    if split.test_from:
        fits = any(not isinstance(model, Scored) for model in config.models.values()) or split.calibration_months
        if not fits or split.gap_months is None or split.gap_months >= horizon:
            return []
        message = (
            f"The gap before each test window is {split.gap_months} months, shorter than the {horizon}-month horizon, "
            "so fits use outcomes that were not yet known when the test window opened."
        )
        return [Finding("short_gap", message)]
    message = "The test loans are not out of time, so the study cannot show how the models age."
    findings = [Finding("not_out_of_time", message, severity="note")]
    if loans.obligor is not None and (
        shared := len(np.intersect1d(loans.obligor[folds[0].train], loans.obligor[folds[0].test]))
    ):
        message = f"{shared:,} obligors are in both the training and the test sample, which flatters flexible models."
        findings.append(Finding("shared_obligors", message, config.data.obligor))
    return findings


def _needs_calibration(config: Config) -> bool:
    return any(isinstance(model, Calibrated) and model.method != "prior" for model in config.models.values())


def _time_fold(config: Config, split: Split, loans: Loans, number: int) -> Fold:
    dates, test_from = loans.date, split.test_from
    assert dates is not None and test_from is not None

    def day(months: int) -> datetime.date:
        return (pd.Timestamp(test_from) + pd.DateOffset(months=months)).date()

    gap = config.data.horizon_months if split.gap_months is None else split.gap_months
    calibration = split.calibration_months
    if calibration is None:
        calibration = DEFAULT_CALIBRATION_MONTHS if _needs_calibration(config) else 0
    repeats = loans.obligor is not None and np.bincount(loans.obligor).max() > 1
    inner_gap = gap if repeats else 0
    opens = number * (split.test_months or 0)
    trained_until = opens - gap - calibration - (inner_gap if calibration else 0)
    first, after_last = (each.astype("M8[D]").item() for each in (dates[0], dates[-1] + np.timedelta64(1, "D")))
    spans = {
        "train": (day(trained_until - split.train_months) if split.train_months else first, day(trained_until)),
        "calibration": (day(opens - gap - calibration), day(opens - gap)),
        "test": (day(opens), day(opens + split.test_months) if split.test_months else after_last),
    }
    train, calibrate, test = (
        slice(*np.searchsorted(dates, np.array(span, "M8[D]")).tolist()) for span in spans.values()
    )
    return Fold(f"{day(opens):%Y-%m}", train, calibrate, test, spans, inner_gap)


def _random_fold(loans: Loans, test_share: float, calibrate: bool, seed: int) -> Fold:
    """Split whole obligors, so that no borrower is on both sides."""
    obligor = np.arange(len(loans)) if loans.obligor is None else np.unique(loans.obligor, return_inverse=True)[1]
    count = int(obligor.max()) + 1
    draw = (np.random.default_rng(seed).permutation(count)[obligor] + 0.5) / count
    held = test_share + calibrate * RANDOM_CALIBRATION_SHARE * (1 - test_share)
    parts = (draw >= held, (draw >= test_share) & (draw < held), draw < test_share)
    train, calibration, test = (np.flatnonzero(part) for part in parts)
    return Fold("test", train, calibration, test)


def _check_windows(config: Config, loans: Loans, fold: Fold) -> None:
    trains = any(isinstance(model, Trained) for model in config.models.values())
    needed = {"test": True, "calibration": _needs_calibration(config), "train": trains}
    for window in filter(needed.get, needed):
        defaulted = loans.defaulted[fold.windows()[window]]
        if not len(defaulted):
            lacks = "is empty"
        elif window != "test" and (defaulted.all() or not defaulted.any()):
            lacks = f"has {len(defaulted):,} loans but no {'good loans' if defaulted.all() else 'defaults'} to fit on"
        else:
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
