"""Births, deaths, splits, merges and random walks for a user's components. See docs/methods.md."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.target import Target, Work, log_likelihood
from rjmcmc.models.transforms import arguments, constrain, draw_prior, transform, unconstrain
from rjmcmc.numerics.compiler import allocating_kernel, kernel, view_kernel
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import accepts, draw_category, draw_index
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.samplers.automatic.reference import Packed, draw_reference, log_reference
from rjmcmc.samplers.sampler import MODEL

# A position is the model, a count of NaN likelihoods, the count, the log prior, the log-likelihood, and z.
UNDEFINED, COUNT, LOG_PRIOR, LOG_LIKELIHOOD, Z = 1, 2, 3, 4, 5
RUNGS = 36  # of the ladder of step sizes, which halve from 4
_GAP_MEAN, _GAP_SD = -2.5, 2.0  # of the log of the gap between the halves of a split


class Shape(NamedTuple):
    shared: int
    width: int  # of a component
    key: int  # the column by which components are sorted
    models: IntArray  # the index of each count
    log_prior: FloatArray  # on the count
    log_bridged: FloatArray  # the same with its gaps filled


class Moves(NamedTuple):
    power: float  # of the likelihood; below 1 only in warm-up
    tries: int  # of a change of count, in each sweep
    split_rate: float  # the share of those that are splits or merges
    prior_rate: float  # the share of births that are drawn from the prior, not from `births`
    births: Packed
    ladders: FloatArray  # (shared parameter or column, rung): cumulative chances


class Buffers(NamedTuple):
    new: FloatArray  # a position
    saved: FloatArray
    white: FloatArray
    logs: FloatArray
    walks: FloatArray  # like the ladders, by tries and acceptances
    jumps: FloatArray  # (birth or split, tries and acceptances)


@view_kernel
def _row(shape: Shape, position: FloatArray, j: int) -> FloatArray:
    start = Z + shape.shared + j * shape.width
    return position[start : start + shape.width]


@view_kernel
def _elements(target: Target, shape: Shape, j: int) -> np.ndarray:
    start = shape.shared + j * shape.width
    return target.elements[start : start + shape.width]


@kernel
def _begin(shape: Shape, position: FloatArray, new: FloatArray) -> int:
    k = int(position[COUNT])
    copy(position[: Z + shape.shared + k * shape.width], new)
    return k


@kernel
def evaluate(target: Target, shape: Shape, position: FloatArray, work: Work) -> None:
    """Sort a position's components, and fill in its log prior and log-likelihood."""
    k = int(position[COUNT])
    for j in range(1, k):
        while j > 0 and _row(shape, position, j - 1)[shape.key] > _row(shape, position, j)[shape.key]:
            left, right = _row(shape, position, j - 1), _row(shape, position, j)
            for c in range(shape.width):
                left[c], right[c] = right[c], left[c]
            j -= 1
    theta = work.theta[: shape.shared + k * shape.width]
    position[LOG_PRIOR], position[LOG_LIKELIHOOD] = (
        constrain(target.elements[: len(theta)], position[Z:], theta),
        -math.inf,
    )
    if position[LOG_PRIOR] > -math.inf:
        position[LOG_LIKELIHOOD] = log_likelihood(target, theta, theta[:0], work)


@kernel
def _settle(
    rng: Generator,
    target: Target,
    shape: Shape,
    power: float,
    log_proposal: float,
    position: FloatArray,
    new: FloatArray,
    work: Work,
) -> bool:
    evaluate(target, shape, new, work)
    log_count = shape.log_bridged[int(new[COUNT])] - shape.log_bridged[int(position[COUNT])]
    log_fit = power * (new[LOG_LIKELIHOOD] - position[LOG_LIKELIHOOD])
    taken = accepts(rng, log_fit + new[LOG_PRIOR] - position[LOG_PRIOR] + log_count + log_proposal)
    if taken:
        _begin(shape, new, position)
    return taken


@kernel
def _log_birth_density(
    target: Target, shape: Shape, moves: Moves, j: int, work: Work, buffers: Buffers
) -> float:
    from_prior = constrain(_elements(target, shape, j), buffers.new[Z:], work.theta)
    learnt = log_reference(moves.births, 0, _row(shape, buffers.new, j), buffers.white, buffers.logs)
    peak = max(from_prior, learnt)
    mixed = moves.prior_rate * math.exp(from_prior - peak) + (1 - moves.prior_rate) * math.exp(learnt - peak)
    return peak + math.log(mixed)


@kernel
def _birth(
    rng: Generator, target: Target, shape: Shape, moves: Moves, k: int, work: Work, buffers: Buffers
) -> float:
    """Add a component to `buffers.new`, and return the log proposal ratio."""
    if rng.random() < moves.prior_rate:
        draw_prior(rng, _elements(target, shape, k), buffers.new[Z:], work.theta)
    else:
        draw_reference(rng, moves.births, 0, buffers.white, _row(shape, buffers.new, k))
    return -_log_birth_density(target, shape, moves, k, work, buffers)


@kernel
def _death(
    rng: Generator, target: Target, shape: Shape, moves: Moves, k: int, work: Work, buffers: Buffers
) -> float:
    j = draw_index(rng, k)
    log_proposal = _log_birth_density(target, shape, moves, j, work, buffers)
    copy(_row(shape, buffers.new, k - 1), _row(shape, buffers.new, j))
    return log_proposal


@kernel
def _log_gap_density(gap: float) -> float:
    size = math.log(abs(gap))
    return -0.5 * ((size - _GAP_MEAN) / _GAP_SD) ** 2 - HALF_LOG_2PI - math.log(2 * _GAP_SD) - size


@kernel
def _split_or_merge(
    rng: Generator, target: Target, shape: Shape, k: int, splitting: bool, new: FloatArray, theta: FloatArray
) -> float:
    """Share one column, as if it were a height, between two components that straddle the old one."""
    i, column = draw_index(rng, k), draw_index(rng, shape.width)
    j = k if splitting else (i + 1 + draw_index(rng, k - 1)) % k
    one, other, element = _row(shape, new, i), _row(shape, new, j), _elements(target, shape, 0)[column]
    kind, (a, b, c) = element["kind"], arguments(element, theta)
    if splitting:
        z_whole, u = one[column], rng.random()
        whole = transform(kind, z_whole, a, b, c)[0]
        z_one, z_other = unconstrain(kind, u * whole, a, b), unconstrain(kind, (1 - u) * whole, a, b)
    else:
        z_one, z_other = one[column], other[column]
        part = transform(kind, z_one, a, b, c)[0]
        whole = part + transform(kind, z_other, a, b, c)[0]
        z_whole, u = unconstrain(kind, whole, a, b), part / whole
    stretches = transform(kind, z_one, a, b, c)[2] * transform(kind, z_other, a, b, c)[2]
    log_split = (
        math.log(abs(whole) * transform(kind, z_whole, a, b, c)[2] / stretches) if 0 < u < 1 else math.nan
    )
    for m in range(shape.width):
        if m == column:
            one[m], other[m] = z_one if splitting else z_whole, z_other
        elif splitting:
            gap = math.copysign(math.exp(_GAP_MEAN + _GAP_SD * rng.standard_normal()), rng.random() - 0.5)
            one[m], other[m] = one[m] - (1 - u) * gap, one[m] + u * gap
            log_split -= _log_gap_density(gap)
        else:
            log_split -= _log_gap_density(other[m] - one[m])
            one[m] += (1 - u) * (other[m] - one[m])
    if not splitting:
        copy(_row(shape, new, k - 1), other)
    return log_split if splitting else -log_split


@kernel
def try_jump(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: Moves,
    position: FloatArray,
    work: Work,
    buffers: Buffers,
) -> None:
    """Propose one component more or fewer, with equal chance."""
    new = buffers.new
    k, up, splits = _begin(shape, position, new), rng.random() < 0.5, rng.random() < moves.split_rate
    to = k + 1 if up else k - 1
    if not 0 <= to < len(shape.models) or shape.log_bridged[to] == -math.inf or (splits and min(k, to) == 0):
        return
    new[COUNT] = to
    constrain(target.elements[: shape.shared], new[Z:], work.theta)  # components' priors may depend on these
    if splits:
        log_proposal = _split_or_merge(rng, target, shape, k, up, new, work.theta)
    elif up:
        log_proposal = _birth(rng, target, shape, moves, k, work, buffers)
    else:
        log_proposal = _death(rng, target, shape, moves, k, work, buffers)
    buffers.jumps[int(splits), 0] += 1
    if abs(log_proposal) < math.inf:
        buffers.jumps[int(splits), 1] += _settle(
            rng, target, shape, moves.power, log_proposal, position, new, work
        )


@kernel
def try_walk(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: Moves,
    position: FloatArray,
    work: Work,
    buffers: Buffers,
) -> None:
    """Move one number, chosen at random, by a step from its ladder."""
    j = draw_index(rng, shape.shared + _begin(shape, position, buffers.new) * shape.width)
    ladder = j if j < shape.shared else shape.shared + (j - shape.shared) % shape.width
    rung = draw_category(rng, moves.ladders[ladder])
    buffers.new[Z + j] += 4 / (1 << rung) * rng.standard_normal()
    buffers.walks[ladder, rung, 0] += 1
    buffers.walks[ladder, rung, 1] += _settle(
        rng, target, shape, moves.power, 0.0, position, buffers.new, work
    )


@allocating_kernel
def sweep(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: Moves,
    position: FloatArray,
    work: Work,
    buffers: Buffers,
    path: FloatArray,
) -> None:
    work.undefined[0] = position[UNDEFINED]
    for t in range(len(path)):
        start = _begin(shape, position, buffers.saved)
        for _ in range(moves.tries):
            try_jump(rng, target, shape, moves, position, work, buffers)
        # The tries ran under the bridged prior; this step corrects their outcome to the true one.
        k = int(position[COUNT])
        if not accepts(
            rng, shape.log_prior[k] - shape.log_bridged[k] - shape.log_prior[start] + shape.log_bridged[start]
        ):
            k = _begin(shape, buffers.saved, position)
        for _ in range(shape.shared + k * shape.width):
            try_walk(rng, target, shape, moves, position, work, buffers)
        position[MODEL], position[UNDEFINED] = shape.models[k], work.undefined[0]
        _begin(shape, position, path[t])
