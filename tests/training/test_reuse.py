import os
import signal
import subprocess
import sys
import zipfile

import pytest

from pdbench.training import reuse

SCORECARD = {"name": "scorecard", "type": "woe_logistic"}
XGB = {"name": "xgb", "type": "xgboost", "params": {"n_estimators": 20}}
FOREST = {
    "name": "forest",
    "type": "sklearn",
    "class": "sklearn.ensemble.RandomForestClassifier",
    "params": {"n_estimators": 3, "max_depth": 3},
}
BOTH = ["2022-01", "2022-07"]


def reused(result):
    return {model.name: model.reused_folds for model in result.described if model.reused_folds}


def test_a_rerun_trains_only_the_new_challenger_and_gives_the_same_numbers(trained, configure, assert_same_numbers):
    first = [SCORECARD, XGB | {"class_weight": 3, "tune": {"trials": 2, "folds": 1}}, FOREST]
    assert not reused(trained(configure(*first)))
    config = configure(*first, XGB | {"name": "wider", "features": ["income", "channel"]})
    again = trained(config)
    assert reused(again) == {"scorecard": BOTH, "xgb": BOTH, "forest": BOTH}
    assert_same_numbers(again, trained(config, fresh=True))


def test_the_numbers_do_not_depend_on_the_job_count(trained, configure, assert_same_numbers):
    models = (SCORECARD, {"name": "xgb", "type": "xgboost"}, FOREST)
    assert_same_numbers(*(trained(configure(*models, execution={"jobs": jobs}), fresh=True) for jobs in (1, 5)))


@pytest.mark.parametrize("column", ["income", "home", "defaulted", "weight"])
def test_one_changed_value_refits_exactly_the_folds_that_train_on_it(trained, configure, book, column):
    trained(configure(SCORECARD))
    changed = book.copy()
    row = book.query("'2020-02-01' < date < '2020-06-01' and defaulted == 0 and home != 'own' and weight > 1").index[0]
    changed.loc[row, column] = "own" if column == "home" else 1
    assert reused(trained(configure(SCORECARD), changed)) == {"scorecard": ["2022-01"]}


@pytest.mark.parametrize(
    ("model", "sections"),
    [
        ({"params": {"max_bins": 3}}, {}),
        ({"class_weight": 2}, {}),
        ({}, {"seed": 1}),
        ({}, {"data": {"special_values": {}}}),
    ],
)
def test_a_changed_setting_refits(trained, configure, model, sections):
    trained(configure(SCORECARD))
    assert not reused(trained(configure(SCORECARD | model, **sections)))


@pytest.mark.parametrize("package", ["pdbench", "scipy"])
def test_another_version_refits(trained, configure, monkeypatch, package):
    trained(configure(SCORECARD))
    monkeypatch.setitem(reuse.software(), package, "0")
    assert not reused(trained(configure(SCORECARD)))


def test_reuse_can_be_turned_off(trained, configure, home):
    trained(configure(SCORECARD), fresh=True)
    trained(configure(SCORECARD, execution={"reuse_fits": False}))
    assert not home.exists()
    trained(configure(SCORECARD))
    assert not reused(trained(configure(SCORECARD), fresh=True))


def test_damaged_entries_are_fitted_again_and_mended(trained, configure, home, assert_same_numbers):
    first = trained(configure(SCORECARD))
    cut, altered = (home / ".fits").iterdir()
    cut.write_bytes(cut.read_bytes()[:500])
    altered.write_bytes(altered.read_bytes().replace(b"0.1", b"0.2", 1))
    again = trained(configure(SCORECARD))
    assert not reused(again)
    assert_same_numbers(first, again)
    assert reused(trained(configure(SCORECARD))) == {"scorecard": BOTH}


def test_a_store_that_cannot_be_written_costs_only_the_reuse(trained, configure, home):
    home.mkdir()
    (home / ".fits").write_text("a file is in the way")
    assert len(trained(configure(SCORECARD)).models["scorecard"]) == 2


def test_the_fits_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(reuse, "MAX_BYTES", 2500)
    for age, name in enumerate(["new", "old"], start=1):
        reuse.keep(tmp_path / f"{name}.zip", {"model": bytes(1000)})
        os.utime(tmp_path / f"{name}.zip", (1e9 - age, 1e9 - age))
    reuse.keep(tmp_path / "newest.zip", {"model": bytes(1000)})
    assert {path.stem for path in tmp_path.iterdir()} == {"new", "newest"}


def test_a_stored_fit_is_json_alone(trained, configure, home):
    trained(configure(SCORECARD, XGB))
    names = [name for entry in (home / ".fits").iterdir() for name in zipfile.ZipFile(entry).namelist()]
    assert names and all(name.endswith((".json", ".ubj")) for name in names)


def test_a_model_that_keeps_its_training_rows_is_not_stored(trained, configure, home):
    neighbours = FOREST | {"class": "sklearn.neighbors.KNeighborsClassifier", "params": {"algorithm": "brute"}}
    trained(configure(neighbours, data={"weight": None}))
    assert not list(home.glob(".fits/*"))


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_long_fits_and_keeps_the_finished_ones(configure, trained, book, home, tmp_path, wait_until):
    endless = XGB | {"params": {"n_estimators": 100_000, "max_depth": 10}}
    one_fold = {"test_from": "2022-01-01"}
    config = configure(endless, SCORECARD, data={"path": "loans.parquet"}, split=one_fold, execution={"jobs": 2})
    book.to_parquet(tmp_path / "loans.parquet")
    (tmp_path / "study.yaml").write_text(config.model_dump_json(exclude_unset=True))
    command = [sys.executable, "-m", "pdbench", "run", "study.yaml", "--no-mlflow"]
    # A background job inherits an ignored Ctrl-C.
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        try:
            wait_until(lambda: list(home.glob(".fits/*.zip")))
            run.send_signal(signal.SIGINT)
            assert b"Traceback" not in run.communicate(timeout=20)[1]
        finally:
            run.kill()
    assert run.returncode == 130
    assert [path.name for path in home.iterdir()] == [".fits"]
    assert reused(trained(configure(SCORECARD, split=one_fold))) == {"scorecard": ["2022-01"]}
