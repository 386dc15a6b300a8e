"""Births, deaths, splits, merges, leaps and random walks for a user's components. See docs/methods.md.

Each `_propose` function turns `new`, a copy of the state, into a proposal. It returns the log of the
acceptance ratio without the likelihood and the prior on the count, or NaN if there is nothing to propose.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.models.priors.transforms import draw_prior
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.random import accepts, draw_category, draw_index
from rjmcmc.samplers.components.split_merge import propose_split_or_merge
from rjmcmc.samplers.components.state import (
    COUNT,
    LOG_LIKELIHOOD,
    UNDEFINED,
    Buffers,
    Landmarks,
    Moves,
    Shape,
    State,
    Z,
    copy_state,
    length,
    log_fit,
    refresh,
    row,
    sort,
    swap,
)
from rjmcmc.samplers.proposal.t_mixture import draw_proposal, log_proposal_density, unwhiten
from rjmcmc.samplers.sampler import MODEL


class Kind(NamedTuple):
    """How often a kind of try for one component more or fewer is made."""

    first_chance: float  # until the pilots show which kinds are accepted
    precise_chance: float  # if the data are so precise that pilots are too short to show that
    cost: float  # beside a birth's


BIRTH, INSERTION, SPLIT, FITTED_SPLIT = range(4)
KINDS = Kind(0.45, 0.35, 1), Kind(0.15, 0.05, 1), Kind(0.3, 0.2, 1), Kind(0.1, 0.4, 10)


@inner_kernel
def _trade(shape: Shape, j: int, state: State) -> None:
    """Swap all columns but the key between component j, the last, and the one before it in order."""
    own, before, nearest = length(shape, j), -1, -math.inf
    for start in range(shape.shared, own, shape.width):
        if nearest < state.z[start + shape.key] < state.z[own + shape.key]:
            before, nearest = start, state.z[start + shape.key]
    for c in range(shape.width):
        if before >= 0 and c != shape.key:
            state.z[own + c], state.z[before + c] = state.z[before + c], state.z[own + c]
            state.theta[own + c], state.theta[before + c] = state.theta[before + c], state.theta[own + c]


@inner_kernel
def _propose_birth_or_death(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    moves: Moves,
    k: int,
    to: int,
    trading: bool,
    buffers: Buffers,
) -> float:
    """With `trading`, a new change point alters the stretch before it instead of the one after."""
    new, last = buffers.new, min(k, to)
    if to < k:
        swap(shape, new, draw_index(rng, k), last)
        if trading:
            _trade(shape, last, new)
    elif rng.random() < moves.prior_rate:
        draw_prior(rng, row(shape, elements, last), new.z, new.theta)
    else:
        draw_proposal(rng, moves.births, 0, buffers.white, row(shape, new.z, last))
    log_prior = refresh(elements, length(shape, last), length(shape, last + 1), new)
    learnt_over_prior = 0.0
    if moves.prior_rate < 1:
        log_learnt = log_proposal_density(
            moves.births, 0, row(shape, new.z, last), buffers.white, buffers.logs
        )
        learnt_over_prior = math.exp(log_learnt - log_prior)
    if trading and to > k:
        _trade(shape, last, new)
    log_proposal_over_prior = math.log(moves.prior_rate + (1 - moves.prior_rate) * learnt_over_prior)
    return log_proposal_over_prior * (k - to) if log_prior > -math.inf else math.nan


@inner_kernel
def _propose_leap(
    rng: Generator, elements: np.ndarray, shape: Shape, marks: Landmarks, k: int, to: int, buffers: Buffers
) -> float:
    """Draw every parameter afresh. A sorted state stands for k! orders of its components."""
    new, white, logs, proposals = buffers.new, buffers.white, buffers.logs, marks.proposals
    sort(shape, marks.key, k, new)
    before = refresh(elements, 0, length(shape, k), new) + math.lgamma(k + 1)
    log_backward = log_proposal_density(proposals, marks.place[k], new.z[: length(shape, k)], white, logs)
    z = new.z[: length(shape, to)]
    draw_proposal(rng, proposals, marks.place[to], white, z)
    if not sort(shape, marks.key, to, new):
        return math.nan
    after = refresh(elements, 0, len(z), new) + math.lgamma(to + 1)
    return after - before + log_backward - log_proposal_density(proposals, marks.place[to], z, white, logs)


@inner_kernel
def _propose_drift(
    rng: Generator, elements: np.ndarray, shape: Shape, marks: Landmarks, k: int, buffers: Buffers
) -> float:
    """Move every parameter by a step with a landmark's correlations, as overlapping components need."""
    new, proposals, d = buffers.new, marks.proposals, length(shape, k)
    sort(shape, marks.key, k, new)
    before = refresh(elements, 0, d, new)
    first, end = proposals.first[marks.place[k]], proposals.first[marks.place[k] + 1]
    part, size = first + draw_index(rng, end - first), math.exp(rng.standard_normal()) / math.sqrt(d + 1)
    for i in range(d):
        buffers.white[i] = size * rng.standard_normal()
    unwhiten(proposals, part, buffers.white, new.theta[:d])
    for i in range(d):
        new.z[i] += new.theta[i] - proposals.centres[part, i]
    return refresh(elements, 0, d, new) - before if sort(shape, marks.key, k, new) else math.nan


@inner_kernel
def _propose_walk(
    rng: Generator, elements: np.ndarray, shape: Shape, k: int, j: int, rung: int, new: State
) -> float:
    # Other priors may depend on a shared parameter.
    start, stop = (0, length(shape, k)) if j < shape.shared else (j, j + 1)
    before = refresh(elements, start, stop, new)
    new.z[j] += 4 / (1 << rung) * rng.standard_normal()
    return refresh(elements, start, stop, new) - before


@inner_kernel
def accept_or_reject(
    rng: Generator,
    target: Target,
    shape: Shape,
    power: float,
    log_ratio: float,
    to: int,
    position: FloatArray,
    work: Workspace,
    buffers: Buffers,
) -> bool:
    if not log_ratio > -math.inf:
        return False
    fit = log_fit(target, buffers.new, length(shape, to), work)
    taken = accepts(rng, power * (fit - position[LOG_LIKELIHOOD]) + log_ratio)
    if taken:
        position[COUNT], position[LOG_LIKELIHOOD] = to, fit
        copy_state(buffers.new, buffers.now, length(shape, to))
        sort(shape, shape.key, to, buffers.now)  # which leaves the likelihood little sorting to do
    return taken


@inner_kernel
def _change_count(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: Moves,
    position: FloatArray,
    work: Workspace,
    buffers: Buffers,
) -> None:
    """Try several times for one component more or fewer.

    The tries keep one direction until one fails, which spares the count some of its random walk. The first
    direction is random, so that the tries as a whole are reversible.
    """
    start, start_fit, step = int(position[COUNT]), position[LOG_LIKELIHOOD], 2 * draw_index(rng, 2) - 1
    copy_state(buffers.now, buffers.saved, length(shape, start))
    for _ in range(moves.tries):
        k, move = int(position[COUNT]), draw_category(rng, moves.kinds)
        to, step, is_split = k + step, -step, move in (SPLIT, FITTED_SPLIT)
        if min(k, to) < is_split or to == len(shape.models):
            continue
        copy_state(buffers.now, buffers.new, length(shape, k))
        column = draw_category(rng, moves.columns) if is_split else 0
        if is_split:
            log_ratio = propose_split_or_merge(
                rng, target, shape, moves.landmarks, k, to, column, move == FITTED_SPLIT, work, buffers
            )
        else:
            log_ratio = _propose_birth_or_death(
                rng, target.elements, shape, moves, k, to, move == INSERTION, buffers
            )
        log_ratio += shape.log_gaps_filled[to] - shape.log_gaps_filled[k]
        taken = accept_or_reject(rng, target, shape, moves.power, log_ratio, to, position, work, buffers)
        step = -step if taken else step
        buffers.tally[move, 0] += 1
        buffers.tally[move, 1] += taken
        buffers.splits[column] += taken and is_split
    # The tries ran under the bridged prior; this step corrects their outcome to the true one.
    k = int(position[COUNT])
    if not accepts(
        rng,
        shape.log_prior[k] - shape.log_gaps_filled[k] - shape.log_prior[start] + shape.log_gaps_filled[start],
    ):
        position[COUNT], position[LOG_LIKELIHOOD] = start, start_fit
        copy_state(buffers.saved, buffers.now, length(shape, start))


@inner_kernel
def _use_landmarks(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: Moves,
    position: FloatArray,
    work: Workspace,
    buffers: Buffers,
) -> None:
    marks = moves.landmarks
    for turn in range(2 * moves.leaps if marks.place[int(position[COUNT])] >= 0 else 0):
        k = to = int(position[COUNT])
        copy_state(buffers.now, buffers.new, length(shape, k))
        if turn % 2:
            log_ratio = _propose_drift(rng, target.elements, shape, marks, k, buffers)
        else:
            to = marks.counts[draw_index(rng, len(marks.counts))]
            log_ratio = _propose_leap(rng, target.elements, shape, marks, k, to, buffers)
        log_ratio += shape.log_prior[to] - shape.log_prior[k]
        accept_or_reject(rng, target, shape, moves.power, log_ratio, to, position, work, buffers)


@inner_kernel
def _walk(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: Moves,
    position: FloatArray,
    work: Workspace,
    buffers: Buffers,
) -> None:
    """Move one number at a time, chosen at random, by a step from its ladder."""
    k = int(position[COUNT])
    for _ in range(length(shape, k)):
        j = draw_index(rng, length(shape, k))
        ladder = j if j < shape.shared else shape.shared + (j - shape.shared) % shape.width
        rung = draw_category(rng, moves.ladders[ladder])
        copy_state(buffers.now, buffers.new, length(shape, k))
        log_ratio = _propose_walk(rng, target.elements, shape, k, j, rung, buffers.new)
        buffers.walks[ladder, rung, 0] += 1
        buffers.walks[ladder, rung, 1] += accept_or_reject(
            rng, target, shape, moves.power, log_ratio, k, position, work, buffers
        )


@allocating_kernel
def sweep(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: Moves,
    position: FloatArray,
    work: Workspace,
    buffers: Buffers,
    path: FloatArray,
) -> None:
    work.undefined[0] = position[UNDEFINED]
    for t in range(len(path)):
        now, k = buffers.now, int(position[COUNT])
        for i in range(length(shape, k)):
            now.z[i] = position[Z + i]
        refresh(target.elements, 0, length(shape, k), now)
        _change_count(rng, target, shape, moves, position, work, buffers)
        _use_landmarks(rng, target, shape, moves, position, work, buffers)
        _walk(rng, target, shape, moves, position, work, buffers)
        k = int(position[COUNT])
        sort(shape, moves.landmarks.key, k, now)
        position[MODEL], position[UNDEFINED] = shape.models[k], work.undefined[0]
        for i in range(Z + length(shape, k)):
            path[t, i] = position[i] = position[i] if i < Z else now.z[i - Z]
