"""Gradients by forward differences, for users' functions, which give none.

Leapfrog steps are reversible and keep volume under any force that depends on the position alone. So an
inexact gradient lowers the acceptance rate, and biases nothing.
"""

import math

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.target import Target, Workspace, log_density

_STEP = 1e-4  # in widths


@kernel
def difference_gradient(
    target: Target, z: FloatArray, inverse_factor: FloatArray, gradient: FloatArray, work: Workspace
) -> float:
    """Overwrite `gradient`, and return the log density. A proposal's inverse factor gives the widths."""
    log_p = log_density(target, z, z[:0], work)
    for j in range(len(z)):
        gradient[j] = 0.0
        if log_p > -math.inf:
            precision = 0.0
            for i in range(j, len(z)):
                precision += inverse_factor[i, j] ** 2
            middle, step = z[j], _STEP / math.sqrt(precision)
            z[j] = middle + step
            moved = log_density(target, z, z[:0], work)
            z[j] = middle
            if moved > -math.inf:
                gradient[j] = (moved - log_p) / step
    return log_p


@kernel
def difference_gradients(
    target: Target, points: FloatArray, inverse_factor: FloatArray, gradients: FloatArray, work: Workspace
) -> None:
    for s in range(len(points)):
        difference_gradient(target, points[s], inverse_factor, gradients[s], work)
