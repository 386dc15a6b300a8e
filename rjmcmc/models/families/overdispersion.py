"""The variance that counts or successes have beyond a Poisson's or a binomial's."""

from collections.abc import Callable

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.orthogonal import MOST_FITTED_WHOLE, orthonormal

LARGEST_LINEAR = 100.0  # so that squares of means stay finite
_ITERATIONS = 15
_LONGEST_STEP = 3.0  # of the linear predictor in an iteration


def overdispersion(
    y: FloatArray,
    linear: FloatArray,
    terms: FloatArray,
    moments: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
) -> float:
    """Estimate the extra variance of the linear predictor about the fit of some columns (Breslow 1984).

    Iteratively reweighted least squares, from `linear`, alternates with a weighted moment estimate.
    `moments` gives the mean and variance under the canonical link.
    """
    matrix = np.ones((len(y), 1))
    if terms.shape[1] <= min(len(y) / 2, MOST_FITTED_WHOLE):  # more would fit the noise, or take too long
        matrix = np.column_stack([matrix, terms])
    basis, variance = orthonormal(matrix)[0], 0.0
    spare = max(len(y) - basis.shape[1], 1) / len(y)
    for _ in range(_ITERATIONS):
        mean, information = moments(np.clip(linear, -LARGEST_LINEAR, LARGEST_LINEAR))
        damping = 1 / (1 + information * variance)
        excess, total = damping**2 @ ((y - mean) ** 2 / spare - information), damping**2 @ information**2
        variance = max(float(excess / total), 0.0) if total else 0.0
        damping = 1 / (1 + information * variance)
        step = (
            basis
            @ np.linalg.lstsq((basis.T * damping * information) @ basis, (damping * (y - mean)) @ basis)[0]
        )
        linear = linear + step / max(1.0, np.abs(step).max() / _LONGEST_STEP)
    return variance
