"""A published model behind MLflow's own scoring server, on loopback."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
from record.studies import answers, ending, free_port, local_client, runs_by_name, wait_for

LEVELS = {"region": ["NA", "None", "EU", None], "branch": ["007", "7", "1.10", "1.1"]}
DERIVE = {"office": "'no. ' || branch", "percent": "100 * ratio"}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A model for which each level matters, where MLflow keeps it, and loans with every pair of levels."""
    folder, rng, rows = tmp_path_factory.mktemp("served"), np.random.default_rng(0), 6000
    codes = rng.integers(0, 4, (2, rows))
    loans = pd.DataFrame({name: np.array(LEVELS[name], object)[own] for name, own in zip(LEVELS, codes, strict=True)})
    loans["age"] = rng.integers(20, 70, rows)
    loans["ratio"] = np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows))
    loans["bad"] = (rng.random(rows) < expit(-2.5 + 0.4 * codes.sum(0) - loans["age"] / 50)).astype(int)
    config = {
        "data": {"target": "bad", "derive": DERIVE, "features": ["region", "age", *DERIVE], "categorical": ["region"]},
        "split": {"random": 0.3},
        "champion": {"name": "trees", "type": "xgboost", "params": {"n_estimators": 30, "learning_rate": 0.3}},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PDBENCH_HOME", str(folder))
        saved = pdbench.load_model(pdbench.run(config, loans).folder, "trees")
    uri = f"{runs_by_name(local_client(folder))['trees'].info.artifact_uri}/model"
    return saved, uri, loans.drop(columns="bad").drop_duplicates(list(LEVELS))


@pytest.fixture(scope="module")
def ask(published):
    port = free_port()
    serve = [sys.executable, "-m", "mlflow", "models", "serve", "-m", published[1], "--env-manager", "local"]
    path = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}  # noqa: PTH120

    def ask(body):
        kind, text = ("text/csv", body) if isinstance(body, str) else ("application/json", json.dumps(body))
        request = urllib.request.Request(f"http://127.0.0.1:{port}/invocations", text.encode(), {"Content-Type": kind})
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)["predictions"]
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode()}"

    with ending(subprocess.Popen([*serve, "--host", "127.0.0.1", "--port", str(port)], env=os.environ | path)):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"))
        yield ask


def bodies(loans):
    records = loans.astype(object).where(loans.notna(), None).to_dict("records")
    columns = {name: [record[name] for record in records] for name in loans}
    yield loans.to_csv(index=False)
    yield from ({form: records} for form in ("dataframe_records", "instances", "inputs"))
    yield {"dataframe_split": {"columns": list(loans), "data": [list(record.values()) for record in records]}}
    yield {"inputs": columns}
    yield {"inputs": {name: ["" if cell is None else str(cell) for cell in cells] for name, cells in columns.items()}}
    if len(records) == 1:
        yield {"inputs": records[0]}


def test_every_form_of_request_gives_the_saved_models_pds_for_many_loans_or_one(published, ask):
    saved, _, loans = published
    pds = saved.predict(loans)
    for level, misread in {"NA": None, "None": None, "007": "7", "1.10": "1.1"}.items():
        assert (saved.predict(loans.replace({level: misread})) != pds).any()
    assert loans["ratio"].isna().any()
    for rows in (slice(None), *(slice(row, row + 1) for row in range(len(loans)))):
        for body in bodies(loans[rows]):
            assert ask(body) == pds[rows].tolist(), body


def test_a_refusal_names_its_cause_and_a_real_shift_can_be_accepted(published, ask):
    saved, _, loans = published
    assert "['age']" in ask(loans.drop(columns="age").to_csv(index=False))
    assert ask(loans.to_csv(index=False) + "EU,7\n").startswith("400")
    shifted = loans.assign(age=loans["age"] * 1000)
    body = {"dataframe_records": json.loads(shifted.to_json(orient="records", double_precision=15))}
    assert ask(body).startswith("400") and "accept_shift" in ask(body)
    accepted = ask(body | {"params": {"accept_shift": ["age"]}})
    assert accepted == saved.predict(shifted, accept_shift=["age"]).tolist()


def test_in_python_the_signature_takes_the_types_that_pandas_gives(published):
    import mlflow.pyfunc

    saved, uri, loans = published
    model = mlflow.pyfunc.load_model(uri)
    assert sorted(model.metadata.get_input_schema().input_names()) == sorted(loans)
    typed = loans.astype({"region": "category", "age": "Int64", "ratio": "Float64"})
    for frame in (typed, loans.assign(branch=7)):
        assert model.predict(frame).tolist() == saved.predict(frame).tolist()
    with pytest.raises(pdbench.InputError, match="'age' must hold numbers"):
        model.predict(loans.assign(age="old"))
