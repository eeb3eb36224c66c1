"""The study's trained models, fitted again under other seeds and on resampled obligors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.models import ModelSpec, Trained
from pdbench.schema.lifetime import DEFAULT
from pdbench.schema.loans import Book, Flags, Floats, Ints, Rows
from pdbench.schema.predictions import Predictions
from pdbench.schema.trials import Refit, RefitKind
from pdbench.training.splits import Fold, positions

KEPT = 0.8
"""The share of obligors in a resample. A bootstrap keeps 63%, and would cost a sound model much of its lead."""
SEEDS = ("random_state", "random_seed", "seed")

Train = Callable[[Config, Book, list[Fold]], tuple[Predictions, pd.DataFrame | None]]
"""`train_again`, with the study's external models."""


def refit(config: Config, book: Book, folds: list[Fold], train: Train) -> Iterator[Refit]:
    """Repeat the whole of training, with its tuning and its maps. The test loans stay the same."""
    assert config.challenge
    count = config.challenge.refits
    champion, *challengers = map(_without_own_seed, config.models.values())
    for number in range(count):
        seed = (config.seed + 1 + number) % 2**31
        kind: RefitKind = "seed" if number < count // 2 else "resample"
        own = folds if kind == "seed" else _resampled(folds, book, seed)
        predictions, coefficients = train(
            config.changed(seed=seed, champion=champion, challengers=challengers), book, own
        )
        roots = {name: config.root_of(name if name in config.models else champion.name) for name in predictions.scores}
        changed = [name for name, root in roots.items() if isinstance(root, Trained)]
        term_structures = predictions.lifetime.pds if predictions.lifetime else {}
        yield Refit(kind, _compact(predictions.scores, changed), coefficients, _compact(term_structures, changed))


def _compact(scores: Mapping[str, Floats], names: list[str]) -> dict[str, Any]:
    """Every refit is held until it is judged, so single precision must do."""
    return {name: scores[name].astype(np.float32) for name in names if name in scores}


def _without_own_seed(spec: ModelSpec) -> ModelSpec:
    """A seed in `params` would hold every refit to the luck that is being tested."""
    if not spec.free_params:
        return spec
    given = getattr(spec, "params", {})
    return spec.changed(params={name: value for name, value in given.items() if name not in SEEDS})


def _resampled(folds: list[Fold], book: Book, seed: int) -> list[Fold]:
    loans = book.loans
    random = np.random.default_rng(seed)

    def thinned(rows: Rows) -> Rows:
        every = positions(rows)
        obligor = None if loans.obligor is None else loans.obligor[every]
        return every[_drawn(loans.defaulted[every], obligor, random)] if len(every) else rows

    followed = book.lifetime and book.lifetime.followed
    kept = _drawn(followed.histories.fate == DEFAULT, followed.obligor, random) if followed else None
    return [
        replace(fold, train=thinned(fold.train), calibration=thinned(fold.calibration), resampled=kept)
        for fold in folds
    ]


def _drawn(defaulted: Flags, obligor: Ints | None, random: np.random.Generator) -> Flags:
    """Obligors who defaulted are drawn apart from the rest, so that a thin window keeps most of its defaults."""
    codes = np.arange(len(defaulted)) if obligor is None else np.unique(obligor, return_inverse=True)[1]
    ever_defaulted = np.bincount(codes, defaulted) > 0
    kept = np.zeros(len(ever_defaulted), bool)
    for members in (np.flatnonzero(ever_defaulted), np.flatnonzero(~ever_defaulted)):
        kept[random.permutation(members)[: round(KEPT * len(members))]] = True
    return kept[codes]
