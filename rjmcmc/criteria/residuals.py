"""Randomised quantile residuals (Dunn and Smyth 1996), and statistics of them.

If the model is true, the residuals under any one posterior draw are independent and standard normal
(Johnson 2007), as are those of a replicate of the data. So a statistic's distribution in replicates is
known, and a posterior predictive p-value (Gelman, Meng and Stern 1996) is the mean of the draws' own tail
areas. Nothing is simulated, and a few draws can show a very small p.

Residuals are (row, draw) arrays.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.numerics.normal import SMALLEST_TAIL, normal_cdf, normal_quantile, normal_scores

FEWEST_FOR_SKEWNESS, FEWEST_FOR_KURTOSIS = 8, 20  # rows, under which the approximations fail
_SCORES = np.linspace(-7.5, 7.5, 301)


class Statistic(NamedTuple):
    observed: FloatArray  # under each draw
    p: FloatArray  # under each draw, the probability that a replicate's is higher, with ties halved
    quantile: Callable[[float], tuple[float, float]]  # of replicates, with its Monte Carlo error


def quantile_residuals(rng: Generator, below: FloatArray, at_most: FloatArray) -> FloatArray:
    """Return the normal score of a random place within each observation's step of the distribution."""
    place = below if below is at_most else below + rng.random(below.shape) * (at_most - below)
    return normal_scores(place)


def sizes(residuals: FloatArray) -> FloatArray:
    """Return the normal scores of the residuals' absolute values, which are standard normal too."""
    return -normal_scores(2 * normal_cdf(-np.abs(residuals)))


def _tabulated(observed: FloatArray, quantiles: FloatArray) -> Statistic:
    """`quantiles` are those of a replicate's statistic, at each of `_SCORES`."""

    def quantile(probability: float) -> tuple[float, float]:
        return float(np.interp(normal_quantile(probability), _SCORES, quantiles)), 0.0

    return Statistic(observed, normal_cdf(-np.interp(observed, quantiles, _SCORES)), quantile)


def _chi_squared(df: int) -> FloatArray:
    """Wilson and Hilferty (1931)."""
    variance = 2 / (9 * df)
    return df * np.maximum(1 - variance + math.sqrt(variance) * _SCORES, 0) ** 3


def dispersion(residuals: FloatArray) -> Statistic:
    """The mean square, which should be near 1."""
    n = len(residuals)
    return _tabulated(np.mean(residuals**2, axis=0), _chi_squared(n) / n)


def highest(residuals: FloatArray) -> Statistic:
    return _tabulated(residuals.max(axis=0), _maxima(len(residuals)))


def lowest(residuals: FloatArray) -> Statistic:
    return _tabulated(residuals.min(axis=0), -_maxima(len(residuals))[::-1])


def _maxima(n: int) -> FloatArray:
    log_below = np.where(_SCORES < 0, np.log(normal_cdf(_SCORES)), np.log1p(-normal_cdf(-_SCORES)))
    return -normal_quantile(-np.expm1(log_below / n))


def standardised(residuals: FloatArray) -> FloatArray:
    """Return what the statistics below take, so that too wide a spread does not set them all off."""
    centred = residuals - residuals.mean(axis=0)
    sd = np.sqrt(np.mean(centred**2, axis=0))
    return centred / np.where(sd > 0, sd, 1.0)


def skewness(standard: FloatArray) -> Statistic:
    """D'Agostino (1970)."""
    n = len(standard)
    sd = math.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    beta = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w_squared = math.sqrt(2 * (beta - 1)) - 1
    quantiles = sd * math.sqrt(2 / (w_squared - 1)) * np.sinh(_SCORES * math.sqrt(math.log(w_squared) / 2))
    return _tabulated(np.mean(standard**2 * standard, axis=0), quantiles)


def kurtosis(standard: FloatArray) -> Statistic:
    """Anscombe and Glynn (1983). It is near 3 for normal residuals."""
    n = len(standard)
    mean, variance = 3 * (n - 1) / (n + 1), 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    skew = 6 * (n**2 - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    root = 1 - 2 / (9 * a) - _SCORES * math.sqrt(2 / (9 * a))
    quantiles = mean + math.sqrt(variance * (a - 4) / 2) * ((1 - 2 / a) / root**3 - 1)
    return _tabulated(np.mean((standard**2) ** 2, axis=0), quantiles)


def serial_correlation(standard: FloatArray) -> Statistic:
    """The correlation of each row with the next, with the moments of Moran (1948)."""
    n = len(standard)
    observed = np.sum(standard[1:] * standard[:-1], axis=0) / n
    return _tabulated(observed, -1 / n + _SCORES * (n - 2) / (n * math.sqrt(n - 1)))


def between_bins(standard: FloatArray, bins: IntArray) -> Statistic | None:
    """The share of the variance that lies between bins, with Bartlett's (1938) scaling; None if idle.

    `bins` is (row, draw), or (row, 1) for the same in every draw.
    """
    n, draws = standard.shape
    sums, rows = _by_bin(standard, bins), _by_bin(np.ones((n, draws)), bins)
    df = int(np.count_nonzero(rows, axis=1).max()) - 1
    if not 0 < df < n / 2:
        return None
    observed = np.sum(sums**2 / np.maximum(rows, 1), axis=1) / n
    return _tabulated(observed, -np.expm1(-_chi_squared(df) / (n - 2 - df / 2)))


def zeros_between_bins(
    rng: Generator, is_zero: BoolArray, chances: FloatArray, bins: IntArray
) -> Statistic | None:
    """The like of `between_bins` for a response of 0 and 1, whose rows' own residuals are mostly noise.

    It takes a quantile residual of each bin's number of zeros.
    """
    n = len(is_zero)
    counts = _by_bin(np.broadcast_to(is_zero[:, None], chances.shape).astype(float), bins)
    mean, squares = _by_bin(chances, bins), _by_bin(chances**2, bins)
    if not 1 < (df := counts.shape[1]) <= n / 2:
        return None
    totals = quantile_residuals(rng, 1 - _above(counts - 1, mean, squares), 1 - _above(counts, mean, squares))
    return _tabulated(np.sum(totals**2, axis=1) / n, _chi_squared(df) / n)


def _by_bin(values: FloatArray, bins: IntArray) -> FloatArray:
    """Return the (draw, bin) sums."""
    draws, count = values.shape[1], int(bins.max()) + 1
    cells = (bins + count * np.arange(draws)).ravel()
    return np.bincount(cells, values.ravel(), count * draws).reshape(draws, count).astype(float)


def binned(values: FloatArray, most: int | None) -> IntArray:
    """Number up to `most` bins of about equal counts, keeping ties together; with None, each value's own."""
    ordered = np.sort(values)
    edges = ordered[:-1][ordered[:-1] < ordered[1:]]
    if most is not None and len(edges) >= most:
        wanted = np.searchsorted(edges, ordered[np.arange(1, most) * len(values) // most - 1])
        edges = edges[np.unique(np.minimum(wanted, len(edges) - 1))]
    return np.searchsorted(edges, values)


def zeros(count: int, chances: FloatArray) -> Statistic:
    """The number of zeros, given each row's chance of one under each draw."""
    mean, squares = chances.sum(axis=0), np.sum(chances**2, axis=0)
    above = partial(_above, mean=mean, squares=squares)

    def quantile(probability: float) -> tuple[float, float]:
        def first_with(share_below: float) -> int:
            return bisect_left(range(len(chances)), share_below, key=lambda k: 1 - above(k).mean())

        found = first_with(probability)
        error = float(above(found).std()) / math.sqrt(len(mean))
        return found, (first_with(probability + error) - first_with(probability - error)) / 2

    return Statistic(np.full(len(mean), float(count)), (above(count) + above(count - 1)) / 2, quantile)


def _above(count: Any, mean: FloatArray, squares: FloatArray) -> FloatArray:
    """Return the probability of more than `count` events, given the sums of their chances and of the squares.

    Their number is taken as the binomial that has the same mean and variance.
    """
    from scipy.special import betainc

    share = np.clip(squares / np.maximum(mean, SMALLEST_TAIL), SMALLEST_TAIL, 1 - SMALLEST_TAIL)
    room = mean / share - count
    tail = betainc(np.maximum(count, 0) + 1, np.maximum(room, SMALLEST_TAIL), share)
    return np.where(count < 0, 1.0, np.where(room > 0, tail, 0.0))
