"""Holding back Ctrl-C and SIGTERM until the chains are at rest and saved."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rjmcmc.inference.progress import notice

_SECONDS_OF_AN_ECHO = 0.5  # wrappers such as `timeout` send one signal twice


class HeldSignals:
    """Within this context a signal waits for `release`, and then has the effect that it would have had.

    It acts at once if nothing is worth saving, or if it is a second Ctrl-C.
    """

    def __init__(self, is_worth_saving: Callable[[], bool]) -> None:
        self._is_worth_saving, self._process = is_worth_saving, os.getpid()
        self._usual: dict[int, Any] = {}
        self._held: int | None = None
        self._held_since = 0.0

    def __enter__(self) -> "HeldSignals":
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._usual[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._usual.items():
            signal.signal(number, handler)
        if self._held is not None:
            signal.raise_signal(self._held)

    def arrived(self) -> bool:
        return self._held is not None

    def release(self) -> None:
        """Pass on any signal that is held. This returns only if the program's own handler does."""
        if self._held is not None:
            self._pass_on(self._held)

    def _hold(self, number: int, _: Any) -> None:
        is_forked = os.getpid() != self._process
        if is_forked or not self._is_worth_saving():
            self._pass_on(number)
        elif self._held is None:
            self._held, self._held_since = number, time.monotonic()
            with suppress(RuntimeError):  # the signal came in the middle of another write
                notice("Stopping the chains to save them. Ctrl-C now quits without saving.")
        elif number == signal.SIGINT and time.monotonic() > self._held_since + _SECONDS_OF_AN_ECHO:
            self._pass_on(number)

    def _pass_on(self, number: int) -> None:
        self._held = None
        signal.signal(number, self._usual[number])
        try:
            signal.raise_signal(number)
        finally:  # the handler may have put another in its own place
            self._usual[number] = signal.signal(number, self._hold)
