"""How often the back-tests reject true PDs, and how often the cohort monitor names a change rightly.

Every loan is simulated. Run: python experiments/backtests/alarm_rates.py [repeats]
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pdbench import load_config, metrics
from pdbench.analyses.backtests import TESTS, backtest_grades
from pdbench.analyses.diagnosis import diagnose
from pdbench.analyses.unit import Review
from pdbench.schema.loans import Loans
from pdbench.schema.predictions import Predictions

MONTHS, HORIZON = 36, 12


def independent(rng, loans=20_000, centre=-3.35):
    """Loans made over three years, of which about 5% default."""
    truth = rng.normal(centre, 1, loans)
    return book(rng, np.sort(rng.integers(0, MONTHS, loans)), rng.random(loans) < expit(truth)), truth


def few_defaults(rng):
    return independent(rng, 3_000, -5.1)


def undersampled(rng):
    """One good loan in ten is kept, with a weight of ten."""
    loans, truth = independent(rng)
    kept = loans.defaulted | (rng.random(len(loans)) < 0.1)
    return Loans(**vars(loans.take(kept)) | {"weight": np.where(loans.defaulted, 1.0, 10.0)[kept]}), truth[kept]


def panel(rng, obligors=1_500):
    """Monthly snapshots until default. Risk wanders, and one default marks up to twelve snapshots as bad."""
    steps = rng.normal(0, 0.1, (MONTHS + HORIZON, obligors))
    hazard = expit(rng.normal(-5.8, 0.9, obligors) + steps.cumsum(axis=0))
    fails = rng.random(hazard.shape) < hazard
    failure = np.where(fails.any(axis=0), fails.argmax(axis=0), MONTHS + HORIZON)
    survival = np.vstack([np.zeros(obligors), np.log1p(-hazard).cumsum(axis=0)])
    month, obligor = np.nonzero(np.arange(MONTHS)[:, None] <= failure)
    truth = logit(-np.expm1(survival[month + HORIZON, obligor] - survival[month, obligor]))
    return book(rng, month, failure[obligor] < month + HORIZON, obligor), truth


def book(rng, month, defaulted, obligor=None):
    owner = np.arange(len(month)) if obligor is None else obligor
    segments = {
        name: pd.Categorical.from_codes(rng.integers(0, count, owner.max() + 1)[owner], list("abcdefghij"[:count]))
        for name, count in (("channel", 3), ("region", 10))
    }
    dates = (np.datetime64("2020-01") + month.astype("m8[M]")).astype("M8[s]")
    return Loans(np.arange(len(month)), defaulted, dates, obligor=obligor, segments=segments)


BOOKS = {"independent": independent, "monthly panel": panel, "1:10 goods": undersampled, "30 defaults": few_defaults}
# Each change gives the model's log-odds from the true ones, with the diagnosis that is right for it.
CHANGES = {
    "unchanged": (lambda truth, loans, rng: truth, "unchanged"),
    "shift of +0.5": (lambda truth, loans, rng: truth - 0.5, "shift"),
    "shift of −0.5": (lambda truth, loans, rng: truth + 0.5, "shift"),
    "shift of +0.5, one channel": (lambda truth, loans, rng: truth - 0.5 * (loans.segments["channel"] == "a"), "shift"),
    "shift of +0.5, last year": (lambda truth, loans, rng: truth - 0.5 * last_year(loans), "shift"),
    "slope halved": (lambda truth, loans, rng: 2 * truth + 2.6, "bend"),
    "slope halved, last year": (lambda truth, loans, rng: np.where(last_year(loans), 2 * truth + 2.6, truth), "bend"),
    "noise as large as the signal": (lambda truth, loans, rng: truth + rng.normal(size=len(truth)), "bend"),
    "curvature": (lambda truth, loans, rng: truth - 0.5 * np.abs(truth + 2.5) + 0.4, "bend"),
}


def last_year(loans):
    return loans.date >= np.datetime64("2022-01-01")


def study(loans, scores, purpose="capital"):
    config = {
        "data": {"target": "defaulted", "date": "date", "segments": list(loans.segments)},
        "champion": {"name": "model", "type": "scored", "column": "model"},
        "evaluation": {"backtests": {"purpose": purpose}, "cohorts": {"period": "quarter"}},
    }
    fold = pd.Categorical.from_codes(np.zeros(len(loans), np.int8), ["test"])
    predictions = Predictions(loans, loans.row, fold, {"model": expit(scores)}, "model")
    return Review(load_config(config), predictions, predictions, features=None)


def rejections(make_book, purpose, repeats, seed=0):
    """Return the share of lights that are not green on true PDs: by test overall, and in the worst grade."""
    lights, naive = [], []
    for rng in np.random.default_rng(seed).spawn(repeats):
        loans, truth = make_book(rng)
        lights.append(backtest_grades(study(loans, truth, purpose)).tables["backtests"])
        counts = len(loans), loans.defaulted.sum(), expit(truth).mean()
        naive.append(metrics.jeffreys(*counts, two_sided=purpose != "capital") < 0.05)
    lights = pd.concat(lights).query("test in @TESTS")
    rates = lights["light"].isin(["amber", "red"]).groupby([lights["grade"], lights["test"]]).sum().unstack() / repeats
    by_grade = {f"{test}, worst grade": rates.drop("all")[test].max() for test in TESTS}
    return rates.loc["all", list(TESTS)].to_dict() | by_grade | {"jeffreys on raw counts": np.mean(naive)}


def diagnoses(make_book, change, repeats, seed=0):
    """Return how often each set of findings comes up. Only the right finding alone counts as right."""
    seen = Counter()
    for rng in np.random.default_rng(seed).spawn(repeats):
        loans, truth = make_book(rng)
        kinds = {finding.kind for finding in diagnose(study(loans, CHANGES[change][0](truth, loans, rng))).findings}
        seen["both" if len(kinds) > 1 else kinds.pop() if kinds else "unchanged"] += 1 / repeats
    return seen


def show(title, table):
    print(f"\n## {title}\n\n| | {' | '.join(table.columns)} |\n|---|{'---:|' * len(table.columns)}")
    for name, row in table.iterrows():
        print(
            f"| {name} | {' | '.join(cell if isinstance(cell, str) else f'{cell:.1%}' for cell in row)} |", flush=True
        )


def main(repeats):
    print(f"# Simulated back-tests\n\n{repeats} repeats a cell for rejections, and {repeats // 5} for findings.")
    for purpose in ("capital", "pricing"):
        table = pd.DataFrame({name: rejections(make_book, purpose, repeats) for name, make_book in BOOKS.items()})
        show(f"True PDs rejected at 5%, purpose: {purpose}", table)
    table = pd.DataFrame(index=list(CHANGES))
    for name, make_book in BOOKS.items():
        for change, (_, right) in CHANGES.items():
            if name == "independent" or change in ("unchanged", "shift of +0.5", "slope halved"):
                seen = diagnoses(make_book, change, repeats // 5)
                table.loc[change, name] = f"{seen[right]:.1%}" + (f" ({seen['both']:.1%})" if seen["both"] else "")
    show("The right finding alone (in brackets: both findings)", table.fillna(""))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2_000)
