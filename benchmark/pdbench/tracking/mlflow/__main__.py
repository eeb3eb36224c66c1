"""The helper process. It reads a store, then runs, as lines of JSON, and answers each with one line."""

import gc
import json
import os
import signal
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from pdbench.tracking.mlflow import Refusal, root_cause


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MLflow prints links of its own, and Hadoop's Java library its log
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    gc.disable()  # importing MLflow is most of this process's work, and makes lasting objects
    try:
        from pdbench.tracking.mlflow.moving import follow_move
        from pdbench.tracking.mlflow.store import connect
        from pdbench.tracking.mlflow.upload import upload

        place = requests.get()
        store = connect(place["tracking_uri"], place["file"])
        if not place["tracking_uri"]:  # the local store
            follow_move(store, Path(place["file"]))
        print(json.dumps({"answer": [store.uri, store.latest_experiment()]}), file=answers, flush=True)
        print(json.dumps({"answer": upload(store, requests.get())}), file=answers, flush=True)
    except Refusal as refusal:
        print(json.dumps({"error": str(refusal), "whole": True}), file=answers, flush=True)
    except Exception as error:
        print(json.dumps({"error": root_cause(error)}), file=answers, flush=True)
    os._exit(0)  # an orderly shutdown would wait for the thread that reads standard input


def _listen(requests: SimpleQueue[Any]) -> None:
    """Pass requests on, and end this process when the parent closes the pipe or dies."""
    for line in sys.stdin.buffer:
        requests.put(json.loads(line))
    os.kill(os.getpid(), signal.SIGTERM)  # which removes a copy of loans that is under way


if __name__ == "__main__":
    main()
