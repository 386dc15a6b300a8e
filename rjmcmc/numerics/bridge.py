"""The ratio of two normalising constants by bridge sampling (Meng and Wong 1996)."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.convergence import mcse_mean


def effective_size(values: FloatArray) -> float:
    """Return a rough effective sample size. It sets only the bridge's balance and the number of draws."""
    values = np.maximum(values, values.max() - 100)
    error = mcse_mean(values)
    return float(min(values.var() / error**2, values.size)) if error > 0 else float(values.size)


def log_ratio(under_first: FloatArray, under_second: FloatArray) -> tuple[float, float]:
    """Return log(Z1 / Z2) and its Monte Carlo error (Frühwirth-Schnatter 2004).

    Each argument is log(p1 / p2), unnormalised, at (chain, draw) draws from one of the distributions.
    """
    estimate = float(np.median(under_first))
    if under_second.max() == -np.inf:
        return estimate, math.inf
    log_odds = math.log(effective_size(under_first) / effective_size(under_second))
    for _ in range(200):
        # Each draw's log chance of having come from the other distribution, given the estimate so far.
        from_first = -np.logaddexp(0, estimate - under_second - log_odds)
        from_second = -np.logaddexp(0, under_first - estimate + log_odds)
        change = _log_mean(from_first) - _log_mean(from_second) - log_odds
        estimate += change
        if abs(change) < 1e-6:
            break
    errors = (mcse_mean(np.exp(logs - _log_mean(logs))) for logs in (from_first, from_second))
    return estimate, math.hypot(*errors, change)


def _log_mean(logs: FloatArray) -> float:
    return float(logs.max() + np.log(np.mean(np.exp(logs - logs.max()))))
