import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pdbench.config import load_config
from pdbench.record.manifest import Invocation
from pdbench.study import runner
from pdbench.study.fitting import Study

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
LAST_MONTH = 90


@pytest.fixture(scope="session")
def books():
    return SimpleNamespace(**runpy.run_path(str(EXPERIMENTS / "lifetime/books.py")))


@pytest.fixture(scope="session")
def loans(books):
    """Loans of 2015 to 2020, seen until mid-2022, with their true PDs."""
    rng = np.random.default_rng(0)
    book = books.applications(rng, 12_000, 72)
    truth = dict(zip(("true_12", "true_24", "true_36"), books.true_pds(book, [12, 24, 36], "linear"), strict=True))
    dated = books.dated(book, *books.outcomes(rng, book, 48, "linear"), LAST_MONTH)
    return dated.assign(**truth, region=rng.choice(["north", "south"], len(book)), balance=rng.uniform(1, 9, len(book)))


@pytest.fixture(scope="session")
def config(books):
    def config(data=(), **sections):
        return {
            "data": books.data_section(LAST_MONTH) | {"features": books.FEATURES[:6]} | dict(data),
            "split": {"test_from": "2019-01"},
            "lifetime": {"horizons": [12, 24, 36]},
            "champion": {"name": "flat", "type": "scored", "column": "true_12"},
            "output": {"formats": ["html"]},
        } | sections

    return config


@pytest.fixture(scope="session")
def judge():
    """Runs a study, and writes nothing."""
    return lambda config, frame: runner.run(Study(load_config(config), Invocation(command="run", fresh=True), frame))


@pytest.fixture(scope="session")
def months():
    return runpy.run_path(str(EXPERIMENTS / "panels/simulate.py"))["simulate_panel"](700)
