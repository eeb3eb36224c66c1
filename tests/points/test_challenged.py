import numpy as np
import pytest

import pdbench
from points.cards import book, config_of, pds, scores


def test_a_replicated_champion_is_stressed_and_its_reasons_come_from_its_points(tmp_path):
    loans = book(2_000)
    challenge = {"scenarios": {"poorer": {"income": "income * 0.5"}}, "directions": {"enquiries": "decreasing"}}
    config = config_of(tmp_path) | {"challenge": challenge, "output": {"formats": []}}
    results = pdbench.run(config, loans, mlflow=False)
    change = results.tables["scenarios"].query("measure == 'mean_pd'").change.item()
    assert change == pytest.approx(np.mean(pds(scores(loans.assign(income=loans.income / 2))) - pds(loans.score)))
    assert results.tables["shapes"].query("reversed").input.tolist() == ["enquiries"]
    distances = pdbench.load_model(results.folder, results.record.champion.name).contributions(loans)
    points_short = (loans.score.mean() - loans.score).tolist()
    assert (distances.sum(axis=1) * 20 / np.log(2)).tolist() == pytest.approx(points_short, abs=1e-9)
