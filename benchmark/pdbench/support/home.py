"""Where pdbench keeps what the user did not give a place for."""

import os
from pathlib import Path


def home() -> Path:
    """Return the folder of run folders, the local MLflow store and finished fits: `PDBENCH_HOME`, or `reports`."""
    return Path(os.environ.get("PDBENCH_HOME") or "reports").resolve()
