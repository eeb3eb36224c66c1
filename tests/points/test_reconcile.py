import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench import InputError
from pdbench.tracking.mlflow.runs import describe_study
from points.cards import SCALE, book, config_of, pds, scores

LOANS = book(4_000)
LATER = LOANS.opened >= "2022-05-10"
DATA = {"id": "id", "date": "opened", "observed_until": "2024-12-31", "segments": ["channel"]}
RECONCILE = {"column": "recorded", "tolerance": 0.5}
WRONG_POINTS = scores(LOANS, rent=28)


def study(folder, recorded, loans=LOANS, data=DATA, formats=(), sections=None, **keys):
    config = config_of(folder, data=data, **{"reconcile": RECONCILE} | keys) | {"output": {"formats": list(formats)}}
    return pdbench.run(config | (sections or {}), loans.assign(recorded=recorded), mlflow=False)


def found(results, kind="mismatch"):
    return [each for each in results.record.findings if each.kind == kind]


def causes(results):
    return results.tables["mismatch_causes"].fillna("")[["cause", "feature", "bin"]].to_numpy().tolist()


def test_a_clean_replica_raises_nothing_though_production_rounds(tmp_path):
    results = study(tmp_path, LOANS.score + np.where(LOANS.id % 2, 0.5, -0.5))
    assert not found(results) and not found(results, "not_reconciled") and "mismatches" not in results.private_tables
    assert set(results.metrics.query("metric == 'reconciled'").value) == {1}
    assert "differs" not in results.verdict["ranking"]["headline"]


@pytest.mark.parametrize(
    ("recorded", "cause", "said"),
    [
        (WRONG_POINTS, ["points", "home", "rent"], "gives 28 points in place of 3"),
        (scores(LOANS, young=27), ["edge", "age", "26-34"], "age is below 28, production gives -12 points"),
        (scores(LOANS.fillna(0)), ["missing", "income", "Missing"], "a missing value is scored as zero"),
        (LOANS.score + 18 * LOANS.income.isna(), ["missing", "income", "Missing"], "earns zero points"),
        (LOANS.score - 9 * LATER, ["date", "", ""], "on or after 2022-05-10, production is 9 points lower"),
        (WRONG_POINTS.where(LATER, LOANS.score), ["points", "home", "rent"], "on or after 2022-05-1"),
        (scores(LOANS.replace("mortgage", "rent")), ["level", "home", "own|mortgage"], "home is 'mortgage'"),
        (LOANS.score + 7 * (LOANS.channel == "web"), ["segment", "", ""], "channel is 'web'"),
        (LOANS.score.mask(LOANS.income.isna(), 0), ["missing", "income", "Missing"], "always records 0"),
        (LOANS.score.clip(upper=555), ["cap", "", ""], "more than 555, production records 555"),
        (LOANS.score.clip(lower=500), ["floor", "", ""], "it has a floor"),
        (LOANS.score.mask(LOANS.id % 30 == 0, 9999), ["code", "", ""], "records 9999, which the model never gives"),
        (LOANS.score * 1.1, ["all", "", ""], "differs, and is typically 5"),
        (LOANS.score + 10, ["all", "", ""], "Throughout, production is 10 points higher"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_planted_error_is_traced_to_its_cause(tmp_path, recorded, cause, said):
    results = study(tmp_path, recorded)
    (finding,) = found(results)
    assert causes(results) == [cause] and said in finding.message and "no cause" not in finding.message
    assert results.record.findings[0] == finding and finding.severity == "attention"


def test_errors_that_share_loans_are_told_apart_and_noise_is_blamed_on_nothing(tmp_path):
    noise = np.random.default_rng(5).choice([0, 40], len(LOANS), p=[0.98, 0.02])
    results = study(tmp_path, scores(LOANS.fillna(0), young=27, rent=28) - 9 * LATER + noise)
    assert sorted(each[0] for each in causes(results)) == ["date", "edge", "missing", "points"]
    assert "traced to no cause" in found(results)[0].message


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    return study(tmp_path_factory.mktemp("wrong"), WRONG_POINTS.mask(LOANS.id < 1020), formats=["html"])


def test_the_shares_by_cohort_and_segment_are_those_counted_by_hand(wrong):
    compared = LOANS[LOANS.id >= 1020]
    within = compared.home != "rent"
    rows = wrong.metrics.query("metric == 'reconciled'").set_index(["segment_by", "segment"]).value
    assert rows["all", "all"] == pytest.approx(within.mean())
    assert rows["channel"].to_dict() == pytest.approx(within.groupby(compared.channel).mean().to_dict())
    quarters = within.groupby(compared.opened.dt.to_period("Q")).mean()
    assert rows["cohort"].tolist() == pytest.approx(quarters.tolist())
    assert wrong.tables["reconciliation"].set_index(["segment_by", "segment"]).reconciled.to_dict() == rows.to_dict()
    assert "for 20 of the loans" in found(wrong, "not_reconciled")[0].message


def test_the_worst_loans_are_in_the_run_folder_and_are_not_published(wrong):
    worst = pd.read_parquet(wrong.folder / "private" / "mismatches.parquet")
    assert len(worst) == 1_000 and set(worst.gap) == {25} and worst.inputs.str.contains(r"home = rent \(3\)").all()
    assert set(LOANS.set_index("id").home[worst.id.astype(int)]) == {"rent"}
    assert "private" not in str(describe_study(wrong, wrong.record.settings.output.mlflow))
    assert "Causes of the mismatches" in (wrong.folder / "report.html").read_text("utf-8")


def test_a_monitor_reconciles_loans_that_are_not_mature_or_says_that_it_cannot(wrong):
    newer = book(1_500, seed=3).assign(opened=lambda loans: loans.opened + pd.DateOffset(years=3), bad=np.nan)
    results = pdbench.monitor(wrong.folder, newer.assign(recorded=scores(newer, young=27)), mlflow=False)
    assert causes(results) == [["edge", "age", "26-34"]]
    assert results.overall().query("metric == 'reconciled'").value.item() == (~newer.age.between(26, 27)).mean()
    assert (
        "was not reconciled" in found(pdbench.monitor(wrong.folder, newer, mlflow=False), "not_reconciled")[0].message
    )


def test_a_replica_is_never_promoted_over_the_production_that_garbles_it(tmp_path):
    loans = LOANS.assign(recorded=LOANS.score + 60 * (LOANS.enquiries >= 3))
    config = config_of(tmp_path, name="replica") | {"output": {"formats": ["html"]}}
    replica = config["champion"]
    config["champion"] = {"name": "production", "type": "scored", "column": "recorded", "kind": "points", **SCALE}
    without, reconciled = (
        pdbench.run(config | {"challengers": [each]}, loans, mlflow=False)
        for each in (replica, replica | {"reconcile": RECONCILE})
    )
    assert "add `reconcile` to replica" in found(without, "looks_like_replica")[0].message
    assert not found(reconciled, "looks_like_replica")
    blind, seeing = without.verdict["ranking"], reconciled.verdict["ranking"]
    assert blind["outcome"] == "promote" and seeing["outcome"] == "inconclusive"
    assert seeing["headline"].startswith(
        f"Production differs from the approved model on {(loans.enquiries >= 3).mean():.1%}"
    )


def test_productions_score_and_its_pd_are_one_model_but_another_models_pd_is_not(tmp_path):
    recorded = LOANS.score + 60 * (LOANS.enquiries >= 3)
    loans = LOANS.assign(recorded=recorded, same=pds(recorded).round(2), other=pds(590 - LOANS.id % 40 + LOANS.age / 2))
    replica = config_of(tmp_path, name="replica", reconcile=RECONCILE)["champion"]
    config = {"data": {"target": "bad"}, "challengers": [replica], "output": {"formats": []}}
    for column, outcome in (("same", "inconclusive"), ("other", "promote")):
        champion = {"name": "production", "type": "scored", "column": column}
        assert (
            pdbench.run(config | {"champion": champion}, loans, mlflow=False).verdict["ranking"]["outcome"] == outcome
        )


def test_pds_that_production_rounded_reconcile_and_still_show_an_error(tmp_path):
    assert not found(study(tmp_path, pds(LOANS.score).round(3), reconcile={"column": "recorded"}))
    results = study(tmp_path, pds(WRONG_POINTS).round(3), reconcile={"column": "recorded"})
    assert causes(results) == [["points", "home", "rent"]] and results.tables["reconciliation"].tolerance[0] == 0.0005


def test_a_standard_on_the_share_rates_production_and_calls_for_no_new_model(tmp_path):
    standards = {"standards": {"reconciled": {"amber": 0.999, "red": 0.99}}}
    verdict = study(tmp_path, WRONG_POINTS, sections=standards).verdict["pricing"]
    assert verdict["fitness"]["card"] == "red" and not verdict["beyond_repair"] and verdict["outcome"] == "inconclusive"


def test_a_few_mismatches_are_counted_but_their_cause_stays_in_the_run_folder(tmp_path):
    few = LOANS.assign(income=LOANS.income.where(LOANS.id < 1100, 30_000))
    results = study(tmp_path, scores(few.fillna(0)), few)
    assert 3 <= few.income.isna().sum() < 10 and "mismatch_causes" not in results.tables
    assert "income" not in found(results)[0].message
    assert results.private_tables["mismatches"].explanation.str.contains("scored as zero").all()
    assert results.verdict["ranking"]["outcome"] == "keep" and "correct that" in results.verdict["ranking"]["headline"]


def test_pds_in_a_second_file_are_compared_from_the_day_that_the_model_went_live(tmp_path):
    recorded = pds(WRONG_POINTS.where(LOANS.opened >= "2021-07", 600)).round(6)
    pd.DataFrame({"id": LOANS.id, "live": recorded})[::-1].to_csv(tmp_path / "live.csv", index=False)
    data = DATA | {"scores": {"path": str(tmp_path / "live.csv")}}
    results = study(tmp_path, 0, data=data, reconcile={"column": "live"}, developed_until="2021-06")
    assert causes(results) == [["points", "home", "rent"]]
    assert results.tables["reconciliation"].n[0] == (LOANS.opened >= "2021-07").sum()


def test_a_model_without_bins_is_traced_to_a_range_of_a_feature():
    loans = LOANS.assign(pd=pds(LOANS.score))
    loans["live"] = loans.pd.mask(loans.age.between(40, 49), np.sqrt(loans.pd))
    champion = {"name": "vendor", "type": "scored", "column": "pd", "reconcile": {"column": "live"}}
    config = {"data": {"target": "bad", "features": ["income", "age"]}, "champion": champion}
    results = pdbench.run(config | {"output": {"formats": []}}, loans, mlflow=False)
    ((cause, feature, values),) = causes(results)
    assert (cause, feature, set(values.split(" and "))) == ("values", "age", {"at least 40", "below 50"})


@pytest.mark.parametrize(
    ("reconcile", "message"),
    [
        ({"column": "scor"}, "reconcile.column: .*Did you mean 'score'"),
        ({"column": "home"}, "must hold numbers"),
        ({"column": "score", "kind": "pd"}, "holds no PDs"),
        ({"column": "pd", "tolerance": 0.5}, "would pass nearly any error"),
        ({"column": "percent"}, "Give `kind: percent`"),
        ({"column": "score", "since": "2022-01"}, "Add `data.date`"),
    ],
)
def test_a_comparison_that_cannot_be_meant_is_refused(tmp_path, reconcile, message):
    with pytest.raises(InputError, match=message):
        pdbench.check(
            config_of(tmp_path, reconcile=reconcile), LOANS.assign(pd=pds(LOANS.score)).eval("percent = 100 * pd")
        )
