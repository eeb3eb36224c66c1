"""A real `mlflow server` on loopback, and a real browser on its UI."""

import base64
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

import pdbench
from pdbench.support.errors import InputError, PublishError
from record.studies import (
    answers,
    assert_whole,
    command,
    edited_manifest,
    ending,
    everything_in,
    free_port,
    start,
    wait_for,
    with_startup,
    write_study,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("server"), free_port()
    options = ["--backend-store-uri", "sqlite:///mlflow.db", "--host", "127.0.0.1", "--port", str(port), "--workers=1"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with ending(subprocess.Popen([sys.executable, "-m", "mlflow", "server", *options], cwd=folder, env=environment)):
        uri = f"http://127.0.0.1:{port}"
        wait_for(lambda: answers(f"{uri}/health"))
        client = MlflowClient(uri)
        client.search_experiments()
        yield SimpleNamespace(uri=uri, port=port, folder=folder, client=client)


@contextmanager
def gateway(server, port=0, *, login=None, fails_after=None, busy_at=(), before=None):
    """Stand before the server. Ask for a login, or hang up just after the server has acted on a chosen request.

    Each path in the list `busy_at` gets one 429, and leaves the list. `before` is called with each request's path.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                return self.send_error(401, explain=f"refused {self.headers['Authorization']}")
            for busy in (path for path in busy_at if path in self.path):
                busy_at.remove(busy)
                return self.send_error(429)
            if before:
                before(self.path)
            upstream = HTTPConnection("127.0.0.1", server.port)
            upstream.request(self.command, self.path, body, {"Content-Type": self.headers.get_content_type()})
            answer = upstream.getresponse()
            content = answer.read()
            seen.append(self.path)
            if fails_after and sum(fails_after[0] in path for path in seen) >= fails_after[1]:
                return None
            self.send_response(answer.status)
            self.end_headers()
            return self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        yield page


def test_a_reviewer_follows_the_printed_link_reads_the_verdict_and_uses_the_report(page, server, trained_run):
    errors, outside = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message))
    page.on("pageerror", lambda error: outside.append(error.message))
    page.route(
        lambda url: not url.startswith(server.uri), lambda route: (outside.append(route.request.url), route.abort())
    )
    page.route("**/mlflow/assistant/**", lambda route: route.abort())  # it would have the server look for chat models
    status, printed = command("publish", trained_run.folder, "--tracking-uri", server.uri)
    assert status == 0, printed
    link = re.search(r"http://\S+", printed)[0]
    page.goto(link)
    report = page.frame_locator("iframe")
    headlines = [
        each["headline"] + " There are no grounds yet to replace scorecard." * (each["outcome"] == "inconclusive")
        for each in trained_run.verdict.values()
    ]
    expect(report.locator("#summary .verdict .headline")).to_have_text(headlines)

    contents = report.get_by_role("navigation")
    for section in ("annex-every-model", "annex-any-fold-or-segment"):
        contents.locator(f"a[href='#{section}']").dispatch_event("click")  # a narrow frame lists only the body
    expect(report.locator("#annex").get_by_role("rowheader", name="xgb_platt").first).to_be_visible()
    report.get_by_label("Challenger", exact=True).select_option(label="xgb")
    expect(report.locator("#annex").get_by_role("rowheader", name="xgb_platt")).to_have_count(0)
    report.get_by_label("Fold", exact=True).select_option(label="2024-01")
    report.get_by_label("Segment", exact=True).select_option(label="band: Côte d'Or")
    chosen = trained_run.metrics.query("model == 'xgb' and metric == 'gini' and fold == '2024-01'")
    [gini] = chosen.loc[chosen["segment"] == "Côte d'Or", "value"]
    expect(report.locator("#slice")).to_contain_text(f"{gini:.3f}")
    contents.get_by_role("link", name="Ranking").first.click()
    expect(report.locator("#ranking > h2")).to_be_in_viewport()
    # MLflow's own page asks for features that a plain server lacks, and logs the answers as errors.
    own = (f"{server.uri}/ajax-api/", f"{server.uri}/static-files/")
    assert [error.text for error in errors if not error.location["url"].startswith(own)] == []

    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text(trained_run.verdict["ranking"]["headline"]).first).to_be_visible()
    page.goto(re.sub(r"runs/.*\?", "runs?viewStateShareKey=pdbench&", link))
    for model, gini in trained_run.league()["gini"].items():
        expect(page.get_by_role("link", name=model, exact=True)).to_be_visible()
        expect(page.get_by_role("gridcell", name=re.compile(f"^{int(gini * 1000) / 1000}")).first).to_be_visible()
    page.goto(re.sub(r"runs/.*\?", "runs?viewStateShareKey=pdbench-verdicts&", link))
    page.reload()
    expect(page.get_by_role("gridcell", name=trained_run.verdict["ranking"]["outcome"]).first).to_be_visible()
    assert outside == []


def test_with_the_server_down_the_study_is_saved_and_publish_completes_it_later(server, tmp_path):
    port = free_port()
    config = write_study(
        tmp_path, output={"mlflow": {"tracking_uri": f"http://127.0.0.1:{port}", "experiment": "down"}}
    )
    status, printed = command("run", config, "--out", tmp_path / "run")
    assert (status, "Traceback" in printed) == (3, False)
    assert "refused" in printed
    with gateway(server, port):
        assert command(*shlex.split(printed.partition("Finish with: pdbench")[2]))[0] == 0
    assert_whole(server.client, tmp_path / "run", "down")


@pytest.mark.skipif(os.name != "posix", reason="holds the study up with a named pipe")
def test_a_server_that_never_answers_is_reported_in_seconds_while_the_study_is_still_under_way(tmp_path):
    os.mkfifo(held := tmp_path / "held")
    hold = f"import sys; sys.addaudithook(lambda e, a: e == 'os.mkdir' and 'partial' in str(a) and open({str(held)!r}))"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{silent.getsockname()[1]}"} | with_startup(
            tmp_path / "hook", hold
        )
        with ending(start("run", write_study(tmp_path), env=env)) as study, silent.accept()[0]:
            asked = time.monotonic()
            assert "timed out" in study.stdout.readline()
            assert time.monotonic() - asked < 10
            assert "will be saved" in study.stdout.readline()


def test_publishes_that_break_off_are_completed_with_no_duplicate_or_orphan(server, copied, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["experiment"] = "broken off"
    for moment in [("runs/create", 2), ("runs/log-batch", 3)]:
        with gateway(server, fails_after=moment) as address, pytest.raises(PublishError):
            pdbench.publish(copied, f"http://{address}")
        experiment = server.client.get_experiment_by_name("broken off").experiment_id
        [parent] = server.client.search_runs([experiment], "run_name = 'Small study'")
        assert parent.info.status == "RUNNING"
    pdbench.publish(copied, server.uri)
    assert_whole(server.client, copied, "broken off")


def test_a_password_logs_in_and_is_written_and_printed_nowhere(server, tmp_path):
    with gateway(server, login="ann:s3cret@word") as address:
        output = {"mlflow": {"tracking_uri": f"http://ann:s3cret%40word@{address}", "experiment": "login"}}
        status, printed = command("run", write_study(tmp_path, output=output), "--out", tmp_path / "run")
        assert status == 0, printed
        env = {"MLFLOW_TRACKING_URI": f"http://{address}", "MLFLOW_TRACKING_TOKEN": "s3cret-token"}
        refused, complaint = command("publish", tmp_path / "run", env=env)
    assert (refused, "401" in complaint) == (3, True)
    assert_whole(server.client, tmp_path / "run", "login")
    assert "s3cret" not in printed + complaint
    assert b"s3cret" not in everything_in(tmp_path / "run") + everything_in(server.folder)


@pytest.mark.parametrize("own_server", [False, True])
def test_a_server_that_only_a_run_folder_names_is_never_contacted(server, copied, scored_run, monkeypatch, own_server):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "s3cret")
    if own_server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        with edited_manifest(copied) as manifest:
            manifest["config"]["output"]["mlflow"]["tracking_uri"] = f"http://127.0.0.1:{stranger.getsockname()[1]}"
        with pytest.raises(InputError, match="--tracking-uri"):
            pdbench.publish(copied)
        with pytest.raises(InputError, match="--tracking-uri"):
            pdbench.monitor(copied, scored_run.folder.parent / "loans.csv")
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_server_that_says_too_many_requests_is_waited_for(server, copied):
    with edited_manifest(copied) as manifest:
        manifest["config"]["output"]["mlflow"]["experiment"] = "busy"
    busy_at = ["experiments/search", "runs/create", "runs/log-batch", "report.html"]
    with gateway(server, busy_at=busy_at) as address:
        run = re.search(r"runs/(\w+)", pdbench.publish(copied, f"http://{address}"))[1]
    assert busy_at == []
    assert_whole(server.client, copied, "busy")
    report = answers(f"{server.uri}/get-artifact?path=report.html&run_uuid={run}")
    assert report == (copied / "report.html").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_while_publishing_says_how_to_finish(server, tmp_path):
    def interrupt(path):
        if "runs/log-batch" in path and not sent:
            sent.append(study.send_signal(signal.SIGINT))
            study.wait(60)

    sent = []
    with gateway(server, before=interrupt) as address:
        output = {"mlflow": {"tracking_uri": f"http://{address}", "experiment": "interrupted"}}
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background shell ignores it
        study = start("run", write_study(tmp_path, output=output), "--out", tmp_path / "run", preexec_fn=heed)
        printed = study.communicate(timeout=300)[0]
        assert (study.returncode, "Traceback" in printed) == (130, False)
        assert command(*shlex.split(printed.partition("Finish with: pdbench")[2]))[0] == 0
    assert_whole(server.client, tmp_path / "run", "interrupted")


def test_simultaneous_publishes_neither_move_an_alias_nor_repeat_a_version(server, trained_run, tmp_path):
    """Two publish one study, and a third another. The gateway holds each back, so that all register at once."""
    studies = {"first": 2, "second": 1}
    for name in studies:
        with edited_manifest(shutil.copytree(trained_run.folder, tmp_path / name)) as manifest:
            manifest["id"] = name
            manifest["config"]["output"]["mlflow"] |= {"register": "raced", "experiment": name}
        (tmp_path / f"machine of {name}").mkdir()
    together, aliases_set = threading.Barrier(len(studies), timeout=120), []

    def hold(path):
        if "registered-models/create" in path:
            together.wait()
        if "registered-models/alias" in path:
            aliases_set.append(time.sleep(0.5))

    with gateway(server, before=hold) as address:
        env = {name: {"TMPDIR": str(tmp_path / f"machine of {name}")} for name in studies}
        publishes = [
            start("publish", tmp_path / name, "--tracking-uri", f"http://{address}", env=env[name])
            for name, times in studies.items()
            for _ in range(times)
        ]
        printed = [each.communicate(timeout=300)[0] for each in publishes]
    assert [each.returncode for each in publishes] == [0] * 3, printed
    for name in studies:
        assert_whole(server.client, tmp_path / name, name)
    registered = server.client.get_registered_model("raced")
    assert (registered.aliases, registered.tags, len(aliases_set)) == ({"champion": "1", "challenger": "2"}, {}, 2)
    assert len(server.client.search_model_versions("name = 'raced'")) == 4
    assert len({server.client.get_model_version("raced", number).tags["pdbench.id"] for number in "12"}) == 1


def test_ui_serves_the_local_store_on_loopback_until_it_is_stopped(scored_run, listening):
    port, run = free_port(), re.search(r"runs/(\w+)", pdbench.publish(scored_run.folder))[1]
    with ending(start("ui", "--port", port, "--no-browser")) as ui:
        link = next(line for line in ui.stdout if "MLflow is at" in line)
        assert f"127.0.0.1:{port}/#/experiments/1/runs?workflowType=machine_learning" in link
        report = answers(f"http://127.0.0.1:{port}/get-artifact?path=report.html&run_uuid={run}")
        assert report == (scored_run.folder / "report.html").read_bytes()
        assert listening(ui.pid) == {("127.0.0.1", port)}
        if os.name == "posix":
            ui.terminate()
            wait_for(lambda: not answers(f"http://127.0.0.1:{port}/health"))
