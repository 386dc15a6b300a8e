"""A spline's evidence given its knots, with the control points summed out by banded algebra.

From each control point to the next is a step of N(0, g), in units of sigma if the response is normal. So the
posterior precision has three diagonals on each side, and the work is linear in the knots.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.splines.basis import Four, pieces
from rjmcmc.models.splines.moments import OF_WEIGHTS, pair

LEVEL_SD = 10.0  # of the first control point, on a link's scale
# g is InverseGamma(1/2, 1/2), which makes the steps Cauchy, up to a limit. Past the first, the prior would be
# lost in the rounding of the data's sums. Without the second, separated counts would have no finite curve.
MOST_G, MOST_G_OF_COUNTS = 1e13, 15.0**2
RIGHT, COLUMNS = 4, 5  # of a system's row, after the diagonal and the three entries to its right
_EXACT_FIT = 1e-10  # share of the sum of squares, under which what is left is rounding
_FOLDED = 1e100  # from which a product of pivots goes into the sum of their logs


class LeastSquares(NamedTuple):
    """Weighted least squares, with x from 0 to 1."""

    sites: FloatArray
    moments: FloatArray
    level_precision: float  # 0 for a flat prior
    df: float  # of an unknown sigma; 0 if the weights are precisions
    squares: float  # of the response, if sigma is unknown


@kernel
def log_evidence(
    data: LeastSquares, bounds: IntArray, count: int, g: float, knots: FloatArray, system: FloatArray
) -> tuple[float, float]:
    """Return it, less a constant, and the sum of squares that is left. Fill `knots`, and factorise `system`.

    Control point j has row j + 1 of the system, which needs `count` + 6 rows.
    """
    for j in range(count + 2):
        knots[j] = data.sites[bounds[j]]
    for j in range(count + 6):
        for column in range(COLUMNS):
            system[j, column] = 0.0
    system[1, 0] = data.level_precision
    for j in range(count + 1):
        _add_interval(data.moments, pair(bounds[j], bounds[j + 1]), pieces(knots, count, j), system, j)
        system[j + 1, 0] += 1 / g
        system[j + 1, 1] -= 1 / g
        system[j + 2, 0] += 1 / g
    log_determinant, explained = _factorise(system, count + 2)
    log_narrowing = -(log_determinant + (count + 1) * math.log(g)) / 2
    if data.df == 0:
        return log_narrowing + explained / 2, 0.0
    left = max(data.squares - explained, _EXACT_FIT * data.squares)
    return log_narrowing - data.df / 2 * math.log(left), left


@inner_kernel
def _dot(a: Four, b: Four) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inner_kernel
def _against_bernstein(moments: FloatArray, at: int, points: Four) -> Four:
    """Return a Bezier cubic's weighted products with each of the four Bernstein polynomials."""
    m, own = moments[at], (points[0], 3 * points[1], 3 * points[2], points[3])
    return (
        _dot(own, (m[0], m[1], m[2], m[3])),
        3 * _dot(own, (m[1], m[2], m[3], m[4])),
        3 * _dot(own, (m[2], m[3], m[4], m[5])),
        _dot(own, (m[3], m[4], m[5], m[6])),
    )


@inner_kernel
def _add_interval(
    moments: FloatArray, at: int, splines: tuple[Four, Four, Four, Four], system: FloatArray, j: int
) -> None:
    """The first B-spline has only its first Bezier point here, and the last only its last."""
    a, b, c, d = splines
    m = moments[at]
    response = m[OF_WEIGHTS], 3 * m[OF_WEIGHTS + 1], 3 * m[OF_WEIGHTS + 2], m[OF_WEIGHTS + 3]
    with_b, with_c = _against_bernstein(moments, at, b), _against_bernstein(moments, at, c)
    system[j, 0] += a[0] * a[0] * m[0]
    system[j, 1] += a[0] * with_b[0]
    system[j, 2] += a[0] * with_c[0]
    system[j, 3] += a[0] * d[3] * m[3]
    system[j, RIGHT] += a[0] * response[0]
    system[j + 1, 0] += _dot(b, with_b)
    system[j + 1, 1] += _dot(c, with_b)
    system[j + 1, 2] += d[3] * with_b[3]
    system[j + 1, RIGHT] += _dot(b, response)
    system[j + 2, 0] += _dot(c, with_c)
    system[j + 2, 1] += d[3] * with_c[3]
    system[j + 2, RIGHT] += _dot(c, response)
    system[j + 3, 0] += d[3] * d[3] * m[6]
    system[j + 3, RIGHT] += d[3] * response[3]


@inner_kernel
def _factorise(system: FloatArray, size: int) -> tuple[float, float]:
    """Eliminate downwards. Return the log determinant, and the sum of squares that is explained."""
    log_determinant, product, explained = 0.0, 1.0, 0.0
    for j in range(1, size + 1):
        pivot = system[j, 0] if system[j, 0] > 0 else math.nan  # which rejects the knots
        for i in range(1, 4):
            factor = system[j, i] / pivot
            for column in range(4 - i):
                system[j + i, column] -= factor * system[j, i + column]
            system[j + i, RIGHT] -= factor * system[j, RIGHT]
        explained += system[j, RIGHT] ** 2 / pivot
        product *= pivot
        if not 1 / _FOLDED < product < _FOLDED:
            log_determinant, product = log_determinant + math.log(product), 1.0
    return log_determinant + math.log(product), explained


@kernel
def draw_control(rng: Generator, system: FloatArray, count: int, sigma: float, control: FloatArray) -> None:
    """Draw from the posterior that a factorised system holds; with a sigma of 0, give its mean."""
    for j in range(count + 1, -1, -1):
        row = system[j + 1]
        value = row[RIGHT] + sigma * math.sqrt(row[0]) * rng.standard_normal()
        for i in range(1, min(4, count + 2 - j)):
            value -= row[i] * control[j + i]
        control[j] = value / row[0]
