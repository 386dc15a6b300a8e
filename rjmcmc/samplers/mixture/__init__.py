"""Reversible jump over the number of components of a normal mixture. See docs/methods.md."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.mixture import ALPHA, MixtureSpace
from rjmcmc.numerics.compiler import allocating_kernel, kernel
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import accepts
from rjmcmc.records import Draws
from rjmcmc.samplers.mixture.gibbs import (
    allocate,
    birth_and_death,
    complete,
    size_given_filled,
    update_filled,
)
from rjmcmc.samplers.mixture.split_merge import try_split_or_merge
from rjmcmc.samplers.mixture.state import Data, State, refresh
from rjmcmc.samplers.sampler import MODEL, Sampler, bridged

BETA, COMPONENTS = 1, 2  # a position is k - 1, beta, then each component's weight, mean and sd


class Moves(NamedTuple):
    log_prior: FloatArray
    log_bridged: FloatArray  # the prior with its gaps filled
    sizes: FloatArray  # from size_given_filled
    splits: int  # tries of a split or merge in a sweep
    births: bool  # and deaths


@kernel
def load(position: FloatArray, state: State) -> int:
    k = int(position[MODEL]) + 1
    for j in range(k):
        copy(position[COMPONENTS + 3 * j : COMPONENTS + 3 * j + 3], state.components[j])
    return k


@kernel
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


@kernel
def sweep_once(rng: Generator, data: Data, moves: Moves, state: State, position: FloatArray) -> None:
    start, beta = load(position, state), position[BETA]
    k, current = start, refresh(data, state, start)
    for _ in range(moves.splits):
        k, current = try_split_or_merge(rng, data, state, moves.log_bridged, k, beta, current)
    # The tries ran under the bridged prior; this step corrects their outcome to the true one.
    excess = moves.log_bridged[k - 1] - moves.log_prior[k - 1]
    if not accepts(rng, moves.log_bridged[start - 1] - moves.log_prior[start - 1] - excess):
        k = load(position, state)
        refresh(data, state, k)

    allocate(rng, data, state, k)
    filled, beta = update_filled(rng, state, k, beta)
    if moves.births:
        k = birth_and_death(rng, moves.sizes, filled)
    complete(rng, state, filled, k, beta)
    store(state, k, beta, position)


class MixtureSampler(Sampler):
    space: MixtureSpace
    warm_up, largest_start = 2000, 10
    splits, births = 6, True

    def __init__(self, space: MixtureSpace) -> None:
        self.space = space
        self.width = COMPONENTS + 3 * len(space.sizes)
        values = (space.values - space.midrange) / space.range
        self.data = Data(values, space.counts.astype(float), space.resolution / space.range)
        self.first_round = int(np.clip(2e6 / len(space.data), 2000, 20_000))
        self.max_sweeps = int(np.clip(3e9 / len(space.data), 10_000, 10_000_000))

    def start(self, rng: Generator, model: int) -> FloatArray:
        k, values = model + 1, np.repeat(self.data.values, self.space.counts)
        sd = values.std() / k
        means = np.sort(rng.choice(values, k) + sd * rng.standard_normal(k))
        components = np.column_stack([rng.dirichlet(np.ones(k)), means, np.full(k, sd)])
        return np.concatenate([[model, ALPHA * sd**2], components.ravel(), np.zeros(self.width - 2 - 3 * k)])

    def accepts(self, position: FloatArray) -> bool:
        return bool(np.isfinite(position).all())

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        sizes = size_given_filled(log_prior, int(self.data.counts.sum()))
        moves = Moves(log_prior, bridged(log_prior), sizes, self.splits, self.births)
        sweep(rng, self.data, moves, State.empty(len(log_prior), len(self.data.values)), position, path)

    def draws(self, positions: FloatArray) -> Draws:
        model = positions[..., MODEL].astype(np.int64)
        components = positions[..., COMPONENTS : COMPONENTS + 3 * (model.max() + 1)].reshape(
            *model.shape, -1, 3
        )
        return Draws(model, self.space.variables(components, positions[..., BETA]))
