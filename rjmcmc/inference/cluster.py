"""A Dask cluster as an executor, which says in a line what is wrong with the cluster."""

import logging
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any

from rjmcmc import __version__
from rjmcmc.errors import ClusterError, InputError
from rjmcmc.inference.progress import notice
from rjmcmc.inference.remote import pickled

_SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_LOOKS = 1.0
_CLOSED = "The Dask scheduler or its client has closed. Start it again, or run without it."


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install rjmcmc with its `dask` extra.") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Start one, or check the address."
        ) from None
    # A client that loses its scheduler logs tracebacks, where our one line says as much.
    log = logging.getLogger("distributed.client")
    log.addFilter(_is_no_traceback)
    try:
        yield client
    finally:
        with suppress(OSError):  # the scheduler has gone
            client.close()
        log.removeFilter(_is_no_traceback)


def _is_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


class DaskCluster(Executor):
    """To be used as a context, which checks the cluster on the way in and watches it while it works."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._unfinished: set[Future[Any]] = set()
        self._is_done = threading.Event()

    def __enter__(self) -> "DaskCluster":
        with self._while_open():
            versions = self._client.run(resolve_name, "rjmcmc:__version__", on_error="return")
            address = self._client.scheduler.address
        for worker, version in versions.items():
            if isinstance(version, ImportError | AttributeError):
                raise _lacking(f"The Dask worker at {worker}", "rjmcmc")
            if isinstance(version, str) and version != __version__:
                raise _other_version(f"The Dask worker at {worker}", version)
        threading.Thread(target=self._watch, args=[address], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_done.set()
        with suppress(ClusterError), self._while_open():
            self._executor.shutdown(wait=False)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        # Dask unpickles a task on the scheduler and on a worker, and ends a worker on which that fails.
        # So the task travels as bytes, with a local function, which is pickled whole and not by its name.
        def on_worker(version: str, call: bytes) -> tuple[str, Any]:
            found = resolve_name("rjmcmc:__version__")
            return found, pickle.loads(call)() if found == version else None

        call = pickled(partial(function, *arguments, **named))
        with self._while_open():
            remote = self._executor.submit(on_worker, __version__, call)
        task: Future[Any] = Future()
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)
        remote.add_done_callback(partial(_pass_on, task))
        return task

    def _watch(self, address: str) -> None:
        """Say so whenever tasks come to wait for want of workers, and fail them if the scheduler goes."""
        was_waiting = False
        while not self._is_done.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                with self._while_open():
                    is_waiting = bool(self._unfinished) and not self._client.nthreads()
            except ClusterError as error:
                for task in self._unfinished.copy():
                    with suppress(InvalidStateError):  # it has ended meanwhile
                        task.set_exception(error)
                continue
            if is_waiting and not was_waiting:
                notice(f"Waiting for a worker to join the Dask scheduler at {address}.")
            was_waiting = is_waiting

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        """Give one message for the many ways in which a client fails once it has lost its scheduler."""
        if self._client.status != "running":
            raise ClusterError(_CLOSED)
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise ClusterError(_CLOSED) from None
            raise


def _pass_on(task: Future[Any], remote: Future[Any]) -> None:
    with suppress(InvalidStateError):  # the task was cancelled, or has failed already
        if failure := _failure(remote):
            task.set_exception(failure)
        else:
            task.set_result(remote.result()[1])


def _failure(remote: Future[Any]) -> BaseException | None:
    from distributed import KilledWorker

    if remote.cancelled():
        return ClusterError(_CLOSED)
    error = remote.exception()
    if isinstance(error, KilledWorker):
        return ClusterError("One task has ended several Dask workers. Check their memory and their logs.")
    if isinstance(error, ModuleNotFoundError) and error.name:
        return _lacking("A Dask worker", error.name)
    if error is not None:
        return error
    version, _ = remote.result()
    return None if version == __version__ else _other_version("A Dask worker", version)


def _lacking(worker: str, module: str) -> ClusterError:
    return ClusterError(f"{worker} cannot import {module}. Install it there, and restart the worker.")


def _other_version(worker: str, version: str) -> ClusterError:
    return ClusterError(
        f"{worker} has rjmcmc {version}. Install {__version__} there, and restart the worker."
    )
