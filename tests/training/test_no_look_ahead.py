import numpy as np
import pandas as pd
import pytest

import unwritten

METHODS = ["prior", "intercept", "platt", "beta", "isotonic", "isotonic_step", "auto"]
CHALLENGERS = [
    {"name": "scorecard", "type": "woe_logistic"},
    {"name": "xgb", "type": "xgboost", "class_weight": "balanced"},
    *({"name": method, "type": "calibrated", "base": "xgb", "method": method} for method in METHODS),
    {"name": "by_channel", "type": "calibrated", "base": "scorecard", "by": "channel"},
]


@pytest.fixture(scope="module")
def study(configure):
    return lambda loans: unwritten.study(configure(*CHALLENGERS), loans, fresh=True)


@pytest.fixture(scope="module")
def original(study, book):
    return study(book)


def pds(results, fold):
    rows = results.predictions[results.predictions["fold"] == fold]
    return rows.set_index("loan").sort_index().filter(like="pd:")


def flipped_from(book, day):
    return book.assign(defaulted=book["defaulted"] ^ ((book["date"] >= day) & (book.index % 7 == 0)))


def test_shuffling_the_rows_changes_no_pd(study, original, book):
    shuffled = study(book.sample(frac=1, random_state=0))
    for fold in ("2022-01", "2022-07"):
        pd.testing.assert_frame_equal(pds(shuffled, fold), pds(original, fold), check_exact=True)


def test_outcomes_from_a_folds_gap_onward_change_none_of_its_pds(study, original, book):
    changed = study(flipped_from(book, "2021-01-01"))
    assert pds(original, "2022-01").shape[1] == len(CHALLENGERS) + 2
    pd.testing.assert_frame_equal(pds(changed, "2022-01"), pds(original, "2022-01"), check_exact=True)
    # The same outcomes are in the second fold's calibration window, where they must reach the maps and no base model.
    moved = (pds(changed, "2022-07") != pds(original, "2022-07")).any()
    assert set(moved.index[~moved]) == {"pd:production", "pd:scorecard", "pd:xgb", "pd:prior"}


def test_every_map_but_the_staircase_leaves_gini_exactly_unchanged(original):
    gini = original.overall().query("metric == 'gini'").set_index("model")["value"]
    assert {gini[method] for method in METHODS if method != "isotonic_step"} == {gini["xgb"]}
    assert gini["isotonic_step"] != gini["xgb"]


def test_prior_brings_class_weighted_pds_back_to_the_default_rate(original):
    maps = original.tables["calibration_maps"].query("model == 'prior'")
    assert (maps["test_mean_pd_before"] > 1.8 * maps["test_default_rate"]).all()
    assert np.allclose(maps["test_mean_pd_after"], maps["test_default_rate"], rtol=0.2)
    (finding,) = (each for each in original.manifest["findings"] if each["kind"] == "class_weight")
    assert finding["model"] == "xgb" and "prior" in finding["message"]
