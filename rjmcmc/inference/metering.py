"""Charging the likelihood calls of tasks, wherever they run, to the thread that asked for them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any

from rjmcmc.models.calls import calls_left, count_calls, on_own_meter


class Metered(Executor):
    """The tasks of one `map` have equal shares of the calls that are left, so timing decides nothing."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], **named: Any) -> Iterator[Any]:
        tasks = list(zip(*iterables, strict=False))
        share = calls_left() / max(1, len(tasks))
        done = list(self._executor.map(partial(on_own_meter, share, fn), *zip(*tasks, strict=True), **named))
        count_calls(sum(calls for _, calls in done))
        return iter([result for result, _ in done])

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        """Wait for the task, since the next one's share depends on it. Only `map` runs several at once."""
        result, calls = self._executor.submit(
            on_own_meter, calls_left(), partial(function, *arguments, **named)
        ).result()
        count_calls(calls)
        future: Future[Any] = Future()
        future.set_result(result)
        return future
