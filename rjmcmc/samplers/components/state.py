"""What the moves of the components' sampler share: the state, their tuning, and small steps on rows.

A cell is a number of components of each kind; with one kind, its index is that number. A state has room for
the most components of each kind, after the shared parameters.
"""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel, view_kernel
from rjmcmc.models.priors.transforms import ANGLE, constrain
from rjmcmc.models.target import Target, Workspace, log_likelihood
from rjmcmc.numerics.circular import wrapped
from rjmcmc.samplers.proposal.t_mixture import PackedProposals

# A position is the model, a count of NaN likelihoods, the cell, the log-likelihood, and z.
UNDEFINED, CELL, LOG_LIKELIHOOD, Z = 1, 2, 3, 4


class Kind(NamedTuple):
    """Where one kind of component lies in a state."""

    start: int
    width: int  # of a component
    key: int  # the column by which the user sees components sorted
    stride: int  # from a cell to that with one more of this kind
    first_column: int  # among those of all the kinds


class Shape(NamedTuple):
    shared: int
    kinds: IntArray  # (kind, field of Kind)
    counts: IntArray  # (cell, kind)
    models: IntArray  # the index of each cell
    log_prior: FloatArray  # on the cells
    log_gaps_filled: FloatArray  # the same with its gaps filled


class WholeProposals(NamedTuple):
    """Approximations to the whole posterior in some cells, with each kind sorted by its column in `keys`."""

    keys: IntArray
    cells: IntArray
    place: IntArray  # of each cell among `cells`, or -1
    cumulative: FloatArray  # chances that a mode jump proposes each of `cells`
    log_chances: FloatArray
    proposals: PackedProposals
    modes: FloatArray  # (place, z): the largest mode
    axes: FloatArray  # (place, z, column): in a component's rows, one sd of it at that mode, given all else


class PartProposals(NamedTuple):
    """Where a component fits. A cell's entries serve its own components, and births into it."""

    place: IntArray  # (cell, kind): in `proposals`, or -1 if the prior will do
    proposals: PackedProposals
    shifts: FloatArray  # (cell, kind, shared parameter, 2): the offset and factor of its z in a birth


class ComponentsMoves(NamedTuple):
    tries: int  # of a change of count by one, for each kind in each sweep
    changes: FloatArray  # cumulative chances of each way to make it
    columns: FloatArray  # for each kind in turn, cumulative chances that a split shares out each column
    part_moves: int  # the most replacements in a sweep, and as many random walks of a whole component
    mode_jumps: int  # in each sweep
    joint_walks: int  # likewise
    walks: int  # the most random walks of one number in a sweep
    step_chances: FloatArray  # (shared parameter or column, step size): cumulative chances
    baselines: FloatArray  # shared parameters that can make up for a component, as in compensation.py
    parts: PartProposals
    wholes: WholeProposals


class ComponentsState(NamedTuple):
    """Theta is kept beside z, so that a move transforms only what it changes."""

    z: FloatArray
    theta: FloatArray


class ComponentsBuffers(NamedTuple):
    now: ComponentsState
    new: ComponentsState
    saved: ComponentsState
    probe: ComponentsState
    gaps: FloatArray
    shift: FloatArray
    white: FloatArray
    packed: FloatArray  # z without the empty places
    logs: FloatArray
    walks: FloatArray  # like the step chances, by tries and acceptances
    splits: FloatArray  # accepted, by the column shared out
    tally: FloatArray  # like the changes, by tries and acceptances

    @classmethod
    def empty(cls, dimension: int, moves: ComponentsMoves) -> "ComponentsBuffers":
        t_components = max(len(moves.parts.proposals.log_peaks), len(moves.wholes.proposals.log_peaks))
        states = [ComponentsState(*np.zeros((2, dimension))) for _ in range(4)]
        sizes = t_components, (*moves.step_chances.shape, 2), len(moves.columns), (len(moves.changes), 2)
        return cls._make([*states, *np.zeros((4, dimension)), *(np.zeros(size) for size in sizes)])


@inner_kernel
def kind_of(shape: Shape, a: int) -> Kind:
    return Kind(shape.kinds[a, 0], shape.kinds[a, 1], shape.kinds[a, 2], shape.kinds[a, 3], shape.kinds[a, 4])


@inner_kernel
def end(kind: Kind, k: int) -> int:
    """Return where k components end, which is also where component k starts."""
    return kind.start + k * kind.width


@view_kernel
def row(kind: Kind, values: np.ndarray, j: int) -> np.ndarray:
    return values[end(kind, j) : end(kind, j + 1)]


@inner_kernel
def extent(shape: Shape, cell: int) -> int:
    """Return the end of the last place that a cell uses."""
    last = len(shape.kinds) - 1
    return end(kind_of(shape, last), shape.counts[cell, last])


@inner_kernel
def copy_state(shape: Shape, cell: int, source: ComponentsState, to: ComponentsState) -> None:
    for i in range(extent(shape, cell)):
        to.z[i], to.theta[i] = source.z[i], source.theta[i]


@inner_kernel
def gather(shape: Shape, cell: int, values: FloatArray, packed: FloatArray) -> int:
    """Copy a cell's values, end to end, into `packed`. Return how many there are."""
    count = shape.shared
    for i in range(shape.shared):
        packed[i] = values[i]
    for a in range(len(shape.kinds)):
        kind = kind_of(shape, a)
        for i in range(kind.start, end(kind, shape.counts[cell, a])):
            packed[count], count = values[i], count + 1
    return count


@inner_kernel
def scatter(shape: Shape, cell: int, packed: FloatArray, values: FloatArray) -> None:
    """Undo `gather`."""
    count = shape.shared
    for i in range(shape.shared):
        values[i] = packed[i]
    for a in range(len(shape.kinds)):
        kind = kind_of(shape, a)
        for i in range(kind.start, end(kind, shape.counts[cell, a])):
            values[i], count = packed[count], count + 1


@kernel
def refresh(elements: np.ndarray, start: int, stop: int, state: ComponentsState) -> float:
    """Bring part of theta up to date with z, and return the log prior of that part. Angles' z are wrapped."""
    for element in elements[start:stop]:
        if element["kind"] == ANGLE:
            state.z[element["index"]] = wrapped(state.z[element["index"]])
    return constrain(elements[start:stop], state.z, state.theta)


@kernel
def refresh_all(elements: np.ndarray, shape: Shape, cell: int, state: ComponentsState) -> float:
    log_prior = refresh(elements, 0, shape.shared, state)
    for a in range(len(shape.kinds)):
        kind = kind_of(shape, a)
        log_prior += refresh(elements, kind.start, end(kind, shape.counts[cell, a]), state)
    return log_prior


@inner_kernel
def swap(kind: Kind, state: ComponentsState, i: int, j: int) -> None:
    for c in range(kind.width):
        a, b = end(kind, i) + c, end(kind, j) + c
        state.z[a], state.z[b] = state.z[b], state.z[a]
        state.theta[a], state.theta[b] = state.theta[b], state.theta[a]


@kernel
def sort(shape: Shape, keys: IntArray, cell: int, state: ComponentsState) -> bool:
    """Sort each kind's components by a column, and return whether they already were."""
    in_order = True
    for a in range(len(shape.kinds)):
        kind, key = kind_of(shape, a), keys[a]
        for j in range(1, shape.counts[cell, a]):
            while j > 0 and state.z[end(kind, j - 1) + key] > state.z[end(kind, j) + key]:
                swap(kind, state, j - 1, j)
                j, in_order = j - 1, False
    return in_order


@inner_kernel
def log_fit(target: Target, shape: Shape, cell: int, state: ComponentsState, work: Workspace) -> float:
    """Return the log-likelihood, whose theta is as `Layout.with_counts` has it."""
    count = gather(shape, cell, state.theta, work.theta)
    theta = work.theta[: count + len(shape.kinds) - 1]
    for a in range(len(shape.kinds) - 1):
        theta[count + a] = shape.counts[cell, a]
    for parameter in theta:
        if not math.isfinite(parameter):
            return -math.inf
    return log_likelihood(target, theta, theta[:0], work)


@inner_kernel
def load(elements: np.ndarray, shape: Shape, position: FloatArray, state: ComponentsState) -> None:
    cell = int(position[CELL])
    for i in range(extent(shape, cell)):
        state.z[i] = position[Z + i]
    refresh_all(elements, shape, cell, state)


@inner_kernel
def store(shape: Shape, state: ComponentsState, position: FloatArray) -> None:
    """Write the z of the position's own cell, with 0 in the empty places."""
    cell = int(position[CELL])
    for i in range(Z, len(position)):
        position[i] = state.z[i - Z] if i < Z + shape.shared else 0.0
    for a in range(len(shape.kinds)):
        kind = kind_of(shape, a)
        for i in range(kind.start, end(kind, shape.counts[cell, a])):
            position[Z + i] = state.z[i]
