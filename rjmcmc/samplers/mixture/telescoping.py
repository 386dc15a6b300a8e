"""The telescoping sampler's step on the number of components, which suits components of any family."""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.numerics.random import draw_category


def log_size_and_filled(log_prior: FloatArray, n: int) -> FloatArray:
    """Return, at (f, k - 1), the log prior of k and of a partition of n rows into f clusters.

    With uniform weights summed out, that is p(k) k! / (k - f)! (k - 1)! / (n + k - 1)!, times the factorials
    of the clusters' sizes, which are left out (Frühwirth-Schnatter, Malsiner-Walli and Grün 2021).
    """
    most = len(log_prior)
    log_factorial = np.array([math.lgamma(j + 1) for j in range(most + 1)])
    k, filled = np.arange(1, most + 1), np.arange(most + 1)[:, None]
    common = log_prior + log_factorial[k] + log_factorial[k - 1] - [math.lgamma(n + size) for size in k]
    return np.where(k >= filled, common - log_factorial[np.abs(k - filled)], -np.inf)


def size_given_filled(log_prior: FloatArray, n: int) -> FloatArray:
    """Return, in row f, the cumulative weights of k - 1 when f components hold all n observations."""
    logs = log_size_and_filled(log_prior, n)
    peak = logs.max(axis=1, keepdims=True)
    return np.cumsum(np.exp(logs - np.where(peak > -np.inf, peak, 0.0)), axis=1)


@inner_kernel
def draw_component_count(rng: Generator, sizes: FloatArray, filled: int) -> int:
    """Return a draw of k, given how many components are filled. It overwrites nothing.

    This is the telescoping sampler (Frühwirth-Schnatter, Malsiner-Walli and Grün 2021): the limit of many of
    Richardson and Green's (1997) births and deaths of empty components.
    """
    return 1 + draw_category(rng, sizes[filled])
