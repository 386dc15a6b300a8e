"""Reversible jump over the degree of a polynomial (Green 1995), at a cost that ignores the number of rows.

The mathematics is in docs/methods.md.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.polynomial import PolynomialSpace
from rjmcmc.numerics.compiler import allocating_kernel, inline_kernel
from rjmcmc.numerics.random import accepts, draw_category
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.records import Draws
from rjmcmc.samplers.sampler import MODEL, EvidenceSampler, destinations

SIGMA, TERMS = 1, 2  # a position is the degree, sigma, and the orthonormal coefficients


class Target(NamedTuple):
    n: float
    g: float
    least_squares: FloatArray
    rss: FloatArray  # at the least-squares fit of each degree
    power: float = 1.0  # of the likelihood in jumps; at 0 they must return the prior


class Proposal(NamedTuple):
    """How jumps are made. Any values give the right answer; the posterior's own give it fastest."""

    centre: FloatArray  # of each coefficient
    spread: float  # of a newborn coefficient, in units of sigma
    log_noise: FloatArray  # the usual log(sigma) of each degree
    log_destination: FloatArray
    cumulative: FloatArray


@inline_kernel
def sums_of_squares(target: Target, position: FloatArray) -> tuple[float, float]:
    """Return the residual sum of squares, and that of the coefficients under the g-prior."""
    degree = int(position[MODEL])
    residual, slopes = target.rss[degree] + (position[TERMS] - target.least_squares[0]) ** 2, 0.0
    for j in range(1, degree + 1):
        residual += (position[TERMS + j] - target.least_squares[j]) ** 2
        slopes += position[TERMS + j] ** 2
    return residual, slopes


@inline_kernel
def log_density(target: Target, position: FloatArray, log_sigma: float) -> float:
    """Return the log likelihood plus the log prior of the intercept, slopes / sigma and log(sigma)."""
    residual, slopes = sums_of_squares(target, position)
    precision = 1 / position[SIGMA] ** 2
    log_likelihood = -target.n * log_sigma - 0.5 * precision * residual
    log_prior = -0.5 * (position[MODEL] * math.log(2 * math.pi * target.g) + precision * slopes / target.g)
    return target.power * log_likelihood + log_prior


@inline_kernel
def log_birth_density(proposal: Proposal, position: FloatArray, above: int) -> float:
    """Return the log density of proposing the slopes / sigma of the terms above a degree."""
    squares = 0.0
    for j in range(above + 1, int(position[MODEL]) + 1):
        squares += (position[TERMS + j] - proposal.centre[j]) ** 2
    constant = math.log(proposal.spread) + HALF_LOG_2PI
    return -0.5 * squares / (proposal.spread * position[SIGMA]) ** 2 - (position[MODEL] - above) * constant


@inline_kernel
def try_jump(
    rng: Generator,
    target: Target,
    proposal: Proposal,
    log_prior: FloatArray,
    old: FloatArray,
    new: FloatArray,
) -> None:
    """Propose the birth or death of one or more top terms.

    Dropping a term that matters raises the noise, so sigma is stretched to suit the new degree, and the
    remaining coefficients' offsets with it. Otherwise a poor degree could never be entered or left.
    """
    degree, to = int(old[MODEL]), draw_category(rng, proposal.cumulative)
    if to == degree:
        return
    shared = min(degree, to)
    log_stretch = proposal.log_noise[to] - proposal.log_noise[degree]
    stretch = math.exp(log_stretch)
    new[MODEL], new[SIGMA] = to, stretch * old[SIGMA]
    for j in range(shared + 1):
        new[TERMS + j] = proposal.centre[j] + stretch * (old[TERMS + j] - proposal.centre[j])
    for j in range(shared + 1, to + 1):
        new[TERMS + j] = proposal.centre[j] + proposal.spread * new[SIGMA] * rng.standard_normal()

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
def update_within(rng: Generator, target: Target, position: FloatArray) -> None:
    """Draw the coefficients, then sigma, each from its full conditional."""
    degree, sigma, shrinkage = int(position[MODEL]), position[SIGMA], target.g / (1 + target.g)
    position[TERMS] = target.least_squares[0] + sigma * rng.standard_normal()
    for j in range(1, degree + 1):
        noise = math.sqrt(shrinkage) * sigma * rng.standard_normal()
        position[TERMS + j] = shrinkage * target.least_squares[j] + noise
    residual, slopes = sums_of_squares(target, position)
    chi_squared = 2 * rng.standard_gamma(0.5 * (target.n + degree))
    position[SIGMA] = math.sqrt((residual + slopes / target.g) / chi_squared)


@allocating_kernel
def sweep(
    rng: Generator,
    target: Target,
    proposal: Proposal,
    log_prior: FloatArray,
    position: FloatArray,
    new: FloatArray,
    path: FloatArray,
) -> None:
    for t in range(len(path)):
        try_jump(rng, target, proposal, log_prior, position, new)
        update_within(rng, target, position)
        for j in range(TERMS + int(position[MODEL]) + 1):
            path[t, j] = position[j]


class PolynomialSampler(EvidenceSampler):
    space: PolynomialSpace
    warm_up, first_round = 200, 50_000
    max_sweeps = spare_sweeps = 100_000_000

    def __init__(self, space: PolynomialSpace) -> None:
        self.space = space
        self.width = TERMS + len(space.sizes)
        self.target = Target(float(len(space.data)), space.g, space.least_squares, space.rss)
        self.rough_log_evidence = space.log_evidence()
        self._log_noise = 0.5 * np.log(space.posterior_rss / len(space.data))

    def start(self, rng: Generator, model: int) -> FloatArray:
        position = np.zeros(self.width)
        position[MODEL], position[SIGMA] = model, math.exp(self._log_noise[model] + rng.standard_normal())
        return position

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        shrinkage = self.space.g / (1 + self.space.g)
        to = destinations(log_prior, self.rough_log_evidence)
        with np.errstate(divide="ignore"):
            centre = shrinkage * self.space.least_squares
            proposal = Proposal(centre, math.sqrt(shrinkage), self._log_noise, np.log(to), np.cumsum(to))
        sweep(rng, self.target, proposal, log_prior, position, np.empty(self.width), path)

    def draws(self, positions: FloatArray) -> Draws:
        degree = positions[..., MODEL].astype(np.int64)
        orthogonal = positions[..., TERMS : TERMS + degree.max() + 1]
        return Draws(degree, self.space.variables(orthogonal, positions[..., SIGMA]))

    def max_log_likelihood(self, model: int) -> float:
        return self.space.max_log_likelihood(model)

    def thinning(self, model: int) -> int:
        return 4

    def evidence(self, model: int, weights: FloatArray | None) -> tuple[float, float]:
        return float(self.rough_log_evidence[model]), 0.0
