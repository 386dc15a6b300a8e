"""All of the package's uses of Numba's private classes: how kernels are linked, cached and called.

docs/performance/safeguards.md gives the gain of each. pyproject.toml caps Numba at the tested version.
"""

from rjmcmc.jit.numba_private.kernel import SAFE_FAST_MATH, Kernel, emit_call, is_vectorised, unpack_tuple
from rjmcmc.jit.numba_private.libraries import Deferred, Inlined, Interleaved, MostlyInlined

__all__ = [
    "SAFE_FAST_MATH",
    "Deferred",
    "Inlined",
    "Interleaved",
    "Kernel",
    "MostlyInlined",
    "emit_call",
    "is_vectorised",
    "unpack_tuple",
]
