"""A sweep over a user's components: its moves, in order. The mathematics is in docs/methods.md."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.random import accepts, draw_category, draw_index
from rjmcmc.samplers.components.birth_death import propose_birth_or_death
from rjmcmc.samplers.components.mode_jumps import propose_independence_jump, propose_joint_random_walk
from rjmcmc.samplers.components.split_merge import propose_split_or_merge
from rjmcmc.samplers.components.state import (
    COUNT,
    LARGEST_STEP,
    LOG_LIKELIHOOD,
    UNDEFINED,
    ComponentsBuffers,
    ComponentsMoves,
    ComponentsState,
    Shape,
    Z,
    copy_state,
    length,
    log_fit,
    refresh,
    sort,
)
from rjmcmc.samplers.sampler import MODEL


class Kind(NamedTuple):
    """How often a kind of try for one component more or fewer is made."""

    first_chance: float  # until the pilots show which kinds are accepted
    precise_chance: float  # if the data are so precise that pilots are too short to show that
    cost: float  # beside a birth's


BIRTH, INSERTION, SPLIT, FITTED_SPLIT = range(4)
KINDS = Kind(0.45, 0.35, 1), Kind(0.15, 0.05, 1), Kind(0.3, 0.2, 1), Kind(0.1, 0.4, 10)


@inner_kernel
def _propose_walk(
    rng: Generator, elements: np.ndarray, shape: Shape, k: int, j: int, step_index: int, new: ComponentsState
) -> float:
    # Other priors may depend on a shared parameter.
    """Add a normal step to parameter j. Overwrites `new`; returns the log prior ratio."""
    start, stop = (0, length(shape, k)) if j < shape.shared else (j, j + 1)
    before = refresh(elements, start, stop, new)
    new.z[j] += LARGEST_STEP / (1 << step_index) * rng.standard_normal()
    return refresh(elements, start, stop, new) - before


@inner_kernel
def accept_or_reject(
    rng: Generator,
    target: Target,
    shape: Shape,
    inverse_temperature: float,
    log_ratio: float,
    to: int,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> bool:
    """Make the Metropolis-Hastings-Green test of `buffers.new`, under the annealed likelihood.

    If it passes, overwrites `buffers.now` and the count and log-likelihood in `position`. Returns whether it
    did.
    """
    if not log_ratio > -math.inf:
        return False
    fit = log_fit(target, buffers.new, length(shape, to), work)
    taken = accepts(rng, inverse_temperature * (fit - position[LOG_LIKELIHOOD]) + log_ratio)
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
    moves: ComponentsMoves,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> None:
    """Try several times for one component more or fewer, with lifting (Gagnon and Doucet 2021).

    The tries keep one direction until one fails, which spares the count some of its random walk. The first
    direction is random, so that the tries as a whole are reversible. Overwrites `buffers.now` and `position`,
    and adds to the tallies.
    """
    start, start_fit, step = int(position[COUNT]), position[LOG_LIKELIHOOD], 2 * draw_index(rng, 2) - 1
    copy_state(buffers.now, buffers.saved, length(shape, start))
    for _ in range(moves.tries):
        k, move = int(position[COUNT]), draw_category(rng, moves.kinds)
        to, step, is_split = k + step, -step, move in (SPLIT, FITTED_SPLIT)
        if min(k, to) < (1 if is_split else 0) or to == len(shape.models):
            continue
        copy_state(buffers.now, buffers.new, length(shape, k))
        column = draw_category(rng, moves.columns) if is_split else 0
        if is_split:
            log_ratio = propose_split_or_merge(
                rng, target, shape, moves.laplace, k, to, column, move == FITTED_SPLIT, work, buffers
            )
        else:
            log_ratio = propose_birth_or_death(
                rng, target.elements, shape, moves, k, to, move == INSERTION, buffers
            )
        log_ratio += shape.log_gaps_filled[to] - shape.log_gaps_filled[k]
        taken = accept_or_reject(
            rng, target, shape, moves.inverse_temperature, log_ratio, to, position, work, buffers
        )
        step = -step if taken else step
        buffers.tally[move, 0] += 1
        buffers.tally[move, 1] += taken
        buffers.splits[column] += taken and is_split
    # The tries ran under the prior with its gaps filled; this corrects their outcome to the true one.
    k = int(position[COUNT])
    if not accepts(
        rng,
        shape.log_prior[k] - shape.log_gaps_filled[k] - shape.log_prior[start] + shape.log_gaps_filled[start],
    ):
        position[COUNT], position[LOG_LIKELIHOOD] = start, start_fit
        copy_state(buffers.saved, buffers.now, length(shape, start))


@inner_kernel
def _jump_between_modes(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> None:
    """Alternate the moves of mode_jumps.py, if this count has modes. Overwrites as `accept_or_reject`."""
    laplace = moves.laplace
    for turn in range(2 * moves.mode_jumps if laplace.place[int(position[COUNT])] >= 0 else 0):
        k = to = int(position[COUNT])
        copy_state(buffers.now, buffers.new, length(shape, k))
        if turn % 2:
            log_ratio = propose_joint_random_walk(rng, target.elements, shape, laplace, k, buffers)
        else:
            to = laplace.counts[draw_index(rng, len(laplace.counts))]
            log_ratio = propose_independence_jump(rng, target.elements, shape, laplace, k, to, buffers)
        log_ratio += shape.log_prior[to] - shape.log_prior[k]
        accept_or_reject(
            rng, target, shape, moves.inverse_temperature, log_ratio, to, position, work, buffers
        )


@inner_kernel
def _walk(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> None:
    """Random-scan Metropolis within Gibbs (Tierney 1994), with a step size drawn from a grid.

    Overwrites `buffers.now` and `position`, and adds to `buffers.walks`.
    """
    k = int(position[COUNT])
    for _ in range(length(shape, k)):
        j = draw_index(rng, length(shape, k))
        grid = j if j < shape.shared else shape.shared + (j - shape.shared) % shape.width
        step_index = draw_category(rng, moves.step_chances[grid])
        copy_state(buffers.now, buffers.new, length(shape, k))
        log_ratio = _propose_walk(rng, target.elements, shape, k, j, step_index, buffers.new)
        buffers.walks[grid, step_index, 0] += 1
        buffers.walks[grid, step_index, 1] += accept_or_reject(
            rng, target, shape, moves.inverse_temperature, log_ratio, k, position, work, buffers
        )


@allocating_kernel
def sweep(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
    path: FloatArray,
) -> None:
    """Sweep once for each row of `path`. Overwrites `position`, and records it in each row."""
    work.undefined[0] = position[UNDEFINED]
    for t in range(len(path)):
        now, k = buffers.now, int(position[COUNT])
        for i in range(length(shape, k)):
            now.z[i] = position[Z + i]
        refresh(target.elements, 0, length(shape, k), now)
        _change_count(rng, target, shape, moves, position, work, buffers)
        _jump_between_modes(rng, target, shape, moves, position, work, buffers)
        _walk(rng, target, shape, moves, position, work, buffers)
        k = int(position[COUNT])
        sort(shape, moves.laplace.key, k, now)
        position[MODEL], position[UNDEFINED] = shape.models[k], work.undefined[0]
        for i in range(Z + length(shape, k)):
            path[t, i] = position[i] = position[i] if i < Z else now.z[i - Z]
