"""What reaches MLflow, read back with MLflow's own client."""

import getpass
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd
import pytest
from mlflow.utils.validation import path_not_unique, validate_param_and_metric_name

import pdbench
from pdbench.record.manifest import FindingEntry
from pdbench.record.manifest_file import recorded_config
from pdbench.support.errors import InputError
from pdbench.support.files import sha256
from pdbench.support.names import safe_keys
from pdbench.tracking.mlflow.registry import choose_aliases
from pdbench.tracking.mlflow.runs import SEGMENTS, describe_study
from pdbench.tracking.mlflow.store import local_folder
from record.studies import (
    AWKWARD,
    SCORECARD,
    assert_whole,
    edited_manifest,
    everything_in,
    local_client,
    runs_by_name,
    write_study,
)

FINDING = {"kind": "leak", "message": "", "column": None, "model": None, "severity": "attention"}
HOSTED_CLASSIFIER = """
from sklearn.naive_bayes import GaussianNB
class Hosted(GaussianNB):
    def __init__(self, api_key=None):
        super().__init__()
        self.api_key = api_key
"""
SCORE_BY_ALIAS = """
import sys, mlflow, numpy, pandas
mlflow.set_tracking_uri(sys.argv[1])
loans = pandas.read_parquet("loans.parquet")
for alias in ("champion", "challenger"):
    numpy.save(alias, mlflow.pyfunc.load_model(f"models:/pd@{alias}").predict(loans))
"""


@pytest.fixture(scope="module")
def store(trained_run, tmp_path_factory):
    """The home folder of a store that holds the trained run. Tests leave it unchanged."""
    home = tmp_path_factory.mktemp("store") / "reports"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PDBENCH_HOME", str(home))
        pdbench.publish(trained_run.folder)
    return home


@pytest.fixture(scope="module")
def runs(store):
    return runs_by_name(local_client(store))


def values(results, model, **where):
    rows = results.metrics[(results.metrics["model"] == model) & results.metrics["baseline"].isna()]
    where = {"fold": "pooled", "segment_by": "all"} | where
    return rows.query(" and ".join(f"{column} == {value!r}" for column, value in where.items()))["value"].tolist()


def saved_view(client, key):
    tag = client.get_experiment_by_name("pdbench").tags[f"mlflow.sharedViewState.{key}"]
    return json.loads(json.loads(tag)["state"])


def described(folder):
    return describe_study(pdbench.load(folder), recorded_config(folder).output.mlflow)


def test_a_study_is_a_parent_run_with_a_child_for_each_model(store, trained_run):
    assert_whole(local_client(store), trained_run.folder)


def test_the_verdict_opens_the_parents_description(runs, trained_run):
    lines = runs["Small study"].data.tags["mlflow.note.content"].splitlines()
    for line, use in zip(lines, ["ranking", "pricing"], strict=False):
        assert line.startswith(f"**{use.title()}: {trained_run.verdict[use]['outcome']}.**")
        assert trained_run.verdict[use]["headline"] in line


def test_runs_name_their_author_and_each_models_fitness(runs, trained_run):
    assert {(run.info.user_id, run.data.tags["mlflow.user"]) for run in runs.values()} == {(getpass.getuser(),) * 2}
    for use, verdict in trained_run.verdict.items():
        assert runs["xgb"].data.tags[f"fitness.{use}"] == verdict["fitness"]["xgb"]
        assert runs["Small study"].data.tags[f"fitness.{use}"] == verdict["fitness"]["scorecard"]


def test_models_have_the_same_keys_for_their_metrics_and_settings(runs, trained_run):
    for model in ("scorecard", "xgb", "xgb_platt"):
        for metric in ("gini", "log_loss", "ece"):
            assert [runs[model].data.metrics[metric]] == values(trained_run, model, metric=metric)
        assert runs[model].data.metrics["gini_lower"] < runs[model].data.metrics["gini_upper"]
    assert runs["xgb"].data.metrics["gini_difference"] == pytest.approx(
        runs["xgb"].data.metrics["gini"] - runs["scorecard"].data.metrics["gini"]
    )
    assert (runs["xgb"].data.params["params.max_depth"], runs["xgb_platt"].data.params["method"]) == ("2", "platt")
    assert runs["Small study"].data.params["split.folds"] == "2"


def test_folds_are_steps_in_time_order(store, runs, trained_run):
    history = local_client(store).get_metric_history(runs["xgb"].info.run_id, "fold/gini")
    expected = [values(trained_run, "xgb", metric="gini", fold=fold)[0] for fold in ("2023-01", "2024-01")]
    assert {point.step: point.value for point in history} == dict(enumerate(expected))


def test_each_awkward_segment_has_its_own_key(store, runs, trained_run, tmp_path):
    file = local_client(store).download_artifacts(runs["Small study"].info.run_id, "segment_keys.json", str(tmp_path))
    keys = {each["segment"]: key for key, each in json.loads(Path(file).read_bytes()).items()}
    assert sorted(keys) == sorted(AWKWARD)
    for segment, key in keys.items():
        expected = values(trained_run, "xgb", metric="mean_pd", segment_by="band", segment=segment)
        assert [runs["xgb"].data.metrics[f"{key}/mean_pd"]] == expected


def test_keys_suit_windows_and_a_database_that_ignores_case():
    keys = safe_keys([*AWKWARD, "", ".", " a", "a ", "a.", "é" * 300, "é" * 301, "x" * 300, "plain name"])
    assert len({key.lower() for key in keys.values()}) == len(keys)
    assert all(re.fullmatch(r"[\w.\- ]{0,59}[\w-]", key) and not path_not_unique(key) for key in keys.values())
    assert keys["plain name"] == "plain name"


def test_a_segment_in_any_script_keeps_its_name_in_its_key():
    keys = safe_keys(["Москва", "北京", "Санкт-Петербург (юг)", "Zürich", "Zurich", "\U00020bb7田"])
    assert (keys["Москва"], keys["北京"]) == ("Москва", "北京")
    assert keys["Санкт-Петербург (юг)"].startswith("Санкт-Петербург_юг_.")
    assert keys["Zürich"].partition(".")[2] != keys["Zurich"].partition(".")[2]  # MySQL takes the names for one
    assert max("".join(keys.values())) <= "\uffff"
    assert all(validate_param_and_metric_name(key) for key in keys.values())


def test_the_list_of_verdicts_shows_what_the_parent_has(store, runs, trained_run):
    view = saved_view(local_client(store), "pdbench-verdicts")
    client, parent = local_client(store), runs["Small study"]
    [listed] = client.search_runs([parent.info.experiment_id], view["searchFilter"])
    columns = [column.strip("`").split(".`") for column in view["selectedColumns"]]
    shown = {key: getattr(listed.data, kind)[key] for kind, key in columns}
    assert shown["verdict.pricing"] == trained_run.verdict["pricing"]["outcome"]
    assert [shown["champion_gini"]] == values(trained_run, "scorecard", metric="gini")


def test_a_review_reaches_a_run_that_was_published_before_it_and_so_does_its_revision(copied, home, tmp_path):
    pdbench.publish(copied)
    client = local_client(home)
    parent = runs_by_name(client)["Small study"].info.run_id
    client.set_tag(parent, "mlflow.note.content", "Edited in MLflow.")
    draft = pdbench.review(copied)
    for outcome in ("Rejected", "Approved <b>"):
        (tmp_path / "review.yaml").write_text(draft.replace("  outcome:\n", f"  outcome: {outcome}\n"), "utf-8")
        pdbench.report(copied, "html", review=tmp_path / "review.yaml")
        pdbench.publish(copied)
    assert_whole(client, copied)
    tags = client.get_run(parent).data.tags
    assert (tags["review.conclusion"], tags["review.signed"]) == ("Approved <b>", "no")
    assert tags["mlflow.note.content"].split("\n") == ["**Validator: Approved &#60;b&#62;.**   ", "Edited in MLflow."]
    sent = Path(client.download_artifacts(parent, "", mkdtemp(dir=tmp_path)))
    assert (sent / "review.yaml").read_bytes() == (tmp_path / "review.yaml").read_bytes()
    assert "Approved &lt;b&gt;" in (sent / "report.html").read_text("utf-8")
    assert sha256(sent / "manifest.json") in draft
    assert "tags.`review.conclusion`" in saved_view(client, "pdbench-verdicts")["selectedColumns"]


def test_charts_and_models_are_published_and_no_loan_is(store, runs, trained_run):
    artifacts = {each.path for each in local_client(store).list_artifacts(runs["xgb"].info.run_id)}
    assert artifacts == {"charts", "model"}
    assert not list(store.rglob("predictions.parquet"))
    published = everything_in(store)
    assert not re.search(rb"SIM\d{6}", published)
    assert b"uv.lock" not in published
    assert max(len(pd.read_parquet(table)) for table in store.rglob("tables/*.parquet")) < len(trained_run.predictions)


def test_predictions_are_published_when_the_config_asks(copied):
    assert "predictions.parquet" not in described(copied)["parent"]["files"]
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["log_predictions"] = True
    assert "predictions.parquet" in described(copied)["parent"]["files"]


def test_a_classifier_that_may_hold_training_rows_is_published_only_to_be_registered(tmp_path):
    tree = {"name": "tree", "type": "sklearn", "class": "sklearn.tree.DecisionTreeClassifier"}
    mapped = {"name": "mapped", "type": "calibrated", "base": "tree", "method": "platt"}
    config = write_study(tmp_path, trained=True, champion=tree, challengers=[mapped, SCORECARD])
    folder = pdbench.run(config, mlflow=False).folder

    def with_models():
        return {child["name"] for child in described(folder)["children"] if "model/MLmodel" in child["texts"]}

    assert with_models() == {"scorecard"}
    with edited_manifest(folder) as manifest:
        manifest["config"]["output"]["mlflow"]["register"] = "pd"
    assert with_models() == {"tree", "scorecard"}
    needs = {child["name"]: child["texts"].get("model/requirements.txt") for child in described(folder)["children"]}
    assert "lightgbm==" in needs["tree"] and "lightgbm" not in needs["scorecard"]


def test_what_mlflow_would_distort_or_choke_on_is_cut_or_left_out(copied):
    metrics = pd.read_parquet(copied / "metrics.parquet")
    gini = metrics[(metrics["metric"] == "gini") & (metrics["segment"] == "broker")]
    many = [gini.assign(segment=f"branch {number}") for number in range(3 * SEGMENTS)]
    metrics.loc[metrics["metric"] == "brier", "value"] = np.inf
    pd.concat([metrics, *many]).to_parquet(copied / "metrics.parquet")
    with edited_manifest(copied) as manifest:
        manifest["config"]["data"]["features"] = [f"feature_{number}" for number in range(1000)]
        manifest["findings"] = [FINDING | {"message": "<b>x</b> [a](b) $a_b$ *c*"}]
    study = described(copied)
    keys = {key for key, _, _ in study["children"][0]["metrics"]}
    assert "brier" not in keys
    assert len({key.rpartition("/")[0] for key in keys if key.startswith("segment/")}) == SEGMENTS
    features = study["parent"]["params"]["data.features"]
    assert (len(features), features[-1]) == (6000, "…")
    assert not set("<>[]$*") & set(study["parent"]["tags"]["mlflow.note.content"].splitlines()[-1])


def test_a_long_description_is_cut_to_what_an_older_server_takes(copied):
    with edited_manifest(copied) as manifest:
        manifest["findings"] = [FINDING | {"message": "A long finding. " * 400}]
    assert len(described(copied)["parent"]["tags"]["mlflow.note.content"]) == 5000


@pytest.mark.parametrize(
    ("changed", "challenger"),
    [
        ({}, "xgb"),
        ({"outcome": "recalibrate", "model": "xgb_platt"}, "xgb_platt"),
        ({"fitness": {"xgb": "red", "xgb_platt": "amber"}}, "xgb_platt"),
        ({"leaks": ["xgb"]}, "xgb_platt"),
        ({"leaks": ["xgb", "xgb_platt"]}, None),
    ],
)
def test_the_challenger_alias_goes_to_no_leak_and_no_red_model(trained_run, changed, challenger):
    sound = {"outcome": "keep", "model": None, "fitness": {}, "leaks": []}
    verdict = {"ranking": sound, "pricing": sound | {"outcome": "promote", "model": "xgb"} | changed}
    aliases, _ = choose_aliases(replace(trained_run, verdict=verdict))
    assert (aliases["champion"], aliases.get("challenger")) == ("scorecard", challenger)


@pytest.mark.parametrize(
    ("leaks", "reviewed", "challenger"),
    [
        ([], [], "by_channel"),
        (["channel"], [], "xgb"),
        (["channel"], ["channel"], "by_channel"),
        (["pd_production", "purpose"], [], None),
    ],
)
def test_in_a_folder_of_the_first_release_leaks_are_known_by_its_findings(leaks, reviewed, challenger):
    results = pdbench.load(Path(__file__).parent / "format_1" / "run")
    results.record.findings.extend(
        FindingEntry(**FINDING | {"column": column, "severity": "note" if column in reviewed else "attention"})
        for column in leaks
    )
    assert choose_aliases(results)[0].get("challenger") == challenger


def test_publishing_again_adds_nothing(trained_run, home):
    pdbench.publish(trained_run.folder)
    client = local_client(home)
    before = runs_by_name(client)
    client.set_tag(before["xgb"].info.run_id, "mlflow.note.content", "Reviewed.")
    client.delete_run(before["xgb_platt"].info.run_id)
    client.create_run(before["xgb"].info.experiment_id, tags=before["xgb"].data.tags)  # as two publishes at once might
    link = pdbench.publish(trained_run.folder)
    assert_whole(client, trained_run.folder)
    after = runs_by_name(client)
    assert before["Small study"].info.run_id in link
    assert after["xgb"].data.tags["mlflow.note.content"] == "Reviewed."


@pytest.mark.filterwarnings("ignore:.*transition_model_version_stage")
def test_a_moved_store_keeps_its_runs_files_versions_and_aliases(trained_run, tmp_path, home, monkeypatch):
    def content(client):
        found = {}
        for name, run in runs_by_name(client).items():
            tags = {key: value for key, value in run.data.tags.items() if key != "mlflow.parentRunId"}
            steps = {(point.step, point.value) for point in client.get_metric_history(run.info.run_id, "fold/gini")}
            files = everything_in(Path(client.download_artifacts(run.info.run_id, "", mkdtemp(dir=tmp_path))))
            found[name] = (tags, run.data.params, run.data.metrics, steps, len(files), run.info.start_time)
        return found

    folder = shutil.copytree(trained_run.folder, tmp_path / "run")
    with edited_manifest(folder) as manifest:
        manifest["config"]["output"]["mlflow"]["register"] = "pd"
    pdbench.publish(folder)
    client = local_client(home)
    client.set_tag(runs_by_name(client)["xgb"].info.run_id, "mlflow.note.content", "Reviewed.")
    client.delete_model_version("pd", "1")
    client.transition_model_version_stage("pd", "2", "Staging")
    created = client.get_model_version("pd", "2").creation_timestamp // 1000
    before = content(client)

    then = home
    for place in ("moved", "moved again"):
        now = shutil.copytree(then, tmp_path / place)
        shutil.rmtree(then / "mlflow" / "artifacts")
        monkeypatch.setenv("PDBENCH_HOME", str(now))
        link = pdbench.publish(folder)
        client = local_client(now)
        assert_whole(client, folder)
        assert content(client) == before
        parent = runs_by_name(client)["Small study"].info.run_id
        assert parent in link
        assert parent in client.get_experiment_by_name("pdbench").tags["mlflow.sharedViewState.pdbench"]
        assert len(list(now.rglob("report.html"))) == 1
        assert not (then / "mlflow" / "artifacts").exists()
        [version] = client.search_model_versions("name = 'pd'")
        assert (int(version.version), int(client.get_model_version_by_alias("pd", "challenger").version)) == (2, 2)
        assert (local_folder(client.get_model_version_download_uri("pd", "2")) / "MLmodel").is_file()
        assert version.current_stage == "Staging"
        assert pd.Timestamp(version.tags["pdbench.first_created"]).timestamp() == created
        then = now


def test_a_banks_own_metric_is_logged_like_pdbenchs(tmp_path, monkeypatch, home):
    (tmp_path / "logged.py").write_text("def top_pd(defaulted, pds, weights): return pds[defaulted].mean()")
    monkeypatch.syspath_prepend(tmp_path)
    own = ["logged.top_pd", {"function": "logged.top_pd", "name": "gini_lower"}]
    results = pdbench.run(write_study(tmp_path, trained=True, challengers=[], evaluation={"metrics": own}))
    client = local_client(home)
    run = runs_by_name(client)["scorecard"]
    logged = run.data.metrics
    rows = results.overall().set_index(["model", "metric"]).loc["scorecard"]
    assert [logged[f"top_pd{part}"] for part in ("", "_lower", "_upper")] == [
        rows.loc["top_pd", part] for part in ("value", "lower", "upper")
    ]
    assert logged["gini_lower"] == rows.loc["gini", "lower"]
    broker = values(results, "scorecard", metric="top_pd", segment_by="channel", segment="broker")
    assert [logged["segment/channel/broker/top_pd"]] == broker
    assert len(client.get_metric_history(run.info.run_id, "fold/top_pd")) == 2
    assert "top_pd" in client.get_experiment_by_name("pdbench").tags["mlflow.sharedViewState.pdbench"]


def test_a_deleted_experiment_stays_deleted_and_does_not_block_a_study(store, scored_run, home):
    shutil.copytree(store, home)
    client = local_client(home)
    client.delete_experiment(client.get_experiment_by_name("pdbench").experiment_id)
    pdbench.publish(scored_run.folder)
    assert_whole(client, scored_run.folder, "pdbench (2)")
    assert client.get_experiment_by_name("pdbench").lifecycle_stage == "deleted"


def test_the_store_and_its_artifacts_stay_under_a_home_with_url_characters(scored_run, tmp_path, monkeypatch):
    pytest.importorskip("sqlalchemy", "2.1")
    home = tmp_path / "homes" / ("é #1 x%20y" if sys.platform == "win32" else "é #1 why? x%20y")
    monkeypatch.setenv("PDBENCH_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    pdbench.publish(scored_run.folder)
    assert set(tmp_path.glob("*")) | set(tmp_path.glob("*/*")) == {home.parent, home}
    assert list(home.rglob("report.html"))
    assert_whole(local_client(home), scored_run.folder)


def test_a_sqlite_store_in_the_config_is_relative_to_the_config(tmp_path, monkeypatch, home):
    config = write_study(tmp_path / "project", output={"mlflow": {"tracking_uri": "sqlite:///mlflow/mlflow.db"}})
    monkeypatch.chdir(tmp_path)
    folder = pdbench.run(config, out="run").folder
    assert {path.name for path in tmp_path.iterdir()} == {"project", "run"}
    assert_whole(local_client(config.parent), folder)


@pytest.mark.parametrize("uri", ["./mlruns", "file:///mlruns", "ann:s3cret@localhost:5000"])
def test_the_file_store_or_half_an_address_is_refused_before_training_and_not_quoted(tmp_path, uri):
    with pytest.raises(InputError, match=r"output\.mlflow\.tracking_uri: expected an address") as refusal:
        pdbench.run(write_study(tmp_path, loans=10, output={"mlflow": {"tracking_uri": uri}}))
    assert uri not in str(refusal.value)


def test_a_classifiers_key_reaches_no_file_and_no_run(tmp_path, monkeypatch):
    (tmp_path / "hosted.py").write_text(HOSTED_CLASSIFIER)
    monkeypatch.syspath_prepend(tmp_path)
    hosted = {"name": "hosted", "type": "sklearn", "class": "hosted.Hosted", "params": {"api_key": "s3cret"}}
    folder = pdbench.run(write_study(tmp_path, trained=True, challengers=[hosted]), mlflow=False).folder
    assert "s3cret" not in json.dumps(described(folder)) + pdbench.load(folder).tables["settings"].to_csv()
    assert b"s3cret" not in everything_in(folder)


def test_nothing_is_registered_unless_the_config_asks(store):
    assert local_client(store).search_registered_models() == []


def test_registered_models_give_the_studys_pds_and_an_alias_moves_only_when_asked(trained_run, tmp_path, home):
    def publish(name, **settings):
        folder = shutil.copytree(trained_run.folder, tmp_path / name, dirs_exist_ok=True)
        with edited_manifest(folder) as manifest:
            manifest["id"] = name
            manifest["config"]["output"]["mlflow"] |= {"register": "pd"} | settings
        pdbench.publish(folder)
        return {alias: int(version) for alias, version in local_client(home).get_registered_model("pd").aliases.items()}

    assert publish("first") == {"champion": 1, "challenger": 2}
    assert publish("second") == {"champion": 1, "challenger": 2}
    assert publish("third", move_aliases=True) == {"champion": 5, "challenger": 6}
    client = local_client(home)
    client.set_registered_model_alias("pd", "champion", "3")
    assert publish("third", move_aliases=True) == {"champion": 3, "challenger": 6}
    assert len(client.search_model_versions()) == 6

    tested = trained_run.predictions[trained_run.predictions["fold"] == "2024-01"]
    loans = pd.read_csv(trained_run.folder.parent / "loans.csv").iloc[tested["row"], ::-1]
    loans.to_parquet(tmp_path / "loans.parquet")
    subprocess.run([sys.executable, "-c", SCORE_BY_ALIAS, client.tracking_uri], cwd=tmp_path, check=True)
    for alias in ("champion", "challenger"):
        model = client.get_model_version_by_alias("pd", alias).tags["pdbench.model"]
        assert (model == "scorecard") == (alias == "champion")
        np.testing.assert_allclose(np.load(tmp_path / f"{alias}.npy"), tested[f"pd:{model}"], rtol=0, atol=1e-12)


def test_a_monitor_run_links_to_its_studys_run_and_still_does_after_a_move(
    store, scored_run, trained_run, home, tmp_path, monkeypatch
):
    def assert_linked(client):
        experiment = [client.get_experiment_by_name("pdbench").experiment_id]
        wanted = f"tags.`pdbench.id` = '{trained_run.record.id}' and tags.`pdbench.kind` = 'study'"
        [study] = client.search_runs(experiment, wanted)
        [run] = client.search_runs(experiment, "tags.`pdbench.kind` = 'monitor'")
        tags = run.data.tags
        assert tags["pdbench.id"] == monitor.manifest["id"]
        assert tags["pdbench.study_run_id"] == study.info.run_id
        assert re.fullmatch(r"Monitor \d{4}-\d\d to \d{4}-\d\d \(\w{4}\): Small study", run.info.run_name)
        assert run.info.run_id in saved_view(client, "pdbench-monitor")["searchFilter"]
        assert run.info.run_id not in saved_view(client, "pdbench")["searchFilter"]
        assert f"/{experiment[0]}/runs/{study.info.run_id}" in tags["mlflow.note.content"]

    shutil.copytree(store, home)
    monitor = pdbench.monitor(trained_run.folder, trained_run.folder.parent / "loans.csv")
    assert_linked(local_client(home))
    moved = shutil.copytree(home, tmp_path / "moved")
    monkeypatch.setenv("PDBENCH_HOME", str(moved))
    pdbench.publish(scored_run.folder)
    assert_linked(local_client(moved))
