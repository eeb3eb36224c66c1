"""Group measures as Fairlearn gives them."""

import pytest
from sklearn.metrics import roc_auc_score


def measured(results, model, metric, by="all"):
    rows = results.metrics
    return rows[(rows.model == model) & (rows.metric == metric) & (rows.segment_by == by)].set_index("segment")


def assert_equals_fairlearn(results, model, defaulted, pds, by_column, cutoff, weights=None):
    fair = pytest.importorskip("fairlearn.metrics")
    decisions = {"y_true": 1 - defaulted, "y_pred": (pds <= cutoff).astype(int)}
    scores = {"y_true": defaulted, "y_pred": pds}
    weighted = {"sample_weight": weights}
    ratios, gaps = [], []
    for groups in by_column:

        def by_group(function, given, groups=groups):
            return fair.MetricFrame(
                metrics=function, sensitive_features=groups, sample_params=weighted, **given
            ).by_group

        rates = by_group(fair.selection_rate, decisions)
        expected = {
            "group_approval_rate": rates,
            "approval_ratio": rates / rates.max(),
            "goods_declined": by_group(fair.false_negative_rate, decisions),
            "gini": 2 * by_group(roc_auc_score, scores) - 1,
        }
        for metric, values in expected.items():
            ours = measured(results, model, metric, groups.name).value
            assert ours.to_dict() == pytest.approx(values.to_dict(), abs=1e-12)
        ratios.append(fair.demographic_parity_ratio(**decisions, sensitive_features=groups, **weighted))
        gaps.append(fair.equal_opportunity_difference(**decisions, sensitive_features=groups, **weighted))
    assert measured(results, model, "approval_ratio").value["all"] == pytest.approx(min(ratios), abs=1e-12)
    assert measured(results, model, "goods_declined_gap").value["all"] == pytest.approx(max(gaps), abs=1e-12)
