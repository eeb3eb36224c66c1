"""How often the challenge finds each planted fault, and how often it faults a sound model.

Usage: python error_rates.py [--books 100] [--loans 10000] [--seed 5000] [--quick]
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pdbench import load_config
from pdbench.record.manifest import Invocation
from pdbench.study import runner
from pdbench.study.fitting import Study

EVERY = 5  # books: refits and planted faults are costly
KINDS = ["cliff", "reversed_effect", "fragile_lead", "weak_spot", "proxy", "group_error", "disparity"]
FEATURES = ["income", "debt", "history", "tenure", "noise", "region"]
DIRECTIONS = {"income": "decreasing", "debt": "increasing", "history": "decreasing"}
CARD = {"name": "scorecard", "type": "woe_logistic"}
TREES = {"name": "free trees", "type": "xgboost"}
OLD = {"name": "old", "type": "scored", "column": "old"}
TRUTH = {"name": "true PDs", "type": "scored", "column": "truth"}


def book(size, seed, also=lambda loans: 0.0):
    """Obligors have two loans each, which share most of their luck. Half of the good obligors are sampled."""
    random = np.random.default_rng(seed)

    def twice(values):
        return np.repeat(values, 2)

    loans = pd.DataFrame(
        {
            "customer": twice(np.arange(size)),
            "income": twice(40_000 * random.lognormal(0, 0.6, size)),
            "debt": random.normal(size=2 * size),
            "history": twice(random.normal(size=size)),
            "tenure": twice(random.uniform(0, 30, size)),
            "noise": random.normal(size=2 * size),
            "region": twice(random.choice(["north", "south", "west"], size)),
            "sex": twice(random.choice(["F", "M"], size)),
        }
    )
    seen = -2.8 - 0.9 * np.log(loans.income / 40_000) + 0.3 * (loans.region == "north") - 0.3 * loans.history
    loans["old"] = expit(seen + 0.25 * loans.debt + 0.15)
    loans["truth"] = expit(seen + 0.6 * loans.debt)
    luck = np.where(random.random(2 * size) < 0.7, twice(random.random(size)), random.random(2 * size))
    loans["bad"] = luck < expit(logit(loans.truth) + also(loans))
    always = loans.groupby("customer").bad.transform("any")
    loans["weight"] = np.where(always, 1.0, 2.0)
    return loans[always | twice(random.random(size) < 0.5)].astype({"bad": int})


def study(loans, models, seed, refits=0, **keys):
    data = {"target": "bad", "obligor": "customer", "weight": "weight", "features": FEATURES, "protected": "sex"}
    config = {
        "data": data,
        "split": {"random": 0.4},
        "champion": models[0],
        "challengers": models[1:],
        "challenge": {"directions": DIRECTIONS, "ladder": False, "refits": refits},
        "execution": {"reuse_fits": False, "jobs": 1},
        "seed": seed,
    }
    return runner.run(Study(load_config(config | keys), Invocation(command="compare"), loans))


def found(results):
    return {(each["kind"], each["model"], each["column"]) for each in results.manifest["findings"]}


def sound(size, seed, refits):
    """Each model is studied alone, as a challenger, so that none gains from the correction for the others."""
    loans = book(size, seed)
    for model in (TRUTH, CARD, TREES):
        results = study(loans, [OLD, model], seed, refits)
        kinds = {kind for kind, name, _ in found(results) if kind in KINDS and name in (model["name"], None)}
        yield from ((model["name"], kind) for kind in [*kinds, *(["any"] if kinds else [])])


def cliff(size, seed, model=CARD):
    loans = book(size, seed, lambda loans: 1.4 * (loans.tenure > 20) - 0.5)
    return ("cliff", model["name"], "tenure") in found(study(loans, [model], seed))


def cliff_in_trees(size, seed):
    return cliff(size, seed, TREES)


def reversed_effect(size, seed):
    loans = book(size, seed, lambda loans: 0.5 * loans.history)  # 0.2 in all, against the declared direction
    return ("reversed_effect", CARD["name"], "history") in found(study(loans, [CARD], seed))


def proxy(size, seed):
    loans = book(size, seed)
    loans["noise"] += 0.8 * (loans.sex == "F")
    return ("proxy", CARD["name"], "noise") in found(study(loans, [CARD], seed))


def weak_region(size, seed):
    loans = book(size, seed, lambda loans: 1.2 * ((loans.tenure < 11) & (loans.region == "west")))
    spots = study(loans, [TRUTH], seed).tables["weak_spots"]
    return spots[spots.confirmed].slice.str.contains("tenure|west").any()


def lucky_seed(size, seed):
    """A few trees that each see one feature at random, under the first seed for which they are promoted."""
    loans = book(size, seed, lambda loans: -0.6 * np.log(loans.income / 40_000))
    loans["old"] = expit(-2.6 + 0.6 * loans.debt - 0.3 * loans.history)
    loans["sample"] = np.where(loans.customer % 5 < 2, "test", "train")
    params = {"n_estimators": 2, "max_depth": 3, "learning_rate": 0.8, "colsample_bytree": 0.17}
    models = [OLD, TREES | {"params": params}]
    keys = {"split": {"column": "sample"}}
    seeds = range(seed * 100, seed * 100 + 100)
    promoted = (own for own in seeds if outcome(study(loans, models, own, **keys, challenge=False)) == "promote")
    if (lucky := next(promoted, None)) is None:
        raise SystemExit("No seed was lucky enough. Use more loans.")
    results = study(loans, models, lucky, refits=10, **keys)
    return ("fragile_lead", TREES["name"], None) in found(results) and outcome(results) != "promote"


def outcome(results):
    return results.verdict["ranking"]["outcome"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"books": 100, "loans": 10_000, "seed": 5_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--quick", action="store_true", help="No refits, and of the planted faults only the cliffs.")
    given = parser.parse_args()
    faults = (cliff, cliff_in_trees) if given.quick else FAULTS
    alarms, hits = Counter(), Counter()
    for number in range(given.books):
        seed = given.seed + number
        costly = number % EVERY == 0
        alarms.update(sound(given.loans, seed, refits=10 * (costly and not given.quick)))
        hits.update({fault.__name__: int(fault(given.loans, seed)) for fault in faults if costly})
        if (number + 1) % EVERY == 0:
            print(f"Sound, of {number + 1} books: {dict(alarms)}")
            print(f"Planted and found, of {(number + 1) // EVERY}: {dict(hits)}", flush=True)


FAULTS = (cliff, cliff_in_trees, reversed_effect, proxy, weak_region, lucky_seed)

if __name__ == "__main__":
    main()
