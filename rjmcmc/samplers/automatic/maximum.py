"""Maximum likelihood, over the values that a model's priors allow."""

from dataclasses import replace

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.samplers.automatic.climbing import Climb, ascend
from rjmcmc.samplers.automatic.density import Density

_STARTS = 3


def max_log_likelihood(density: Density, z: FloatArray) -> float:
    """Climb the likelihood alone from the best of some rows of z, such as posterior draws."""
    elements = density.target.elements.copy()
    elements["ignored"] = True
    likelihood = replace(density, target=density.target._replace(elements=elements))
    heights = []
    for start in z[np.argsort(-likelihood.at(z))[:_STARTS]]:
        climb = Climb.empty(len(start), density.traits.has_gradient)
        heights.append(ascend(likelihood.target, start, likelihood.work(), climb))
    return max(heights)
