"""Logs of the tails of distributions, for compiled code. They keep their digits however far out."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inline_kernel, kernel
from rjmcmc.numerics.special import log_difference, logistic
from rjmcmc.numerics.vector import exp, log, log1p

# log F(x) and log(1 - F(x)); then the density over F(x), and over 1 - F(x).
Tails = tuple[float, float, float, float]
_KNEE, _DEGREE = 5.0, 21  # of the series for Mills's ratio, which is then right to 14 digits
_CONVERGED, _MOST_TERMS, _TINY = 1e-15, 100_000, 1e-300  # of a series or a continued fraction


def _mills_series() -> FloatArray:
    """Fit (x + knee) times Mills's ratio by a polynomial in (x - knee) / (x + knee), highest power first."""

    @np.vectorize
    def smooth(t: float) -> float:  # without SciPy, whose import is a tenth of a small fit
        x = fraction = _KNEE * (1 + t) / (1 - t)
        if x < 2:
            return (x + _KNEE) * math.sqrt(math.pi / 2) * math.erfc(x / math.sqrt(2)) * math.exp(x * x / 2)
        for term in range(200, 0, -1):  # Laplace's continued fraction
            fraction = x + term / fraction
        return (x + _KNEE) / fraction

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(smooth, _DEGREE))[::-1].copy()


_MILLS = _mills_series()


@inline_kernel
def logistic_tails(x: float) -> Tails:
    p, log_p, log_q = logistic(x)
    return log_p, log_q, 1 - p, p


@inline_kernel
def normal_tails(x: float) -> Tails:
    """Unlike erfc, this vectorises."""
    inverse = 1 / (abs(x) + _KNEE)
    t, odd, even = 1 - 2 * _KNEE * inverse, 0.0, 0.0
    for j in range((_DEGREE + 1) // 2):
        odd, even = odd * (t * t) + _MILLS[2 * j], even * (t * t) + _MILLS[2 * j + 1]
    mills, density = (even + t * odd) * inverse, exp(-0.5 * x * x) / math.sqrt(2 * math.pi)
    log_far, log_near = log(mills / math.sqrt(2 * math.pi)) - 0.5 * x * x, log1p(-mills * density)
    by_far, by_near = 1 / mills, density / (1 - mills * density)
    return (log_far, log_near, by_far, by_near) if x < 0 else (log_near, log_far, by_near, by_far)


@inline_kernel
def extreme_value_tails(x: float) -> Tails:
    """F(x) = 1 - exp(-exp(x)), the distribution of the log of an exponential variable."""
    hazard = exp(x)
    log_below, _, by_log_above = log_difference(0.0, -hazard)
    is_vanishing = hazard < _TINY
    by_below = 0.0 if by_log_above == 0 else -by_log_above * hazard
    return x if is_vanishing else log_below, -hazard, 1.0 if is_vanishing else by_below, hazard


@inline_kernel
def _lentz_step(numerator: float, denominator: float, c: float, d: float) -> tuple[float, float]:
    """Take in one more term of a continued fraction, which then changes by the factor c d (Lentz 1976)."""
    c, d = denominator + numerator / c, denominator + numerator * d
    return c if abs(c) > _TINY else _TINY, 1 / (d if abs(d) > _TINY else _TINY)


@kernel
def log_gamma_tail(shape: float, log_x: float, upper: bool) -> float:
    """Return the log of a regularised incomplete gamma function, by its series or its continued fraction."""
    x = math.exp(log_x)
    found, is_above = shape * log_x - x - math.lgamma(shape), x > shape + 1
    if is_above:
        fraction = c = x + 1 - shape
        d = 0.0
        for k in range(1, _MOST_TERMS):
            c, d = _lentz_step(k * (shape - k), x + 2 * k + 1 - shape, c, d)
            fraction *= c * d
            if not abs(c * d - 1) > _CONVERGED:
                break
        found -= math.log(fraction)
    else:
        total = term = 1 / shape
        for k in range(1, _MOST_TERMS):
            term *= x / (shape + k)
            total += term
            if not term > _CONVERGED * total:
                break
        found += math.log(total)
    return found if is_above == upper else log_difference(0.0, min(found, 0.0))[0]


@kernel
def log_beta_tail(a: float, b: float, logit_x: float, upper: bool) -> float:
    """Return the log of a regularised incomplete beta function, by its continued fraction."""
    is_above = logit_x > math.log((a + 1) / (b + 1))
    if is_above:  # where the fraction is slow, and the mirror image's is quick
        a, b, logit_x = b, a, -logit_x
    x, log_x, log_rest = logistic(logit_x)
    fraction, c, d = 1.0, 1.0, 0.0
    for k in range(_MOST_TERMS):
        c, d = _lentz_step(-(a + k) * (a + b + k) * x / ((a + 2 * k) * (a + 2 * k + 1)), 1.0, c, d)
        change = c * d
        c, d = _lentz_step((k + 1) * (b - k - 1) * x / ((a + 2 * k + 1) * (a + 2 * k + 2)), 1.0, c, d)
        fraction *= change * c * d
        if not abs(change - 1) + abs(c * d - 1) > _CONVERGED:
            break
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    found = a * log_x + b * log_rest - log_beta - math.log(a * fraction)
    return found if is_above == upper else log_difference(0.0, min(found, 0.0))[0]
