"""A small book as a modeller's pandas has it, and models fitted on it by other libraries."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import pdbench

NUMBERS = ["income", "dti"]
TEXTS = ["term", "branch"]
COLUMNS = [*NUMBERS, *TEXTS]


def book(count=1200, seed=0, start="2021-01-01"):
    """Its text is what readers tend to tidy: a leading space, a doubled one, and codes with leading zeros."""
    random = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "id": np.arange(count) + seed * count,
            "opened": pd.Timestamp(start) + pd.to_timedelta(random.integers(0, 365, count), "D"),
            "income": np.round(random.lognormal(10.5, 0.5, count), 2),
            "dti": np.round(random.uniform(0, 1, count), 2),
            "term": pd.Series(random.choice([" 36 months", " 60  months"], count), dtype=object),
            "branch": pd.Series(random.choice(["007", "010", "120"], count), dtype=object),
        }
    )
    risk = -3.2 + 2 * loans.dti - np.log(loans.income / 36_000) + (loans.term != " 36 months") + (loans.branch == "007")
    loans["bad"] = (random.random(count) < 1 / (1 + np.exp(-risk))).astype(int)
    loans.loc[random.random(count) < 0.05, "income"] = np.nan
    return loans


def pipeline(classifier=None):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    texts = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer([("numbers", numbers, NUMBERS), ("texts", texts, TEXTS)])
    return Pipeline([("columns", columns), ("classifier", LogisticRegression() if classifier is None else classifier)])


def config(champion, *challengers, data=None, **sections):
    return {
        "data": {"target": "bad"} | (data or {}),
        "champion": {"name": "model"} | champion,
        "challengers": list(challengers),
        "output": {"formats": []},
        **sections,
    }


def run(folder, study, loans=None, **options):
    return pdbench.run(study, loans, out=folder / "run", mlflow=False, **options)


def pds(results, name="model"):
    """Return a model's PDs in the order of the source's rows."""
    return results.predictions.sort_values("row")[f"pd:{name}"].to_numpy()
