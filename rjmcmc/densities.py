"""Log densities for users' likelihoods. They take numbers or arrays, in compiled code and outside it.

A value outside the support gives -inf, and an impossible parameter NaN.
"""

import math

import numba

from rjmcmc.models.families import continuous, counts
from rjmcmc.numerics.special import log_factorial
from rjmcmc.numerics.vector import log, log1p

__all__ = [
    "bernoulli_logpmf",
    "beta_logpdf",
    "binomial_logpmf",
    "cauchy_logpdf",
    "exponential_logpdf",
    "gamma_logpdf",
    "laplace_logpdf",
    "lognormal_logpdf",
    "negative_binomial_logpmf",
    "normal_logpdf",
    "poisson_logpmf",
    "student_t_logpdf",
]

_normal, _student, _gamma = continuous.Normal.row, continuous.Student.row, continuous.Gamma.row
_binomial, _poisson, _negative = counts.Binomial.row, counts.Poisson.row, counts.NegativeBinomial.row


@numba.vectorize
def normal_logpdf(x: float, mean: float, sd: float) -> float:
    return _normal(float(x), (float(mean), log(float(sd))))[0]


@numba.vectorize
def student_t_logpdf(x: float, nu: float, mean: float, scale: float) -> float:
    return _student(float(x), (float(mean), log(float(scale)), log(float(nu))))[0]


@numba.vectorize
def cauchy_logpdf(x: float, centre: float, scale: float) -> float:
    return -log(math.pi * scale) - log1p(((x - centre) / scale) ** 2)


@numba.vectorize
def laplace_logpdf(x: float, centre: float, scale: float) -> float:
    return -log(2.0 * scale) - abs(x - centre) / scale


@numba.vectorize
def lognormal_logpdf(x: float, mean_of_log: float, sd_of_log: float) -> float:
    if x <= 0:
        return -math.inf
    return _normal(log(float(x)), (float(mean_of_log), log(float(sd_of_log))))[0] - log(float(x))


@numba.vectorize
def exponential_logpdf(x: float, rate: float) -> float:
    return -math.inf if x < 0 else log(float(rate)) - rate * x


@numba.vectorize
def gamma_logpdf(x: float, shape: float, rate: float) -> float:
    if x <= 0:
        return -math.inf
    log_x, log_shape, log_rate = log(float(x)), log(float(shape)), log(float(rate))
    return _gamma(log_x, (log_shape - log_rate, log_shape))[0] - log_x


@numba.vectorize
def beta_logpdf(x: float, a: float, b: float) -> float:
    if x <= 0 or x >= 1:
        return -math.inf
    constant = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) if min(a, b) > 0 else math.nan
    return (a - 1) * log(float(x)) + (b - 1) * log1p(-float(x)) + constant


@numba.vectorize
def bernoulli_logpmf(x: float, probability: float) -> float:
    if not 0 <= probability <= 1:
        return math.nan
    return log(float(probability)) if x == 1 else log1p(-float(probability)) if x == 0 else -math.inf


@numba.vectorize
def binomial_logpmf(x: float, trials: float, probability: float) -> float:
    if x < 0 or x % 1:
        return -math.inf
    logit = log(float(probability)) - log1p(-float(probability))
    return _binomial(float(x), (logit, float(trials)))[0] - log_factorial(float(x))


@numba.vectorize
def poisson_logpmf(x: float, mean: float) -> float:
    if x < 0 or x % 1:
        return -math.inf
    return _poisson(float(x), (log(float(mean)),))[0] - log_factorial(float(x))


@numba.vectorize
def negative_binomial_logpmf(x: float, mean: float, shape: float) -> float:
    """The variance is mean + mean**2 / shape."""
    if x < 0 or x % 1:
        return -math.inf
    value = _negative(float(x), (log(float(mean)), log(float(shape))))[0]
    return value - log_factorial(float(x))
