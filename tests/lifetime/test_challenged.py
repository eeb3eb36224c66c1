import numpy as np
import pytest
from scipy.special import logit

import pdbench


def test_a_hazard_model_is_stressed_refitted_for_the_lifetime_use_and_gives_reasons(config, loans, books):
    features = books.FEATURES[:3]
    hazard = {"name": "term", "type": "hazard", "learner": "woe_logistic"}
    sections = {"challengers": [hazard], "challenge": {"refits": 1, "ladder": False}, "output": {"formats": []}}
    results = pdbench.run(config({"features": features}, **sections), loans[::2], mlflow=False)
    lead = results.tables["leads"].set_index("use").loc["lifetime"]
    losses = results.overall().query("metric == 'lifetime_log_loss'").set_index("model").value
    assert lead.lead == pytest.approx(1 - losses["term"] / losses[lead.baseline])
    assert results.tables["pd_spread"].typical.item() > 1.005, "the hazards are refitted on fewer obligors"
    assert set(results.tables["sensitivity"].input) <= set(features)
    model = pdbench.load_model(results.folder, "term")
    assert np.ptp(logit(model.predict(loans[:20])) - model.contributions(loans[:20]).sum(axis=1)) < 1e-9
