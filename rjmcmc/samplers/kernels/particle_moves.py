"""Metropolis moves of one particle of a population, under a tempered posterior."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.models.priors.transforms import (
    ANGLE,
    arguments,
    constrain,
    draw_prior,
    draw_z,
    partial_centring_factor,
    transform,
)
from rjmcmc.models.target import Target, Workspace, log_prior_and_likelihood
from rjmcmc.numerics.circular import wrapped
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import accepts, draw_category, draw_index
from rjmcmc.samplers.kernels.step_grid import step_size

REDRAW, WALK, DIFFERENCE = range(3)
MOVE_CHANCES = (0.3, 0.3, 0.4)


class Particles(NamedTuple):
    z: FloatArray  # (particle, dimension)
    log_priors: FloatArray
    log_likelihoods: FloatArray


class ParticleMoves(NamedTuple):
    inverse_temperature: float
    steps: int  # of each particle
    chances: FloatArray  # cumulative, of each move
    step_chances: FloatArray  # a grid for each element, then one for differential evolution
    donors: FloatArray  # (particle, dimension), which stay as they are meanwhile


@inner_kernel
def _propose_redraw(
    rng: Generator, target: Target, element: np.void, new: FloatArray, theta: FloatArray
) -> float:
    """Draw one parameter from its prior, which may land in any mode. Return the log proposal ratio."""
    if max(element["parents"][0], element["parents"][1], element["parents"][2]) >= 0:
        constrain(target.elements, new, theta)
    j, (a, b, c) = element["index"], arguments(element, theta)
    factor, drawn = partial_centring_factor(element, b), draw_z(rng, element, a, b, c)
    log_backward = transform(element, factor * new[j], a, b, c)[1]
    new[j] = drawn / factor
    return log_backward - transform(element, drawn, a, b, c)[1]


@inner_kernel
def _propose_difference(
    rng: Generator, target: Target, moves: ParticleMoves, size: float, new: FloatArray
) -> None:
    """Differential evolution (ter Braak 2006): add a multiple of the difference between two particles."""
    one, other = draw_index(rng, len(moves.donors)), draw_index(rng, len(moves.donors))
    for element in target.elements:
        j = element["index"]
        difference = moves.donors[one, j] - moves.donors[other, j]
        new[j] += size * (wrapped(difference) if element["kind"] == ANGLE else difference)


@allocating_kernel
def move_particles(
    rng: Generator,
    target: Target,
    moves: ParticleMoves,
    particles: Particles,
    work: Workspace,
    walks: FloatArray,
) -> None:
    """Overwrite each particle, and add the tries and acceptances of each step size to `walks`."""
    new, beta = np.empty(particles.z.shape[1]), moves.inverse_temperature
    for s in range(len(particles.z)):
        for _ in range(moves.steps):
            copy(particles.z[s], new)
            move, log_proposal, size = draw_category(rng, moves.chances), 0.0, 0
            grid = len(new) if move == DIFFERENCE else draw_index(rng, len(new))
            if move == REDRAW:
                log_proposal = _propose_redraw(rng, target, target.elements[grid], new, work.theta)
            else:
                size = draw_category(rng, moves.step_chances[grid])
                if move == WALK:
                    new[target.elements[grid]["index"]] += step_size(size) * rng.standard_normal()
                else:  # the whole difference, at most, which leads from one mode to its like
                    _propose_difference(rng, target, moves, step_size(size) / step_size(0), new)
            log_prior, log_likelihood = log_prior_and_likelihood(target, new, beta, new[:0], work)
            tempered_gain = beta * (log_likelihood - particles.log_likelihoods[s])
            taken = accepts(rng, tempered_gain + log_prior - particles.log_priors[s] + log_proposal)
            if taken:
                copy(new, particles.z[s])
                particles.log_priors[s], particles.log_likelihoods[s] = log_prior, log_likelihood
            if move != REDRAW:
                walks[grid, size, 0] += 1
                walks[grid, size, 1] += taken


@allocating_kernel
def draw_from_prior(rng: Generator, target: Target, particles: Particles, work: Workspace) -> None:
    """Overwrite each particle with a draw from the prior, and evaluate it."""
    for s in range(len(particles.z)):
        z = particles.z[s]
        draw_prior(rng, target.elements, z, work.theta)
        log_prior, log_likelihood = log_prior_and_likelihood(target, z, 1.0, z[:0], work)
        particles.log_priors[s], particles.log_likelihoods[s] = log_prior, log_likelihood
