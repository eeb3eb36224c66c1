"""The two hazard learners and lifelines' Cox model. Each takes a book, and returns what gives new loans their PDs."""

import os
from functools import partial

import numpy as np
from books import FEATURES, START
from lifelines import CoxPHFitter

from pdbench.models.hazard.model import HazardModel
from pdbench.schema.lifetime import Followed, HazardTraining, Histories
from pdbench.schema.loans import Feature

MONTHS = 36


def censored(book, ended, fate, last_month):
    followed = last_month - book["cohort"]
    return book.assign(months=np.minimum(ended, followed), fate=np.where(ended <= followed, fate, 0), followed=followed)


def hazard(learner, book):
    months, fate, followed = (book[name].to_numpy() for name in ("months", "fate", "followed"))
    histories = Histories(months, fate, np.zeros_like(months), followed)
    loans = Followed((START + book["cohort"].to_numpy()).astype("M8[D]"), None, None, histories)
    features = [Feature(name, "numeric") for name in FEATURES]
    model = HazardModel(learner=learner).fit_histories(book, features, HazardTraining(loans, 12, MONTHS), os.cpu_count)
    return lambda new: model.term_structures(new[FEATURES], [MONTHS])[0][0]


def cox(book, days=False):
    """Fit a model for each cause, and join them into the cumulative incidence of default.

    With `days`, each loan ends on some day of its last month, as in a file of dates. Fewer ties make Cox slower.
    """
    table = book[[*FEATURES, "months"]]
    if days:
        table = table.assign(months=table["months"] - np.random.default_rng(0).integers(0, 30, len(book)) / 30)
    fits = [CoxPHFitter().fit(table.assign(event=book["fate"] == fate), "months", "event") for fate in (1, 2)]

    def pds(new):
        totals = [fit.predict_cumulative_hazard(new[FEATURES], np.arange(1, MONTHS + 1)).to_numpy() for fit in fits]
        default, repayment = (np.diff(total, axis=0, prepend=0) for total in totals)
        ending = -np.diff(np.exp(-sum(totals)), axis=0, prepend=1)
        return (ending * default / np.maximum(default + repayment, 1e-300)).sum(axis=0)

    return pds


CONTENDERS = {"xgboost": partial(hazard, "xgboost"), "woe_logistic": partial(hazard, "woe_logistic"), "cox": cox}
