"""The coal change points, for BayesBay and Eryn.

The peers put a uniform prior on the count, so the rest of the prior is added to their compiled likelihood.
They hold each rate as a uniform u, with rate = -log(u) / 200, so that births from their priors are right.
"""

import math

import numpy as np
from numba import njit

from benchmarks.peers import jumps
from testbed.answers import example

DAY, DAYS, MOST = example("coal")["day"], 40907.0, 30
POSITION_STEP, RATE_STEP, WALKERS = 800.0, 0.04, 256


@njit
def log_likelihood(first, positions, rates):
    k, order = len(positions), np.argsort(positions)
    total = k * math.log(3.0) + math.lgamma(2 * k + 2) - 2 * math.lgamma(k + 1)
    start, before = 0.0, 0
    for j in range(k + 1):
        end = positions[order[j]] if j < k else DAYS
        rate, events = -math.log(rates[order[j - 1]] if j else first[0]) / 200, np.searchsorted(DAY, end)
        total += (events - before) * math.log(rate) - rate * (end - start) + math.log((end - start) / DAYS)
        start, before = end, events
    return total


@njit
def of_walkers(fixed, leaves, owners):
    out, edges = np.empty(len(fixed)), np.searchsorted(owners, np.arange(len(fixed) + 1))
    for walker in range(len(fixed)):
        own = leaves[edges[walker] : edges[walker + 1]]
        out[walker] = log_likelihood(fixed[walker], own[:, 0], own[:, 1])
    return out


def bayesbay(seconds: float) -> dict:
    from bayesbay.prior import UniformPrior

    # BayesBay needs one change point at least; none has a probability under 1e-14.
    step = [UniformPrior("position", 0, DAYS, POSITION_STEP), UniformPrior("rate", 0, 1, RATE_STEP)]
    return jumps.run_bayesbay([UniformPrior("first", 0, 1, RATE_STEP)], step, MOST, log_likelihood, seconds)


def eryn(seconds: float) -> dict:
    from eryn.prior import uniform_dist

    priors = {"fixed": [uniform_dist(0, 1)], "varying": [uniform_dist(0, DAYS), uniform_dist(0, 1)]}
    steps = {"fixed": [RATE_STEP], "varying": [POSITION_STEP, RATE_STEP]}
    return jumps.run_eryn(priors, steps, MOST, of_walkers, seconds, WALKERS, warm_up=1500)
