"""Copy a model that the user's config names out of MLflow."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pdbench.config import Config
from pdbench.models.external.model import model_path
from pdbench.models.external.spec import Logged
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact
from pdbench.support.scratch import scratch_folder
from pdbench.tracking.destination import Destination
from pdbench.tracking.publishing import SETTINGS

IN_A_STORE = ("models:/", "runs:/")


@contextmanager
def fetched(spec: Logged, config: Config) -> Iterator[tuple[Path, str]]:
    """Yield the model's folder, and where it came from. An alias is followed once, and its version named."""
    if not spec.uri.startswith(IN_A_STORE):
        yield _local_folder(spec.uri, config), Path(spec.uri).name
        return
    store = Destination(spec.tracking_uri, config.folder) if spec.tracking_uri else Destination.of_config(config)
    with scratch_folder() as scratch:
        (folder := scratch / "model").mkdir()
        request = {"uri": spec.uri, "tracking_uri": store.uri, "file": store.file and str(store.file)}
        # MLflow is steered by globals and the environment, which in this process are the user's.
        done = subprocess.run(
            [sys.executable, "-m", "pdbench.tracking.mlflow.fetching"],
            input=json.dumps(request | {"folder": str(folder)}).encode(),
            capture_output=True,
            env=os.environ | SETTINGS,
        )
        reply = json.loads(done.stdout or '{"error": "MLflow stopped without an answer"}')
        if "error" in reply:
            reason = redact(reply["error"])[:400].rstrip(".")
            fix = "Check the address, or name the store that holds it under `tracking_uri`."
            raise InputError(f"{spec.uri} could not be fetched from {store}: {reason}. {fix}", ("uri",))
        copy, pinned = reply["answer"]
        yield Path(copy), pinned


def _local_folder(uri: str, config: Config) -> Path:
    folder = model_path(config, url2pathname(urlsplit(uri).path) if uri.startswith("file:") else uri)
    if not (folder / "MLmodel").is_file():
        expected = "expected `models:/name@alias`, `models:/name/3`, `runs:/id/path` or a folder with a file MLmodel"
        raise InputError(f"{expected}, but found '{uri}'.", ("uri",))
    return folder
