"""The basis of the free-knot splines, by SciPy and none of the package's code."""

import numpy as np
from scipy.interpolate import BSpline


def basis(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return a column for each control point. `knots` has the ends, about which the curve is odd."""
    mirrored = np.pad(knots, 3, mode="reflect", reflect_type="odd")
    return BSpline(mirrored, np.pad(np.eye(len(knots)), [(1, 1), (0, 0)], "reflect", reflect_type="odd"), 3)(
        x
    )
