"""Publish run folders to MLflow from a helper process, whose slow start overlaps with training."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pdbench.config import Config
from pdbench.config.output import Mlflow
from pdbench.support.errors import InputError, PublishError
from pdbench.support.redaction import redact
from pdbench.tracking.destination import Destination, local_store
from pdbench.tracking.mlflow import UI_PORT, VERDICTS_VIEW, WORKFLOW

if TYPE_CHECKING:
    from pdbench.record.results import Results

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


class Link(str):
    """The address of a published report."""

    served_by: str | None = None
    """The command that must be running for the link to work, where the store has no server of its own."""


class Publisher:
    """Connects to MLflow as the block starts, and takes the finished run folder with `publish`.

    A store that cannot be reached is reported on standard error at once; the block goes on, and `publish` raises.
    By default the config is the user's own, and says where to publish.
    """

    def __init__(self, config: Config, enabled: bool = True, destination: Destination | None = None) -> None:
        self._settings = config.output.mlflow
        self._destination = None
        if enabled and self._settings.enabled:
            self._destination = destination or Destination.of_config(config)

    def __enter__(self) -> Self:
        if self._destination:
            self._helper = _Helper(self._destination)
            self._helper.connected.add_done_callback(self._warn)
        return self

    def publish(self, results: "Results") -> Link | None:
        """Return the link to the published report, or None when publishing is off."""
        if not self._destination:
            return None
        assert results.folder
        advice = f"The run is saved. Finish with: {self._destination.publish_command(results.folder)}"
        try:
            with _if_interrupted(advice):
                return self._helper.publish(results, self._settings)
        except PublishError as error:
            raise PublishError(f"{error}\n{advice}") from None

    def __exit__(self, *_: object) -> None:
        if self._destination:
            self._helper.close()

    def _warn(self, connected: Future[Any]) -> None:
        if (error := connected.exception()) and not self._helper.awaited:
            print(f"{error}\nThe run goes on, and will be saved.", file=sys.stderr, flush=True)


def published(
    config: Config, write: Callable[[], "Results"], enabled: bool, destination: Destination | None = None
) -> "Results":
    """Connect to MLflow while `write` makes a run folder, then publish that folder."""
    with Publisher(config, enabled, destination) as publisher:
        results = write()
        try:
            return replace(results, link=publisher.publish(results))
        except PublishError as error:
            error.results = results
            raise


def publish(folder: str | os.PathLike[str], tracking_uri: str | None = None) -> Link:
    """Publish a run folder, or complete an earlier attempt, and return the link to its report.

    It goes to `tracking_uri`, or else where `pdbench run` would send it. A server that the folder records must be
    named again, here or by `MLFLOW_TRACKING_URI`.
    """
    from pdbench.record.configs import redact_config
    from pdbench.record.hashes import check_files
    from pdbench.record.manifest_file import read_manifest
    from pdbench.record.run_folder import MODELS, PREDICTIONS, load

    folder = Path(folder).resolve()
    manifest = read_manifest(folder)
    settings = manifest.settings.output.mlflow
    destination = Destination.of_run(folder, tracking_uri)
    with _if_interrupted(f"Finish with: {destination.publish_command(folder)}"):
        used = [name for name in manifest.files if name != PREDICTIONS]
        if settings.log_predictions:
            used.append(PREDICTIONS)
        check_files(folder, MODELS, *used)
        if redact_config(manifest.config) != manifest.config:
            problem = (
                "records a password or key, which would be published with it. Run the study again, which leaves it out."
            )
            raise InputError(problem, place=str(folder))
        with closing(_Helper(destination)) as helper:
            return helper.publish(load(folder, predictions=False), settings)


@contextmanager
def _if_interrupted(advice: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"\nPublishing was interrupted. {advice}", file=sys.stderr, flush=True)
        raise


def serve_ui(port: int = UI_PORT, browser: bool = True, tracking_uri: str | None = None) -> None:
    """Serve MLflow's UI on loopback until interrupted, for the local store or the database at `tracking_uri`."""
    destination = Destination.of_option(tracking_uri) if tracking_uri else Destination()
    if destination.is_server:
        raise InputError("names a server, which has its own UI. Open that address.", place="--tracking-uri")
    if tracking_uri and destination.file and not destination.file.is_file():
        raise InputError(f"there is no store at {destination.file}. Check the path.", place="--tracking-uri")
    if _listening(port):
        raise InputError(f"port {port} is in use. If that is not `pdbench ui` already, choose another with `--port`.")
    with closing(_Helper(destination)) as helper:
        store, experiment = helper.connected.result()
    command = [sys.executable, "-m", "mlflow", "server", "--no-serve-artifacts"]
    command += ["--default-artifact-root", (destination.file or local_store()).with_name("artifacts").as_uri()]
    command += ["--host", LOOPBACK, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    environment = os.environ | SETTINGS | {"MLFLOW_LOGGING_LEVEL": "WARNING", "PYTHONWARNINGS": "ignore"}
    # Not as an argument, where any account could read a password.
    environment["MLFLOW_BACKEND_STORE_URI"] = store if destination.file else str(destination.uri)
    page = f"/{experiment}/runs{WORKFLOW}&viewStateShareKey={VERDICTS_VIEW}" if experiment else WORKFLOW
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

    def __init__(self, destination: Destination) -> None:
        self.awaited = False
        self._destination = destination
        self._process = subprocess.Popen(
            [sys.executable, "-m", "pdbench.tracking.mlflow"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # MLflow's log can quote an address with its password
            env=os.environ | SETTINGS,
        )
        self._waiter = ThreadPoolExecutor(1)
        store = {"tracking_uri": destination.uri, "file": destination.file and str(destination.file)}
        self.connected: Future[Any] = self._waiter.submit(self._ask, store)

    def publish(self, results: "Results", settings: Mlflow) -> Link:
        from pdbench.reporting.formatting import printable
        from pdbench.tracking.mlflow.runs import describe_study

        study = describe_study(results, settings)
        self.awaited = True
        self.connected.result()
        answer = self._ask(study | {"named_by_user": self._destination.named_by_user})
        for note in answer["notes"]:
            print(printable(note), file=sys.stderr)
        link = Link(answer["link"])
        link.served_by = self._destination.ui_command
        return link

    def close(self) -> None:
        self.awaited = True
        self._process.terminate()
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
        shown = cause if reply.get("whole") else cause[:400]
        raise PublishError(f"Could not publish to MLflow at {self._destination}: {shown}")


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
