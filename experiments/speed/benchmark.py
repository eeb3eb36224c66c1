"""Time pdbench against the usual libraries, then every command on several shapes of input.

Usage: python benchmark.py --baseline DIR [--peers PYTHON] [--only study kernels scale start commands]

DIR holds tools/peer_study.py, tools/simulate_book.py and studies/speed_study.yaml. PYTHON has the `peers` extra.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import yaml

import pdbench

PDBENCH = [sys.executable, "-m", "pdbench"]
KERNELS = Path(__file__).with_name("kernels.py")
SEED = 20  # not the simulator's default, on which the code was profiled


class Timed(NamedTuple):
    seconds: float
    gigabytes: float
    output: str

    @property
    def record(self):
        return json.loads(self.output.splitlines()[-1])


def timed(*command, status=0):
    """Run a command with a new MLflow store and no earlier fits. Memory is the peak over all its processes together."""
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        environment = os.environ | {"PDBENCH_HOME": home, "MLFLOW_DISABLE_TELEMETRY": "true"}
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*map(str, command)], stdout=output, stderr=subprocess.STDOUT, env=environment)
        while process.poll() is None:
            try:
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
                process.wait(0.1)
            except psutil.Error:
                continue
        seconds = time.perf_counter() - start
        output.seek(0)
        result = Timed(seconds, peak / 1e9, output.read())
    if process.returncode != status:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{result.output}")
    return result


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


class Benchmark:
    def __init__(self, baseline, peers, scratch):
        self.baseline, self.peers, self.scratch = baseline, peers, scratch
        self.study_config = yaml.safe_load((baseline / "studies" / "speed_study.yaml").read_text(encoding="utf-8"))

    def book(self, loans):
        path = self.scratch / str(loans) / "book.parquet"
        if not path.exists():
            path.parent.mkdir(parents=True)
            timed(sys.executable, self.baseline / "tools" / "simulate_book.py", loans, path, SEED)
            shutil.copyfile(self.baseline / "studies" / "speed_study.yaml", path.with_name("study.yaml"))
        return path

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def run(self, loans):
        out = self.new_folder()
        return timed(*PDBENCH, "run", self.book(loans).with_name("study.yaml"), "--out", out), out

    def study(self):
        header("Whole study", "Baseline", "pdbench", "Ratio", "Baseline memory", "pdbench memory", "Worst log loss")
        peer = [self.peers, self.baseline / "tools" / "peer_study.py"]
        for loans, repeats in ((50_000, 3), (1_000_000, 1)):
            pairs = [(timed(*peer, self.book(loans), self.new_folder()), *self.run(loans)) for _ in range(repeats)]
            theirs, ours, out = sorted(pairs, key=lambda pair: pair[0].seconds / pair[1].seconds)[repeats // 2]
            losses = pdbench.load(out).league()["log_loss"]
            worst = max(losses[model] / found["log_loss"] - 1 for model, found in theirs.record["results"].items())
            times = f"{theirs.seconds:.1f} s", f"{ours.seconds:.1f} s", f"{theirs.seconds / ours.seconds:.2f}x"
            row(f"{loans:,} loans", *times, f"{theirs.gigabytes:.2f} GB", f"{ours.gigabytes:.2f} GB", f"{worst:+.2%}")

    def kernels(self):
        header("On 1,000,000 loans", "Peer", "pdbench", "Ratio", "Agreement")
        for kernel in ("binning", "paired_gini", "bootstrap"):
            theirs = timed(self.peers, KERNELS, f"peer_{kernel}", self.book(1_000_000)).record
            ours = timed(sys.executable, KERNELS, f"our_{kernel}", self.book(1_000_000)).record
            if kernel == "binning":
                gaps = np.divide(ours["result"], theirs["result"]) - 1
                agreement = f"IV {gaps.min():+.2%} to {gaps.max():+.2%}"
            else:
                agreement = f"{np.round(ours['result'], 4)} against {np.round(theirs['result'], 4)}"
            ratio = theirs["seconds"] / ours["seconds"]
            row(kernel, f"{theirs['seconds']:.2f} s", f"{ours['seconds']:.3f} s", f"{ratio:.1f}x", agreement)

    def scale(self):
        header("Loans", "Time", "Against 1,000,000", "Memory")
        runs = {loans: self.run(loans)[0] for loans in (1_000_000, 10_000_000)}
        for loans, run in runs.items():
            row(
                f"{loans:,}",
                f"{run.seconds:.1f} s",
                f"{run.seconds / runs[1_000_000].seconds:.1f}x",
                f"{run.gigabytes:.2f} GB",
            )

    def start(self):
        header("Start-up", "Time")
        wrong = self.scratch / "wrong.yaml"
        wrong.write_text(yaml.safe_dump(self.study_config | {"titel": "x"}), encoding="utf-8")
        for name, arguments in (("`pdbench --help`", ["--help"]), ("A config error", ["run", wrong])):
            seconds = []
            for _ in range(5):
                start = time.perf_counter()
                subprocess.run([*PDBENCH, *arguments], capture_output=True, check=False)
                seconds.append(time.perf_counter() - start)
            row(name, f"{statistics.median(seconds):.2f} s")
        compare = timed(sys.executable, KERNELS, "our_compare", self.book(25_000)).record
        row("`pdbench.compare`, 25,000 rows and three models, once imported", f"{compare['seconds']:.2f} s")

    def shapes(self):
        """Yield each shape's name, loans, and the keys of `data:` that differ from the speed study's."""
        small, rng = pd.read_parquet(self.book(50_000)), np.random.default_rng(SEED)
        yield "small", small, {}
        yield "large", pd.read_parquet(self.book(1_000_000)), {}
        noise = pd.DataFrame(rng.normal(size=(len(small), 470)).round(3)).add_prefix("noise")
        yield "wide", small.join(noise), {"features": [*self.study_config["data"]["features"], *noise]}
        branches = small.assign(branch=[f"B{number}" for number in rng.integers(0, 200, len(small))])
        yield "many segments", branches, {"segments": ["c3", "c4", "branch"]}

    def commands(self):
        columns = {}
        for shape, loans, keys in self.shapes():
            for kind in ("parquet", "csv"):
                data = self.new_folder() / f"book.{kind}"
                getattr(loans, f"to_{kind}")(data, index=False)
                config = self.study_config | {"data": self.study_config["data"] | keys | {"path": data.name}}
                data.with_name("study.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
                columns[f"{shape}, {kind}"] = dict(self.every_command(data, keys.get("segments", ["c0", "c1", "c2"])))
        header("Seconds", *columns)
        for command, seconds in pd.DataFrame(columns).iterrows():
            row(command, *("" if np.isnan(each) else f"{each:.1f}" for each in seconds))

    def every_command(self, data, segments):
        config, run, reader = data.with_name("study.yaml"), data.with_name("run"), f"pd.read_{data.suffix[1:]}"
        commands = {
            "`check`": ["check", config],
            "`init`": ["init", data],
            "`run`": ["run", config, "--out", run],
            "`score`": ["score", run, data, "--model", "xgb_isotonic", "--out", data.with_stem("pds")],
            "`monitor`": ["monitor", run, data, "--observed-until", "2023-12-31"],
        }
        scored = "loans.eval('a = true_pd * 0.9').eval('b = true_pd ** 1.1')"
        compare = f"target='defaulted', champion='true_pd', challengers=['a', 'b'], segments={segments}"
        calls = {
            "`pdbench.compare`": f"pdbench.compare({scored}, {compare})",
            "`pdbench.load_model`, `predict`": f"pdbench.load_model({str(run)!r}, 'xgb_isotonic').predict(loans)",
        }
        if data.suffix == ".parquet":  # these never read the file, or read it just as `run` does
            commands |= {f"`report`, {kind}": ["report", run, "--format", kind] for kind in ("html", "word", "excel")}
            commands |= {"`publish`": ["publish", run], "`verify`": ["verify", run]}
            calls |= {
                "`pdbench.run`": f"pdbench.run({str(config)!r}, loans)",
                "`pdbench.load`": f"pdbench.load({str(run)!r})",
            }
        for name, arguments in commands.items():
            yield name, timed(*PDBENCH, *arguments).seconds
        for name, call in calls.items():
            script = f"import time, pandas as pd, pdbench; loans = {reader}({str(data)!r}); start = time.perf_counter()"
            yield name, timed(sys.executable, "-c", f"{script}; {call}; print(time.perf_counter() - start)").record


if __name__ == "__main__":
    parts = ["study", "kernels", "scale", "start", "commands"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options.baseline.resolve(), options.peers, Path(scratch))
        for part in options.only:
            getattr(benchmark, part)()
