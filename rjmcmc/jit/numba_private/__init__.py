"""All of the package's uses of Numba's private classes: how kernels are linked, cached and called.

Each has a measured gain, given in docs/performance.md. pyproject.toml caps Numba at the tested version.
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
