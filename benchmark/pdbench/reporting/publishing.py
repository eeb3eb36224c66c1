"""Publish run folders to MLflow from a helper process, whose slow start overlaps with training."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self

from pdbench.config import Config
from pdbench.errors import InputError, PublishError
from pdbench.home import home
from pdbench.redaction import redact
from pdbench.reporting.mlflow import UI_PORT, VIEW, WORKFLOW

LOOPBACK = "127.0.0.1"
CREDENTIALS = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",  # the helper is ended as soon as it has answered
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several idle processes that a review does not need
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "PYTHONSAFEPATH": "1",  # `-m` would otherwise import from the working directory, which may be anyone's folder
    "OPENBLAS_NUM_THREADS": "1",  # idle BLAS threads spin, on cores that training needs
}


class Publisher:
    """Connects to MLflow as the block starts, and takes the finished run folder with `publish`.

    A store that cannot be reached is reported on standard error at once; the block goes on, and `publish` raises.
    """

    def __init__(self, config: Config, enabled: bool = True) -> None:
        self._config, self._enabled = config, enabled and config.output.mlflow.enabled

    def __enter__(self) -> Self:
        if self._enabled:
            named = self._config.output.mlflow.tracking_uri
            self._helper = _Helper(named, self._config.folder) if named else _Helper(_server_in_environment())
            self._helper.connected.add_done_callback(self._warn)
        return self

    def publish(self, folder: Path) -> str | None:
        """Return the link to the published report, or None when publishing is off."""
        if not self._enabled:
            return None
        try:
            return self._helper.publish(folder, self._config)
        except PublishError as error:
            raise PublishError(f'{error}\nThe run is saved. Finish with: pdbench publish "{folder}"') from None

    def __exit__(self, *_: object) -> None:
        if self._enabled:
            self._helper.close()

    def _warn(self, connected: Future[Any]) -> None:
        if (error := connected.exception()) and not self._helper.awaited:
            print(f"{error}\nThe run goes on, and will be saved.", file=sys.stderr, flush=True)


def publish(folder: str | os.PathLike[str], tracking_uri: str | None = None) -> str:
    """Publish a run folder, or complete an earlier attempt, and return the link to its report.

    It goes to `tracking_uri`, or else where `pdbench run` would send it.
    """
    from pdbench.run_folder import recorded_config

    folder = Path(folder).resolve()
    config = recorded_config(folder)
    recorded = config.output.mlflow.tracking_uri
    if tracking_uri or not recorded:
        helper = _Helper(tracking_uri or _server_in_environment())
    else:
        check_recorded_server(config, folder, "Give `--tracking-uri`.")
        helper = _Helper(recorded, config.folder)
    with closing(helper):
        return helper.publish(folder, config)


def check_recorded_server(config: Config, folder: Path, fix: str) -> None:
    """Refuse to send the user's credentials to another server just because a run folder names it."""
    recorded, own = config.output.mlflow.tracking_uri, _server_in_environment()
    if recorded and own and redact(own).rstrip("/") != recorded.rstrip("/") and any(map(os.environ.get, CREDENTIALS)):
        problem = f"names the server {recorded}, but your credentials are for {redact(own)}. {fix}"
        raise InputError(problem, place=str(folder))


def serve_ui(port: int = UI_PORT, browser: bool = True) -> None:
    """Serve MLflow's UI for the local store on loopback, until interrupted."""
    if _listening(port):
        raise InputError(f"port {port} is in use. If that is not `pdbench ui` already, choose another with `--port`.")
    with closing(_Helper(None)) as helper:
        store, experiment = helper.connected.result()
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store, "--no-serve-artifacts"]
    command += ["--default-artifact-root", _local_store().with_name("artifacts").as_uri()]
    command += ["--host", LOOPBACK, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    environment = os.environ | SETTINGS | {"MLFLOW_LOGGING_LEVEL": "WARNING", "PYTHONWARNINGS": "ignore"}
    page = f"/{experiment}/runs{WORKFLOW}&viewStateShareKey={VIEW}" if experiment else WORKFLOW
    link = f"http://{LOOPBACK}:{port}/#/experiments{page}"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server ends with this process
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _listening(port):
                time.sleep(0.2)
            if server.poll() is None:
                print(f"MLflow is at {link}\nPress Ctrl-C to stop.", flush=True)
                if browser:
                    webbrowser.open(link)
            if server.wait():
                raise ChildProcessError("the MLflow server stopped; its own message is above.")
        except KeyboardInterrupt:
            server.terminate()


class _Helper:
    """The process that imports MLflow. It starts connecting at once, and ends when this one does."""

    def __init__(self, tracking_uri: str | None, start: Path = Path()) -> None:
        self.awaited = False
        self._name = redact(tracking_uri) if tracking_uri else str(_local_store())
        self._process = subprocess.Popen(
            [sys.executable, "-m", "pdbench.reporting.mlflow"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # MLflow's log can quote an address with its password
            env=os.environ | SETTINGS,
        )
        self._waiter = ThreadPoolExecutor(1)
        store = {"tracking_uri": tracking_uri, "start": str(start.resolve()), "local": str(_local_store())}
        self.connected: Future[Any] = self._waiter.submit(self._ask, store)

    def publish(self, folder: Path, config: Config) -> str:
        from pdbench.reporting.mlflow.runs import describe_study
        from pdbench.run_folder import load

        study = describe_study(load(folder, predictions=False), config.output.mlflow)
        self.awaited = True
        self.connected.result()
        answer = self._ask(study)
        for note in answer["notes"]:
            print(note, file=sys.stderr)
        return str(answer["link"])

    def close(self) -> None:
        self.awaited = True
        self._process.kill()
        self._waiter.shutdown()
        with suppress(OSError):
            self._process.communicate()

    def _ask(self, request: dict[str, Any]) -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):  # a helper that has died gives no answer, which is reported below
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        reply = json.loads(self._process.stdout.readline() or '{"error": "the publishing process stopped"}')
        if "error" not in reply:
            return reply["answer"]
        cause = redact(reply["error"])
        for secret in filter(None, (os.environ.get(name, "").strip() for name in CREDENTIALS)):
            cause = cause.replace(secret, "***")
        raise PublishError(f"Could not publish to MLflow at {self._name}: {cause:.400}")


def _local_store() -> Path:
    return home() / "mlflow" / "mlflow.db"


def _server_in_environment() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
