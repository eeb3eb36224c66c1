import numpy as np
import pandas as pd
import pytest

from pdbench.config import load_config
from pdbench.data import read_book
from pdbench.support.errors import InputError


@pytest.fixture
def loans():
    """A small clean book with a column of each kind."""
    random, n = np.random.default_rng(0), 120
    pds = random.uniform(0.02, 0.6, n).round(4)
    return pd.DataFrame(
        {
            "loan_id": [f"{number:05d}" for number in range(n)],
            "opened": pd.to_datetime("2019-01-31") + pd.to_timedelta(random.integers(0, 700, n), "D"),
            "income": np.where(random.random(n) < 0.1, np.nan, random.uniform(900, 90_000, n).round(2)),
            "rate": random.integers(10, 300, n) / 1000,
            "term": random.choice([36, 60], n),
            "region": random.choice(["NA", "Côte d'Or", "North East"], n),
            "pd": pds,
            "bad": (random.random(n) < pds).astype(int),
        }
    )


@pytest.fixture
def study():
    def make(champion=None, challengers=(), split=None, **data):
        roles = {"id": "loan_id", "date": "opened", "target": "bad", "segments": ["region", "term"]}
        data = roles | {"features": ["income", "rate", "term", "region"]} | data
        champion = {"name": "production", "type": "scored", "column": "pd"} | (champion or {})
        return load_config({"data": data, "champion": champion, "challengers": list(challengers), "split": split})

    return make


@pytest.fixture
def read(study):
    """Read a DataFrame or a path, with the given keys of `data:` and of the champion."""

    def book(source, **keys):
        return (
            read_book(study(**keys), source)
            if isinstance(source, pd.DataFrame)
            else read_book(study(path=str(source), **keys))
        )

    return book


@pytest.fixture
def refusal(read):
    def message(source, **keys):
        with pytest.raises(InputError) as caught:
            read(source, **keys)
        return str(caught.value)

    return message


@pytest.fixture
def contents():
    """Everything a study would see of a book, in its order."""

    def frame(book):
        loans = book.loans
        roles = {"date": loans.date, "defaulted": loans.defaulted, **loans.scores, **loans.labels}
        segments = {f"by {name}": levels for name, levels in loans.segments.items()}
        return book.features.window(slice(None), list(book.features.described)).assign(**roles, **segments)

    return frame
