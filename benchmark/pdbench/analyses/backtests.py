"""The back-tests of each model, overall and in each grade of the master scale."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.grading.level_tests import LevelTests
from pdbench.analyses.grading.lights import LIGHTS, Battery, backtests_table, is_two_sided
from pdbench.analyses.grading.scale import MasterScale
from pdbench.analyses.grading.tallies import Tallies
from pdbench.analyses.slicing.slices import NO_PDS, Slice, groups
from pdbench.analyses.slicing.years import whole_years
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.config import Config
from pdbench.config.judging import Backtests
from pdbench.metrics import backtests, holm
from pdbench.metrics.goodness import Counts, effective_counts
from pdbench.metrics.low_default import upper_bound
from pdbench.metrics.sample import Undefined
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.catalogue import BACKTESTS
from pdbench.schema.evidence import ALL, RATING_GRADE, Evidence, Place
from pdbench.schema.findings import BACKTEST, Finding
from pdbench.schema.loans import Ints
from pdbench.schema.tables import DEFAULT_RATE, INTERVAL, MODEL, SIZE, TableSchema, number, text

TESTS = (
    "jeffreys",
    "binomial",
    "vasicek",
    "hosmer_lemeshow",
    "spiegelhalter",
    "normal_test",
    "traffic_lights",
    "ordering",
)


def backtest_grades(review: Review) -> Evidence:
    predictions, config = review.predictions, review.config
    whole = Slice(predictions, config)
    scale = MasterScale.of(config, predictions)
    sizes = [rows.stop - rows.start for rows in whole_years(predictions.loans).values()]
    years = np.repeat(np.arange(len(sizes), dtype=np.int16), sizes) if sizes else None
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
    # A grade with few defaults cannot show how much its obligors repeat, so it takes that from the whole book.
    worth = overall.n / whole.sample.total
    by_grade = Tallies.of(graded.codes, len(scale.uppers), pds, worth)
    LevelTests(whole, battery, pds, overall, years).run_overall(by_grade)
    battery.index(whole, "concentration", backtests.concentration(by_grade.n), settings.concentration)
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
        LevelTests(part, battery, own, counts, years).run_in_grade()
        if safer:
            inversions.append(backtests.inversion(safer.n, safer.defaults, counts.n, counts.defaults))
            battery.run(part, "ordering", lambda: inversions[-1])
        bounds = _bounds(by_grade, graded.codes[members[0]], years, settings) if low_default else {}
        keys = {"model": battery.model, "grade": grade, "upper_pd": scale.uppers[grade]}
        rows.append(
            keys | {"share": part.sample.total / whole.sample.total} | _describe(part, battery.model, counts, bounds)
        )
        safer = counts
    battery.run(whole, "ordering", partial(_worst_inversion, inversions))
    return rows


def _bounds(by_grade: Tallies, grade: int, years: Ints | None, settings: Backtests) -> dict[str, float]:
    """Return Pluto and Tasche's bounds. For the correlated one, the loans are one cohort seen in each year."""
    n, defaults = by_grade.n[grade:].sum(), by_grade.defaults[grade:].sum()
    count = 1 if years is None else int(years[-1]) + 1
    # A cohort shrinks by its defaults, so this is the size from which it gives n obligor-years.
    cohort = n / count if not 0 < defaults < n else defaults / -math.expm1(count * math.log1p(-defaults / n))
    level = settings.bound_confidence
    return {
        "pluto_tasche": upper_bound(n, defaults, level),
        "pluto_tasche_correlated": upper_bound(
            cohort, defaults, level, settings.correlation, count, settings.year_correlation
        ),
    }


def _describe(part: Slice, model: str, counts: Counts, bounds: dict[str, float]) -> dict[str, Any]:
    """Record a grade's rates, and return them with its counts."""
    sample = part.sample
    lower, upper = map(float, part.intervals.wilson(sample.default_rate, counts.n))
    part.record(model, "mean_pd", counts.mean_pd)
    part.record(model, "default_rate", Estimate(sample.default_rate, lower, upper))
    for name, bound in bounds.items():
        part.record(model, name, bound)
    sizes = {"n": sample.n, "n_defaults": sample.n_defaults, "effective_n": float(counts.n)}
    rates = {"mean_pd": counts.mean_pd, "default_rate": sample.default_rate, "lower": lower, "upper": upper}
    return sizes | rates | bounds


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
    failed = f"fails the binomial back-test {' and '.join(places)}, allowing for the number of grades"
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
        "pluto_tasche_correlated": number("The same at the assumed asset correlation, over the test window's years."),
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
