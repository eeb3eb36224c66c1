"""Fit on Dask workers that are each capped below the size of the training window, and compare with one process.

python experiments/cluster/run.py [--loans N] [--features N] [--workers N] [--cap GB] [--partitions N] [--kill MODEL]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml
from distributed import Client
from scipy.special import expit
from sklearn.metrics import log_loss

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TEST_FROM = "2022-01-01"
# The first task of each model that works on its partitions.
SHARED_STEP = {"scorecard": "_unpacked", "xgb": "fn"}


def write_book(path, loans, features):
    """Six years of loans, whose risk has curves, an interaction and a category of 2,000 levels."""
    rng = np.random.default_rng(0)
    book = {"date": np.datetime64("2017-01-01") + rng.integers(0, 6 * 365, loans)}
    book |= {f"x{number}": rng.normal(size=loans) for number in range(features - 1)}
    district = rng.integers(0, 2_000, loans)
    book["district"] = pd.Categorical.from_codes(district, [f"D{number}" for number in range(2_000)])
    risk = sum(0.5 / (1 + number) * np.tanh(book[f"x{number}"]) for number in range(min(features - 1, 30)))
    risk += 0.25 * book["x0"] * book["x1"] + 0.4 * (book["x2"] > 1) + rng.normal(0, 0.2, 2_000)[district]
    book["defaulted"] = (rng.random(loans) < expit(risk - 3.2)).astype("int8")
    pd.DataFrame(book).to_parquet(path)
    return [name for name in book if name not in ("date", "defaulted")], int(
        (book["date"] < np.datetime64(TEST_FROM)).sum()
    )


def stop(process):
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            each.kill()


def start_cluster(stack, folder, workers, cap):
    def start(*arguments):
        log = stack.enter_context((folder / "dask.log").open("a"))
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", "scheduler.json", *LOOPBACK]
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
        stack.callback(stop, process)
        return process

    start("scheduler", "--port", "0")
    nannies = [start("worker", "--nthreads", "1", "--memory-limit", f"{cap}GB") for _ in range(workers)]
    client = stack.enter_context(Client(scheduler_file=str(folder / "scheduler.json"), timeout=120))
    client.wait_for_workers(workers, timeout=120)
    return client, nannies


def study(folder, name, config, watch=lambda: None):
    """Run the command. Return its test loans' PDs, and its peak memory in GB."""
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    command = [sys.executable, "-m", "pdbench", "run", f"{name}.yaml", "--out", name]
    process = psutil.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, env=os.environ | {"PDBENCH_HOME": str(folder)}
    )
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        watch()
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"The {name} study ended with exit {process.returncode}.")
    return pd.read_parquet(folder / name / "predictions.parquet"), peak / 1e9


def main(options, folder):
    features, training = write_book(folder / "book.parquet", options.loans, options.features)
    config = {
        "data": {"path": "book.parquet", "date": "date", "target": "defaulted", "features": features},
        "split": {"test_from": TEST_FROM, "gap_months": 0, "calibration_months": 0},
        "champion": {"name": "scorecard", "type": "woe_logistic"},
        "challengers": [{"name": "xgb", "type": "xgboost"}],
        "output": {"mlflow": {"enabled": False}},
    }
    with ExitStack() as stack:
        client, nannies = start_cluster(stack, folder, options.workers, options.cap)
        peaks, killed = [0], []

        def running(dask_scheduler):
            return [
                (str(task.key), each.address) for each in dask_scheduler.workers.values() for task in each.processing
            ]

        def watch():
            with suppress(psutil.Error):
                peaks.extend(child.memory_info().rss for nanny in nannies for child in nanny.children())
            if options.kill and not killed:
                step = SHARED_STEP[options.kill]
                killed.extend(address for key, address in client.run_on_scheduler(running) if key.startswith(step))
                if killed:
                    psutil.Process(client.run(os.getpid, workers=killed[:1])[killed[0]]).kill()

        execution = {"dask": client.scheduler.address, "partitions": options.partitions, "reuse_fits": False}
        shared, driver = study(folder, "shared", config | {"execution": execution}, watch)
    local, alone = study(folder, "local", config | {"execution": {"reuse_fits": False}})
    losses = [log_loss(each["defaulted"], each["pd:xgb"]) for each in (shared, local)]
    window = training * len(features) * 8 / 1e9
    rows = {
        "Training window": f"{training:,} loans by {len(features)} features, {window:.2f} GB",
        "Workers": f"{options.workers}, each capped at {options.cap} GB; the largest reached {max(peaks) / 1e9:.2f}",
        "Workers killed": len(killed[:1]),
        "Peak memory of the driver": f"{driver:.2f} GB, against {alone:.2f} without Dask",
        "Largest gap in a scorecard PD": f"{(shared['pd:scorecard'] - local['pd:scorecard']).abs().max():.1e}",
        "XGBoost's log loss against the local fit's": f"{losses[0] / losses[1] - 1:+.3%}",
    }
    print("| | Measured |\n|---|---|", *(f"| {name} | {value} |" for name, value in rows.items()), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loans", type=int, default=1_800_000)
    parser.add_argument("--features", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cap", type=float, default=1.1)
    parser.add_argument("--partitions", type=int)
    parser.add_argument("--kill", choices=SHARED_STEP)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
