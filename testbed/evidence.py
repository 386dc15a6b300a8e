"""Standard problems for the evidence, each with its answer from a closed form or quadrature.

All but the last three are bare likelihoods in a box, which any nested sampler can take.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Box(NamedTuple):
    """A likelihood of `theta` and any constants, under a uniform prior."""

    log_likelihood: Callable
    low: float
    high: float
    dimension: int
    log_evidence: float
    constants: dict | None = None


def grid(low, high, count):
    """Return the midpoints of equal cells, and the log of their width."""
    edges = np.linspace(low, high, count + 1)
    return (edges[1:] + edges[:-1]) / 2, math.log((high - low) / count)


def _eggbox(theta):
    return (2 + math.cos(0.5 * theta[0]) * math.cos(0.5 * theta[1])) ** 5


def eggbox():
    """18 peaks of one height (Feroz, Hobson and Bridges 2009)."""
    cosines = np.cos(grid(0, 5 * math.pi, 1200)[0])
    heights = (2 + cosines[:, None] * cosines) ** 5
    return Box(_eggbox, 0, 10 * math.pi, 2, special.logsumexp(heights, b=1 / heights.size))


def _shells(theta):
    squares = np.dot(theta, theta) + 3.5**2
    near, far = math.sqrt(squares - 7 * abs(theta[0])), math.sqrt(squares + 7 * abs(theta[0]))
    return (
        np.logaddexp(-0.5 * ((near - 2) / 0.1) ** 2, -0.5 * ((far - 2) / 0.1) ** 2)
        - HALF_LOG_2PI
        - math.log(0.1)
    )


def shells(d):
    """Two thin spheres, 7 apart (Feroz and Hobson 2008)."""
    radius, log_step = grid(0.5, 3.5, 3000)
    log_area = math.log(d) + d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1) + (d - 1) * np.log(radius)
    one = special.logsumexp(log_area + stats.norm(2, 0.1).logpdf(radius)) + log_step
    return Box(_shells, -6, 6, d, one + math.log(2 / 12**d))


def _log_gamma(theta):
    total = len(theta) * math.log(30) - math.log(4)
    for j in range(len(theta)):
        u, v = 30 * theta[j] - 20, 30 * theta[j] - 10
        is_skewed = j == 0 or 2 <= j < len(theta) / 2 + 1
        own = u - math.exp(u) if is_skewed else -0.5 * u * u - HALF_LOG_2PI
        if j < 2:
            own = np.logaddexp(own, v - math.exp(v) if is_skewed else -0.5 * v * v - HALF_LOG_2PI)
        total += own
    return total


def log_gamma(d):
    """Four modes, with one long tail on half the axes (Beaujean and Caldwell 2013). It is a density."""
    return Box(_log_gamma, 0, 1, d, 0.0)


def _rosenbrock(theta):
    total = 0.0
    for j in range(1, len(theta)):
        total += (10 * (theta[j] - theta[j - 1] ** 2)) ** 2 + (theta[j - 1] - 1) ** 2
    return -total


def rosenbrock(d):
    """Curved valleys, one after another. The integral is a forward recursion along them."""
    x, log_step = grid(-5, 5, 1600)
    transition, mass = np.exp(-((10 * (x[:, None] - x**2)) ** 2) - (x - 1) ** 2), np.ones(len(x))
    for _ in range(d - 1):
        mass = transition @ mass
    return Box(_rosenbrock, -5, 5, d, math.log(mass.sum()) + d * (log_step - math.log(10)))


def _funnel(theta):
    log_variance, rest = theta[0], theta[1:]
    squares = (log_variance / 3) ** 2 + np.dot(rest, rest) / math.exp(log_variance)
    return -0.5 * (squares + len(rest) * log_variance) - math.log(3) - len(theta) * HALF_LOG_2PI


def funnel(d):
    """Neal's (2003) funnel, as a likelihood."""
    log_variance, log_step = grid(-20, 20, 4000)
    inside = special.erf(20 / np.sqrt(2 * np.exp(log_variance))) ** (d - 1)
    mass = inside @ stats.norm(0, 3).pdf(log_variance)
    return Box(_funnel, -20, 20, d, math.log(mass) + log_step - d * math.log(40))


def _normals(theta, weights, widths, centres):
    total = -np.inf
    for m in range(len(weights)):
        own = math.log(weights[m]) - len(theta) * (math.log(widths[m]) + HALF_LOG_2PI)
        for j in range(len(theta)):
            own -= 0.5 * ((theta[j] - centres[m, j]) / widths[m]) ** 2
        total = np.logaddexp(total, own)
    return total


def normals(weights, widths, centres, half_width):
    weights, widths = np.array(weights, dtype=float), np.array(widths, dtype=float)
    each = stats.norm(centres, widths[:, None])
    inside, d = np.prod(each.cdf(half_width) - each.cdf(-half_width), axis=1), centres.shape[1]
    log_evidence = math.log(weights @ inside) - d * math.log(2 * half_width)
    return Box(
        _normals,
        -half_width,
        half_width,
        d,
        log_evidence,
        {"weights": weights, "widths": widths, "centres": centres},
    )


def four_modes(d, widths):
    """At the corners of a square, with shares of 0.4, 0.3, 0.2 and 0.1."""
    corners = 4.0 * np.array([[1, 1], [-1, 1], [1, -1], [-1, -1]])
    return normals([0.4, 0.3, 0.2, 0.1], widths, np.pad(corners, [(0, 0), (0, d - 2)]), 10)


def spike_and_slab(d):
    """A phase transition, on which tempering fails (Skilling 2006)."""
    return normals([1, 100], [0.1, 0.01], np.zeros((2, d)), 0.5)


BOXES = {
    "eggbox": eggbox,
    "shells-2": lambda: shells(2),
    "shells-10": lambda: shells(10),
    "shells-30": lambda: shells(30),
    "log-gamma-10": lambda: log_gamma(10),
    "rosenbrock-10": lambda: rosenbrock(10),
    "funnel-10": lambda: funnel(10),
    "four-modes-2": lambda: four_modes(2, (0.1, 0.3, 0.6, 1)),
    "four-modes-10": lambda: four_modes(10, (0.5, 0.7, 0.85, 1)),
    "spike-and-slab-20": lambda: spike_and_slab(20),
}


def funnel_prior_evidence(y):
    """Of y ~ N(effect, 1), with effects N(0, scale) and a scale that is LogNormal(0, 1.5)."""
    log_scale, log_step = grid(-10, 10, 2000)
    given = stats.norm.logpdf(y[:, None], scale=np.hypot(1, np.exp(log_scale))).sum(axis=0)
    return special.logsumexp(given + stats.norm(0, 1.5).logpdf(log_scale)) + log_step


def separated_mixture_evidence(clusters):
    """Of a normal mixture with means N(0, 20), sds LogNormal(0, 0.5) and flat weights.

    The rows of `clusters` are so far apart that only the k! labellings of one allocation count.
    """
    (k, each), (log_sd, log_step) = clusters.shape, grid(-3, 3, 600)
    total = math.lgamma(k + 1) + math.lgamma(k) + k * math.lgamma(each + 1) - math.lgamma(k * (each + 1))
    for y in clusters:
        given = [stats.multivariate_normal.logpdf(y, cov=400 + sd**2 * np.eye(each)) for sd in np.exp(log_sd)]
        total += special.logsumexp(given + stats.norm(0, 0.5).logpdf(log_sd)) + log_step
    return total


PERIODS, AMPLITUDE_SD = (1.25, 1000.0), 3.0


def sinusoid_evidences(t, y, most):
    """Of 0 to `most` sinusoids, 2 at most, in unit noise, with log-uniform periods and normal amplitudes.

    The amplitudes are integrated exactly, and the frequencies on a grid.
    """
    frequency, log_step = grid(1 / PERIODS[1], 1 / PERIODS[0], int((40 if most == 1 else 16) * np.ptp(t)))
    log_prior = log_step - np.log(frequency * math.log(PERIODS[1] / PERIODS[0]))
    waves = AMPLITUDE_SD * np.exp(2j * np.pi * np.outer(frequency, t))
    cos, sin = waves.real.copy(), waves.imag.copy()

    def one_more(precision):
        """Return the log evidence with another sinusoid at each frequency, less that without."""
        p_cos, p_sin = cos @ precision, sin @ precision
        a, b, c = (np.einsum("ij,ij->i", *pair) for pair in ((p_cos, cos), (p_cos, sin), (p_sin, sin)))
        u, v, determinant = p_cos @ y, p_sin @ y, (1 + a) * (1 + c) - b * b
        return log_prior + 0.5 * (
            ((1 + c) * u * u - 2 * b * u * v + (1 + a) * v * v) / determinant - np.log(determinant)
        )

    identity, none = np.eye(len(t)), stats.norm.logpdf(y).sum()
    first = one_more(identity)
    if most == 1:
        return none + np.array([0, special.logsumexp(first)])
    second = [
        special.logsumexp(one_more(np.linalg.inv(identity + np.outer(c, c) + np.outer(s, s))))
        for c, s in zip(cos, sin, strict=True)
    ]
    return none + np.array([0, special.logsumexp(first), special.logsumexp(first + second)])
