import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from statsmodels.stats.outliers_influence import variance_inflation_factor

from models.made_up import SPECIAL, check, fit_as_in_a_study, loans, pds_of
from pdbench.models import WoeLogistic
from pdbench.support.errors import InputError

FRAME, DEFAULTED, _ = loans()


def regression_of(model, frame):
    table = model.explain()["coefficients"]
    return table, sm.add_constant(model.woe(frame)[table.feature[1:]]).to_numpy()


@pytest.mark.parametrize("rows", [3000, 60_000])
def test_unpenalised_coefficients_errors_and_vif_are_those_of_statsmodels(rows):
    frame, defaulted, _ = loans(rows)
    table, terms = regression_of(WoeLogistic(ridge=0, optimism=0).fit(frame, defaulted), frame)
    oracle = sm.Logit(defaulted, terms).fit(disp=0, cov_type="HC0")
    assert table.coefficient.to_numpy() == pytest.approx(oracle.params, abs=1e-5)
    assert table.standard_error.to_numpy() == pytest.approx(oracle.bse, rel=1e-3)
    assert table.p_value.to_numpy() == pytest.approx(oracle.pvalues, abs=1e-3)
    vif = [variance_inflation_factor(terms, j) for j in range(1, len(table))]
    assert table.vif[1:].to_numpy() == pytest.approx(vif, rel=0.01)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_standard_errors_respect_weights_and_obligors():
    frame, defaulted, _ = loans(20_000)
    rng = np.random.default_rng(5)
    obligor = rng.integers(0, 20_000, 60_000)
    frame, defaulted, weights = frame.iloc[obligor], defaulted[obligor], rng.uniform(10, 90, 60_000)
    model = WoeLogistic(ridge=0, optimism=0).fit(frame, defaulted, weights, obligor=obligor)
    table, terms = regression_of(model, frame)
    glm = sm.GLM(defaulted, terms, sm.families.Binomial(), var_weights=weights)
    oracle = glm.fit(cov_type="cluster", cov_kwds={"groups": obligor, "use_correction": False})
    assert table.coefficient.to_numpy() == pytest.approx(oracle.params, abs=1e-5)
    assert table.standard_error.to_numpy() == pytest.approx(oracle.bse, rel=1e-3)


def test_repeating_every_snapshot_changes_neither_the_scorecard_nor_its_errors():
    frame, twice = FRAME.drop(columns=["income [k<1]", "score"]), np.tile(np.arange(3000), 2)
    once = WoeLogistic().fit(frame, DEFAULTED).explain()["coefficients"]
    repeated = WoeLogistic().fit(frame.iloc[twice], DEFAULTED[twice], obligor=twice).explain()["coefficients"]
    pd.testing.assert_frame_equal(once, repeated, atol=1e-6)


def test_adding_up_the_points_table_by_hand_gives_the_pd():
    model = WoeLogistic(special_values=SPECIAL, points=700, odds=20, pdo=40).fit(FRAME, DEFAULTED)
    card = model.explain()["bins"].dropna(subset="points")

    def holds(row, value):
        if row.kind != "interval":
            return ("(missing)" if pd.isna(value) else str(value).removesuffix(".0")) in row.bin.split(", ")
        lower, upper = map(float, row.bin[1:-1].split(", "))
        return lower <= value < upper and value not in SPECIAL.get(row.feature, ())

    sample = FRAME[:60].to_dict("records")
    points = np.array(
        [sum(row.points for row in card.itertuples() if holds(row, loan[row.feature])) for loan in sample]
    )
    assert pds_of(model, FRAME[:60]) == pytest.approx(1 / (1 + 20 * 2 ** ((points - 700) / 40)))


def test_each_dropped_feature_has_its_reason():
    rng = np.random.default_rng(0)
    strong, other, weak = rng.normal(size=(3, 20_000))
    frame = pd.DataFrame({"a": strong, "a_copy": strong, "echo": strong + 0.8 * other, "weak": weak, "same": 1})
    defaulted = rng.random(20_000) < expit(1.5 * strong - 0.4 * frame.echo - 2)
    tables = WoeLogistic(min_iv=0.02).fit(frame, defaulted).explain()
    reason = tables["selection"].set_index("feature").reason
    assert reason.a == "" and tables["coefficients"].feature.tolist() == ["(intercept)", "a"]
    assert reason.a_copy.startswith("correlation of 1.00 with a") and reason.echo.startswith("wrong sign")
    assert reason.weak.endswith("is below 0.02") and reason.same.startswith("no split")


def test_a_many_level_category_of_noise_barely_moves_the_pds():
    frame = pd.DataFrame({"postcode": np.random.default_rng(7).integers(0, 150, 3000).astype(str)})
    assert pds_of(WoeLogistic().fit(frame, DEFAULTED), frame).std() < 0.02
    assert pds_of(WoeLogistic(shrinkage=0, optimism=0).fit(frame, DEFAULTED), frame).std() > 0.07


def test_a_monotone_constraint_binds_amounts_but_not_missing_or_special_values():
    model = WoeLogistic(special_values=SPECIAL, monotone={"score": "increasing"}).fit(FRAME, DEFAULTED)
    probe = FRAME.iloc[[0] * 300].assign(score=[-9, np.nan, *range(450, 748)])
    pds = pds_of(model, probe)
    assert (np.diff(pds[2:]) >= 0).all() and pds[0] > pds[1] > pds[2]


@pytest.mark.parametrize("seed", range(8))
def test_both_woe_and_observed_rates_follow_the_trend_however_hard_bins_are_shrunk(seed):
    frame, defaulted, _ = loans(500, seed)
    model = WoeLogistic(shrinkage=20, min_bin_share=0.02, trend="decreasing").fit(frame[["income [k<1]"]], defaulted)
    bins = model.explain()["bins"].query("kind == 'interval'")
    assert len(bins) > 1 and bins.woe.is_monotonic_increasing and bins.default_rate.is_monotonic_decreasing
    assert bins.share.min() >= 0.02


def test_fixed_bins_are_used_as_written_even_when_empty():
    fixed = {"score": [0, 550, 600, 9000], "region": [["NA", "[red]"], ["Mars"]]}
    model = fit_as_in_a_study(FRAME, DEFAULTED, type="woe_logistic", params={"bins": fixed})
    bins = model.explain()["bins"].set_index(["feature", "bin"])
    assert bins.n["score", "[550, 600)"] == FRAME.score.between(550, 599).sum()
    assert bins.loc[("score", "[9000, inf)"), ["n", "woe"]].tolist() == [0, 0]
    assert bins.loc["region"].index.tolist() == ["NA, [red]", "Mars", "<25%, Côte d'Or", "(missing)", "(unseen)"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"params": {"bins": {"scor": [1]}}}, r"champion.params.bins.scor: .*Did you mean 'score'"),
        ({"params": {"bins": {"score": [2, 1]}}}, "edges must rise"),
        ({"params": {"bins": {"region": [1]}}}, "must be groups"),
        ({"params": {"bins": {"score": [["a"]]}}}, "must be edges"),
        ({"params": {"bins": {"region": [["a"], ["a"]]}}}, "listed twice"),
        ({"params": {"bins": {"score": [1]}}, "monotone": {"score": "increasing"}}, "cannot also be"),
        ({"monotone": {"region": "increasing"}}, "champion.monotone.region: 'region' is categorical"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_training(model, message):
    with pytest.raises(InputError, match=message):
        check(FRAME, type="woe_logistic", **model)


@pytest.mark.parametrize("model", [{"type": "woe_logistic"}, {"type": "xgboost", "params": {"n_estimators": 1}}])
def test_a_fit_takes_less_memory_than_a_float64_copy_of_the_features(model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(25, 200_000)).T).add_prefix("x")
    defaulted = rng.random(len(frame)) < expit(frame.sum(axis=1) / 5 - 3)
    fit_as_in_a_study(frame[:500], defaulted[:500], **model)  # imports are not the fit's memory
    tracemalloc.start()
    fit_as_in_a_study(frame, defaulted, **model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.memory_usage().sum()


def test_a_flag_learnt_as_true_and_false_scores_the_same_as_one_and_zero():
    flag = np.arange(2_000) % 2 == 0
    model = WoeLogistic().fit(pd.DataFrame({"flag": flag.astype(str)}), np.arange(2_000) % 20 < np.where(flag, 8, 2))
    as_words, as_digits = (model.predict_proba(pd.DataFrame({"flag": each})) for each in (["True", "False"], [1, 0]))
    assert as_digits.tolist() == as_words.tolist()
    assert as_words[0, 1] > 2 * as_words[1, 1]


def test_loans_that_lack_every_bureau_feature_are_not_penalised_once_for_each():
    rng = np.random.default_rng(0)
    bureau, no_record = rng.normal(size=(6, 20_000)), rng.random(20_000) < 0.15
    defaulted = rng.random(20_000) < expit(np.where(no_record, -1.2, 0.4 * bureau.sum(axis=0) - 2.5))
    frame = pd.DataFrame(np.where(no_record, np.nan, bureau).T).add_prefix("x")
    fitted, textbook = (WoeLogistic(shrinkage=each).fit(frame, defaulted) for each in (None, 0))
    errors = [abs(pds_of(model, frame[no_record])[0] - defaulted[no_record].mean()) for model in (fitted, textbook)]
    assert errors[0] < 0.01 and errors[1] > 0.03
    missing = fitted.explain()["bins"].query("kind == 'missing'")
    measured = np.log(no_record[~defaulted].mean() / no_record[defaulted].mean())
    assert (missing.woe + missing.overlap).tolist() == pytest.approx([measured] * 6, abs=0.01)
    assert fitted.woe(frame[no_record]).iloc[0].tolist() == missing.woe.tolist()


def test_a_few_loans_that_lack_every_feature_in_a_large_book_keep_a_sane_pd():
    rng = np.random.default_rng(0)
    bureau = rng.normal(size=(4, 300_000))
    defaulted = rng.random(300_000) < expit(0.4 * bureau.sum(axis=0) - 3)
    passed_over = [row for row in range(120) if row % 19 and row % 20]  # by an evenly spaced sample of the goods
    lacking = np.r_[np.flatnonzero(defaulted)[:12], np.flatnonzero(~defaulted)[passed_over]]
    bureau[:, lacking] = np.nan
    frame = pd.DataFrame(bureau.T).add_prefix("x")
    model = fit_as_in_a_study(frame, defaulted, type="woe_logistic")
    assert pds_of(model, frame.iloc[lacking])[0] < 2 * defaulted[lacking].mean()


@pytest.mark.parametrize("kind", [float, str])
def test_a_rare_but_decisive_flag_gets_its_own_bin_in_a_small_book(kind):
    flag = np.arange(2_000) < 20
    defaulted = np.random.default_rng(0).random(2_000) < np.where(flag, 0.9, 0.05)
    frame = pd.DataFrame({"bankrupt": flag.astype(kind)})
    assert pds_of(WoeLogistic().fit(frame, defaulted), frame)[0] > 0.25


def test_the_ridge_makes_coefficients_alike_rather_than_small():
    fits = [WoeLogistic(ridge=ridge).fit(FRAME.drop(columns="noise"), DEFAULTED) for ridge in (0, 100)]
    free, pulled = (np.array(list(model.coefficients_.values())) for model in fits)
    assert np.ptp(pulled) < np.ptp(free) and pulled.mean() < 0.75 * free.mean()
