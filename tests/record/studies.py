"""Small studies, and the real processes that the tests of this folder run them in."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import yaml

from pdbench.study.demo import simulate_book
from pdbench.support.files import sha256

PDBENCH = shutil.which("pdbench", path=Path(sys.executable).parent)
AWKWARD = ["Côte d'Or", "<25%", ">25%", "10+ years", "..", "a:b", "a/b", "a_b", "A_B"]
PRODUCTION = {"name": "production", "type": "scored", "column": "pd_production"}
VENDOR = {"name": "vendor", "type": "scored", "column": "pd_vendor"}
SCORECARD = {"name": "scorecard", "type": "woe_logistic"}
XGB = {"name": "xgb", "type": "xgboost", "params": {"n_estimators": 15, "max_depth": 2, "learning_rate": 0.3}}
PLATT = {"name": "xgb_platt", "type": "calibrated", "base": "xgb", "method": "platt"}
FEATURES = ["bureau_score", "income", "utilisation", "purpose"]
SPLIT = {"test_from": "2023-01-01", "test_months": 12, "folds": 2}


def write_study(folder, *, trained=False, loans=3000, segments=("channel",), **sections):
    """Write a book and its config, by default of two scored models, and return the config's path."""
    folder.mkdir(parents=True, exist_ok=True)
    book = simulate_book(loans, seed=1)
    book["pd_vendor"] = (book["pd_production"] * (0.5 + book["utilisation"])).clip(upper=0.9)
    book["band"] = np.resize(AWKWARD, loans)
    book.to_csv(folder / "loans.csv", index=False)
    data = {"path": "loans.csv", "target": "default_12m", "id": "loan_id", "obligor": "customer_id"}
    config = {"title": "Small study", "data": data | {"segments": list(segments)}, "champion": PRODUCTION}
    config["challengers"] = [VENDOR]
    if trained:
        config["data"] |= {
            "date": "origination_date",
            "features": FEATURES,
            "special_values": {"bureau_score": [-9, -8]},
        }
        del config["data"]["obligor"]
        config |= {"split": SPLIT, "champion": SCORECARD, "challengers": [XGB, PLATT]}
    (folder / "study.yaml").write_text(yaml.safe_dump(config | sections), encoding="utf-8")
    return folder / "study.yaml"


def start(*arguments, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"} | (env or {})
    return subprocess.Popen([PDBENCH, *map(str, arguments)], env=environment, **pipes, **options)


def command(*arguments, **options):
    """Run `pdbench`, and return its exit status and all that it printed."""
    process = start(*arguments, **options)
    printed = process.communicate(timeout=300)[0]
    return process.returncode, printed


def with_startup(folder, code):
    """Return an environment in which every Python process runs `code` as it starts."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


@contextmanager
def edited_manifest(folder):
    """Edit a manifest as a careful forger would: the hashes match afterwards."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    yield manifest
    manifest["files"] |= {name: sha256(folder / name) for name in manifest["files"] if (folder / name).is_file()}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def local_client(home):
    from mlflow import MlflowClient
    from sqlalchemy import URL

    database = home / "mlflow" / "mlflow.db"
    assert database.is_file()
    return MlflowClient(URL.create("sqlite", database=str(database)).render_as_string())


def runs_by_name(client, experiment="pdbench"):
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    named = {run.info.run_name: run for run in runs}
    assert len(named) == len(runs), "a run is there twice"
    return named


def assert_whole(client, folder, experiment="pdbench"):
    """The experiment holds one finished parent with its report, and under it one finished child for each model."""
    manifest, runs = json.loads((folder / "manifest.json").read_bytes()), runs_by_name(client, experiment)
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    [name] = [name for name in runs if name.endswith(manifest["title"])]
    assert (name == manifest["title"]) == (manifest["kind"] == "study")
    parent = runs.pop(name).info.run_id
    assert "report.html" in [each.path for each in client.list_artifacts(parent)]
    assert runs.keys() == {model["name"] for model in manifest["models"]}
    for child in runs.values():
        assert child.data.tags["mlflow.parentRunId"] == parent
        assert len(client.get_metric_history(child.info.run_id, "gini")) == 1


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=30) as response:
        return response.read()


@contextmanager
def ending(process):
    try:
        yield process
    finally:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.communicate()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
