"""A sweep over a mixture of linear models: its moves, in order. See docs/methods/mixtures.md."""

from typing import NamedTuple

from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, kernel
from rjmcmc.numerics.linear import copy
from rjmcmc.samplers.mixture.linear.gibbs import (
    allocate,
    complete,
    draw_filled,
    draw_typical,
    summarise,
    update_kappa,
    update_nu,
)
from rjmcmc.samplers.mixture.linear.split_merge import split_or_merge
from rjmcmc.samplers.mixture.linear.state import Algebra, Allocation, Data, Launch, State
from rjmcmc.samplers.mixture.telescoping import draw_component_count
from rjmcmc.samplers.sampler import MODEL

# A position is k - 1, kappa, nu, the lower half of C, then each component's weight and its whitener's rows.
KAPPA, NU, TYPICAL = 1, 2, 3


class Moves(NamedTuple):
    sizes: FloatArray  # from size_given_filled
    by_filled: FloatArray  # the log prior of a partition's number of clusters
    split_rate: float  # the chance that a sweep tries a split or a merge


@kernel
def _load(position: FloatArray, state: State) -> int:
    (_, d, m), place = state.whiteners.shape, TYPICAL
    for a in range(d):
        copy(position[place : place + a + 1], state.clusters.typical[a])
        place += a + 1
    k = int(position[MODEL]) + 1
    for j in range(k):
        state.weights[j] = position[place]
        place += 1
        for a in range(d):
            copy(position[place : place + m - d + a + 1], state.whiteners[j, a])
            place += m - d + a + 1
    return k


@kernel
def _store(state: State, k: int, position: FloatArray) -> int:
    """Return how much of the position is in use."""
    (_, d, m), place = state.whiteners.shape, TYPICAL
    for a in range(d):
        copy(state.clusters.typical[a, : a + 1], position[place:])
        place += a + 1
    position[MODEL] = k - 1
    for j in range(k):
        position[place] = state.weights[j]
        place += 1
        for a in range(d):
            copy(state.whiteners[j, a, : m - d + a + 1], position[place:])
            place += m - d + a + 1
    return place


@allocating_kernel
def sweep(
    rng: Generator,
    data: Data,
    moves: Moves,
    state: State,
    allocation: Allocation,
    launch: Launch,
    algebra: Algebra,
    position: FloatArray,
    path: FloatArray,
    counts: IntArray,
) -> None:
    """Sweep once for each row of `path`, recording each position, and in `counts` its filled components."""
    k, kappa, nu = _load(position, state), position[KAPPA], position[NU]
    for t in range(len(path)):
        allocate(rng, data, state, k, allocation)
        filled = summarise(data, k, allocation, state.clusters)
        if rng.random() < moves.split_rate:
            filled = split_or_merge(
                rng, data, moves.by_filled, state, filled, kappa, nu, allocation, launch, algebra
            )
        nu = update_nu(rng, state.clusters, filled, kappa, nu, algebra)
        draw_filled(rng, state, filled, kappa, nu, algebra)
        kappa = update_kappa(rng, data, state, filled, kappa)
        draw_typical(rng, state, filled, nu, algebra)
        k = draw_component_count(rng, moves.sizes, filled)
        complete(rng, state, filled, k, kappa, nu, algebra)

        position[KAPPA], position[NU], counts[t] = kappa, nu, filled
        copy(position[: _store(state, k, position)], path[t])
