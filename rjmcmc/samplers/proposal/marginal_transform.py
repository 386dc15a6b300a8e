"""Monotone curves from a normal score u to a coordinate z, which let a reference follow a long tail.

A bend is a (2, KNOTS) array: z and its slope at u = -3, -2, ..., 3. The slope is linear in between and
constant beyond. A coordinate whose slopes are 0 is not bent: z = u.
"""

import math
from statistics import NormalDist

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel

KNOTS, _FIRST = 7, -3.0
_SCORES = (-3.0, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.0)  # between which the slopes are measured
_WORTH_BENDING = 2.5  # ratio of the steepest slope to the gentlest


@inner_kernel
def bent(bend: FloatArray, u: float) -> tuple[float, float, float]:
    """Return z, its slope, and the slope's own."""
    k = min(max(int(u - _FIRST), 0), KNOTS - 1) if abs(u) < 1e9 else 0
    t = u - _FIRST - k
    change = bend[1, k + 1] - bend[1, k] if t > 0 and k < KNOTS - 1 else 0.0
    return bend[0, k] + t * (bend[1, k] + 0.5 * change * t), bend[1, k] + change * t, change


@inner_kernel
def unbend(bends: FloatArray, z: FloatArray, u: FloatArray) -> float:
    """Fill in u, and return the log of the Jacobian dz/du."""
    total = 0.0
    for i in range(len(z)):
        u[i], bend, k = z[i], bends[i], 0
        if bend[1, 0] > 0:
            while k < KNOTS - 1 and bend[0, k + 1] <= z[i]:
                k += 1
            rise = z[i] - bend[0, k]
            change = bend[1, k + 1] - bend[1, k] if rise > 0 and k < KNOTS - 1 else 0.0
            slope = math.sqrt(bend[1, k] ** 2 + 2 * change * rise)
            u[i] = _FIRST + k + 2 * rise / (bend[1, k] + slope)
            total += math.log(slope)
    return total


@kernel
def unbend_each(bends: FloatArray, z: FloatArray, u: FloatArray, log_jacobians: FloatArray) -> None:
    for s in range(len(z)):
        log_jacobians[s] = unbend(bends, z[s], u[s])


@kernel
def bend_each(bends: FloatArray, u: FloatArray, gradients: FloatArray) -> None:
    """Turn rows of u into z, and any gradients by z into those of u's own log density."""
    for s in range(len(u)):
        for i in range(u.shape[1]):
            if bends[i, 1, 0] > 0:
                u[s, i], slope, change = bent(bends[i], u[s, i])
                if len(gradients):
                    gradients[s, i] = gradients[s, i] * slope + change / slope


def fitted_bends(points: FloatArray, weights: FloatArray) -> FloatArray:
    """Match each coordinate's quantiles to a normal's, where they are far from it."""
    bends, levels = (
        np.zeros((points.shape[1], 2, KNOTS)),
        [NormalDist().cdf(score) for score in (0, *_SCORES)],
    )
    for bend, values in zip(bends, points.T, strict=True):
        order = np.argsort(values)
        median, *quantiles = np.interp(levels, np.cumsum(weights[order]) / weights.sum(), values[order])
        slopes = np.diff(quantiles) / np.diff(_SCORES)
        # The outermost are measured on few draws, and a tail that is too light costs the most.
        slopes[0], slopes[-1] = max(slopes[:2]), max(slopes[-2:])
        if (
            slopes.min() > 0
            and max(slopes[1], slopes[-2]) > _WORTH_BENDING / 2 * slopes[1:-1].min()
            and slopes.max() > _WORTH_BENDING * slopes.min()
        ):
            heights = np.append(0, np.cumsum(slopes[1:] + slopes[:-1]) / 2)
            bend[:] = median + heights - heights[KNOTS // 2], slopes
    return bends
