import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from pdbench.analyses import ANALYSES, analysis
from pdbench.record.long_tables import metrics_table
from pdbench.reporting.indexes import MetricIndex
from pdbench.schema.catalogue import METRICS
from pdbench.schema.evidence import WHOLE, Evidence, MetricRow, Place
from pdbench.schema.findings import LEAK, Finding


def test_each_analysis_has_its_modules_name_and_together_they_yield_the_whole_catalogue():
    assert [analysis(name).name for name in ANALYSES] == list(ANALYSES)
    assert {metric for name in ANALYSES for metric in analysis(name).metrics} == set(METRICS)


@pytest.mark.parametrize(
    "evidence",
    [
        Evidence(metrics=[MetricRow("old", "psi", None, WHOLE, 100, 10, 0.1)]),
        Evidence(findings=[Finding(LEAK, "A leak.")]),
        Evidence(tables={"grades": pd.DataFrame()}),
        Evidence(tables={"swap_sets": pd.DataFrame({"colour": ["red"]})}),
    ],
)
def test_an_analysis_may_yield_nothing_that_it_does_not_declare(evidence):
    with pytest.raises(TypeError, match="declare"):
        analysis("money").checked(replace(evidence))


def test_an_analysis_that_the_config_does_not_call_for_is_not_imported():
    script = """
import sys, pandas, pdbench
loans = pandas.DataFrame({"bad": [0, 1, 0, 0] * 30, "old": [0.1, 0.3, 0.2, 0.4] * 30})
ran = pdbench.compare(loans, target="bad", champion="old", challengers=[]).manifest["analyses"]
assert "performance" in ran and "cohorts" not in ran and "pdbench.analyses.own_metrics" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_metric_rows_survive_their_table_which_has_a_horizon_only_when_one_is_used():
    rows = [MetricRow("old", "gini", None, place, 100, 10, 0.4) for place in (WHOLE, Place(horizon=24))]
    index = MetricIndex(metrics_table(rows))
    assert [index.get(*row.key) for row in rows] == rows
    assert "horizon" not in metrics_table(rows[:1])
