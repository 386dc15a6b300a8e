"""The telescoping sampler of mixtures, less what depends on the kind of component."""

from abc import abstractmethod
from typing import Protocol

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.mixture.space import MixtureSpace
from rjmcmc.samplers.mixture.survey import survey
from rjmcmc.samplers.sampler import Executors, Sampler, Streams, Tuning


class Approximation(Protocol):
    """A density that is close to the posterior of one size, in one order of its components."""

    def draw(self, rng: Generator, count: int) -> FloatArray: ...

    def log_density(self, positions: FloatArray) -> FloatArray: ...


class MixtureSampler(Sampler):
    """A position is k - 1, what the components share, and then a block for each, led by its weight.

    Methods that take k are given positions of that size, cut off after their last block.
    """

    space: MixtureSpace
    head: int  # the numbers before the first block
    block: int
    own_parameters: int  # of a component, that no prior can tie to the others'
    rows: int  # that the likelihood has
    survey_length: int  # sweeps of each of the survey's chains

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Estimate every size's evidence, for those that the chains will not visit. A refit needs none."""
        if start is not None:
            return start
        return survey(self, streams, int(np.flatnonzero(log_prior > -np.inf)[-1]) + 1, executors)

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self.sweep(rng, log_prior, position, path, np.zeros(len(path), dtype=np.int64))

    def is_valid_position(self, position: FloatArray) -> bool:
        return bool(np.isfinite(position).all())

    def length(self, k: int) -> int:
        return self.head + k * self.block

    def padded(self, position: FloatArray) -> FloatArray:
        return np.concatenate([position, np.zeros(self.width - len(position))])

    def blocks(self, positions: FloatArray, k: int) -> FloatArray:
        """Return the (..., component, number) blocks of the first k components."""
        return positions[..., self.head : self.length(k)].reshape(*positions.shape[:-1], k, self.block)

    def log_likelihoods(self, positions: FloatArray) -> FloatArray:
        return -0.5 * self.space.deviance(self.draws(positions[None]))[0]

    @abstractmethod
    def sweep(
        self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray, filled: IntArray
    ) -> None:
        """Do as `advance` does, and record in `filled` how many components held data in each sweep."""

    @abstractmethod
    def scattered(self, rng: Generator, k: int) -> FloatArray:
        """Return a whole position with k components, which owes nothing to any pilot."""

    @abstractmethod
    def orders(self, positions: FloatArray, k: int) -> IntArray:
        """Return an order for each position's components, which depends only on them and the first's."""

    @abstractmethod
    def log_prior_density(self, positions: FloatArray, k: int) -> FloatArray:
        """Return that of components in any order, in the approximation's measure, less a shared constant."""

    @abstractmethod
    def approximation(self, positions: FloatArray, k: int) -> Approximation:
        """Fit one to a chain's positions, whose components have been put in order."""
