"""Each model's performance when it was trained or validated, against that on the test loans."""

import math
from collections import defaultdict
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pdbench.analyses.grading.lights import LIGHTS, Battery, backtests_table
from pdbench.analyses.slicing.slices import Slice, sample_of
from pdbench.analyses.unit import Analysis, EarlierGini, Need, Review
from pdbench.metrics import accuracy, backtests, power, ranking
from pdbench.metrics.sample import Sample, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import ROUNDING, Estimate
from pdbench.schema.evidence import Evidence
from pdbench.schema.tables import FOLD, MODEL, TableSchema, number

NO_INITIAL = Undefined("no initial value: there is no training window, and no `initial_gini`")


def measure_ageing(review: Review) -> Evidence:
    whole = Slice(review.predictions, review.config)
    earlier = review.earlier.ginis if review.earlier else _compare_with_training(whole)
    _compare_with_earlier(whole, earlier)
    return whole.evidence


def _compare_with_training(whole: Slice) -> dict[str, EarlierGini]:
    """Return each model's training Gini: over several folds, their mean, weighted as their test Ginis are."""
    predictions = whole.predictions
    rows = []
    by_fold = defaultdict(list)
    for fold, tested in zip(predictions.fold.categories, whole.sample.folds, strict=True):
        if not (reference := predictions.references.get(fold)):
            continue
        train = sample_of(reference.loans, slice(None))
        test = sample_of(predictions.loans, tested)
        for model, scores in predictions.scores.items():
            then = Scores(reference.scores[model], train)
            now = Scores(scores[tested], test)
            gives_pds = model not in predictions.ranks
            measured = _performance("train", then, gives_pds) | _performance("test", now, gives_pds)
            rows.append({"model": model, "fold": fold} | measured)
            with suppress(Undefined):
                gini = ranking.gini(then)
                error = math.sqrt(train.variance(gini.influence()))
                by_fold[model].append((_pairs(test), EarlierGini(gini.value, error)))
    ginis = {model: _mean_over_folds(folds) for model, folds in by_fold.items()}
    lacking = Undefined("no training window with both goods and defaults")
    for model in predictions.scores:
        whole.record(model, "train_gini", ginis[model].gini if model in ginis else lacking)
    if rows:
        whole.evidence.tables["train_test"] = pd.DataFrame(rows)
    return ginis


def _mean_over_folds(folds: list[tuple[float, EarlierGini]]) -> EarlierGini:
    """The training windows overlap, so their errors do not average away."""
    weights = [pairs + 1e-9 for pairs, _ in folds]
    gini = np.average([each.gini for _, each in folds], weights=weights)
    error = np.average([each.standard_error for _, each in folds], weights=weights)
    return EarlierGini(float(gini), float(error), out_of_sample=False)


def _compare_with_earlier(whole: Slice, initials: dict[str, EarlierGini]) -> None:
    """Test each model's AUC against its initial value: the config's, which is taken as known, or else the one given."""
    declared = whole.config.evaluation.backtests.initial_gini
    initials = initials | {model: EarlierGini(gini) for model, gini in declared.items()}
    batteries = [Battery(model) for model in whole.predictions.scores]
    for battery in batteries:
        initial = initials.get(battery.model)
        if initial is None:
            battery.skip(whole, "auc_test", NO_INITIAL)
        else:
            _test_fall(whole, battery, initial)
    whole.evidence.tables["backtests"] = backtests_table(batteries)


def _test_fall(whole: Slice, battery: Battery, initial: EarlierGini) -> None:
    today = cache(partial(_gini_and_error, whole, battery.model, initial))
    level = whole.config.evaluation.backtests.p_value.amber
    battery.run(
        whole,
        "auc_test",
        lambda: backtests.auc_test(initial.gini, *today()),
        catches=lambda: power.fall(today()[1], level),
    )
    if initial.out_of_sample:  # any model falls from its training Gini
        whole.measure(battery.model, "gini_fall", lambda: _fall(whole, initial, *today()))


def _fall(whole: Slice, initial: EarlierGini, gini: float, error: float) -> Estimate:
    fall = initial.gini - gini
    reach = whole.intervals.z * error
    return Estimate(fall, fall - reach, fall + reach, float(2 * ndtr(-abs(fall) / max(error, ROUNDING))))


def _gini_and_error(whole: Slice, model: str, initial: EarlierGini) -> tuple[float, float]:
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


TRAIN_TEST = TableSchema(
    "train_test",
    "Each fit on a sample of its training loans, and on its test loans.",
    {
        **MODEL,
        **FOLD,
        **{
            f"{window}_{metric}": number(f"{label} on the {window} window.")
            for window in ("train", "test")
            for metric, label in (("gini", "Gini"), ("log_loss", "Log loss"), ("default_rate", "Default rate"))
        },
    },
)
ANALYSIS = Analysis(
    name="ageing",
    question="Has ranking power fallen since the model was trained or validated?",
    needs=[Need.OUTCOMES],
    metrics=["train_gini", "auc_test", "gini_fall"],
    tables=[TRAIN_TEST, LIGHTS],
    run=measure_ageing,
)
