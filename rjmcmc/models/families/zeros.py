"""Counts that have a probability `zi` of a zero from another cause."""

import math
from typing import Any

import numpy as np
import scipy
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.families.counts import CountFamily, NegativeBinomial, Poisson
from rjmcmc.models.families.family import Auxiliary, FamilyParameter, Row, bound_row
from rjmcmc.models.families.links import LOGIT
from rjmcmc.models.families.overdispersion import LARGEST_LINEAR, overdispersion
from rjmcmc.models.priors.distributions import Beta
from rjmcmc.numerics.special import log_difference, logistic
from rjmcmc.numerics.tuples import Floats, added, scaled
from rjmcmc.numerics.vector import exp, log1p

_ZI = FamilyParameter("zi", LOGIT, Beta(1, 1), group="hu")
_ITERATIONS = 20  # of Fisher scoring for the overall level
_EXCESS = 0.5  # added to the total of the counts, so that if all are 1 they still have a level
_count: Any = None


def _inflated(y: float, values: Floats) -> Row:
    (count, slopes), (zi, log_zi, log_rest) = _count(y, values[:-1]), logistic(values[-1])
    counted = log_rest + count
    odds = exp(-abs(counted - log_zi))
    of_a_zero = (counted if counted > log_zi else log_zi) + log1p(odds)
    share = 1.0 if y > 0 else (1.0 if counted > log_zi else odds) / (1 + odds)  # that the count explains
    return counted if y > 0 else of_a_zero, scaled(slopes, share) + (1 - share - zi,)  # noqa: RUF005


def _hurdle(y: float, values: Floats) -> Row:
    (count, slopes), (zero, by_zero) = _count(y, values[:-1]), _count(0.0, values[:-1])
    (zi, log_zi, log_rest), (log_positive, _, of_zero) = logistic(values[-1]), log_difference(0.0, zero)
    # Where even a positive count's probability underflows, nothing is left to condition on.
    truncated = count - log_positive if count - log_positive < math.inf else -math.inf
    slopes = added(slopes, scaled(by_zero, -of_zero)) if y > 0 else scaled(values[:-1], 0.0)
    return log_rest + truncated if y > 0 else log_zi, slopes + (-zi if y > 0 else 1 - zi,)  # noqa: RUF005


class _ExtraZeros(CountFamily):
    """The default priors take their units from the positive counts, which say nothing of `zi`."""

    count: Poisson | NegativeBinomial
    template: Any

    def __init__(self) -> None:
        self.parameters = (*self.count.parameters, _ZI)

    @property
    def row(self) -> Any:
        return bound_row(type(self).template, self.label, _count=self.count.row)

    def working_response(self, y: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        working, weights = self.count.working_response(y, auxiliary)
        return working, np.where(y > 0, weights, 0.0) if y.any() else weights

    def overall_level(self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary) -> float:
        if not y.any():
            return super().overall_level(y, offset, auxiliary)
        y, offset = y[y > 0], offset[y > 0]
        level = super().overall_level(y, offset, auxiliary)
        for _ in range(_ITERATIONS):
            mean, variance = _truncated_poisson(level + offset)
            level += (y.sum() + _EXCESS - mean.sum()) / variance.sum()
        return float(level)

    def information(
        self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary, terms: FloatArray, grouped: bool
    ) -> FloatArray:
        level, is_positive = self.overall_level(y, offset, auxiliary), y > 0
        information = _truncated_poisson(level + offset)[1]
        if is_positive.any() and (grouped or self.count.others):
            start = level + offset[is_positive]
            excess = overdispersion(y[is_positive], start, terms[is_positive], _truncated_poisson)
            information = information / (1 + information * excess)
        return information * max(is_positive.sum(), 1) / len(y)


def _truncated_poisson(linear: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean of the positive counts, and their variance, which is the Fisher information too."""
    rate = np.exp(np.clip(linear, -LARGEST_LINEAR, LARGEST_LINEAR))
    positive = -np.expm1(-rate)
    return rate / positive, rate * scipy.special.gammainc(2, rate) / positive**2


class _ZeroInflated(_ExtraZeros):
    """With probability `zi` the response is 0; otherwise it is a count, which may be 0 too (Lambert 1992)."""

    template = _inflated

    def moments(self, *parameters: Any) -> Any:
        (mean, variance), zi = self.count.moments(*parameters[:-1]), parameters[-1]
        return (1 - zi) * mean, (1 - zi) * (variance + zi * mean**2)

    def cdf(self, y: FloatArray, *parameters: Any) -> Any:
        zi = parameters[-1]
        return np.where(y < 0, 0.0, zi + (1 - zi) * self.count.cdf(y, *parameters[:-1]))

    def draw(self, rng: Generator, *parameters: Any) -> Any:
        counts = self.count.draw(rng, *parameters[:-1])
        return np.where(rng.random(np.shape(counts)) < parameters[-1], 0.0, counts)


class _Hurdle(_ExtraZeros):
    """With probability `zi` the response is 0; otherwise it is a count that is not 0 (Mullahy 1986)."""

    template = _hurdle

    def moments(self, *parameters: Any) -> Any:
        *own, zi = parameters
        (mean, variance), factor = self.count.moments(*own), (1 - zi) / self.count.above_zero(*own)
        return factor * mean, factor * (variance + mean**2) - (factor * mean) ** 2

    def cdf(self, y: FloatArray, *parameters: Any) -> Any:
        *own, zi = parameters
        beyond = self.count.above(np.maximum(y, 0), *own) / self.count.above_zero(*own)
        return np.where(y < 0, 0.0, 1 - (1 - zi) * beyond)

    def draw(self, rng: Generator, *parameters: Any) -> Any:
        counts = self.count.draw_positive(rng, *parameters[:-1])
        return np.where(rng.random(np.shape(counts)) < parameters[-1], 0.0, counts)


class ZeroInflatedPoisson(_ZeroInflated):
    name, aliases, count = "zero-inflated-poisson", ("zip",), Poisson()


class ZeroInflatedNegativeBinomial(_ZeroInflated):
    name, aliases = "zero-inflated-negative-binomial", ("zero-inflated-negbinomial", "zinb")
    count = NegativeBinomial()


class HurdlePoisson(_Hurdle):
    name, count = "hurdle-poisson", Poisson()


class HurdleNegativeBinomial(_Hurdle):
    name, aliases, count = "hurdle-negative-binomial", ("hurdle-negbinomial",), NegativeBinomial()
