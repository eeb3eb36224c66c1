"""How `run/` was made: a small run folder of format version 1, which every later pdbench must still open.

Do not run this again once the format is released. A new format gets a folder of its own.
"""

import shutil
import tempfile
from pathlib import Path

from pdbench.demo import simulate_book
from pdbench.run_folder import record_files

import pdbench

CONFIG = {
    "title": "Format version 1 (simulated loans)",
    "data": {
        "date": "origination_date",
        "target": "default_12m",
        "features": ["bureau_score", "utilisation", "purpose"],
        "special_values": {"bureau_score": [-9, -8]},
        "segments": ["channel"],
        "exposure": "balance",
    },
    "split": {"test_from": "2024-07-01", "calibration_months": 12},
    "champion": {"name": "scorecard", "type": "woe_logistic"},
    "challengers": [
        {"name": "xgb", "type": "xgboost", "params": {"n_estimators": 5, "max_depth": 2, "learning_rate": 0.5}},
        {"name": "xgb_isotonic", "type": "calibrated", "base": "xgb", "method": "isotonic"},
        {"name": "production", "type": "scored", "column": "pd_production"},
        {"name": "by_channel", "type": "calibrated", "base": "production", "method": "auto", "by": "channel"},
    ],
    "evaluation": {"min_defaults": 10},
    "execution": {"reuse_fits": False},
}

if __name__ == "__main__":
    here, loans = Path(__file__).resolve().parent, simulate_book(3000)
    shutil.rmtree(here / "run", ignore_errors=True)
    config = pdbench.load_config(CONFIG, Path(tempfile.gettempdir()))
    results = pdbench.run(config, loans, out=here / "run", mlflow=False)
    loans.iloc[results.predictions["row"]].to_csv(here / "test_loans.csv", index=False)
    # Reports are rendered from the tables, so the repository need not hold them.
    shutil.rmtree(here / "run" / "charts")
    (here / "run" / "report.html").unlink()
    record_files(here / "run")
