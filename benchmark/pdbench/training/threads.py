"""Run fits side by side on this machine's cores."""

from concurrent.futures import CancelledError
from contextlib import suppress
from multiprocessing import TimeoutError
from multiprocessing.pool import ThreadPool

from threadpoolctl import threadpool_limits

from pdbench.config.output import Execution
from pdbench.training.fits import Finished, Job, run_job

CELLS_AT_ONCE = 400_000_000
"""Training rows times features in flight. Beyond two fits, more cores go to each fit rather than to more fits."""


def run_on_threads(jobs: list[Job], execution: Execution) -> Finished:
    """Start the jobs in order and yield each as it finishes. The last ones take over the cores that fall idle."""
    budget = min(execution.threads, Execution(jobs=None).threads)
    at_once = min(execution.threads, len(jobs), max(2, CELLS_AT_ONCE // max(job.cells for job in jobs)))
    unfinished = len(jobs)

    def threads() -> int:
        if not unfinished:
            raise CancelledError
        return max(1, budget // min(at_once, unfinished))

    # Unlike an executor's, this pool's threads do not hold up the exit after Ctrl-C.
    with threadpool_limits(1, "blas"), ThreadPool(at_once) as pool:
        finished = pool.imap_unordered(lambda job: (job, run_job(job, threads)), jobs)
        try:
            while unfinished:
                with suppress(TimeoutError):  # on Windows, Ctrl-C cannot end a wait that has no timeout
                    yield finished.next(timeout=0.2)
                    unfinished -= 1
        finally:
            unfinished = 0
