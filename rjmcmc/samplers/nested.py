"""Reversible jump over the degree of a polynomial (Green 1995), at a cost that ignores the number of rows.

The mathematics is in docs/methods/polynomials.md.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import allocating_kernel, inline_kernel
from rjmcmc.models.g_prior import GPrior
from rjmcmc.models.polynomial.space import PolynomialSpace
from rjmcmc.numerics.random import accepts, draw_category
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.records import Draws
from rjmcmc.samplers.sampler import MODEL, FewModelsSampler, destinations

SIGMA, TERMS = 1, 2  # a position is the degree, sigma, and the orthonormal coefficients
_THINNING = 4  # a Gibbs cycle gives a nearly independent draw already


class PolynomialTarget(NamedTuple):
    n: float
    prior: GPrior
    least_squares: FloatArray
    rss: FloatArray  # at the least-squares fit of each degree
    log_prior_constants: FloatArray  # of the slopes / sigma at each degree
    inverse_temperature: float = 1.0  # of the likelihood in jumps; at 0 they must return the prior


class Proposal(NamedTuple):
    """How jumps are made. Any values give the right answer; the posterior's own give it fastest."""

    centre: FloatArray  # (degree, coefficient)
    spread: FloatArray  # of a newborn coefficient at each degree, in units of sigma
    log_noise: FloatArray  # the usual log(sigma) of each degree
    log_destination: FloatArray
    cumulative: FloatArray


@inline_kernel
def sums_of_squares(target: PolynomialTarget, position: FloatArray) -> tuple[float, float]:
    """Return the residual sum of squares, and that of the coefficients under the g-prior."""
    degree = int(position[MODEL])
    residual, slopes = target.rss[degree] + (position[TERMS] - target.least_squares[0]) ** 2, 0.0
    for j in range(1, degree + 1):
        residual += (position[TERMS + j] - target.least_squares[j]) ** 2
        slopes += position[TERMS + j] ** 2
    return residual, slopes


@inline_kernel
def log_density(target: PolynomialTarget, position: FloatArray, log_sigma: float) -> float:
    """Return the log likelihood plus the log prior of the intercept, slopes / sigma and log(sigma).

    Under Zellner and Siow's prior g is integrated out, which leaves a multivariate Cauchy density.
    """
    residual, slopes = sums_of_squares(target, position)
    precision = 1 / position[SIGMA] ** 2
    log_likelihood = -target.n * log_sigma - 0.5 * precision * residual
    degree, squares = int(position[MODEL]), precision * slopes / target.prior.scale
    penalty = squares if target.prior.fixed else (degree + 1) * math.log(1 + squares)
    log_prior = target.log_prior_constants[degree] - 0.5 * penalty
    return target.inverse_temperature * log_likelihood + log_prior


@inline_kernel
def log_birth_density(proposal: Proposal, position: FloatArray, above: int) -> float:
    """Return the log density of proposing the slopes / sigma of the terms above a degree."""
    degree, squares = int(position[MODEL]), 0.0
    if degree == above:
        return 0.0
    for j in range(above + 1, degree + 1):
        squares += (position[TERMS + j] - proposal.centre[degree, j]) ** 2
    spread = proposal.spread[degree]
    constant = math.log(spread) + HALF_LOG_2PI
    return -0.5 * squares / (spread * position[SIGMA]) ** 2 - (degree - above) * constant


@inline_kernel
def try_jump(
    rng: Generator,
    target: PolynomialTarget,
    proposal: Proposal,
    log_prior: FloatArray,
    old: FloatArray,
    new: FloatArray,
) -> None:
    """Reversible jump (Green 1995) by the birth or death of top terms. Overwrites `old` if accepted.

    Dropping a term that matters raises the noise, so sigma is stretched to suit the new degree, and the
    remaining coefficients' offsets with it. Otherwise a poor degree could never be entered or left. `new` is
    room for the proposal.
    """
    degree, to = int(old[MODEL]), draw_category(rng, proposal.cumulative)
    if to == degree:
        return
    shared = min(degree, to)
    log_stretch = proposal.log_noise[to] - proposal.log_noise[degree]
    stretch = math.exp(log_stretch)
    new[MODEL], new[SIGMA] = to, stretch * old[SIGMA]
    for j in range(shared + 1):
        new[TERMS + j] = proposal.centre[to, j] + stretch * (old[TERMS + j] - proposal.centre[degree, j])
    for j in range(shared + 1, to + 1):
        new[TERMS + j] = proposal.centre[to, j] + proposal.spread[to] * new[SIGMA] * rng.standard_normal()

    # Only the change in log(sigma) matters, which spares a logarithm.
    log_fit_ratio = log_density(target, new, log_stretch) - log_density(target, old, 0.0)
    log_prior_ratio = log_prior[to] - log_prior[degree]
    log_forward = proposal.log_destination[to] + log_birth_density(proposal, new, shared)
    log_backward = proposal.log_destination[degree] + log_birth_density(proposal, old, shared)
    log_jacobian = log_stretch  # of the intercept; the slopes / sigma only shift
    if accepts(rng, log_fit_ratio + log_prior_ratio + log_backward - log_forward + log_jacobian):
        for j in range(TERMS + to + 1):
            old[j] = new[j]


@inline_kernel
def draw_g(rng: Generator, target: PolynomialTarget, position: FloatArray) -> float:
    """Draw g from its full conditional, an inverse gamma. It is needed for one Gibbs cycle only."""
    if target.prior.fixed:
        return target.prior.scale
    squares = sums_of_squares(target, position)[1] / position[SIGMA] ** 2
    return (target.prior.scale + squares) / (2 * rng.standard_gamma(0.5 * (position[MODEL] + 1)))


@inline_kernel
def update_within(rng: Generator, target: PolynomialTarget, position: FloatArray) -> None:
    """Make a Gibbs cycle (Gelfand and Smith 1990): g, the coefficients, sigma. Overwrites `position`."""
    degree, sigma, g = int(position[MODEL]), position[SIGMA], draw_g(rng, target, position)
    shrinkage = g / (1 + g)
    position[TERMS] = target.least_squares[0] + sigma * rng.standard_normal()
    for j in range(1, degree + 1):
        noise = math.sqrt(shrinkage) * sigma * rng.standard_normal()
        position[TERMS + j] = shrinkage * target.least_squares[j] + noise
    residual, slopes = sums_of_squares(target, position)
    chi_squared = 2 * rng.standard_gamma(0.5 * (target.n + degree))
    position[SIGMA] = math.sqrt((residual + slopes / g) / chi_squared)


@allocating_kernel
def sweep(
    rng: Generator,
    target: PolynomialTarget,
    proposal: Proposal,
    log_prior: FloatArray,
    position: FloatArray,
    new: FloatArray,
    path: FloatArray,
) -> None:
    """Sweep once for each row of `path`. Overwrites `position`, and records it in each row."""
    for t in range(len(path)):
        try_jump(rng, target, proposal, log_prior, position, new)
        update_within(rng, target, position)
        for j in range(TERMS + int(position[MODEL]) + 1):
            path[t, j] = position[j]


def log_prior_constants(prior: GPrior, degrees: int) -> FloatArray:
    """Return the log density at 0 of the slopes / sigma, for each degree from 0."""
    slopes = np.arange(degrees)
    if prior.fixed:
        return -slopes / 2 * math.log(2 * math.pi * prior.scale)
    gammas = np.array([math.lgamma((count + 1) / 2) - math.lgamma(0.5) for count in slopes])
    return gammas - slopes / 2 * math.log(math.pi * prior.scale)


class PolynomialSampler(FewModelsSampler):
    space: PolynomialSpace
    warm_up, first_round = 200, 50_000
    max_sweeps = spare_sweeps = 100_000_000

    def __init__(self, space: PolynomialSpace) -> None:
        self.space = space
        self.width = TERMS + len(space.sizes)
        constants = log_prior_constants(space.prior, len(space.sizes))
        self.target = PolynomialTarget(
            float(len(space.data)), space.prior, space.least_squares, space.rss, constants
        )
        self.rough_log_evidence = space.log_evidence()
        self._log_noise = 0.5 * np.array(
            [own.mean(np.log(own.squares / len(space.data))) for own in space.posteriors]
        )
        self._shrinkage = np.array([own.shrinkage() for own in space.posteriors])
        self._centre = np.outer(self._shrinkage, space.least_squares)

    def start(self, rng: Generator, model: int) -> FloatArray:
        position = np.zeros(self.width)
        position[MODEL], position[SIGMA] = model, math.exp(self._log_noise[model] + rng.standard_normal())
        position[TERMS : TERMS + model + 1] = self._centre[model, : model + 1]
        return position

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        to = destinations(log_prior, self.rough_log_evidence)
        with np.errstate(divide="ignore"):
            proposal = Proposal(
                self._centre, np.sqrt(self._shrinkage), self._log_noise, np.log(to), np.cumsum(to)
            )
        sweep(rng, self.target, proposal, log_prior, position, np.empty(self.width), path)

    def draws(self, positions: FloatArray) -> Draws:
        degree = positions[..., MODEL].astype(np.int64)
        orthogonal = positions[..., TERMS : TERMS + degree.max() + 1]
        return Draws(degree, self.space.variables(orthogonal, positions[..., SIGMA]))

    def thinning(self, model: int) -> int:
        return _THINNING

    def evidence(self, model: int, weights: FloatArray | None) -> tuple[float, float]:
        return float(self.rough_log_evidence[model]), 0.0
