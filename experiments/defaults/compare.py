"""Compare pdbench's default settings with optbinning's, CatBoost's, XGBoost's, and a sensibly set XGBoost.

    python experiments/defaults/compare.py [--cache DIR]

Needs the `peers` extra. Writes results.csv beside this file and prints the README's tables. The rivals take nearly all
the time, so `--cache` keeps their PDs for the next run. Empty it after changing a book or a rival.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from books import BOOKS, Book
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

SEEDS = (100, 101, 102)
SENSIBLE = {"max_depth": 2, "min_child_weight": 20, "reg_lambda": 20, "colsample_bytree": 0.5, "learning_rate": 0.04}


def ours_fitted(name: str, book: Book, **settings: object) -> object:
    from pdbench import models

    model = getattr(models, name)(special_values=book.special, **settings)
    date = None if book.date is None else book.date[book.train]
    return model.fit(book.features[book.train], book.defaulted[book.train], date=date)


def ours(name: str, book: Book, **settings: object) -> np.ndarray:
    return ours_fitted(name, book, **settings).predict_proba(book.features[book.test])[:, 1]


def optbinning(book: Book) -> np.ndarray:
    """Its default bins, each special code in its own, with missing and special values given their measured WOE."""
    from optbinning import BinningProcess

    text = list(book.features.select_dtypes(exclude="number"))
    features = book.features.astype(dict.fromkeys(text, object))
    special = {name: {"special_codes": {str(c): c for c in codes}} for name, codes in (book.special or {}).items()}
    process = BinningProcess(list(features), categorical_variables=text, binning_fit_params=special or None)
    process.fit(features[book.train], book.defaulted[book.train])
    woe = process.transform(features, metric_missing="empirical", metric_special="empirical")
    regression = LogisticRegression(max_iter=1000).fit(woe[book.train], book.defaulted[book.train])
    return regression.predict_proba(woe[book.test])[:, 1]


def xgboost(book: Book, stop: bool, **settings: object) -> np.ndarray:
    """With `stop`, the number of trees is found on the last fifth of the training loans, then all are refitted."""
    features = book.features.astype(dict.fromkeys(book.features.select_dtypes(exclude="number"), "category"))
    model, train = XGBClassifier(enable_categorical=True, n_jobs=1, **settings), np.flatnonzero(book.train)
    if stop:
        shuffled = np.random.default_rng(0).permutation(train)
        ordered = shuffled if book.date is None else shuffled[np.argsort(book.date[shuffled], kind="stable")]
        early, late = ((features.iloc[rows], book.defaulted[rows]) for rows in np.split(ordered, [len(train) * 4 // 5]))
        model.set_params(n_estimators=2000, early_stopping_rounds=50).fit(*early, eval_set=[late], verbose=False)
        model.set_params(n_estimators=model.best_iteration + 1, early_stopping_rounds=None)
    return model.fit(features.iloc[train], book.defaulted[train]).predict_proba(features[book.test])[:, 1]


def catboost(book: Book) -> np.ndarray:
    from catboost import CatBoostClassifier

    text = list(book.features.select_dtypes(exclude="number"))
    features = book.features.assign(**{name: book.features[name].astype(object).map(str) for name in text})
    model = CatBoostClassifier(cat_features=text, thread_count=1, verbose=False, allow_writing_files=False)
    return model.fit(features[book.train], book.defaulted[book.train]).predict_proba(features[book.test])[:, 1]


MODELS = {
    "woe_logistic": lambda book: ours("WoeLogistic", book),
    "optbinning": optbinning,
    "xgboost": lambda book: ours("BoostedTrees", book, n_jobs=1),
    "untuned": lambda book: xgboost(book, stop=False),
    "sensible": lambda book: xgboost(book, stop=True, **SENSIBLE),
    "catboost": catboost,
}
RIVALS = [("woe_logistic", "optbinning"), ("xgboost", "untuned"), ("xgboost", "sensible"), ("xgboost", "catboost")]
METRICS = ("gini", "log_loss")


def predict(name: str, book: Book, kept: Path | None) -> tuple[np.ndarray, float]:
    """Return a model's PDs and the CPU seconds that they took."""
    if kept and kept.exists():
        with np.load(kept) as stored:
            return stored["pds"], float(stored["seconds"])
    start = time.process_time()
    pds = MODELS[name](book).astype(float)
    seconds = time.process_time() - start
    if kept and name not in dict(RIVALS):
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(kept, pds=pds, seconds=seconds)
    return pds, seconds


def terms(defaulted: np.ndarray, pds: np.ndarray) -> dict[str, tuple[float, np.ndarray]]:
    """Return each metric, and each test loan's part of its sampling error. Gini's are DeLong's placements."""
    bad, gini = defaulted == 1, 2 * roc_auc_score(defaulted, pds) - 1
    others_below = rankdata(pds) - pd.Series(pds).groupby(bad).rank().to_numpy()
    placement = np.where(bad, others_below / (~bad).sum(), 1 - others_below / bad.sum())
    losses = -np.log(np.where(bad, pds, 1 - pds).clip(1e-6))
    return {
        "gini": (gini, (2 * placement - 1 - gini) / np.where(bad, bad.sum(), (~bad).sum())),
        "log_loss": (losses.mean(), (losses - losses.mean()) / len(losses)),
    }


def measure(title: str, cache: Path | None) -> Iterator[dict[str, object]]:
    """Yield each paired difference, as a mean over the draws. A real loan that is tested twice counts once."""
    draws, loans, seconds = [], [], []
    for seed in SEEDS:
        book = BOOKS[title](seed)
        with_catboost = not draws and not title.startswith("Simulated")  # it is slower than all the rest together
        names = [name for name in MODELS if name != "catboost" or with_catboost]
        fits = {name: predict(name, book, cache and cache / f"{title} {seed} {name}.npz") for name in names}
        draws.append({name: terms(book.defaulted[book.test], pds) for name, (pds, _) in fits.items()})
        seconds.append({name: taken for name, (_, taken) in fits.items()})
        loans.append(np.flatnonzero(book.test) + title.startswith("Simulated") * len(loans) * len(book.test))
        if book.date is not None:  # a time split has nothing to draw again
            break
    for (model, rival), metric in product(RIVALS, METRICS):
        if not (shared := [draw for draw in draws if rival in draw]):
            continue
        own, theirs = (np.mean([draw[name][metric][0] for draw in shared]) for name in (model, rival))
        gaps = np.concatenate([draw[model][metric][1] - draw[rival][metric][1] for draw in shared])
        error = np.linalg.norm(np.bincount(np.concatenate(loans[: len(shared)]), gaps)) / len(shared)
        lead = (own - theirs) / error * (1 if metric == "gini" else -1)
        standing = "ahead" if lead > 2 else "behind" if lead < -2 else "level"
        keys = {"book": title, "model": model, "rival": rival, "metric": metric}
        times = pd.DataFrame(seconds).mean().round(2)
        cost = {"our_seconds": times[model], "their_seconds": times[rival]}
        yield keys | {"ours": own, "theirs": theirs, "standard_error": error, "standing": standing} | cost


def print_tables(results: pd.DataFrame) -> None:
    for (model, rival), rows in results.groupby(["model", "rival"], sort=False):
        counts = pd.crosstab(rows.metric, rows.standing).reindex(columns=["ahead", "level", "behind"], fill_value=0)
        standings = " | ".join(", ".join(map(str, each)) for each in counts.to_numpy())
        own, theirs = rows[rows.metric == "gini"][["our_seconds", "their_seconds"]].sum()
        print(f"| `{model}` against {rival} | {standings} | {own:.0f} against {theirs:.0f} |")
    for _, of_model in results.groupby("model", sort=False):
        print()
        for title, rows in of_model.groupby("book", sort=False):
            own = " / ".join(f"{value:.4f}" for value in rows.ours[: len(METRICS)])
            print("|", " | ".join([title, own, *map(difference, rows.itertuples())]), "|")


def difference(row: tuple) -> str:
    text = f"{row.ours - row.theirs:+.4f} ± {row.standard_error:.4f}".replace("-", "−")
    return {"ahead": f"**{text}**", "level": text, "behind": f"*{text}*"}[row.standing]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path)
    cache = parser.parse_args().cache
    results = pd.DataFrame([row for title in BOOKS for row in measure(title, cache)]).round(6)
    results.to_csv(Path(__file__).with_name("results.csv"), index=False)
    print_tables(results)
