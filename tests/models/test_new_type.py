"""A model type is its package and one line."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdbench

LINE = '    "level_rates": "pdbench.models.level_rates.spec:LevelRates",\n'
STUDY = """
data: {path: loans.csv, target: bad, date: opened, features: [region], observed_until: 2024-01-01}
split: {test_from: 2020-01-01, gap_months: 0}
champion: {name: rates, type: level_rates, prior_loans: 50}
challengers:
  - {name: tuned, type: level_rates, tune: {trials: 3, folds: 1}}
"""
SESSION = """
import json, pathlib, pdbench
from pdbench.config import Config

pathlib.Path("schema.json").write_text(json.dumps(Config.model_json_schema()))
pdbench.run("study.yaml", out="run", mlflow=False)
pathlib.Path("pds.json").write_text(json.dumps(pdbench.load_model("run", "rates").predict("newer.csv").tolist()))
pdbench.monitor("run", "newer.csv", out="monitor", observed_until="2025-01-01", mlflow=False)
"""


def loans(first_year, years):
    rng = np.random.default_rng(first_year)
    region = rng.integers(0, 3, 3000)
    opened = pd.Timestamp(first_year, 1, 1) + pd.to_timedelta(rng.integers(0, 365 * years, 3000), "D")
    bad = rng.random(3000) < 0.05 + 0.1 * region
    return pd.DataFrame({"opened": opened, "region": np.array(["east", "north", "west"])[region], "bad": bad * 1})


def test_a_new_type_is_run_tuned_saved_scored_and_monitored(tmp_path):
    package = shutil.copytree(Path(pdbench.__file__).parent, tmp_path / "source/pdbench")
    shutil.copytree(Path(__file__).with_name("level_rates"), package / "models/level_rates")
    listing = package / "config/models.py"
    listing.write_text(listing.read_text("utf-8").replace("MODEL_TYPES = {\n", "MODEL_TYPES = {\n" + LINE), "utf-8")
    book, newer = loans(2018, years=3), loans(2022, years=1)
    book.to_csv(tmp_path / "loans.csv", index=False)
    newer.to_csv(tmp_path / "newer.csv", index=False)
    (tmp_path / "study.yaml").write_text(STUDY)

    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    subprocess.run([sys.executable, "-c", SESSION], cwd=tmp_path, env=environment, check=True)

    trained_on = book[book["opened"] < "2020-01-01"]
    by_region = trained_on.groupby("region")["bad"]
    rates = (by_region.sum() + 50 * trained_on["bad"].mean()) / (by_region.size() + 50)
    expected = newer["region"].map(rates).tolist()
    assert json.loads((tmp_path / "pds.json").read_text()) == pytest.approx(expected)
    monitored = pd.read_parquet(tmp_path / "monitor/predictions.parquet")["pd:rates"]
    assert sorted(monitored) == pytest.approx(sorted(expected))
    table = pd.read_parquet(tmp_path / "run/tables/level_rates.parquet").query("model == 'rates'").set_index("bin")
    assert table["pd"][rates.index].tolist() == pytest.approx(rates.tolist())
    assert pd.read_parquet(tmp_path / "run/tables/tuning.parquet")["settings"].str.contains("prior_loans").sum() == 2
    assert "level_rates, from 1 feature" in (tmp_path / "run/manifest.json").read_text("utf-8")
    assert "prior_loans" in json.loads((tmp_path / "schema.json").read_text())["$defs"]["LevelRates"]["properties"]


def test_checking_a_config_imports_no_learner_and_nothing_of_a_type_but_its_keys():
    code = """
import sys, pdbench
try:
    pdbench.load_config({"data": {"target": "bad"}, "champion": {"name": "m", "type": "xgboost", "params": {"x": 1}}})
except pdbench.InputError:
    print(*sys.modules)
"""
    imported = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert "pdbench.models.boosting.spec" in imported
    assert not {"numpy", "sklearn", "xgboost"} & imported
    inside_types = {name for name in imported if name.startswith("pdbench.models.") and name.count(".") > 2}
    assert all(name.endswith(".spec") for name in inside_types)
