"""The study's trained models, fitted again under other seeds and on resampled obligors."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.models import ModelSpec, Trained
from pdbench.schema.loans import Flags, Loans, Rows
from pdbench.schema.predictions import Predictions
from pdbench.schema.trials import Refit, RefitKind
from pdbench.training.splits import Fold, positions

KEPT = 0.8
"""The share of obligors in a resample. A bootstrap keeps 63%, and would cost a sound model much of its lead."""
SEEDS = ("random_state", "random_seed", "seed")

Train = Callable[[Config, list[Fold]], tuple[Predictions, pd.DataFrame | None]]
"""`train_again`, on the study's book."""


def refit(config: Config, loans: Loans, folds: list[Fold], train: Train) -> Iterator[Refit]:
    """Repeat the whole of training, with its tuning and its maps. The test loans stay the same."""
    assert config.challenge
    count = config.challenge.refits
    champion, *challengers = map(_without_own_seed, config.models.values())
    for number in range(count):
        seed = (config.seed + 1 + number) % 2**31
        kind: RefitKind = "seed" if number < count // 2 else "resample"
        own = folds if kind == "seed" else _resampled(folds, loans, seed)
        predictions, coefficients = train(config.changed(seed=seed, champion=champion, challengers=challengers), own)
        roots = {name: config.root_of(name if name in config.models else champion.name) for name in predictions.scores}
        changed = (name for name, root in roots.items() if isinstance(root, Trained))
        scores = {name: predictions.scores[name].astype(np.float32) for name in changed}
        yield Refit(kind, scores, coefficients)  # type: ignore[arg-type]


def _without_own_seed(spec: ModelSpec) -> ModelSpec:
    """A seed in `params` would hold every refit to the luck that is being tested."""
    if not spec.free_params:
        return spec
    given = getattr(spec, "params", {})
    return spec.changed(params={name: value for name, value in given.items() if name not in SEEDS})


def _resampled(folds: list[Fold], loans: Loans, seed: int) -> list[Fold]:
    """Obligors who defaulted are drawn apart from the rest, so that a thin window keeps most of its defaults."""
    obligor = np.arange(len(loans)) if loans.obligor is None else loans.obligor
    random = np.random.default_rng(seed)

    def thinned(rows: Rows) -> Rows:
        every = positions(rows)
        if not len(every):
            return rows
        codes = np.unique(obligor[every], return_inverse=True)[1]
        return every[_drawn(np.bincount(codes, loans.defaulted[every]) > 0, random)[codes]]

    return [replace(fold, train=thinned(fold.train), calibration=thinned(fold.calibration)) for fold in folds]


def _drawn(defaulted: Flags, random: np.random.Generator) -> Flags:
    kept = np.zeros(len(defaulted), bool)
    for members in (np.flatnonzero(defaulted), np.flatnonzero(~defaulted)):
        kept[random.permutation(members)[: round(KEPT * len(members))]] = True
    return kept
