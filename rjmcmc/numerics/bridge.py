"""The ratio of two normalising constants by bridge sampling (Meng and Wong 1996)."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.convergence import mcse_by_batches

_BATCHES = 250
_MOST_ITERATIONS, _TOLERANCE = 200, 1e-5
_WIDEST_RANGE = 100  # of log ratios about their median; any beyond it, such as -inf, is moved to it
_LEAST_SLOPE = 0.5  # in Newton's method, so that no step overshoots far


class Bridge(NamedTuple):
    estimate: float  # of log(Z1 / Z2)
    first: FloatArray  # at the draws from p2, and then from p1: the error is that of their means' difference
    second: FloatArray
    shortfall: float  # a further error, where the two sets of draws do not overlap


def error_of(terms: FloatArray) -> float:
    return float(mcse_by_batches(terms, _BATCHES))


def _effective_size(values: FloatArray, centre: float) -> float:
    """Return a rough effective sample size. It sets only the bridge's balance."""
    values = np.clip(values, centre - _WIDEST_RANGE, centre + _WIDEST_RANGE)
    error = error_of(values)
    return float(min(values.var() / error**2, values.size)) if error > 0 else float(values.size)


def bridged(under_first: FloatArray, under_second: FloatArray) -> Bridge:
    """Each argument is log(p1 / p2), unnormalised, at (chain, draw) draws from one of the distributions."""
    usable = under_first[under_first < np.inf]
    estimate = float(np.median(usable)) if len(usable) else math.nan
    if not len(usable) or under_second.max() == -np.inf:
        return Bridge(estimate, np.zeros(under_second.shape), np.zeros(under_first.shape), math.inf)
    log_odds = math.log(
        _effective_size(under_first, estimate) / _effective_size(under_second, under_second.max())
    )
    for _ in range(_MOST_ITERATIONS):
        # Each draw's log chance of having come from the other distribution, given the estimate so far.
        chances = (
            _log_logistic(under_second - estimate + log_odds),
            _log_logistic(estimate - under_first - log_odds),
        )
        log_means = [_log_mean(logs) for logs in chances]
        first, second = (np.exp(logs - log_mean) for logs, log_mean in zip(chances, log_means, strict=True))
        slope = (
            2
            - np.mean(first * first) * math.exp(log_means[0])
            - np.mean(second * second) * math.exp(log_means[1])
        )
        change = (log_means[0] - log_means[1] - log_odds) / max(float(slope), _LEAST_SLOPE)
        estimate += change
        if abs(change) < _TOLERANCE:
            break
    # If not even one draw could pass for the other side's, the truth is anywhere in the gap between them.
    gap = max(0.0, -log_means[0] - math.log(under_second.size), -log_means[1] - math.log(under_first.size))
    return Bridge(estimate, first, second, math.hypot(change, gap))


def log_ratio(under_first: FloatArray, under_second: FloatArray, paired: bool = False) -> tuple[float, float]:
    """Return log(Z1 / Z2) and its Monte Carlo error (Frühwirth-Schnatter 2004).

    The arguments are as for `bridged`. They are independent, unless `paired`: made in the same sweeps.
    """
    estimate, first, second, shortfall = bridged(under_first, under_second)
    return estimate, math.hypot(*map(error_of, [first - second] if paired else [first, second]), shortfall)


def _log_logistic(x: FloatArray) -> FloatArray:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def _log_mean(logs: FloatArray) -> float:
    return float(logs.max() + np.log(np.mean(np.exp(logs - logs.max()))))
