"""The sampler of mixtures of multivariate normals, and of regressions."""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.mixture.linear import (
    KAPPA_SHAPE,
    NU_EXCESS,
    NU_SPREAD,
    LinearMixtureSpace,
    fill_log_terms,
    inverse_lower,
    matched,
)
from rjmcmc.models.mixture.space import fill_log_sums, log_gamma
from rjmcmc.records import Draws
from rjmcmc.samplers.mixture.linear.approximation import ConjugateApproximation
from rjmcmc.samplers.mixture.linear.layout import (
    Parts,
    log_whitener_density,
    log_wishart_density,
    posterior_factors,
    typical_df,
)
from rjmcmc.samplers.mixture.linear.state import Algebra, Allocation, Data, Launch, State
from rjmcmc.samplers.mixture.linear.sweep import TYPICAL, Moves, sweep
from rjmcmc.samplers.mixture.sampler import MixtureSampler
from rjmcmc.samplers.mixture.telescoping import log_size_and_filled, size_given_filled
from rjmcmc.samplers.sampler import MODEL, SweepBudget

# In rows times the numbers in a component, which is about the nanoseconds of a sweep.
_WARM_UP, _SURVEY = SweepBudget(5e6, 200, 1000), SweepBudget(4e6, 160, 400)
_FIRST_ROUND, _CAP = SweepBudget(2e7, 1000, 4000), SweepBudget(6e9, 4000, 2_000_000)
_LEAST_BLOCK = 15  # a row's allocation costs as much as a component of so many numbers
_ROWS_FOR_EVERY_SWEEP, _LEAST_SPLIT_RATE = 400, 0.1  # with more rows, splits are dearer and seldom taken
_K_MEANS_ROWS, _K_MEANS_ROUNDS = 2000, 5
_RIDGE = 1e-8
_TERMS_AT_ONCE = 2**17  # of draws, components and rows, which stay in the cache


class LinearSampler(MixtureSampler):
    space: LinearMixtureSpace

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
        self.multiplicities = np.ones(self.rows)
        self.warm_up, self.survey_length = _WARM_UP.sweeps(cost), _SURVEY.sweeps(cost)
        self.first_round, self.max_sweeps = _FIRST_ROUND.sweeps(cost), _CAP.sweeps(cost)
        self.split_rate = float(np.clip(_ROWS_FOR_EVERY_SWEEP / self.rows, _LEAST_SPLIT_RATE, 1))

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

    def spikes(self) -> list[BoolArray]:
        kept = self.space.row_weights
        return [rows if kept is None else rows[kept] for rows in self.space.spike_rows()]

    def _log_terms(self, weights: FloatArray, whiteners: FloatArray) -> FloatArray:
        diagonals = np.diagonal(whiteners[..., self.space.predictors :], axis1=-2, axis2=-1)
        peaks = np.log(weights) + np.log(diagonals).sum(axis=-1)
        peaks -= 0.5 * np.sum(whiteners @ self.data.rounding * whiteners, axis=(-2, -1))
        out, sizes = np.empty((*peaks.shape, self.rows)), np.full(len(peaks), peaks.shape[1])
        fill_log_terms(self.data.columns, whiteners, peaks, sizes, np.empty(self.rows), out)
        return out

    def log_terms(self, position: FloatArray) -> FloatArray:
        parts = self.parts(position[None], int(position[MODEL]) + 1)
        return self._log_terms(parts.weights, parts.whiteners)[0]

    def log_likelihoods(self, positions: FloatArray, k: int) -> FloatArray:
        parts, step, found = self.parts(positions, k), 1 + _TERMS_AT_ONCE // (k * self.rows), []
        for first in range(0, len(positions), step):
            terms = self._log_terms(
                parts.weights[first : first + step], parts.whiteners[first : first + step]
            )
            pointwise = np.empty((len(terms), self.rows))
            fill_log_sums(terms, np.full(len(terms), k), np.empty(self.rows), pointwise)
            found.append(pointwise.sum(axis=1))
        return np.concatenate(found)

    def log_volumes(self, positions: FloatArray, k: int) -> FloatArray:
        _, nu, typical, weights, whiteners = self.parts(positions, k)
        d, q, counts = self.data.dimension, self.space.predictors, 1 + self.rows * weights
        diagonals = np.diagonal(whiteners[..., q:], axis1=-2, axis2=-1)
        of_covariances = np.log(diagonals / np.sqrt(nu[:, None] + counts)[..., None]) @ np.arange(d, 0, -1)
        of_weights_and_coefficients = 0.5 * (1 - d * q) * np.log(counts)
        of_typical = (d + 1) / 2 * (np.linalg.slogdet(typical)[1] - d / 2 * np.log(typical_df(d, nu, counts)))
        return np.sum(of_covariances + of_weights_and_coefficients, axis=1) + of_typical

    def statistics(self, shares: FloatArray) -> FloatArray:
        columns, counts = self.data.columns, shares.sum(axis=1)
        products = np.array([(columns * own) @ columns.T for own in shares])
        products += counts[:, None, None] * self.data.rounding
        return np.column_stack([counts, products.reshape(len(counts), -1)])

    def counts_and_products(self, statistics: FloatArray) -> tuple[FloatArray, FloatArray]:
        return statistics[:, 0], statistics[:, 1:].reshape(-1, *self.data.rounding.shape)

    def log_marginals(self, position: FloatArray, statistics: FloatArray) -> FloatArray:
        """As in `conjugate.log_collapsed`, but with a small nu: groups of clusters are not alike."""
        d, q = self.data.dimension, self.space.predictors
        kappa, _, typical, _, _ = self.parts(position[None], 1)
        counts, products = self.counts_and_products(statistics)
        factors, df = posterior_factors(products, kappa, np.array([d + 1.0]), typical)[0], d + 1 + counts
        logs = np.log(np.diagonal(factors, axis1=1, axis2=2))
        log_gammas = log_gamma((df[:, None] - np.arange(d)) / 2).sum(axis=1) + log_gamma(counts + 1)
        return log_gammas - d * logs[:, :q].sum(axis=1) - df * logs[:, q:].sum(axis=1)

    def fitted(self, statistics: FloatArray) -> FloatArray:
        """Take a small nu, and C as the covariances' harmonic mean, so that each cluster keeps its own."""
        d, (counts, products) = self.data.dimension, self.counts_and_products(statistics)
        squares = self._residual_squares(products, _RIDGE)
        is_spanned = counts > len(self.data.columns)
        if not is_spanned.any():
            return self._alike(counts, products)
        precisions = np.linalg.inv(squares[is_spanned] / counts[is_spanned, None, None])
        return self._position(counts, products, d + 1.0, np.linalg.inv(precisions.mean(axis=0)))

    def scattered(self, rng: Generator, k: int) -> FloatArray:
        """Fit components to the clusters of k-means, whose centres begin far apart."""
        labels = _k_means(rng, (self._units[-1] @ self.data.columns).T, k)
        return self._alike(*self.counts_and_products(self.statistics(labels == np.arange(k)[:, None])))

    def _alike(self, counts: FloatArray, products: FloatArray) -> FloatArray:
        """Take the prior's usual nu, and C as the pooled covariance."""
        nu = (1 + NU_EXCESS) * self.data.dimension
        pooled = self._residual_squares(products, 1 / nu).sum(axis=0) / self.rows
        return self._position(counts, products, nu, pooled)

    def _residual_squares(self, products: FloatArray, ridge: float) -> FloatArray:
        """Return each cluster's, with a little of the whole covariance so that none is singular."""
        q, kappa, unit = self.space.predictors, self.space.largest_kappa / 2, np.eye(self.data.dimension)
        roots = posterior_factors(products, np.array([kappa]), np.array([ridge]), unit[None])[0, :, q:, q:]
        return roots @ roots.swapaxes(1, 2)

    def _position(
        self, counts: FloatArray, products: FloatArray, nu: float, typical: FloatArray
    ) -> FloatArray:
        shared = np.array([self.space.largest_kappa / 2]), np.array([nu]), typical[None]
        whiteners = inverse_lower(posterior_factors(products, *shared))[..., self.space.predictors :, :]
        whiteners *= np.sqrt(nu + counts)[:, None, None]
        return Parts(*shared, (1 + counts[None]) / np.sum(1 + counts), whiteners).positions()[0]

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
