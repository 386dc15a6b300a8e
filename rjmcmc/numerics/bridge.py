"""The ratio of two normalising constants by bridge sampling (Meng and Wong 1996)."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.convergence import mcse_by_batches

_BATCHES = 250
_MOST_ITERATIONS, _TOLERANCE = 200, 1e-5
_WIDEST_RANGE = 100  # of log ratios; any lower one, such as -inf, is raised to it


def _effective_size(values: FloatArray) -> float:
    """Return a rough effective sample size. It sets only the bridge's balance."""
    values = np.maximum(values, values.max() - _WIDEST_RANGE)
    error = mcse_by_batches(values, _BATCHES)
    return float(min(values.var() / error**2, values.size)) if error > 0 else float(values.size)


def log_ratio(under_first: FloatArray, under_second: FloatArray, paired: bool = False) -> tuple[float, float]:
    """Return log(Z1 / Z2) and its Monte Carlo error (Frühwirth-Schnatter 2004).

    Each argument is log(p1 / p2), unnormalised, at (chain, draw) draws from one of the distributions. They
    are independent of each other, unless `paired`: made side by side, in the same sweeps.
    """
    estimate = float(np.median(under_first))
    if under_second.max() == -np.inf:
        return estimate, math.inf
    log_odds = math.log(_effective_size(under_first) / _effective_size(under_second))
    for _ in range(_MOST_ITERATIONS):
        # Each draw's log chance of having come from the other distribution, given the estimate so far.
        from_first = _log_logistic(under_second - estimate + log_odds)
        from_second = _log_logistic(estimate - under_first - log_odds)
        change = _log_mean(from_first) - _log_mean(from_second) - log_odds
        estimate += change
        if abs(change) < _TOLERANCE:
            break
    first, second = (np.exp(logs - _log_mean(logs)) for logs in (from_first, from_second))
    errors = [mcse_by_batches(terms, _BATCHES) for terms in ([first - second] if paired else [first, second])]
    return estimate, math.hypot(*errors, change)


def _log_logistic(x: FloatArray) -> FloatArray:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def _log_mean(logs: FloatArray) -> float:
    return float(logs.max() + np.log(np.mean(np.exp(logs - logs.max()))))
