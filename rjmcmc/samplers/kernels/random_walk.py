"""Random-walk Metropolis (Metropolis et al. 1953)."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel


@inner_kernel
def propose_random_walk(rng: Generator, white: FloatArray, step: float) -> None:
    """Add a normal step (Metropolis et al. 1953). Overwrites `white`; the proposal is symmetric.

    The size is log-normal about `step`, for a posterior whose width changes from place to place.
    """
    size = step * math.exp(rng.standard_normal())
    for i in range(len(white)):
        white[i] += size * rng.standard_normal()
