import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench.config import load_config
from pdbench.data.draft import draft_config
from pdbench.errors import InputError


@pytest.fixture
def extract(tmp_path):
    random, n = np.random.default_rng(0), 3_000
    pds = random.beta(2, 12, n)
    bad = random.random(n) < pds
    frame = pd.DataFrame(
        {
            "Loan No": [f"L{number}" for number in range(n)],
            "CustomerID": random.integers(0, 2_000, n),
            "month": random.choice([100 * year + month for year in range(2016, 2022) for month in range(1, 13)], n),
            "prior_default": random.integers(0, 2, n),
            "status": np.where(bad, "Written off", random.choice(["Repaid", "Current"], n, p=[0.9, 0.1])),
            "bureau: score #1": np.where(random.random(n) < 0.05, -9, (800 - 900 * pds).round().clip(1)),
            "région": random.choice(["NA", "NO", "<b>x</b>"], n),
            "null": random.normal(size=n),
            "comment": [f"called on day {number}" for number in random.integers(0, 10**6, n)],
            "recovered": bad * random.random(n),
            "income": random.choice(["unknown", *map(str, range(100))], n),
            "pd_old": pds * 100,
            "pd_survival": 1 - pds,
        }
    )
    frame.to_csv(path := tmp_path / "extract.csv", index=False)
    return path


def drafted(path, folder, **options):
    (config := folder / "study.yaml").write_text(draft_config(path, config, **options), encoding="utf-8")
    return config


def test_a_draft_gives_each_column_its_role_and_says_why_others_are_left_out(extract, tmp_path):
    path = drafted(extract, tmp_path)
    config, text = load_config(path), path.read_text(encoding="utf-8")
    data = config.data
    assert (data.path, data.id, data.obligor, data.date) == ("extract.csv", "Loan No", "CustomerID", "month")
    assert (data.target.bad, data.target.good, data.target.exclude) == (["Written off"], ["Repaid"], ["Current"])
    assert data.features == ["prior_default", "bureau: score #1", "région", "null"]
    assert data.special_values == {"bureau: score #1": [-9]}
    assert (config.champion.column, config.champion.kind) == ("pd_old", "percent") and config.split.test_from
    for reason in (
        "Loan No: an identifier",
        "comment: free text",
        "recovered: a suspected leak",
        "'unknown' in row",
        "wrong way",
    ):
        assert reason in text


def test_the_command_writes_a_config_that_runs_and_never_over_another(extract, tmp_path):
    command = [
        sys.executable,
        "-c",
        "from pdbench.cli import main; main()",
        "init",
        extract,
        "--out",
        tmp_path / "a/s.yaml",
    ]
    assert [subprocess.run(command, capture_output=True).returncode for _ in range(2)] == [0, 2]
    assert len(pdbench.run(tmp_path / "a/s.yaml", mlflow=False).predictions) > 500


def test_what_cannot_be_guessed_is_asked_for_and_can_be_given(tmp_path):
    frame = pd.DataFrame({"result": [3, 7, 7, 7] * 50, "amount": [f"1,{number % 37:03d}" for number in range(200)]})
    frame.to_csv(path := tmp_path / "loans.csv", index=False)
    with pytest.raises(InputError, match="--target"):
        draft_config(path)
    with pytest.raises(InputError, match="--bad"):
        draft_config(path, target="result")
    data = load_config(drafted(path, tmp_path, target="result", bad=["3"], reading={"decimal": "."})).data
    assert (data.target.bad, data.target.good, data.features, data.decimal) == (["3"], ["7"], ["amount"], ".")


def test_a_draft_says_why_an_identifier_with_duplicates_is_not_the_id(loans, tmp_path):
    pd.concat([loans, loans[:1]]).to_csv(path := tmp_path / "loans.csv", index=False)
    assert "It is not the `id`, since 'loan_id' must name each loan once" in draft_config(path)


def test_a_default_date_serves_as_the_outcome(tmp_path):
    random = np.random.default_rng(0)
    opened = pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 2_000, 500), "D")
    defaulted = (opened + pd.Timedelta(days=200)).where(random.random(500) < 0.2)
    pd.DataFrame({"opened": opened, "DefaultDate": defaulted, "x": random.random(500)}).to_parquet(
        tmp_path / "x.parquet"
    )
    assert load_config(drafted(tmp_path / "x.parquet", tmp_path)).data.default_date == "DefaultDate"


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("lending_club_2007_2011.csv.gz", {"recoveries", "total_rec_prncp", "last_pymnt_d"}),
        ("sba_504.csv.gz", {"GrossChargeOffAmount", "ChargeOffDate"}),
        ("taiwan_cards.xlsx", {"ID"}),
        ("heloc.csv", {"RiskPerformance"}),
        ("heloc_predictions.csv", {"pd_xgboost"}),
        ("hmeq.sas7bdat", {"BAD"}),
    ],
)
def test_each_real_file_gets_a_draft_that_passes_its_check(name, left_out, real_data, tmp_path):
    manifest = pdbench.check(drafted(real_data / name, tmp_path))
    assert not left_out & {feature["name"] for feature in manifest["features"]}
    assert "leak" not in {finding["kind"] for finding in manifest["findings"]}
