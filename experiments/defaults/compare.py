"""Compare pdbench's default settings with optbinning's, with untuned XGBoost and with a sensibly set one.

    python experiments/defaults/compare.py [MODEL ...]

Needs optbinning. Rewrites the named models' rows of results.csv (default: all), then prints the tables.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from books import BOOKS, Book
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from xgboost import XGBClassifier

RESULTS = Path(__file__).with_name("results.csv")
SEEDS = 3
SENSIBLE = {"max_depth": 2, "min_child_weight": 20, "reg_lambda": 20, "colsample_bytree": 0.5, "learning_rate": 0.04}


def ours(name: str, book: Book, **settings: object) -> np.ndarray:
    from pdbench import models

    model = getattr(models, name)(special_values=book.special, **settings)
    date = None if book.date is None else book.date[book.train]
    model.fit(book.features[book.train], book.defaulted[book.train], date=date)
    return model.predict_proba(book.features[book.test])[:, 1]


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


MODELS = {
    "woe_logistic": lambda book: ours("WoeLogistic", book),
    "optbinning": optbinning,
    "xgboost": lambda book: ours("BoostedTrees", book, n_jobs=1),
    "untuned": lambda book: xgboost(book, stop=False),
    "sensible": lambda book: xgboost(book, stop=True, **SENSIBLE),
}


def measure(models: list[str], first_seed: int) -> pd.DataFrame:
    rows = []
    for title, make in BOOKS.items():
        for seed in range(first_seed, first_seed + SEEDS):
            book = make(seed)
            for name in models:
                defaulted, pds = book.defaulted[book.test], MODELS[name](book).astype(float)
                scores = {"gini": 2 * roc_auc_score(defaulted, pds) - 1, "log_loss": log_loss(defaulted, pds)}
                rows.append({"book": title, "seed": seed, "model": name} | scores)
            if book.date is not None:  # a time split has nothing to draw again
                break
    return pd.DataFrame(rows)


def report(results: pd.DataFrame) -> None:
    for metric in ("gini", "log_loss"):
        table = results.pivot_table(metric, "book", "model").reindex(index=list(BOOKS), columns=list(MODELS))
        print(f"\n{metric}\n{table.round(4).to_string()}")


if __name__ == "__main__":
    chosen = sys.argv[1:] or list(MODELS)
    measured = measure(chosen, first_seed=100)
    kept = pd.read_csv(RESULTS).query("model not in @chosen") if RESULTS.exists() else None
    results = pd.concat([kept, measured])
    results.round(6).to_csv(RESULTS, index=False)
    report(results)
