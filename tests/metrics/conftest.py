import numpy as np
import pytest


@pytest.fixture(params=["continuous", "graded"])
def book(request):
    """Outcomes, two models' PDs and uneven weights. The graded book is full of ties."""
    rng = np.random.default_rng(3)
    truth = rng.beta(1.2, 8, 700)
    champion, challenger = (np.clip(truth * rng.lognormal(0, noise, 700), 0.004, 0.9) for noise in (0.6, 0.3))
    if request.param == "graded":
        champion, challenger = champion.round(1) + 0.01, challenger.round(1) + 0.01
    return rng.random(700) < truth, champion, challenger, rng.integers(1, 5, 700).astype(float)
