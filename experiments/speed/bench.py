"""What the timings share: cached books, fresh folders, a stopwatch for whole processes, and Markdown."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from books import SHAPES, study

import pdbench

HERE = Path(__file__).parent
PDBENCH = [sys.executable, "-m", "pdbench"]
# Each side runs with its libraries' own defaults, and with compiled bytecode as an installed package has.
UNSET = ("OMP_NUM_THREADS", "OMP_WAIT_POLICY", "OPENBLAS_NUM_THREADS", "PYTHONDONTWRITEBYTECODE", "MLFLOW_TRACKING_URI")
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": "", "DO_NOT_TRACK": "true"}


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    """The peak over all its processes together."""
    output: str

    @property
    def record(self):
        return json.loads(self.output.splitlines()[-1])


class Bench:
    def __init__(self, cache, scratch):
        self.cache, self.scratch = cache, scratch
        compileall.compile_dir(Path(pdbench.__file__).parent, quiet=1)

    def book(self, shape, kind="parquet"):
        file = self.cache / shape / f"book.{kind}"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run([sys.executable, HERE / "books.py", shape, file], check=True)
        return file

    def study(self, shape, kind="parquet"):
        return study(SHAPES[shape], self.book(shape, kind))

    def written(self, config):
        file = self.folder() / "study.yaml"
        file.write_text(json.dumps(config), encoding="utf-8")  # which is YAML too
        return file

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def timed(self, *command, home=None, status=0, **variables):
        """Run a command, by default with a new MLflow store and no earlier fits."""
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        environment |= OFFLINE | variables | {"PDBENCH_HOME": str(home or self.folder())}
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output, tempfile.TemporaryFile("w+") as errors:
            start, cpu_before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
            process = subprocess.Popen([*map(str, command)], stdout=output, stderr=errors, env=environment)
            waiter = threading.Thread(target=process.wait)
            waiter.start()
            while waiter.is_alive():
                peak = max(peak, _resident_bytes(process.pid))
                waiter.join(0.1)
            seconds = time.perf_counter() - start
            output.seek(0)
            errors.seek(0)
            if process.returncode != status:
                raise ChildProcessError(f"{command} exited with {process.returncode}:\n{output.read()}{errors.read()}")
            return Timed(seconds, sum(os.times()[2:4]) - cpu_before, peak / 1e9, output.read())


def _resident_bytes(pid):
    try:
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:  # one of them has just ended
        return 0


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
