"""Finding columns that explain the response only together, and those that can stand in for one another."""

import math

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.numerics.orthogonal import MOST_FITTED_WHOLE

_SIGNIFICANT = 3.0  # standard errors
_FEWEST_SPARE_ROWS = 5
_RIDGE = 1e-10  # as a share of the sum of the weights
_NEIGHBOURS, _ROWS_A_NEIGHBOUR = 12, 4
_MOST_ROWS, _VALUES_AT_ONCE = 1000, 1_500_000  # in finding the neighbours
_MOST_PRUNED = 100  # neighbourhoods
# By BIC, the log odds of a set that is worth a move of its own; those of a column that seldom enters alone.
_LEAST_LOG_ODDS, _BARRIER = -8.0, -3.0
_LEAST_LEFT = 1e-12  # of a sum of squares


class LeastSquares:
    """The weighted regression of a working response on (column, row) values."""

    def __init__(self, columns: FloatArray, weights: FloatArray, working: FloatArray) -> None:
        self.columns, self.weights, self.working = columns, weights, working
        self.ridge = _RIDGE * weights.sum()
        self.neighbourhoods, self.correlations = _neighbourhoods(columns)
        pieces = -(-self.neighbourhoods.size * len(weights) // _VALUES_AT_ONCE)
        own = (columns[piece] for piece in np.array_split(self.neighbourhoods, pieces))
        self._grams = np.concatenate([(each * weights) @ each.mT for each in own])

    def needed(self) -> IntArray:
        """Return the columns that are significant beside all the others, if all can be fitted at once."""
        count, spare = len(self.columns), len(self.weights) - len(self.columns)
        if spare < _FEWEST_SPARE_ROWS or count > MOST_FITTED_WHOLE:
            return np.zeros(0, dtype=np.int64)
        weighted = self.columns * self.weights
        inverse = np.linalg.inv(weighted @ self.columns.T + self.ridge * np.eye(count))
        estimates = inverse @ (slope := weighted @ self.working)
        variance = (self.weights @ self.working**2 - estimates @ slope) / spare
        return np.flatnonzero(estimates**2 > _SIGNIFICANT**2 * variance * np.diag(inverse))

    def sets(self, given: IntArray) -> list[IntArray]:
        """Return small sets of correlated columns that would add much to those given, the best first."""
        own, rows = self.columns[given], len(self.weights)
        lower = np.linalg.cholesky((own * self.weights) @ own.T + self.ridge * np.eye(len(own)))
        basis = np.linalg.solve(lower, own)
        residual = self.working - ((basis * self.weights) @ self.working) @ basis
        squares = float(self.weights @ (residual**2 + _LEAST_LEFT * self.working**2)) or 1.0
        slopes = (self.columns @ (self.weights * residual))[self.neighbourhoods] / math.sqrt(squares)
        explained = self.columns @ (basis * self.weights).T
        grams = self._grams + self.ridge * np.eye(slopes.shape[1])
        for j, members in enumerate(self.neighbourhoods.T):
            for i, others in enumerate(self.neighbourhoods.T[: j + 1]):
                grams[:, i, j] -= np.einsum("ck,ck->c", explained[members], explained[others])
                grams[:, j, i] = grams[:, i, j]
        shares = np.sum(slopes * np.linalg.solve(grams, slopes[..., None])[..., 0], axis=1)
        # What a column costs by BIC, and under a beta-binomial prior.
        penalty = 0.5 * math.log(rows) + math.log(max(len(self.columns) / len(given), 1))
        best = np.argsort(-shares)[:_MOST_PRUNED]
        kept, log_odds, alone = _pruned(grams[best], slopes[best], rows - len(given), penalty)
        is_wanted = (log_odds > _LEAST_LOG_ODDS) & (alone < _BARRIER)
        return [self.neighbourhoods[best[j], kept[j]] for j in np.argsort(-log_odds) if is_wanted[j]]


def _neighbourhoods(columns: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each column with those most correlated with it, and the sizes of those correlations."""
    count, rows = columns.shape
    size = min(count, 1 + min(_NEIGHBOURS, max(1, rows // _ROWS_A_NEIGHBOUR)))
    some = columns[:, np.linspace(0, rows - 1, min(rows, _MOST_ROWS)).astype(int)].astype(np.float32)
    some /= np.maximum(np.linalg.norm(some, axis=1, keepdims=True), np.float32(_LEAST_LEFT))
    members, sizes = np.empty((count, size), dtype=np.int64), np.empty((count, size))
    for piece in np.array_split(np.arange(count), -(-(count**2) // _VALUES_AT_ONCE)):
        distances = some[piece] @ some.T
        np.negative(np.abs(distances, out=distances), out=distances)
        distances[np.arange(len(piece)), piece] = -2.0
        members[piece] = np.argpartition(distances, size - 1, axis=1)[:, :size]
        sizes[piece] = np.minimum(-np.take_along_axis(distances, members[piece], axis=1), 1.0)
    return members, sizes


def _pruned(
    grams: FloatArray, slopes: FloatArray, df: int, penalty: float
) -> tuple[BoolArray, FloatArray, FloatArray]:
    """Eliminate backwards in each neighbourhood, and mark the best set of two or more on the way.

    Return too its log odds by BIC, and the highest that any of its columns has alone.
    """

    def log_odds(shares: FloatArray, size: int) -> FloatArray:
        return -0.5 * (df - size) * np.log(np.maximum(1 - shares, _LEAST_LEFT)) - penalty * size

    kept, every = np.ones(slopes.shape, dtype=bool), np.arange(len(slopes))
    best, highest = kept.copy(), np.full(len(slopes), -np.inf)
    for size in range(slopes.shape[1], 1, -1):
        inverse = np.linalg.inv(np.where(kept[:, None] & kept[..., None], grams, np.eye(slopes.shape[1])))
        estimates = (inverse @ (slopes * kept)[..., None])[..., 0]
        own = log_odds(np.sum(estimates * slopes, axis=1), size)
        best[own > highest], highest = kept[own > highest], np.maximum(own, highest)
        losses = estimates**2 / np.abs(inverse.diagonal(axis1=1, axis2=2))
        kept[every, np.where(kept, losses, np.inf).argmin(axis=1)] = False
    alone = log_odds(slopes**2 / grams.diagonal(axis1=1, axis2=2), 1)
    return best, highest, np.where(best, alone, -np.inf).max(axis=1)
