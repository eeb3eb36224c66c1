"""Every config in configs/ runs as it is shipped."""

import shutil
from pathlib import Path

import pytest
from sklearn.metrics import log_loss, roc_auc_score

import pdbench
from pdbench.study.demo import write_demo

CONFIGS = Path(__file__).parents[2] / "configs"
REAL = {
    "sp_grades.yaml": "sp_defaults_1981_2000.csv",
    "lending_club.yaml": "lending_club_2007_2011.csv.gz",
    "sba_504.yaml": "sba_504.csv.gz",
}


def test_no_example_is_left_untested():
    # In test_panel_study.py, test_groups.py and test_lifetime_study.py.
    tested_elsewhere = {"panel.yaml", "sp_grades.yaml", "sba_504_lifetime.yaml"}
    assert {path.name for path in CONFIGS.glob("*.yaml")} == {"demo.yaml", *REAL, *tested_elsewhere}


def test_the_demo_tells_its_story(tmp_path):
    results = pdbench.run(write_demo(tmp_path), mlflow=False)
    assert "simulated" in results.manifest["title"]
    assert results.verdict["ranking"]["outcome"] == "promote"
    assert sum(results.manifest["exclusions"].values()) > 0
    level = results.metrics.query("model == 'production' and fold == 'pooled' and metric == 'observed_to_expected'")
    ratio = level.set_index("segment")
    assert ratio.loc["all", "lower"] > 1
    assert ratio.loc["broker", "lower"] > ratio.loc["branch", "upper"]


def test_writing_the_demo_again_restores_the_loans_and_keeps_an_edited_config(tmp_path):
    config, book = write_demo(tmp_path), tmp_path / "simulated_loans.csv"
    loans = book.read_bytes()
    for path in (config, book):
        path.write_text("edited")
    write_demo(tmp_path)
    assert (config.read_text(), book.read_bytes()) == ("edited", loans)


def test_the_fuller_demo_config_runs_on_the_book_that_the_demo_wrote(tmp_path, home):
    write_demo(home / "demo-data")
    (tmp_path / "configs").mkdir()
    folder = pdbench.run(shutil.copy(CONFIGS / "demo.yaml", tmp_path / "configs"), mlflow=False).folder
    assert {path.name for path in folder.glob("report.*")} == {"report.html", "report.docx", "report.xlsx"}


@pytest.mark.parametrize(("name", "folds"), [("lending_club.yaml", 1), ("sba_504.yaml", 3)])
def test_a_study_of_real_loans_matches_scikit_learn_on_its_saved_predictions(real_data, tmp_path, name, folds):
    (tmp_path / "data").mkdir()
    shutil.copy(real_data / REAL[name], tmp_path / "data")
    results = pdbench.load(pdbench.run(shutil.copy(CONFIGS / name, tmp_path), mlflow=False).folder)
    assert results.predictions["fold"].nunique() == folds
    own = results.metrics.query("model == 'xgb' and segment_by == 'all' and baseline.isna()")
    value = own.set_index(["fold", "metric"])["value"]
    for fold, loans in results.predictions.groupby("fold"):
        pair, fold = (loans["defaulted"], loans["pd:xgb"]), fold if folds > 1 else "pooled"
        assert value[fold, "gini"] == pytest.approx(2 * roc_auc_score(*pair) - 1, abs=1e-9)
        assert value[fold, "log_loss"] == pytest.approx(log_loss(*pair), abs=1e-9)
