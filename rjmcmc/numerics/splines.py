"""B-spline and natural spline bases, with the columns that R's `bs` and `ns` give."""

import numpy as np

from rjmcmc.arrays import FloatArray


def b_spline_basis(x: FloatArray, knots: FloatArray, degree: int = 3, derivative: int = 0) -> FloatArray:
    """Return (row, function) values. `knots` has each boundary once; past them the end pieces go on."""
    from scipy.interpolate import BSpline

    padded = np.pad(knots, degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1), degree)(x, nu=derivative)


def natural_spline_basis(x: FloatArray, knots: FloatArray, intercept: bool) -> FloatArray:
    """Return the combinations of cubic B-splines that are straight at the boundaries and past them."""
    inside, first = np.clip(x, knots[0], knots[-1]), 0 if intercept else 1
    basis = b_spline_basis(inside, knots)
    if np.any(x != inside):
        basis += (x - inside)[:, None] * b_spline_basis(inside, knots, derivative=1)
    curvatures = b_spline_basis(knots[[0, -1]], knots, derivative=2)[:, first:]
    return basis[:, first:] @ np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
