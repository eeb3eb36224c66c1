"""A study with `derive` and `where`, against the same study of a table that was prepared in pandas."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench.config import load_config
from pdbench.data import read_book
from pdbench.data.derivation import FAILS_WHERE, WHERE_UNKNOWN
from pdbench.models.index import model_folder
from pdbench.models.saved import SavedModel
from pdbench.study.score import score_file
from pdbench.support.errors import InputError
from pdbench.tracking.mlflow.registry import model_files

DERIVE = {
    "lti": "amount / income",
    "log_income": "ln(income)",
    "region": "left(branch, 2)",
    "stretched": "lti > 0.3",
    "bad": "status = 'charged off'",
    "old_pd": "percent / 100",
    "loan": "branch || '-' || account",
}
FEATURES = ["lti", "log_income", "region", "stretched"]


def made_up(rows=2500, year=2020, seed=0):
    rng = np.random.default_rng(seed)
    amount = rng.lognormal(9, 0.5, rows).round()
    income = rng.lognormal(10.5, 0.5, rows).round()
    risk = 1 / (1 + np.exp(-1.2 * np.log(amount / income) + 0.5 * np.log(income / 36_000)))
    return pd.DataFrame(
        {
            "account": np.arange(rows) + rows * seed,
            "opened": pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(0, 720, rows), "D"),
            "amount": amount,
            "income": np.where(rng.random(rows) < 0.05, -999, income),
            "branch": rng.choice(["007", "012", "120"], rows),
            "product": rng.choice(["card", "loan", "staff"], rows, p=[0.45, 0.45, 0.1]),
            "percent": (100 * risk).round(1).clip(1, 99),
            "status": np.where(rng.random(rows) < risk, "charged off", "paid"),
        }
    )


def prepared(raw):
    income = raw["income"].where(raw["income"] > 0)
    lti = raw["amount"] / income
    return raw.assign(
        lti=lti,
        log_income=np.log(income),
        region=pd.Categorical(raw["branch"].str[:2]),
        stretched=(lti > 0.3).astype("boolean").mask(lti.isna()),
        bad=raw["status"] == "charged off",
        old_pd=raw["percent"] / 100,
        loan=raw["branch"] + "-" + raw["account"].astype(str),
    )


def study(**data):
    derived = {"derive": DERIVE, "where": "product <> 'staff'", "special_values": {"income": [-999]}}
    roles = {"target": "bad", "id": "loan", "date": "opened", "horizon_months": 1, "features": FEATURES}
    return {
        "data": derived | roles | {"segments": ["region"]} | data,
        "split": {"test_from": "2021-04"},
        "champion": {"name": "old", "type": "scored", "column": "old_pd"},
        "challengers": [{"name": "card", "type": "woe_logistic"}],
        "output": {"formats": ["html"]},
    }


def book_of(frame, **data):
    return read_book(load_config(study(**data)), frame)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("derived")
    made_up().to_csv(folder / "loans.csv", index=False)
    return pdbench.run(study(path=str(folder / "loans.csv")), out=folder / "run", mlflow=False)


def test_the_loans_are_those_of_a_table_prepared_beforehand():
    raw = made_up()
    ours = book_of(raw)
    theirs = book_of(prepared(raw).query("product != 'staff'"), derive={}, where=None, special_values={})
    assert ours.exclusions == {FAILS_WHERE: (raw["product"] == "staff").sum()}
    assert ours.rows_read == len(raw)

    def by_loan(book):
        table = book.features.window(slice(None), FEATURES)
        table = table.assign(bad=book.loans.defaulted, score=book.loans.scores["old"], day=book.loans.date)
        return table.set_axis(list(book.loans.labels["loan"])).sort_index()

    pd.testing.assert_frame_equal(by_loan(ours), by_loan(theirs), rtol=1e-12)


def test_nothing_in_a_row_that_is_left_out_stops_the_run():
    raw = made_up(400).astype(str)
    staff = raw["product"] == "staff"
    raw.loc[staff, ["amount", "opened", "percent", "status", "account"]] = "ask HR"
    raw.loc[raw.index[~staff][:3], "product"] = ""
    where = "amount > 0 and product <> 'staff'"
    assert book_of(raw, where=where).exclusions == {FAILS_WHERE: staff.sum(), WHERE_UNKNOWN: 3}
    row = raw.index[~staff][5]
    raw.loc[row, "amount"] = "ask HR"
    with pytest.raises(InputError, match=f"data.where: 'amount' must hold numbers.*row {row + 1}"):
        book_of(raw, where=where)


def test_a_derived_column_can_be_a_date_a_weight_or_a_filter_and_is_not_a_missing_code():
    raw = made_up(400)
    derive = DERIVE | {"month": "date_trunc('month', opened)", "weight": "if(bad, 1, 0.5)"}
    loans = book_of(
        raw, derive=derive, date="month", weight="weight", where="not stretched", missing_values=[0.5]
    ).loans
    assert sorted(loans.row) == np.flatnonzero(prepared(raw)["lti"] <= 0.3).tolist()
    assert (pd.DatetimeIndex(loans.date).day == 1).all()
    assert np.array_equal(loans.weight, np.where(loans.defaulted, 1, 0.5))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            {"derive": DERIVE | {"lti": "amount / incme"}},
            "derive.lti: .* no column 'incme'. Did you mean 'income'",
        ),
        ({"derive": DERIVE | {"spare": "amont"}}, "data.derive.spare: .* Did you mean 'amount'"),
        ({"where": "stretchd"}, "data.where: .* Did you mean 'stretched'"),
        ({"where": "amount < 0"}, "data.where: none of the 300 rows"),
        ({"derive": DERIVE | {"Product": "1"}}, "data.derive.Product: the data already has"),
        ({"derive": DERIVE | {"amount": "amount * 2"}}, "derived below it|its own name"),
        ({"derive": {"early": "lti * 2"} | DERIVE}, "data.derive.early: reads 'lti', which is derived below"),
        ({"derive": DERIVE | {"hint": "bad::int"}, "features": ["hint"]}, "'hint' is derived from 'bad'"),
        ({"derive": DERIVE | {"hint": "length(status)"}, "features": ["hint"]}, "'hint' is derived from 'status'"),
        ({"features": ["status"]}, "'status' gives the outcome"),
        ({"special_values": {"incme": [-999]}}, "Did you mean 'income'"),
    ],
)
def test_an_error_names_the_key_and_the_column(data, message):
    with pytest.raises(InputError, match=message):
        book_of(made_up(300), **data)


def test_a_comma_that_cuts_an_expression_in_yaml_is_named_as_the_cause(tmp_path):
    (tmp_path / "study.yaml").write_text("data:\n  target: bad\n  derive: {filled: coalesce(x, 0)}\n")
    with pytest.raises(InputError, match=r"study.yaml:3 data.derive: .* a comma ends an expression"):
        load_config(tmp_path / "study.yaml")


def test_the_scores_of_rows_that_are_left_out_are_not_called_unmatched(tmp_path):
    raw = made_up(400)
    scores = prepared(raw)[["account", "old_pd"]]
    scores.iloc[::-1].to_csv(tmp_path / "scores.csv", index=False)
    derive = {name: expression for name, expression in DERIVE.items() if name != "old_pd"}
    book = book_of(raw, derive=derive, id="account", scores={"path": str(tmp_path / "scores.csv")})
    np.testing.assert_allclose(book.loans.scores["old"], scores["old_pd"][book.loans.row])
    assert not [finding for finding in book.findings if "unmatched" in finding.message]


def test_a_leak_in_a_derived_column_blocks_promotion(tmp_path):
    raw = made_up().assign(recovered=lambda loans: (loans["status"] != "paid") * loans["amount"] / 3)
    config = study(derive=DERIVE | {"share": "recovered / amount"}, features=["lti", "share"])
    verdict = pdbench.run(config, raw, out=tmp_path / "run", mlflow=False).verdict["ranking"]
    assert verdict["leaks"] == ["card"]
    assert verdict["outcome"] != "promote"


def test_a_saved_model_scores_every_raw_row_as_the_study_did(results, tmp_path):
    raw = made_up()
    tested = results.predictions
    for name in ("old", "card"):
        pds = pdbench.load_model(results.folder, name).predict(raw)
        assert np.isfinite(pds).all()
        np.testing.assert_allclose(pds[tested["row"]], tested[f"pd:{name}"], rtol=1e-12)
    raw.to_csv(tmp_path / "new.csv", index=False)
    score_file(results.folder, tmp_path / "new.csv", "card", tmp_path / "pds.csv")
    scored = pd.read_csv(tmp_path / "pds.csv")
    assert scored["loan"].tolist() == prepared(raw)["loan"].tolist()
    np.testing.assert_allclose(scored["pd"], pds)


def test_a_served_model_asks_for_raw_columns_and_scores_one_loan_as_it_does_many(results):
    from pdbench.models.pyfunc import PdModel

    [entry] = [each for each in results.record.models if each.name == "card"]
    files = model_files(results, entry, [])
    assert "duckdb==" in files["model/requirements.txt"]
    saved = pdbench.load_model(results.folder, "card")
    assert sorted(saved.inputs) == ["amount", "branch", "income"]
    assert "log_income" not in files["model/MLmodel"]
    loans = made_up(40)[saved.inputs]
    loans.loc[0, "income"] = None
    alone = [PdModel(saved).predict(record)[0] for record in loans[:3].to_dict("records")]
    assert alone == saved.predict(loans)[:3].tolist()


def test_a_raw_column_in_other_units_is_caught_by_score_and_by_monitor(results, tmp_path):
    newer = made_up(800, 2022, seed=1)
    newer[["amount", "income"]] = newer[["amount", "income"]].where(newer["income"] > 0) * 1000  # the ratio is the same
    model = pdbench.load_model(results.folder, "card")
    with pytest.raises(InputError, match="'amount' seems to be in other units"):
        model.predict(newer)
    assert len(model.predict(newer, accept_shift=["amount", "income"])) == len(newer)
    with pytest.raises(InputError, match="'amount' seems to be in other units"):
        pdbench.monitor(results.folder, newer, out=tmp_path / "monitor", mlflow=False)


def test_monitor_takes_raw_columns_and_applies_the_filter(results, tmp_path):
    newer = made_up(800, 2022, seed=1)
    monitored = pdbench.monitor(results.folder, newer, out=tmp_path / "monitor", mlflow=False)
    assert monitored.record.exclusions[FAILS_WHERE] == (newer["product"] == "staff").sum()
    judged = monitored.predictions
    pds = pdbench.load_model(results.folder, "card").predict(newer)
    np.testing.assert_allclose(judged["pd:card"], pds[judged["row"]], rtol=1e-12)


def test_a_model_whose_expression_was_made_to_read_a_file_does_not_open(results, tmp_path):
    folder = shutil.copytree(model_folder(results.folder, "card"), tmp_path / "model")
    (tmp_path / "note.txt").write_text("private")
    record = json.loads((folder / "model.json").read_text())
    record["derived"]["expressions"][0][1] = f"(from read_text('{tmp_path / 'note.txt'}') select size)"
    (folder / "model.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="subquery"):
        SavedModel.load(folder)


def test_a_study_without_expressions_does_not_import_duckdb(tmp_path):
    prepared(made_up(600)).to_parquet(tmp_path / "loans.parquet")
    config = study(path=str(tmp_path / "loans.parquet"), derive={}, where=None, special_values={})
    script = f"import sys, pdbench; pdbench.run({config!r}, mlflow=False); assert 'duckdb' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_panels_outcome_may_be_derived_and_is_built_before_rows_are_left_out():
    rows = [
        {"loan": loan, "month": f"2020-{month:02}", "missed": 3 * (loan % 5 == 0 and month >= 3), "old_pd": 0.1}
        for loan in range(100)
        for month in range(1, 7)
    ]
    data = {"id": "loan", "date": "month", "horizon_months": 3, "derive": {"dpd": "30 * missed"}}
    data |= {"default_when": "dpd >= 90", "where": "month(month) = 1"}
    loans = read_book(load_config({"data": data, "champion": study()["champion"]}), pd.DataFrame(rows)).loans
    assert len(loans) == 100
    assert sorted(loans.labels["loan"][loans.defaulted]) == list(range(0, 100, 5))
