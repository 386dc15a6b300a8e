"""Families for a response that is counted."""

from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy import special

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.models.families.family import IDENTITY, LOG, LOGIT, NONE, Family, Row, Triple
from rjmcmc.models.priors.distributions import LogNormal
from rjmcmc.numerics.special import log_factorial, logistic, stirling_remainder
from rjmcmc.numerics.vector import exp, log1p


@inline_kernel
def _times(count: float, log_chance: float) -> float:
    # What never happened may be impossible.
    return count * log_chance if count > 0 else 0.0


class _Count(Family):
    support, discrete = "a whole number from 0 up", True

    def supports(self, y: FloatArray) -> BoolArray:
        return (y >= 0) & (y == np.floor(y))

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return y, -special.gammaln(y + 1)


class Bernoulli(_Count):
    name, aliases, support = "bernoulli", ("logistic",), "0 or 1"
    varying: ClassVar = {"probability": LOGIT}

    @staticmethod
    @inline_kernel
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        p, log_p, log_q = logistic(varying[0])
        return log_p if y > 0 else log_q, (y - p, 0.0, 0.0), NONE

    def supports(self, y: FloatArray) -> BoolArray:
        return (y == 0) | (y == 1)

    def moments(self, p: Any) -> Any:
        return p, p * (1 - p)

    def cdf(self, y: FloatArray, p: Any) -> Any:
        return np.where(y >= 1, 1.0, (y >= 0) * (1 - p))

    def draw(self, rng: Generator, p: Any) -> Any:
        return rng.binomial(1, p).astype(float)


class Binomial(_Count):
    name = "binomial"
    varying: ClassVar = {"probability": LOGIT, "trials": IDENTITY}

    @staticmethod
    @inline_kernel
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        (p, log_p, log_q), trials = logistic(varying[0]), varying[1]
        value = (
            _times(y, log_p) + _times(trials - y, log_q) + log_factorial(trials) - log_factorial(trials - y)
        )
        return value if y <= trials else -np.inf, (y - trials * p, 0.0, 0.0), NONE

    def moments(self, p: Any, trials: Any) -> Any:
        return trials * p, trials * p * (1 - p)

    def cdf(self, y: FloatArray, p: Any, trials: Any) -> Any:
        count = np.floor(y)
        return np.where(
            count >= trials, 1.0, np.where(y < 0, 0.0, special.betainc(trials - count, count + 1, 1 - p))
        )

    def draw(self, rng: Generator, p: Any, trials: Any) -> Any:
        return rng.binomial(np.asarray(trials, dtype=np.int64), p).astype(float)


class Poisson(_Count):
    name = "poisson"
    varying: ClassVar = {"mean": LOG}

    @staticmethod
    @inline_kernel
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        mean = exp(varying[0])
        return _times(y, varying[0]) - mean, (y - mean, 0.0, 0.0), NONE

    def moments(self, mean: Any) -> Any:
        return mean, mean

    def cdf(self, y: FloatArray, mean: Any) -> Any:
        return np.where(y < 0, 0.0, special.gammaincc(np.floor(y) + 1, mean))

    def draw(self, rng: Generator, mean: Any) -> Any:
        return rng.poisson(mean).astype(float)


class NegativeBinomial(_Count):
    """The variance is mean + mean**2 / shape."""

    name, aliases = "negative-binomial", ("negativebinomial", "negbinomial")
    varying: ClassVar = {"mean": LOG}
    shared: ClassVar = {"shape": LOG}
    priors: ClassVar = {"shape": LogNormal(1, 2)}

    @staticmethod
    @inline_kernel
    def row(y: float, varying: Triple, shared: Triple) -> Row:
        mean, shape = exp(varying[0]), exp(shared[0])
        (upper, upper_slope), (lower, lower_slope) = stirling_remainder(shape + y), stirling_remainder(shape)
        grown = log1p(y / shape)
        gap = grown - log1p(mean / shape)
        value = _times(y, varying[0]) + (shape + y) * gap - 0.5 * grown - y + upper - lower
        by_mean = shape * (y - mean) / (shape + mean)
        by_shape = shape * (gap + upper_slope - lower_slope) + 0.5 * y / (shape + y) - by_mean
        return value, (by_mean, 0.0, 0.0), (by_shape, 0.0, 0.0)

    def moments(self, mean: Any, shape: Any) -> Any:
        return mean, mean + mean**2 / shape

    def cdf(self, y: FloatArray, mean: Any, shape: Any) -> Any:
        return np.where(y < 0, 0.0, special.betainc(shape, np.floor(y) + 1, shape / (shape + mean)))

    def draw(self, rng: Generator, mean: Any, shape: Any) -> Any:
        return rng.negative_binomial(shape, shape / (shape + mean)).astype(float)
