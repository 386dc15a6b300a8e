"""Telling numerical failures, which count as NaN, from mistakes in a user's function.

Where compiled code carries on with NaN or an infinity, Python's `math` raises a plain ValueError, whose
words change with Python's version. So it is known by the function that raised it.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import CodeType, FrameType, TracebackType
from typing import Any

import numpy as np

Site = tuple[CodeType, int]  # an instruction
_calls_math: dict[Site, bool] = {}


def unless_undefined(evaluate: Callable[[], Any], otherwise: Any) -> Any:
    """Return the result, or `otherwise` after a numerical failure. Other errors pass."""
    try:
        with np.errstate(all="ignore"):
            return evaluate()
    except (OverflowError, np.linalg.LinAlgError):
        return otherwise
    except ValueError as error:
        if type(error) is ValueError and (_is_not_finite(error) or _is_from_math(error, evaluate)):
            return otherwise
        raise


def innermost(error: BaseException) -> TracebackType:
    """Return the entry of the traceback at which an error was raised."""
    entry = error.__traceback__
    assert entry is not None
    while entry.tb_next:
        entry = entry.tb_next
    return entry


def _is_not_finite(error: ValueError) -> bool:
    """SciPy's linear algebra refuses a matrix that has overflowed, by way of this function."""
    return innermost(error).tb_frame.f_code is np.asarray_chkfinite.__code__


def _is_from_math(error: ValueError, evaluate: Callable[[], Any]) -> bool:
    caller = innermost(error).tb_frame.f_locals.get("self")
    if isinstance(caller, np.vectorize):  # which calls from C, out of a profiler's sight
        return _is_math(caller.pyfunc)
    site = _site(error)
    if site not in _calls_math:
        with ThreadPoolExecutor(1) as thread:  # of its own, so that no profiler of the user's is displaced
            _calls_math[site] = thread.submit(_fails_in_math, evaluate).result()
    return _calls_math[site]


def _fails_in_math(evaluate: Callable[[], Any]) -> bool:
    """Evaluate again under a profiler, which sees the built-in functions that a traceback leaves out."""
    failed: set[Site] = set()

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event == "c_exception" and _is_math(function):
            failed.add((frame.f_code, frame.f_lasti))

    sys.setprofile(watch)
    try:
        with np.errstate(all="ignore"):
            evaluate()
    except ValueError as error:
        return _site(error) in failed
    finally:
        sys.setprofile(None)
    return False


def _site(error: BaseException) -> Site:
    entry = innermost(error)
    return entry.tb_frame.f_code, entry.tb_lasti


def _is_math(function: Any) -> bool:
    return getattr(function, "__module__", None) == "math"
