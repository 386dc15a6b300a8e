"""The sampler of mixtures of multivariate normals, and of regressions."""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.models.mixture.linear import (
    KAPPA_SHAPE,
    NU_EXCESS,
    NU_SPREAD,
    LinearMixtureSpace,
    inverse_lower,
    matched,
)
from rjmcmc.records import Draws
from rjmcmc.samplers.mixture.linear.approximation import ConjugateApproximation
from rjmcmc.samplers.mixture.linear.layout import (
    Parts,
    log_whitener_density,
    log_wishart_density,
    posterior_factors,
)
from rjmcmc.samplers.mixture.linear.state import Algebra, Allocation, Data, Launch, State
from rjmcmc.samplers.mixture.linear.sweep import TYPICAL, Moves, sweep
from rjmcmc.samplers.mixture.sampler import MixtureSampler
from rjmcmc.samplers.mixture.telescoping import log_size_and_filled, size_given_filled
from rjmcmc.samplers.sampler import MODEL, SweepBudget, Tuning

# In rows times the numbers in a component, which is about the nanoseconds of a sweep.
_WARM_UP, _SURVEY = SweepBudget(5e6, 200, 1000), SweepBudget(4e6, 160, 400)
_FIRST_ROUND, _CAP = SweepBudget(2e7, 1000, 4000), SweepBudget(1.5e10, 4000, 2_000_000)
_LEAST_BLOCK = 15  # a row's allocation costs as much as a component of so many numbers
_ROWS_FOR_EVERY_SWEEP, _LEAST_SPLIT_RATE = 400, 0.1  # with more rows, splits are dearer and seldom taken
_K_MEANS_ROWS, _K_MEANS_ROUNDS = 2000, 5


class LinearSampler(MixtureSampler):
    space: LinearMixtureSpace
    starts: FloatArray

    def __init__(self, space: LinearMixtureSpace) -> None:
        self.space, d, m = space, space.dimension, space.predictors + space.dimension
        self.head, self.block = TYPICAL + d * (d + 1) // 2, 1 + d * m - d * (d - 1) // 2
        self.width, self.own_parameters = self.length(len(space.sizes)), 1 + d * (m - d)
        columns = space.whitened(space.data)
        if space.row_weights is not None:
            columns = np.ascontiguousarray(columns[:, space.row_weights])
        # Whitening shrinks just those directions that part the clusters, so sds are often the better unit.
        sds = space.values(space.data).std(axis=0)
        self._units = np.array([np.eye(m), space.root / np.where(sds > 0, sds, np.inf)[:, None]])
        self.data = Data(
            columns, d, space.rounding, self._units.swapaxes(1, 2) @ self._units, space.largest_kappa
        )

        self.rows, cost = columns.shape[1], len(space.data) * max(self.block, _LEAST_BLOCK)
        self.warm_up, self.survey_length = _WARM_UP.sweeps(cost), _SURVEY.sweeps(cost)
        self.first_round, self.max_sweeps = _FIRST_ROUND.sweeps(cost), _CAP.sweeps(cost)
        self.split_rate = float(np.clip(_ROWS_FOR_EVERY_SWEEP / self.rows, _LEAST_SPLIT_RATE, 1))

    def _load(self, tuning: Tuning) -> None:
        self.starts = starts = tuning["starts"]
        require(starts.ndim == 2 and starts.shape[1] <= self.width and np.isfinite(starts).all())
        require(np.isin(starts[:, MODEL], np.arange(len(self.log_prior))).all())
        self.largest_start = int(starts[:, MODEL].max()) + 1

    def start(self, rng: Generator, model: int) -> FloatArray:
        """Choose among the survey's rival positions of the nearest size.

        From scratch, a chain could stay for good in a mode that the survey has shown to be negligible. If the
        prior excludes the size, the first sweep leaves it.
        """
        distance = np.abs(self.starts[:, MODEL] - model)
        return self.padded(self.starts[rng.choice(np.flatnonzero(distance == distance.min()))])

    def sweep(
        self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray, filled: IntArray
    ) -> None:
        (m, n), d, most = self.data.columns.shape, self.data.dimension, len(log_prior)
        by_filled = np.logaddexp.reduce(log_size_and_filled(log_prior, n), axis=1)
        moves = Moves(size_given_filled(log_prior, n), by_filled, self.split_rate)
        room = (
            State.empty(most, m, d),
            Allocation.empty(most, m, n),
            Launch.empty(m, d, n),
            Algebra.empty(m, d),
        )
        sweep(rng, self.data, moves, *room, position, path, filled)

    def parts(self, positions: FloatArray, k: int) -> Parts:
        return Parts.of(positions, self.blocks(positions, k), self.data.dimension, len(self.data.columns))

    def draws(self, positions: FloatArray) -> Draws:
        model = positions[..., MODEL].astype(np.int64)
        kappa, nu, _, weights, whiteners = self.parts(positions, model.max() + 1)
        return Draws(model, self.space.variables(weights, whiteners) | {"nu": nu, "kappa": kappa})

    def statistics(self, shares: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the counts and products of clusters that have these (cluster, row) shares of the rows."""
        columns, counts = self.data.columns, shares.sum(axis=1)
        products = np.array([(columns * own) @ columns.T for own in shares])
        return counts, products + counts[:, None, None] * self.data.rounding

    def scattered(self, rng: Generator, k: int) -> FloatArray:
        """Fit components to the clusters of k-means, whose centres begin far apart."""
        d, q = self.data.dimension, self.space.predictors
        labels = _k_means(rng, (self._units[-1] @ self.data.columns).T, k)
        counts, products = self.statistics(labels == np.arange(k)[:, None])
        kappa, nu = np.array([self.space.largest_kappa / 2]), np.array([d + NU_EXCESS * d])
        # Each cluster's residuals, with a little of the whole covariance so that none is singular.
        residuals = posterior_factors(products, kappa, 1 / nu, np.eye(d)[None])[0, :, q:, q:]
        typical = np.sum(residuals @ residuals.swapaxes(1, 2), axis=0)[None] / self.rows
        whiteners = inverse_lower(posterior_factors(products, kappa, nu, typical))[..., q:, :]
        whiteners *= np.sqrt(nu + counts)[:, None, None]
        weights = (1 + counts[None]) / (k + self.rows)
        return self.padded(Parts(kappa, nu, typical, weights, whiteners).positions()[0])

    def orders(self, positions: FloatArray, k: int) -> IntArray:
        parts = self.parts(positions, k)
        return matched(parts.weights, parts.whiteners)

    def log_prior_density(self, positions: FloatArray, k: int) -> FloatArray:
        kappa, nu, typical, _, whiteners = self.parts(positions, k)
        m, d = len(self.data.columns), self.data.dimension
        factors = posterior_factors(np.zeros((1, m, m)), kappa, nu, typical)
        return (
            (math.lgamma(k + 1) + math.lgamma(k))  # the orders, and the weights
            + (KAPPA_SHAPE * np.log(kappa) + np.log1p(-kappa / self.space.largest_kappa))  # for its logit
            - 0.5 * (np.log((nu - d) / (NU_EXCESS * d)) / NU_SPREAD) ** 2
            + log_wishart_density(typical, np.eye(d), np.array([d + 1.0]))
            + log_whitener_density(whiteners, factors, nu[:, None]).sum(axis=1)
        )

    def approximation(self, positions: FloatArray, k: int) -> ConjugateApproximation:
        return ConjugateApproximation.fitted(self, positions, k)


def _k_means(rng: Generator, points: FloatArray, k: int) -> IntArray:
    """Label (row, column) points, with centres found from a sample (Arthur and Vassilvitskii 2007)."""
    points = points - points.mean(axis=0)
    some = points[rng.permutation(len(points))[:_K_MEANS_ROWS]]
    centres, squares = np.zeros((k, points.shape[1])), np.full(len(some), np.inf)
    for j in range(k):
        chances = squares if 0 < squares.sum() < np.inf else np.ones(len(some))
        centres[j] = some[rng.choice(len(some), p=chances / chances.sum())]
        squares = np.minimum(squares, np.sum((some - centres[j]) ** 2, axis=1))

    def nearest(rows: FloatArray) -> IntArray:
        return np.argmin(np.sum(centres**2, axis=1) - 2 * rows @ centres.T, axis=1)

    for _ in range(_K_MEANS_ROUNDS):
        members = nearest(some) == np.arange(k)[:, None]
        counts = members.sum(axis=1, keepdims=True)
        centres = np.where(counts > 0, members @ some / np.maximum(counts, 1), centres)
    return nearest(points)
