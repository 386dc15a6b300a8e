"""What a space has worked out from some draws, kept for as long as they live."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from rjmcmc.records import Draws

Joined = TypeVar("Joined")
_JOINED: WeakKeyDictionary[Draws, Any] = WeakKeyDictionary()


def once_for(draws: Draws, join: Callable[[], Joined]) -> Joined:
    """Keep draws' joined parameters while they live: to join many effects for each block is quadratic."""
    if draws not in _JOINED:
        _JOINED[draws] = join()
    return _JOINED[draws]
