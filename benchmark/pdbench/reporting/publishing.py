"""Publish run folders to MLflow from a helper process, whose slow start overlaps with training."""

import json
import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pdbench.config import Config
from pdbench.errors import PublishError
from pdbench.home import home
from pdbench.redaction import redact

UI_PORT = 5000
HELPER = [sys.executable, "-m", "pdbench.reporting.mlflow"]
ALWAYS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PYTHONSAFEPATH": "1",  # `-m` would otherwise import from the working directory, which may be anyone's folder
    "OPENBLAS_NUM_THREADS": "1",  # idle BLAS threads spin, on cores that training needs
}


class Publisher:
    """Connects to MLflow as the block starts, and takes the finished run folder with `publish`.

    A store that cannot be reached is reported on standard error at once; the block goes on, and `publish` raises.
    """

    def __init__(self, config: Config, enabled: bool = True, tracking_uri: str | None = None) -> None:
        settings = config.output.mlflow
        self.enabled = enabled and settings.enabled
        named = tracking_uri or settings.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        start = config.folder if settings.tracking_uri and not tracking_uri else Path.cwd()
        self._store = {"tracking_uri": named, "start": str(start)}
        self._name = redact(named) if named else str(home() / "mlflow")

    def __enter__(self) -> Self:
        if self.enabled:
            pipe, environment = subprocess.PIPE, os.environ | ALWAYS
            # MLflow's own log lines can quote an address with its password.
            self._helper = subprocess.Popen(HELPER, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
            self._waiter = ThreadPoolExecutor(1)
            self._connected: Future[str] = self._waiter.submit(self._ask, self._store)
        return self

    def publish(self, folder: Path) -> str | None:
        """Return the link to the published report, or None when publishing is off."""
        if not self.enabled:
            return None
        try:
            self._connected.result()
            return self._ask(str(folder))
        except PublishError as error:
            raise PublishError(f'{error}\nThe run is saved. Finish with: pdbench publish "{folder}"') from None

    def __exit__(self, *_: object) -> None:
        if self.enabled:
            self._helper.kill()
            self._waiter.shutdown()
            with suppress(OSError):
                self._helper.communicate()

    def _ask(self, request: Any) -> str:
        assert self._helper.stdin and self._helper.stdout
        with suppress(OSError):  # a helper that has died gives no answer, which is reported below
            self._helper.stdin.write(json.dumps(request).encode() + b"\n")
            self._helper.stdin.flush()
        reply = json.loads(self._helper.stdout.readline() or '{"error": "the publishing process stopped"}')
        if "error" in reply:
            raise PublishError(f"MLflow at {self._name} failed: {redact(reply['error'])}")
        return str(reply["answer"])
