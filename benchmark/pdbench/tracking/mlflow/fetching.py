"""A process that copies one model out of a store. It reads its request as JSON, and answers with one line."""

import json
import os
import re
import sys
from pathlib import Path

from pdbench.tracking.mlflow import root_cause

REGISTERED = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[^/]+)|/(?P<version>[^/]+))/?")


def fetch(uri: str, tracking_uri: str | None, file: str | None, folder: str) -> tuple[str, str]:
    """Return where the copy is, and an address of the model that no later change to the registry can move."""
    import mlflow

    from pdbench.tracking.mlflow.store import connect

    if file and not Path(file).is_file():
        raise FileNotFoundError("there is no such store")
    store = connect(tracking_uri, file)
    mlflow.set_tracking_uri(store.client.tracking_uri)
    mlflow.set_registry_uri(store.client.tracking_uri)
    if address := REGISTERED.fullmatch(uri):
        name, version = address["name"], address["version"]
        if address["alias"]:
            version = store.client.get_model_version_by_alias(name, address["alias"]).version
        elif not version.isdigit():
            stages = None if version.lower() == "latest" else [version]
            if not (versions := store.client.get_latest_versions(name, stages)):
                raise LookupError(f"no version of '{name}' is at that stage")
            version = max(int(each.version) for each in versions)
        uri = f"models:/{name}/{version}"
    return mlflow.artifacts.download_artifacts(uri, dst_path=folder), uri


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MLflow prints its progress
    try:
        answer = {"answer": fetch(**json.load(sys.stdin))}
    except Exception as error:
        answer = {"error": root_cause(error)}  # type: ignore[dict-item]
    print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
