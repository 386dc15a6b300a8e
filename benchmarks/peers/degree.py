"""A polynomial's degree, for BayesBay and Eryn.

The peers get what we use: an orthonormal basis, sufficient statistics and a compiled likelihood. Each of
their terms is a coefficient in units of its prior sd, so that births from one N(0, 1) prior are right.
"""

import math

import numpy as np
from numba import njit

from benchmarks.peers import jumps
from testbed.answers import example

DATA, MAX_DEGREE = example("quadratic"), 6
N, LEVEL, SQUARES = len(DATA["y"]), DATA["y"].mean(), len(DATA["y"]) * DATA["y"].var()
PROJECTIONS = DATA["y"] @ np.linalg.qr(np.vander(DATA["x"], MAX_DEGREE + 1, increasing=True))[0][:, 1:]

# Flat priors, cut off far outside the posterior: (low, high, random-walk sd).
INTERCEPT, LOG_SIGMA = (LEVEL - 1, LEVEL + 1, 0.08), (-2.0, 0.5, 0.12)
TERM_STEP = 0.15
WALKERS = 1024  # spreads its overhead: 64 and 256 gave a third fewer draws per second


@njit
def log_likelihood(intercept, log_sigma, terms):
    sigma, residual = math.exp(log_sigma[0]), SQUARES + N * (intercept[0] - LEVEL) ** 2
    for j in range(len(terms)):
        coefficient = terms[j] * sigma * math.sqrt(N)
        residual += coefficient * (coefficient - 2 * PROJECTIONS[j])
    return -N * log_sigma[0] - residual / (2 * sigma**2)


@njit
def of_walkers(fixed, leaves, owners):
    """Eryn's leaves have no order, so each carries a uniform key that says which power it multiplies."""
    out, edges = np.empty(len(fixed)), np.searchsorted(owners, np.arange(len(fixed) + 1))
    for walker in range(len(fixed)):
        own = leaves[edges[walker] : edges[walker + 1]]
        out[walker] = log_likelihood(fixed[walker, :1], fixed[walker, 1:], own[np.argsort(own[:, 1]), 0])
    return out


def bayesbay(seconds: float) -> dict:
    from bayesbay.prior import GaussianPrior, UniformPrior

    # BayesBay needs one term at least; degree 0 has a probability under 1e-9.
    fixed = [UniformPrior("intercept", *INTERCEPT), UniformPrior("log_sigma", *LOG_SIGMA)]
    return jumps.run_bayesbay(
        fixed, [GaussianPrior("term", 0, 1, TERM_STEP)], MAX_DEGREE, log_likelihood, seconds
    )


def eryn(seconds: float) -> dict:
    from eryn.prior import uniform_dist
    from scipy.stats import norm

    priors = {
        "fixed": [uniform_dist(*INTERCEPT[:2]), uniform_dist(*LOG_SIGMA[:2])],
        "varying": [norm(), uniform_dist(0, 1)],
    }
    steps = {"fixed": [INTERCEPT[2], LOG_SIGMA[2]], "varying": [TERM_STEP, 0.1]}
    return jumps.run_eryn(priors, steps, MAX_DEGREE, of_walkers, seconds, WALKERS, warm_up=400)
