"""Three models of rising freedom, on the same features and the same folds as the study's own."""

from dataclasses import replace
from typing import Any

import numpy as np

from pdbench.config import Config
from pdbench.config.models import Direction, Model, Trained, spec_class
from pdbench.data.protected import protected_among
from pdbench.metrics import ranking
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores
from pdbench.schema.loans import Book, evenly_spread
from pdbench.schema.predictions import Predictions
from pdbench.schema.trials import Rung
from pdbench.support.names import unused_name
from pdbench.training.splits import Fold, positions
from pdbench.training.trials.refits import Train

FREE_TREES = "free trees"
LOANS_FOR_DIRECTIONS = 50_000
MOST_DEFAULTS, MOST_GOODS = 25_000, 75_000
# Trees of one split cannot interact. Each learns little, so they take longer steps and see every feature.
ONE_SPLIT = {"max_depth": 1, "learning_rate": 0.3, "colsample_bytree": 1.0}


def ladder_features(config: Config) -> list[str]:
    features = config.data.features or config.features
    protected = {each.name for each in protected_among(config, features)}
    return [name for name in features if name not in protected]


def climb(config: Config, book: Book, folds: list[Fold], predictions: Predictions, train: Train) -> list[Rung]:
    """A rung that the study already has is not fitted again."""
    features = ladder_features(config)
    wanted: dict[str, dict[str, Any]] = {
        "scorecard": {"type": "woe_logistic"},
        "monotone trees": {"type": "xgboost", "params": ONE_SPLIT, "monotone": _directions(config, book, folds[0])},
        FREE_TREES: {"type": "xgboost"},
    }
    specs = {
        rung: spec_class(keys["type"]).model_validate(
            {"name": unused_name(rung, config.models, "*"), "features": features, **keys}
        )
        for rung, keys in wanted.items()
    }
    own = {
        rung: next((name for name in config.models if _is(config, name, spec)), None) for rung, spec in specs.items()
    }
    scores = dict(predictions.scores)
    additive = [spec for rung, spec in specs.items() if not own[rung] and rung != FREE_TREES]
    free = [] if own[FREE_TREES] else [specs[FREE_TREES]]
    for new, (loans, windows) in ((additive, _thinned(book, folds, config.seed)), (free, (book, folds))):
        if new:
            fitted, _ = train(config.changed(champion=new[0], challengers=new[1:], lifetime=None), loans, windows)
            scores |= fitted.scores
    return [Rung(rung, scores[own[rung] or spec.name], own[rung]) for rung, spec in specs.items()]


def _thinned(book: Book, folds: list[Fold], seed: int) -> tuple[Book, list[Fold]]:
    """Return a weighted sample of a large book. An additive model has few terms, and learns no more from the rest."""
    loans = book.loans
    counts = np.max([np.bincount(loans.defaulted[fold.train], minlength=2) for fold in folds], axis=0)
    chances = np.minimum([MOST_GOODS, MOST_DEFAULTS] / counts, 1)
    if (chances == 1).all():
        return book, folds
    chance = chances[loans.defaulted.astype(int)]
    kept = np.random.default_rng(seed).random(len(loans)) < chance
    weight = (1.0 if loans.weight is None else loans.weight) / chance
    thinned = [replace(fold, train=positions(fold.train)[kept[fold.train]]) for fold in folds]
    return replace(book, loans=replace(loans, weight=weight)), thinned


def _is(config: Config, name: str, rung: Model) -> bool:
    spec = config.models[name]
    return isinstance(spec, Trained) and spec.changed(name=rung.name, features=config.features_of(name)) == rung


def _directions(config: Config, book: Book, fold: Fold) -> dict[str, Direction]:
    """Return each amount's declared direction, or else the way it orders the first fold's training loans."""
    rows = positions(fold.train)
    rows = rows[evenly_spread(len(rows), LOANS_FOR_DIRECTIONS)]
    loans = book.loans.take(rows)
    directions = {}
    for name in ladder_features(config):
        if (feature := book.features.described[name]).kind != "numeric":
            continue
        values = book.features.window(rows, [name])[name].to_numpy()
        known = ~np.isnan(values) & ~np.isin(values, feature.special)
        sample = Sample(loans.defaulted[known], None if loans.weight is None else loans.weight[known])
        rises = 0 < sample.n_defaults < sample.n and ranking.gini(Scores(values[known], sample)).value > 0
        directions[name] = config.directions.get(name, "increasing" if rises else "decreasing")
    return directions
