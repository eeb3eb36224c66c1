import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import pdbench
from challenge.planted import FEATURES, book, messages, scored
from pdbench.analyses.challenge.shapes import _Curves
from pdbench.metrics.sample import Sample
from pdbench.metrics.uncertainty import Intervals
from pdbench.training.trials.moves import moved

LOGISTIC = {"name": "own", "type": "python"}


def changes(table, **equal):
    return table.query(" and ".join(f"{name} == {value!r}" for name, value in equal.items())).set_index("measure")


@pytest.mark.parametrize("model", ["card", "xgb", "linear"])
def test_a_scenario_gives_what_scoring_a_changed_file_gives(study, loans, model):
    test = loans[loans["sample"] == "test"]
    poorer = test.assign(income=np.where(test.income == -9, -9, test.income * 0.8))
    before, after = (pdbench.load_model(study.folder, model).predict(each) for each in (test, poorer))
    cutoff = study.manifest["money"]["cutoff"]
    grades = study.tables["master_scale"].upper_pd
    expected = {
        "mean_pd": after.mean() - before.mean(),
        "gini": 2 * (roc_auc_score(test.bad, after) - roc_auc_score(test.bad, before)),
        "regraded": np.mean(np.searchsorted(grades, after) != np.searchsorted(grades, before)),
        "approval_rate": np.mean(after <= cutoff) - np.mean(before <= cutoff),
    }
    measured = changes(study.tables["scenarios"], model=model, scenario="income_down")
    assert measured.change.to_dict() == pytest.approx(expected, abs=1e-9)
    assert measured.lower["mean_pd"] > 0


def test_a_blanked_input_gives_what_scoring_it_gives_even_through_a_derived_feature(study, loans):
    test = loans[loans["sample"] == "test"]
    model = pdbench.load_model(study.folder, "linear")
    blank = model.predict(test.assign(income=np.nan), accept_shift=model.watched)
    measured = changes(study.tables["sensitivity"], model="linear", input="income", move="missing")
    assert measured.change["mean_pd"] == pytest.approx(blank.mean() - model.predict(test).mean(), abs=1e-9)


def test_a_cliff_and_a_reversed_effect_are_found_and_nothing_else_is(study):
    shapes = study.tables["shapes"]
    assert set(shapes.input[shapes.cliff]) == {"tenure"} and "linear" not in set(shapes.model[shapes.cliff])
    assert set(shapes.input[shapes["reversed"]]) == {"debt"}
    assert "card has a cliff in tenure" in messages(study, "cliff", "card")[0]
    assert "should fall as debt rises" in messages(study, "reversed_effect", "xgb")[0]
    assert set(shapes.query("input == 'income'").direction) == {"decreasing"}, "one model's `monotone` declares it"


def test_a_trained_step_is_no_cliff_if_its_few_defaults_could_give_it_by_chance():
    """Two bins, so Woolf's error of a log odds ratio is the oracle. The same step in a frozen model is a cliff."""
    defaults, goods = np.array([4, 200]), np.array([296, 3_400])
    curves = np.tile(np.repeat(np.log(defaults / goods), [3, 18])[:, None], 50)
    # The jump is read over two steps, and the value between them belongs to neither side.
    information = np.repeat(1 / (1 / defaults + 1 / goods) / [2, 18], [3, 18])
    few, many, frozen = (
        _Curves(np.arange(21.0), curves, Sample(np.arange(50) < 10), each).steepest(Intervals())
        for each in (information, 10 * information, None)
    )
    woolf = np.sqrt((1 / defaults + 1 / goods).sum())
    assert few["jump_by_chance"] == pytest.approx(np.exp(norm.isf(0.025 / 19) * woolf))
    assert (few["cliff"], many["cliff"], frozen["cliff"]) == (False, True, True)


def test_what_cannot_be_done_is_said_and_the_rest_is_done(study):
    said = " ".join(messages(study, "not_challenged"))
    assert "sound is a column of scores" in said and "The scenario idle changes nothing" in said
    assert "where tenure" in messages(study, "weak_spot", "sound")[0]


def test_the_report_has_each_part(study):
    page = (study.folder / "report.html").read_text("utf-8")
    for words in ("Under the scenario", "Each input made missing", "lead over the refits", "Response to tenure"):
        assert words in page
    for words in ("Where each model errs most", "From a scorecard to free trees", "no legal conclusion"):
        assert words in page


def test_the_report_names_the_protected_group_that_fares_worst(study):
    page = (study.folder / "report.html").read_text("utf-8")
    table = page.split("The protected group that fares worst")[1].split("</table>")[0]
    assert all(f"sex: {group}" in table for group in study.tables["disparities"].query("model == 'card'").group)


def test_the_body_gives_the_ladders_steps_in_their_order(study):
    first, second = study.tables["ladder"].query("against == 'step' and metric == 'gini_difference'").value
    page = (study.folder / "report.html").read_text("utf-8").replace("−", "-")
    assert f"change the Gini by {first:z.3f}" in page and f"by a further {second:z.3f}" in page


def test_a_monitor_run_changes_the_frozen_models_inputs_and_fits_nothing(study):
    newer = book(1_500, seed=5).assign(loan=range(10_000, 11_500))
    tables = pdbench.monitor(study.folder, newer, mlflow=False).tables
    assert {"scenarios", "sensitivity", "disparities"} <= tables.keys() and not {"leads", "ladder"} & tables.keys()
    then, now = (each["shapes"].query("model == 'card' and input == 'tenure'") for each in (study.tables, tables))
    assert now.cliff.item() and now.jump_by_chance.item() == pytest.approx(then.jump_by_chance.item(), rel=0.1)


def frozen_study(loans, challenge, **data):
    estimator = LogisticRegression().fit(loans[["debt", "tenure"]], loans.bad)
    config = {"data": {"target": "bad"} | data, "champion": LOGISTIC, "challenge": challenge}
    return estimator, pdbench.run(config | {"output": {"formats": []}}, loans, models={"own": estimator}, mlflow=False)


def test_a_sample_of_a_frozen_models_loans_stands_for_them_all_and_a_refused_blank_is_said():
    loans = book(12_000).assign(weight=lambda loans: 1 + (loans.debt > 0))
    scenarios = {"deeper": {"debt": "debt + CASE WHEN region = 'north' THEN 1 ELSE 0 END"}}
    estimator, results = frozen_study(loans, {"scenarios": scenarios, "loans": 2_000}, weight="weight")
    changed = loans.assign(debt=loans.debt + (loans.region == "north"))
    before, after = (estimator.predict_proba(each[["debt", "tenure"]])[:, 1] for each in (loans, changed))
    row = changes(results.tables["scenarios"], model="own").loc["mean_pd"]
    assert (row.n, row.n_defaults) == (2_000, 1_000)
    assert row.lower < np.average(after - before, weights=loans.weight) < row.upper
    assert results.tables["sensitivity"].query("move == 'missing'").note.str.contains("gives no PD").all()


@pytest.mark.parametrize(
    ("challenge", "problem"),
    [
        ({"scenarios": {"a": {"incme": "1"}}}, "scenarios.a.incme.*income"),
        ({"scenarios": {"a": {"income": "read_text('x')"}}}, "scenarios.a.income"),
        ({"scenarios": {"a": {"income": "region"}}}, "scenarios.a.*cannot read"),
        ({"scenarios": {"a": {"region": "'nort'"}}}, "scenarios.a.region.*no loan has. Did you mean 'north'"),
        ({"directions": {"region": "increasing"}}, "directions.region.*no order"),
        ({"inputs": ["dept"]}, "Did you mean 'debt'"),
    ],
)
def test_a_bad_challenge_is_refused_before_training(challenge, problem):
    config = {"data": {"target": "bad", "features": FEATURES}, "champion": scored("sound"), "challenge": challenge}
    with pytest.raises(pdbench.InputError, match=problem):
        pdbench.check(config, book(300))


@pytest.mark.parametrize(("line", "on"), [("", False), ("challenge:", True), ("challenge: false", False)])
def test_the_key_alone_turns_it_on_and_a_recorded_config_says_the_same(tmp_path, line, on):
    path = tmp_path / "study.yaml"
    path.write_text(f"data: {{target: bad}}\nchampion: {{name: a, type: scored, column: a}}\n{line}\n")
    config = pdbench.load_config(path)
    assert bool(config.challenge) == bool(pdbench.load_config(config.model_dump(mode="json")).challenge) == on


@given(st.lists(st.sampled_from([0.0, 0.0, 1.0, 2.5, 40.0, -9.0, np.nan]), min_size=1))
def test_an_amount_moves_the_way_it_is_sent_and_a_code_or_a_blank_stays(values):
    values = np.array(values)
    moves = moved(values, values, (-9.0,), np.random.default_rng(0))
    amounts = values >= 0
    for move in moves.keys() - {"missing"}:
        assert np.array_equal(moves[move][~amounts], values[~amounts], equal_nan=True)
        assert np.isin(moves[move][amounts], values[amounts]).all()
    if amounts.any():
        assert (moves["up"][amounts] >= values[amounts]).all() and (moves["down"][amounts] <= values[amounts]).all()


def test_a_region_that_a_model_cannot_order_is_a_weak_spot_and_a_wrong_level_everywhere_is_not():
    loans = book(20_000)
    west = loans.region == "west"
    loans["muddled"] = loans.sound.mask(west, np.random.default_rng(0).permutation(loans.sound))
    loans["low"] = expit(logit(loans.sound) - 1)
    keys = {"data": {"features": FEATURES}, "challenge": {}}
    results = pdbench.compare(loans, target="bad", champion="low", challengers="muddled", **keys)
    spots = results.tables["weak_spots"].query("confirmed")
    assert set(spots.model) == {"muddled"}
    row = spots.query("fault == 'misorders'").iloc[0]
    assert "region = west" in row.slice and row.gini < 0.1 < 0.35 < row.champion_gini
