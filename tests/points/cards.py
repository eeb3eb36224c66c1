"""A small book, a table of points as someone typed it, and the same scorecard as plain code."""

import numpy as np
import pandas as pd

import pdbench

SCALE = {"points": 600, "odds": 50, "pdo": 20}
TYPED = """\
Characteristic,Attribute,Points
Base score,,500
age,<=25,-12
,26-34,0
,35+,14
income,low - 19999,-10
,"20,000 - 49,999",5
,>= 50000,22
,Missing,-18
home,own|mortgage,20
,rent,3
,(other),-4
enquiries,0,25
,1,15
,2-3,4
,4 or more,-20
,-9,-6
"""


def book(rows=6_000, seed=0):
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "id": np.arange(rows) + 1000,
            "opened": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 730, rows), "D"),
            "age": rng.integers(18, 70, rows),
            "income": np.where(rng.random(rows) < 0.06, np.nan, np.round(np.exp(rng.normal(10.4, 0.6, rows)))),
            "home": rng.choice(["own", "mortgage", "rent", "family"], rows, p=[0.3, 0.3, 0.35, 0.05]),
            "enquiries": np.where(rng.random(rows) < 0.04, -9, rng.poisson(1.5, rows)),
            "channel": rng.choice(["web", "branch", "broker"], rows),
        }
    )
    loans["score"] = scores(loans)
    loans["bad"] = (rng.random(rows) < pds(loans.score)).astype(int)
    return loans


def scores(loans, young=25, rent=3):
    age = np.select([loans.age <= young, loans.age < 35], [-12, 0], 14)
    income = np.select([loans.income.isna(), loans.income < 20_000, loans.income < 50_000], [-18, -10, 5], 22)
    home = loans.home.map({"own": 20, "mortgage": 20, "rent": rent}).fillna(-4)
    asked = loans.enquiries
    return 500 + age + income + home + np.select([asked == -9, asked == 0, asked == 1, asked < 4], [-6, 25, 15, 4], -20)


def pds(score):
    return np.asarray(1 / (1 + 50 * 2 ** ((score - 600) / 20)))


def config_of(folder, table=TYPED, data=None, **keys):
    if isinstance(table, str):
        (folder / "points.csv").write_text(table, encoding="utf-8")
        table = folder / "points.csv"
    champion = {"name": "card", "type": "scorecard", "table": str(table), **SCALE, **keys}
    return {"data": {"target": "bad"} | (data or {}), "champion": champion}


def opened(folder, table=TYPED, data=None, **keys):
    from pdbench.models.points.model import PointsModel  # `optbinning/make.py` runs without the dependencies of this

    config = pdbench.load_config(config_of(folder, table, **keys))
    return PointsModel.open(config.champion, config.changed(data=config.data.changed(**data or {})))


def as_read(loans):
    """Return the columns in the two types that a study gives a model."""
    numeric = loans.select_dtypes("number").columns
    return loans.astype({name: float if name in numeric else "category" for name in loans})
