"""The rows, pooled at each value of x, and the sites where knots may lie."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray


class Pooled(NamedTuple):
    x: FloatArray  # in order, from 0 to 1
    size: FloatArray  # the rows, or the trials
    total: FloatArray  # of the response, which is standardised if it is normal
    squares: float  # of that response
    level: float  # that the spline is measured from, on the link's scale


def sites_of(x: FloatArray, intervals: int) -> FloatArray:
    """Return quantiles of distinct values in order. Several in one gap let the curve jump there."""
    return np.unique(np.interp(np.linspace(0, len(x) - 1, intervals + 1), np.arange(len(x)), x))
