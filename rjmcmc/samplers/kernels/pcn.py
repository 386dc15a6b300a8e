"""The preconditioned Crank-Nicolson proposal, pCN (Cotter et al. 2013)."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.numerics.linear import dot


@inner_kernel
def propose_pcn(rng: Generator, white: FloatArray, nu: float, angle: float) -> float:
    """Make a pCN proposal (Cotter et al. 2013), reversible for a Student-t with `nu` degrees of freedom.

    Overwrites `white`; returns log q(x | x') - log q(x' | x).
    """
    before = dot(white, white)
    scale = math.sqrt(0.5 * (nu + before) / rng.standard_gamma(0.5 * (nu + len(white))))
    keep, noise = math.cos(angle), scale * math.sin(angle)
    for i in range(len(white)):
        white[i] = keep * white[i] + noise * rng.standard_normal()
    return 0.5 * (nu + len(white)) * math.log((nu + dot(white, white)) / (nu + before))
