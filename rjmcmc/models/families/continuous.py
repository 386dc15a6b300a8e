"""Families for a response that is measured."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.models.families.family import (
    IDENTITY,
    LOG,
    LOGIT,
    NONE,
    Family,
    FamilyParameter,
    ResponseScale,
    Row,
    Triple,
)
from rjmcmc.models.priors import distributions as priors
from rjmcmc.numerics.special import HALF_LOG_2PI, logistic, stirling_remainder
from rjmcmc.numerics.vector import exp, log, log1p

Terms = tuple[float, float, float, float]  # a log density, and its slopes by mean, log sigma and log nu
_NU = priors.Gamma(2, 0.1)  # Juárez and Steel (2010)


def _sd_prior(scale: ResponseScale) -> priors.Prior:
    return priors.Exponential(1 / scale.noise)


def _residual_sd_prior(scale: ResponseScale) -> priors.Prior:
    # Where the data cannot rule out a sigma of 0, the prior must.
    return priors.InverseGamma(2, scale.noise / 2) if scale.saturated else _sd_prior(scale)


def _gamma_shape_prior(scale: ResponseScale) -> priors.Prior:
    # The coefficient of variation, 1 / sqrt(shape), is then half_normal(spread).
    return priors.InverseGamma(0.5, 0.5 / scale.spread**2)


MEAN = FamilyParameter("mean", IDENTITY, varies=True)
SIGMA = FamilyParameter(
    "sigma", LOG, _residual_sd_prior, varies=True, degenerates=True, precision="precision"
)
_POSITIVE_MEAN = FamilyParameter("mean", LOG, varies=True)
_EXTRA = FamilyParameter("extra", LOG, _sd_prior, varies=True)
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


class Normal(Family):
    name, aliases = "normal", ("gaussian",)
    parameters = MEAN, SIGMA

    @staticmethod
    @inline_kernel
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        mean, log_sigma, _ = varying
        value, by_mean, by_sigma, _ = _normal_terms(y - mean, exp(-2 * log_sigma), log_sigma)
        return value, (by_mean, by_sigma, 0.0), NONE

    @property
    def is_normal(self) -> bool:
        return self.row is Normal.row  # which a subclass may replace

    def moments(self, mean: Any, sigma: Any) -> Any:
        return mean, sigma**2

    def cdf(self, y: FloatArray, mean: Any, sigma: Any) -> Any:
        return special.ndtr((y - mean) / sigma)

    def draw(self, rng: Generator, mean: Any, sigma: Any) -> Any:
        return rng.normal(mean, sigma)


class Student(Family):
    name, aliases = "student", ("t", "student-t")
    parameters = MEAN, SIGMA, FamilyParameter("nu", LOG, _NU)

    @staticmethod
    @inline_kernel
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        mean, log_sigma, _ = varying
        value, by_mean, by_sigma, by_nu = _student_terms(y - mean, exp(-2 * log_sigma), log_sigma, shared[0])
        return value, (by_mean, by_sigma, 0.0), (by_nu, 0.0, 0.0)

    def moments(self, mean: Any, sigma: Any, nu: Any) -> Any:
        return np.where(nu > 1, mean, np.nan), sigma**2 * np.where(nu > 2, nu / np.abs(nu - 2), np.inf)

    def cdf(self, y: FloatArray, mean: Any, sigma: Any, nu: Any) -> Any:
        return special.stdtr(nu, (y - mean) / sigma)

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


class Gamma(_Positive):
    """The gamma GLM: the shape, and so the coefficient of variation, is the same in every row."""

    name, form_with_sigma = "gamma", "gamma-sd"
    parameters = _POSITIVE_MEAN, FamilyParameter("shape", LOG, _gamma_shape_prior, degenerates=True)

    @staticmethod
    @inline_kernel
    def row(log_y: float, varying: Triple, shared: Triple) -> Row:
        value, by_mean, by_shape = _gamma_terms(log_y - varying[0], shared[0])
        return value, (by_mean, 0.0, 0.0), (by_shape, 0.0, 0.0)

    def moments(self, mean: Any, shape: Any) -> Any:
        return mean, mean**2 / shape

    def cdf(self, y: FloatArray, mean: Any, shape: Any) -> Any:
        return special.gammainc(shape, np.maximum(y, 0) * shape / mean)

    def draw(self, rng: Generator, mean: Any, shape: Any) -> Any:
        return rng.gamma(shape, mean / shape)


class GammaWithSd(_Positive):
    """A gamma by its mean and standard deviation."""

    name = "gamma-sd"
    parameters = _POSITIVE_MEAN, SIGMA

    @staticmethod
    @inline_kernel
    def row(log_y: float, varying: Triple, shared: Triple) -> Row:
        log_mean, log_sigma, _ = varying
        value, by_mean, by_shape = _gamma_terms(log_y - log_mean, 2 * (log_mean - log_sigma))
        return value, (by_mean + 2 * by_shape, -2 * by_shape, 0.0), NONE

    def moments(self, mean: Any, sigma: Any) -> Any:
        return mean, sigma**2

    def cdf(self, y: FloatArray, mean: Any, sigma: Any) -> Any:
        return special.gammainc((mean / sigma) ** 2, np.maximum(y, 0) * mean / sigma**2)

    def draw(self, rng: Generator, mean: Any, sigma: Any) -> Any:
        return rng.gamma((mean / sigma) ** 2, sigma**2 / mean)


@inline_kernel
def _variance_split(varying: Triple) -> tuple[float, float]:
    """Return the narrow precision, and sigma's share of the wide variance."""
    return exp(-2 * varying[1]), 1 / (1 + exp(2 * (varying[2] - varying[1])))


@inline_kernel
def _mixture_terms(narrow: Terms, wide: Terms, log_sigma: float, share: float, logit_weight: float) -> Row:
    """Combine two components whose log densities lack their scales' logs."""
    weight, smaller = logistic(logit_weight)[0], exp(-abs(narrow[0] - wide[0]))
    leads = narrow[0] > wide[0]
    first = weight * (1.0 if leads else smaller)
    both = first + logistic(-logit_weight)[0] * math.sqrt(share) * (smaller if leads else 1.0)
    inlier = first / both
    outlier = 1 - inlier
    by_mean, by_wide = inlier * narrow[1] + outlier * wide[1], outlier * wide[2]
    by_varying = by_mean, inlier * narrow[2] + by_wide * share, by_wide * (1 - share)
    value = (narrow[0] if leads else wide[0]) + log(both) - log_sigma
    return value, by_varying, (inlier - weight, inlier * narrow[3], outlier * wide[3])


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
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        (precision, share), residual = _variance_split(varying), y - varying[0]
        narrow = _normal_terms(residual, precision, 0.0)
        wide = _normal_terms(residual, precision * share, 0.0)
        return _mixture_terms(narrow, wide, varying[1], share, shared[0])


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
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        (precision, share), residual = _variance_split(varying), y - varying[0]
        narrow = _student_terms(residual, precision, 0.0, shared[1])
        wide = _student_terms(residual, precision * share, 0.0, shared[2])
        return _mixture_terms(narrow, wide, varying[1], share, shared[0])
