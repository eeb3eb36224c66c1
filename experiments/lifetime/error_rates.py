"""How often does the lifetime verdict replace a champion by its equal, and how often by a better model?

python experiments/lifetime/error_rates.py [BOOKS [KIND...]]

Two models lean opposite ways on two sectors, and shocks move each sector's hazard. No standard is rated, which can
only add promotions. `pdbench.run` would give the same intervals, but takes ten times as long.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from books import START, data_section

from pdbench.analyses.lifetime.contest import Contest
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Review
from pdbench.config import load_config
from pdbench.metrics import accuracy, ranking
from pdbench.metrics.term_structure import at_horizons, rescaled
from pdbench.models.calibration.recipe import Recipe, ScoredLoans
from pdbench.schema.lifetime import Histories, TermStructures
from pdbench.schema.loans import Loans
from pdbench.schema.predictions import Predictions
from pdbench.verdict import decide

HORIZONS = [12, 24, 36]
COHORTS, LAST_MONTH = 24, 47  # so the first year's loans reach 36 months, and the second's 24
LEAN, PREPAYMENT = 0.2, 0.012
MONTHS = np.arange(1, LAST_MONTH + 1)
SHOCKS = {  # what they go by, their standard deviation, and how much of one quarter's lasts into the next
    "none": ("calendar", 0.0, 0.0),
    "calendar 0.10": ("calendar", 0.10, 0.0),
    "calendar 0.25": ("calendar", 0.25, 0.0),
    "calendar 0.25, persistent": ("calendar", 0.25, 0.5),
    "vintage 0.10": ("vintage", 0.10, 0.0),
    "vintage 0.25": ("vintage", 0.25, 0.0),
}
CONFIG = load_config(
    {
        "data": data_section(LAST_MONTH),
        "lifetime": {"horizons": HORIZONS},
        "standards": dict.fromkeys(["gini", "gini_fall", "observed_to_expected"]),
        "champion": {"name": "champion", "type": "scored", "column": "champion"},
        "challengers": [{"name": "challenger", "type": "scored", "column": "challenger"}],
    }
)


def quarterly_shocks(rng, size, persistence):
    shocks = rng.normal(size=(LAST_MONTH, 2))
    for quarter in range(1, len(shocks)):
        shocks[quarter] = persistence * shocks[quarter - 1] + np.sqrt(1 - persistence**2) * shocks[quarter]
    return np.exp(size * shocks - size**2 / 2)


def term_structure(risk, shape):
    running, defaulted, pds = 1.0, 0.0, {}
    for month in range(1, HORIZONS[-1] + 1):
        hazard = np.minimum(shape[month - 1] * risk, 0.5)
        pds[month] = defaulted = defaulted + running * hazard
        running = running * (1 - hazard - PREPAYMENT)
    return np.array([pds[month] for month in HORIZONS])


def simulate(rng, kind, goes_by, size, persistence):
    """Return the rows' cohorts, obligors and histories, and the term structures of four models."""
    loans = 30_000 if kind == "loans" else 4_000
    cohort = np.sort(rng.integers(0, COHORTS, loans)) if kind == "loans" else np.zeros(loans, int)
    shape = 0.004 * MONTHS / 14 * np.exp(1 - MONTHS / 14) if kind == "loans" else np.full(LAST_MONTH, 0.003)
    sector, risk = rng.integers(0, 2, loans), np.exp(0.8 * rng.normal(size=loans))
    shocks = quarterly_shocks(rng, size, persistence)
    ended, fate = np.full(loans, LAST_MONTH + 1), np.zeros(loans, np.int8)
    for month in MONTHS[::-1] if kind == "panel" else MONTHS[: HORIZONS[-1]][::-1]:  # the earliest event stays
        quarter = (cohort + (month - 1) * (goes_by == "calendar")) // 3
        hazard, draw = np.minimum(shape[month - 1] * risk * shocks[quarter, sector], 0.5), rng.random(loans)
        ends = np.flatnonzero(draw < hazard + PREPAYMENT)
        ended[ends], fate[ends] = month, np.where(draw[ends] < hazard[ends], 1, 2)
    lean = np.exp(LEAN * (2 * sector - 1))
    risks = {"one way": risk * lean, "the other": risk / lean, "true": risk}
    models = {name: term_structure(each, shape) for name, each in risks.items()}
    models["flat"] = at_horizons({12: models["true"][0]}, HORIZONS)
    obligor = None
    if kind == "panel":
        cohort, obligor = np.nonzero(np.arange(COHORTS)[:, None] < ended)
        ended, fate = ended[obligor] - cohort, fate[obligor]
        models = {name: pds[:, obligor] for name, pds in models.items()}
    histories = Histories(ended, fate, np.zeros_like(ended), LAST_MONTH - cohort)
    return cohort, obligor, histories.until(LAST_MONTH), models


def replaces(cohort, obligor, histories, champion, challenger):
    loans = Loans(np.arange(len(cohort)), histories.defaulted_by(12), (START + cohort).astype("M8[s]"), obligor=obligor)
    refitted = Recipe("platt").cross_fitted(ScoredLoans.of(champion[0], loans), "platt")
    benchmark = at_horizons(rescaled(dict(zip(HORIZONS, champion, strict=True)), 12, refitted), HORIZONS)
    terms = {"champion": champion, "challenger": challenger, "benchmark": benchmark}
    fold = pd.Categorical.from_codes(np.zeros(len(loans), np.int8), ["test"])
    predictions = Predictions(loans, loans.row, fold, {name: pds[0] for name, pds in terms.items()}, "champion")
    predictions = replace(
        predictions, recalibrated="benchmark", lifetime=TermStructures(HORIZONS, terms, histories, None)
    )
    whole = Slice(predictions, CONFIG)
    for model in terms:
        whole.measure(model, "gini", ranking.gini, whole.scores(model))
        whole.measure(model, "log_loss", accuracy.log_loss, whole.scores(model))
    Contest(Review(CONFIG, predictions, predictions, None)).measure(whole)
    verdict, _ = decide(CONFIG, whole.evidence, list(terms), "benchmark")
    return verdict["lifetime"]["headline"].startswith("Replace")


def rates(kind, shock, books):
    """Power is measured on every fifth book."""
    false, true = [], []
    for seed in range(books):
        *book, models = simulate(np.random.default_rng([7, seed]), kind, *SHOCKS[shock])
        false.append(replaces(*book, models["one way"], models["the other"]))
        if seed % 5 == 0:
            true.append([replaces(*book, models[worse], models["true"]) for worse in ("flat", "one way")])
    return np.mean(false), *np.mean(true, axis=0)


def main(books=200, *kinds):
    print("| Book | Shocks | False promote | Truth over its flat extension | Truth over a leaning model |")
    for kind in kinds or ("loans", "panel"):
        for shock in (each for each in SHOCKS if kind == "loans" or "vintage" not in each):
            print(
                f"| {kind} | {shock} | " + " | ".join(f"{each:.1%}" for each in rates(kind, shock, int(books))) + " |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
