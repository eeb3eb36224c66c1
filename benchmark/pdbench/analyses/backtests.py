"""The back-tests of each model, overall and in each grade of the master scale."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.grading.lights import LIGHTS, Battery, backtests_table, is_two_sided
from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.slicing.slices import NO_PDS, Slice, groups
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.config import Config
from pdbench.metrics import backtests, holm
from pdbench.metrics.backtests import Backtest
from pdbench.metrics.goodness import Counts, effective_counts, hosmer_lemeshow, spiegelhalter
from pdbench.metrics.sample import Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.catalogue import BACKTESTS
from pdbench.schema.evidence import ALL, RATING_GRADE, Evidence, Place
from pdbench.schema.findings import BACKTEST, Finding
from pdbench.schema.loans import Ints
from pdbench.schema.tables import DEFAULT_RATE, INTERVAL, MODEL, SIZE, TableSchema, number, text

TESTS = ("jeffreys", "binomial", "vasicek", "hosmer_lemeshow", "spiegelhalter", "normal_test", "ordering")
LEAST_EXPECTED = 5  # defaults, and goods, for a test that is not exact


def backtest_grades(review: Review) -> Evidence:
    predictions, config = review.predictions, review.config
    whole = Slice(predictions, config)
    scale = MasterScale.of(config, predictions)
    dates = predictions.loans.date
    years = None if dates is None else (dates.astype("M8[Y]") - dates[0].astype("M8[Y]")).astype(np.int16)
    batteries = [Battery(model) for model in predictions.scores]
    grades = []
    for battery in batteries:
        if battery.model in predictions.ranks:
            for test in (*TESTS, "concentration"):
                battery.skip(whole, test, NO_PDS)
        else:
            grades += _test_model(whole, battery, scale, years)
    whole.evidence.tables["backtests"] = backtests_table(batteries)
    if grades:
        whole.evidence.tables |= {"master_scale": scale.table(), "grades": pd.DataFrame(grades)}
    whole.evidence.findings += _findings(batteries[0], config)
    return whole.evidence


def _test_model(whole: Slice, battery: Battery, scale: MasterScale, years: Ints | None) -> list[dict[str, Any]]:
    """Run every test, and return the model's rows of the table of grades."""
    pds = whole.scores(battery.model)
    settings = whole.config.evaluation.backtests
    overall = effective_counts(pds)
    graded = scale.grade(pds.values)
    _test_level(whole, battery, pds, overall, years)
    battery.run(whole, "hosmer_lemeshow", partial(hosmer_lemeshow, pds))
    battery.run(whole, "spiegelhalter", partial(spiegelhalter, pds, is_two_sided(whole.config)))
    weights = whole.sample.weights
    loans, bads = (
        np.bincount(graded.codes, each, len(scale.uppers)) for each in (weights, weights * whole.sample.outcome)
    )
    battery.index(whole, "concentration", backtests.concentration(loans), settings.concentration)

    # A grade with few defaults cannot show how much its obligors repeat, so it takes that from the whole book.
    worth = overall.n / whole.sample.total
    bounds = backtests.pluto_tasche(loans * worth, bads * worth, settings.bound_confidence)
    rows = []
    inversions = []
    safer = None
    for grade, members in groups(graded):
        part = Slice(
            whole.predictions, whole.config, members, Place(segment_by=RATING_GRADE, segment=grade), whole.evidence
        )
        own = part.scores(battery.model)
        least = whole.config.evaluation.min_defaults
        low_default = part.sample.obligors_by_class[1] < least
        repeats = whole.sample.obligor is not None
        counts = effective_counts(own, part.sample.total * worth if low_default and repeats else math.inf)
        _test_grade(part, battery, own, counts, years)
        if safer:
            inversions.append(backtests.inversion(safer.n, safer.defaults, counts.n, counts.defaults))
            battery.run(part, "ordering", lambda: inversions[-1])
        bound = bounds[graded.codes[members[0]]] if low_default else math.nan
        keys = {"model": battery.model, "grade": grade, "upper_pd": scale.uppers[grade]}
        rows.append(
            keys | {"share": part.sample.total / whole.sample.total} | _describe(part, battery.model, counts, bound)
        )
        safer = counts
    battery.run(whole, "ordering", partial(_worst_inversion, inversions))
    return rows


def _describe(part: Slice, model: str, counts: Counts, bound: float) -> dict[str, Any]:
    """Record a grade's rates, and return them with its counts."""
    sample = part.sample
    lower, upper = map(float, part.intervals.wilson(sample.default_rate, counts.n))
    part.record(model, "mean_pd", counts.mean_pd)
    part.record(model, "default_rate", Estimate(sample.default_rate, lower, upper))
    if not math.isnan(bound):
        part.record(model, "pluto_tasche", bound)
    sizes = {"n": sample.n, "n_defaults": sample.n_defaults, "effective_n": float(counts.n)}
    rates = {"mean_pd": counts.mean_pd, "default_rate": sample.default_rate, "lower": lower, "upper": upper}
    return sizes | rates | {"pluto_tasche": bound}


def _test_grade(part: Slice, battery: Battery, pds: Scores, counts: Counts, years: Ints | None) -> None:
    binomial = _test_level(part, battery, pds, counts, years)
    if _expects_few(counts):
        for test in ("hosmer_lemeshow", "spiegelhalter"):
            battery.skip(part, test, Undefined(f"the PDs expect fewer than {LEAST_EXPECTED} defaults, or good loans"))
        return
    battery.run(part, "hosmer_lemeshow", partial(backtests.chi_square, *counts))
    # Within a grade this is close to a normal approximation of the binomial test, and its tail runs high.
    battery.run(part, "spiegelhalter", partial(spiegelhalter, pds, is_two_sided(part.config)), floor=binomial)


def _test_level(part: Slice, battery: Battery, pds: Scores, counts: Counts, years: Ints | None) -> float:
    """Run the tests of the default rate against mean PD, and return the exact one's p-value."""
    two_sided = is_two_sided(part.config)
    correlation = part.config.evaluation.backtests.correlation
    binomial = backtests.binomial(*counts, two_sided=two_sided)
    # Where few defaults are expected Jeffreys rejects too often, even with none seen, so the exact test must agree.
    floor = binomial if _expects_few(counts) else 0.0
    battery.run(part, "jeffreys", partial(backtests.jeffreys, *counts, two_sided=two_sided), floor=floor)
    battery.run(part, "binomial", lambda: binomial)
    battery.run(part, "vasicek", partial(backtests.binomial, *counts, correlation=correlation, two_sided=two_sided))
    battery.run(part, "normal_test", partial(_over_years, part, pds, years, binomial))
    return binomial


def _expects_few(counts: Counts) -> bool:
    return counts.n * min(counts.mean_pd, 1 - counts.mean_pd) < LEAST_EXPECTED


def _over_years(part: Slice, pds: Scores, years: Ints | None, binomial: float) -> Backtest:
    if years is None:
        raise Undefined("the loans have no dates")
    weight, bads, expected = (
        np.bincount(years[part.rows], part.sample.weights * terms) for terms in (1, part.sample.outcome, pds.values)
    )
    rates, mean_pds = (sums[weight > 0] / weight[weight > 0] for sums in (bads, expected))
    test = backtests.normal_test(rates, mean_pds, two_sided=is_two_sided(part.config))
    # Years that share obligors, or have no default, agree more closely than sampling allows.
    return test._replace(p_value=max(test.p_value, binomial))


def _worst_inversion(p_values: list[float]) -> float:
    if not p_values:
        raise Undefined("every loan is in one grade")
    return float(holm(p_values).min())


def _findings(champion: Battery, config: Config) -> list[Finding]:
    """Among many grades some light is often red by chance, so a finding needs a red that survives Holm's correction."""
    tests = {row.grade: row.p_value for row in champion.rows if row.test == "binomial" and row.p_value is not None}
    limit = config.evaluation.backtests.p_value.red
    red = [grade for grade, adjusted in zip(tests, holm(list(tests.values())), strict=True) if adjusted < limit]
    if not red:
        return []
    grades = [grade for grade in red if grade != ALL]
    places = ["overall"] * (ALL in red) + [f"in grade{'s' * (len(grades) > 1)} {', '.join(grades)}"] * bool(grades)
    fault = "misstate" if is_two_sided(config) else "understate"
    failed = f"fails the binomial back-test {' and '.join(places)}, after Holm's correction"
    message = f"{champion.model} {failed}: its PDs {fault} risk there."
    return [Finding(BACKTEST, message, model=champion.model)]


GRADE = {"grade": text("Its name."), "upper_pd": number("Its highest PD.")}
MASTER_SCALE = TableSchema(
    "master_scale", "The grades, safest first.", {**GRADE, "source": text("Where the scale came from.")}
)
GRADES = TableSchema(
    "grades",
    "Each model's loans in each grade.",
    {
        **MODEL,
        **GRADE,
        "share": number("Weighted share of the test loans."),
        **SIZE,
        "effective_n": number("As many independent, unweighted loans as would say the same."),
        "mean_pd": number("Weighted mean of the PDs."),
        **DEFAULT_RATE,
        **INTERVAL,
        "pluto_tasche": number("Upper bound on the PD, for a grade with few defaults."),
    },
)
ANALYSIS = Analysis(
    name="backtests",
    question="Do the PDs pass the usual tests, overall and in each grade?",
    needs=[Need.OUTCOMES],
    metrics=[*BACKTESTS, "mean_pd", "default_rate"],
    tables=[LIGHTS, MASTER_SCALE, GRADES],
    findings=[BACKTEST],
    run=backtest_grades,
)
