"""Families for a response that is measured."""

import math
from typing import Any

import numpy as np
import scipy
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.models.families.family import Family, FamilyParameter, ResponseScale, Row
from rjmcmc.models.families.links import IDENTITY, LOG, LOGIT
from rjmcmc.models.priors import distributions as priors
from rjmcmc.numerics import distributions
from rjmcmc.numerics.special import HALF_LOG_2PI, logistic, stirling_remainder
from rjmcmc.numerics.tails import extreme_value_tails, log_beta_tail, log_gamma_tail, normal_tails
from rjmcmc.numerics.tuples import Floats
from rjmcmc.numerics.vector import exp, log, log1p

Terms = tuple[
    float, float, float, float
]  # a log density or tail, and its slopes by mean, log sigma and log nu
STEP = 1e-4  # in a log shape, by which a tail has no derivative in closed form
WIDE_SPREAD = 4.0  # of a term's effect on the log of an inverse variance, which is twice that on a log sd
_NU = priors.Gamma(2, 0.1)  # Juárez and Steel (2010)


def _sd_prior(scale: ResponseScale) -> priors.Prior:
    return priors.Exponential(1 / scale.noise)


def _residual_sd_prior(scale: ResponseScale) -> priors.Prior:
    # Where the data cannot rule out a sigma of 0, the prior must.
    return priors.InverseGamma(2, scale.noise / 2) if scale.saturated else _sd_prior(scale)


def _gamma_shape_prior(scale: ResponseScale) -> priors.Prior:
    # The coefficient of variation, 1 / sqrt(shape), is then half_normal(spread).
    return priors.InverseGamma(0.5, 0.5 / scale.spread**2)


def _weibull_shape_prior(scale: ResponseScale) -> priors.Prior:
    # The scale of the log of the response, 1 / shape, then has the prior of a sigma.
    return priors.InverseGamma(1, 1 / scale.spread)


MEAN = FamilyParameter("mean", IDENTITY, varies=True)
SIGMA = FamilyParameter(
    "sigma", LOG, _residual_sd_prior, varies=True, degenerates=True, precision="precision", is_scale=True
)
_POSITIVE_MEAN = FamilyParameter("mean", LOG, varies=True)
_EXTRA = FamilyParameter("extra", LOG, _sd_prior, varies=True, is_scale=True)
_WEIGHT = FamilyParameter("weight", LOGIT, priors.Beta(1, 1))


@inline_kernel
def _normal_terms(residual: float, precision: float, log_sigma: float) -> Terms:
    square = residual * residual * precision
    return -0.5 * square - log_sigma - HALF_LOG_2PI, residual * precision, square - 1, 0.0


@inline_kernel
def _student_terms(residual: float, precision: float, log_sigma: float, log_nu: float) -> Terms:
    nu = exp(log_nu)
    half = 0.5 * nu
    (upper, upper_slope), (lower, lower_slope) = stirling_remainder(half + 0.5), stirling_remainder(half)
    constant = half * log1p(1 / nu) - 0.5 + upper - lower - HALF_LOG_2PI
    constant_slope = half * (log1p(1 / nu) - 1 / (nu + 1) + upper_slope - lower_slope)

    square = residual * residual * precision
    tail, weight = log1p(square * (1 / nu)), (nu + 1) / (nu + square)
    by_nu = constant_slope - half * tail + 0.5 * weight * square
    value = constant - log_sigma - (half + 0.5) * tail
    return value, weight * residual * precision, weight * square - 1, by_nu


@inline_kernel
def _normal_tail(residual: float, precision: float, upper: bool) -> Terms:
    root = math.sqrt(precision)
    below, above, by_below, by_above = normal_tails(residual * root)
    by_mean = root * (by_above if upper else -by_below)
    return above if upper else below, by_mean, by_mean * residual, 0.0


@inline_kernel
def _log_student_tail(z: float, log_nu: float, upper: bool) -> float:
    log_far = log_beta_tail(0.5 * exp(log_nu), 0.5, log_nu - log(z * z), False) - math.log(2)
    return log_far if (z > 0) == upper else log1p(-exp(log_far))


@inline_kernel
def _student_tail(residual: float, precision: float, log_nu: float, upper: bool) -> Terms:
    z = residual * math.sqrt(precision)
    value = _log_student_tail(z, log_nu, upper)
    hazard = exp(_student_terms(residual, precision, -0.5 * log(precision), log_nu)[0] - value)
    by_mean = hazard if upper else -hazard
    change = _log_student_tail(z, log_nu + STEP, upper) - _log_student_tail(z, log_nu - STEP, upper)
    return value, by_mean, by_mean * residual, change / (2 * STEP)


class Normal(Family):
    name, aliases = "normal", ("gaussian",)
    parameters = MEAN, SIGMA
    allowed_links: tuple[int, ...] = IDENTITY, LOG

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        mean, log_sigma = values
        value, by_mean, by_sigma, _ = _normal_terms(y - mean, exp(-2 * log_sigma), log_sigma)
        return value, (by_mean, by_sigma)

    @staticmethod
    @inline_kernel
    def tail(y: float, values: Floats, upper: bool) -> Row:
        value, by_mean, by_sigma, _ = _normal_tail(y - values[0], exp(-2 * values[1]), upper)
        return value, (by_mean, by_sigma)

    @property
    def is_normal(self) -> bool:
        return self.row is Normal.row  # which a subclass may replace

    def moments(self, mean: Any, sigma: Any) -> Any:
        return mean, sigma**2

    def cdf(self, y: FloatArray, mean: Any, sigma: Any) -> Any:
        return distributions.ndtr((y - mean) / sigma)

    def draw(self, rng: Generator, mean: Any, sigma: Any) -> Any:
        return rng.normal(mean, sigma)


class Student(Family):
    name, aliases = "student", ("t", "student-t")
    parameters = MEAN, SIGMA, FamilyParameter("nu", LOG, _NU)
    allowed_links = IDENTITY, LOG

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        mean, log_sigma, log_nu = values
        terms = _student_terms(y - mean, exp(-2 * log_sigma), log_sigma, log_nu)
        return terms[0], terms[1:]

    @staticmethod
    @inline_kernel
    def tail(y: float, values: Floats, upper: bool) -> Row:
        mean, log_sigma, log_nu = values
        terms = _student_tail(y - mean, exp(-2 * log_sigma), log_nu, upper)
        return terms[0], terms[1:]

    def moments(self, mean: Any, sigma: Any, nu: Any) -> Any:
        return np.where(nu > 1, mean, np.nan), sigma**2 * np.where(nu > 2, nu / np.abs(nu - 2), np.inf)

    def cdf(self, y: FloatArray, mean: Any, sigma: Any, nu: Any) -> Any:
        return distributions.stdtr(nu, (y - mean) / sigma)

    def draw(self, rng: Generator, mean: Any, sigma: Any, nu: Any) -> Any:
        return mean + sigma * rng.standard_t(nu)


class _Positive(Family):
    support = "above 0"

    def supports(self, y: FloatArray) -> BoolArray:
        return y > 0

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.log(y), -np.log(y)


class LogNormal(_Positive, Normal):
    """The mean and sigma are those of the log of the response."""

    name, aliases = "lognormal", ("log-normal",)
    allowed_links = ()

    def moments(self, mean: Any, sigma: Any) -> Any:
        expected = np.exp(mean + sigma**2 / 2)
        return expected, expected**2 * np.expm1(sigma**2)

    def cdf(self, y: FloatArray, mean: Any, sigma: Any) -> Any:
        return super().cdf(np.log(np.maximum(y, 0)), mean, sigma)

    def draw(self, rng: Generator, mean: Any, sigma: Any) -> Any:
        return rng.lognormal(mean, sigma)


@inline_kernel
def _gamma_terms(log_ratio: float, log_shape: float) -> tuple[float, float, float]:
    """Return the log density of log(y), given log(y / mean), and its slopes by log mean and log shape."""
    shape, ratio = exp(log_shape), exp(log_ratio)
    remainder, remainder_slope = stirling_remainder(shape)
    misfit = shape * (log_ratio - (ratio - 1))
    value = misfit + 0.5 * log_shape - HALF_LOG_2PI - remainder
    return value, shape * (ratio - 1), misfit + 0.5 - shape * remainder_slope


@inline_kernel
def _gamma_tail(log_ratio: float, log_shape: float, upper: bool) -> tuple[float, float, float]:
    """Do the same for the probability beyond y."""
    value = log_gamma_tail(exp(log_shape), log_shape + log_ratio, upper)
    hazard, more, less = (
        exp(_gamma_terms(log_ratio, log_shape)[0] - value),
        log_shape + STEP,
        log_shape - STEP,
    )
    change = log_gamma_tail(exp(more), more + log_ratio, upper) - log_gamma_tail(
        exp(less), less + log_ratio, upper
    )
    return value, hazard if upper else -hazard, change / (2 * STEP)


class Gamma(_Positive):
    """The gamma GLM: the shape, and so the coefficient of variation, is the same in every row."""

    name, form_with_sigma = "gamma", "gamma-sd"
    parameters = (
        _POSITIVE_MEAN,
        FamilyParameter("shape", LOG, _gamma_shape_prior, degenerates=True, spread=WIDE_SPREAD),
    )
    allowed_links = LOG, IDENTITY

    @staticmethod
    @inline_kernel
    def row(log_y: float, values: Floats) -> Row:
        value, by_mean, by_shape = _gamma_terms(log_y - values[0], values[1])
        return value, (by_mean, by_shape)

    @staticmethod
    @inline_kernel
    def tail(log_y: float, values: Floats, upper: bool) -> Row:
        value, by_mean, by_shape = _gamma_tail(log_y - values[0], values[1], upper)
        return value, (by_mean, by_shape)

    def moments(self, mean: Any, shape: Any) -> Any:
        return mean, mean**2 / shape

    def cdf(self, y: FloatArray, mean: Any, shape: Any) -> Any:
        return distributions.gammainc(shape, np.maximum(y, 0) * shape / mean)

    def draw(self, rng: Generator, mean: Any, shape: Any) -> Any:
        return rng.gamma(shape, mean / shape)


class GammaWithSd(_Positive):
    """A gamma by its mean and standard deviation."""

    name = "gamma-sd"
    parameters = _POSITIVE_MEAN, SIGMA
    allowed_links = LOG, IDENTITY

    @staticmethod
    @inline_kernel
    def row(log_y: float, values: Floats) -> Row:
        log_mean, log_sigma = values
        value, by_mean, by_shape = _gamma_terms(log_y - log_mean, 2 * (log_mean - log_sigma))
        return value, (by_mean + 2 * by_shape, -2 * by_shape)

    @staticmethod
    @inline_kernel
    def tail(log_y: float, values: Floats, upper: bool) -> Row:
        log_mean, log_sigma = values
        value, by_mean, by_shape = _gamma_tail(log_y - log_mean, 2 * (log_mean - log_sigma), upper)
        return value, (by_mean + 2 * by_shape, -2 * by_shape)

    def moments(self, mean: Any, sigma: Any) -> Any:
        return mean, sigma**2

    def cdf(self, y: FloatArray, mean: Any, sigma: Any) -> Any:
        return distributions.gammainc((mean / sigma) ** 2, np.maximum(y, 0) * mean / sigma**2)

    def draw(self, rng: Generator, mean: Any, sigma: Any) -> Any:
        return rng.gamma((mean / sigma) ** 2, sigma**2 / mean)


class Weibull(_Positive):
    """The probability of more than y is exp(-(y / scale)**shape): an accelerated failure time model."""

    name = "weibull"
    parameters = (
        FamilyParameter("scale", LOG, varies=True),
        FamilyParameter("shape", LOG, _weibull_shape_prior, degenerates=True),
    )

    @staticmethod
    @inline_kernel
    def row(log_y: float, values: Floats) -> Row:
        log_scale, log_shape = values
        shape = exp(log_shape)
        z = shape * (log_y - log_scale)
        hazard = exp(z)
        return log_shape + z - hazard, (shape * (hazard - 1), 1 + z * (1 - hazard))

    @staticmethod
    @inline_kernel
    def tail(log_y: float, values: Floats, upper: bool) -> Row:
        shape = exp(values[1])
        z = shape * (log_y - values[0])
        below, above, by_below, by_above = extreme_value_tails(z)
        by_z = -by_above if upper else by_below
        return above if upper else below, (-shape * by_z, z * by_z)

    def moments(self, scale: Any, shape: Any) -> Any:
        first, second = scipy.special.gammaln(1 + 1 / shape), scipy.special.gammaln(1 + 2 / shape)
        mean = scale * np.exp(first)
        return mean, mean**2 * np.expm1(second - 2 * first)

    def cdf(self, y: FloatArray, scale: Any, shape: Any) -> Any:
        return -np.expm1(-((np.maximum(y, 0) / scale) ** shape))

    def draw(self, rng: Generator, scale: Any, shape: Any) -> Any:
        return scale * rng.weibull(shape)


@inline_kernel
def _variance_split(values: Floats) -> tuple[float, float]:
    """Return the narrow precision, and sigma's share of the wide variance."""
    return exp(-2 * values[1]), 1 / (1 + exp(2 * (values[2] - values[1])))


@inline_kernel
def _mixture_terms(narrow: Terms, wide: Terms, factor: float, share: float, logit_weight: float) -> Row:
    """Combine two components, of which the wide one lacks a factor. The last slopes are by their log nus."""
    weight, smaller = logistic(logit_weight)[0], exp(-abs(narrow[0] - wide[0]))
    leads = narrow[0] > wide[0]
    first = weight * (1.0 if leads else smaller)
    both = first + logistic(-logit_weight)[0] * factor * (smaller if leads else 1.0)
    inlier = first / both
    outlier = 1 - inlier
    by_mean, by_wide = inlier * narrow[1] + outlier * wide[1], outlier * wide[2]
    by_sigma, by_extra = inlier * narrow[2] + by_wide * share, by_wide * (1 - share)
    value = (narrow[0] if leads else wide[0]) + log(both)
    return value, (by_mean, by_sigma, by_extra, inlier - weight, inlier * narrow[3], outlier * wide[3])


class _Contaminated(Family):
    """With probability `weight` the scale is sigma; otherwise its square is sigma**2 + extra**2."""

    parameters: tuple[FamilyParameter, ...] = MEAN, SIGMA, _EXTRA, _WEIGHT
    mixed = True
    component: Family

    def moments(self, mean: Any, sigma: Any, extra: Any, weight: Any, *nu: Any) -> Any:
        narrow = self.component.moments(mean, sigma, *nu[:1])
        wide = self.component.moments(mean, np.hypot(sigma, extra), *nu[1:])
        between = weight * (1 - weight) * (narrow[0] - wide[0]) ** 2
        return wide[0] + weight * (narrow[0] - wide[0]), weight * narrow[1] + (1 - weight) * wide[1] + between

    def cdf(self, y: FloatArray, mean: Any, sigma: Any, extra: Any, weight: Any, *nu: Any) -> Any:
        wide = self.component.cdf(y, mean, np.hypot(sigma, extra), *nu[1:])
        return weight * self.component.cdf(y, mean, sigma, *nu[:1]) + (1 - weight) * wide

    def draw(self, rng: Generator, mean: Any, sigma: Any, extra: Any, weight: Any, *nu: Any) -> Any:
        wide = self.component.draw(rng, mean, np.hypot(sigma, extra), *nu[1:])
        return np.where(
            rng.random(np.shape(mean)) < weight, self.component.draw(rng, mean, sigma, *nu[:1]), wide
        )


class ContaminatedNormal(_Contaminated):
    name, component = "contaminated-normal", Normal()

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        (precision, share), residual = _variance_split(values), y - values[0]
        narrow = _normal_terms(residual, precision, 0.0)
        wide = _normal_terms(residual, precision * share, 0.0)
        value, slopes = _mixture_terms(narrow, wide, math.sqrt(share), share, values[3])
        return value - values[1], slopes[:4]

    @staticmethod
    @inline_kernel
    def tail(y: float, values: Floats, upper: bool) -> Row:
        (precision, share), residual = _variance_split(values), y - values[0]
        narrow, wide = (
            _normal_tail(residual, precision, upper),
            _normal_tail(residual, precision * share, upper),
        )
        value, slopes = _mixture_terms(narrow, wide, 1.0, share, values[3])
        return value, slopes[:4]


class ContaminatedLogNormal(_Positive, ContaminatedNormal):
    name, component = "contaminated-lognormal", LogNormal()


class ContaminatedStudent(_Contaminated):
    name, component = "contaminated-student", Student()
    parameters = (
        *_Contaminated.parameters,
        FamilyParameter("nu1", LOG, _NU, group="nu"),
        FamilyParameter("nu2", LOG, _NU, group="nu"),
    )

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        (precision, share), residual = _variance_split(values), y - values[0]
        narrow = _student_terms(residual, precision, 0.0, values[4])
        wide = _student_terms(residual, precision * share, 0.0, values[5])
        value, slopes = _mixture_terms(narrow, wide, math.sqrt(share), share, values[3])
        return value - values[1], slopes

    @staticmethod
    @inline_kernel
    def tail(y: float, values: Floats, upper: bool) -> Row:
        (precision, share), residual = _variance_split(values), y - values[0]
        narrow = _student_tail(residual, precision, values[4], upper)
        wide = _student_tail(residual, precision * share, values[5], upper)
        return _mixture_terms(narrow, wide, 1.0, share, values[3])
