from types import SimpleNamespace

import pytest

from pdbench.config.output import Execution
from pdbench.training import threads


@pytest.mark.parametrize(("cells", "most"), [(50_000, 1), (5_000_000, 2)])
def test_only_a_large_fit_takes_over_idle_cores(cells, most, monkeypatch):
    monkeypatch.setattr(threads, "run_job", lambda job, allowed: allowed())
    [(_, allowed)] = threads.run_on_threads([SimpleNamespace(cells=cells)], Execution(jobs=2))
    assert allowed == min(most, Execution().threads)
