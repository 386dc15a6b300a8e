"""Maximum likelihood, over the values that a model's priors allow."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.bfgs import BfgsState, maximise

_STARTS, _FRUGAL_STARTS = 3, 1


def max_log_likelihood(density: Density, z: FloatArray) -> float:
    return maximum_likelihood(density, z)[0]


def maximum_likelihood(density: Density, z: FloatArray) -> tuple[float, FloatArray]:
    """Maximise the likelihood alone from the best of some rows of z; return the maximum and its z."""
    likelihood, maxima = density.without_prior(), []
    count = _FRUGAL_STARTS if density.traits.is_frugal else _STARTS
    for start in z[np.argsort(-likelihood.at(z))[:count]]:
        state = BfgsState.empty(len(start), density.traits.has_gradient)
        maxima.append((maximise(likelihood.target, start, likelihood.work(), state), start))
    return max(maxima, key=lambda found: found[0])
