import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
from pdbench.metrics.jackknife import jackknife
from pdbench.metrics.sample import Sample

BANK = """
import numpy as np
from sklearn.metrics import roc_auc_score

def somers_d(defaulted, pds, weights):
    return 2 * roc_auc_score(defaulted, pds, sample_weight=weights) - 1

def gini_by_position(defaulted, pds, weights):
    ordered = defaulted[np.argsort(pds, kind="stable")]
    return 2 * np.cumsum(~ordered)[ordered].mean() / (~ordered).sum() - 1

def spoils_its_input(defaulted, pds, weights):
    pds[:] = 0
    return weights.mean()

def two_arguments(defaulted, pds):
    return 0.0

def a_list(defaulted, pds, weights):
    return list(pds)
"""


@pytest.fixture(autouse=True)
def bank(tmp_path, monkeypatch):
    (tmp_path / "own_bank_metrics.py").write_text(BANK)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("own_bank_metrics", None)


def loans(rows=3_000):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, rows))
    book = {"bad": rng.random(rows) < expit(-2 + x), "new": expit(-2 + x), "old": expit(-1.9 + 0.5 * (x + noise))}
    return pd.DataFrame(book | {"w": rng.uniform(1, 2, rows), "kind": np.where(np.arange(rows) < 15, "safe", "usual")})


def compare(book, *metrics, **options):
    return pdbench.compare(
        book, target="bad", champion="old", challengers="new", evaluation={"metrics": list(metrics)}, **options
    )


def test_a_banks_function_gets_our_value_about_our_interval_slices_and_a_league_column():
    book = loans()
    book.loc[book["kind"] == "safe", "bad"] = False
    results = compare(book, "own_bank_metrics.somers_d", weight="w", segments="kind")
    rows = results.metrics.query("model == 'new' and segment_by in ('all', 'kind')").set_index(["metric", "segment"])
    theirs, ours = rows.loc["somers_d", "all"], rows.loc["gini", "all"]
    assert theirs["value"] == pytest.approx(ours["value"], abs=1e-12)
    assert theirs["upper"] - theirs["lower"] == pytest.approx(ours["upper"] - ours["lower"], rel=0.3)
    assert rows.loc[("somers_d", "safe"), "status"] == "undefined" and rows.loc[("somers_d", "usual"), "status"] == "ok"
    assert results.league().loc["new", "somers_d"] == theirs["value"]


def test_a_banks_metric_can_be_a_standard_and_a_rule():
    own = {"function": "own_bank_metrics.somers_d", "ranks": True}
    standards = {"somers_d": {"amber": 0.47, "red": 0.44}}
    ranking = compare(loans(), own, standards=standards).verdict["ranking"]
    assert (ranking["fitness"]["old"], ranking["outcome"]) == ("red", "promote")
    ranking = compare(loans(), own, decision={"rules": [{"metric": "somers_d", "at_least": 0.9}]}).verdict["ranking"]
    assert "somers_d must be at least 0.9" in ranking["blocked"]["new"][0]


def test_a_function_that_changes_its_arguments_changes_no_other_number():
    plain, spoilt = compare(loans()), compare(loans(), "own_bank_metrics.spoils_its_input")
    others = spoilt.metrics.query("metric != 'spoils_its_input'").reset_index(drop=True)
    pd.testing.assert_frame_equal(others, plain.metrics)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("own_bank_metrics.missing", "cannot import"),
        ("own_bank_metrics.two_arguments", "must take three arrays"),
        ("own_bank_metrics.a_list", "returned a list"),
        ("own_bank_metrics.gini", "another name"),
    ],
)
def test_a_function_that_cannot_serve_is_refused_by_check(function, words):
    config = {"data": {"target": "bad"}, "champion": {"name": "old", "type": "scored", "column": "old"}}
    with pytest.raises(pdbench.InputError, match=rf"evaluation\.metrics\[0\].*{words}"):
        pdbench.check(config | {"evaluation": {"metrics": [function]}}, loans(300))


def test_monitor_imports_a_function_that_only_the_folder_names_when_it_is_allowed(tmp_path):
    function = "own_bank_metrics.somers_d"
    config = {"data": {"target": "bad"}, "champion": {"name": "old", "type": "scored", "column": "old"}}
    study = pdbench.run(
        config | {"evaluation": {"metrics": [function]}}, loans(600), out=tmp_path / "study", mlflow=False
    )
    del sys.modules["own_bank_metrics"]
    unasked = pdbench.monitor(study.folder, loans(700), out=tmp_path / "unasked", mlflow=False)
    assert "own_bank_metrics" not in sys.modules
    assert any(f"--allow-class {function}" in each["message"] for each in unasked.manifest["findings"])
    allowed = pdbench.monitor(
        study.folder, loans(700), out=tmp_path / "allowed", mlflow=False, allow_classes=[function]
    )
    assert allowed.league().loc["old", "somers_d"] == pytest.approx(allowed.league().loc["old", "gini"])


def test_the_jackknife_holds_a_mean_95_times_in_a_hundred_where_obligors_repeat():
    held = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        obligor = np.arange(600) // 4
        terms = rng.normal(size=150)[obligor] + 0.3 * rng.normal(size=600)
        found = jackknife(lambda rows, terms=terms: terms[rows].mean(), Sample(obligor % 2, obligor=obligor), 0.95)
        held.append(found.lower <= 0 <= found.upper)
    assert 0.91 < np.mean(held) < 0.985


def test_a_function_that_breaks_ties_by_position_gains_nothing_from_the_order_of_loans():
    book = loans().round({"old": 1, "new": 1}).assign(old=lambda each: each["old"].clip(0.05), new=0.2)
    league = compare(book, "own_bank_metrics.gini_by_position").league()
    assert league["gini_by_position"].to_numpy() == pytest.approx(league["gini"].to_numpy(), abs=0.08)


def test_a_metric_of_order_is_pooled_over_folds_as_gini_is():
    book = loans().assign(day=pd.date_range("2020-01-01", "2021-12-31", 3_000).normalize())
    book["old"] *= np.where(book["day"] < "2021", 0.3, 1)
    options = {
        "date": "day",
        "observed_until": "2024-01",
        "split": {"test_from": "2020-01", "test_months": 12, "folds": 2},
    }
    league = compare(book, {"function": "own_bank_metrics.somers_d", "ranks": True}, **options).league()
    assert league["somers_d"].to_numpy() == pytest.approx(league["gini"].to_numpy(), abs=1e-12)


def test_a_p_value_of_the_banks_own_is_rated_on_its_value():
    own = {"function": "own_bank_metrics.spoils_its_input", "name": "p", "unit": "p_value", "better": "higher"}
    results = compare(loans().assign(w=0.006), own, weight="w", standards={"p": {"red": 0.01}})
    assert results.overall().query("metric == 'p'")["lower"].isna().all()
    assert results.verdict["pricing"]["fitness"]["old"] == "red"


def test_monitor_stops_for_a_limit_that_it_may_not_measure_and_notices_a_changed_function(tmp_path):
    function = "own_bank_metrics.somers_d"
    config = {"data": {"target": "bad"}, "champion": {"name": "old", "type": "scored", "column": "old"}}
    config |= {"evaluation": {"metrics": [function]}, "standards": {"somers_d": {"amber": 0.3, "red": 0.2}}}
    study = pdbench.run(config, loans(600), out=tmp_path / "study", mlflow=False).folder
    with pytest.raises(pdbench.InputError, match=f"--allow-class {function}"):
        pdbench.monitor(study, loans(700), out=tmp_path / "unasked", mlflow=False)
    (tmp_path / "own_bank_metrics.py").write_text(BANK.replace("2 * roc_auc", "roc_auc").replace(") - 1", ")"))
    del sys.modules["own_bank_metrics"]
    changed = pdbench.monitor(study, loans(700), out=tmp_path / "changed", mlflow=False, allow_classes=[function])
    assert "changed_function" in [each["kind"] for each in changed.manifest["findings"]]
