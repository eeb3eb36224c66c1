import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import unwritten
from pdbench.config.output import Execution
from pdbench.support.errors import InputError
from pdbench.training import cluster as dask_execution
from pdbench.training import reuse
from pdbench.training import study as training
from pdbench.training.partitioning import partitions_for

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SCORECARD = {"name": "scorecard", "type": "woe_logistic"}
MODELS = [
    SCORECARD,
    {"name": "xgb", "type": "xgboost", "tune": {"trials": 6, "folds": 1}},
    {"name": "mapped", "type": "calibrated", "base": "xgb", "method": "isotonic"},
]


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def tuning_workers(cluster):
    running = cluster.client.run(lambda dask_worker: (dask_worker.name, len(dask_worker.state.long_running)))
    return [name for name, fits in running.values() if fits]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers, each a process of its own. Tests that kill one come last."""
    port, folder = closed_port(), tmp_path_factory.mktemp("dask")
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen([sys.executable, "-m", "dask", *arguments, *LOOPBACK], cwd=folder)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", str(port))
        workers = {name: start("worker", address, "--name", name, "--nthreads", "1", "--no-nanny") for name in "ab"}
        client = stack.enter_context(distributed.Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, client=client, scheduler=scheduler, workers=workers)


@pytest.fixture(scope="module")
def local_result(trained, configure):
    return trained(configure(*MODELS), fresh=True)


def test_fits_and_trials_spread_over_the_workers_and_give_the_local_numbers(
    cluster, trained, configure, local_result, assert_same_numbers, tmp_path
):
    with distributed.get_task_stream(cluster.client) as stream:
        result = trained(configure(*MODELS, execution={"dask": cluster.address}), spill=tmp_path / "features")
    assert_same_numbers(result, local_result)
    for kind, count in (("fit", 4), ("trial", 12)):
        workers = [task["worker"] for task in stream.data if task["key"].startswith(kind)]
        assert len(workers) == count and len(set(workers)) == 2


def panel_with_gaps(book):
    """Obligors repeat, a rare level must be withheld, and two features are missing for the same loans."""
    rng = np.random.default_rng(1)
    spend = (book["income"] + rng.normal(size=len(book))).round(2)
    home = book["home"].mask(np.arange(len(book)) % 2_000 == 0, "boat")
    return book.assign(customer=rng.integers(0, 4_000, len(book)), spend=spend, home=home)


PANEL = {"obligor": "customer", "features": ["income", "utilisation", "home", "spend"]}
ONE_FOLD = {"test_from": "2022-01-01", "calibration_months": 12, "gap_months": 12}
TREES = {"name": "xgb", "type": "xgboost"}


def test_one_fit_in_partitions_gives_the_local_scorecard_and_trees_as_good(cluster, trained, configure, book, tmp_path):
    loans = panel_with_gaps(book)
    local = trained(configure(SCORECARD, TREES, data=PANEL, split=ONE_FOLD), loans)
    config = configure(
        SCORECARD, TREES, data=PANEL, split=ONE_FOLD, execution={"dask": cluster.address, "partitions": 3}
    )
    with distributed.get_task_stream(cluster.client) as stream:
        shared = trained(config, loans, spill=tmp_path / "features")
    pds, local_pds = shared.predictions.scores, local.predictions.scores
    np.testing.assert_allclose(pds["scorecard"], local_pds["scorecard"], rtol=1e-10)
    for name in ("bins", "coefficients", "selection"):
        pd.testing.assert_frame_equal(shared.evidence.tables[name], local.evidence.tables[name], rtol=1e-8)
    defaulted = local.predictions.loans.defaulted
    assert log_loss(defaulted, pds["xgb"]) == pytest.approx(log_loss(defaulted, local_pds["xgb"]), rel=1e-3)
    for step in ("_partition", "_coded", "fn"):  # the last is XGBoost's own
        assert len({task["worker"] for task in stream.data if str(task["key"]).startswith(step)}) == 2


def test_fits_are_partitioned_unasked_only_where_a_worker_is_too_small(cluster, configure):
    def partitions(cells, limit):
        cluster.client.run(lambda dask_worker: setattr(dask_worker.memory_manager, "memory_limit", limit))
        job = SimpleNamespace(explain=True, cells=cells, spec=configure(SCORECARD).challengers[0])
        return partitions_for([job], Execution(dask=cluster.address), cluster.client)

    assert partitions(10**9, 8 * 10**9) == 40
    assert partitions(10**8, 8 * 10**9) == 0
    assert partitions(10**9, None) == 0


def test_a_worker_with_other_versions_is_refused(cluster, trained, configure, monkeypatch):
    monkeypatch.setitem(reuse.software(), "numpy", "0.1")
    with pytest.raises(InputError, match=r"other versions.*numpy"):
        trained(configure(SCORECARD, execution={"dask": cluster.address}))


def test_a_worker_killed_during_a_fit_costs_only_time(
    cluster, trained, configure, local_result, assert_same_numbers, wait_until, tmp_path
):
    config = configure(*MODELS, execution={"dask": cluster.address})
    with ThreadPoolExecutor() as pool:
        study = pool.submit(trained, config, spill=tmp_path / "features")
        cluster.workers[wait_until(lambda: tuning_workers(cluster))[0]].kill()
        assert not study.done()
        assert_same_numbers(study.result(timeout=300), local_result)
    assert len(cluster.client.nthreads()) == 1


def test_a_scheduler_lost_during_a_fit_ends_the_study_with_a_message(cluster, trained, configure, wait_until):
    config = configure(*MODELS, execution={"dask": cluster.address})
    with ThreadPoolExecutor() as pool:
        study = pool.submit(trained, config)
        wait_until(lambda: tuning_workers(cluster))
        cluster.scheduler.kill()
        with pytest.raises(ConnectionError, match="scheduler was lost"):
            study.result(timeout=120)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "tcp://analyst:hunter2@127.0.0.1:{}", "ftp://127.0.0.1:{}"])
def test_an_unreachable_scheduler_is_a_clear_error(trained, configure, monkeypatch, address):
    monkeypatch.setattr(dask_execution, "CONNECT_SECONDS", 0.3)
    with pytest.raises(InputError, match=r"execution\.dask: ") as raised:
        trained(configure(SCORECARD, execution={"dask": address.format(closed_port())}))
    assert "hunter2" not in str(raised.value)


def test_a_port_that_accepts_and_says_nothing_is_the_same_error(trained, configure, monkeypatch):
    monkeypatch.setattr(dask_execution, "CONNECT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="no Dask scheduler answers"):
        trained(configure(SCORECARD, execution={"dask": f"tcp://127.0.0.1:{silent.getsockname()[1]}"}))


def test_a_local_cluster_listens_on_loopback_alone_and_leaves_nothing_behind(configure, book, listening, monkeypatch):
    def watched(jobs, execution):
        """The cluster stays up while a finished fit is handed over, so what listens then is all of it."""
        for finished in dask_execution.run_on_cluster(jobs, execution):
            opened.update(listening() - before)
            yield finished

    before, opened = listening(), set()
    monkeypatch.setattr(training, "run_on_cluster", watched)
    on_cluster = unwritten.study(configure(SCORECARD, execution={"dask": "local", "jobs": 1}), book)
    # The scheduler and the worker each have a port for Dask and one for health checks; the nanny has one.
    assert len(opened) >= 5 and {address.ip for address in opened} == {"127.0.0.1"}
    assert listening() <= before
    assert on_cluster.metrics.equals(unwritten.study(configure(SCORECARD), book, fresh=True).metrics)
