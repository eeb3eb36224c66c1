"""The verdict that `pdbench.compare` gives, from pdbench's own parts, measuring only what a default verdict reads.

It is several times faster, which tens of thousands of books need. A test holds it to `compare`'s answers.
"""

from functools import cache

import numpy as np
import pandas as pd
from economies import dates_of

from pdbench.analyses.performance import cross_fit_cost
from pdbench.analyses.slicing.slices import Slice
from pdbench.config import load_config
from pdbench.metrics import accuracy, calibration, ranking
from pdbench.models.calibration.recipe import Recipe, ScoredLoans
from pdbench.schema.loans import Loans
from pdbench.schema.predictions import Predictions
from pdbench.verdict import decide

BENCHMARK = "champion_recalibrated"


def quick_verdicts(book, challengers):
    """Return the verdict with the loans' dates, and without them. The rows must be in order of date."""
    obligor = book["obligor"].to_numpy()
    defaulted, weight = book["defaulted"].to_numpy(), book["weight"].to_numpy()
    repeats = len(np.unique(obligor)) < len(book)
    loans = Loans(np.arange(len(book)), defaulted, dates_of(book), weight, obligor if repeats else None)
    pds = {name: book[name].to_numpy() for name in ["champion", *challengers]}
    pds[BENCHMARK] = Recipe("platt").cross_fitted(ScoredLoans.of(pds["champion"], loans), "platt")
    fold = pd.Categorical.from_codes(np.zeros(len(book), np.int8), ["test"])
    predictions = Predictions(loans, loans.row, fold, pds, "champion", recalibrated=BENCHMARK, cross_fitted=True)
    config = _config(tuple(challengers))
    dated, undated = Slice(predictions, config), Slice(predictions, config)
    undated.sample, undated.periods = dated.sample, None
    scores = {name: dated.scores(name) for name in pds}
    for name, own in scores.items():
        dated.record(name, "rarer_obligors", min(dated.sample.effective_by_class))
        dated.measure(name, "gini", ranking.gini, own)
        dated.measure(name, "log_loss", accuracy.log_loss, own)
        dated.measure(name, "observed_to_expected", calibration.observed_to_expected, own, dated.intervals)
    cross_fit_cost(dated, BENCHMARK)
    undated.evidence.metrics += dated.evidence.metrics
    for whole in (dated, undated):
        for name in [*challengers, BENCHMARK]:
            pair = scores[name], scores["champion"]
            whole.measure(name, "gini_difference", ranking.gini_difference, *pair, baseline="champion")
            whole.measure(name, "loss_uplift", accuracy.loss_uplift, *pair, baseline="champion")
        for name in challengers:
            pair = scores[name], scores[BENCHMARK]
            whole.measure(name, "loss_uplift", accuracy.loss_uplift, *pair, baseline=BENCHMARK)
    return [decide(config, whole.evidence, list(pds), BENCHMARK)[0] for whole in (dated, undated)]


@cache
def _config(challengers):
    champion, *others = ({"name": name, "type": "scored", "column": name} for name in ["champion", *challengers])
    data = {"target": "defaulted", "date": "date", "obligor": "obligor", "weight": "weight"}
    return load_config({"data": data, "champion": champion, "challengers": others})
