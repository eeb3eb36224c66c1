"""When a fit is shared among a cluster's workers, and what happens if one is lost."""

import math
import uuid
from collections.abc import Callable
from typing import Any

from pdbench.config.output import Execution
from pdbench.training.fits import Fit, Job

BYTES_A_CELL = 18  # of a fit in one process, for each training loan and feature
BYTES_AT_REST = 300_000_000  # a worker's libraries
USABLE = 0.8  # of its limit, at which a Dask worker pauses
CELLS_A_PARTITION = 25_000_000
LOOK_SECONDS = 1


def partitions_for(jobs: list[Job], execution: Execution, client: Any) -> int:
    """Return in how many partitions to fit, or 0 if every window fits in the smallest worker."""
    if not any(job.explain for job in jobs):  # these are refits, which are of a bounded sample
        return 0
    limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
    cells = max((job.cells for job in jobs if job.spec.partitions), default=0)
    too_large = any(limit and BYTES_AT_REST + cells * BYTES_A_CELL > USABLE * limit for limit in limits)
    needed = max(2 * len(limits), math.ceil(cells / CELLS_A_PARTITION))
    return execution.partitions or (needed if too_large else 0)


def watched(client: Any, job: Job, lead: Callable[[], Fit]) -> Fit:
    """Run a shared fit. Dask makes up for a lost worker, but XGBoost's other workers would wait for it."""
    at_first = set(client.nthreads())

    def refuse_a_loss() -> None:
        if job.spec.type == "xgboost" and at_first - set(client.nthreads()):
            raise OSError(
                f"a worker was lost while the trees of '{job.spec.name}' were grown in fold {job.fold}. Restart the "
                "workers, with more memory if it ran out, and run the study again. Finished fits are reused."
            ) from None

    future = client.submit(lead, key=f"fit-{uuid.uuid4().hex}")
    while True:
        try:
            return future.result(timeout=LOOK_SECONDS)
        except TimeoutError:
            if future.done():  # either just now, or with a timeout of its own
                return future.result()
            refuse_a_loss()
        except Exception:
            refuse_a_loss()
            raise
