"""The number of components on galaxy, for BayesBay.

BayesBay draws a newborn component from a fixed prior. So its precision is held as a multiple of 1 / beta,
and its weight as an unnormalised gamma variable, both on the log scale. The likelihood is compiled.
"""

import math
import random

import numpy as np
from numba import njit

from benchmarks.peers import jumps
from testbed.answers import example

Y = example("galaxy")["velocity"]
RANGE, MIDRANGE = float(np.ptp(Y)), float(Y.min() + Y.max()) / 2


@njit(fastmath=True)
def log_likelihood(log_beta, means, log_precisions, log_weights):
    density, total = np.full(len(Y), 1e-300), 0.0
    for j in range(len(means)):
        precision, weight = math.exp(log_precisions[j] - log_beta[0]), math.exp(log_weights[j])
        total += weight
        for i in range(len(Y)):
            density[i] += weight * math.sqrt(precision) * math.exp(-0.5 * precision * (Y[i] - means[j]) ** 2)
    return np.log(density).sum() - len(Y) * math.log(total)


def log_of_gamma(name: str, shape: float, rate: float, step: float):
    from bayesbay.prior import CustomPrior

    constant = shape * math.log(rate) - math.lgamma(shape)
    return CustomPrior(
        name,
        log_prior=lambda value, *_: constant + shape * value - rate * math.exp(value),
        sample=lambda *_: math.log(random.gammavariate(shape, 1 / rate)),
        perturb_std=step,
    )


def bayesbay(seconds: float) -> dict:
    from bayesbay.prior import GaussianPrior

    component = [
        GaussianPrior("mean", MIDRANGE, RANGE, 0.6),
        log_of_gamma("log_precision", 2, 1, 0.5),
        log_of_gamma("log_weight", 1, 1, 0.5),
    ]
    log_beta = log_of_gamma("log_beta", 0.2, 10 / RANGE**2, 0.5)
    return jumps.run_bayesbay([log_beta], component, 30, log_likelihood, seconds)
