"""Effective draws of the number of coal change points per second, against the faster of BayesBay and Eryn.

The peers put a uniform prior on the count, so the rest of the prior is added to their compiled likelihood.
They hold each rate as a uniform u, with rate = -log(u) / 200, so that births from their priors are right.
"""

import math

import numpy as np
from numba import njit

from benchmarks.common import peers, race
from benchmarks.common.answers import COAL_PROBABILITY, EXAMPLES, example
from rjmcmc.api.kinds import candidates_in

DATA, DAYS, MOST, TARGET = example("coal"), 40907.0, 30, 50
DAY = DATA["day"]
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


def bayesbay(seconds: float) -> race.Entry:
    from bayesbay.prior import UniformPrior

    # BayesBay needs one change point at least; none has a probability under 1e-14.
    step = [UniformPrior("position", 0, DAYS, POSITION_STEP), UniformPrior("rate", 0, 1, RATE_STEP)]
    return peers.run_bayesbay([UniformPrior("first", 0, 1, RATE_STEP)], step, MOST, log_likelihood, seconds)


def eryn(seconds: float) -> race.Entry:
    from eryn.prior import uniform_dist

    priors = {"fixed": [uniform_dist(0, 1)], "varying": [uniform_dist(0, DAYS), uniform_dist(0, 1)]}
    steps = {"fixed": [RATE_STEP], "varying": [POSITION_STEP, RATE_STEP]}
    return peers.run_eryn(priors, steps, MOST, of_walkers, seconds, WALKERS)


def main(arguments: list[str]) -> None:
    seconds = race.peer_seconds("change_points", arguments)
    candidates = candidates_in(EXAMPLES / "change_points.py")
    own = [
        race.ours("defaults", candidates, DATA),
        race.ours("200,000 sweeps", candidates, DATA, seeds=1, sweeps=200_000),
    ]
    race.report(own, [bayesbay(seconds), eryn(seconds)], dict(enumerate(COAL_PROBABILITY)), TARGET)
