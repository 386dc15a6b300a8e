"""Pareto smoothing of the largest importance ratios (Vehtari, Simpson, Gelman, Yao and Gabry 2024)."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.vector import exp, log, log1p

MIN_TAIL = 5
_PRIOR_DRAWS = 10
_PRIOR_SHAPE = 0.5
_LEAST_GRID = 30  # points
_NEGLIGIBLE = 50  # a log-likelihood this far below the best is lost in rounding
_SAFE_LOW, _SAFE_HIGH, _NEAR_ONE = 1e-300, 1e300, 1e-2  # for taking one log of a product
_SERIES_BELOW = 1e-3  # where (exp(y) - 1) / y loses digits
_HIGHEST_RELIABLE_K = 0.7  # however many draws there are


def tail_length(draws: int, r_eff: FloatArray) -> IntArray:
    """Return how many of the largest ratios are smoothed."""
    return np.ceil(np.minimum(draws / 5, 3 * np.sqrt(draws / r_eff))).astype(np.int64)


def k_threshold(draws: int) -> float:
    """Return the largest Pareto k at which this many draws give a reliable estimate."""
    return min(1 - 1 / math.log10(draws), _HIGHEST_RELIABLE_K)


@kernel
def fit_pareto(excess: FloatArray) -> tuple[float, float]:
    """Return the shape k and scale of a generalised Pareto law, by the method of Zhang and Stephens (2009).

    `excess` holds the ratios less their threshold, largest first. k is infinite if they cannot be fitted.
    """
    length = len(excess)
    largest, quartile = excess[0], excess[length - int(length / 4 + 0.5)]
    if quartile <= 0 or largest == excess[length - 1]:
        return math.inf, math.nan
    # The posterior mean of theta = -k / scale, over a grid of its prior's quantiles.
    grid = _LEAST_GRID + int(math.sqrt(length))
    best, total, moment = -math.inf, 0.0, 0.0
    for j in range(grid):
        theta = 1 / largest + (1 - math.sqrt(grid / (j + 0.5))) / (3 * quartile)
        shape = _profile_shape(excess, theta)
        log_likelihood = length * (math.log(-theta / shape) - shape - 1)
        if log_likelihood > best:
            shrink = math.exp(best - log_likelihood)
            best, total, moment = log_likelihood, total * shrink + 1, moment * shrink + theta
        elif log_likelihood > best - _NEGLIGIBLE:
            weight = math.exp(log_likelihood - best)
            total, moment = total + weight, moment + weight * theta
    theta = moment / total
    shape = _profile_shape(excess, theta)
    scale = -shape / theta
    if not 0 < scale < math.inf:
        return math.inf, math.nan
    return (length * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (length + _PRIOR_DRAWS), scale


@kernel
def _profile_shape(excess: FloatArray, theta: float) -> float:
    """Return the likeliest k given theta: the mean of log(1 - theta x)."""
    product = 1.0
    for z in range(len(excess)):
        product *= 1 - theta * excess[z]
    # One logarithm serves for all, unless the product has left the range of floats or is too near 1.
    if _SAFE_LOW < product < _SAFE_HIGH and abs(product - 1) > _NEAR_ONE:
        return math.log(product) / len(excess)
    total = 0.0
    for z in range(len(excess)):
        total += log1p(-theta * excess[z])
    return total / len(excess)


@kernel
def smooth(threshold: float, k: float, scale: float, smoothed: FloatArray) -> None:
    """Fill `smoothed` with the fitted quantiles, largest first, capped at 1, the largest raw ratio."""
    length = len(smoothed)
    for z in range(length):
        depth = -log((z + 0.5) / length)
        y = k * depth
        growth = (exp(y) - 1) / y if abs(y) > _SERIES_BELOW else 1 + y * (1 / 2 + y * (1 / 6 + y / 24))
        quantile = threshold + scale * (depth * growth)
        smoothed[z] = quantile if quantile < 1 else 1.0
