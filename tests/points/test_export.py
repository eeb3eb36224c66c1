import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import pdbench
from pdbench.cli import app
from pdbench.models.points import labels
from points.cards import book, config_of, pds

HOSTILE = [
    *(
        "O'Brien",
        'say "no"',
        "'); DROP TABLE loans; --",
        "a|b",
        "a",
        "b, c",
        "b",
        "=1+1",
        "back\\",
        "100%",
        "Côte d'Or",
    ),
    *("(other)", "(missing)", "NA", "other", "25-34", "[1, 2]", "two\nlines", " wide  gap ", "/* */", "a or b", "日本"),
]
NAME = "-sector\" 'of' --"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    loans = book(4_000)
    rng = np.random.default_rng(1)
    level = rng.integers(0, len(HOSTILE), len(loans))
    loans[NAME] = pd.Series(np.take(HOSTILE, level), dtype=object).mask(rng.random(len(loans)) < 0.03)
    loans.loc[:4, NAME] = "rare"
    loans["flag"] = rng.random(len(loans)) < 0.3
    loans["term"] = rng.choice([36.0, 60.0], len(loans))
    loans["ratio"] = np.where(rng.random(len(loans)) < 0.05, -999, rng.random(len(loans)) / 3)
    risk = loans.score - 4 * level - 20 * loans.flag - loans.term + 90 * loans.ratio.clip(0) + 80
    loans["bad"] = (rng.random(len(loans)) < pds(risk)).astype(int)
    features = ["age", "income", "home", "enquiries", "channel", NAME, "flag", "term", "ratio"]
    data = {"special_values": {"enquiries": [-9]}, "categorical": ["term"], "missing_values": ["-999"]}
    config = {
        "data": {"target": "bad", "features": features, **data},
        "split": {"random": 0.3},
        "champion": {"name": "card", "type": "woe_logistic"},
        "output": {"formats": ["html"]},
    }
    return loans, pdbench.run(config, loans, out=tmp_path_factory.mktemp("export") / "run", mlflow=False)


def in_sqlite(sql, loans):
    with closing(sqlite3.connect(":memory:")) as connection:
        loans.to_sql("loans", connection)
        return np.ravel(connection.execute(f"SELECT {sql} FROM loans ORDER BY id").fetchall())


def in_duckdb(sql, loans):
    with duckdb.connect() as connection:
        connection.register("loans", loans.astype(dict.fromkeys(["home", "channel", NAME], object)))
        return np.ravel(connection.execute(f"SELECT {sql} FROM loans ORDER BY id").fetchall())


def replica_pds(folder, table, loans):
    config = config_of(folder, table, data={"missing_values": ["-999"]}) | {"output": {"formats": []}}
    return pdbench.run(config, loans, mlflow=False).predictions["pd:card"].to_numpy()


@pytest.mark.parametrize("engine", [in_sqlite, in_duckdb])
def test_the_exact_sql_gives_the_models_own_pds(study, tmp_path, engine):
    loans, results = study
    pdbench.export(results.folder, "card", tmp_path / "out", exact=True)
    model = pdbench.load_model(results.folder, "card")
    assert model.base.estimator.used_features >= {NAME, "flag", "term", "ratio", "enquiries"}
    scores = engine((tmp_path / "out" / "score.sql").read_text("utf-8"), loans)
    assert pds(scores) == pytest.approx(model.predict(loans), rel=1e-12)


def test_the_whole_points_and_their_sql_agree_and_cost_what_is_said(study, tmp_path):
    loans, results = study
    said = CliRunner().invoke(app, ["export", str(results.folder), "--model", "card", "--out", str(tmp_path / "out")])
    sql = (tmp_path / "out" / "score.sql").read_text("utf-8")
    scores = in_sqlite(sql, loans)
    assert scores.dtype.kind == "i" and (scores == in_duckdb(sql, loans)).all()
    assert pds(scores) == pytest.approx(replica_pds(tmp_path, tmp_path / "out" / "points.csv", loans), rel=1e-12)
    cells = pd.read_csv(tmp_path / "out" / "points.csv", dtype=str, keep_default_na=False)
    assert not cells.feature.str.match("[-=]").any() and not cells.bin.str.startswith("=").any()

    fitted = ~loans.index.isin(results.predictions.row)
    exact = pdbench.load_model(results.folder, "card").predict(loans)
    moved = np.abs(scores - 600 - 20 * np.log2((1 - exact) / exact / 50))
    change = 2 * (roc_auc_score(loans.bad[fitted], -scores[fitted]) - roc_auc_score(loans.bad[fitted], exact[fitted]))
    cost = results.tables["rounding"].iloc[0]
    assert cost.gini_change == pytest.approx(change, abs=3e-4)
    assert cost.mean_score_change == pytest.approx(moved[fitted].mean(), rel=0.05)
    assert f"Gini by {cost.gini_change:+.5f}" in said.output


def test_a_studys_bins_table_is_a_table_of_points_with_the_same_pds(study, tmp_path):
    loans, results = study
    own = pdbench.load_model(results.folder, "card").predict(loans)
    three_columns = results.tables["bins"][["feature", "bin", "points"]].to_csv(index=False)
    for table in (results.folder / "tables" / "bins.parquet", three_columns):
        assert replica_pds(tmp_path, table, loans) == pytest.approx(own, rel=1e-12)


def test_export_writes_over_nothing_and_takes_only_a_scorecard(study, tmp_path):
    folder = study[1].folder
    (tmp_path / "points.csv").write_text("approved")
    for model, out, message in [
        ("card", tmp_path, "already exists"),
        ("card", folder / "out", "part of the run folder"),
        ("card_recalibrated", tmp_path / "out", "calibration map.*Choose from: card"),
    ]:
        with pytest.raises(pdbench.InputError, match=message):
            pdbench.export(folder, model, out)


@given(st.lists(st.text("ab \"'|,;/%()[]\\=", min_size=1).filter(lambda text: text == text.strip()), min_size=1))
def test_any_levels_come_back_from_their_label(levels):
    for separator in (", ", "|"):
        assert [item.text for item in labels.loosely_listed(labels.join_levels(levels, separator))] == levels
