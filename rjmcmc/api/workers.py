"""The threads that sampling and scoring run on."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from rjmcmc.api.progress import compile_notice
from rjmcmc.checks import whole_number


@contextmanager
def workers(jobs: int | None) -> Iterator[Executor]:
    """Yield `jobs` threads, by default one for each core that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pool = ThreadPoolExecutor(cores if jobs is None else whole_number("jobs", jobs, 1, 4096))
    # BLAS's own threads would compete with ours, and make its sums depend on their number.
    with threadpool_limits(1, "blas"), compile_notice():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
