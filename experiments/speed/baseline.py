"""The benchmark's study, as an expert would assemble it from the fastest libraries.

Usage: python baseline.py STUDY.json FOLDER

It does less than pdbench: no interval but DeLong's, no back-test, no verdict and no report. The trees are LightGBM's,
with few bins, a share of the columns, early stopping and no refit. The last line printed is each model's log loss.
"""

import json
import os
import sys
from pathlib import Path

import lightgbm
import mlflow
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from optbinning import BinningProcess
from rapidstats.metrics import roc_auc
from riskvalidation.validation.discrimination import disc_delong
from scipy.special import logit
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

MODELS = ["scorecard", "xgb", "xgb_platt", "xgb_isotonic"]
TREES = {"objective": "binary", "num_leaves": 8, "max_bin": 63, "feature_fraction_bynode": 0.3, "lambda_l2": 20}


def scorecard(features, defaulted, test):
    categories = list(features.select_dtypes("category"))
    bins = BinningProcess(list(features), categorical_variables=categories, n_jobs=-1).fit(features, defaulted)

    def woe(loans):
        return bins.transform(loans, metric_missing="empirical", metric_special="empirical")

    regression = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(woe(features), defaulted)
    return regression.predict_proba(woe(test))[:, 1]


def trees(features, defaulted, date):
    latest = date > date.quantile(0.8)
    fitted = lightgbm.Dataset(features[~latest], defaulted[~latest])
    judged = fitted.create_valid(features[latest], defaulted[latest])
    stop = lightgbm.early_stopping(30, verbose=False)
    return lightgbm.train(TREES | {"verbose": -1}, fitted, 2_000, [judged], callbacks=[stop])


def predict_fold(book, year, data):
    names, vintage = data["features"], book.date.dt.year
    train, calibration, test = (book[rows] for rows in (vintage < year - 2, vintage == year - 2, vintage == year))
    features = train[names]
    booster = trees(features, train.defaulted, train.date)
    known, raw = booster.predict(calibration[names]), booster.predict(test[names])
    platt = LogisticRegression(C=np.inf).fit(logit(known).reshape(-1, 1), calibration.defaulted)
    return test[["defaulted", *data["segments"]]].assign(
        fold=year,
        scorecard=scorecard(features, train.defaulted, test[names]),
        xgb=raw,
        xgb_platt=platt.predict_proba(logit(raw).reshape(-1, 1))[:, 1],
        xgb_isotonic=IsotonicRegression(out_of_bounds="clip").fit(known, calibration.defaulted).predict(raw),
    )


def losses(defaulted, pds):
    return -np.log(np.where(defaulted, pds, 1 - pds))


def winnings(defaulted, pds, champion):
    return np.sign(pds - champion) * np.where(defaulted, 100, -50)


def measure(loans):
    defaulted, champion = loans.defaulted.to_numpy(), loans.scorecard.to_numpy()
    champions_losses = losses(defaulted, champion)
    for model in MODELS:
        pds = np.clip(loans[model].to_numpy(), 1e-6, 1 - 1e-6)
        own = losses(defaulted, pds)
        gaps = np.subtract(*calibration_curve(defaulted, pds, n_bins=10, strategy="quantile"))
        found = {"model": model, "gini": 2 * roc_auc(defaulted, pds) - 1, "log_loss": own.mean()}
        found |= {"brier": np.square(defaulted - pds).mean(), "ece": np.abs(gaps).mean()}
        if model != "scorecard":
            uplift = own - champions_losses
            found |= {"uplift_goods": uplift[defaulted == 0].mean(), "uplift_bads": uplift[defaulted == 1].mean()}
            found |= {"payout": winnings(defaulted, pds, champion).sum()}
            found |= {"delong_p": disc_delong(pds, champion, defaulted).p_value}
        yield found


def slices(scored, segments):
    for fold, loans in [("pooled", scored), *scored.groupby("fold")]:
        yield fold, "all", loans
        for column in segments:
            yield from ((fold, level, part) for level, part in loans.groupby(column, observed=True))


def draw(scored, file):
    figure = Figure(figsize=(15, 5))
    ranking, calibration, money = figure.subplots(1, 3)
    for model in MODELS:
        pds = scored[model]
        ranking.plot(*roc_curve(scored.defaulted, pds)[:2])
        observed, expected = calibration_curve(scored.defaulted, pds, n_bins=10, strategy="quantile")
        calibration.plot(expected, observed)
        money.plot(winnings(scored.defaulted, pds, scored.scorecard).groupby(pds // 0.05).mean())
    figure.savefig(file)


def publish(headlines, files):
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run():
        for file in files:
            mlflow.log_artifact(file)
        for model, figures in headlines.iterrows():
            with mlflow.start_run(run_name=model, nested=True):
                mlflow.log_metrics(figures.dropna().to_dict())


if __name__ == "__main__":
    data = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["data"]
    book = pd.read_parquet(data["path"], columns=list({*data["features"], *data["segments"], "date", "defaulted"}))
    os.chdir(sys.argv[2])
    scored = pd.concat([predict_fold(book, year, data) for year in (2020, 2021, 2022)])
    parts = slices(scored, data["segments"])
    metrics = pd.DataFrame(
        [row | {"fold": fold, "segment": name} for fold, name, part in parts for row in measure(part)]
    )
    metrics.to_csv("metrics.csv", index=False)
    draw(scored, "charts.png")
    headlines = metrics[: len(MODELS)].set_index("model").drop(columns=["fold", "segment"])
    publish(headlines, ["metrics.csv", "charts.png"])
    print(json.dumps(headlines.log_loss.to_dict()))
