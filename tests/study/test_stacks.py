"""Segments measured together give what each gives alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import pdbench
from pdbench.analyses import running
from pdbench.config import load_config
from pdbench.record.manifest import Invocation
from pdbench.study import runner
from pdbench.study.fitting import Study


def awkward_book(seed):
    """Branches of many sizes, among them one with no default, one of defaults only and one whose PDs are zero."""
    rng = np.random.default_rng(seed)
    n = 6_000
    risk = rng.normal(-2.2, 1, n)
    branch = np.minimum(rng.geometric(0.12, n), 30)
    book = pd.DataFrame(
        {
            "date": np.datetime64("2020-01-01") + rng.integers(0, 1_095, n),
            "branch": branch,
            "bad": (rng.random(n) < expit(risk)) & (branch != 20) | (branch == 21),
            "smooth": expit(risk + rng.normal(0, 0.3, n)),
            "graded": np.where(branch == 19, 0, expit(risk.round())),
            "rank": risk.round(1),
            "weight": rng.lognormal(size=n),
            "obligor": branch * 1_000 + rng.integers(0, 150, n),
            "exposure": rng.lognormal(8, 1, n),
        }
    )
    return book.astype({"bad": int})


def judged(book, roles):
    config = {
        "data": {"date": "date", "target": "bad", "segments": ["branch"], "observed_until": "2030-01-01", **roles},
        "split": {"test_from": "2020-01-01", "test_months": 18, "folds": 2, "calibration_months": 0},
        "champion": {"name": "smooth", "type": "scored", "column": "smooth"},
        "challengers": [
            {"name": "graded", "type": "scored", "column": "graded"},
            {"name": "rank", "type": "scored", "column": "rank", "kind": "rank", "higher_is": "riskier"},
        ],
    }
    return runner.run(Study(load_config(config), Invocation(command="compare"), book))


@pytest.mark.parametrize("roles", [{}, {"weight": "weight", "obligor": "obligor", "exposure": "exposure"}])
def test_stacked_segments_give_what_each_gives_alone(roles, monkeypatch):
    book = awkward_book(len(roles))
    together = judged(book, roles)
    monkeypatch.setattr(running, "in_stacks", lambda parts: [[part] for part in parts])
    alone = judged(book, roles)
    assert together.metrics["status"].nunique() == 3
    pd.testing.assert_frame_equal(together.metrics, alone.metrics, rtol=1e-7, atol=1e-9)
    pd.testing.assert_frame_equal(together.curves, alone.curves, rtol=1e-7, atol=1e-9)


def test_each_stacked_segment_matches_scikit_learn():
    book = awkward_book(7)
    results = pdbench.compare(book, target="bad", champion="smooth", challengers=[], weight="weight", segments="branch")
    found = results.metrics.query("model == 'smooth' and segment_by == 'branch'").set_index(["segment", "metric"])
    oracles = {"gini": roc_auc_score, "pr_auc": average_precision_score, "log_loss": log_loss}
    both_classes = [(str(name), own) for name, own in book.groupby("branch") if own["bad"].nunique() == 2]
    assert len(both_classes) > 20
    for name, own in both_classes:
        for metric, oracle in oracles.items():
            expected = oracle(own["bad"], own["smooth"], sample_weight=own["weight"])
            expected = 2 * expected - 1 if metric == "gini" else expected
            assert found.loc[(name, metric), "value"] == pytest.approx(expected, abs=1e-10)
