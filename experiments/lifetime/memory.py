"""The peak memory of a whole lifetime study from the command line: both learners, five horizons, an HTML report.

python experiments/lifetime/memory.py [LOANS]
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml
from books import FEATURES, applications, data_section, dated, outcomes, true_pds

COHORTS, LAST_MONTH = 120, 156


def write_study(folder, loans):
    rng = np.random.default_rng(0)
    book = applications(rng, loans, COHORTS)
    book["pd_production"] = true_pds(book, [12], "curved")[0]
    dated(book, *outcomes(rng, book, 60, "curved"), LAST_MONTH).to_parquet(folder / "loans.parquet")
    study = {
        "data": data_section(LAST_MONTH) | {"path": "loans.parquet", "features": FEATURES},
        "split": {"test_from": "2021-01"},
        "lifetime": {"horizons": [12, 24, 36, 48, 60]},
        "champion": {"name": "production", "type": "scored", "column": "pd_production"},
        "challengers": [{"name": each, "type": "hazard", "learner": each} for each in ("xgboost", "woe_logistic")],
        "evaluation": {"capital": {"asset_class": "retail_other"}},
        "output": {"formats": ["html"]},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))


def main(loans=1_000_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        writer = multiprocessing.Process(target=write_study, args=(folder, loans))  # so that its memory is not counted
        writer.start()
        writer.join()
        command = [sys.executable, "-m", "pdbench", "run", folder / "study.yaml", "--no-mlflow"]
        study = subprocess.Popen(command, env=os.environ | {"PDBENCH_HOME": name}, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(study.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{loans:,} loans: status {status}, peak {usage.ru_maxrss / 2**20:.2f} GiB, {seconds:.0f} CPU seconds")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
