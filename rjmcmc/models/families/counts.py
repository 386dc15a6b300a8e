"""Families for a response that is counted."""

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.models.families.family import Auxiliary, Family, FamilyParameter, Row
from rjmcmc.models.families.links import IDENTITY, LOG, LOGIT, OF_PROBABILITIES, from_link
from rjmcmc.models.families.overdispersion import LARGEST_LINEAR, overdispersion
from rjmcmc.models.priors.distributions import LogNormal
from rjmcmc.numerics import distributions
from rjmcmc.numerics.special import log_factorial, log_factorials, logistic, stirling_remainder
from rjmcmc.numerics.tuples import Floats
from rjmcmc.numerics.vector import exp, log1p

_HALF_COUNT = 0.5  # added so that a count of 0 has a log
_TYPICAL_DISPERSION = 0.3  # 1 / shape, as a guess for tuning alone
_MEAN = FamilyParameter("mean", LOG, varies=True)


@inline_kernel
def _times(count: float, log_probability: float) -> float:
    # What never happened may be impossible.
    return count * log_probability if count > 0 else 0.0


class DiscreteFamily(Family):
    """A response with no units of its own. These methods, given it as prepared, scale the default priors."""

    discrete = True

    @abstractmethod
    def overall_level(self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary) -> float:
        """Return roughly the intercept of a model that has only that and the offset."""

    @abstractmethod
    def information(
        self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary, terms: FloatArray, grouped: bool
    ) -> FloatArray:
        """Return each row's Fisher information about its linear predictor, at the overall level.

        If the family or group effects allow for overdispersion, so does this, about the fit of `terms`.
        """

    def unit(self) -> float:
        """Return what a change of 1 in log odds or a log rate is on the scale of the linear predictor."""
        return 1.0


class CountFamily(DiscreteFamily):
    """Counts with a log link."""

    support = "a whole number from 0 up"
    typical_dispersion = 0.0  # the variance that a row's log mean has beyond a Poisson's

    def supports(self, y: FloatArray) -> BoolArray:
        return (y >= 0) & (y == np.floor(y))

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return y, -log_factorials(y)

    def working_response(self, y: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        return np.log(y + _HALF_COUNT), 1 / (1 / (y + _HALF_COUNT) + self.typical_dispersion)

    def overall_level(self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary) -> float:
        return float(np.log(y.sum() + _HALF_COUNT) - np.logaddexp.reduce(offset))

    def information(
        self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary, terms: FloatArray, grouped: bool
    ) -> FloatArray:
        linear = self.overall_level(y, offset, auxiliary) + offset
        moments = partial(self.canonical_moments, auxiliary=auxiliary)
        information = moments(np.clip(linear, -LARGEST_LINEAR, LARGEST_LINEAR))[1]
        if self.others or grouped:
            return information / (1 + information * overdispersion(y, linear, terms, moments))
        return information

    def canonical_moments(self, linear: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the variance with no overdispersion, which is the Fisher information too."""
        return np.exp(linear), np.exp(linear)


class _Successes(CountFamily):
    """Successes in known numbers of trials, with a logit link."""

    parameters: tuple[FamilyParameter, ...] = (FamilyParameter("probability", LOGIT, varies=True),)
    allowed_links = OF_PROBABILITIES

    def working_response(self, y: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        """Return the empirical logits, and the information at the overall proportion."""
        trials = self._trials(len(y), auxiliary)
        share, p = (y + _HALF_COUNT) / (trials + 1), (y.sum() + _HALF_COUNT) / (trials.sum() + 1)
        return np.log(share / (1 - share)), trials * p * (1 - p)

    def overall_level(self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary) -> float:
        failures = self._trials(len(y), auxiliary).sum() - y.sum()
        return float(np.log((y.sum() + _HALF_COUNT) / (failures + _HALF_COUNT)) - offset.mean())

    def canonical_moments(self, linear: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        mean = self._trials(len(linear), auxiliary) * from_link(LOGIT, linear)
        return mean, mean * from_link(LOGIT, -linear)

    def _trials(self, rows: int, auxiliary: Auxiliary) -> FloatArray:
        return auxiliary.get("trials", np.ones(rows))


class Bernoulli(_Successes):
    name, aliases, support = "bernoulli", ("logistic",), "0 or 1"

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        p, log_p, log_q = logistic(values[0])
        return log_p if y > 0 else log_q, (y - p,)

    def supports(self, y: FloatArray) -> BoolArray:
        return (y == 0) | (y == 1)

    def moments(self, p: Any) -> Any:
        return p, p * (1 - p)

    def cdf(self, y: FloatArray, p: Any) -> Any:
        return np.where(y >= 1, 1.0, np.where(y >= 0, 1 - p, 0.0))

    def draw(self, rng: Generator, p: Any) -> Any:
        return rng.binomial(1, p).astype(float)


class Trials(_Successes):
    auxiliary = ("trials",)

    def check_auxiliary(self, auxiliary: Auxiliary, rows: IntArray, y: FloatArray | None = None) -> None:
        trials = auxiliary["trials"]
        is_impossible = (trials < (0 if y is None else y)) | (trials % 1 != 0)
        if not is_impossible.any():
            return
        i = is_impossible.argmax()
        if y is None:
            raise InputError(f"Row {rows[i]} has {trials[i]:g} trials. Give a whole number.")
        raise InputError(f"Row {rows[i]} has {y[i]:g} successes in {trials[i]:g} trials. Correct it.")


class Binomial(Trials):
    name = "binomial"

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        (p, log_p, log_q), trials = logistic(values[0]), values[1]
        value = (
            _times(y, log_p) + _times(trials - y, log_q) + log_factorial(trials) - log_factorial(trials - y)
        )
        return value if y <= trials else -np.inf, (y - trials * p,)

    def moments(self, p: Any, trials: Any) -> Any:
        return trials * p, trials * p * (1 - p)

    def cdf(self, y: FloatArray, p: Any, trials: Any) -> Any:
        count = np.floor(y)
        return np.where(
            count >= trials,
            1.0,
            np.where(y < 0, 0.0, distributions.betainc(trials - count, count + 1, 1 - p)),
        )

    def draw(self, rng: Generator, p: Any, trials: Any) -> Any:
        return rng.binomial(np.asarray(trials, dtype=np.int64), p).astype(float)


class Poisson(CountFamily):
    name = "poisson"
    parameters = (_MEAN,)
    allowed_links = LOG, IDENTITY

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        mean = exp(values[0])
        return _times(y, values[0]) - mean, (y - mean,)

    def moments(self, mean: Any) -> Any:
        return mean, mean

    def cdf(self, y: FloatArray, mean: Any) -> Any:
        return np.where(y < 0, 0.0, distributions.gammaincc(np.floor(y) + 1, mean))

    def draw(self, rng: Generator, mean: Any) -> Any:
        return rng.poisson(mean).astype(float)

    def above(self, y: Any, mean: Any) -> Any:
        """Return 1 - `cdf`, with all its digits, at a y from 0 up."""
        return distributions.gammainc(np.floor(y) + 1, mean)

    def above_zero(self, mean: Any) -> Any:
        return -np.expm1(-mean)

    def draw_positive(self, rng: Generator, mean: Any) -> Any:
        """Draw the time of a process's first event, given that it has one, and then count the rest."""
        first = -np.log1p(rng.random(np.shape(mean)) * np.expm1(-mean))
        return 1.0 + rng.poisson(np.maximum(mean - first, 0.0))


class NegativeBinomial(CountFamily):
    """The variance is mean + mean**2 / shape."""

    name, aliases = "negative-binomial", ("negativebinomial", "negbinomial", "nbinom2")
    parameters = _MEAN, FamilyParameter("shape", LOG, LogNormal(1, 2))
    allowed_links = LOG, IDENTITY
    typical_dispersion = _TYPICAL_DISPERSION

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        mean, shape = exp(values[0]), exp(values[1])
        (upper, upper_slope), (lower, lower_slope) = stirling_remainder(shape + y), stirling_remainder(shape)
        grown = log1p(y / shape)
        gap = grown - log1p(mean / shape)
        value = _times(y, values[0]) + (shape + y) * gap - 0.5 * grown - y + (upper - lower)
        by_mean = shape * (y - mean) / (shape + mean)
        by_shape = shape * (gap + (upper_slope - lower_slope)) + 0.5 * y / (shape + y) - by_mean
        return value, (by_mean, by_shape)

    def moments(self, mean: Any, shape: Any) -> Any:
        return mean, mean + mean**2 / shape

    def cdf(self, y: FloatArray, mean: Any, shape: Any) -> Any:
        return np.where(y < 0, 0.0, distributions.betainc(shape, np.floor(y) + 1, shape / (shape + mean)))

    def draw(self, rng: Generator, mean: Any, shape: Any) -> Any:
        return rng.negative_binomial(shape, shape / (shape + mean)).astype(float)

    def above(self, y: Any, mean: Any, shape: Any) -> Any:
        return distributions.betainc(np.floor(y) + 1, shape, mean / (shape + mean))

    def above_zero(self, mean: Any, shape: Any) -> Any:
        return -np.expm1(-shape * np.log1p(mean / shape))

    def draw_positive(self, rng: Generator, mean: Any, shape: Any) -> Any:
        """Do as for the Poisson. Its rate is gamma, and the first event adds 1 to the shape of that."""
        log_none = np.log1p(rng.random(np.shape(mean)) * np.expm1(-shape * np.log1p(mean / shape)))
        first = shape * np.expm1(-log_none / shape)  # in units in which the whole time is the mean
        rate = rng.gamma(shape + 1, 1 / (shape + first))
        return 1.0 + rng.poisson(rate * np.maximum(mean - first, 0.0))
