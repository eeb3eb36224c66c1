"""Export the PMML files beside this script, with the PDs of the models that they were made from.

They are stored, since sklearn2pmml takes seconds and refuses any scikit-learn newer than itself. These were made with
sklearn2pmml 0.133.1 and scikit-learn 1.9.0: `PYTHONPATH=tests python tests/models/pmml/make.py`.
"""

from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn2pmml import sklearn2pmml
from xgboost import XGBClassifier

from made_elsewhere import COLUMNS, NUMBERS, TEXTS, book, pipeline

HERE = Path(__file__).parent

if __name__ == "__main__":
    loans = book(500)
    loans["dti"] /= 3e6  # ten decimals would not hold these, and each of XGBoost's thresholds is one of them in float32
    status = np.where(loans.bad, "bad", "good")
    forest = RandomForestClassifier(3, max_depth=3, random_state=0)
    fits = {
        "logistic": (pipeline(), loans[COLUMNS], status),
        "forest": (pipeline(forest), loans[COLUMNS], loans.bad),
        "xgboost": (XGBClassifier(n_estimators=4, max_depth=3), loans[NUMBERS], loans.bad),
        "lightgbm": (
            LGBMClassifier(n_estimators=4, num_leaves=6, min_data_per_group=10, verbose=-1),
            loans[COLUMNS].astype(dict.fromkeys(TEXTS, "category")),
            loans.bad,
        ),
    }
    for name, (model, inputs, outcome) in fits.items():
        sklearn2pmml(model.fit(inputs, outcome), str(HERE / f"{name}.pmml"))
        loans[name] = model.predict_proba(inputs)[:, 0 if outcome is status else 1].astype(float)
    loans.drop(columns=["id", "opened"]).to_csv(HERE / "loans.csv", index=False)
