"""Special functions that vectorise, and that keep their digits when the arguments are huge."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.numerics.vector import exp, log, log1p

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_SERIES_RANGE = -0.1  # above which 1 - exp(x) is summed as a series
_FAR_TAIL = 35.0


@inline_kernel
def stirling_remainder(x: float) -> tuple[float, float]:
    """Return log Gamma(x) less Stirling's (x - 1/2) log x - x + log(2 pi) / 2, and its derivative.

    Densities written with it have no large terms that cancel.
    """
    small = x < 6.0
    shifted = x + 6.0 if small else x
    r = 1 / shifted
    t = r * r
    value = r * (1 / 12 - t * (1 / 360 - t * (1 / 1260 - t * (1 / 1680 - t * (1 / 1188 - t * 691 / 360360)))))
    slope = -t * (1 / 12 - t * (1 / 120 - t * (1 / 252 - t * (1 / 240 - t * (1 / 132 - t * 691 / 32760)))))
    # Gamma(x + 6) = x (x + 1) ... (x + 5) Gamma(x), with the factors in pairs.
    a = x * (x + 5)
    b, c = a + 4, a + 6
    product, log_ratio = a * b * c, log(shifted / x)
    t3 = t * t * t
    step = (x - 0.5) * log_ratio - 6 - log(product * t3)
    step_slope = log_ratio + 0.5 / x - 0.5 * r - (2 * x + 5) * (b * c + a * (b + c)) / product
    return value + (step if small else 0.0), slope + (step_slope if small else 0.0)


@inline_kernel
def log_factorial(n: float) -> float:
    return (n + 0.5) * log(n + 1) - (n + 1) + HALF_LOG_2PI + stirling_remainder(n + 1)[0]


@inline_kernel
def logistic(x: float) -> tuple[float, float, float]:
    """Return p = 1 / (1 + exp(-x)), log p and log(1 - p)."""
    small = exp(-abs(x))
    shared = log1p(small)
    p = (small if x < 0 else 1.0) / (1 + small)
    return p, (0.0 if x > 0 else x) - shared, (0.0 if x < 0 else -x) - shared


@inline_kernel
def log_difference(larger: float, smaller: float) -> tuple[float, float, float]:
    """Return log(exp(larger) - exp(smaller)), and its slopes by the two."""
    x = smaller - larger
    ratio = exp(x)
    high = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880))))
    series = -x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * high))))
    rest = series if x > _SERIES_RANGE else 1 - ratio
    # What 1 - ratio rounds away is the whole of the log where the ratio is tiny.
    lost = 0.0 if x > _SERIES_RANGE else ((1 - rest) - ratio) / rest
    return larger + (log(rest) + lost), 1 / rest, -ratio / rest


@inline_kernel
def log_normal_mass(low: float, high: float) -> float:
    """Return the log probability that a standard normal lies between two limits."""
    if low + high < 0:  # the upper tail keeps its digits
        low, high = -high, -low
    if low < _FAR_TAIL:
        return math.log(0.5 * (math.erfc(low / math.sqrt(2)) - math.erfc(high / math.sqrt(2))))
    # Mills's ratio, since erfc would underflow.
    log_tail = -0.5 * low * low - HALF_LOG_2PI - math.log(low + 1 / (low + 2 / low))
    return log_tail + math.log1p(-low / high * math.exp(0.5 * (low - high) * (low + high)))


def log_factorials(counts: FloatArray) -> FloatArray:
    """Return those of an array, from Python. SciPy's gammaln is slow to import."""
    distinct, places = np.unique(counts, return_inverse=True)
    return np.array([math.lgamma(count + 1) for count in distinct.tolist()])[places]
