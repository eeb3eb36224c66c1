import shutil

import pytest

import pdbench
from record.studies import write_study


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """An unpublished run of trained models over two folds, with awkward segment names. Tests leave it unchanged."""
    folder = tmp_path_factory.mktemp("trained")
    lenient = {"observed_to_expected": {"red": 2}}  # so that a challenger can have its alias
    config = write_study(folder, trained=True, loans=6000, segments=["band"], standards=lenient)
    return pdbench.run(config, out=folder / "run", mlflow=False)


@pytest.fixture(scope="session")
def scored_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    return pdbench.run(write_study(folder), out=folder / "run", mlflow=False)


@pytest.fixture
def copied(scored_run, tmp_path):
    """A run folder that a test may change."""
    return shutil.copytree(scored_run.folder, tmp_path / "copied")
