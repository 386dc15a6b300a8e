"""Priors as compiled code: each parameter is a function of a real number z, whose own density is known.

Location and scale are taken out, so z is of order 1 whatever the units, and a parameter whose prior
depends on others is non-centred.
"""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.jit.decorators import allocating_kernel, inline_kernel, inner_kernel, kernel
from rjmcmc.numerics.circular import TURN, wrapped
from rjmcmc.numerics.random import draw_truncated_normal
from rjmcmc.numerics.special import HALF_LOG_2PI, log_normal_mass

# The first four are a + b z; Student's has c degrees of freedom.
NORMAL, STUDENT, LAPLACE, FLAT = 0, 1, 2, 3
LOG_NORMAL, HALF_NORMAL, HALF_CAUCHY, GAMMA, INVERSE_GAMMA, HALF_FLAT = 4, 5, 6, 7, 8, 9
BETA, UNIFORM, DIRICHLET = 10, 11, 12
# Also a + b z. A run of such elements has a spherical Student-t density, with c degrees of freedom.
MULTIVARIATE_STUDENT = 13
LOG_UNIFORM, TRUNCATED_NORMAL = 14, 15
ANGLE = 16  # whose z lies on a circle: any two that differ by 2 pi are the same

_IMPROPER_SD = 3.0  # of the normal from which z is drawn where its prior is flat

# One for each scalar parameter, after those that it depends on.
ELEMENT = np.dtype(
    [
        ("index", np.int64),  # in z and theta
        ("kind", np.int64),
        ("arguments", np.float64, 3),
        ("parents", np.int64, 3),  # the index of the parameter that stands for an argument, or -1
        ("limits", np.float64, 2),  # of a truncated normal
        ("constant", np.float64),  # of the log density of z; NaN if it depends on a parent
        ("information", np.float64),  # the data's rough precision for a parameter whose scale is a parent
        ("run", np.int64),  # on the last element of a Dirichlet or a multivariate Student-t, its length
        ("ignored", np.int64),  # whether its density is left out, to find the likelihood's own maximum
    ]
)


@kernel
def log_constant(element: np.void, a: float, b: float, c: float) -> float:
    kind = element["kind"]
    if kind == TRUNCATED_NORMAL:
        low, high = element["limits"][0], element["limits"][1]
        return -HALF_LOG_2PI - math.log(b) - log_normal_mass((low - a) / b, (high - a) / b)
    if kind == ANGLE:
        return -math.log(TURN)
    if kind in (NORMAL, LOG_NORMAL):
        return -HALF_LOG_2PI
    if kind == STUDENT:
        return math.lgamma(0.5 * (c + 1)) - math.lgamma(0.5 * c) - 0.5 * math.log(c * math.pi)
    if kind == LAPLACE:
        return -math.log(2.0)
    if kind == HALF_NORMAL:
        return math.log(2.0) - HALF_LOG_2PI
    if kind == HALF_CAUCHY:
        return -math.log(math.pi / 2)
    if kind in (GAMMA, INVERSE_GAMMA, DIRICHLET):
        return -math.lgamma(a)
    return math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) if kind == BETA else 0.0


@inline_kernel
def _logistic(z: float) -> tuple[float, float, float]:
    """As `special.logistic`, which is made for vectorised loops and is slower on one number."""
    small = math.exp(-abs(z))
    log_p = min(z, 0.0) - math.log(1 + small)
    return (small if z < 0 else 1.0) / (1 + small), log_p, log_p - z


@kernel
def _truncated_normal(
    z: float, mean: float, sd: float, low: float, high: float
) -> tuple[float, float, float, float]:
    """As `transform`. Between two limits z is a logit; beside one, the log of the distance in sds."""
    if high - low < math.inf:
        p, log_p, log_q = _logistic(z)
        theta, derivative = low + (high - low) * p, (high - low) * p * (1 - p)
        log_jacobian, slope = math.log(high - low) + log_p + log_q, 1 - 2 * p
    else:
        derivative = sd * math.exp(z) if high == math.inf else -sd * math.exp(z)
        theta = derivative + (low if high == math.inf else high)
        log_jacobian, slope = math.log(sd) + z, 1.0
    standard = (theta - mean) / sd
    return theta, log_jacobian - 0.5 * standard * standard, derivative, slope - standard * derivative / sd


@inline_kernel
def transform(element: np.void, z: float, a: float, b: float, c: float) -> tuple[float, float, float, float]:
    """Return the parameter and the log density of z, less its constant, then the derivatives of both."""
    kind = element["kind"]
    if kind == NORMAL:
        return a + b * z, -0.5 * z * z, b, -z
    if kind == STUDENT:
        return a + b * z, -0.5 * (c + 1) * math.log1p(z * z / c), b, -(c + 1) * z / (c + z * z)
    if kind == LAPLACE:
        return a + b * z, -abs(z), b, -math.copysign(1.0, z)
    if kind == FLAT:
        return z, 0.0, 1.0, 0.0
    if kind == MULTIVARIATE_STUDENT:  # whose density is added for the whole run
        return a + b * z, 0.0, b, 0.0
    if kind == LOG_NORMAL:
        theta = math.exp(a + b * z)
        return theta, -0.5 * z * z, b * theta, -z
    if kind in (BETA, UNIFORM, LOG_UNIFORM):
        p, log_p, log_q = _logistic(z)
        if kind == BETA:
            return p, a * log_p + b * log_q, p * (1 - p), a - (a + b) * p
        log_density = log_p + log_q if a < b else math.nan
        if kind == UNIFORM:
            return a + (b - a) * p, log_density, (b - a) * p * (1 - p), 1 - 2 * p
        log_range = math.log(b / a)
        theta = a * math.exp(log_range * p)
        return theta, log_density, theta * log_range * p * (1 - p), 1 - 2 * p
    if kind == ANGLE:
        return a * (wrapped(z) + math.pi) / TURN, 0.0, a / TURN, 0.0
    if kind == TRUNCATED_NORMAL:
        return _truncated_normal(z, a, b, element["limits"][0], element["limits"][1])
    u = math.exp(z)
    if kind == HALF_NORMAL:
        return a * u, z - 0.5 * u * u, a * u, 1 - u * u
    if kind == HALF_CAUCHY:
        return a * u, z - math.log1p(u * u), a * u, 2 / (1 + u * u) - 1
    if kind == INVERSE_GAMMA:
        return b * u, -a * z - 1 / u, b * u, 1 / u - a
    if kind == HALF_FLAT:
        return u, z, u, 1.0
    # A Dirichlet is gammas, divided later by their sum.
    return u / b, a * z - u, u / b, a - u


@kernel
def unconstrain(element: np.void, theta: float, a: float, b: float) -> float:
    """Return the z that gives a parameter; NaN outside its support."""
    kind = element["kind"]
    if kind == ANGLE:
        return wrapped(theta / a * TURN - math.pi)
    if kind == LOG_UNIFORM:
        return math.log(math.log(theta / a) / math.log(b / theta))
    if kind == TRUNCATED_NORMAL:
        above, below = theta - element["limits"][0], element["limits"][1] - theta
        return math.log(above / below if above + below < math.inf else min(above, below) / b)
    if kind in (NORMAL, STUDENT, LAPLACE, MULTIVARIATE_STUDENT):
        return (theta - a) / b
    if kind == LOG_NORMAL:
        return (math.log(theta) - a) / b
    if kind in (BETA, UNIFORM):
        return math.log(theta / (1 - theta) if kind == BETA else (theta - a) / (b - theta))
    if kind in (HALF_NORMAL, HALF_CAUCHY, INVERSE_GAMMA):
        return math.log(theta / (b if kind == INVERSE_GAMMA else a))
    return theta if kind == FLAT else math.log(theta if kind == HALF_FLAT else theta * b)


@inner_kernel
def _log_gamma_draw(rng: Generator, shape: float) -> float:
    if shape >= 1:
        return math.log(rng.standard_gamma(shape))
    # In logs, since a small shape gives draws that underflow.
    return math.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential() / shape


@inner_kernel
def draw_z(rng: Generator, element: np.void, a: float, b: float, c: float) -> float:
    """Draw z from its prior or, if that is improper, from a wide substitute. A run has its marginals."""
    kind = element["kind"]
    if kind == ANGLE:
        return TURN * rng.random() - math.pi
    if kind == TRUNCATED_NORMAL:
        low, high = (element["limits"][0] - a) / b, (element["limits"][1] - a) / b
        if not low < high:  # a parent has overflowed, and rejection would never end
            return math.nan
        return unconstrain(element, a + b * draw_truncated_normal(rng, low, high), a, b)
    if kind in (GAMMA, DIRICHLET, INVERSE_GAMMA):
        log_gamma = _log_gamma_draw(rng, a)
        return -log_gamma if kind == INVERSE_GAMMA else log_gamma
    if kind == BETA:
        return _log_gamma_draw(rng, a) - _log_gamma_draw(rng, b)
    if kind in (UNIFORM, LOG_UNIFORM):
        return math.log(rng.standard_exponential() / rng.standard_exponential())
    if kind == LAPLACE:
        return rng.standard_exponential() - rng.standard_exponential()
    z = rng.standard_normal()
    if kind in (STUDENT, MULTIVARIATE_STUDENT):
        return z * math.exp(0.5 * (math.log(0.5 * c) - _log_gamma_draw(rng, 0.5 * c)))
    if kind in (HALF_NORMAL, HALF_CAUCHY):
        return math.log(abs(z if kind == HALF_NORMAL else z / rng.standard_normal()))
    return _IMPROPER_SD * z if kind in (FLAT, HALF_FLAT) else z


@inner_kernel
def arguments(element: np.void, theta: FloatArray) -> tuple[float, float, float]:
    fixed, parents = element["arguments"], element["parents"]
    a = fixed[0] if parents[0] < 0 else theta[parents[0]]
    b = fixed[1] if parents[1] < 0 else theta[parents[1]]
    return a, b, fixed[2] if parents[2] < 0 else theta[parents[2]]


@inner_kernel
def partial_centring_factor(element: np.void, scale: float) -> float:
    """Return the factor on z that keeps its posterior width near 1 whatever the parent scale.

    It runs from 1, non-centred, where the data say little, to centred where they say much
    (Papaspiliopoulos, Roberts and Sköld 2007).
    """
    return 1 / math.sqrt(1 + element["information"] * scale * scale) if element["information"] else 1.0


@inline_kernel
def constrain(elements: np.ndarray, z: FloatArray, theta: FloatArray) -> float:
    """Fill in the parameters of these elements, and return the log prior density of their z."""
    total = squares = 0.0
    for element in elements:
        j, kind = element["index"], element["kind"]
        a, b, c = arguments(element, theta)
        factor = partial_centring_factor(element, b)
        theta[j], log_density, _, _ = transform(element, factor * z[j], a, b, c)
        constant = log_constant(element, a, b, c) if math.isnan(element["constant"]) else element["constant"]
        if not element["ignored"]:
            total += log_density + constant + (math.log(factor) if factor != 1 else 0.0)
        if kind == MULTIVARIATE_STUDENT and not element["ignored"]:
            squares += z[j] * z[j]
            if element["run"]:
                total, squares = total - 0.5 * (c + element["run"]) * math.log1p(squares / c), 0.0
        if kind == DIRICHLET and element["run"]:
            first, whole = j + 1 - element["run"], 0.0
            for i in range(first, j + 1):
                whole += theta[i]
            for i in range(first, j + 1):
                theta[i] /= whole
    return total


@inner_kernel
def pull_back(elements: np.ndarray, z: FloatArray, theta: FloatArray, gradient: FloatArray) -> None:
    """Turn a likelihood's gradient by theta into the posterior's by z.

    The only parent allowed for is the scale of a normal, Student or Laplace prior, as in a regression.
    """
    run_precision = 0.0
    for e in range(len(elements) - 1, -1, -1):
        element = elements[e]
        j = element["index"]
        a, b, c = arguments(element, theta)
        factor = partial_centring_factor(element, b)
        standard = factor * z[j]
        _, _, derivative, slope = transform(element, standard, a, b, c)
        if element["kind"] == MULTIVARIATE_STUDENT:
            if element["run"]:
                squares = 0.0
                for member in elements[e + 1 - element["run"] : e + 1]:
                    squares += z[member["index"]] ** 2
                run_precision = (c + element["run"]) / (c + squares)
            slope = -run_precision * z[j]
        slope = 0.0 if element["ignored"] else slope
        if element["parents"][1] >= 0:
            through_prior = (slope * standard + 1) * element["information"] * b
            gradient[element["parents"][1]] += factor * factor * (gradient[j] * standard - through_prior)
        gradient[j] = factor * (gradient[j] * derivative + slope)


@inner_kernel
def draw_prior(rng: Generator, elements: np.ndarray, z: FloatArray, theta: FloatArray) -> None:
    for e in range(len(elements)):
        element = elements[e]
        a, b, c = arguments(element, theta)
        z[element["index"]] = draw_z(rng, element, a, b, c) / partial_centring_factor(element, b)
        constrain(elements[e : e + 1], z, theta)


@kernel
def constrain_each(elements: np.ndarray, z: FloatArray, theta: FloatArray) -> None:
    for s in range(len(z)):
        constrain(elements, z[s], theta[s])


@allocating_kernel
def log_prior_each(elements: np.ndarray, z: FloatArray) -> FloatArray:
    theta, found = np.zeros(z.shape[1]), np.zeros(len(z))
    for s in range(len(z)):
        found[s] = constrain(elements, z[s], theta)
    return found


@allocating_kernel
def draw_prior_each(rng: Generator, elements: np.ndarray, z: FloatArray) -> None:
    theta = np.zeros(z.shape[1])
    for s in range(len(z)):
        draw_prior(rng, elements, z[s], theta)


def angles(elements: np.ndarray) -> BoolArray:
    """Return which places of z are angles."""
    return elements["kind"][elements["index"].argsort()] == ANGLE


def positives(elements: np.ndarray) -> BoolArray:
    """Return which parameters are above 0 wherever their priors are."""
    elements = elements[elements["index"].argsort()]
    kind, has_fixed_low = elements["kind"], elements["parents"][:, 0] < 0
    always = (
        LOG_NORMAL,
        HALF_NORMAL,
        HALF_CAUCHY,
        GAMMA,
        INVERSE_GAMMA,
        HALF_FLAT,
        BETA,
        DIRICHLET,
        LOG_UNIFORM,
    )
    from_zero = (kind == UNIFORM) & has_fixed_low & (elements["arguments"][:, 0] >= 0)
    return np.isin(kind, always) | from_zero | ((kind == TRUNCATED_NORMAL) & (elements["limits"][:, 0] >= 0))
