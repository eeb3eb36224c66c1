"""Whole studies against their targets. Each method of `Studies` in `ROWS` is a row of the table."""

import compileall
import io
import subprocess
import tarfile
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bench import HERE, PDBENCH, Timed, header, row

import pdbench

BEFORE = "094d620"
"""Release 0.1.0, whose times the targets for reuse and for Excel are shares of."""
AGAINST_THE_BASELINE = {
    "large": ("1,000,000 loans", "3x, in less memory"),
    "small": ("50,000 loans", "2x"),
    "large-tangled": ("1,000,000 loans, strong interactions", ""),
    "small-tangled": ("50,000 loans, strong interactions", ""),
}
ROWS = [*AGAINST_THE_BASELINE, "reuse", "segments", "excel", "huge"]


class Run(NamedTuple):
    timed: Timed
    folder: Path
    home: Path


class Studies:
    def __init__(self, bench, peers, repeats):
        self.bench, self.peers, self.repeats = bench, peers, repeats
        self.runs = {}

    def print(self, rows):
        header("Work", "Against", "Theirs", "pdbench", "Ratio", "Target", "Worst log loss")
        for name in rows:
            if name in AGAINST_THE_BASELINE:
                self.against_the_baseline(name)
            else:
                getattr(self, name)()

    def against_the_baseline(self, shape):
        work, target = AGAINST_THE_BASELINE[shape]
        command = self.peers, HERE / "baseline.py", self.bench.written(self.bench.study(shape))
        theirs = _median([self.bench.timed(*command, self.bench.folder()) for _ in range(self._repeats(shape))])
        ours = self.first_run(shape)
        losses = pdbench.load(ours.folder).league()["log_loss"]
        worst = max(losses[model] / loss - 1 for model, loss in theirs.record.items())
        _compare(work, "The baseline", theirs, ours.timed, target, f"{worst:+.2%}")

    def reuse(self):
        theirs = self.run("large", self.first_run("large", before=True).home, before=True)
        ours = self.run("large", self.first_run("large").home)
        _compare("1,000,000 loans, every fit reused", BEFORE, theirs.timed, ours.timed, "3x")

    def segments(self):
        few, many = self.first_run("small").timed, self.first_run("segments").timed
        _compare("50,000 loans, 275 segments", "22 segments", few, many, "At most 1.3 times as long", longer=True)

    def excel(self):
        def render(before):
            command = *PDBENCH, "report", self.first_run("segments", before).folder, "--format", "excel"
            return self.bench.timed(*command, **self._source(before))

        _compare("Its Excel report", BEFORE, render(before=True), render(before=False), "5x")

    def huge(self):
        large, huge = self.first_run("large").timed, self.first_run("huge").timed
        _compare("10,000,000 loans", "1,000,000", large, huge, "At most 10 times as long, in 6 GB", longer=True)

    def first_run(self, shape, before=False):
        """Return a study with nothing to reuse. Rows share it."""
        if (shape, before) not in self.runs:
            repeats = 1 if before else self._repeats(shape)
            self.runs[shape, before] = _median([self.run(shape, self.bench.folder(), before) for _ in range(repeats)])
        return self.runs[shape, before]

    def run(self, shape, home, before=False):
        folder = self.bench.folder()
        command = *PDBENCH, "run", self.bench.written(self.bench.study(shape)), "--out", folder
        return Run(self.bench.timed(*command, home=home, **self._source(before)), folder, home)

    def _repeats(self, shape):
        return self.repeats if shape in ("small", "segments") else 1

    def _source(self, before):
        return {"PYTHONPATH": str(self._earlier_source)} if before else {}

    @cached_property
    def _earlier_source(self):
        folder = self.bench.folder()
        archive = subprocess.run(["git", "archive", BEFORE, "benchmark"], cwd=HERE.parents[1], capture_output=True)
        if archive.returncode:
            raise SystemExit(f"The rows `reuse` and `excel` need a Git clone that has the commit {BEFORE}.")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        compileall.compile_dir(folder, quiet=1)
        return folder / "benchmark"


def _median(timings):
    return sorted(timings)[len(timings) // 2]


def _compare(work, against, theirs, ours, target, loss="", longer=False):
    ratio = theirs.seconds / ours.seconds
    costs = (f"{each.seconds:.1f} s ({each.cpu_seconds:.0f} CPU), {each.gigabytes:.2f} GB" for each in (theirs, ours))
    row(work, against, *costs, f"{1 / ratio:.2f} times as long" if longer else f"{ratio:.2f}x", target, loss)
