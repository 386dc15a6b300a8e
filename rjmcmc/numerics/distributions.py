"""Distribution functions of arrays: SciPy's, or vectorised ones that are several times as fast.

The fast ones take a while to compile, so they serve only within `in_bulk`. They agree with SciPy's to about
1e-9, and leave to it any value for which they have not converged.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inline_kernel, kernel
from rjmcmc.numerics.normal import normal_cdf
from rjmcmc.numerics.special import HALF_LOG_2PI, stirling_remainder
from rjmcmc.numerics.vector import exp, log, log1p

_IS_BULK = ContextVar("is_bulk", default=False)
_LANES = 64  # values that are iterated together, until the slowest has converged
_CONVERGED, _MOST_FRACTION_STEPS = 1e-10, 60
_LARGEST_SUMMED, _SMALLEST_COMPLEMENT = 200.0, 1e-5  # of the gamma's argument; of 1 less its series
_LARGEST_SHAPE = 1e5  # past which a log density would lose digits
_LIFTS = 8  # each of which adds 2 to a Student-t's degrees of freedom
_FAR = 38.0  # sds, past which a normal tail is 0


@contextmanager
def in_bulk(wanted: bool = True) -> Iterator[None]:
    token = _IS_BULK.set(wanted)
    try:
        yield
    finally:
        _IS_BULK.reset(token)


def is_bulk() -> bool:
    return _IS_BULK.get()


def ndtr(z: Any) -> Any:
    return _applied(_normal, "ndtr", z) if is_bulk() else normal_cdf(z)


def stdtr(nu: Any, t: Any) -> Any:
    return _applied(_student, "stdtr", nu, t)


def betainc(a: Any, b: Any, x: Any) -> Any:
    return _applied(_beta, "betainc", a, b, x)


def gammainc(a: Any, x: Any) -> Any:
    return _applied(_gamma, "gammainc", a, x)


def gammaincc(a: Any, x: Any) -> Any:
    return _applied(_gamma_complement, "gammaincc", a, x)


def _applied(fast: Any, name: str, *arguments: Any) -> Any:
    if not is_bulk():
        return _from_scipy(name)(*arguments)
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    flat = [np.require(np.broadcast_to(each, shape), float, "C").ravel() for each in arguments]
    for each in flat:
        each.flags.writeable = False  # one type to compile for
    out = np.empty(math.prod(shape))
    fast(*flat, out, np.empty((7, _LANES)))
    if (is_left := ~(out <= 1)).any():
        out[is_left] = _from_scipy(name)(*(each[is_left] for each in flat))
    return out.reshape(shape)


def _from_scipy(name: str) -> Any:
    from scipy import special  # which a normal polynomial can do without

    return getattr(special, name)


@inline_kernel
def _normal_tail(z: float) -> float:
    """Return the probability past z, from 0 up, by Hart's (1968) rational function 5666."""
    z = _FAR if z > _FAR else z
    top = 33.912866078383 + z * (6.37396220353165 + z * (0.700383064443688 + z * 0.0352624965998911))
    top = 220.206867912376 + z * (221.213596169931 + z * (112.079291497871 + z * top))
    bottom = 86.7807322029461 + z * (16.064177579207 + z * (1.75566716318264 + z * 0.0883883476483184))
    bottom = 637.333633378831 + z * (296.564248779674 + z * bottom)
    return exp(-0.5 * z * z) * top / (440.413735824752 + z * (793.826512519948 + z * bottom))


@kernel
def _normal(z: FloatArray, out: FloatArray, _: FloatArray) -> None:
    for i in range(len(out)):
        tail = _normal_tail(abs(z[i]))
        out[i] = 1 - tail if z[i] > 0 else tail


@inline_kernel
def _gamma_half_ratio(a: float) -> float:
    """Return Gamma(a + 1/2) / Gamma(a), for a from 8 up."""
    r = 1 / a
    s = r * r
    return math.sqrt(a) * exp(r * (-1 / 8 + s * (1 / 192 + s * (-1 / 640 + s * (17 / 14336)))))


@kernel
def _student(nu: FloatArray, t: FloatArray, out: FloatArray, _: FloatArray) -> None:
    """Raise the degrees of freedom by an exact recurrence, then use Hill's (1970) normal score."""
    for i in range(len(out)):
        ratio, half = t[i] * t[i] / nu[i], 0.5 * nu[i]
        x, log_x = 1 / (1 + ratio), -log1p(ratio)
        # I_x(a, 1/2) - I_x(a + 1, 1/2) = x^a sqrt(1 - x) Gamma(a + 1/2) / (Gamma(a + 1) sqrt(pi)).
        terms, above, below = 0.0, 1.0, 1.0
        for k in range(_LIFTS - 1, -1, -1):  # Horner's rule, over a common denominator
            terms = terms * x * (half + k + 0.5) + above
            above, below = above * (half + k), below * (half + k + 0.5)
        terms *= _gamma_half_ratio(half + _LIFTS) / below * exp(half * log_x) * math.sqrt(ratio * x / math.pi)

        a = nu[i] + 2 * _LIFTS - 0.5
        b, y = 48 * a * a, -a * log_x
        series = (((0.4 * y + 3.3) * y + 24) * y + 85.5) / (0.8 * y * y + 100 + b)
        tail = 0.5 * terms + _normal_tail(math.sqrt(y) * (1 + (y + 3 - series) / b))
        out[i] = 1 - tail if t[i] > 0 else tail


@kernel
def _beta(first: FloatArray, second: FloatArray, at: FloatArray, out: FloatArray, work: FloatArray) -> None:
    """Sum the continued fraction of Abramowitz and Stegun's 26.5.8, on the side where it is quick."""
    for start in range(0, len(out), _LANES):
        lanes, own = min(_LANES, len(out) - start), out[start:]
        firsts, seconds, ats = first[start:], second[start:], at[start:]
        for i in range(lanes):
            is_upper = ats[i] * (firsts[i] + seconds[i] + 2) > firsts[i] + 1
            a, b = (seconds[i], firsts[i]) if is_upper else (firsts[i], seconds[i])
            x, rest = (1 - ats[i], ats[i]) if is_upper else (ats[i], 1 - ats[i])
            logs = a * log(x * (a + b) / a) + b * log(rest * (a + b) / b) - HALF_LOG_2PI
            logs += stirling_remainder(a + b)[0] - stirling_remainder(a)[0] - stirling_remainder(b)[0]
            factor = (
                exp(logs) * math.sqrt(b / (a * (a + b)))
                if (min(a, b) > 0) & (a + b < _LARGEST_SHAPE)
                else math.nan
            )
            own[i] = factor
            # Wallis's recurrence: the last numerator and denominator, then the latest, which is over 1.
            work[0, i], work[1, i], work[2, i] = a, b, x
            work[3, i] = work[4, i] = work[5, i] = 1 / (1 - (a + b) * x / (a + 1))
        for m in range(1, _MOST_FRACTION_STEPS):
            moving = 0
            for i in range(lanes):
                a, b, x, latest = work[0, i], work[1, i], work[2, i], work[5, i]
                common = x / ((a + 2 * m - 1) * (a + 2 * m) * (a + 2 * m + 1))
                even = m * (b - m) * (a + 2 * m + 1) * common
                odd = -(a + m) * (a + b + m) * (a + 2 * m - 1) * common
                numerator, denominator = latest + even * work[3, i], 1 + even * work[4, i]
                scale = 1 / (denominator + odd)
                work[3, i], work[4, i] = numerator * scale, denominator * scale
                work[5, i] = (numerator + odd * latest) * scale
                work[6, i] = abs(work[5, i] - latest) - _CONVERGED * latest
                moving += (work[6, i] > 0) & (own[i] == own[i])
            if not moving:
                break
        for i in range(lanes):
            tail = own[i] * work[5, i] if work[6, i] <= 0 else math.nan
            is_upper = ats[i] * (firsts[i] + seconds[i] + 2) > firsts[i] + 1
            own[i] = 1 - tail if is_upper else tail


@kernel
def _gamma(shape: FloatArray, at: FloatArray, out: FloatArray, work: FloatArray) -> None:
    """Sum the series of Abramowitz and Stegun's 6.5.29, whose terms are all positive."""
    for start in range(0, len(out), _LANES):
        lanes, own, shapes, ats = min(_LANES, len(out) - start), out[start:], shape[start:], at[start:]
        for i in range(lanes):
            a, x = shapes[i], ats[i]
            first = exp(a * log(x / a) + (a - x) - HALF_LOG_2PI - stirling_remainder(a)[0]) / math.sqrt(a)
            own[i] = work[0, i] = first if x < _LARGEST_SUMMED else math.nan
        n, moving = 0, 1
        while moving:
            n, moving = n + 2, 0
            for i in range(lanes):
                a, x = shapes[i], ats[i]
                common = work[0, i] * x / ((a + n - 1) * (a + n))
                own[i] += common * (a + n + x)
                work[0, i] = common * x
                moving += work[0, i] > 0.01 * _CONVERGED * own[i]
        for i in range(lanes):
            own[i] = 1.0 if own[i] > 1 else own[i]


@kernel
def _gamma_complement(shape: FloatArray, at: FloatArray, out: FloatArray, work: FloatArray) -> None:
    _gamma(shape, at, out, work)
    for i in range(len(out)):
        out[i] = 1 - out[i] if 1 - out[i] > _SMALLEST_COMPLEMENT else math.nan
