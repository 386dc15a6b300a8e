"""A sweep over a mixture: its moves, in order. The mathematics is in docs/methods/mixtures.md."""

from typing import NamedTuple

from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import accepts
from rjmcmc.samplers.mixture.one_variable.gibbs import allocate_and_update, complete
from rjmcmc.samplers.mixture.one_variable.split_merge import split_and_merge
from rjmcmc.samplers.mixture.one_variable.state import Data, MixtureState, refresh
from rjmcmc.samplers.mixture.one_variable.tied_data import move_for_ties
from rjmcmc.samplers.mixture.telescoping import draw_component_count
from rjmcmc.samplers.sampler import MODEL

BETA, COMPONENTS = 1, 2  # a position is k - 1, beta, then each component's weight, mean and sd
_NUDGES = 2  # of each component, in a sweep that draws no exact values


class MixtureMoves(NamedTuple):
    by_size: FloatArray  # from log_size_terms
    by_size_gaps_filled: FloatArray  # the same under the prior with its gaps filled
    sizes: FloatArray  # from size_given_filled
    splits: int  # tries of a split or merge in a sweep
    births: bool  # and deaths, by the telescoping step
    ties: bool  # whether to make the moves of tied_data.py
    exact_share: float  # of the sweeps, in which each rounded row draws its exact value


@inner_kernel
def load(position: FloatArray, state: MixtureState) -> int:
    k = int(position[MODEL]) + 1
    for j in range(k):
        copy(position[COMPONENTS + 3 * j : COMPONENTS + 3 * j + 3], state.components[j])
    return k


@inner_kernel
def store(state: MixtureState, k: int, beta: float, position: FloatArray) -> None:
    position[MODEL], position[BETA] = k - 1, beta
    for j in range(k):
        copy(state.components[j], position[COMPONENTS + 3 * j :])


@allocating_kernel
def sweep(
    rng: Generator,
    data: Data,
    moves: MixtureMoves,
    state: MixtureState,
    position: FloatArray,
    path: FloatArray,
    filled: IntArray,
) -> None:
    """Sweep once for each row of `path`. Overwrites `position` and `state`, and records each position."""
    for t in range(len(path)):
        filled[t] = _sweep_once(rng, data, moves, state, position)
        copy(position[: COMPONENTS + 3 * int(position[MODEL] + 1)], path[t])


@inner_kernel
def _sweep_once(
    rng: Generator, data: Data, moves: MixtureMoves, state: MixtureState, position: FloatArray
) -> int:
    """Return how many components hold data."""
    start, true, filled_in = load(position, state), moves.by_size, moves.by_size_gaps_filled
    current = refresh(data, state, filled_in, start)
    k, current = split_and_merge(rng, data, state, filled_in, start, current, moves.splits)
    # The tries ran under the prior with its gaps filled; this corrects their outcome to the true one.
    # That is a surrogate transition (Liu 2001).
    if not accepts(rng, (true[k - 1] - filled_in[k - 1]) - (true[start - 1] - filled_in[start - 1])):
        k = load(position, state)
        current = refresh(data, state, filled_in, k)
    is_pooled = moves.exact_share < 1 and rng.random() > moves.exact_share
    if moves.ties:
        current += true[k - 1] - filled_in[k - 1]
        k = move_for_ties(rng, data, state, true, k, current, _NUDGES if is_pooled else 0)

    filled, beta = allocate_and_update(rng, data, state, k, is_pooled)
    if moves.births:
        k = draw_component_count(rng, moves.sizes, filled)
    complete(rng, data, state, filled, k, beta)
    store(state, k, beta, position)
    return filled
