"""Families that the package lacks, written as a new file in rjmcmc/models/families would be."""

import math

import numpy as np
from scipy import special, stats

from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.models.families.continuous import MEAN, SIGMA
from rjmcmc.models.families.family import Family, FamilyParameter
from rjmcmc.models.families.links import LOG, LOGIT
from rjmcmc.models.priors.distributions import LogNormal
from rjmcmc.numerics.special import HALF_LOG_2PI, logistic, stirling_remainder
from rjmcmc.numerics.vector import exp, log


class Laplace(Family):
    name, aliases = "laplace", ("double-exponential",)
    parameters = MEAN, SIGMA

    @staticmethod
    @inline_kernel
    def row(y, values):
        rate = exp(-values[1])
        z = (y - values[0]) * rate
        return -abs(z) - values[1] - math.log(2), (math.copysign(rate, z), abs(z) - 1)

    def moments(self, mean, sigma):
        return mean, 2 * sigma**2

    def cdf(self, y, mean, sigma):
        return stats.laplace.cdf(y, mean, sigma)

    def draw(self, rng, mean, sigma):
        return rng.laplace(mean, sigma)


@inline_kernel
def _log_gamma(x):
    remainder, slope = stirling_remainder(x)
    return (x - 0.5) * log(x) - x + HALF_LOG_2PI + remainder, log(x) - 0.5 / x + slope


class Share(Family):
    name, support = "share", "between 0 and 1"
    parameters = FamilyParameter("mean", LOGIT, varies=True), FamilyParameter("phi", LOG, LogNormal(2, 2))

    @staticmethod
    @inline_kernel
    def row(logit_y, values):
        (_, log_y, log_rest), mean, phi = logistic(logit_y), logistic(values[0])[0], exp(values[1])
        a, b = phi * mean, phi * (1 - mean)
        whole, first, second = _log_gamma(phi), _log_gamma(a), _log_gamma(b)
        by_a, by_b = whole[1] - first[1] + log_y, whole[1] - second[1] + log_rest
        value = whole[0] - first[0] - second[0] + (a - 1) * log_y + (b - 1) * log_rest
        return value, (a * (1 - mean) * (by_a - by_b), a * by_a + b * by_b)

    def supports(self, y):
        return (y > 0) & (y < 1)

    def prepare(self, y):
        return special.logit(y), np.zeros_like(y)

    def moments(self, mean, phi):
        return mean, mean * (1 - mean) / (1 + phi)

    def cdf(self, y, mean, phi):
        return special.betainc(phi * mean, phi * (1 - mean), np.clip(y, 0, 1))

    def draw(self, rng, mean, phi):
        return rng.beta(phi * mean, phi * (1 - mean))
