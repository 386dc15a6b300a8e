"""A sweep of a spline: moves of the knots with the control points summed out, then draws of the rest.

Counts have no closed form. Their moves are made under a normal surrogate for the likelihood, and the end of
that walk is proposed to the true posterior (the surrogate transitions of Liu 2001).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, kernel
from rjmcmc.models.splines.basis import fill_curve
from rjmcmc.models.splines.evidence import (
    COLUMNS,
    LeastSquares,
    draw_control,
    log_evidence,
)
from rjmcmc.numerics.random import accepts
from rjmcmc.numerics.vector import exp, log1p
from rjmcmc.samplers.locations import NO_MOVE, Moves, keeps_count, propose
from rjmcmc.samplers.sampler import MODEL

SIGMA, G, POINTS = 1, 2, 3  # places in a position
SITE, CONTROL, FIELDS = range(3)  # of each knot there, and of the ends
_SMALLEST_TURN = 0.05  # of the control points about their mean, in radians


class Plan(NamedTuple):
    log_prior: FloatArray  # of each number of knots, over the number of ways to place them
    log_filled: FloatArray  # the same, with any gaps in the prior filled
    most_g: float
    jumps: int  # moves of the knots in a sweep


class Counts(NamedTuple):
    """The counts at each x, in order; none for a normal response, or to sample the surrogate itself."""

    x: FloatArray
    size: FloatArray  # the trials, or the rows
    excess: FloatArray  # the count, less the surrogate's weighted response
    weights: FloatArray
    level: float  # that is added to the spline
    is_binomial: bool


class Spline(NamedTuple):
    bounds: IntArray
    control: FloatArray


class Buffers(NamedTuple):
    proposed: IntArray
    knots: FloatArray
    system: FloatArray
    curve: FloatArray


@allocating_kernel
def sweep(
    rng: Generator,
    data: LeastSquares,
    counts: Counts,
    moves: Moves,
    plan: Plan,
    position: FloatArray,
    path: FloatArray,
) -> None:
    bounds, reals = np.zeros((3, moves.most + 4), np.int64), np.zeros((4, moves.most + 4))
    now, new, mean = Spline(bounds[0], reals[0]), Spline(bounds[1], reals[1]), reals[2]
    work = Buffers(bounds[2], reals[3], np.zeros((moves.most + 3, COLUMNS)), np.zeros(len(counts.x)))
    count, sigma, g = int(position[MODEL]), position[SIGMA], position[G]
    for j in range(count + 2):
        now.bounds[j], now.control[j] = (
            position[POINTS + FIELDS * j + SITE],
            position[POINTS + FIELDS * j + CONTROL],
        )
    log_weight = _log_weight(data, counts, now, count, work)
    for t in range(len(path)):
        _copy(now, count, new)
        found = _jump(rng, data, moves, plan, g, new.bounds, count, work)
        left = log_evidence(data, new.bounds, found, g, work.knots, work.system)[1]
        new_sigma = math.sqrt(left / (2 * rng.standard_gamma(data.df / 2))) if data.df else 1.0
        draw_control(rng, work.system, found, new_sigma, new.control)
        new_weight = _log_weight(data, counts, new, found, work)
        if accepts(rng, new_weight - log_weight) and keeps_count(
            rng, plan.log_prior, plan.log_filled, count, found
        ):
            count, sigma, log_weight = found, new_sigma, new_weight
            _copy(new, count, now)
        if len(counts.x):
            log_weight = _turn(rng, data, counts, g, now, count, log_weight, new, mean, work)
        g = _draw_g(rng, now.control, count, sigma, g, plan.most_g)
        path[t, MODEL], path[t, SIGMA], path[t, G] = count, sigma, g
        for j in range(count + 2):
            path[t, POINTS + FIELDS * j + SITE], path[t, POINTS + FIELDS * j + CONTROL] = (
                now.bounds[j],
                now.control[j],
            )
    for j in range(len(position)):
        position[j] = path[-1, j]


@kernel
def _jump(
    rng: Generator,
    data: LeastSquares,
    moves: Moves,
    plan: Plan,
    g: float,
    bounds: IntArray,
    count: int,
    work: Buffers,
) -> int:
    """Make the sweep's moves of the knots, and return how many there then are."""
    current = log_evidence(data, bounds, count, g, work.knots, work.system)[0]
    for _ in range(plan.jumps):
        new, log_proposal = propose(rng, moves, bounds, count, work.proposed)
        if new == NO_MOVE:
            continue
        found = log_evidence(data, work.proposed, new, g, work.knots, work.system)[0]
        if accepts(rng, found - current + plan.log_filled[new] - plan.log_filled[count] + log_proposal):
            count, current = new, found
            for j in range(count + 2):
                bounds[j] = work.proposed[j]
    return count


@kernel
def _log_weight(data: LeastSquares, counts: Counts, spline: Spline, count: int, work: Buffers) -> float:
    """Return the log of the likelihood over its surrogate, less a constant."""
    if not len(counts.x):
        return 0.0
    for j in range(count + 2):
        work.knots[j] = data.sites[spline.bounds[j]]
    fill_curve(counts.x, work.knots, spline.control, count, work.curve)
    total = 0.0
    for i in range(len(counts.x)):
        f = work.curve[i]
        linear = counts.level + f
        cumulant = max(linear, 0.0) + log1p(exp(-abs(linear))) if counts.is_binomial else exp(linear)
        total += f * (counts.excess[i] + counts.weights[i] * f / 2) - counts.size[i] * cumulant
    return total


@kernel
def _turn(
    rng: Generator,
    data: LeastSquares,
    counts: Counts,
    g: float,
    now: Spline,
    count: int,
    log_weight: float,
    new: Spline,
    mean: FloatArray,
    work: Buffers,
) -> float:
    """Move the control points a little (Cotter et al. 2013), to reach tails that the surrogate lacks."""
    _copy(now, count, new)
    log_evidence(data, now.bounds, count, g, work.knots, work.system)
    draw_control(rng, work.system, count, 0.0, mean)
    draw_control(rng, work.system, count, 1.0, new.control)
    angle = _SMALLEST_TURN ** rng.random()
    kept, fresh = math.cos(angle), math.sin(angle)
    for j in range(count + 2):
        new.control[j] = mean[j] + kept * (now.control[j] - mean[j]) + fresh * (new.control[j] - mean[j])
    new_weight = _log_weight(data, counts, new, count, work)
    if not accepts(rng, new_weight - log_weight):
        return log_weight
    _copy(new, count, now)
    return new_weight


@kernel
def _draw_g(rng: Generator, control: FloatArray, count: int, sigma: float, g: float, most: float) -> float:
    """Draw 1 / g from its gamma conditional or, if that passes the limit, by a slice step within it."""
    shape, rate = (count + 2) / 2, 0.5
    for j in range(count + 1):
        rate += ((control[j + 1] - control[j]) / sigma) ** 2 / 2
    precision = rng.standard_gamma(shape) / rate
    if precision < 1 / most:
        lowest = rng.random() ** (1 / (shape - 1)) / g if count else 0.0
        precision = max(lowest, 1 / most) + rng.standard_exponential() / rate
    return 1 / precision


@kernel
def _copy(source: Spline, count: int, target: Spline) -> None:
    for j in range(count + 2):
        target.bounds[j], target.control[j] = source.bounds[j], source.control[j]
