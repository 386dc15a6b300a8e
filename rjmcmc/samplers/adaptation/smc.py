"""Sequential Monte Carlo, tempered from the prior to the posterior (Del Moral, Doucet and Jasra 2006)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms
from rjmcmc.samplers.kernels.particle_moves import (
    MOVE_CHANCES,
    ParticleMoves,
    Particles,
    draw_from_prior,
    move_particles,
)
from rjmcmc.samplers.kernels.step_grid import STEP_SIZES, even_step_chances, step_chances

_KEPT_ESS = 0.5  # of the particles, by each rise of the inverse temperature
_MOST_STAGES = 200
_LEAST_STEPS, _STEPS_A_PARAMETER = 4, 1  # of each particle in a stage
_EVEN_STEPS, _MEMORY = 0.15, 0.5  # the share of the steps of any size; of their tallies, from stage to stage
_LEAST_LOG_RISE, _BISECTIONS = -700.0, 16
_WITH_LIKELIHOOD, _MOST_OVERDRAWING = 0.2, 20  # a share of the prior's draws under which more are made
_LEADERS, _PASSED = 2, 1000  # that are kept of each stage: particles; numbers in all


class Population(NamedTuple):
    """Where a run of SMC ended."""

    z: FloatArray  # equally weighted draws; near the posterior only if `is_complete`
    leaders: FloatArray  # the best fits of each stage, since resampling may lose a mode
    passed: FloatArray  # some particles of each stage
    log_evidence: float
    log_evidence_mcse: float  # if the moves mixed perfectly, so too small
    stages: int
    is_complete: bool  # whether the inverse temperature reached 1


def steps_a_stage(parameters: int) -> int:
    return _LEAST_STEPS + _STEPS_A_PARAMETER * parameters


def temper(rng: Generator, density: Density, count: int, most_calls: float = math.inf) -> Population | None:
    """Carry `count` particles from the prior to the posterior; None if no draw has a likelihood."""
    target, work, d = (
        density.target._replace(elements=_proper(density.target.elements)),
        density.work(),
        density.dimension,
    )
    for drawn in (count, int(min(_MOST_OVERDRAWING * count, max(count, most_calls / 2)))):
        particles = Particles(np.zeros((drawn, d)), *np.zeros((2, drawn)))
        draw_from_prior(rng, target, particles, work)
        is_possible, most_calls = particles.log_likelihoods > -np.inf, most_calls - drawn
        if is_possible.mean() > _WITH_LIKELIHOOD:
            break
    if not is_possible.any():
        return None
    particles = Particles(*(values[is_possible] for values in particles))
    log_evidence, variance = math.log(is_possible.mean()), 1 / is_possible.sum() - 1 / drawn

    steps, chances = steps_a_stage(d), even_step_chances(d + 1)
    walks, leaders, beta = np.zeros((len(chances), STEP_SIZES, 2)), list[FloatArray](), 0.0
    passed, stride = [], math.ceil(count * d / _PASSED)
    most_stages = np.clip(
        most_calls // (count * steps) if most_calls < math.inf else math.inf, 1, _MOST_STAGES
    )
    while beta < 1 and len(leaders) < most_stages:
        rise = _rise(particles.log_likelihoods, 1 - beta)
        beta, highest = 1.0 if rise == 1 - beta else beta + rise, particles.log_likelihoods.max()
        weights = np.exp(rise * (particles.log_likelihoods - highest))
        log_evidence += rise * highest + math.log(weights.mean())
        variance += weights.var() / weights.mean() ** 2 / len(weights)
        chosen = _resampled(rng, weights, count)
        particles = Particles(*(values[chosen] for values in particles))
        moves = ParticleMoves(beta, steps, np.cumsum(MOVE_CHANCES), chances, particles.z.copy())
        walks *= _MEMORY
        move_particles(rng, target, moves, particles, work, walks)
        chances = step_chances(walks, _EVEN_STEPS)
        leaders.append(particles.z[np.argsort(particles.log_likelihoods)[-_LEADERS:]])
        passed.append(particles.z[::stride].copy())
    # Moves that are fitted to the particles themselves bias the evidence upwards, by about this.
    mcse = math.hypot(math.sqrt(variance), d * len(leaders) / count)
    kept = np.concatenate(leaders), np.concatenate(passed)
    return Population(particles.z, *kept, float(log_evidence), mcse, len(leaders), beta == 1)


def _proper(elements: np.ndarray) -> np.ndarray:
    """Put a Cauchy in place of each flat prior, since the particles must start somewhere."""
    elements = elements.copy()
    for flat, kind, fixed in (
        (transforms.FLAT, transforms.STUDENT, (0.0, 1.0, 1.0)),
        (transforms.HALF_FLAT, transforms.HALF_CAUCHY, (1.0, 0.0, 0.0)),
    ):
        own = elements["kind"] == flat
        elements["kind"][own], elements["arguments"][own] = kind, fixed
    return elements


def _rise(log_likelihoods: FloatArray, most: float) -> float:
    """Return the rise in inverse temperature that leaves the ESS wanted (Jasra et al. 2011)."""
    below_best = log_likelihoods - log_likelihoods.max()

    def keeps_enough(rise: float) -> bool:
        weights = np.exp(rise * below_best)
        return bool(weights.sum() ** 2 >= _KEPT_ESS * len(weights) * (weights @ weights))

    if keeps_enough(most):
        return most
    low, high = _LEAST_LOG_RISE, math.log(most)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if keeps_enough(math.exp(middle)) else (low, middle)
    return math.exp(low)


def _resampled(rng: Generator, weights: FloatArray, count: int) -> IntArray:
    """Systematic resampling (Kitagawa 1996)."""
    cumulative = np.cumsum(weights)
    points = (rng.random() + np.arange(count)) / count * cumulative[-1]
    return np.minimum(np.searchsorted(cumulative, points), len(weights) - 1)
