"""Reversible jump over the number of components of a normal mixture. See docs/methods.md."""

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.mixture.space import ALPHA, MixtureSpace
from rjmcmc.records import Draws
from rjmcmc.samplers.mixture.state import Data, MixtureState, log_size_terms
from rjmcmc.samplers.mixture.sweep import BETA, COMPONENTS, MixtureMoves, sweep
from rjmcmc.samplers.mixture.telescoping import size_given_filled
from rjmcmc.samplers.sampler import MODEL, Sampler, SweepBudget, gaps_filled

_HEAVY_TIES = 5
_FIRST_ROUND, _CAP = SweepBudget(2e6, 2000, 20_000), SweepBudget(3e9, 10_000, 10_000_000)  # rows swept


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
        self.first_round, self.max_sweeps = _FIRST_ROUND.sweeps(len(space.data)), _CAP.sweeps(len(space.data))

    def start(self, rng: Generator, model: int) -> FloatArray:
        k, values = model + 1, np.repeat(self.data.values, self.data.counts.astype(int))
        sd = values.std() / k
        means = np.sort(rng.choice(values, k) + sd * rng.standard_normal(k))
        components = np.column_stack([rng.dirichlet(np.ones(k)), means, np.full(k, sd)])
        return np.concatenate([[model, ALPHA * sd**2], components.ravel(), np.zeros(self.width - 2 - 3 * k)])

    def is_valid_position(self, position: FloatArray) -> bool:
        return bool(np.isfinite(position).all())

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        sizes = size_given_filled(log_prior, int(self.data.counts.sum()))
        by_size = log_size_terms(log_prior), log_size_terms(gaps_filled(log_prior))
        moves = MixtureMoves(*by_size, sizes, self.splits, self.births, self.has_ties())
        sweep(
            rng, self.data, moves, MixtureState.empty(len(log_prior), len(self.data.values)), position, path
        )

    def has_ties(self) -> bool:
        """Say whether a value repeats often enough for a component to shrink inside its interval."""
        return self.data.width > 0 and self.data.counts.max(initial=0) >= _HEAVY_TIES

    def draws(self, positions: FloatArray) -> Draws:
        model = positions[..., MODEL].astype(np.int64)
        components = positions[..., COMPONENTS : COMPONENTS + 3 * (model.max() + 1)].reshape(
            *model.shape, -1, 3
        )
        return Draws(model, self.space.variables(components, positions[..., BETA]))
