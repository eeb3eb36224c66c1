"""The helper process. It reads a store, then runs, as lines of JSON, and answers each with one line."""

import gc
import json
import os
import sys
import threading
from queue import SimpleQueue
from typing import Any


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # MLflow prints links of its own
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    # Starting MLflow is most of this process's work. Garbage collection and its optional imports are a third of that.
    gc.disable()
    for optional in ("pandas", "pyarrow", "scipy"):
        sys.modules.setdefault(optional, None)  # type: ignore[arg-type]
    try:
        from pdbench.reporting.mlflow.store import connect
        from pdbench.reporting.mlflow.upload import upload

        store = connect(**requests.get())
        print(json.dumps({"answer": [store.uri, store.latest_experiment]}), file=answers, flush=True)
        print(json.dumps({"answer": upload(store, requests.get())}), file=answers, flush=True)
    except Exception as error:
        print(json.dumps({"error": _root_cause(error)}), file=answers, flush=True)
    os._exit(0)  # an orderly shutdown would wait for the thread that reads standard input


def _listen(requests: SimpleQueue[Any]) -> None:
    """Pass requests on, and end this process when the parent closes the pipe or dies."""
    for line in sys.stdin.buffer:
        requests.put(json.loads(line))
    os._exit(0)


def _root_cause(error: BaseException) -> str:
    """Return "Connection refused" rather than the three errors that the HTTP libraries wrap around it."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return " ".join(str(error).split()) or type(error).__name__


if __name__ == "__main__":
    main()
