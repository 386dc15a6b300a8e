"""Maximum likelihood, over the values that a model's priors allow."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.bfgs import BfgsState, maximise

_STARTS = 3


def max_log_likelihood(density: Density, z: FloatArray) -> float:
    """Maximise the likelihood alone from the best of some rows of z, such as posterior draws."""
    likelihood, maxima = density.without_prior(), []
    for start in z[np.argsort(-likelihood.at(z))[:_STARTS]]:
        state = BfgsState.empty(len(start), density.traits.has_gradient)
        maxima.append(maximise(likelihood.target, start, likelihood.work(), state))
    return max(maxima)
