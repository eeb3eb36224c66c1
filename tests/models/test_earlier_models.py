"""`type: saved`: an earlier run's model gives that run's PDs, and is never judged on the loans that it learnt from."""

from pathlib import Path

import pandas as pd
import pytest

import pdbench
from made_elsewhere import book, config, pds, run
from pdbench import InputError
from pdbench.tracking.mlflow.registry import model_files

LOANS = book(2000)
NEWER = book(seed=1, start="2022-01-01")
DATED = {"date": "opened", "observed_until": "2024-01-01"}
CARD = {"type": "woe_logistic"}


def saved(results, model="model"):
    return {"type": "saved", "run": str(results.folder), "model": model}


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    mapped = {"name": "mapped", "type": "calibrated", "base": "model", "method": "intercept", "by": "term"}
    derive = {"burden": "dti * 50000 / income", "quarter": "month(opened)"}
    data = DATED | {"derive": derive, "features": ["burden", "quarter", "branch"], "categorical": ["branch"]}
    split = {"test_from": "2021-10", "gap_months": 0, "calibration_months": 3}
    return run(tmp_path_factory.mktemp("dated"), config(CARD, mapped, data=data, split=split), LOANS)


def test_it_keeps_its_derivations_and_maps_and_is_judged_after_its_calibration_window(dated, tmp_path):
    results = run(tmp_path, config(saved(dated, "mapped"), data=DATED), LOANS)
    assert sorted(results.predictions.row) == sorted(dated.predictions.row)
    assert pds(results) == pytest.approx(pds(dated, "mapped"), abs=1e-14)
    assert sum(results.record.unused.values()) == (LOANS.opened < "2021-10").sum()
    own = pdbench.load_model(dated.folder, "mapped").predict(NEWER)
    assert pdbench.load_model(results.folder, "model").predict(NEWER) == pytest.approx(own, abs=1e-14)
    assert pdbench.verify(results.folder, LOANS).ok


def test_no_key_and_no_lack_of_dates_lets_its_training_loans_in(dated):
    earlier = saved(dated) | {"developed_until": "2020-12"}
    assert pdbench.check(config(earlier, data=DATED), LOANS)["windows"][0]["start"] == "2021-07-01"
    with pytest.raises(InputError, match=r"Add `data.date`"):
        pdbench.check(config(saved(dated)), LOANS)
    with pytest.raises(InputError, match=r"champion.run: .*Did you mean 'mapped'"):
        pdbench.check(config(saved(dated, "maped"), data=DATED), LOANS)


def test_other_units_than_it_was_fitted_on_are_a_finding(dated):
    findings = pdbench.check(config(saved(dated), data=DATED), NEWER.assign(income=NEWER.income / 1000))["findings"]
    assert [each["column"] for each in findings if each["kind"] == "unlike_development"] == ["income"]


def test_every_model_of_a_format_1_folder_gives_the_pds_that_it_gave_then(tmp_path):
    folder = Path(__file__).parents[1] / "record" / "format_1"
    then = pdbench.load(folder / "run")
    models = [{"name": each.name, "type": "saved", "run": str(folder / "run")} for each in then.record.models[:5]]
    data = {"path": str(folder / "test_loans.csv"), "target": "default_12m", "date": "origination_date"}
    results = run(tmp_path, config(*models, data=data | {"observed_until": "2030-01-01"}))
    for model in models:
        assert pds(results, model["name"]) == pytest.approx(then.predictions[f"pd:{model['name']}"], rel=1e-6)
    refitted = {"type": "saved", "run": str(folder / "monitor"), "model": "production_refit"}
    judged = pdbench.check(config(refitted, data=data | {"observed_until": "2030-01-01"}))["windows"][0]
    assert judged["start"] > pdbench.load(folder / "monitor").record.windows[0].end


def test_as_published_to_mlflow_it_still_knows_its_training_window(dated, tmp_path):
    entry = dated.record.champion
    pdbench.load_model(dated.folder, "model").save(tmp_path / "model" / "data")
    for name, text in model_files(dated, entry, ()).items():
        (tmp_path / name).write_text(text)
    results = run(tmp_path, config({"type": "mlflow", "uri": str(tmp_path / "model")}, data=DATED), LOANS)
    later = LOANS[LOANS.opened >= "2021-07"]
    own = pdbench.load_model(dated.folder, "model").predict(later)
    assert pds(results) == pytest.approx(own, abs=1e-14)
    assert pdbench.load_model(results.folder, "model").predict(later) == pytest.approx(own, abs=1e-14)


def test_without_dates_its_own_loans_are_told_by_their_pds_or_their_ids(tmp_path):
    data = {"id": "id", "features": ["dti", "income"]}
    first = run(tmp_path / "first", config(CARD, data=data, split={"random": 0.4}), LOANS)
    study = config(saved(first), data={"id": "id"})
    results = run(tmp_path, study, both := pd.concat([LOANS, book(500, seed=9)]))
    assert set(results.predictions.id) == {*first.predictions.id, *both.id.iloc[len(LOANS) :]}
    assert results.record.unused == {"fitted on by a saved model": 1200}
    assert pdbench.verify(results.folder, both).ok
    with pytest.raises(InputError, match="holds the loans of the model's own study"):
        pdbench.check(study, LOANS.sample(frac=1, random_state=0))
    assert "seen_loans" in [each["kind"] for each in pdbench.check(study, book(500, seed=9))["findings"]]
