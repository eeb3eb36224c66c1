"""How `monitor/` was made, with release 0.1.0: the study in `run/`, monitored on `test_loans.csv`. Do not rerun it."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from pdbench.run_folder import record_files

import pdbench

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    with TemporaryDirectory(prefix="format-1-") as aside:
        study = shutil.copytree(here / "run", Path(aside, "run"))
        loans = shutil.copy(here / "test_loans.csv", aside)
        pdbench.monitor(study, loans, out=here / "monitor", observed_until="2025-11-30", refit=True, mlflow=False)
    # Reports are rendered from the tables, so the repository need not hold them.
    shutil.rmtree(here / "monitor" / "charts")
    (here / "monitor" / "report.html").unlink()
    record_files(here / "monitor")
