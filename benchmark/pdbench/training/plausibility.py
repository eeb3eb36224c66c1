"""Find challengers that are too good to be true, and the one or two columns that their power rests on.

The leak screen looks at columns without a model, so it misses what only a model can read: three columns together, or
a pattern in a column's values. Nothing is fitted here unless a challenger's power is implausible.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pdbench.config import Config
from pdbench.config.models import Calibrated, External, Scored
from pdbench.data.leaks import FEWEST, find_leaks, leak_finding
from pdbench.data.separation import Separation, sample_rows
from pdbench.schema.findings import Finding
from pdbench.schema.loans import Book, Floats
from pdbench.schema.predictions import Predictions
from pdbench.training.splits import Fold, positions

LEAST_LEAD = 0.03
SEPARATION_LEFT = 0.62  # the most that remains without the columns that a model rests on
SEPARATION_LEFT_BY_A_PARTNER = 0.7
CANDIDATES = 3
NEAR_COPY = 0.9  # rank correlation
MOST_COPIES = 4


class Bar(NamedTuple):
    """How strong a challenger must be, by itself and beside the champion."""

    gini: float
    mistakes_left: float
    """Its wrongly ordered pairs of a default and a good loan, as a share of the champion's."""

    def cleared(self, gini: float, champion: float) -> bool:
        return gini >= max(self.gini, champion + LEAST_LEAD) and 1 - gini <= self.mistakes_left * (1 - champion)


SUSPICIOUS = Bar(0.7, 2 / 3)  # a model may read only part of a leak
IMPLAUSIBLE = Bar(0.8, 2 / 3)
IMPLAUSIBLE_IF_SCORED = Bar(0.85, 1 / 3)  # higher, since what it rests on cannot be seen


def too_good_to_be_true(config: Config, book: Book, folds: list[Fold], predictions: Predictions) -> list[Finding]:
    """Return a finding for each column that an implausible challenger rests on, unless the screen names it already."""
    bads, goods = sample_rows(predictions.loans)
    if not predictions.challengers or min(len(bads), len(goods)) < FEWEST:
        return []
    ginis = {name: _gini(scores[bads], scores[goods]) for name, scores in predictions.scores.items()}
    champion = ginis[predictions.champion]
    reviewed = config.decision.reviewed_features
    strong = [name for name in predictions.challengers if SUSPICIOUS.cleared(ginis[name], champion)]
    if not strong:
        return []
    screened = find_leaks(config, book)
    signs = dict[str, str]()
    fold = max(folds, key=lambda each: book.loans.defaulted[each.test].sum())
    trees = cache(lambda features: StandIn(book, fold, features))
    for name in strong:
        spec = config.models[name]
        root = config.root_of(name)
        features = config.features_of(name)
        power = f"{name} has a Gini of {ginis[name]:.2f} against the champion's {champion:.2f}"
        if isinstance(spec, Calibrated) and spec.by and _rests_on(ginis[name], ginis[spec.base]):
            if IMPLAUSIBLE.cleared(ginis[name], champion):
                signs.setdefault(spec.by, f"{power}, and {ginis[spec.base]:.2f} without its map for each '{spec.by}'")
        elif isinstance(root, Scored):
            if IMPLAUSIBLE_IF_SCORED.cleared(ginis[name], champion):
                how = "had been fitted on these loans, or made after their outcome"
                signs.setdefault(root.column, f"{power}, as if '{root.column}' {how}")
        elif isinstance(root, External):
            if IMPLAUSIBLE_IF_SCORED.cleared(ginis[name], champion):
                signs.setdefault(root.name, f"{power}, as if '{root.name}' had been fitted on these loans")
        elif all(each in reviewed for each in features if each in screened or each in signs):
            stand_in = trees(tuple(features))
            implausible = IMPLAUSIBLE.cleared(max(ginis[name], stand_in.fit_without(()).gini), champion)
            for columns, left in stand_in.supports() if implausible else ():
                without = " and ".join(f"'{each}'" for each in columns)
                for column in columns:
                    signs.setdefault(column, f"{power}, but trees fitted without {without} reach only {left:.2f}")
    return [leak_finding(column, sign, column in reviewed) for column, sign in signs.items() if column not in screened]


class Power(NamedTuple):
    gini: float
    """On the test loans."""
    ranked: list[str]
    """The features, the most important first."""


class StandIn:
    """Boosted trees on a sample of the training loans. They are quick to refit, whatever the challenger's own type."""

    def __init__(self, book: Book, fold: Fold, features: tuple[str, ...]) -> None:
        train, test = positions(fold.train), positions(fold.test)
        train = train[np.concatenate(sample_rows(book.loans.take(train)))]
        bads, goods = (test[side] for side in sample_rows(book.loans.take(test)))
        self.features = features
        self.described = book.features.described
        self.train = book.features.window(train, features)
        self.defaulted = book.loans.defaulted[train]
        self.test = book.features.window(np.r_[bads, goods], features)
        self.n_bads = len(bads)
        self.fit_without = cache(self._fit_without)

    def supports(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """Yield the columns without which the power is gone, and the Gini that is left.

        Where each of two columns is needed, as with the part and the whole of a ratio, either may be at fault.
        """
        whole, ranked = self.fit_without(())
        singly = {(name,): self.fit_without((name,)).gini for name in ranked[:CANDIDATES]}
        if _rests_on(whole, min(singly.values())):
            for columns, left in singly.items():
                if _rests_on(whole, left, SEPARATION_LEFT_BY_A_PARTNER):
                    yield columns, left
            return
        strongest = self._strongest_two()
        left = self.fit_without(strongest).gini
        if _rests_on(whole, left):
            yield strongest, left

    def _strongest_two(self) -> tuple[str, ...]:
        """Remove the most important column, then the one that takes its place. Near-copies count as one."""
        whole, ranked = self.fit_without(())
        removed = tuple[str, ...]()
        distinct = 0
        while ranked and len(removed) < 2 + MOST_COPIES:
            distinct += not any(self._alike(ranked[0], other) for other in removed)
            if distinct > 2:
                break
            removed += (ranked[0],)
            left, ranked = self.fit_without(removed)
            if _rests_on(whole, left):
                break
        return removed

    def _alike(self, one: str, other: str) -> bool:
        pair = self.train[[one, other]].select_dtypes(float)
        return pair.shape[1] == 2 and abs(pair.corr("spearman").iloc[0, 1]) >= NEAR_COPY

    def _fit_without(self, removed: tuple[str, ...]) -> Power:
        from pdbench.models.boosting.model import BoostedTrees

        if not (names := [name for name in self.features if name not in removed]):
            return Power(0.0, [])
        special = {name: self.described[name].special for name in names}
        trees = BoostedTrees(
            max_depth=6, learning_rate=0.15, colsample_bynode=0.7, max_bin=256, additive_start=0, n_jobs=1
        )
        trees.set_params(reg_lambda=5.0, min_child_weight=1.0, early_stopping_rounds=15, special_values=special)
        pds = trees.fit(self.train[names], self.defaulted).predict_proba(self.test)[:, 1]
        importance: pd.DataFrame = trees.explain(self.train)["importance"]
        return Power(_gini(pds[: self.n_bads], pds[self.n_bads :]), importance["feature"].tolist())


def _rests_on(gini: float, without: float, most_left: float = SEPARATION_LEFT) -> bool:
    """Compare the distances between two normal curves of these Ginis, since Gini itself crowds up against 1."""
    whole, left = ndtri((1 + np.minimum([gini, without], 0.999)) / 2)
    return bool(whole > 0 and left <= most_left * whole)


def _gini(bads: Floats, goods: Floats) -> float:
    return Separation.of(np.sort(bads), np.sort(goods)).gini
