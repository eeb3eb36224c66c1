import hashlib
import json

import pandas as pd
import pytest

import pdbench
from pdbench.config import load_config
from pdbench.record.configs import public_config
from pdbench.record.run_folder import new_folder, staged
from pdbench.support.errors import InputError
from pdbench.support.files import json_bytes
from pdbench.support.redaction import redact
from record.studies import PRODUCTION, SPLIT, edited_manifest, write_study


def test_a_run_folder_loads_as_it_was_written(trained_run):
    loaded = pdbench.load(trained_run.folder)
    for name in ("predictions", "metrics", "curves"):
        pd.testing.assert_frame_equal(
            getattr(loaded, name), getattr(trained_run, name), check_exact=True, check_dtype=False
        )
    assert loaded.verdict == trained_run.verdict
    assert loaded.tables.keys() == trained_run.tables.keys()


def test_names_in_any_script_are_written_as_they_are(tmp_path):
    config = write_study(tmp_path, title="Проверка", challengers=[PRODUCTION | {"name": "評分卡"}])
    folder = pdbench.run(config, mlflow=False).folder
    assert [path.name for path in folder.rglob("*.json") if b"\\u" in path.read_bytes()] == []
    assert "評分卡" in (folder / "verdict.json").read_text("utf-8")
    assert json.loads(json_bytes("caf\udce9")) == "caf\udce9"


def test_the_manifest_holds_the_hash_of_every_other_file(trained_run):
    folder = trained_run.folder
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "manifest.json")
    hashes = {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    assert json.loads((folder / "manifest.json").read_text())["files"] == hashes


def test_a_folder_with_anything_in_it_is_refused_and_an_empty_one_is_used(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="already exists"):
        new_folder(tmp_path, "Study")
    with staged(new_folder(tmp_path / "empty", "Study")) as stage:
        (stage / "result").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["empty", "result"]


def test_a_run_that_took_the_name_meanwhile_is_not_written_over(tmp_path):
    with pytest.raises(InputError, match="already exists"), staged(tmp_path / "run"), staged(tmp_path / "run") as first:
        (first / "result").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "result"]


def test_default_names_differ_and_stay_under_the_home_folder_whatever_the_title(home):
    folders = {new_folder(None, title) for title in ("../../x", "../../x", "研究", "a" * 300)}
    assert len(folders) == 4
    assert {folder.parent for folder in folders} == {home.resolve()}


@pytest.mark.parametrize("opening", [pdbench.load, pdbench.verify, pdbench.publish])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_manifest_cannot_name_a_file_outside_the_folder(copied, tmp_path, opening, absolute):
    (tmp_path / "private.parquet").touch()
    with edited_manifest(copied) as manifest:
        manifest["files"][str(tmp_path / "private.parquet") if absolute else "tables/../../private.parquet"] = ""
    with pytest.raises(InputError, match="outside the run folder"):
        opening(copied)


def test_a_link_cannot_make_a_private_file_the_published_report(copied, tmp_path):
    (copied / "report.html").rename(tmp_path / "private")
    try:
        (copied / "report.html").symlink_to(tmp_path / "private")
    except OSError:
        pytest.skip("this account cannot make links")
    with pytest.raises(InputError, match="outside the run folder"):
        pdbench.publish(copied)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("manifest.json", '{"format_version": 3}', "format version 3"),
        ("manifest.json", '{"format_version": 1', "damaged"),
        ("manifest.json", "[]", "damaged"),
        ("manifest.json", '{"format_version": 1, "files": {}}', "damaged"),
        ("metrics.parquet", "PAR1", "damaged"),
    ],
)
def test_a_folder_that_cannot_be_read_gets_a_message(copied, name, content, message):
    (copied / name).write_text(content)
    with pytest.raises(InputError, match=message):
        pdbench.load(copied)


@pytest.mark.parametrize("password", ["hunter2", "p@ss", "a/b", "a?b#c", "two words"])
def test_an_address_loses_its_password_however_it_is_spelt(password):
    assert redact(f"https://ann:{password}@host:1/api?token=abc") == "https://host:1/api"


def test_the_recorded_config_has_no_secret_and_is_still_a_config():
    params = {"api_key": "s3cret", "client": {"access_token": "s3cret"}, "tokenizers": 2}
    config = {
        "data": {"target": "bad", "date": "made", "features": ["income"]},
        "split": SPLIT,
        "champion": PRODUCTION,
        "challengers": [{"name": "hosted", "type": "sklearn", "class": "vendor.Classifier", "params": params}],
        "output": {"mlflow": {"tracking_uri": "https://ann:s3cret@tracking.example"}},
        "execution": {"dask": "tls://ann:s3cret@scheduler.example:8786"},
    }
    public = public_config(load_config(config))
    assert "s3cret" not in json.dumps(public)
    assert public["challengers"][0]["params"] == {"client": {}, "tokenizers": 2}
    assert public_config(load_config(public)) == public
