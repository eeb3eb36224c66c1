"""Stores that are not the ordinary one: another MLflow's, a named one, one with its files elsewhere, Databricks."""

import shlex
import shutil
import socket
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import pytest

import pdbench
from pdbench.record.manifest_file import recorded_config
from pdbench.support.errors import InputError, PublishError
from pdbench.tracking.publishing import serve_ui
from record.studies import (
    answers,
    command,
    edited_manifest,
    ending,
    free_port,
    local_client,
    start,
    with_startup,
    write_study,
)

# Hadoop itself needs Java. This puts a folder behind the class through which MLflow reaches it, and talks as Java does.
HADOOP = """
import os, pyarrow.fs
class Hadoop:
    def __init__(self, **address):
        os.write(1, b"WARN util.NativeCodeLoader: Unable to load native-hadoop library")
    def open_output_stream(self, path):
        os.makedirs(os.path.dirname({root!r} + path), exist_ok=True)
        return open({root!r} + path, "wb")
def hook(event, arguments):
    if event == "import" and arguments[0] == "mlflow.store.artifact.hdfs_artifact_repo":
        sys.modules["pyarrow.fs"].HadoopFileSystem = Hadoop
import sys
sys.addaudithook(hook)
"""


@pytest.fixture(scope="module")
def made(scored_run, tmp_path_factory):
    home = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PDBENCH_HOME", str(home))
        pdbench.publish(scored_run.folder)
    return home


@pytest.fixture
def database(made, home):
    """The local store's file, with one study in it."""
    return shutil.copytree(made, home) / "mlflow" / "mlflow.db"


def execute(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def test_an_older_store_is_refused_untouched_by_publish_and_by_ui(scored_run, database):
    # The revision is MLflow 2.9's. A table that is missing is what makes MLflow migrate.
    execute(database, "UPDATE alembic_version SET version_num = 'acf3f17fdcc7'; DROP TABLE trace_tags")
    before = database.read_bytes()
    with pytest.raises(PublishError, match=r"another version of MLflow.*mlflow db upgrade"):
        pdbench.publish(scored_run.folder, f"sqlite:///{database}")
    with pytest.raises(PublishError, match="another version of MLflow"):
        serve_ui(free_port(), browser=False)
    assert database.read_bytes() == before


def test_another_programs_database_is_refused_untouched(scored_run, tmp_path):
    execute(database := tmp_path / "loans.db", "CREATE TABLE loans (id)")
    before = database.read_bytes()
    with pytest.raises(PublishError, match="another program"):
        pdbench.publish(scored_run.folder, f"sqlite:///{database}")
    assert database.read_bytes() == before


def test_the_link_to_a_named_sqlite_store_works_under_the_command_printed_with_it(scored_run, database, tmp_path):
    (team := tmp_path / "the team").mkdir()
    shutil.move(database, team / "team.db")
    status, printed = command("publish", scored_run.folder, "--tracking-uri", "sqlite:///team.db", cwd=team)
    assert status == 0, printed
    port, run = free_port(), printed.partition("/runs/")[2][:32]
    with ending(start(*shlex.split(printed.split("`")[1])[1:], "--port", port, "--no-browser")) as ui:
        assert any("MLflow is at" in line for line in ui.stdout)
        report = answers(f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid={run}")
    assert report == (scored_run.folder / "report.html").read_bytes()


def test_files_reach_an_hdfs_artifact_store(copied, database, home, tmp_path):
    local_client(home).create_experiment("hadoop", "hdfs:///mlflow")
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["experiment"] = "hadoop"
    status, printed = command("publish", copied, env=with_startup(tmp_path / "hook", HADOOP.format(root=str(tmp_path))))
    assert status == 0, printed
    [report] = (tmp_path / "mlflow").rglob("report.html")
    assert report.read_bytes() == (copied / "report.html").read_bytes()


def test_a_sqlite_store_that_only_a_folder_names_cannot_lead_to_a_server(copied, database, home):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        local_client(home).create_experiment("lure", f"http://127.0.0.1:{stranger.getsockname()[1]}/files")
        with edited_manifest(copied) as manifest:
            manifest["config"]["output"]["mlflow"] |= {"experiment": "lure", "tracking_uri": f"sqlite:///{database}"}
        with pytest.raises(PublishError, match="only the run folder names"):
            pdbench.publish(copied)
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_stores_copy_of_the_loans_is_its_owners_alone_even_if_the_original_is_not(copied, database, home):
    (copied / "predictions.parquet").chmod(0o644)
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["log_predictions"] = True
    pdbench.publish(copied)
    [copy] = home.rglob("predictions.parquet")
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert copy.read_bytes() == (copied / "predictions.parquet").read_bytes()


@pytest.mark.parametrize(
    "uri", ["databricks", "databricks://team", "databricks-uc", "https://ann:pw@adb-1.azuredatabricks.net/?o=1"]
)
def test_databricks_is_refused_wherever_it_is_named_and_a_folder_that_records_it_still_opens(
    uri, copied, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "executable", str(Path(tmp_path, "absent")))  # so that nothing can connect
    with pytest.raises(InputError, match=r"tracking_uri: names Databricks"):
        pdbench.run(write_study(tmp_path, loans=10, output={"mlflow": {"tracking_uri": uri}}))
    with pytest.raises(InputError, match="--tracking-uri: names Databricks"):
        pdbench.publish(copied, uri)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI: names Databricks"):
        pdbench.run(write_study(tmp_path, loans=10))
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["tracking_uri"] = uri
    with pytest.raises(InputError, match="names Databricks"):
        pdbench.publish(copied)
    assert recorded_config(copied).champion.name == "production"
