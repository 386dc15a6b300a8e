"""The evidence by bridge sampling between a posterior and its reference."""

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.bridge import effective_size, log_ratio
from rjmcmc.samplers.automatic.tuned import Tuned

_BLOCK = 2000


def bridge(rng: Generator, tuned: Tuned, log_weights: FloatArray) -> tuple[float, float]:
    """Return the log evidence and its Monte Carlo error.

    `log_weights` is log(posterior / reference), unnormalised, at (chain, draw) posterior draws. The
    reference was fixed before they were made, so none need be set aside.
    """
    # Draws from the reference are cheap beside sweeps that follow long trajectories, so those get more.
    per_sweep = min(tuned.evaluations / 4, 2) if tuned.density.traits.has_gradient else 1 / 4
    count = int(max(effective_size(log_weights), per_sweep * log_weights.size, 500))
    blocks = (tuned.reference.draw(rng, min(_BLOCK, count - done)) for done in range(0, count, _BLOCK))
    proposed = np.concatenate([tuned.density.at(z) - tuned.reference.log_density(z) for z in blocks])
    return log_ratio(log_weights, proposed[None])
