"""A sweep: moves of the changes and of the noise, with each segment's own parameters summed out."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, kernel
from rjmcmc.models.changepoints import normal, poisson, sums
from rjmcmc.models.changepoints.normal import Noise, noise_of
from rjmcmc.models.changepoints.segments import SHORTEST, log_weight
from rjmcmc.models.changepoints.sums import Series
from rjmcmc.numerics.random import accepts
from rjmcmc.samplers.changepoints import mode_jumps
from rjmcmc.samplers.changepoints.mode_jumps import ModeProposal
from rjmcmc.samplers.locations import NO_MOVE, Moves, keeps_count, propose
from rjmcmc.samplers.sampler import MODEL

RHO, SCALE, SEGMENTS = 1, 2, 3  # places in a position
END, LEVEL, RISE, SIGMA, FIELDS = range(5)  # of each segment there
_LONGEST_STEP = 2.0  # in the arctanh of rho, or the log of the scale


class Plan(NamedTuple):
    log_prior: FloatArray  # of each number of changes, over the sum of its places' weights
    log_filled: FloatArray  # the same, with any gaps in the prior filled
    jumps: int  # moves of the changes in a sweep


class Segments(NamedTuple):
    bounds: IntArray
    log_weights: FloatArray


@allocating_kernel
def sweep(
    rng: Generator,
    series: Series,
    moves: Moves,
    modes: ModeProposal,
    plan: Plan,
    position: FloatArray,
    path: FloatArray,
) -> None:
    bounds, log_weights = np.zeros((3, moves.most + 4), np.int64), np.zeros((3, moves.most + 4))
    now, spare = Segments(bounds[0], log_weights[0]), Segments(bounds[1], log_weights[1])
    before = Segments(bounds[2], log_weights[2])
    count, noise = int(position[MODEL]), noise_of(position[RHO], position[SCALE], series.power)
    for j in range(count + 1):
        now.bounds[j + 1] = int(position[SEGMENTS + FIELDS * j + END])
    _weigh(series, now.bounds, count, noise, now.log_weights)
    for t in range(len(path)):
        _copy(now, count, before)
        new = _jump(rng, series, moves, plan, noise, now, count, spare)
        if keeps_count(rng, plan.log_prior, plan.log_filled, count, new):
            count = new
        else:
            _copy(before, count, now)
        if not series.is_counts:
            noise = _move_noise(rng, series, noise, now, count, spare.log_weights)
        if len(modes.counts):
            count, noise = _jump_between_modes(rng, series, modes, plan, noise, now, count, spare)
        _record(rng, series, noise, now.bounds, count, path[t])
    for j in range(len(position)):
        position[j] = path[-1, j]


@kernel
def _jump(
    rng: Generator,
    series: Series,
    moves: Moves,
    plan: Plan,
    noise: Noise,
    now: Segments,
    count: int,
    spare: Segments,
) -> int:
    """Make the sweep's moves of the changes, and return how many there then are."""
    for _ in range(plan.jumps):
        new, log_proposal = propose(rng, moves, now.bounds, count, spare.bounds)
        if new == NO_MOVE:
            continue
        gain, old = 0.0, 0
        for j in range(new + 1):  # only the segments that differ are weighed
            start, end = spare.bounds[j], spare.bounds[j + 1]
            while now.bounds[old] < start:
                old += 1
            is_same = now.bounds[old] == start and now.bounds[old + 1] == end
            spare.log_weights[j] = now.log_weights[old] if is_same else log_weight(series, start, end, noise)
            gain += spare.log_weights[j]
        for j in range(count + 1):
            gain -= now.log_weights[j]
        if accepts(rng, gain + plan.log_filled[new] - plan.log_filled[count] + log_proposal):
            count = new
            _copy(spare, count, now)
    return count


@kernel
def _move_noise(
    rng: Generator, series: Series, noise: Noise, now: Segments, count: int, spare: FloatArray
) -> Noise:
    """Step rho, then the scale, by lengths that range from the narrowest that the posterior could be."""
    shortest = min(1.0, 2 / math.sqrt(series.power * series.table[-1, sums.ROWS]))
    for turn in range(2):
        step = shortest * (_LONGEST_STEP / shortest) ** (rng.random() ** 2) * rng.standard_normal()
        arctanh, log_scale = math.atanh(noise.rho), math.log(noise.scale)
        arctanh, log_scale = (arctanh + step, log_scale) if turn == 0 else (arctanh, log_scale + step)
        if not _is_allowed(arctanh, log_scale):
            continue
        proposed, gain = noise_of(math.tanh(arctanh), math.exp(log_scale), series.power), 0.0
        _weigh(series, now.bounds, count, proposed, spare)
        for j in range(count + 1):
            gain += spare[j] - now.log_weights[j]
        if accepts(rng, gain + _log_prior(proposed) - _log_prior(noise)):
            noise = proposed
            for j in range(count + 1):
                now.log_weights[j] = spare[j]
    return noise


@kernel
def _jump_between_modes(
    rng: Generator,
    series: Series,
    modes: ModeProposal,
    plan: Plan,
    noise: Noise,
    now: Segments,
    count: int,
    spare: Segments,
) -> tuple[int, Noise]:
    backward = mode_jumps.density(modes, now.bounds, count, math.atanh(noise.rho), math.log(noise.scale))
    if backward == 0:
        return count, noise
    new, arctanh, log_scale = mode_jumps.draw(rng, modes, now.bounds[count + 1], spare.bounds)
    forward = mode_jumps.density(modes, spare.bounds, new, arctanh, log_scale)
    is_allowed = forward > 0 and _is_allowed(arctanh, log_scale)
    for j in range(new + 1):
        is_allowed &= spare.bounds[j + 1] - spare.bounds[j] >= SHORTEST
    if not is_allowed:
        return count, noise
    proposed = noise_of(math.tanh(arctanh), math.exp(log_scale), series.power)
    _weigh(series, spare.bounds, new, proposed, spare.log_weights)
    log_ratio = math.log(backward) - math.log(forward) + plan.log_prior[new] - plan.log_prior[count]
    log_ratio += _log_prior(proposed) - _log_prior(noise)
    for j in range(new + 1):
        log_ratio += spare.log_weights[j]
    for j in range(count + 1):
        log_ratio -= now.log_weights[j]
    if not accepts(rng, log_ratio):
        return count, noise
    _copy(spare, new, now)
    return new, proposed


@kernel
def _is_allowed(arctanh: float, log_scale: float) -> bool:
    is_in_range = math.log(normal.LEAST_SCALE) < log_scale < math.log(normal.MOST_SCALE)
    return is_in_range and abs(arctanh) < normal.MOST_ARCTANH


@kernel
def _log_prior(noise: Noise) -> float:
    """Of the arctanh of rho: the arcsine density, times the Jacobian."""
    return math.log(1 - noise.rho**2) / 2


@kernel
def _weigh(series: Series, bounds: IntArray, count: int, noise: Noise, out: FloatArray) -> None:
    for j in range(count + 1):
        out[j] = log_weight(series, bounds[j], bounds[j + 1], noise)


@kernel
def _copy(source: Segments, count: int, target: Segments) -> None:
    for j in range(count + 2):
        target.bounds[j], target.log_weights[j] = source.bounds[j], source.log_weights[j]


@kernel
def _record(
    rng: Generator, series: Series, noise: Noise, bounds: IntArray, count: int, row: FloatArray
) -> None:
    row[MODEL], row[RHO], row[SCALE] = count, noise.rho, noise.scale
    for j in range(count + 1):
        if series.is_counts:
            level, rise, sigma = poisson.draw(rng, series, bounds[j], bounds[j + 1])
        else:
            level, rise, sigma = normal.draw(rng, series, bounds[j], bounds[j + 1], noise)
        at = SEGMENTS + FIELDS * j
        row[at + END], row[at + LEVEL], row[at + RISE], row[at + SIGMA] = bounds[j + 1], level, rise, sigma
