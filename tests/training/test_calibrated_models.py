import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import kendalltau
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from pdbench.config import load_config
from pdbench.support.errors import InputError

RECALIBRATED = "production_recalibrated"
BUREAU = {"name": "bureau", "type": "scored", "column": "bureau", "kind": "rank", "higher_is": "safer"}


def calibrated(method, base="production", **keys):
    return {"name": "mapped", "type": "calibrated", "base": base, "method": method} | keys


def scored_alone(**data):
    champion = {"name": "production", "type": "scored", "column": "production"}
    target = {"column": "defaulted", "bad": [1], "good": [0]}
    return load_config({"data": {"target": target} | data, "champion": champion})


def first_fold(result, book):
    """Return the first fold's test loans beside every model's PDs."""
    rows = result.predictions.fold == "2022-01"
    pds = {f"pd:{name}": scores[rows] for name, scores in result.predictions.scores.items()}
    return book.iloc[result.predictions.loans.row[rows]].assign(**pds)


def findings(result, kind):
    return [finding for finding in result.evidence.findings if finding.kind == kind]


def platt(window, loans, score=lambda loans: logit(loans[["production"]].to_numpy())):
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    return fit.fit(score(window), window["defaulted"], window["weight"]).predict_proba(score(loans))[:, 1]


def test_the_champion_is_recalibrated_by_weighted_platt_on_the_calibration_window(trained, configure, book):
    result = trained(configure())
    tested = first_fold(result, book)
    assert tested[f"pd:{RECALIBRATED}"].to_numpy() == pytest.approx(platt(book[book["date"].dt.year == 2020], tested))
    assert [model.role for model in result.described] == ["champion", "recalibrated"]
    assert not result.predictions.cross_fitted and not findings(result, "cross_fitted")


def test_a_window_with_too_few_defaults_is_passed_over_for_cross_fitting(trained, configure):
    result = trained(configure(evaluation={"min_defaults": 1000}))
    assert result.predictions.cross_fitted and "at least 1000 defaults" in findings(result, "cross_fitted")[0].message


def test_a_cross_fitted_pd_depends_on_no_outcome_of_its_own_obligor(trained, book):
    panel = book.assign(customer=book.index % 100)
    flipped = panel.assign(defaulted=(panel["defaulted"] != (panel["customer"] == 7)) * 1).sample(
        frac=1, random_state=1
    )
    one, other = (trained(scored_alone(obligor="customer"), loans).predictions for loans in (panel, flipped))
    unmoved = panel["customer"].to_numpy()[one.loans.row[one.scores[RECALIBRATED] == other.scores[RECALIBRATED]]]
    assert 7 in unmoved and len(set(unmoved)) == 20 and len(unmoved) == len(panel) / 5


@pytest.mark.parametrize(
    ("pds", "defaulted"),
    [
        ([0.05] * 50, [1] * 5 + [0] * 45),
        (np.linspace(0.01, 0.2, 50), [0] * 50),
        (np.linspace(0.01, 0.2, 50), [1] * 50),
        ([0, 0, 0, 0.5, 1, 1, 1] * 3, [0, 0, 1, 0, 1, 1, 0] * 3),
        ([0] * 9, [0, 0, 1] * 3),
        ([0.1, 0.2, 0.3, 0.4, 0.5], [0, 0, 0, 1, 1]),
        ([0.1, 0.2], [0, 1]),
        ([0.1], [1]),
    ],
)
def test_recalibration_gives_pds_on_any_book(trained, pds, defaulted):
    result = trained(scored_alone(), pd.DataFrame({"production": pds, "defaulted": defaulted}))
    assert ((result.predictions.scores[RECALIBRATED] > 0) & (result.predictions.scores[RECALIBRATED] < 1)).all()


def test_the_recalibrated_champion_gives_way_to_a_model_of_its_name(trained, configure):
    result = trained(configure(calibrated("beta", name=RECALIBRATED)))
    assert list(result.predictions.scores) == ["production", RECALIBRATED, result.predictions.recalibrated]
    assert result.predictions.challengers == [RECALIBRATED]


def test_a_rank_is_not_recalibrated_but_can_be_a_base(trained, configure, book):
    result = trained(configure(calibrated("platt", "bureau"), champion=BUREAU))
    tested = first_fold(result, book)
    oracle = platt(book[book["date"].dt.year == 2020], tested, lambda loans: loans[["bureau"]] - 600)
    assert tested["pd:mapped"].to_numpy() == pytest.approx(oracle)
    assert list(result.predictions.pds) == ["mapped"] and result.predictions.recalibrated is None


def test_a_champion_may_be_calibrated_from_a_later_model(trained, configure):
    result = trained(configure(BUREAU, champion=calibrated("isotonic", "bureau")))
    assert list(result.predictions.scores) == ["mapped", "bureau", "mapped_recalibrated"]
    assert len(result.models["mapped_recalibrated"][-1].calibrations) == 2


def test_thin_segments_fall_back_to_platt_and_then_to_the_pooled_map(trained, configure, book):
    result = trained(configure(calibrated("isotonic", by="channel"), calibrated("isotonic", name="pooled")))
    maps = result.evidence.tables["calibration_maps"].query("model == 'mapped' and fold == '2022-01'")
    methods = dict(zip(maps["segment"], maps["method"], strict=True))
    assert methods == {
        "all": "isotonic",
        "branch": "isotonic",
        "broker": "isotonic",
        "web": "platt",
        "kiosk": "isotonic",
    }
    tested, window = first_fold(result, book), book[book["date"].dt.year == 2020]
    web, kiosk = (tested[tested["channel"] == level] for level in ("web", "kiosk"))
    assert web["pd:mapped"].to_numpy() == pytest.approx(platt(window[window["channel"] == "web"], web))
    assert len(kiosk) and (kiosk["pd:mapped"] == kiosk["pd:pooled"]).all()


def test_auto_gives_its_own_map_to_the_segment_that_differs_and_the_reordering_is_measured(trained, configure, book):
    result = trained(configure(calibrated("auto", by="channel")))
    chosen = result.evidence.tables["calibration_choices"].query("chosen and fold == '2022-01' and segment == 'broker'")
    assert chosen["method"].tolist() == ["intercept"]
    tested = first_fold(result, book)
    reversed_pairs = (1 - kendalltau(tested["production"], tested["pd:mapped"]).statistic) / 2
    gini = 2 * roc_auc_score(tested["defaulted"], tested["pd:mapped"], sample_weight=tested["weight"]) - 1
    message = findings(result, "reordered")[0].message
    assert f"{reversed_pairs:.1%} of pairs" in message and f"to {gini:.4f}" in message


def test_an_isotonic_map_reports_its_blocks_and_its_brier_score_in_and_out_of_sample(trained, configure, book):
    result = trained(configure(calibrated("isotonic_step")))
    row = result.evidence.tables["calibration_maps"].iloc[0]
    for column, loans in (
        ("in_sample", book[book["date"].dt.year == 2020]),
        ("out_of_sample", first_fold(result, book)),
    ):
        pds = result.models["mapped"][0].predict(loans)
        assert row[f"brier_{column}"] == pytest.approx(
            brier_score_loss(loans["defaulted"], pds, sample_weight=loans["weight"])
        )
    assert row["blocks"] == len(np.unique(result.models["mapped"][0].predict(book)))


def test_a_score_that_fails_in_the_calibration_window_is_reported(trained, configure, book):
    broken = book.assign(production=book["production"].mask(book["date"].dt.year == 2020, 1 - book["production"]))
    flat = findings(trained(configure(calibrated("platt")), broken), "flat_map")
    assert flat[0].model == "mapped" and "fold 2022-01" in flat[0].message


def test_references_are_the_models_scores_on_training_loans(trained, configure, book):
    reference = trained(configure()).predictions.references["2022-01"]
    loans = book.iloc[reference.loans.row]
    assert set(loans.index) == set(book.index[book["date"] < "2020-01-01"])
    assert (reference.scores["production"] == loans["production"]).all()
    assert reference.scores[RECALIBRATED] == pytest.approx(platt(book[book["date"].dt.year == 2020], loans))


@pytest.mark.parametrize(
    "model",
    [calibrated("prior", by="channel"), calibrated("platt", floor=0.01), calibrated("beta", bad_oversampling=2)],
)
def test_a_key_that_the_method_would_ignore_is_refused(configure, model):
    with pytest.raises(InputError, match=r"challengers\[0\]\.(by|floor|bad_oversampling)"):
        configure(model)


def test_scored_models_alone_need_no_learning_library_and_no_disk(home, tmp_path):
    script = (
        "import sys, pandas, pdbench\n"
        "loans = pandas.DataFrame({'y': [0, 1, 0, 1] * 9, 'a': [.1, .4, .3, .2] * 9, 'b': [.1, .3, .2, .4] * 9})\n"
        "assert 'pd:a_recalibrated' in pdbench.compare(loans, target='y', champion='a', challengers='b').predictions\n"
        "assert not {'sklearn', 'xgboost', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
