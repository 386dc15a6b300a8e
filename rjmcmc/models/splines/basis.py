"""Natural cubic splines, given by a control point at each knot and at each end.

The control points are the coefficients of B-splines. Between two knots the curve is a Bezier cubic, whose
four points are averages of the nearest four of them (Farin 2002). Mirroring the knots at each end leaves no
curvature there, so with no knots the curve is a straight line.
"""

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel

Four = tuple[float, float, float, float]


@inner_kernel
def _inner_shares(knots: FloatArray, count: int, j: int) -> tuple[float, float]:
    """Return how far interval j's two inner Bezier points lie from control point j towards the next."""
    width = knots[j + 1] - knots[j]
    before = knots[j] - knots[j - 1] if j > 0 else width
    after = knots[j + 2] - knots[j + 1] if j < count else width
    per_span = 1 / (before + width + after)
    return before * per_span, (before + width) * per_span


@inner_kernel
def _at_knot(knots: FloatArray, count: int, j: int) -> tuple[float, float, float]:
    """Return the weights of control points j - 1, j and j + 1 in the curve's value at knot j."""
    if j == 0 or j == count + 1:
        return 0.0, 1.0, 0.0
    share = (knots[j] - knots[j - 1]) / (knots[j + 1] - knots[j - 1])
    before = (1 - share) * (1 - _inner_shares(knots, count, j - 1)[1])
    after = share * _inner_shares(knots, count, j)[0]
    return before, 1 - before - after, after


@inner_kernel
def pieces(knots: FloatArray, count: int, j: int) -> tuple[Four, Four, Four, Four]:
    """Return the Bezier points, on interval j, of the B-splines of control points j - 1 to j + 2.

    `knots` holds `count` of them between the two ends.
    """
    left, (first, second) = _at_knot(knots, count, j), _inner_shares(knots, count, j)
    right = _at_knot(knots, count, j + 1)
    return (
        (left[0], 0.0, 0.0, 0.0),
        (left[1], 1 - first, 1 - second, right[0]),
        (left[2], first, second, right[1]),
        (0.0, 0.0, 0.0, right[2]),
    )


@inner_kernel
def _bezier(knots: FloatArray, control: FloatArray, count: int, j: int) -> Four:
    a, b, c, d = pieces(knots, count, j)
    own, following = control[j], control[j + 1]
    return (
        a[0] * control[max(j - 1, 0)] + b[0] * own + c[0] * following,
        b[1] * own + c[1] * following,
        b[2] * own + c[2] * following,
        b[3] * own + c[3] * following + d[3] * control[min(j + 2, count + 1)],
    )


@kernel
def fill_curve(x: FloatArray, knots: FloatArray, control: FloatArray, count: int, out: FloatArray) -> None:
    """Evaluate the spline at values of x that are in order. Past the ends it is straight."""
    done = 0
    for j in range(count + 1):
        a, b, c, d = _bezier(knots, control, count, j)
        start, per_width = knots[j], 1 / (knots[j + 1] - knots[j])
        while j == 0 and done < len(x) and x[done] < start:
            out[done] = a + 3 * (b - a) * (x[done] - start) * per_width
            done += 1
        stop, high = done, len(x)
        while stop < high:
            middle = (stop + high) // 2
            stop, high = (middle + 1, high) if x[middle] <= knots[j + 1] else (stop, middle)
        linear, square, cube = 3 * (b - a), 3 * (a - 2 * b + c), d - a + 3 * (b - c)
        own_x, own = x[done:stop], out[done:stop]
        for i in range(len(own)):
            u = (own_x[i] - start) * per_width
            own[i] = a + u * (linear + u * (square + u * cube))
        done = stop
        while j == count and done < len(x):
            out[done] = d + 3 * (d - c) * (x[done] - knots[j + 1]) * per_width
            done += 1


@kernel
def _fill_curves(
    x: FloatArray, ranks: IntArray, knots: FloatArray, control: FloatArray, counts: IntArray, out: FloatArray
) -> None:
    """The last row of `out` is spare."""
    for draw in range(len(counts)):
        fill_curve(x, knots[draw], control[draw], counts[draw], out[-1])
        for i in range(len(x)):
            out[draw, i] = out[-1, ranks[i]]


def curves(x: FloatArray, knots: FloatArray, control: FloatArray, counts: IntArray) -> FloatArray:
    """Return the (draw, row) values of splines, whose padded knots and control points include the ends'."""
    order, out = np.argsort(x), np.empty((len(counts) + 1, len(x)))
    _fill_curves(x[order], np.argsort(order), *map(np.ascontiguousarray, (knots, control, counts)), out)
    return out[:-1]
