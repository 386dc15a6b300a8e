"""The density of a normal mixture, for values that stand for intervals of a given width.

A value's density is its interval's probability divided by the width. Width 0 gives the usual density.
Components are the rows of an array with the columns WEIGHT, MEAN and SD.
"""

import math

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import interleaved_kernel, kernel
from rjmcmc.numerics.vector import exp, log

WEIGHT, MEAN, SD = 0, 1, 2
UNDERFLOW = 1e-200  # a density below this may have lost terms, and is worked out again in logs
_ROOT_2PI, _ROOT_HALF = math.sqrt(2 * math.pi), math.sqrt(0.5)
_NARROW = 0.02  # an interval's half-width in sds, below which a series gives its probability
_TOUCHING = 1e-13  # of its width, by which an interval may miss the one before through rounding error
_FAR_TAIL = 30  # sds, past which the asymptotic series of Mills' ratio replaces erfc
_POINT, _UNRESOLVED = 1e-4, 1e-12  # half-widths, relative to 1 / z and to z, that count as none


@interleaved_kernel
def normal_densities(values: FloatArray, width: float, mean: float, sd: float, out: FloatArray) -> None:
    half, peak = 0.5 * width / sd, 1 / (sd * _ROOT_2PI)
    if width == 0:
        rate = -0.5 / (sd * sd)
        for i in range(len(values)):
            out[i] = peak * exp(rate * (values[i] - mean) ** 2)
        return
    if half > _NARROW:
        above = 0.0  # twice the nearer tail at an interval's upper end, which is often the next one's lower
        for i in range(len(values)):
            z = (values[i] - mean) / sd
            is_next = i > 0 and abs(values[i] - values[i - 1] - width) < _TOUCHING * width
            below = above if is_next else math.erfc(abs(z - half) * _ROOT_HALF)
            above = math.erfc(abs(z + half) * _ROOT_HALF)
            out[i] = (2 - below - above if abs(z) < half else abs(below - above)) / (2 * width)
        return
    # On a narrow interval that difference loses digits, and the mean of Taylor's series does not.
    h = half * half
    c0 = peak * (1 - h / 6 + h * h / 40 - h**3 / 336)
    c1 = peak * h * (1 / 6 - h / 20 + h * h / 112)
    c2 = peak * h * h * (1 / 120 - h / 336)
    c3 = peak * h**3 / 5040
    for i in range(len(values)):
        z2 = ((values[i] - mean) / sd) ** 2
        out[i] = exp(-0.5 * z2) * (c0 + z2 * (c1 + z2 * (c2 + z2 * c3)))


@kernel
def _log_upper_tail(z: float) -> float:
    if z < _FAR_TAIL:
        return math.log(0.5 * math.erfc(z * _ROOT_HALF))
    t = 1 / (z * z)
    return -0.5 * z * z + math.log((1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t)))) / (z * _ROOT_2PI))


@kernel
def log_component_density(value: float, width: float, component: FloatArray) -> float:
    """Return the log of a component's weight times its density, however far out the value lies."""
    z, half = abs(value - component[MEAN]) / component[SD], 0.5 * width / component[SD]
    if half * (1 + z) < _POINT or half < _UNRESOLVED * z:
        return math.log(component[WEIGHT] / (component[SD] * _ROOT_2PI)) - 0.5 * z * z
    near, far = _log_upper_tail(z - half), _log_upper_tail(z + half)
    return math.log(component[WEIGHT] / width) + near + math.log(-math.expm1(far - near))


@kernel
def log_add(total: float, term: float) -> float:
    """Add a component's term to a density that underflowed, in logs. Either may be -inf."""
    if not term > -math.inf:
        return total
    return max(total, term) + math.log1p(math.exp(-abs(total - term)))


@kernel
def log_densities(
    values: FloatArray, width: float, components: FloatArray, density: FloatArray, out: FloatArray
) -> None:
    """Take the logs of the mixture's `density` at the values, recomputing those that underflowed."""
    underflows = 0
    for i in range(len(values)):
        out[i] = log(density[i])
        underflows += not density[i] > UNDERFLOW
    for i in range(len(values) if underflows else 0):
        if not density[i] > UNDERFLOW:
            out[i] = -math.inf
            for j in range(len(components)):
                out[i] = log_add(out[i], log_component_density(values[i], width, components[j]))


@kernel
def pointwise(
    values: FloatArray, width: float, draws: FloatArray, sizes: IntArray, scratch: FloatArray, out: FloatArray
) -> None:
    """Fill the (draw, value) array `out` with log densities; `scratch` is (2, value)."""
    density, one = scratch[0], scratch[1]
    for s in range(len(draws)):
        components = draws[s, : sizes[s]]
        for i in range(len(values)):
            density[i] = 0.0
        for j in range(len(components)):
            normal_densities(values, width, components[j, MEAN], components[j, SD], one)
            weight = components[j, WEIGHT]
            for i in range(len(values)):
                density[i] += weight * one[i]
        log_densities(values, width, components, density, out[s])


@kernel
def fill_log_terms(
    values: FloatArray, width: float, draws: FloatArray, sizes: IntArray, out: FloatArray
) -> None:
    """Fill the (draw, component, value) array `out` with the logs of weight times density."""
    for s in range(len(draws)):
        for j in range(sizes[s]):
            component, terms = draws[s, j], out[s, j]
            weight, mean, sd = component[WEIGHT], component[MEAN], component[SD]
            if width == 0:
                log_peak = math.log(weight / (sd * _ROOT_2PI))
                for i in range(len(values)):
                    terms[i] = log_peak - 0.5 * ((values[i] - mean) / sd) ** 2
                continue
            normal_densities(values, width, mean, sd, terms)
            for i in range(len(values)):
                is_usable = terms[i] > UNDERFLOW
                terms[i] = (
                    log(weight * terms[i])
                    if is_usable
                    else log_component_density(values[i], width, component)
                )
