import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def simulate():
    """Loans whose true PD is `sound`, unless `truth` bends or shifts its log-odds."""

    def loans(n=12_000, start="2020-01-01", days=1095, truth=lambda scores: scores, seed=0):
        rng = np.random.default_rng(seed)
        risk, channel = rng.normal(size=n), rng.choice(["branch", "broker", "online"], n)
        date = pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days, n), "D")
        bad = rng.random(n) < expit(truth(risk - 2.8))
        columns = {"date": date, "risk": risk, "channel": channel, "sound": expit(risk - 2.8), "bad": bad.astype(int)}
        return pd.DataFrame(columns | {"bad_on": (date + pd.to_timedelta(rng.integers(1, 365, n), "D")).where(bad)})

    return loans
