"""Sampling errors of sums over observations (Vehtari, Gelman and Gabry 2017, section 5)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.arrays import FloatArray
from rjmcmc.criteria.inputs import by_model


def standard_error(pointwise: FloatArray) -> float:
    """Return the standard error of the sum, ``sqrt(n var)``; NaN for a single observation."""
    if len(pointwise) < 2:
        return math.nan
    with np.errstate(over="ignore", invalid="ignore"):  # stand-ins for log(0), like -1e300, have no square
        return math.sqrt(len(pointwise) * pointwise.var(ddof=1))


def elpd_difference(a_pointwise: ArrayLike, b_pointwise: ArrayLike) -> tuple[float, float]:
    """Return the elpd of `a` minus that of `b`, and the standard error of that difference.

    The values are paired, so both models must have scored the same observations in the same order.
    """
    a, b = by_model([a_pointwise, b_pointwise])
    return float((a - b).sum()), standard_error(a - b)
