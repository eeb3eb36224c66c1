"""The level of the supervisors' tests, the coverage of their bounds, and whether a light catches what it claims to.

Everything is simulated. Run: python experiments/backtests/supervisors.py [repeats] [table ...]
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from alarm_rates import BOOKS, independent, show, study
from histories import PDS, Economy, history
from scipy import stats
from scipy.special import expit, logit, ndtr

from pdbench import metrics
from pdbench.analyses import long_run
from pdbench.analyses.backtests import backtest_grades
from pdbench.analyses.overrides import judge_overrides
from pdbench.analyses.rating_scale import judge_scale
from pdbench.data.stores import FeaturesInMemory
from pdbench.metrics import ecb
from pdbench.schema.roster import Roster

LEVEL = 0.05
ECONOMIES = {
    "5 years, 5%, 0.3": Economy(5, 0.05, 0.3),
    "5 years, 12%, 0.6": Economy(5, 0.12, 0.6),
    "10 years, 5%, 0": Economy(10, 0.05, 0.0),
    "10 years, 12%, 0.6": Economy(10, 0.12, 0.6),
    "20 years, 5%, 0.3": Economy(20, 0.05, 0.3),
    "20 years, 12%, 0.6": Economy(20, 0.12, 0.6),
}
GRADE_PDS = np.geomspace(0.002, 0.2, 7)
GRADE_SHARES = np.array([0.08, 0.15, 0.24, 0.24, 0.15, 0.09, 0.05])


def margins(repeats):
    """How often the rate plus its margin reaches the true PD, in three grades, beside two simpler margins."""
    config = study(*independent(np.random.default_rng(0), 100)).config
    table = {}
    for name, economy in ECONOMIES.items():
        draws = [one_margin(history(rng, economy), config) for rng in generators(repeats // 2)]
        means, medians = pd.DataFrame(draws).mean(), pd.DataFrame(draws).median()
        estimate = f"{medians['estimate']:.1%}" if economy.years >= long_run.YEARS_FOR_A_CORRELATION else ""
        table[name] = means.drop(["bound", "estimate"]).to_dict() | {
            "1%: median bound": f"{medians['bound']:.1%}",
            "Median estimate of the correlation": estimate,
        }
    return pd.DataFrame(table).T


def one_margin(past, config):
    shared = long_run.cycle_of(past, config)
    grades = [past.of_grade(grade) for grade in range(len(PDS))]
    rows = [long_run.average(own, own.n[:, 0] * true, shared, config) for own, true in zip(grades, PDS, strict=True)]
    bounds = [row["long_run_default_rate"] + row["margin"] for row in rows]
    rates = past.defaults[:, 1] / past.n[:, 1]
    student = rates.mean() + stats.t.ppf(1 - LEVEL, len(rates) - 1) * stats.sem(rates)
    binomial = metrics.pluto_tasche(past.n[:, 1].sum(), past.defaults[:, 1].sum(), 1 - LEVEL)[0]
    return {
        **{f"PD {100 * true:g}%": bound >= true for true, bound in zip(PDS, bounds, strict=True)},
        "1%: Student's t on the years": student >= PDS[1],
        "1%: binomial": binomial >= PDS[1],
        "False finding": metrics.holm([row["p_value"] for row in rows]).min() < LEVEL,
        "bound": bounds[1],
        "estimate": rows[1]["estimated_correlation"] or 0.0,
    }


def bounds(repeats):
    """How often a 90% Pluto-Tasche bound reaches the PD of 800 obligors, at a correlation of 12%."""
    bound = cache(lambda defaults, *model, **years: metrics.pluto_tasche(800, defaults, 0.9, *model, **years)[0])
    rng = np.random.default_rng(0)
    table = {}
    for true in (0.003, 0.01, 0.03):
        row = table[f"PD {true:.1%}"] = {}
        for years, label in ((1, "One year"), (5, "Five years")):
            lags = np.abs(np.subtract.outer(range(years), range(years)))
            factor = rng.multivariate_normal(np.zeros(years), 0.3**lags, 5 * repeats)
            survival = stats.norm.sf((stats.norm.ppf(true) + 0.12**0.5 * factor) / 0.88**0.5).prod(axis=1)
            counts = rng.binomial(800, 1 - survival).tolist()
            for correlation, kind in ((0.12, "correlated"), (0.0, "independent")):
                row[f"{label}, {kind}"] = np.mean([bound(each, correlation, years=years) >= true for each in counts])
    return pd.DataFrame(table).T


def counts(repeats):
    """How often each test of counts rejects at 5% when its hypothesis is just true."""
    sizes = {"500 customers": 500, "5,000": 5_000, "50,000": 50_000}
    return pd.DataFrame(
        {
            name: pd.DataFrame([p_values(rng, size) for rng in generators(repeats)]).lt(LEVEL).mean()
            for name, size in sizes.items()
        }
    )


def p_values(rng, size):
    n = rng.multinomial(size, GRADE_SHARES)
    defaults = rng.binomial(n, GRADE_PDS)
    true_auc = ecb.graded_auc(1e9 * GRADE_SHARES, 1e9 * GRADE_SHARES * GRADE_PDS).auc
    auc, variance = ecb.graded_auc(n, defaults) if defaults.sum() > 1 else (np.nan, 1)
    moves = rng.multinomial(n[0], [0.6, 0.15, 0.15, 0.1])[:3] * np.ones((3, 1))
    years = np.full(5, size // 5)
    calm, moving = (
        rng.binomial(years, ndtr((-1.88 + rho**0.5 * rng.normal(size=5)) / (1 - rho) ** 0.5)) for rho in (0, 0.05)
    )
    return {
        "ECB Jeffreys, portfolio": metrics.jeffreys(size, defaults.sum(), n @ GRADE_PDS / size),
        "ECB Jeffreys, grade at 0.2%": metrics.jeffreys(n[0], defaults[0], GRADE_PDS[0]),
        "ECB AUC": metrics.auc_test(true_auc, auc, variance**0.5).p_value,
        "ECB migration z-test": ndtr(ecb.migration_z(moves, np.full(3, n[0]))[0, 2]),
        "ECB Herfindahl": ecb.herfindahl_test(ecb.variation(n), ecb.variation(GRADE_SHARES), len(n)).p_value,
        "Heterogeneity": metrics.heterogeneity(n[2], rng.binomial(n[2], 0.1), n[4], rng.binomial(n[4], 0.1)).p_value,
        "Traffic lights, five years": metrics.traffic_lights(years, calm, np.full(5, ndtr(-1.88))).p_value,
        "The same, at a correlation of 5%": metrics.traffic_lights(years, moving, np.full(5, ndtr(-1.88))).p_value,
    }


def scales(repeats):
    """How often a slice of a sound grade is confirmed, or overrides that change nothing are called better or worse."""
    return pd.DataFrame(
        {
            name: pd.DataFrame([one_scale(rng, make_book) for rng in generators(repeats // 5)]).mean()
            for name, make_book in BOOKS.items()
        }
    )


def one_scale(rng, make_book):
    loans, truth = make_book(rng)
    review = replace(study(loans, truth), features=FeaturesInMemory())
    slices = judge_scale(review).tables.get("homogeneity")
    # The model and the overrides err alike, on the fifth of the obligors that is overridden.
    owner = np.arange(len(loans)) if loans.obligor is None else loans.obligor
    before, after = rng.normal(0, 0.5, (2, owner.max() + 1))[:, owner] * (owner % 5 == 0) + truth
    roster = Roster(**dict.fromkeys(Roster.__annotations__) | {"before_overrides": expit(before)})
    review = study(replace(loans, row=np.arange(len(loans))), after)
    review = replace(review, roster=replace(roster, in_book=np.arange(len(loans))))
    effects = judge_overrides(review).tables["override_effects"]["effect"]
    return {
        "Homogeneity": slices is not None and slices["confirmed"].any(),
        "Overrides": effects.isin(["better", "worse"]).any(),
    }


def catches(repeats):
    """How often a light leaves green when the true default rates are as many times the PDs as it claims to catch."""
    table = {}
    for name, loans, grade in (("20,000 loans", 20_000, "all"), ("2,000", 2_000, "all"), ("One grade", 5_000, "G")):
        book, scores = independent(np.random.default_rng(0), loans)
        fair = [lights(book, scores, 1, grade, rng)["detectable"] for rng in generators(21)]
        claims = pd.concat(fair, axis=1).median(axis=1).dropna().drop("vasicek")
        table[name] = {}
        for test, multiple in claims.items():
            seen = [lights(book, scores, multiple, grade, rng).loc[test, "light"] for rng in generators(repeats // 10)]
            table[name][test] = f"{np.mean(np.array(seen) != 'green'):.0%} at ×{multiple:.2f}"
        table[name]["vasicek"] = correlated_catch(fair[0]["vasicek"], scores, grade)
    return pd.DataFrame(table)


def lights(book, scores, multiple, grade, rng):
    loans = replace(book, defaulted=rng.random(len(book)) < multiple * expit(scores))
    table = backtest_grades(study(loans, scores)).tables["backtests"]
    return table[table["grade"] == grade].set_index("test")


def correlated_catch(multiple, scores, grade):
    """This test's claim is of an economy that moves, so its defaults are drawn as counts."""
    pds = expit(scores if grade == "all" else scores[(scores > logit(0.04)) & (scores <= logit(0.08))])
    rng = np.random.default_rng(0)
    rates = ndtr((stats.norm.ppf(multiple * pds.mean()) + 0.05**0.5 * rng.normal(size=2_000)) / 0.95**0.5)
    seen = [metrics.binomial(len(pds), each, pds.mean(), correlation=0.05) for each in rng.binomial(len(pds), rates)]
    return f"{np.mean(np.array(seen) < LEVEL):.0%} at ×{multiple:.2f}"


def generators(count):
    return np.random.default_rng(0).spawn(count)


TABLES = {each.__name__: each for each in (counts, scales, margins, bounds, catches)}

if __name__ == "__main__":
    for name in sys.argv[2:] or TABLES:
        show(TABLES[name].__doc__, TABLES[name](int(sys.argv[1]) if sys.argv[1:] else 2_000))
