from functools import cache

import pytest

import pdbench
from reporting import studies


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Return the results of a named study. Each runs once, so a test that changes a folder copies it first."""

    @cache
    def run(name, formats="html"):
        config, loans = getattr(studies, name)()
        config["output"] = {"formats": formats.split()}
        return pdbench.run(config, loans, out=tmp_path_factory.mktemp(name) / "run", mlflow=False)

    return run


@pytest.fixture(scope="session")
def full(study):
    return study("full", "word excel")


@pytest.fixture(scope="session")
def awkward(study):
    return study("awkward", "word excel")
