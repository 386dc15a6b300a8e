"""The standard normal distribution of arrays. To import SciPy's would add a seventh to a small fit."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel

SMALLEST_TAIL = 1e-15  # that a probability near 1 can show
_ROOT_HALF, _ROOT_TWO_PI = math.sqrt(0.5), math.sqrt(2 * math.pi)


def normal_cdf(z: ArrayLike) -> FloatArray:
    return _applied(_cdf, z)


def normal_quantile(probability: ArrayLike) -> FloatArray:
    """Invert `normal_cdf` to within 1e-8, for probabilities strictly between 0 and 1."""
    return _applied(_quantile, probability)


def normal_scores(probability: FloatArray) -> FloatArray:
    """Return quantiles that stay finite, within 7.9 of 0."""
    return normal_quantile(np.clip(probability, SMALLEST_TAIL, 1 - SMALLEST_TAIL))


def _applied(function: Any, values: ArrayLike) -> FloatArray:
    result = np.array(values, dtype=float)
    function(result.ravel(order="K"))
    return result


@kernel
def _cdf(values: FloatArray) -> None:
    for i in range(len(values)):
        values[i] = 0.5 * math.erfc(-_ROOT_HALF * values[i])


@kernel
def _quantile(values: FloatArray) -> None:
    for i in range(len(values)):
        tail = min(values[i], 1 - values[i])
        # Abramowitz and Stegun's 26.2.23, then a step of Halley's method.
        t = math.sqrt(-2 * math.log(tail))
        z = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (
            1 + t * (1.432788 + t * (0.189269 + t * 0.001308))
        )
        step = (0.5 * math.erfc(_ROOT_HALF * z) - tail) * _ROOT_TWO_PI * math.exp(0.5 * z * z)
        z += step / (1 - 0.5 * z * step)
        values[i] = z if values[i] > 0.5 else -z
