"""How far does the default XGBoost move when one column changes in its last digits?

PDBENCH_DATA=path/to/loan/files python experiments/defaults/steadiness.py
"""

import numpy as np
from books import BOOKS
from compare import ours_fitted
from scipy.special import logit

DRAWS = 6
COLUMNS = {
    "Lending Club, 2011": "annual_inc",
    "SBA 504, 2004-06": "GrossApproval",
    "Taiwan cards": "BILL_AMT1",
    "Simulated, 500 levels": "x1",
}

if __name__ == "__main__":
    print("| Book | `additive_start` | Trees (depth) | Spread of a loan's log-odds |\n|---|---|---|--:|")
    for title, column in COLUMNS.items():
        book = BOOKS[title](100)
        for share in (None, 0):
            trees, scores = [], []
            for draw in range(DRAWS):
                noise = 1 + 1e-9 * np.random.default_rng(draw).normal(size=len(book.features))
                changed = book._replace(features=book.features.assign(**{column: book.features[column] * noise}))
                model = ours_fitted("BoostedTrees", changed, additive_start=share, n_jobs=1)
                trees.append("{n_estimators} ({max_depth})".format(**model.settings_))
                scores.append(logit(model.predict_proba(changed.features[book.test])[:, 1]))
            spread = np.std(scores, axis=0, ddof=1).mean()
            print(f"| {title} | {'Open' if share is None else share} | {', '.join(trees)} | {spread:.3f} |", flush=True)
