"""Real processes, stopped or starved at a chosen moment."""

import os
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

import pdbench
from pdbench.support.errors import InputError
from record.studies import command, local_client, start, wait_for, with_startup, write_study

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# Python announces each file it opens or renames, which lets a test stop a real run at an exact step.
SIGNAL_AT = """
import os, sys, time
def hook(event, arguments):
    if event in ("open", "os.rename") and any(str(each).endswith({name!r}) for each in arguments) and not sent:
        sent.append(True)
        os.kill(os.getpid(), {signal})
        time.sleep(60)
sent = []
sys.addaudithook(hook)
"""
HEED = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"  # the tests may run under nohup
NEVER_CHMOD = "import os; os.chmod = os.fchmod = lambda *arguments, **options: None"
UNDER_NOHUP = """
import os, pathlib, signal
from pdbench.support.scratch import scratch_folder
signal.signal(signal.SIGHUP, signal.SIG_IGN)
with scratch_folder(parent=pathlib.Path()) as folder:
    signal.raise_signal(signal.SIGHUP)
    if not os.fork():
        signal.raise_signal(signal.SIGTERM)
    os.wait()
    assert folder.is_dir()
assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and not folder.exists()
"""
RECORD_NETWORK = """
import atexit, os, sys
def note(line):
    with open({log!r}, "a") as log:
        print(line, file=log)
def hook(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        note(f"{{event}} {{arguments}}")
        raise OSError("this test allows no connection")
    if event == "import" and arguments[0] == "mlflow":
        note([os.environ.get(name) for name in ("MLFLOW_DISABLE_TELEMETRY", "MLFLOW_MODEL_CATALOG_URI")])
sys.addaudithook(hook)
"""


def on_a_full_disk(size, *arguments):
    """Run `pdbench` with no file able to grow past `size` bytes. Python would cache bytecode cut short."""
    import resource

    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    return command(*arguments, env={"PYTHONDONTWRITEBYTECODE": "1"}, preexec_fn=limit)


@pytest.fixture
def config(scored_run):
    return scored_run.folder.parent / "study.yaml"


@posix
@pytest.mark.parametrize("step", ["loans.csv", "report.html", "manifest.json"])
def test_a_kill_leaves_no_folder_that_opens_and_earlier_runs_whole(config, copied, tmp_path, step):
    env = with_startup(tmp_path / "hook", SIGNAL_AT.format(name=step, signal=9))
    status, _ = command("run", config, "--out", tmp_path / "out", "--no-mlflow", env=env)
    assert status == -signal.SIGKILL
    assert not (tmp_path / "out").exists()
    [hidden] = tmp_path.glob(".out.*.partial")
    with pytest.raises(InputError, match="not a run folder"):
        pdbench.load(hidden)
    assert pdbench.verify(copied).ok


@posix
@pytest.mark.parametrize("step", ["loans.csv", "manifest.json"])
def test_ctrl_c_leaves_nothing_behind_and_prints_no_traceback(config, tmp_path, step):
    env = with_startup(tmp_path / "hook", SIGNAL_AT.format(name=step, signal=2))
    status, printed = command(
        *("run", config, "--out", tmp_path / "runs" / "out", "--no-mlflow"),
        env=env,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )
    assert (status, "Traceback" in printed) == (130, False)
    assert not list((tmp_path / "runs").iterdir())


@posix
@pytest.mark.parametrize(("stop", "step"), [("SIGTERM", "manifest.json"), ("SIGHUP", "metrics.parquet")])
def test_a_study_that_is_told_to_stop_leaves_nothing_behind(config, tmp_path, stop, step):
    stop = getattr(signal, stop)
    env = with_startup(tmp_path / "hook", HEED + SIGNAL_AT.format(name=step, signal=int(stop)))
    status, printed = command("run", config, "--out", tmp_path / "runs" / "out", "--no-mlflow", env=env)
    assert (status, "Traceback" in printed) == (-stop, False)
    assert not list((tmp_path / "runs").iterdir())


@posix
def test_scoring_that_is_told_to_stop_leaves_no_part_of_its_file(scored_run, config, tmp_path):
    env = with_startup(tmp_path / "hook", SIGNAL_AT.format(name="pds.csv", signal=15))
    arguments = [scored_run.folder, config.with_name("loans.csv"), "--model", "vendor"]
    assert command("score", *arguments, "--out", tmp_path / "out" / "pds.csv", env=env)[0] == -signal.SIGTERM
    assert not list((tmp_path / "out").iterdir())


@posix
def test_a_hang_up_that_is_ignored_or_that_ends_a_forked_child_removes_nothing(tmp_path):
    assert subprocess.run([sys.executable, "-c", UNDER_NOHUP], cwd=tmp_path).returncode == 0


@posix
def test_loan_level_files_are_their_owners_alone_from_the_start_and_reports_are_not(config, tmp_path):
    env = with_startup(tmp_path / "hook", NEVER_CHMOD)
    status, printed = command("run", config, "--out", tmp_path / "run", "--no-mlflow", env=env, umask=0o022)
    assert status == 0, printed
    arguments = [tmp_path / "run", config.with_name("loans.csv"), "--model", "vendor", "--out", tmp_path / "pds.csv"]
    assert command("score", *arguments, env=env, umask=0o022)[0] == 0
    modes = {"run": 0o755, "run/report.html": 0o644, "run/predictions.parquet": 0o600, "pds.csv": 0o600}
    assert {name: (tmp_path / name).stat().st_mode & 0o777 for name in modes} == modes


@posix
def test_a_full_disk_is_a_message_and_leaves_nothing_behind(config, tmp_path):
    status, printed = on_a_full_disk(20_000, "run", config, "--out", tmp_path / "runs" / "out", "--no-mlflow")
    assert (status, "Traceback" in printed) == (1, False)
    assert "File too large" in printed
    assert not list((tmp_path / "runs").iterdir())


def test_the_publishing_process_ends_when_a_study_is_killed(config):
    with start("run", config) as study:
        wait_for(lambda: psutil.Process(study.pid).children())
        helpers = psutil.Process(study.pid).children(recursive=True)
        study.kill()

    def ended(helper):
        try:
            return helper.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(ended, helpers)), seconds=30)


@posix
def test_a_store_that_was_being_created_when_the_disk_filled_is_usable_afterwards(scored_run, home):
    status, _ = on_a_full_disk(100_000, "publish", scored_run.folder)
    assert status == 3
    assert (home / "mlflow" / "mlflow.db").exists()
    assert "/artifacts/report.html" in pdbench.publish(scored_run.folder)


def test_four_studies_started_at_once_on_a_new_store_all_succeed(config, home):
    studies = [start("run", config) for _ in range(4)]
    printed = [study.communicate(timeout=300)[0] for study in studies]
    assert [study.returncode for study in studies] == [0] * 4, printed
    client = local_client(home)
    runs = client.search_runs([client.get_experiment_by_name("pdbench").experiment_id])
    parents = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert [run.info.status for run in parents] == ["FINISHED"] * 4
    assert len(runs) == 4 * (1 + len(pdbench.load(next(home.glob("*-small-study-*"))).manifest["models"]))


def test_the_demo_connects_to_nothing_and_turns_telemetry_off_before_importing_mlflow(tmp_path, monkeypatch, home):
    # MLflow silences itself under pytest and CI, which would hide a fault.
    for name in ("PYTEST_CURRENT_TEST", "CI", "MLFLOW_DISABLE_TELEMETRY", "MLFLOW_MODEL_CATALOG_URI"):
        monkeypatch.delenv(name, raising=False)
    log = tmp_path / "network.log"
    env = with_startup(tmp_path / "hook", RECORD_NETWORK.format(log=str(log)))
    status, printed = command("demo", env=env)
    assert status == 0, printed
    assert "simulated" in printed
    assert set(log.read_text().splitlines()) == {"['true', '']"}
    assert local_client(home).get_experiment_by_name("demo")
    probe = subprocess.run(
        [sys.executable, "-c", "import socket; socket.gethostbyname('127.0.0.1')"], env=os.environ | env
    )
    assert probe.returncode, "the hook would not have seen a connection"


def test_working_inside_a_strangers_run_folder_runs_none_of_its_code(tmp_path):
    folder = pdbench.run(write_study(tmp_path), out=tmp_path / "run", mlflow=False).folder
    for module in ("mlflow", "pdbench", "sitecustomize", "sqlalchemy", "json"):
        (folder / f"{module}.py").write_text(f"open({str(tmp_path / 'executed')!r}, 'w').close()")
    for name in ("publish", "verify", "report"):
        status, printed = command(name, ".", cwd=folder)
        assert status == 0, printed
    assert not (tmp_path / "executed").exists()
