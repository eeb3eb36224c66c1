import numpy as np
import pandas as pd
import pytest
from books import independent
from scipy.integrate import trapezoid
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

import pdbench
from pdbench.schema.catalogue import METRICS


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(2)
    loans = independent(rng, 24_000)
    return loans.assign(
        weight=rng.integers(1, 4, len(loans)).astype(float),
        balance=rng.integers(1_000, 9_000, len(loans)).astype(float),
        channel=rng.choice(["branch", "broker", "web"], len(loans)),
        age=rng.integers(20, 70, len(loans)),
        income=rng.lognormal(10, 1, len(loans)),
    )


def compare(loans, challengers=("large_gain",), champion="champion", **options):
    return pdbench.compare(loans, target="defaulted", champion=champion, challengers=challengers, **options)


@pytest.fixture(scope="module")
def results(book):
    money = {"money": {"margin": 0.04, "cutoff": 0.08, "approval_rate": 0.7}}
    return compare(
        book, weight="weight", segments=["channel"], data={"exposure": "balance", "lgd": 0.5}, evaluation=money
    )


def values(results, model, segment="all"):
    rows = results.metrics.query("model == @model and segment == @segment and baseline != 'champion_recalibrated'")
    return rows.set_index("metric")["value"]


def curve(results, model, name):
    return results.curves.query("model == @model and curve == @name and segment_by == 'all'")


def test_compare_writes_nothing_and_keeps_the_frames_order(book, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = compare(book.head(2_000))
    assert list(tmp_path.iterdir()) == []
    assert results.predictions["pd:large_gain"].tolist() == book["large_gain"].head(2_000).tolist()
    assert results.verdict["ranking"]["headline"] in repr(results)
    assert "<table" in results._repr_html_()


def test_every_row_is_a_catalogued_metric_and_is_there_once(results):
    assert set(results.metrics["metric"]) <= set(METRICS)
    assert not results.metrics.duplicated(["model", "baseline", "fold", "segment_by", "segment", "metric"]).any()


def test_a_segment_column_named_like_a_built_in_slice_stays_apart_from_it(book):
    loans = book.head(6_000).assign(all="all", rating_grade=book["channel"].map({"web": "G"}).fillna("H"))
    metrics = compare(loans, segments=["all", "rating_grade"]).metrics
    assert set(metrics["segment_by"]) == {"all", "rating_grade", "data:all", "data:rating_grade"}
    assert not metrics.duplicated(["model", "baseline", "fold", "segment_by", "segment", "metric"]).any()


def test_a_segments_metrics_are_those_of_its_own_weighted_loans(book, results):
    web, ours = book[book["channel"] == "web"], values(results, "large_gain", "web")
    new, old = ((web["defaulted"], web[model]) for model in ("large_gain", "champion"))
    weights = {"sample_weight": web["weight"]}
    assert ours["gini"] == pytest.approx(2 * roc_auc_score(*new, **weights) - 1, abs=1e-12)
    assert ours["loss_uplift"] == pytest.approx(log_loss(*new, **weights) - log_loss(*old, **weights), abs=1e-12)
    assert ours["provisions"] == pytest.approx(web.eval("weight * large_gain * 0.5 * balance").sum())
    assert ours["realised_loss"] == pytest.approx(web.eval("weight * defaulted * 0.5 * balance").sum())


def test_profit_is_margin_on_approved_goods_less_losses_on_approved_bads(book, results):
    def profit(cutoff):
        approved = book[book["large_gain"] <= cutoff]
        return (approved["weight"] * approved["balance"] * np.where(approved["defaulted"], -0.5, 0.04)).sum()

    ours = values(results, "large_gain")
    assert ours["profit"] == pytest.approx(profit(0.08)) == ours["benefit"] - ours["cost"]
    by_cutoff = curve(results, "large_gain", "profit_by_cutoff")
    assert by_cutoff["y"].tolist() == pytest.approx([profit(cutoff) for cutoff in by_cutoff["x"]])
    assert curve(results, "large_gain", "profit_by_approval")["y"].iloc[[0, -1]].tolist() == pytest.approx(
        [0, profit(1)]
    )


def test_swap_sets_are_the_loans_only_one_model_approves(book, results):
    def approved(model):
        return book.sort_values(model)["weight"].cumsum().sort_index() <= 0.7 * book["weight"].sum()

    swaps, swapped_in = (
        results.tables["swap_sets"].set_index("group"),
        book[approved("large_gain") & ~approved("champion")],
    )
    assert swaps.loc["swapped in", "n"] == pytest.approx(len(swapped_in), abs=2)
    assert swaps.loc["swapped in", "n_defaults"] == pytest.approx(swapped_in["defaulted"].sum(), abs=1)
    assert swaps.loc["swapped in", "share"] == pytest.approx(swaps.loc["swapped out", "share"])
    assert swaps["share"].sum() == pytest.approx(1)


def test_payout_curves_add_up_to_the_payout(book):
    results = compare(book)
    by_class = pd.concat([curve(results, "large_gain", name) for name in ("payout_goods", "payout_bads")])
    total = values(results, "large_gain")["payout"]
    assert (by_class["y"] * by_class["n"]).sum() == pytest.approx(total)
    assert curve(results, "large_gain", "payout_total")["y"].iloc[-1] == pytest.approx(total)


def test_the_area_under_the_cap_curve_gives_the_gini(results):
    cap, ours = curve(results, "champion", "cap"), values(results, "champion")
    accuracy_ratio = (2 * trapezoid(cap["y"], cap["x"]) - 1) / (1 - ours["default_rate"])
    assert accuracy_ratio == pytest.approx(ours["gini"], abs=2e-3)


def test_segments_that_err_in_opposite_directions_are_a_finding(book, results):
    skewed = book.assign(skewed=book["champion"] * book["channel"].map({"branch": 1.4, "broker": 1, "web": 0.6}))
    findings = compare(skewed.assign(skewed=skewed["skewed"].clip(0, 1)), champion="skewed", segments=["channel"])
    (finding,) = (each for each in findings.manifest["findings"] if each["kind"] == "opposite_errors")
    assert (finding["model"], finding["column"]) == ("skewed", "channel")
    assert "opposite_errors" not in {each["kind"] for each in results.manifest["findings"]}


def test_a_planted_weak_slice_is_found_confirmed_and_its_features_drive_the_difference(book):
    planted = (book["channel"] == "web") & (book["age"] < 35)
    loans = book.assign(flawed=expit(logit(book["champion"]) + 1.5 * planted))
    tables = compare(loans, ["flawed"], segments=["channel"], data={"features": ["age", "income"]}).tables
    worst = tables["disagreement"].query("direction == 'loses'").iloc[0]
    assert worst["confirmed"]
    assert "channel = web" in worst["slice"]
    assert "age ≤" in worst["slice"]
    assert set(tables["drivers"]["feature"].head(2)) == {"age", "channel"}


def test_slices_found_between_equal_models_are_seldom_confirmed(book):
    confirmed = []
    for seed in range(12):
        loans = independent(np.random.default_rng(seed), 8_000).join(book[["channel", "age", "income"]])
        found = compare(loans, ["equal_1"], segments=["channel"], data={"features": ["age", "income"]}).tables
        if "disagreement" in found:
            confirmed.append(found["disagreement"]["confirmed"].any())
    assert len(confirmed) >= 8
    assert sum(confirmed) <= 2


def test_the_bootstrap_can_be_selected_as_a_cross_check(book):
    formula, resampled = (
        compare(book.head(4_000), evaluation={"intervals": method, "resamples": 100})
        .overall()
        .set_index(["model", "metric"])
        for method in ("formula", "bootstrap")
    )
    widths = [
        each.eval("upper - lower")["large_gain"][["gini_difference", "loss_uplift"]] for each in (formula, resampled)
    ]
    assert formula["value"].equals(resampled["value"])
    assert not widths[0].equals(widths[1])
    assert widths[1].tolist() == pytest.approx(widths[0].tolist(), rel=0.25)
