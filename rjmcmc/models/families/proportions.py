"""The beta family for proportions, and the beta-binomial for successes whose probability varies so."""

import math
from typing import Any

import numpy as np
import scipy
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.jit.decorators import inline_kernel, kernel
from rjmcmc.models.families.continuous import STEP, WIDE_SPREAD
from rjmcmc.models.families.counts import Trials
from rjmcmc.models.families.family import Family, FamilyParameter, ResponseScale, Row
from rjmcmc.models.families.links import LOG, LOGIT, OF_PROBABILITIES, inverse_slope
from rjmcmc.models.priors import distributions as priors
from rjmcmc.numerics import distributions
from rjmcmc.numerics.special import HALF_LOG_2PI, log_factorial, logistic, stirling_remainder
from rjmcmc.numerics.tails import log_beta_tail
from rjmcmc.numerics.tuples import Floats
from rjmcmc.numerics.vector import exp, log, log1p

_MOST_SUMMED = 500  # terms of a beta-binomial's distribution function; past that it is integrated
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_HUGE, _LOG_HUGE = 1e100, math.log(1e100)  # at which a running sum is scaled down
_LANES = 64


def _phi_prior(scale: ResponseScale) -> priors.Prior:
    # The sd of the response's log odds, about 1 / sqrt(phi mean (1 - mean)), is then half_normal(spread).
    variance = float(inverse_slope(LOGIT, np.array(scale.centre)))
    return priors.InverseGamma(0.5, 0.5 / (scale.spread**2 * variance))


@inline_kernel
def _shares(log_odds: float) -> tuple[float, float]:
    """Return p and 1 - p, each with all its digits."""
    small = exp(-abs(log_odds))
    larger = 1 / (1 + small)
    return (small * larger, larger) if log_odds < 0 else (larger, small * larger)


class Beta(Family):
    """By its mean and its precision phi, the sum of the two shapes (Ferrari and Cribari-Neto 2004)."""

    name, aliases, support = "beta", ("beta-family",), "between 0 and 1, and neither of them"
    parameters = (
        FamilyParameter("mean", LOGIT, varies=True),
        FamilyParameter("phi", LOG, _phi_prior, degenerates=True, group="shape", spread=WIDE_SPREAD),
    )
    allowed_links = OF_PROBABILITIES

    @staticmethod
    @inline_kernel
    def row(logit_y: float, values: Floats) -> Row:
        """Return the log density of the log odds."""
        log_odds, log_phi = values
        (_, log_y, log_rest), (_, log_p, log_q) = logistic(logit_y), logistic(log_odds)
        (p, q), phi = _shares(log_odds), exp(log_phi)
        whole, first, second = (
            stirling_remainder(phi),
            stirling_remainder(phi * p),
            stirling_remainder(phi * q),
        )
        misfit = phi * (p * (log_y - log_p) + q * (log_rest - log_q))
        value = misfit + 0.5 * (log_phi + log_p + log_q) - HALF_LOG_2PI + whole[0] - first[0] - second[0]
        by_mean = phi * p * q * (logit_y - log_odds - first[1] + second[1]) + 0.5 * (q - p)
        return value, (by_mean, misfit + 0.5 + phi * (whole[1] - p * first[1] - q * second[1]))

    @staticmethod
    @inline_kernel
    def tail(logit_y: float, values: Floats, upper: bool) -> Row:
        (p, q), phi = _shares(values[0]), exp(values[1])
        a, b, step = phi * p, phi * q, STEP / math.sqrt(1 + phi * p * q)
        up, down = exp(step), exp(-step)
        by_a = log_beta_tail(a * up, b, logit_y, upper) - log_beta_tail(a * down, b, logit_y, upper)
        by_b = log_beta_tail(a, b * up, logit_y, upper) - log_beta_tail(a, b * down, logit_y, upper)
        slopes = (q * by_a - p * by_b) / (2 * step), (by_a + by_b) / (2 * step)
        return log_beta_tail(a, b, logit_y, upper), slopes

    def supports(self, y: FloatArray) -> BoolArray:
        return (y > 0) & (y < 1)

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return scipy.special.logit(y), -np.log(y) - np.log1p(-y)

    def moments(self, mean: Any, phi: Any) -> Any:
        return mean, mean * (1 - mean) / (1 + phi)

    def cdf(self, y: FloatArray, mean: Any, phi: Any) -> Any:
        return distributions.betainc(phi * mean, phi * (1 - mean), np.clip(y, 0, 1))

    def draw(self, rng: Generator, mean: Any, phi: Any) -> Any:
        # Small shapes give values that would round to 0 or 1.
        return np.clip(_draw_shares(rng, mean, phi), np.finfo(float).tiny, np.nextafter(1, 0))


def _draw_shares(rng: Generator, mean: Any, phi: Any) -> Any:
    return rng.beta(*(np.maximum(phi * share, np.finfo(float).tiny) for share in (mean, 1 - mean)))


@inline_kernel
def _log_rising(x: float, count: float) -> tuple[float, float]:
    """Return log Gamma(x + count) - log Gamma(x) + count, and its slope by log x."""
    (upper, upper_slope), (lower, lower_slope) = stirling_remainder(x + count), stirling_remainder(x)
    grown = log1p(count / x)
    value = (x - 0.5) * grown + count * log(x + count) + (upper - lower)
    slope = x * (grown + (upper_slope - lower_slope)) + 0.5 * count / (x + count)
    return (value, slope) if count > 0 else (0.0, 0.0)


class BetaBinomial(Trials):
    """Each row's probability is beta. The variance is the binomial's times (phi + trials) / (phi + 1)."""

    name, aliases = "beta-binomial", ("betabinomial",)
    parameters = (*Trials.parameters, FamilyParameter("phi", LOG, priors.LogNormal(3, 2), group="shape"))

    @staticmethod
    @inline_kernel
    def row(y: float, values: Floats) -> Row:
        (p, q), phi, trials = _shares(values[0]), exp(values[1]), values[2]
        won, lost, whole = _log_rising(phi * p, y), _log_rising(phi * q, trials - y), _log_rising(phi, trials)
        value = won[0] + lost[0] - whole[0] + log_factorial(trials) - log_factorial(trials - y)
        return value if y <= trials else -np.inf, (q * won[1] - p * lost[1], won[1] + lost[1] - whole[1])

    def moments(self, p: Any, phi: Any, trials: Any) -> Any:
        return trials * p, trials * p * (1 - p) * (phi + trials) / (phi + 1)

    def cdf(self, y: FloatArray, p: Any, phi: Any, trials: Any) -> Any:
        shapes = (np.maximum(phi * share, np.finfo(float).tiny) for share in (p, 1 - p))
        count, trials, a, b = np.broadcast_arrays(np.floor(y), trials, *shapes)
        found = np.empty(count.shape)
        _summed_cdf(
            *(np.array(each, float, order="C").ravel() for each in (count, trials, a, b)),
            found.ravel(),
            np.empty((5, _LANES)),
        )
        is_integrated = np.minimum(count + 1, trials - count) > _MOST_SUMMED
        if not is_integrated.any():
            return found
        found[is_integrated] = _integrated_cdf(*(each[is_integrated] for each in (count, trials, a, b)))
        return found

    def draw(self, rng: Generator, p: Any, phi: Any, trials: Any) -> Any:
        return rng.binomial(np.asarray(trials, dtype=np.int64), _draw_shares(rng, p, phi)).astype(float)


@kernel
def _summed_cdf(
    counts: FloatArray,
    trials: FloatArray,
    first: FloatArray,
    second: FloatArray,
    out: FloatArray,
    work: FloatArray,
) -> None:
    """Sum the probabilities on the side that has fewer, each from the one before, for many values abreast."""
    for start in range(0, len(out), _LANES):
        lanes, most = min(_LANES, len(out) - start), 0
        count, ns, firsts, seconds, own = (
            counts[start:],
            trials[start:],
            first[start:],
            second[start:],
            out[start:],
        )
        for i in range(lanes):
            is_above = 2 * count[i] >= ns[i]
            a, b = (seconds[i], firsts[i]) if is_above else (firsts[i], seconds[i])
            last = ns[i] - count[i] - 1 if is_above else count[i]
            last = last if last < _MOST_SUMMED else -1.0
            work[0, i], work[1, i], work[2, i] = a, b, last
            # The sum is exp(work[4]) times own[i], since its first term may underflow.
            work[3, i], work[4, i] = 1.0, _log_rising(b, ns[i])[0] - _log_rising(a + b, ns[i])[0]
            own[i], most = 1.0 if last >= 0 else 0.0, max(most, int(last))
        for k in range(most):
            for i in range(lanes):
                a, b, n = work[0, i], work[1, i], ns[i]
                term = work[3, i] * (n - k) * (a + k) / ((k + 1) * (b + n - k - 1)) if k < work[2, i] else 0.0
                is_huge = own[i] + term > _HUGE
                shrink = 1 / _HUGE if is_huge else 1.0
                own[i], work[3, i] = (own[i] + term) * shrink, term * shrink
                work[4, i] += _LOG_HUGE if is_huge else 0.0
        for i in range(lanes):
            tail = min(exp(work[4, i] + log(own[i])), 1.0)
            own[i] = 1 - tail if 2 * count[i] >= ns[i] else tail


def _integrated_cdf(count: FloatArray, trials: FloatArray, a: FloatArray, b: FloatArray) -> FloatArray:
    """At most `count` succeed if the row's probability lies below a beta(count + 1, trials - count).

    The narrower of the two is integrated over. Its shapes are large, so its log odds are nearly normal.
    """
    c, d = count + 1, trials - count
    is_swapped = 1 / a + 1 / b < 1 / c + 1 / d
    a, b, c, d = np.where(is_swapped, [c, d, a, b], [a, b, c, d])
    below, total = np.zeros((2, len(a)))
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        shift = node * np.sqrt(1 / c + 1 / d)
        weight = weight * np.exp(node**2 / 2 + c * shift - (c + d) * np.log1p(c / (c + d) * np.expm1(shift)))
        below += weight * distributions.betainc(a, b, scipy.special.expit(np.log(c / d) + shift))
        total += weight
    return np.where(is_swapped, 1 - below / total, below / total)
