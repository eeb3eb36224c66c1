from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from typer.testing import CliRunner

import pdbench
from pdbench.cli import app
from pdbench.models.reasons.shapley import loans_at_once, sampled_shapley
from pdbench.study.score import Reasons, score_file


@pytest.fixture(scope="module")
def train(loans):
    return loans[loans["sample"] == "train"]


@pytest.mark.parametrize(("name", "tolerance"), [("card", 1e-9), ("xgb", 0.06), ("linear", 0.06)])
def test_contributions_add_up_to_the_distance_from_the_average_applicant(study, loans, train, name, tolerance):
    """Trees take the average over a sample, and a black box over ten made-up applicants."""
    model = pdbench.load_model(study.folder, name)
    some = loans.tail(200)
    reference = logit(model.predict(some)) - model.contributions(some).sum(axis=1)
    assert np.ptp(reference) < 1e-4
    assert reference.mean() == pytest.approx(logit(model.predict(train)).mean(), abs=tolerance)


@pytest.mark.parametrize("name", ["card", "xgb", "linear"])
def test_the_reference_at_the_cutoff_lies_just_under_it(study, loans, name):
    model = pdbench.load_model(study.folder, name)
    one = loans.tail(1)
    reference = logit(model.predict(one)[0]) - model.contributions(one, against="cutoff").sum(axis=1).item()
    assert -0.3 < reference - logit(study.manifest["money"]["cutoff"]) < 0.1


def test_a_scorecards_reasons_are_the_points_furthest_below_average(study, loans, train):
    bins = study.tables["bins"].query("model == 'card' and feature == 'region' and kind == 'category'")
    points = {level: row.points for row in bins.itertuples() for level in row.bin.split(", ")}
    below = train.region.map(points).mean() - loans.region.map(points)
    model = pdbench.load_model(study.folder, "card")
    distances = model.contributions(loans)
    assert (distances["region"] * 20 / np.log(2)).tolist() == pytest.approx(below.tolist(), abs=1e-9)
    for (_, row), (_, reasons) in zip(distances[:50].iterrows(), model.reasons(loans[:50], 3).iterrows(), strict=True):
        assert reasons.dropna().tolist() == row[row > 0].nlargest(3).index.tolist()


@pytest.mark.parametrize("name", ["card", "xgb", "linear"])
def test_a_loans_reasons_do_not_depend_on_the_others_in_the_file(study, loans, name):
    model = pdbench.load_model(study.folder, name)
    pd.testing.assert_frame_equal(model.reasons(loans[7:8]), model.reasons(loans[:40])[7:8])


def test_sampled_values_are_shapleys_own_where_features_interact_in_pairs():
    def log_odds(frame):
        return (frame["a"] * frame["b"] + frame["b"] * (frame["c"] == "x") + frame["a"] ** 2).to_numpy()

    loan = {"a": 2.0, "b": -1.0, "c": "x"}
    typical = {"a": list(np.linspace(-1, 3, 10)), "b": list(np.arange(10.0) % 3), "c": ["x", "y"] * 5}
    exact = dict.fromkeys(loan, 0.0)
    for order in permutations(loan):
        frame = pd.DataFrame(typical)
        for name in order:
            before = log_odds(frame).mean()
            frame[name] = loan[name]
            exact[name] += (log_odds(frame).mean() - before) / 6
    values = sampled_shapley(log_odds, pd.DataFrame([loan]).astype({"c": "category"}), typical)
    assert {name: each.item() for name, each in values.items()} == pytest.approx(exact)
    with pytest.raises(pdbench.InputError, match="at most"):
        loans_at_once(1_000_000, 100)


def test_the_command_adds_the_reasons_and_may_replace_its_own_output(study, loans, tmp_path):
    loans[:300].to_csv(tmp_path / "new.csv", index=False)
    command = ["score", study.folder, tmp_path / "new.csv", "--model", "card", "--out", tmp_path / "out.csv"]
    for more in (["--against", "cutoff"], []):
        assert CliRunner().invoke(app, [*map(str, command), "--reasons", "4", *more]).exit_code == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written) == ["loan", "pd", "reason_1", "reason_2", "reason_3", "reason_4"]
    expected = pdbench.load_model(study.folder, "card").reasons(loans[:300])
    assert written.reason_2.dropna().to_dict() == expected.reason_2.dropna().to_dict()


def test_other_applicants_can_be_the_reference(study, loans):
    riskier = loans[loans.debt > 0]
    model = pdbench.load_model(study.folder, "card").among(riskier, accept_shift=["debt"])
    assert model.contributions(riskier, accept_shift=["debt"]).mean().abs().max() < 1e-12
    with pytest.raises(pdbench.InputError, match="without a reference"):
        model.reasons(riskier, against="cutoff")


def test_a_saved_model_in_a_later_study_keeps_its_own_kind_of_reasons(study, loans):
    champion = {"name": "card", "type": "saved", "run": str(study.folder)}
    config = {"data": {"target": "bad", "special_values": {"income": -9}}, "champion": champion}
    newer = loans[loans["sample"] == "test"].drop(columns="loan").sample(1_000, random_state=0)
    later = pdbench.run(config | {"output": {"formats": []}}, newer, mlflow=False)
    earlier = pdbench.load_model(study.folder, "card").among(newer).contributions(newer)
    pd.testing.assert_frame_equal(pdbench.load_model(later.folder, "card").contributions(newer), earlier)


@pytest.mark.parametrize(
    ("name", "reasons", "problem"),
    [
        ("sound", Reasons(4), "column of scores"),
        ("card", Reasons(0), "from 1 to"),
        ("card", Reasons(4, "x"), "average"),
    ],
)
def test_what_has_no_reasons_is_refused_and_nothing_is_written(study, tmp_path, name, reasons, problem):
    with pytest.raises(pdbench.InputError, match=problem):
        score_file(study.folder, study.folder.parent / "loans.csv", name, tmp_path / "out.csv", reasons=reasons)
    assert not (tmp_path / "out.csv").exists()


def test_a_model_of_the_first_release_takes_the_scored_loans_as_its_reference_and_says_so(tmp_path):
    stored = Path(__file__).parents[1] / "record" / "format_1"
    said = score_file(stored / "run", stored / "test_loans.csv", "xgb", tmp_path / "out.csv", reasons=Reasons(2))
    assert said[1] == "Reasons are against the average of the loans in test_loans.csv."
    assert pd.read_csv(tmp_path / "out.csv").reason_1.nunique() > 1
