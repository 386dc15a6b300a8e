"""Counting the calls of likelihoods, and limiting them.

Each thread has one meter, which all the workspaces made on it share. So any sampler's calls are counted.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray

MADE, LIMIT = 0, 1  # places in a meter
_METER_LENGTH = 16  # so that two threads' meters never share a cache line


class OutOfCalls(Exception):
    """Raised in place of a call that would pass the limit."""


class _Thread(threading.local):
    def __init__(self) -> None:
        self.meter = np.zeros(_METER_LENGTH)
        self.meter[LIMIT] = math.inf


_thread = _Thread()


def meter() -> FloatArray:
    return _thread.meter


def calls_made() -> int:
    """Return this thread's calls so far. Only a difference between two readings means anything."""
    return int(meter()[MADE])


def calls_left() -> float:
    return float(meter()[LIMIT] - meter()[MADE])


def count_calls(count: int) -> None:
    """Count calls that no workspace sees, before they are made."""
    if count > calls_left():
        raise OutOfCalls
    meter()[MADE] += count


@contextmanager
def at_most(calls: float) -> Iterator[None]:
    """Limit this thread's calls, within any limit that it has already."""
    outer = meter()[LIMIT]
    meter()[LIMIT] = min(outer, calls_made() + np.floor(calls))
    try:
        yield
    finally:
        meter()[LIMIT] = outer


def on_own_meter(limit: float, function: Callable[..., Any], *arguments: Any) -> tuple[Any, int]:
    """Return a result and the calls that it took, which are not charged to this thread."""
    outer = meter().copy()
    meter()[[MADE, LIMIT]] = 0, np.floor(limit)
    try:
        return function(*arguments), calls_made()
    finally:
        meter()[:] = outer
