import os
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="", ORT_DISABLE_TELEMETRY="1")
os.environ.pop("MLFLOW_TRACKING_URI", None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("PDBENCH_DATA", ROOT.parent / "shared" / "data")).resolve()


@pytest.fixture(scope="session")
def real_data():
    """The folder of real loan files, whose licences keep them out of the repository."""
    if not DATA.is_dir():
        pytest.skip(f"the real loan files are not in {DATA}; set PDBENCH_DATA to their folder")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    os.environ["PDBENCH_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own run folders, MLflow store and finished fits."""
    monkeypatch.setenv("PDBENCH_HOME", str(tmp_path / "reports"))
    return tmp_path / "reports"


@pytest.fixture(scope="session")
def listening():
    def listening(pid=None):
        """Return the addresses at which a process, by default this one, and its descendants listen."""
        parent, addresses = psutil.Process(pid), set()
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):  # it ended after it was listed
                addresses |= {each.laddr for each in process.net_connections() if each.status == "LISTEN"}
        return addresses

    return listening
