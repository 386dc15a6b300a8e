"""The normal surrogate for a likelihood of counts: a weight and a weighted response at each x."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.splines.pooled import Pooled

_PRIOR_ROWS = 2.0  # that a first guess borrows from the neighbours
_HALF_COUNT = 0.5  # so that a run of zeros has a log
_MARGIN = 1.0  # on the log scale, by which a wild curve may pass the largest count


class Surrogate(NamedTuple):
    weights: FloatArray
    weighted: FloatArray

    def blended(self, other: "Surrogate", share: float) -> "Surrogate":
        return Surrogate(*(own + share * (theirs - own) for own, theirs in zip(self, other, strict=True)))


def first_guess(data: Pooled, is_binomial: bool) -> Surrogate:
    """Expand about each x's own mean, shrunk towards that of its neighbours."""
    window = np.ones(int(np.sqrt(len(data.x))))
    near = (np.convolve(data.total, window, "same") + _HALF_COUNT) / (
        np.convolve(data.size, window, "same") + 1
    )
    mean = (data.total + _PRIOR_ROWS * near) / (data.size + _PRIOR_ROWS)
    linear = np.log(mean / (1 - mean) if is_binomial else mean)
    return linearised(data, is_binomial, linear[None] - data.level)


def linearised(data: Pooled, is_binomial: bool, curves: FloatArray) -> Surrogate:
    """Match the log-likelihood's mean slope and curvature over some (draw, x) curves.

    Where they vary widely, as in a run of zeros, the likelihood is flat on one side. A chain would stick in
    any tail that the surrogate lacks, so there the curvature is lessened.
    """
    if is_binomial:
        mean = (1 + np.tanh((data.level + curves) / 2)) / 2
        variance = mean * (1 - mean)
    else:
        mean = variance = np.exp(
            np.minimum(data.level + curves, np.log(data.total.max() + _HALF_COUNT) + _MARGIN)
        )
    weights = data.size * variance.mean(axis=0) / (1 + curves.var(axis=0))
    return Surrogate(weights, weights * curves.mean(axis=0) + data.total - data.size * mean.mean(axis=0))
