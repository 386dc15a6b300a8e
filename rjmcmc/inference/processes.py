"""Processes for an expensive likelihood in plain Python, which threads could only run in turn."""

import pickle
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from rjmcmc.errors import ClusterError
from rjmcmc.inference.executors import Workers
from rjmcmc.inference.progress import notice
from rjmcmc.inference.remote import pickled
from rjmcmc.models.abilities import code_of
from rjmcmc.models.space import ModelSpace


@contextmanager
def with_processes(workers: Workers, space: ModelSpace, chains: int) -> Iterator[Workers]:
    """Yield the workers, with processes as their cluster if that helps and the models can be sent."""
    count = min(workers.most_processes, chains * len(space.names))
    if count < 2 or not code_of(space).wants_processes():
        yield workers
        return
    # Unlike the standard library's processes, loky's do not run the user's script again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, initializer=_prepare)
    try:
        yield workers._replace(cluster=pool) if _arrives(space, pool) else workers
    except BrokenExecutor:
        raise ClusterError("A process that ran the likelihood has died. Try again with --jobs 1.") from None
    finally:
        pool.shutdown(kill_workers=True)


def _arrives(space: ModelSpace, pool: Executor) -> bool:
    try:
        pool.submit(_load, pickled(space)).result()
    except Exception as error:  # whatever the user's objects raise on the way
        notice(f"The models run in one process, since they cannot be sent to others: {error}")
        return False
    return True


def _load(sent: bytes) -> None:
    pickle.loads(sent)


def _prepare() -> None:
    import scipy.linalg  # noqa: F401  whose own BLAS must be loaded to be limited

    threadpool_limits(1, "blas")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which saves the run
