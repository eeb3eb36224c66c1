"""Run Python in a process of its own, which is stopped if it takes too much memory or time."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
HUNG_AFTER = 20  # times the cap on processor time


def run_capped(*arguments, megabytes=1000, seconds=30, cwd=None):
    """Return the finished `python ARGUMENTS`, as `subprocess.run` does, or fail the test if it passed a cap.

    The caps are on resident memory and processor time, children included, so a busy machine changes neither.

        done = run_capped("-m", "pdbench", "check", config, megabytes=500, seconds=20)
        assert done.returncode == 2 and "limit" in done.stderr
    """
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        process = psutil.Popen(command, stdout=out, stderr=errors, cwd=cwd, env=os.environ | ONE_THREAD)
        try:
            _watch(process, megabytes, seconds)
        finally:
            _stop(process)
        return subprocess.CompletedProcess(command, process.returncode, _text(out), _text(errors))


def _watch(process, megabytes, seconds):
    deadline = time.monotonic() + HUNG_AFTER * seconds
    while process.poll() is None:
        with suppress(psutil.Error):  # it ended while it was measured
            family = [process, *process.children(recursive=True)]
            held = sum(each.memory_info().rss for each in family) / 1e6
            used = sum(sum(each.cpu_times()[:4]) for each in family)
            assert held <= megabytes, f"took {held:,.0f} MB, over the cap of {megabytes:,}"
            assert used <= seconds, f"took over the cap of {seconds} seconds of processor time"
        assert time.monotonic() < deadline, "hung"
        time.sleep(0.02)


def _stop(process):
    if process.poll() is None:
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def _text(file):
    file.seek(0)
    return file.read().decode(errors="replace")
