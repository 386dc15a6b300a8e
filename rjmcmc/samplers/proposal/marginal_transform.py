"""Marginal Gaussianisation: monotone splines from a normal score u to z, to follow a long tail.

A spline is a (2, KNOTS) array: z and its slope at u = -3, -2, ..., 3. The slope is linear in between and
constant beyond. A coordinate whose slopes are 0 is left alone: z = u.
"""

import math
from statistics import NormalDist

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel

KNOTS, _FIRST = 7, -3.0
_SCORES = (-3.0, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.0)  # between which the slopes are measured
_WORTH_A_SPLINE = 2.5  # ratio of the steepest slope to the gentlest
_LARGEST_SCORE = 1e9  # that is safe to turn into an integer


@inner_kernel
def forward(spline: FloatArray, u: float) -> tuple[float, float, float]:
    """Return z and its first two derivatives by u."""
    k = min(max(int(u - _FIRST), 0), KNOTS - 1) if abs(u) < _LARGEST_SCORE else 0
    t = u - _FIRST - k
    change = spline[1, k + 1] - spline[1, k] if t > 0 and k < KNOTS - 1 else 0.0
    return spline[0, k] + t * (spline[1, k] + 0.5 * change * t), spline[1, k] + change * t, change


@inner_kernel
def inverse(splines: FloatArray, z: FloatArray, u: FloatArray) -> float:
    """Overwrite u with the inverse of `forward`, and return the log of the Jacobian dz/du."""
    total = 0.0
    for i in range(len(z)):
        u[i], spline, k = z[i], splines[i], 0
        if spline[1, 0] > 0:
            while k < KNOTS - 1 and spline[0, k + 1] <= z[i]:
                k += 1
            rise = z[i] - spline[0, k]
            change = spline[1, k + 1] - spline[1, k] if rise > 0 and k < KNOTS - 1 else 0.0
            slope = math.sqrt(spline[1, k] ** 2 + 2 * change * rise)
            u[i] = _FIRST + k + 2 * rise / (spline[1, k] + slope)
            total += math.log(slope)
    return total


@kernel
def inverse_each(splines: FloatArray, z: FloatArray, u: FloatArray, log_jacobians: FloatArray) -> None:
    for s in range(len(z)):
        log_jacobians[s] = inverse(splines, z[s], u[s])


@kernel
def forward_each(splines: FloatArray, u: FloatArray, gradients: FloatArray) -> None:
    """Turn rows of u into z, and any gradients by z into those of u's own log density."""
    for s in range(len(u)):
        for i in range(u.shape[1]):
            if splines[i, 1, 0] > 0:
                u[s, i], slope, change = forward(splines[i], u[s, i])
                if len(gradients):
                    gradients[s, i] = gradients[s, i] * slope + change / slope


def fitted_splines(points: FloatArray, weights: FloatArray) -> FloatArray:
    """Match each coordinate's quantiles to a normal's, where they are far from it."""
    splines, levels = (
        np.zeros((points.shape[1], 2, KNOTS)),
        [NormalDist().cdf(score) for score in (0, *_SCORES)],
    )
    for spline, values in zip(splines, points.T, strict=True):
        order = np.argsort(values)
        median, *quantiles = np.interp(levels, np.cumsum(weights[order]) / weights.sum(), values[order])
        slopes = np.diff(quantiles) / np.diff(_SCORES)
        # The outermost are measured on few draws, and a tail that is too light costs the most.
        slopes[0], slopes[-1] = max(slopes[:2]), max(slopes[-2:])
        if (
            slopes.min() > 0
            and max(slopes[1], slopes[-2]) > _WORTH_A_SPLINE / 2 * slopes[1:-1].min()
            and slopes.max() > _WORTH_A_SPLINE * slopes.min()
        ):
            values_at_knots = np.append(0, np.cumsum(slopes[1:] + slopes[:-1]) / 2)
            spline[:] = median + values_at_knots - values_at_knots[KNOTS // 2], slopes
    return splines
