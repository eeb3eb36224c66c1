import time

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from pdbench.config import load_config
from pdbench.data import read_book
from pdbench.training import train
from pdbench.training.splits import make_folds


@pytest.fixture(scope="session")
def book():
    """Five years of simulated loans. The production PD is too low, most of all for brokers."""
    rng, n = np.random.default_rng(3), 9000
    income, utilisation = rng.normal(size=(2, n))
    channel = rng.choice(["branch", "broker", "web", "kiosk"], n, p=[0.5, 0.35, 0.14, 0.01])
    home = rng.choice(["own", "rent", "Côte d'Or"], n)
    odds = -2.2 - 0.7 * income + 0.6 * utilisation + 0.4 * (home == "rent")
    loans = {
        "loan": [f"{number:06}" for number in range(n)],
        "date": np.datetime64("2018-01-01") + rng.integers(0, 5 * 365, n).astype("m8[D]"),
        "income": np.where(rng.random(n) < 0.05, np.nan, income.round(3)),
        "utilisation": np.where(rng.random(n) < 0.03, -9, utilisation.round(3)),
        "home": home,
        "channel": channel,
        "weight": rng.integers(1, 4, n).astype(float),
        "production": expit(odds - 0.5 + rng.normal(0, 0.4, n)),
        "defaulted": (rng.random(n) < expit(odds + 1.2 * (channel == "broker"))).astype(int),
    }
    return pd.DataFrame(loans | {"bureau": np.round(600 - 30 * logit(loans["production"]))})


@pytest.fixture(scope="session")
def configure():
    """Return a config of the book in two folds. Keywords replace sections; `data` adds to its section."""

    def configure(*challengers, data=None, **sections):
        columns = {"id": "loan", "date": "date", "target": "defaulted", "weight": "weight"}
        features = {"features": ["income", "utilisation", "home"], "special_values": {"utilisation": [-9]}}
        split = {"test_from": "2022-01-01", "test_months": 6, "folds": 2, "calibration_months": 12, "gap_months": 12}
        champion = {"name": "production", "type": "scored", "column": "production"}
        config = {"data": columns | features | (data or {}), "split": split, "champion": champion}
        return load_config(config | {"challengers": list(challengers)} | sections)

    return configure


@pytest.fixture(scope="session")
def trained(book):
    def trained(config, loans=book, spill=None, **options):
        read = read_book(config, loans, spill=spill)
        return train(config, read, make_folds(config, read.loans), **options)

    return trained


@pytest.fixture(scope="session")
def assert_same_numbers():
    def assert_same_numbers(one, other):
        np.testing.assert_equal(one.predictions.scores, other.predictions.scores)
        for fold, reference in one.predictions.references.items():
            np.testing.assert_equal(reference.scores, other.predictions.references[fold].scores)
        assert one.evidence.findings == other.evidence.findings
        assert list(one.evidence.tables) == list(other.evidence.tables)
        for name, table in one.evidence.tables.items():
            pd.testing.assert_frame_equal(table, other.evidence.tables[name], check_exact=True)

    return assert_same_numbers


@pytest.fixture(scope="session")
def wait_until():
    def wait_until(happened):
        deadline = time.monotonic() + 120
        while not (result := happened()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    return wait_until
