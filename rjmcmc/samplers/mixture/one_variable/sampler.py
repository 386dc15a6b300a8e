"""The samplers of normal mixtures in one variable, and of Poisson mixtures."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.mixture.binning import binned
from rjmcmc.models.mixture.normal import ALPHA, NormalMixtureSpace
from rjmcmc.models.mixture.normal_density import SD, WEIGHT
from rjmcmc.models.mixture.poisson import PoissonMixtureSpace
from rjmcmc.models.mixture.rounding import HEAVY_TIES, spikes
from rjmcmc.models.mixture.space import log_gamma, nearest_in_turn
from rjmcmc.numerics.special import log_factorials
from rjmcmc.records import Draws
from rjmcmc.samplers.mixture.one_variable.state import (
    Data,
    MixtureState,
    evaluate,
    log_size_terms,
)
from rjmcmc.samplers.mixture.one_variable.sweep import BETA, COMPONENTS, MixtureMoves, sweep
from rjmcmc.samplers.mixture.sampler import MixtureSampler
from rjmcmc.samplers.mixture.telescoping import size_given_filled
from rjmcmc.samplers.sampler import MODEL, SweepBudget, gaps_filled

_FIRST_ROUND, _CAP = SweepBudget(2e6, 2000, 20_000), SweepBudget(3e9, 10_000, 10_000_000)  # rows swept
_SURVEY = SweepBudget(1e6, 200, 400)
_ROWS_A_COUNT = 4  # that cost a sweep as much as one bin or distinct count does
_ROWS_A_TIE = 10  # that draw their exact values in an average sweep, for each distinct value
_LEAST_VARIANCE = 1e-16  # that sums of squares about the midrange can resolve
_SHRINKAGE = 0.02  # of an approximation's correlations, which few draws can leave singular


class OneVariableSampler(MixtureSampler):
    space: NormalMixtureSpace | PoissonMixtureSpace
    head, block, own_parameters = COMPONENTS, 3, 2
    warm_up, largest_start = 2000, 10
    splits, births, exact_share = 10, True, 1.0

    def _prepare(self, data: Data, cost: int) -> None:
        self.data, self.width = data, self.length(len(self.space.sizes))
        self.first_round, self.max_sweeps = _FIRST_ROUND.sweeps(cost), _CAP.sweeps(cost)
        self.survey_length, self.multiplicities = _SURVEY.sweeps(cost), data.counts

    @property
    def rows(self) -> int:  # type: ignore[override]
        return int(self.data.counts.sum())

    def sweep(
        self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray, filled: IntArray
    ) -> None:
        by_size = log_size_terms(self.data, log_prior), log_size_terms(self.data, gaps_filled(log_prior))
        sizes = size_given_filled(log_prior, self.rows)
        moves = MixtureMoves(*by_size, sizes, self.splits, self.births, self.has_ties(), self.exact_share)
        state = MixtureState.empty(len(log_prior), len(self.data.values))
        sweep(rng, self.data, moves, state, position, path, filled)

    def has_ties(self) -> bool:
        """Say whether a value repeats often enough for a component to shrink inside its interval."""
        return False

    def draws(self, positions: FloatArray) -> Draws:
        model = positions[..., MODEL].astype(np.int64)
        components = self.blocks(positions, model.max() + 1)
        return Draws(model, self.space.variables(components, positions[..., BETA]))

    def spikes(self) -> list[BoolArray]:
        return [np.arange(len(self.data.values)) == place for place in self.data.spikes]

    def statistics(self, shares: FloatArray) -> FloatArray:
        return (shares * self.data.counts) @ self.data.values[:, None] ** np.arange(3)

    def orders(self, positions: FloatArray, k: int) -> IntArray:
        """Match them by Kullback-Leibler divergence, since a narrow one and a wide one may share a mean."""
        weight, mean, sd = np.moveaxis(self.blocks(positions, k), -1, 0)
        squares = ((mean[..., None] - mean[0]) ** 2 + sd[..., None] ** 2) / sd[0] ** 2
        return nearest_in_turn(weight[0], 0.5 * squares - np.log(sd)[..., None])

    def log_likelihoods(self, positions: FloatArray, k: int) -> FloatArray:
        return self._evaluated(positions, k, self.data)[0]

    def log_volumes(self, positions: FloatArray, k: int) -> FloatArray:
        weight, mean, sd = np.moveaxis(self.blocks(positions, k), -1, 0)
        counts = 1 + self.rows * weight
        own = -0.5 * np.log1p(counts * mean) if self.data.is_poisson else np.log(sd / counts)
        return np.sum(own - 0.5 * np.log(counts), axis=1)

    def log_prior_density(self, positions: FloatArray, k: int) -> FloatArray:
        # The prior is stated for weights and variances, and approximated for their logs.
        components = self.blocks(positions, k)
        log_jacobian = np.log(components[..., WEIGHT] * components[..., SD] ** 2).sum(axis=1)
        no_rows = self.data._replace(values=np.zeros(0), counts=np.zeros(0))
        return self._evaluated(positions, k, no_rows)[1] + log_jacobian

    def _evaluated(self, positions: FloatArray, k: int, data: Data) -> FloatArray:
        state, out = MixtureState.empty(k, len(data.values)), np.empty((2, len(positions)))
        evaluate(data, state, log_size_terms(data, np.zeros(k)), np.array(self.blocks(positions, k)), out)
        return out

    def approximation(self, positions: FloatArray, k: int) -> "_Normal":
        z = self.unconstrained(positions, k)
        covariance = np.atleast_2d(np.cov(z.T))
        shrunk = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.diag(np.diag(covariance))
        return _Normal(self, k, z.mean(axis=0), np.linalg.cholesky(shrunk))

    def unconstrained(self, positions: FloatArray, k: int) -> FloatArray:
        """Return the log odds of the weights against the last, the log variances, and any other means."""
        weight, mean, sd = np.moveaxis(self.blocks(positions, k), -1, 0)
        parts = [np.log(weight[:, :-1] / weight[:, -1:]), 2 * np.log(sd)]
        return np.column_stack(parts if self.data.is_poisson else [*parts, mean])

    def constrained(self, z: FloatArray, k: int) -> FloatArray:
        """Undo `unconstrained`. Beta is summed out, and so is left at 0."""
        weight = np.column_stack([np.exp(z[:, : k - 1]), np.ones(len(z))])
        variance = np.exp(z[:, k - 1 : 2 * k - 1])
        mean = variance if self.data.is_poisson else z[:, 2 * k - 1 :]
        blocks = np.dstack([weight / weight.sum(axis=1, keepdims=True), mean, np.sqrt(variance)])
        return np.column_stack([np.tile([k - 1, 0], (len(z), 1)), blocks.reshape(len(z), -1)])

    def _position(self, beta: float, *columns: FloatArray) -> FloatArray:
        return np.concatenate([[len(columns[0]) - 1, beta], np.column_stack(columns).ravel()])


class NormalSampler(OneVariableSampler):
    def __init__(self, space: NormalMixtureSpace) -> None:
        self.space = space
        values = (space.values - space.midrange) / space.range
        present = space.counts > 0  # a refit leaves values out
        values, counts, resolution = values[present], space.counts[present], space.resolution / space.range
        if space.bins:
            means, totals, within = binned(values, counts, space.bins / space.range, resolution)
            self._prepare(
                Data(means, totals, 0.0, is_binned=True, within_bins=within), _ROWS_A_COUNT * len(means)
            )
        else:
            cost = min(len(space.data), _ROWS_A_TIE * len(space.values))
            places = spikes(values, counts, resolution)
            self._prepare(Data(values, counts.astype(float), resolution, spikes=places), cost)
            self.exact_share = cost / len(space.data)

    def scattered(self, rng: Generator, k: int) -> FloatArray:
        values = np.repeat(self.data.values, self.data.counts.astype(int))
        sd = values.std() / k
        means = np.sort(rng.choice(values, k) + sd * rng.standard_normal(k))
        return self._position(ALPHA * sd**2, rng.dirichlet(np.ones(k)), means, np.full(k, sd))

    def has_ties(self) -> bool:
        return self.data.width > 0 and self.data.counts.max(initial=0) >= HEAVY_TIES

    def log_terms(self, position: FloatArray) -> FloatArray:
        weight, mean, sd = self.blocks(position, int(position[MODEL]) + 1).T[..., None]
        variance = sd**2 + self.data.width**2 / 12
        return np.log(weight / np.sqrt(variance)) - 0.5 * (self.data.values - mean) ** 2 / variance

    def _moments(self, statistics: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        counts = np.maximum(statistics[:, 0], np.finfo(float).tiny)
        means, squares = statistics[:, 1:].T / counts
        blur = self.data.width**2 / 12 + self.data.within_bins
        return counts, means, np.maximum(squares - means**2 + blur, _LEAST_VARIANCE)

    def log_marginals(self, position: FloatArray, statistics: FloatArray) -> FloatArray:
        """The means' prior is taken as flat."""
        counts, _, variances = self._moments(statistics)
        shape, rate = ALPHA + (counts - 1) / 2, position[BETA] + counts * variances / 2
        return log_gamma(shape) - shape * np.log(rate) + log_gamma(counts + 1) - 0.5 * np.log1p(counts)

    def fitted(self, statistics: FloatArray) -> FloatArray:
        counts, means, variances = self._moments(statistics)
        variances = np.where(counts < 2, np.average(variances, weights=counts), variances)
        beta = ALPHA / np.mean(1 / variances)
        return self._position(beta, (1 + counts) / np.sum(1 + counts), means, np.sqrt(variances))


class PoissonSampler(OneVariableSampler):
    def __init__(self, space: PoissonMixtureSpace) -> None:
        self.space, present = space, space.counts > 0
        values, counts = space.values[present], space.counts[present].astype(float)
        data = Data(values, counts, 1.0, True, log_factorials(values), space.mean_count)
        self._prepare(data, _ROWS_A_COUNT * len(space.values))

    def scattered(self, rng: Generator, k: int) -> FloatArray:
        means = np.sort(rng.gamma(1 + rng.choice(self.data.values, k)))
        return self._position(1 / means.mean(), rng.dirichlet(np.ones(k)), means, np.sqrt(means))

    def log_terms(self, position: FloatArray) -> FloatArray:
        weight, mean, _ = self.blocks(position, int(position[MODEL]) + 1).T[..., None]
        return np.log(weight) - mean + self.data.values * np.log(mean)

    def log_marginals(self, position: FloatArray, statistics: FloatArray) -> FloatArray:
        counts, totals, _ = statistics.T
        return log_gamma(1 + totals) - (1 + totals) * np.log(position[BETA] + counts) + log_gamma(counts + 1)

    def fitted(self, statistics: FloatArray) -> FloatArray:
        counts, totals, _ = statistics.T
        means = (1 + totals) / (1 / self.data.mean_count + counts)
        return self._position(1 / means.mean(), (1 + counts) / np.sum(1 + counts), means, np.sqrt(means))


class _Normal(NamedTuple):
    """A multivariate normal on the unconstrained components."""

    sampler: OneVariableSampler
    k: int
    centre: FloatArray
    factor: np.ndarray

    def draw(self, rng: Generator, count: int) -> FloatArray:
        z = self.centre + rng.standard_normal((count, len(self.centre))) @ self.factor.T
        return self.sampler.constrained(z, self.k)

    def log_density(self, positions: FloatArray) -> FloatArray:
        offsets = self.sampler.unconstrained(positions, self.k) - self.centre
        squares = np.sum(np.linalg.solve(self.factor, offsets.T) ** 2, axis=0)
        return -0.5 * squares - np.log(np.diag(self.factor) * math.sqrt(2 * math.pi)).sum()
