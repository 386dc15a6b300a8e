"""Natural cubic splines, given by a control point at each knot and at each end.

The control points are the coefficients of B-splines. Between two knots the curve is a Bezier cubic, whose
four points are averages of the nearest four of them (Farin 2002). Mirroring the knots at each end leaves no
curvature there, so with no knots the curve is a straight line.
"""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel

Four = tuple[float, float, float, float]


class Join(NamedTuple):
    """Where an interval begins."""

    weights: tuple[float, float, float]  # of the three nearest control points in the curve's value there
    first: float  # how far the interval's inner Bezier points lie from that control point towards the next
    second: float


@inner_kernel
def first_join(knots: FloatArray, count: int) -> Join:
    """`knots` holds `count` of them between the two ends."""
    width = knots[1] - knots[0]
    share = width / (2 * width + (knots[2] - knots[1] if count else width))
    return Join((0.0, 1.0, 0.0), share, 2 * share)


@inner_kernel
def next_join(knots: FloatArray, count: int, j: int, last: Join) -> Join:
    """Return the end of interval j, given its beginning."""
    if j == count:
        return Join((0.0, 1.0, 0.0), 0.0, 0.0)
    before, width = knots[j + 1] - knots[j], knots[j + 2] - knots[j + 1]
    after = knots[j + 3] - knots[j + 2] if j + 1 < count else width
    per_span, share = 1 / (before + width + after), before / (before + width)
    left, right = (1 - share) * (1 - last.second), share * before * per_span
    return Join((left, 1 - left - right, right), before * per_span, (before + width) * per_span)


@inner_kernel
def pieces(start: Join, end: Join) -> tuple[Four, Four, Four, Four]:
    """Return the Bezier points, on interval j, of the B-splines of control points j - 1 to j + 2."""
    return (
        (start.weights[0], 0.0, 0.0, 0.0),
        (start.weights[1], 1 - start.first, 1 - start.second, end.weights[0]),
        (start.weights[2], start.first, start.second, end.weights[1]),
        (0.0, 0.0, 0.0, end.weights[2]),
    )


@inner_kernel
def _bezier(splines: tuple[Four, Four, Four, Four], control: FloatArray, count: int, j: int) -> Four:
    (a, b, c, d), own, following = splines, control[j], control[j + 1]
    return (
        a[0] * control[max(j - 1, 0)] + b[0] * own + c[0] * following,
        b[1] * own + c[1] * following,
        b[2] * own + c[2] * following,
        b[3] * own + c[3] * following + d[3] * control[min(j + 2, count + 1)],
    )


@kernel
def fill_curve(x: FloatArray, knots: FloatArray, control: FloatArray, count: int, out: FloatArray) -> None:
    """Evaluate the spline at values of x that are in order. Past the ends it is straight."""
    done, join = 0, first_join(knots, count)
    for j in range(count + 1):
        last, join = join, next_join(knots, count, j, join)
        a, b, c, d = _bezier(pieces(last, join), control, count, j)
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
