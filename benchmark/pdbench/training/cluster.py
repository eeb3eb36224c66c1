"""Run fits, and the tuning trials inside them, on a dask.distributed cluster."""

import logging
import multiprocessing
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

from threadpoolctl import threadpool_limits

from pdbench.config.output import Execution
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact
from pdbench.training.fits import Finished, Fit, Job, run_job
from pdbench.training.partitioning import partitions_for, watched
from pdbench.training.reuse import software

KEY = ("execution", "dask")
CONNECT_SECONDS = 3
WORKER_SECONDS = 60
LOOPBACK = "127.0.0.1"
# A job carries its window's outcomes, so that the scheduler can hand it to another worker if one dies.
SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1TB"}

_importing = threading.Lock()
_prepared = threading.local()


def run_on_cluster(jobs: list[Job], execution: Execution) -> Finished:
    """Submit the jobs, earlier ones first, and yield each as it finishes."""
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("needs Dask, which is not installed. Install `pdbench[dask]`.", KEY) from None

    address = str(execution.dask)
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(SETTINGS))
        scheduler = stack.enter_context(_local_cluster(execution.threads)) if address == "local" else address
        connect = partial(distributed.Client, scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        try:
            with ThreadPool(1) as pool:  # Dask's own timeout misses a port that accepts and then says nothing
                client = stack.enter_context(pool.apply_async(connect).get(2 * CONNECT_SECONDS))
        except (OSError, ValueError, TypeError, RuntimeError, multiprocessing.TimeoutError):
            problem = f"no Dask scheduler answers at {redact(address)}. Start it, correct the address, or use `local`."
            raise InputError(problem, KEY) from None
        waiting = client.submit(int, pure=False)  # an adaptive cluster starts workers only when there is work
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"the scheduler had no worker for {WORKER_SECONDS} seconds. Start one.", KEY) from None
        del waiting
        partitions = partitions_for(jobs, execution, client)
        futures = {
            client.submit(_fit, job, software(), key=f"fit-{uuid.uuid4().hex}", priority=-position): job
            for position, job in enumerate(jobs)
            if not (partitions and job.spec.partitions)
        }
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield futures.pop(future), future.result()
            # Each of these has the whole cluster's memory to itself.
            for job in (job for job in jobs if partitions and job.spec.partitions):
                yield job, watched(client, job, partial(_lead, job, software(), partitions))
        except distributed.KilledWorker:
            raise OSError("every worker that took one of the fits died. Give the workers more memory.") from None
        except CancelledError:
            raise ConnectionError("the Dask scheduler was lost. Run the study again once it is back.") from None


def _local_cluster(workers: int) -> Any:
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=0,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


def _fit(job: Job, expected: dict[str, str]) -> Fit:
    _set_up_worker(job, expected)
    return run_job(job, lambda: 1, partial(_spread, job, expected, uuid.uuid4().hex))


def _lead(job: Job, expected: dict[str, str], partitions: int) -> Fit:
    """Lead a fit that all the workers share. It gives up its own worker's slot."""
    import dask
    from distributed import worker_client

    from pdbench.models.partitions import Workers
    from pdbench.models.sample import DevelopmentSample

    with dask.config.set(SETTINGS), worker_client() as client:
        client.run(partial(_set_up_worker, replace(job, loans=job.loans.take(slice(0))), expected))
        sample = DevelopmentSample.of_loans(job.loans, job.gap_months)
        workers = Workers(client, sample, partial(job.features.window, job.train), partitions)
        return run_job(job, lambda: 1, workers=workers)


def _spread(job: Job, expected: dict[str, str], search: str, prepare: Callable[..., Any], trials: list[Any]) -> Any:
    """Run a batch of tuning trials across the cluster. The fit gives up its worker's slot while it waits."""
    from distributed import worker_client

    with worker_client() as client:
        run = partial(_trial, job, expected, search, prepare)
        return client.gather([client.submit(run, trial, key=f"trial-{uuid.uuid4().hex}") for trial in trials])


def _trial(job: Job, expected: dict[str, str], search: str, prepare: Callable[..., Any], trial: Any) -> Any:
    """Run one trial, on the quantised data that this thread prepared for the search's earlier trials."""
    if getattr(_prepared, "search", None) != search:
        _set_up_worker(job, expected)
        _prepared.search = _prepared.run = None
        _prepared.run = prepare(job.frame(job.train), job.loans)
        _prepared.search = search
    return _prepared.run(trial)


def _set_up_worker(job: Job, expected: dict[str, str]) -> None:
    """Make sure that this worker will give the driver's numbers, and can read the features."""
    with _importing:  # threads that import a package at once can each see half of it
        from pdbench.models.fitting import check_spec

        check_spec(job.spec, job.described, job.key)
        threadpool_limits(1, "blas")
    if other := [f"{name} {ours}" for name, ours in software().items() if expected.get(name, ours) != ours]:
        raise InputError(f"a worker has other versions than this machine: {', '.join(other)}. Install the same.", KEY)
    try:
        job.frame(slice(0, 1))
    except OSError as error:
        problem = f"a worker cannot read the features ({error}). Put the run folder on storage that the workers share."
        raise InputError(problem, KEY) from None
