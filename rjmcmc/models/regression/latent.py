"""A censored response as one normal distribution would explain it, which gives default priors their units."""

from typing import NamedTuple

import numpy as np
import scipy

from rjmcmc.arrays import FloatArray

_ITERATIONS, _SETTLED = 500, 1e-3  # of EM; its last change, in sds
_WIDEST = 10.0  # times the recorded values' sd, where they say little of the response's
_NARROW = 1e-3  # an interval's width in sds, below which it counts as a point


class Latent(NamedTuple):
    expected: FloatArray  # of each row, given its interval
    widening: float  # the distribution's sd over that of those
    informed: float  # the share of the information about its mean that censoring leaves


def latent_normal(y: FloatArray, other_ends: FloatArray) -> Latent:
    """Fit by EM (Dempster, Laird and Rubin 1977)."""
    intervals, rows, counts = np.unique(
        np.sort([y, other_ends], axis=0), axis=1, return_inverse=True, return_counts=True
    )
    recorded = np.where(np.isinf(other_ends), y, (y + other_ends) / 2)
    mean, sd = recorded.mean(), recorded.std() or 1.0
    widest, shares = _WIDEST * sd, counts / len(y)
    for _ in range(_ITERATIONS):
        shifts, variances = _truncated_moments(*((intervals - mean) / sd))
        expected, step = mean + sd * shifts, shares @ shifts
        factor = np.minimum(np.sqrt(shares @ (variances + (shifts - step) ** 2)), widest / sd)
        mean, sd = mean + sd * step, sd * factor
        if abs(step) + abs(factor - 1) < _SETTLED * (1 - shares @ variances):
            break
    expected = expected[rows.ravel()]
    return Latent(
        expected, float(sd / (expected.std() or sd)), max(float(1 - shares @ variances), 1 / len(y))
    )


@np.errstate(all="ignore")
def _truncated_moments(lower: FloatArray, upper: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean and variance of a standard normal variable between each pair of limits."""
    signs = np.where(lower > 0, -1.0, 1.0)  # a lower tail keeps its digits
    a, b = np.sort([signs * lower, signs * upper], axis=0)
    log_mass = scipy.special.log_ndtr(b) + np.log1p(
        -np.exp(scipy.special.log_ndtr(a) - scipy.special.log_ndtr(b))
    )
    at_a, at_b = (np.exp(-0.5 * x**2 - log_mass) / np.sqrt(2 * np.pi) for x in (a, b))
    mean = at_a - at_b
    variance = 1 + np.nan_to_num(a * at_a) - np.nan_to_num(b * at_b) - mean**2
    is_point = b - a < _NARROW
    return np.where(is_point, (lower + upper) / 2, signs * mean), np.where(is_point, 0.0, variance.clip(0, 1))
