"""Laplace's approximation to a model's evidence (Tierney and Kadane 1986)."""

import numpy as np

from rjmcmc.models.density import Density
from rjmcmc.models.optimise.bfgs import BfgsState, maximise

_STEP = 0.01  # of a finite difference, in posterior widths


def laplace_log_evidence(density: Density) -> float:
    """Expand about the mode that BFGS reaches from the centre of the prior. It needs a gradient."""
    mode, state = np.zeros(density.dimension), BfgsState.empty(density.dimension, has_gradient=True)
    log_density = maximise(density.target, mode, density.work(), state)
    steps = np.diag(_STEP * state.widths)
    hessian = (density.gradients(mode - steps) - density.gradients(mode + steps)) / (
        2 * _STEP * state.widths[:, None]
    )
    sign, log_determinant = np.linalg.slogdet((hessian + hessian.T) / (4 * np.pi))
    return float(log_density - log_determinant / 2) if sign else -np.inf
