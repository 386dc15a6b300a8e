"""The steps of one state of a user's components: each proposal, and its Metropolis-Hastings-Green test."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.random import accepts, draw_category, draw_index
from rjmcmc.samplers.components.birth_death import propose_birth_or_death
from rjmcmc.samplers.components.compensation import compensate
from rjmcmc.samplers.components.mode_jumps import (
    draw_whole,
    log_prior_over_proposal,
    propose_joint_random_walk,
)
from rjmcmc.samplers.components.part_moves import propose_part_walk, propose_replacement
from rjmcmc.samplers.components.split_merge import propose_split_or_merge
from rjmcmc.samplers.components.state import (
    CELL,
    LOG_LIKELIHOOD,
    ComponentsBuffers,
    ComponentsMoves,
    ComponentsState,
    Shape,
    copy_state,
    kind_of,
    log_fit,
    refresh,
    refresh_all,
    sort,
)
from rjmcmc.samplers.kernels.step_grid import step_size


class Change(NamedTuple):
    """How often a way to add or remove one component is tried."""

    first_chance: float  # until the pilots show which ways are accepted
    precise_chance: float  # if the data are so precise that pilots are too short to show that
    cost: float  # beside a birth's


BIRTH, INSERTION, SPLIT, FITTED_SPLIT = range(4)
CHANGES = Change(0.45, 0.35, 1), Change(0.15, 0.05, 1), Change(0.3, 0.2, 1), Change(0.1, 0.4, 10)


@inner_kernel
def accept_or_reject(
    rng: Generator,
    target: Target,
    shape: Shape,
    log_ratio: float,
    to: int,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> tuple[bool, float]:
    """Make the Metropolis-Hastings-Green test of `buffers.new`; return its outcome and the log-likelihood.

    If it passes, overwrites `buffers.now` and the cell and log-likelihood in `position`.
    """
    if not log_ratio > -math.inf:
        return False, -math.inf
    fit = log_fit(target, shape, to, buffers.new, work)
    taken = accepts(rng, fit - position[LOG_LIKELIHOOD] + log_ratio)
    if taken:
        position[CELL], position[LOG_LIKELIHOOD] = to, fit
        copy_state(shape, to, buffers.new, buffers.now)
    return taken, fit


@kernel
def propose_change(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    a: int,
    cell: int,
    to: int,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> tuple[float, int, int]:
    """Propose one component of kind a more or fewer, in a random way. Overwrites `buffers.new`.

    Returns the log acceptance ratio without the likelihood and the prior on the count, the way, and any
    column that is shared out.
    """
    kind, change = kind_of(shape, a), draw_category(rng, moves.changes)
    copy_state(shape, cell, buffers.now, buffers.new)
    if change in (BIRTH, INSERTION):
        log_ratio = propose_birth_or_death(
            rng, target.elements, shape, moves.parts, a, cell, to, change == INSERTION, buffers
        )
        if len(moves.baselines) and log_ratio > -math.inf:
            log_ratio += compensate(rng, target, shape, moves.baselines, cell, to, work, buffers)
        return log_ratio, change, -1
    column = draw_category(rng, moves.columns[kind.first_column : kind.first_column + kind.width])
    fitted = change == FITTED_SPLIT
    log_ratio = propose_split_or_merge(
        rng, target, shape, moves.wholes, a, cell, to, column, fitted, work, buffers
    )
    return log_ratio, change, kind.first_column + column


@inner_kernel
def _change_count(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    a: int,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> None:
    """Try several times for one component of kind a more or fewer, with lifting (Gagnon and Doucet 2021).

    The tries keep one direction until one fails, which spares the count some of its random walk. The first
    direction is random, so that the tries as a whole are reversible. Overwrites `buffers.now` and `position`,
    and adds to the tallies.
    """
    start, start_fit, step = int(position[CELL]), position[LOG_LIKELIHOOD], 2 * draw_index(rng, 2) - 1
    copy_state(shape, start, buffers.now, buffers.saved)
    for _ in range(moves.tries):
        cell = int(position[CELL])
        k, to, step = shape.counts[cell, a] + step, cell + step * kind_of(shape, a).stride, -step
        if not (0 <= k <= shape.counts[-1, a] and shape.log_gaps_filled[to] > -math.inf):
            continue
        log_ratio, change, column = propose_change(rng, target, shape, moves, a, cell, to, work, buffers)
        log_ratio += shape.log_gaps_filled[to] - shape.log_gaps_filled[cell]
        taken, _ = accept_or_reject(rng, target, shape, log_ratio, to, position, work, buffers)
        step = -step if taken else step
        buffers.tally[change, 0] += 1
        buffers.tally[change, 1] += taken
        if taken and column >= 0:
            buffers.splits[column] += 1
    # The tries ran under the prior with its gaps filled; this corrects their outcome to the true one.
    cell = int(position[CELL])
    log_correction = shape.log_prior[cell] - shape.log_gaps_filled[cell]
    if not accepts(rng, log_correction - shape.log_prior[start] + shape.log_gaps_filled[start]):
        position[CELL], position[LOG_LIKELIHOOD] = start, start_fit
        copy_state(shape, start, buffers.saved, buffers.now)


@kernel
def jump_between_modes(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    to: int,
    log_odds: float,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> tuple[float, float]:
    """Try a mode jump to a cell, whose prior and choice bring `log_odds`. Overwrites as `accept_or_reject`.

    Returns the log importance weight, posterior over proposal, of the state before and of the one proposed.
    """
    cell, fit_before = int(position[CELL]), position[LOG_LIKELIHOOD]
    copy_state(shape, cell, buffers.now, buffers.new)
    before = log_prior_over_proposal(target.elements, shape, moves.wholes, cell, buffers)
    after = draw_whole(rng, target.elements, shape, moves.wholes, to, buffers)
    _, fit = accept_or_reject(rng, target, shape, after - before + log_odds, to, position, work, buffers)
    return before + fit_before, after + fit if fit > -math.inf else -math.inf


@inner_kernel
def _propose_walk(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    moves: ComponentsMoves,
    cell: int,
    j: int,
    new: ComponentsState,
) -> tuple[float, int, int]:
    """Add a normal step to a cell's jth parameter. Return the log prior ratio, the grid and the size."""
    if j < shape.shared:  # on which other priors may depend
        size, before = draw_category(rng, moves.step_chances[j]), refresh_all(elements, shape, cell, new)
        new.z[j] += step_size(size) * rng.standard_normal()
        return refresh_all(elements, shape, cell, new) - before, j, size
    a, j = 0, j - shape.shared
    while j >= shape.counts[cell, a] * kind_of(shape, a).width:
        a, j = a + 1, j - shape.counts[cell, a] * kind_of(shape, a).width
    kind = kind_of(shape, a)
    i, grid = kind.start + j, shape.shared + kind.first_column + j % kind.width
    size, before = draw_category(rng, moves.step_chances[grid]), refresh(elements, i, i + 1, new)
    new.z[i] += step_size(size) * rng.standard_normal()
    return refresh(elements, i, i + 1, new) - before, grid, size


@kernel
def move_within(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> None:
    """Make the moves that keep the counts. Overwrites `buffers.now`, `buffers.walks` and `position`."""
    cell, elements, parts, dimension = int(position[CELL]), target.elements, moves.parts, shape.shared
    for _ in range(moves.joint_walks if moves.wholes.place[cell] >= 0 else 0):
        copy_state(shape, cell, buffers.now, buffers.new)
        log_ratio = propose_joint_random_walk(rng, elements, shape, moves.wholes, cell, buffers)
        accept_or_reject(rng, target, shape, log_ratio, cell, position, work, buffers)

    for a in range(len(shape.kinds)):
        kind, k, place = kind_of(shape, a), shape.counts[cell, a], parts.place[cell, a]
        dimension += k * kind.width
        for turn in range(2 * min(k, moves.part_moves) if place >= 0 else 0):
            copy_state(shape, cell, buffers.now, buffers.new)
            if turn % 2:
                log_ratio = propose_part_walk(rng, elements, kind, draw_index(rng, k), parts, place, buffers)
            else:
                log_ratio = propose_replacement(
                    rng, elements, kind, draw_index(rng, k), parts, place, buffers
                )
            if len(moves.baselines) and log_ratio > -math.inf:
                log_ratio += compensate(rng, target, shape, moves.baselines, cell, cell, work, buffers)
            accept_or_reject(rng, target, shape, log_ratio, cell, position, work, buffers)

    for _ in range(min(dimension, moves.walks)):  # random-scan Metropolis within Gibbs (Tierney 1994)
        copy_state(shape, cell, buffers.now, buffers.new)
        log_ratio, grid, size = _propose_walk(
            rng, elements, shape, moves, cell, draw_index(rng, dimension), buffers.new
        )
        buffers.walks[grid, size, 0] += 1
        buffers.walks[grid, size, 1] += accept_or_reject(
            rng, target, shape, log_ratio, cell, position, work, buffers
        )[0]
    sort(
        shape, moves.wholes.keys, cell, buffers.now
    )  # which mostly leaves the likelihood little sorting to do


@kernel
def move_between(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    position: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> None:
    """Make the moves that may change the counts. Overwrites and tallies as `_change_count`."""
    wholes = moves.wholes
    for a in range(len(shape.kinds) if moves.tries else 0):
        _change_count(rng, target, shape, moves, a, position, work, buffers)
    for _ in range(moves.mode_jumps if wholes.place[int(position[CELL])] >= 0 else 0):
        cell, place = int(position[CELL]), draw_category(rng, wholes.cumulative)
        to, log_choice = (
            wholes.cells[place],
            wholes.log_chances[wholes.place[cell]] - wholes.log_chances[place],
        )
        log_odds = shape.log_prior[to] - shape.log_prior[cell] + log_choice
        jump_between_modes(rng, target, shape, moves, to, log_odds, position, work, buffers)
