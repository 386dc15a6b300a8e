"""What the moves of the components' sampler share: the state, their tuning, and small steps on rows."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, view_kernel
from rjmcmc.models.priors.transforms import constrain
from rjmcmc.models.target import Target, Workspace, log_likelihood
from rjmcmc.samplers.proposal.t_mixture import PackedProposals

# A position is the model, a count of NaN likelihoods, the count, the log-likelihood, and z.
UNDEFINED, COUNT, LOG_LIKELIHOOD, Z = 1, 2, 3, 4
LARGEST_STEP, STEP_SIZES = 4, 36  # of the grid of step sizes, each half the last


class Shape(NamedTuple):
    shared: int
    width: int  # of a component
    key: int  # the column by which the user sees components sorted
    models: IntArray  # the index of each count
    log_prior: FloatArray  # on the count
    log_gaps_filled: FloatArray  # the same with its gaps filled


class LaplaceByCount(NamedTuple):
    """Approximations to the whole posterior at a few counts, with the components sorted by column `key`."""

    key: int
    counts: IntArray
    place: IntArray  # of each count among `counts`, or -1
    proposals: PackedProposals
    modes: FloatArray  # (count, parameter): the z of the largest mode
    axes: FloatArray  # (count, component, axis, column): one sd of a component there, given all else


class ComponentsMoves(NamedTuple):
    inverse_temperature: float  # the power of the likelihood; below 1 only while annealing
    tries: int  # of a change of count by one, in each sweep
    kinds: FloatArray  # cumulative chances that a try is of each kind
    columns: FloatArray  # cumulative chances that a split shares out each column
    prior_rate: float  # the share of births that are drawn from the prior, not from `births`
    births: PackedProposals
    step_chances: FloatArray  # (shared parameter or column, step size): cumulative chances
    mode_jumps: int  # in each sweep, and as many joint random walks
    laplace: LaplaceByCount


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
    logs: FloatArray
    walks: FloatArray  # like the step chances, by tries and acceptances
    splits: FloatArray  # accepted, by the column shared out
    tally: FloatArray  # like the kinds, by tries and acceptances

    @classmethod
    def empty(cls, dimension: int, moves: ComponentsMoves) -> "ComponentsBuffers":
        t_components = max(len(moves.births.log_peaks), len(moves.laplace.proposals.log_peaks))
        now, new, saved, probe = (ComponentsState(*np.zeros((2, dimension))) for _ in range(4))
        gaps, shift, white = np.zeros((3, dimension))
        logs, walks, tally = (
            np.zeros(size) for size in (t_components, (*moves.step_chances.shape, 2), (len(moves.kinds), 2))
        )
        return cls(now, new, saved, probe, gaps, shift, white, logs, walks, np.zeros(dimension), tally)


@inner_kernel
def length(shape: Shape, k: int) -> int:
    """Return the number of parameters with k components, which is also where component k starts."""
    return shape.shared + k * shape.width


@view_kernel
def row(shape: Shape, values: np.ndarray, j: int) -> np.ndarray:
    return values[length(shape, j) : length(shape, j + 1)]


@inner_kernel
def copy_state(source: ComponentsState, to: ComponentsState, count: int) -> None:
    for i in range(count):
        to.z[i], to.theta[i] = source.z[i], source.theta[i]


@inner_kernel
def refresh(elements: np.ndarray, start: int, stop: int, state: ComponentsState) -> float:
    """Bring t_component of theta up to date with z, and return the log prior of that t_component."""
    return constrain(elements[start:stop], state.z, state.theta)


@inner_kernel
def swap(shape: Shape, state: ComponentsState, i: int, j: int) -> None:
    for c in range(shape.width):
        a, b = length(shape, i) + c, length(shape, j) + c
        state.z[a], state.z[b] = state.z[b], state.z[a]
        state.theta[a], state.theta[b] = state.theta[b], state.theta[a]


@inner_kernel
def sort(shape: Shape, key: int, k: int, state: ComponentsState) -> bool:
    """Sort the components, and return whether they already were."""
    in_order = True
    for j in range(1, k):
        while j > 0 and state.z[length(shape, j - 1) + key] > state.z[length(shape, j) + key]:
            swap(shape, state, j - 1, j)
            j, in_order = j - 1, False
    return in_order


@inner_kernel
def log_fit(target: Target, state: ComponentsState, count: int, work: Workspace) -> float:
    """Return the log-likelihood of the first `count` values of theta."""
    theta = work.theta[:count]  # a copy, since the likelihood sorts it
    for i in range(count):
        theta[i] = state.theta[i]
    return log_likelihood(target, theta, theta[:0], work)
