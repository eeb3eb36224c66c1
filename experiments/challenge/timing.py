"""Time the challenge against the same study without it, and reasons against plain scoring.

Usage: python timing.py [--loans 1000000] [--tree-loans 1000000]

The book and the study are the speed benchmark's. Each command runs in a process of its own.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

CHALLENGE = {
    "scenarios": {"down": {"x1": "x1 * 0.8"}, "up": {"x2": "x2 + 10", "x3": "x3 * 1.2"}},
    "directions": {"x1": "increasing", "x2": "increasing"},
    "refits": 0,
}


def seconds(folder, *arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "pdbench", *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | {"PDBENCH_HOME": str(folder)}, check=True, capture_output=True)
    return time.perf_counter() - start


def time_studies(folder, plain):
    protected = plain | {"data": plain["data"] | {"protected": ["sex"]}}
    studies = {
        "plain": plain,
        "no-fits": protected | {"challenge": CHALLENGE | {"ladder": False}},
        "with-ladder": protected | {"challenge": CHALLENGE},
    }
    taken = {}
    for name, config in studies.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
        taken[name] = seconds(folder, "run", f"{name}.yaml", "--out", name, "--fresh")
        print(f"study, {name}: {taken[name]:.1f} s, {taken[name] / taken['plain']:.2f} times the plain one", flush=True)


def time_reasons(folder, model, loans):
    command = ["score", "plain", loans, "--model", model, "--out", "pds.parquet"]
    scoring, reasons = seconds(folder, *command), seconds(folder, *command, "--reasons", "4")
    print(
        f"{model} on {loans}: {scoring:.1f} s, with reasons {reasons:.1f} s, {reasons / scoring:.2f} times", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loans", type=int, default=1_000_000)
    parser.add_argument("--tree-loans", type=int, default=1_000_000, help="How many get reasons from the trees.")
    given = parser.parse_args()
    books = runpy.run_path(Path(__file__).parents[1] / "speed" / "books.py")
    shape = books["Shape"](given.loans)
    loans = books["simulate"](shape)
    loans["sex"] = np.random.default_rng(0).choice(["F", "M"], len(loans))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        loans.to_parquet(folder / "book.parquet")
        loans.head(given.tree_loans).to_parquet(folder / "some.parquet")
        time_studies(folder, books["study"](shape, "book.parquet"))
        time_reasons(folder, "scorecard", "book.parquet")
        time_reasons(folder, "xgb", "some.parquet")


if __name__ == "__main__":
    main()
