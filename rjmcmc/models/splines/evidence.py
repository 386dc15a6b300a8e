"""A spline's evidence given its knots, with the control points summed out by banded algebra.

From each control point to the next is a step of N(0, g), in units of sigma if the response is normal. So the
posterior precision has three diagonals on each side, and the work is linear in the knots.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.splines.basis import Four, first_join, next_join, pieces
from rjmcmc.models.splines.moments import OF_WEIGHTS, pair

LEVEL_SD = 10.0  # of the first control point, on a link's scale
# g is InverseGamma(1/2, 1/2), which makes the steps Cauchy, up to a limit. Past the first, the prior would be
# lost in the rounding of the data's sums. Without the second, separated counts would have no finite curve.
MOST_G, MOST_G_OF_COUNTS = 1e13, 15.0**2
RIGHT, COLUMNS = 4, 5  # of a system's row, after the diagonal and the three entries to its right
Row = tuple[float, float, float, float, float]
_EMPTY = (0.0, 0.0, 0.0, 0.0, 0.0)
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

    Control point j has row j + 1 of the system, which needs `count` + 3 rows.
    """
    for j in range(count + 2):
        knots[j] = data.sites[bounds[j]]
    # A row of the system is whole once the last interval that it touches is in, and is then eliminated.
    # The three that are still open stay out of memory. The first stands for no control point.
    first: Row = (1.0, 0.0, 0.0, 0.0, 0.0)
    second, third = (data.level_precision, 0.0, 0.0, 0.0, 0.0), _EMPTY
    join, log_determinant, product, explained = first_join(knots, count), 0.0, 1.0, 0.0
    for j in range(count + 3):
        fourth = _EMPTY
        if j <= count:
            last, join = join, next_join(knots, count, j, join)
            own = _interval(data.moments[pair(bounds[j], bounds[j + 1])], pieces(last, join), 1 / g)
            first, second, third, fourth = (
                _sum(first, own[0]),
                _sum(second, own[1]),
                _sum(third, own[2]),
                own[3],
            )
        system[j, 0], system[j, 1], system[j, 2], system[j, 3], system[j, RIGHT] = first
        pivot = first[0] if first[0] > 0 else math.nan  # which rejects the knots
        explained += first[RIGHT] ** 2 / pivot
        product *= pivot
        if not 1 / _FOLDED < product < _FOLDED:
            log_determinant, product = log_determinant + math.log(product), 1.0
        first, second, third = _eliminated(first, second, third, fourth)
    log_determinant += math.log(product)
    log_narrowing = -(log_determinant + (count + 1) * math.log(g)) / 2
    if data.df == 0:
        return log_narrowing + explained / 2, 0.0
    left = max(data.squares - explained, _EXACT_FIT * data.squares)
    return log_narrowing - data.df / 2 * math.log(left), left


@inner_kernel
def _dot(a: Four, b: Four) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inner_kernel
def _against_bernstein(m: FloatArray, points: Four) -> Four:
    """Return a Bezier cubic's weighted products with each of the four Bernstein polynomials."""
    own = points[0], 3 * points[1], 3 * points[2], points[3]
    return (
        _dot(own, (m[0], m[1], m[2], m[3])),
        3 * _dot(own, (m[1], m[2], m[3], m[4])),
        3 * _dot(own, (m[2], m[3], m[4], m[5])),
        _dot(own, (m[3], m[4], m[5], m[6])),
    )


@inner_kernel
def _interval(
    m: FloatArray, splines: tuple[Four, Four, Four, Four], of_step: float
) -> tuple[Row, Row, Row, Row]:
    """Return what an interval's moments and the precision of its step add to four rows.

    The first B-spline has only its first Bezier point here, and the last only its last.
    """
    a, b, c, d = splines[0][0], splines[1], splines[2], splines[3][3]
    response = m[OF_WEIGHTS], 3 * m[OF_WEIGHTS + 1], 3 * m[OF_WEIGHTS + 2], m[OF_WEIGHTS + 3]
    with_b, with_c = _against_bernstein(m, b), _against_bernstein(m, c)
    return (
        (a * a * m[0], a * with_b[0], a * with_c[0], a * d * m[3], a * response[0]),
        (_dot(b, with_b) + of_step, _dot(c, with_b) - of_step, d * with_b[3], 0.0, _dot(b, response)),
        (_dot(c, with_c) + of_step, d * with_c[3], 0.0, 0.0, _dot(c, response)),
        (d * d * m[6], 0.0, 0.0, 0.0, d * response[3]),
    )


@inner_kernel
def _sum(a: Row, b: Row) -> Row:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[RIGHT] + b[RIGHT]


@inner_kernel
def _eliminated(top: Row, a: Row, b: Row, c: Row) -> tuple[Row, Row, Row]:
    """Take multiples of a row from the three below it. Each row starts at its own diagonal."""
    of_a, of_b, of_c = top[1] / top[0], top[2] / top[0], top[3] / top[0]
    return (
        (a[0] - of_a * top[1], a[1] - of_a * top[2], a[2] - of_a * top[3], 0.0, a[RIGHT] - of_a * top[RIGHT]),
        (b[0] - of_b * top[2], b[1] - of_b * top[3], 0.0, 0.0, b[RIGHT] - of_b * top[RIGHT]),
        (c[0] - of_c * top[3], 0.0, 0.0, 0.0, c[RIGHT] - of_c * top[RIGHT]),
    )


@kernel
def draw_control(rng: Generator, system: FloatArray, count: int, sigma: float, control: FloatArray) -> None:
    """Draw from the posterior that a factorised system holds; with a sigma of 0, give its mean."""
    for j in range(count + 1, -1, -1):
        row = system[j + 1]
        value = row[RIGHT] + sigma * math.sqrt(row[0]) * rng.standard_normal()
        for i in range(1, min(4, count + 2 - j)):
            value -= row[i] * control[j + i]
        control[j] = value / row[0]
