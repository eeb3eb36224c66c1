"""What a `hazard` model trains on: everything seen before the test window opens, censored on that day."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.data.parsing.dates import ONE_DAY
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.findings import HAZARD_REACH, Finding
from pdbench.schema.lifetime import DEFAULT, Followed, HazardTraining, calendar_months
from pdbench.schema.loans import Book, Ints, Loans
from pdbench.support.errors import InputError
from pdbench.training.fits import Job
from pdbench.training.splits import Fold, positions


def as_hazard_job(job: Job, config: Config, book: Book, fold: Fold) -> Job:
    rows, followed = seen_before(config, book, fold)
    loans = Loans(rows, followed.histories.fate == DEFAULT, followed.date, followed.weight)
    return replace(job, train=rows, loans=loans, histories=_training(config, book, fold, followed))


def seen_before(config: Config, book: Book, fold: Fold) -> tuple[Ints, Followed]:
    """Return the rows among the features, and what was known of them. Without a time split, all of it was."""
    assert book.lifetime and config.split
    followed = book.lifetime.followed
    if not fold.spans:
        return positions(fold.train), followed.take(fold.train)
    within = followed.date < _opening(fold)
    if config.split.train_months:
        within &= followed.date >= np.datetime64(fold.spans["train"][0])
    rows = np.flatnonzero(within if fold.resampled is None else within & fold.resampled)
    return rows, replace(followed, histories=book.lifetime.known[fold.name]).take(rows)


def hazard_windows(config: Config, book: Book, folds: list[Fold]) -> tuple[list[dict[str, Any]], list[Fold]]:
    """Return a record of each fold's window, and the folds with its loans among those that are trained on."""
    assert config.lifetime
    months = max(config.data.horizon_months, *config.lifetime.horizons)
    records, widened = [], []
    for fold in folds:
        rows, followed = seen_before(config, book, fold)
        defaults = followed.histories.defaulted_by(months)
        _check_defaults(fold, followed.take(defaults), months)
        end = _opening(fold) - ONE_DAY if fold.spans else followed.date.max()
        span = {"start": str(followed.date.min()), "end": str(end)}
        records.append(
            {"fold": fold.name, "window": "hazard", "n": len(rows), "n_defaults": int(defaults.sum())} | span
        )
        widened.append(replace(fold, train=np.union1d(positions(fold.train), rows[rows < len(book.loans)])))
    return records, widened


def hazard_findings(config: Config, hazards: pd.DataFrame) -> Iterator[Finding]:
    """Say which models are asked for months that they never saw, and which have no hazard of exit."""
    assert config.lifetime
    longest = config.lifetime.horizons[-1]
    for model, own in hazards.groupby("model", sort=False):
        seen = own[own["cause"] == "default"].groupby("fold")["last_month"].max().min()
        if seen < longest:
            message = (
                f"{model} was trained on no loan followed for more than {seen} months, so its PDs over {longest} "
                "months rest on holding its last hazard level."
            )
            is_far = longest - seen > longest / 4
            yield Finding(HAZARD_REACH, message, model=model, severity="attention" if is_far else "note")
        if not (own["cause"] == "exit").any():
            message = f"{model} has no hazard of exit, since no repayments are given, or too few to learn from."
            yield Finding(HAZARD_REACH, message, model=model, severity="note")


def _check_defaults(fold: Fold, defaults: Followed, months: int) -> None:
    count = len(defaults.date if defaults.obligor is None else np.unique(defaults.obligor))
    if count < FEWEST_OBLIGORS:
        raise InputError(
            f"only {count} obligors are known to default within {months} months and before fold {fold.name} is tested, "
            f"and a `hazard` model needs {FEWEST_OBLIGORS}. Test on later or fewer loans.",
            ("split",),
        )


def _opening(fold: Fold) -> np.datetime64:
    """Return the first day of the month in which the test window opens. Hazards are of whole months."""
    return np.datetime64(fold.name, "M").astype("M8[D]")


def _training(config: Config, book: Book, fold: Fold, followed: Followed) -> HazardTraining:
    assert config.lifetime and book.lifetime
    economy = book.lifetime.economy
    if economy:
        last = int((calendar_months(followed.date) + followed.histories.months).max())
        economy = economy.through(last - 1)
    return HazardTraining(
        followed, config.data.horizon_months, config.lifetime.horizons[-1], config.lifetime.age, economy
    )
