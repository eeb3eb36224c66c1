"""A lifetime study through every door."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from typer.testing import CliRunner

import pdbench
from pdbench.cli import app
from pdbench.metrics.capital import risk_weights
from pdbench.models.hazard.learners import aged
from pdbench.schema.loans import Feature
from pdbench.study.demo import write_demo

HORIZONS = [12, 24, 36]
HAZARDS = [
    {"name": "trees", "type": "hazard", "learner": "xgboost", "monotone": {"score": "decreasing"}},
    {"name": "card", "type": "hazard", "learner": "woe_logistic"},
]
TRUTH = {"name": "truth", "type": "scored", "column": "true_12", "term_structure": {24: "true_24", 36: "true_36"}}
SCENARIOS = {"calm": {"weight": 0.75}, "slump": {"weight": 0.25, "series": {"rate": {6: 9, 36: 9}}}}


def write_economy(folder, rates):
    months = np.arange("2014-01", "2023-01", dtype="M8[M]")
    pd.DataFrame({"month": months.astype(str), "rate": rates(months)}).to_csv(folder / "economy.csv", index=False)
    return {"path": str(folder / "economy.csv"), "date": "month", "series": "rate"}


def cycle(months):
    return 5 + np.sin(months.astype(int) / 5)


@pytest.fixture(scope="module")
def study(loans, config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lifetime")
    loans.to_parquet(folder / "loans.parquet")
    data = {"path": str(folder / "loans.parquet"), "segments": "region", "exposure": "balance", "lgd": 0.4}
    settings = config(
        data,
        split={"test_from": "2018-07", "test_months": 12, "folds": 2},
        lifetime={"horizons": HORIZONS, "economy": write_economy(folder, cycle), "scenarios": SCENARIOS},
        challengers=[TRUTH, *HAZARDS],
        evaluation={"capital": {"asset_class": "retail_other"}},
    )
    return pdbench.load(pdbench.run(settings, out=folder / "run", mlflow=False).folder)


@pytest.fixture(scope="module")
def tested(study, loans):
    return study.predictions.join(loans.drop(columns=["loan", "opened", "region", "balance"]), on="row")


def test_pds_never_fall_and_a_plain_pd_is_extended_at_a_constant_hazard(tested):
    for model in ("flat", "truth", "trees", "card", "flat_recalibrated"):
        pds = tested[[f"pd:{model}@{months}" for months in HORIZONS]].to_numpy()
        assert (np.diff(pds) > 0).all()
        assert (pds[:, 0] == tested[f"pd:{model}"]).all()
    assert tested["pd:flat@36"].to_numpy() == pytest.approx(1 - (1 - tested["true_12"]) ** 3)
    assert (tested["pd:truth@36"] == tested["true_36"]).all()


@pytest.mark.parametrize("model", ["trees", "card"])
def test_a_hazard_model_is_nearer_the_truth_than_a_constant_hazard(tested, model):
    assert tested[f"pd:{model}@36"].mean() == pytest.approx(tested["true_36"].mean(), rel=0.08)
    errors = {name: (tested[f"pd:{name}@36"] - tested["true_36"]).abs().mean() for name in (model, "flat")}
    assert errors[model] < errors["flat"]


@pytest.mark.parametrize("months", HORIZONS)
def test_each_horizons_metrics_are_scikit_learns_on_the_loans_followed_so_long(study, tested, months):
    ends = tested["opened"] + pd.DateOffset(months=months)
    own = tested[(ends <= "2022-07-31") & (tested["region"] == "north") & (tested["fold"] == "2018-07")]
    pair = own["defaulted_on"] <= ends[own.index], own[f"pd:trees@{months}"]
    rows = study.metrics.query("model == 'trees' and fold == '2018-07' and segment == 'north' and horizon == @months")
    value = rows.set_index("metric")["value"]
    assert value["gini"] == pytest.approx(2 * roc_auc_score(*pair) - 1)
    assert value["log_loss"] == pytest.approx(log_loss(*pair))
    assert value["loss_uplift"] == pytest.approx(log_loss(*pair) - log_loss(pair[0], own[f"pd:flat@{months}"]))
    assert value["observed_to_expected"] == pytest.approx(pair[0].mean() / pair[1].mean())
    assert rows.set_index("metric").loc["ece", ["lower", "upper"]].notna().all()


def test_the_lifetime_verdict_sees_a_term_structure_that_the_other_two_cannot(loans, config, judge):
    strict = {"observed_to_expected": {"amber": 1.07, "red": 1.25}}
    results = judge(config(split=None, challengers=[TRUTH], standards=strict), loans)
    outcomes = {use: (each["outcome"], each["model"]) for use, each in results.verdict.items()}
    assert outcomes == {"ranking": ("keep", "flat"), "pricing": ("keep", "flat"), "lifetime": ("promote", "truth")}
    level = results.tables["fitness"].query("model == 'flat' and metric == 'observed_to_expected'").set_index("use")
    assert level["light"].to_dict() == {"pricing": "green", "lifetime": "amber"}
    assert level.loc["lifetime", "reason"].startswith("at 36 months")
    assert list(results.league().index) == ["flat", "truth", "flat_recalibrated"]


def test_expected_loss_and_capital_are_sums_over_the_test_loans_and_reach_the_body(study, tested):
    losses = study.tables["expected_loss"].query("horizon == 36").set_index(["model", "scenario"])
    totals = {model: 0.4 * tested["balance"] @ tested[f"pd:{model}@36"] for model in ("flat", "trees")}
    of_trees = losses.loc["trees", "expected_loss"]
    assert of_trees["as known"] == pytest.approx(totals["trees"]) == of_trees["calm"] != of_trees["slump"]
    assert of_trees["weighted"] == pytest.approx(0.75 * of_trees["calm"] + 0.25 * of_trees["slump"])
    assets = risk_weights(tested["pd:trees"].clip(0.0005), 0.4, "retail_other") @ tested["balance"]
    assert study.tables["capital"].set_index("model").loc["trees", "rwa"] == pytest.approx(assets)
    body = (study.folder / "report.html").read_text().partition('id="annex')[0]
    leader, way, share = re.search(
        r"Switching to (\w+) would (\w+) [^(]* over 36 months by [^(]*\((.*?)\)", body
    ).groups()
    change = losses.loc[(leader, "weighted"), "expected_loss"] / totals["flat"] - 1
    assert (way, share) == ("raise" if change > 0 else "lower", f"{abs(change):.1%}")
    assert body.count(f"Switching to {leader} ") == 2
    assert "risk-weighted assets" in body and "a floor of 0.05% on PD" in body


@pytest.mark.parametrize("model", ["flat", "truth", "trees", "card"])
def test_score_gives_the_studys_term_structure(study, tested, model, tmp_path):
    arguments = ["score", str(study.folder), study.record.settings.data.path, "--model", model, "--out"]
    for _ in range(1 + (model == "flat")):  # an earlier output may be written over
        assert CliRunner().invoke(app, [*arguments, str(tmp_path / "pds.csv")], catch_exceptions=False).exit_code == 0
    last = tested[tested["fold"] == "2019-07"]
    scored = pd.read_csv(tmp_path / "pds.csv").iloc[last["row"]]
    for months in HORIZONS:
        assert scored[f"pd@{months}"].to_numpy() == pytest.approx(last[f"pd:{model}@{months}"].to_numpy())


def test_a_saved_hazard_takes_a_given_economy_keeps_its_direction_and_gives_reasons(study, loans):
    model = pdbench.load_model(study.folder, "trees")
    new = loans.tail(50).drop(columns="opened")
    with pytest.raises(pdbench.InputError, match="no 'opened' to look it up by"):
        model.score(new)
    pds = [model.score(new.assign(rate=5.0, score=new["score"] + rise)).by_horizon[36] for rise in (0, 0.3)]
    assert (pds[1] <= pds[0]).all() and (pds[1] < pds[0]).any()
    assert model.reasons(new.assign(rate=5.0, score=-2.5), 1, accept_shift="score")["reason_1"].mode().item() == "score"


def test_a_series_in_other_units_stops_a_saved_hazard(study, loans):
    model, new = pdbench.load_model(study.folder, "card"), loans.tail(50).assign(rate=0.05)
    with pytest.raises(pdbench.InputError, match="'rate' seems to be in other units"):
        model.score(new)
    assert model.score(new, accept_shift="rate").shifts.keys() == {"rate"}


def test_the_cost_of_switching_says_which_model_no_scenario_moves(loans, config, tmp_path):
    lifetime = {"horizons": [36], "economy": write_economy(tmp_path, cycle), "scenarios": SCENARIOS}
    settings = config({"exposure": "balance", "lgd": 0.4}, lifetime=lifetime, challengers=HAZARDS[1:])
    results = pdbench.run(settings, data=loans.iloc[::3], out=tmp_path / "run", mlflow=False)
    change = results.tables["expected_loss"].query("model == 'card' and scenario == 'as known'")["relative_change"]
    page = (results.folder / "report.html").read_text()
    sentence = page.split("No scenario moves flat. With the economy held as known, the switch would ")[1]
    assert f"({abs(change.item()):.1%})" in sentence[:50]
    assert "recorded as before" not in page and "breaks" not in results.tables


def test_the_study_verifies_and_is_monitored_over_its_horizons(study, loans, tmp_path):
    assert pdbench.verify(study.folder)
    monitored = pdbench.monitor(study.folder, loans, out=tmp_path / "later", observed_until="2022-07-31", mlflow=False)
    assert monitored.predictions["opened"].min() == pd.Timestamp("2019-07-01")
    both = monitored.predictions.merge(study.predictions, on="row")
    assert len(both) and both["pd:card@36_x"].to_numpy() == pytest.approx(both["pd:card@36_y"].to_numpy())
    assert monitored.verdict["lifetime"]["fitness"].keys() >= {"flat", "trees"}
    changed = pdbench.diff(study.folder, monitored.folder).metrics
    assert not changed.duplicated(["model", "baseline", "fold", "segment_by", "segment", "metric", "horizon"]).any()


def test_a_later_release_verifies_it_by_its_saved_models_where_the_files_have_moved(study, tmp_path, monkeypatch):
    moved = shutil.copytree(study.folder.parent, tmp_path / "moved")
    monkeypatch.setattr("pdbench.study.audit.verification.versions", lambda: {"pdbench": "9.0"})
    assert "saved models give the same" in repr(pdbench.verify(moved / "run", moved / "loans.parquet"))
    write_economy(moved, lambda months: 6.0)
    assert "economy.csv has changed" in repr(pdbench.verify(moved / "run", moved / "loans.parquet"))


def test_a_hazard_model_needs_no_gap_and_says_which_months_it_never_saw(loans, config, judge):
    champion = {"name": "old", "type": "scored", "column": "true_36"}
    settings = config(
        {"horizon_months": 36}, split={"test_from": "2017-01"}, champion=champion, challengers=HAZARDS[1:]
    )
    results = judge(settings, loans.iloc[::2])
    assert [each.end for each in results.record.windows if each.window != "test"] == ["2016-12-31"]
    assert (results.predictions["pd:card"] == results.predictions["pd:card@36"]).all()
    reach = [each for each in results.record.findings if each.kind == "hazard_reach"]
    assert [(each.severity, "more than 23 months" in each.message) for each in reach] == [("attention", True)]


def test_a_registered_hazard_model_gives_any_of_its_horizons(loans, config, home):
    import mlflow.pyfunc

    output = {"formats": ["html"], "mlflow": {"register": "loans"}}
    results = pdbench.run(config(champion=HAZARDS[1], output=output), loans.iloc[::3])
    mlflow.set_tracking_uri(f"sqlite:///{home / 'mlflow' / 'mlflow.db'}")
    try:
        model = mlflow.pyfunc.load_model("models:/loans@champion")
    finally:
        mlflow.set_tracking_uri(None)
    new = loans.iloc[::3].iloc[results.predictions["row"]]
    assert model.predict(new) == pytest.approx(results.predictions["pd:card"].to_numpy())
    assert model.predict(new, params={"horizon": 36}) == pytest.approx(results.predictions["pd:card@36"].to_numpy())


def pds_of(results, rows):
    kept = results.predictions[results.predictions["row"].isin(np.flatnonzero(rows))].set_index("row")
    return kept.filter(regex="pd:(trees|card)")


def test_nothing_from_the_tests_first_day_on_changes_a_pd(loans, config, judge, tmp_path):
    """The loans of that day keep their features. Every later outcome, loan and figure of the economy is changed."""
    opens, rng = pd.Timestamp("2019-01-01"), np.random.default_rng(1)
    loans = loans.iloc[::2].reset_index(drop=True)
    ended = loans["defaulted_on"].fillna(loans["repaid_on"])
    is_open = ~(ended < opens)
    later = loans["opened"].clip(lower=opens) + pd.to_timedelta(rng.integers(1, 600, len(loans)), "D")
    changed = loans.assign(
        defaulted_on=loans["defaulted_on"].mask(is_open, later.where(rng.random(len(loans)) < 0.2)),
        repaid_on=loans["repaid_on"].mask(is_open),
        score=loans["score"].mask(loans["opened"] > opens, 0.0),
    )
    pds = []
    for frame, rates in (
        (loans, cycle),
        (changed, lambda months: np.where(months < np.datetime64("2019-01"), cycle(months), 20)),
    ):
        lifetime = {"horizons": HORIZONS, "economy": write_economy(tmp_path, rates)}
        results = judge(config(lifetime=lifetime, challengers=HAZARDS), frame)
        pds.append(pds_of(results, loans["opened"] == opens))
    assert pds[0].shape[0] > 50 and pds[0].shape[1] == 8
    pd.testing.assert_frame_equal(*pds, check_exact=True)


def test_nor_does_it_in_a_weighted_panel_whose_loans_then_vanish_or_come_back(months, judge):
    frame = months.assign(age=months.groupby("loan_id").cumcount(), weight=1.0 + months["loan_id"] % 3)
    frame = frame[~((frame["loan_id"] % 7 == 0) & frame["month_end"].between("2021-10", "2022-01-01"))]
    data = {"date": "month_end", "id": "loan_id", "obligor": "customer_id", "weight": "weight"}
    data |= {"default_when": "dpd >= 90", "exit_when": "status = 'prepaid'"}
    config = {
        "data": data | {"features": ["bureau_score", "age", "dpd", "product"]},
        "split": {"test_from": "2022-01"},
        "lifetime": {"horizons": [6, 24], "age": "age"},
        "champion": {"name": "production", "type": "scored", "column": "pd_production"},
        "challengers": [HAZARDS[0] | {"monotone": {}}, HAZARDS[1]],
    }
    thinned = frame[(frame["month_end"] < "2022-01") | (frame["loan_id"] % 2 == 1)]
    whole, part = (judge(config, each).predictions.set_index(["loan_id", "month_end"]) for each in (frame, thinned))
    shared = part.index.intersection(whole.index)
    assert len(shared) > 1_000
    columns = ["pd:trees@24", "pd:card@6", "pd:card@24"]
    pd.testing.assert_frame_equal(whole.loc[shared, columns], part.loc[shared, columns], check_exact=True)


def test_capital_needs_no_lifetime_and_takes_pds_over_a_year(loans, config, judge):
    capital = {"asset_class": "corporate", "maturity_years": 4, "pd_floor": 0.02, "lgd_floor": 0.5}
    champion = {"name": "old", "type": "scored", "column": "true_24"}
    settings = config({"horizon_months": 24}, lifetime=None, champion=champion, evaluation={"capital": capital})
    results = judge(settings, loans)
    yearly = 1 - np.sqrt(1 - results.predictions["pd:old"])
    row = results.tables["capital"].iloc[0]
    assert row["rwa"] == pytest.approx(risk_weights(yearly.clip(0.02), 0.5, "corporate", maturity_years=4).sum())
    assert (row["pds_floored"], row["lgds_floored"]) == ((yearly < 0.02).sum(), len(yearly))
    assert "lifetime" not in results.verdict and "horizon" not in results.metrics


def test_a_rank_is_judged_on_its_order_and_a_horizon_that_no_loan_reached_is_not_judged(loans, config, judge):
    rank = {"name": "rank", "type": "scored", "column": "true_12", "kind": "rank", "higher_is": "riskier"}
    results = judge(config(lifetime={"horizons": [24, 60]}, champion=rank, challengers=[TRUTH]), loans)
    ginis = results.metrics.query("model == 'rank' and metric == 'gini' and horizon > 0").set_index("horizon")
    assert ginis["status"].to_dict() == {24: "ok", 60: "undefined"}
    assert results.verdict["lifetime"]["outcome"] == "inconclusive"
    assert any("followed for 60 months" in each.message for each in results.record.findings)


def test_no_light_is_borrowed_from_twelve_months_where_no_horizon_is_reached(loans, config, judge):
    verdict = judge(config(lifetime={"horizons": [120]}, challengers=[TRUTH]), loans).verdict["lifetime"]
    assert verdict["outcome"] == "inconclusive"
    assert set(verdict["fitness"].values()) == {"not assessed"}


def test_the_demo_promotes_a_hazard_model_that_learnt_the_economy(tmp_path):
    config = pdbench.load_config(write_demo(tmp_path, lifetime=True))
    results = pdbench.run(config.changed(output=config.output.changed(formats=["html"])), mlflow=False)
    assert results.verdict["lifetime"]["outcome"] == "promote"
    slopes = results.tables["hazard_economy"].query("cause == 'default'")["slope"]
    assert slopes.to_numpy() == pytest.approx(0.15, abs=0.06)
    hindsight = results.tables["actual_path"].query("horizon == 24")
    assert (hindsight["forecast_ratio"] > 1.03).all()  # unemployment rose after the test opened


def test_the_sba_study_runs_as_shipped_and_states_its_bias(real_data, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(real_data / "sba_504.csv.gz", tmp_path / "data")
    path = shutil.copy(Path(__file__).parents[2] / "configs/sba_504_lifetime.yaml", tmp_path)
    config = pdbench.load_config(path)
    results = pdbench.run(config.changed(output=config.output.changed(formats=["html"])), mlflow=False)
    assert "late vintages overstate risk" in (results.folder / "report.html").read_text()
    loans = pd.read_csv(real_data / "sba_504.csv.gz", parse_dates=["ApprovalDate", "ChargeOffDate"])
    tested = loans.iloc[results.predictions["row"]]
    rate = (tested["ChargeOffDate"] <= tested["ApprovalDate"] + pd.DateOffset(months=84)).mean()
    curve = results.curves.query("curve == 'cumulative_default' and segment_by == 'all'")
    assert curve["y"].iloc[-1] == pytest.approx(rate)


@pytest.mark.parametrize("name", ["trees", "card"])
@pytest.mark.parametrize("age", [None, Feature("score", "numeric")])
def test_scoring_all_bands_together_equals_scoring_each_afresh(name, age, study, loans):
    risk, new = pdbench.load_model(study.folder, name).base.estimator.risks_["default"], loans.tail(200)
    bands = np.arange(6)[:, None].repeat(len(new), axis=1)  # two more than were learnt
    afresh = [risk.log_odds(aged(new, age, band), band) for band in bands]
    assert np.array([*risk.in_each_band(new, age, 5)]) == pytest.approx(np.array(afresh))
