"""A sweep over a user's components. The mathematics is in docs/methods/components.md.

A jump chain has one state, which moves between cells. A ladder has one in each cell, with replica exchange
between neighbours (Geyer 1991).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, kernel
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import accepts
from rjmcmc.samplers.components.state import (
    CELL,
    LOG_LIKELIHOOD,
    UNDEFINED,
    ComponentsBuffers,
    ComponentsMoves,
    Shape,
    load,
    log_fit,
    store,
)
from rjmcmc.samplers.components.steps import jump_between_modes, move_between, move_within, propose_change
from rjmcmc.samplers.sampler import MODEL

GROUND = -1  # in place of a rung: a normalised proposal, whose evidence is 1
LOWER, UPPER, KIND = range(3)  # of an edge


class Rungs(NamedTuple):
    positions: FloatArray  # (rung, width)
    edges: IntArray  # (edge, 3): two rungs, and the kind of which the upper has one more
    exchanges: int = 1  # that are tried along an edge in a sweep, of which the last is recorded


@kernel
def _exchange(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    rungs: Rungs,
    edge: IntArray,
    proposed: FloatArray,
    log_ratios: FloatArray,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> None:
    """Propose a component fewer for the upper state and one more for the lower, so that they change places.

    The two evidences cancel. Overwrites `log_ratios` with each half's log acceptance ratio.
    """
    for side, (source, to) in enumerate(((UPPER, LOWER), (LOWER, UPPER))):
        position, new = rungs.positions[edge[source]], proposed[side]
        copy(rungs.positions[edge[to]], new)
        load(target.elements, shape, position, buffers.now)
        cell, to_cell = int(position[CELL]), int(new[CELL])
        log_ratio = propose_change(rng, target, shape, moves, edge[KIND], cell, to_cell, work, buffers)[0]
        log_ratios[side] = -math.inf
        if log_ratio > -math.inf:
            new[LOG_LIKELIHOOD] = log_fit(target, shape, to_cell, buffers.new, work)
            store(shape, buffers.new, new)
            if new[LOG_LIKELIHOOD] > -math.inf:
                log_ratios[side] = log_ratio + new[LOG_LIKELIHOOD] - position[LOG_LIKELIHOOD]
    if accepts(rng, log_ratios[0] + log_ratios[1]):
        copy(proposed[0], rungs.positions[edge[LOWER]])
        copy(proposed[1], rungs.positions[edge[UPPER]])


@allocating_kernel
def _sweep(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    rungs: Rungs,
    work: Workspace,
    buffers: ComponentsBuffers,
    log_weights: FloatArray,
    states: FloatArray,
) -> None:
    """Sweep once for each row of (sweep, edge, 2) `log_weights`, and overwrite the rungs' positions.

    An edge records log(upper density / lower density) at a draw from the upper, then at one from the lower.
    `states` records the positions of as many of the first rungs as it has room for.
    """
    proposed = np.zeros((2, rungs.positions.shape[1]))
    for t in range(len(log_weights)):
        for position in rungs.positions:
            load(target.elements, shape, position, buffers.now)
            work.undefined[0] = position[UNDEFINED]
            move_between(rng, target, shape, moves, position, work, buffers)
            move_within(rng, target, shape, moves, position, work, buffers)
            position[MODEL], position[UNDEFINED] = shape.models[int(position[CELL])], work.undefined[0]
            store(shape, buffers.now, position)
        for e, edge in enumerate(rungs.edges):
            recorded = log_weights[t, e]
            if edge[LOWER] == GROUND:
                position = rungs.positions[edge[UPPER]]
                load(target.elements, shape, position, buffers.now)
                cell = int(position[CELL])
                recorded[0], recorded[1] = jump_between_modes(
                    rng, target, shape, moves, cell, 0.0, position, work, buffers
                )
                store(shape, buffers.now, position)
            else:
                for _ in range(rungs.exchanges):
                    _exchange(rng, target, shape, moves, rungs, edge, proposed, recorded, work, buffers)
                recorded[0] = -recorded[0]
        for rung in range(states.shape[1]):
            copy(rungs.positions[rung], states[t, rung])


def sweep(
    rng: Generator,
    target: Target,
    shape: Shape,
    moves: ComponentsMoves,
    rungs: Rungs,
    log_weights: FloatArray,
    states: FloatArray,
) -> ComponentsBuffers:
    """Do as `_sweep` does, and return the buffers for their tallies."""
    width = rungs.positions.shape[1]
    buffers, work = ComponentsBuffers.empty(width, moves), Workspace.empty(width + len(shape.kinds), 0)
    _sweep(rng, target, shape, moves, rungs, work, buffers, log_weights, states)
    return buffers
