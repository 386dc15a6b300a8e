"""The threads, and perhaps the cluster, that sampling and scoring run on."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError
from rjmcmc.inference.cluster import DaskCluster, connected
from rjmcmc.inference.metering import Metered
from rjmcmc.inference.progress import compile_notice
from rjmcmc.jit.ahead import cores

_MOST_JOBS = 4096


class Inline(Executor):
    """Runs each task at once, for work that is itself one of many tasks."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments, **named))
        return future


class Workers(NamedTuple):
    threads: Executor
    cluster: Executor | None = None
    most_processes: int = 0  # that may be started, if the user gave no executor

    @property
    def widest(self) -> Executor:
        """Where to send large tasks whose arguments can be pickled."""
        return self.cluster or self.threads

    def metered(self) -> "Workers":
        """Return workers whose likelihood calls count as those of the thread that uses them."""
        return Workers(Metered(self.threads), self.cluster and Metered(self.cluster))


@contextmanager
def workers(jobs: int | None, executor: Any = None) -> Iterator[Workers]:
    """Yield `jobs` threads, by default one for each core, with any executor, Dask client or address."""
    jobs = cores() if jobs is None else whole_number("jobs", jobs, 1, _MOST_JOBS)
    pool = ThreadPoolExecutor(jobs)
    # BLAS's own threads would compete with ours, and make its sums depend on their number.
    with threadpool_limits(1, "blas"), compile_notice(), ExitStack() as stack:
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)  # waiting would hold up Ctrl-C
        if isinstance(executor, str):
            executor = stack.enter_context(connected(executor))
        if hasattr(executor, "get_executor"):
            executor = stack.enter_context(DaskCluster(executor))
        if executor is not None and not isinstance(executor, Executor):
            raise InputError("executor must be a Dask client, its address, or a concurrent.futures.Executor.")
        # Threads share this process's samplers, so nothing is pickled for them.
        if isinstance(executor, ThreadPoolExecutor):
            yield Workers(executor)
        else:
            yield Workers(pool, executor, 0 if executor else jobs)
