"""Reversible jump over the number of components of a normal mixture. See docs/methods.md."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.mixture import ALPHA, MixtureSpace
from rjmcmc.numerics.compiler import allocating_kernel, inner_kernel
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import accepts
from rjmcmc.records import Draws
from rjmcmc.samplers.mixture.gibbs import (
    allocate,
    birth_and_death,
    complete,
    draw_beta,
    size_given_filled,
    update_filled,
)
from rjmcmc.samplers.mixture.spikes import move_spikes
from rjmcmc.samplers.mixture.split_merge import split_and_merge
from rjmcmc.samplers.mixture.state import Data, State, log_size_terms, refresh
from rjmcmc.samplers.sampler import MODEL, Sampler, bridged

BETA, COMPONENTS = 1, 2  # a position is k - 1, beta, then each component's weight, mean and sd
_TIES_FOR_A_SPIKE = 5


class Moves(NamedTuple):
    by_size: FloatArray  # from log_size_terms
    by_size_bridged: FloatArray  # the same under the prior with its gaps filled
    sizes: FloatArray  # from size_given_filled
    splits: int  # tries of a split or merge in a sweep
    births: bool  # and deaths
    spikes: bool  # the moves of spikes.py


@inner_kernel
def load(position: FloatArray, state: State) -> int:
    k = int(position[MODEL]) + 1
    for j in range(k):
        copy(position[COMPONENTS + 3 * j : COMPONENTS + 3 * j + 3], state.components[j])
    return k


@inner_kernel
def store(state: State, k: int, beta: float, position: FloatArray) -> None:
    position[MODEL], position[BETA] = k - 1, beta
    for j in range(k):
        copy(state.components[j], position[COMPONENTS + 3 * j :])


@allocating_kernel
def sweep(
    rng: Generator, data: Data, moves: Moves, state: State, position: FloatArray, path: FloatArray
) -> None:
    for t in range(len(path)):
        sweep_once(rng, data, moves, state, position)
        copy(position[: COMPONENTS + 3 * int(position[MODEL] + 1)], path[t])


@inner_kernel
def sweep_once(rng: Generator, data: Data, moves: Moves, state: State, position: FloatArray) -> None:
    start, true, filled_in = load(position, state), moves.by_size, moves.by_size_bridged
    current = refresh(data, state, filled_in, start)
    k, current = split_and_merge(rng, data, state, filled_in, start, current, moves.splits)
    # The tries ran under the bridged prior; this step corrects their outcome to the true one.
    if not accepts(rng, (true[k - 1] - filled_in[k - 1]) - (true[start - 1] - filled_in[start - 1])):
        k = load(position, state)
        current = refresh(data, state, filled_in, k)
    if moves.spikes:
        k = move_spikes(rng, data, state, true, k, current + true[k - 1] - filled_in[k - 1])

    allocate(rng, data, state, k)
    filled, beta = update_filled(rng, state, k, draw_beta(rng, state, k))
    if moves.births:
        k = birth_and_death(rng, moves.sizes, filled)
    complete(rng, state, filled, k, beta)
    store(state, k, beta, position)


class MixtureSampler(Sampler):
    space: MixtureSpace
    warm_up, largest_start = 2000, 10
    splits, births = 10, True

    def __init__(self, space: MixtureSpace) -> None:
        self.space = space
        self.width = COMPONENTS + 3 * len(space.sizes)
        values = (space.values - space.midrange) / space.range
        present = space.counts > 0  # a refit leaves values out
        self.data = Data(values[present], space.counts[present].astype(float), space.resolution / space.range)
        self.first_round = int(np.clip(2e6 / len(space.data), 2000, 20_000))
        self.max_sweeps = int(np.clip(3e9 / len(space.data), 10_000, 10_000_000))

    def start(self, rng: Generator, model: int) -> FloatArray:
        k, values = model + 1, np.repeat(self.data.values, self.data.counts.astype(int))
        sd = values.std() / k
        means = np.sort(rng.choice(values, k) + sd * rng.standard_normal(k))
        components = np.column_stack([rng.dirichlet(np.ones(k)), means, np.full(k, sd)])
        return np.concatenate([[model, ALPHA * sd**2], components.ravel(), np.zeros(self.width - 2 - 3 * k)])

    def accepts(self, position: FloatArray) -> bool:
        return bool(np.isfinite(position).all())

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        sizes = size_given_filled(log_prior, int(self.data.counts.sum()))
        by_size = log_size_terms(log_prior), log_size_terms(bridged(log_prior))
        moves = Moves(*by_size, sizes, self.splits, self.births, self.has_spikes())
        sweep(rng, self.data, moves, State.empty(len(log_prior), len(self.data.values)), position, path)

    def has_spikes(self) -> bool:
        """Say whether a value repeats often enough for a component to shrink inside its interval."""
        return self.data.width > 0 and self.data.counts.max(initial=0) >= _TIES_FOR_A_SPIKE

    def draws(self, positions: FloatArray) -> Draws:
        model = positions[..., MODEL].astype(np.int64)
        components = positions[..., COMPONENTS : COMPONENTS + 3 * (model.max() + 1)].reshape(
            *model.shape, -1, 3
        )
        return Draws(model, self.space.variables(components, positions[..., BETA]))
