"""Each model's performance on its training window against that on the test loans."""

import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pdbench.analyses.grading.lights import Battery, backtests_table
from pdbench.analyses.slicing.slices import Slice, sample_of
from pdbench.config import Config
from pdbench.metrics import accuracy, backtests, ranking
from pdbench.metrics.backtests import Backtest
from pdbench.metrics.sample import Sample, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import ROUNDING, Estimate
from pdbench.schema.evidence import Evidence
from pdbench.schema.predictions import Predictions


class Initial(NamedTuple):
    """A model's earlier Gini."""

    gini: float
    standard_error: float = 0.0
    out_of_sample: bool = True


def compare_with_training(predictions: Predictions, config: Config) -> Evidence:
    """Over several folds, training Gini is the folds' mean, weighted as their test Ginis are."""
    whole, rows = Slice(predictions, config), []
    ginis: dict[str, list[tuple[float, Initial]]] = {model: [] for model in predictions.scores}
    for fold, tested in zip(predictions.fold.categories, whole.sample.folds, strict=True):
        if not (reference := predictions.references.get(fold)):
            continue
        train, test = sample_of(reference.loans, slice(None)), sample_of(predictions.loans, tested)
        for model, scores in predictions.scores.items():
            then, now = Scores(reference.scores[model], train), Scores(scores[tested], test)
            gives_pds = model not in predictions.ranks
            measured = _performance("train", then, gives_pds) | _performance("test", now, gives_pds)
            rows.append({"model": model, "fold": fold} | measured)
            with suppress(Undefined):
                gini = ranking.gini(then)
                ginis[model].append((_pairs(test), Initial(gini.value, math.sqrt(train.variance(gini.influence())))))
    initials = {model: _mean_over_folds(folds) for model, folds in ginis.items() if folds}
    for model in predictions.scores:
        lacking = Undefined("no training window with both goods and defaults")
        whole.record(model, "train_gini", initials[model].gini if model in initials else lacking)
    if rows:
        whole.evidence.tables["train_test"] = pd.DataFrame(rows)
    whole.evidence += compare_with_initial(predictions, config, initials)
    return whole.evidence


def _mean_over_folds(folds: list[tuple[float, Initial]]) -> Initial:
    """The training windows overlap, so their errors do not average away."""
    weights = [pairs + 1e-9 for pairs, _ in folds]
    gini = np.average([each.gini for _, each in folds], weights=weights)
    error = np.average([each.standard_error for _, each in folds], weights=weights)
    return Initial(float(gini), float(error), out_of_sample=False)


def compare_with_initial(predictions: Predictions, config: Config, initials: dict[str, Initial]) -> Evidence:
    """Test each model's AUC against its initial value: the config's, which is taken as known, or else the one given."""
    whole, batteries = Slice(predictions, config), [Battery(model) for model in predictions.scores]
    initials = initials | {model: Initial(gini) for model, gini in config.evaluation.backtests.initial_gini.items()}
    for battery in batteries:
        initial = initials.get(battery.model)
        battery.run(whole, "auc_test", partial(_has_fallen, whole, battery.model, initial))
        if initial and initial.out_of_sample:  # any model falls from its training Gini
            whole.measure(battery.model, "gini_fall", _fall, whole, battery.model, initial)
    whole.evidence.tables["backtests"] = backtests_table(batteries)
    return whole.evidence


def _has_fallen(whole: Slice, model: str, initial: Initial | None) -> Backtest:
    if initial is None:
        raise Undefined("no initial value: there is no training window, and no `initial_gini`")
    return backtests.auc_test(initial.gini, *_gini_and_error(whole, model, initial))


def _fall(whole: Slice, model: str, initial: Initial) -> Estimate:
    gini, error = _gini_and_error(whole, model, initial)
    fall, reach = initial.gini - gini, whole.intervals.z * error
    return Estimate(fall, fall - reach, fall + reach, float(2 * ndtr(-abs(fall) / max(error, ROUNDING))))


def _gini_and_error(whole: Slice, model: str, initial: Initial) -> tuple[float, float]:
    """Return today's Gini, and the standard error of its distance from the initial one."""
    gini = ranking.gini(whole.scores(model))
    if whole.sample.degrees_of_freedom < 1:
        raise Undefined("one default, or one good loan, gives no standard error")
    return gini.value, math.sqrt(whole.sample.variance(gini.influence()) + initial.standard_error**2)


def _performance(window: str, scores: Scores, gives_pds: bool) -> dict[str, float]:
    return {
        f"{window}_gini": ranking.gini(scores).value if _pairs(scores.sample) else math.nan,
        f"{window}_log_loss": accuracy.log_loss(scores).value if gives_pds else math.nan,
        f"{window}_default_rate": scores.sample.default_rate,
    }


def _pairs(sample: Sample) -> float:
    return float(sample.weights @ sample.defaulted) * float(sample.weights @ ~sample.defaulted)
