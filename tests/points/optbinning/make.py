"""Write optbinning's table of points for simulated loans, and its own scores and PDs of a few.

Run with optbinning installed, and `tests` on PYTHONPATH.
"""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from points.cards import book

HERE = Path(__file__).parent

if __name__ == "__main__":
    from optbinning import BinningProcess, Scorecard

    loans = book()
    loans["region"] = np.random.default_rng(0).integers(1, 8, len(loans))
    features = ["age", "income", "home", "enquiries", "region"]
    binning = BinningProcess(
        features,
        categorical_variables=["home", "region"],
        special_codes=[-9],
        binning_fit_params={"home": {"cat_cutoff": 0.1}},
    )
    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    card = Scorecard(binning, LogisticRegression(), scaling_method="pdo_odds", scaling_method_params=scale)
    card.fit(loans[features], loans.bad, metric_special="empirical", metric_missing="empirical", show_digits=8)
    card.table().to_csv(HERE / "table.csv")
    few = loans.loc[:199, features]
    few.assign(score=card.score(few), pd=card.predict_proba(few)[:, 1]).to_csv(HERE / "loans.csv", index=False)
