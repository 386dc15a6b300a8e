"""The telescoping sampler of mixtures, less what depends on the kind of component."""

from abc import abstractmethod
from typing import Protocol

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.models.mixture.space import MixtureSpace
from rjmcmc.samplers.mixture.survey.evidence import survey
from rjmcmc.samplers.sampler import MODEL, Executors, Sampler, Streams, Tuning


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
    multiplicities: FloatArray  # the rows that each of the sampler's own stands for
    survey_length: int  # sweeps of each of the survey's chains
    starts: FloatArray | None = None  # from the survey, which an archive of format 1 lacks

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Estimate every size's evidence, for those that the chains will not visit. A refit needs none."""
        if start is not None:
            return start
        return survey(self, streams, int(np.flatnonzero(log_prior > -np.inf)[-1]) + 1, executors)

    def _load(self, tuning: Tuning) -> None:
        if (starts := tuning.get("starts")) is not None:
            require(starts.ndim == 2 and starts.shape[1] <= self.width and np.isfinite(starts).all())
            require(np.isin(starts[:, MODEL], np.arange(len(self.log_prior))).all())
            self.starts, self.largest_start = starts, int(starts[:, MODEL].max()) + 1

    def start(self, rng: Generator, model: int) -> FloatArray:
        """Choose among the survey's rival positions of the nearest size.

        From scratch, a chain could stay for good in a mode that the survey has shown to be negligible. If the
        prior excludes the size, the first sweep leaves it.
        """
        if self.starts is None:
            return self.padded(self.scattered(rng, model + 1))
        distance = np.abs(self.starts[:, MODEL] - model)
        return self.padded(self.starts[rng.choice(np.flatnonzero(distance == distance.min()))])

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self.sweep(rng, log_prior, position, path, np.zeros(len(path), dtype=np.int64))

    def is_valid_position(self, position: FloatArray) -> bool:
        return bool(np.isfinite(position).all())

    def length(self, k: int) -> int:
        return self.head + k * self.block

    def padded(self, position: FloatArray, k: int | None = None) -> FloatArray:
        """Return a copy with room for k components, or for the most."""
        return np.concatenate([position, np.zeros((self.length(k) if k else self.width) - len(position))])

    def blocks(self, positions: FloatArray, k: int) -> FloatArray:
        """Return the (..., component, number) blocks of the first k components."""
        return positions[..., self.head : self.length(k)].reshape(*positions.shape[:-1], k, self.block)

    def shares(self, position: FloatArray) -> FloatArray:
        """Return the (component, row) probability that a row came from a component."""
        terms = self.log_terms(position)
        relative = np.exp(terms - terms.max(axis=0))
        return relative / relative.sum(axis=0)

    @abstractmethod
    def sweep(
        self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray, filled: IntArray
    ) -> None:
        """Do as `advance` does, and record in `filled` how many components held data in each sweep."""

    @abstractmethod
    def scattered(self, rng: Generator, k: int) -> FloatArray:
        """Return a position with k components, which owes nothing to any pilot."""

    @abstractmethod
    def spikes(self) -> list[BoolArray]:
        """Mark the rows of each value that repeats so often that a component might shrink onto it."""

    @abstractmethod
    def log_terms(self, position: FloatArray) -> FloatArray:
        """Return roughly the (component, row) log of weight times density, less any term of the row alone."""

    @abstractmethod
    def statistics(self, shares: FloatArray) -> FloatArray:
        """Return (cluster, statistic) sums over (cluster, row) shares of the rows. The first is the count."""

    @abstractmethod
    def log_marginals(self, position: FloatArray, statistics: FloatArray) -> FloatArray:
        """Return roughly each cluster's term in a partition's log posterior, at a position's shared prior."""

    @abstractmethod
    def fitted(self, statistics: FloatArray) -> FloatArray:
        """Return a position with a component for each cluster."""

    @abstractmethod
    def log_likelihoods(self, positions: FloatArray, k: int) -> FloatArray:
        """Return them less a constant that all the sizes share."""

    @abstractmethod
    def log_volumes(self, positions: FloatArray, k: int) -> FloatArray:
        """Return roughly the entropy of each position's mode given the allocations, less a term in k."""

    @abstractmethod
    def orders(self, positions: FloatArray, k: int) -> IntArray:
        """Return an order for each position's components, which depends only on them and the first's."""

    @abstractmethod
    def log_prior_density(self, positions: FloatArray, k: int) -> FloatArray:
        """Return that of components in any order, in the approximation's measure, less a shared constant."""

    @abstractmethod
    def approximation(self, positions: FloatArray, k: int) -> Approximation:
        """Fit one to a chain's positions, whose components have been put in order."""
