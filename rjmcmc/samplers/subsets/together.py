"""Finding columns that explain the response only together, and those that can stand in for one another."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.numerics.orthogonal import MOST_FITTED_WHOLE

_SIGNIFICANT = 3.0  # standard errors
_FEWEST_SPARE_ROWS = 5
_RIDGE = 1e-10  # as a share of the sum of the weights
_NEIGHBOURS, _ROWS_A_NEIGHBOUR = 12, 4
_MOST_ROWS, _VALUES_AT_ONCE = 1000, 4_000_000  # in finding the neighbours
_MOST_PRUNED = 100  # neighbourhoods
_LEAST_LOG_ODDS = -8.0  # by BIC, of a set that is worth a move of its own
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
        found = []
        for best in np.argsort(-shares)[:_MOST_PRUNED]:
            kept, log_odds = _pruned(grams[best], slopes[best], rows - len(given), penalty)
            if len(kept) > 1 and log_odds > _LEAST_LOG_ODDS:
                found.append((log_odds, self.neighbourhoods[best, kept]))
        return [columns for _, columns in sorted(found, key=lambda pair: -pair[0])]


def _neighbourhoods(columns: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each column with those most correlated with it, and the sizes of those correlations."""
    count, rows = columns.shape
    size = min(count, 1 + min(_NEIGHBOURS, max(1, rows // _ROWS_A_NEIGHBOUR)))
    some = columns[:, np.linspace(0, rows - 1, min(rows, _MOST_ROWS)).astype(int)].astype(np.float32)
    some /= np.maximum(np.linalg.norm(some, axis=1, keepdims=True), np.float32(_LEAST_LEFT))
    members, sizes = np.empty((count, size), dtype=np.int64), np.empty((count, size))
    for piece in np.array_split(np.arange(count), -(-(count**2) // _VALUES_AT_ONCE)):
        distances = -np.abs(some[piece] @ some.T)
        distances[np.arange(len(piece)), piece] = -2.0
        members[piece] = np.argpartition(distances, size - 1, axis=1)[:, :size]
        sizes[piece] = np.minimum(-np.take_along_axis(distances, members[piece], axis=1), 1.0)
    return members, sizes


def _pruned(gram: FloatArray, slope: FloatArray, df: int, penalty: float) -> tuple[IntArray, float]:
    """Eliminate backwards. Return the best set of two or more on the way, with its rough log odds."""
    kept, best = np.arange(len(slope)), (np.zeros(0, dtype=np.int64), -math.inf)
    while len(kept) > 1:
        inverse = np.linalg.inv(gram[kept[:, None], kept])
        estimates = inverse @ slope[kept]
        left = max(float(1 - estimates @ slope[kept]), _LEAST_LEFT)
        if (log_odds := -0.5 * (df - len(kept)) * math.log(left) - penalty * len(kept)) > best[1]:
            best = kept, log_odds
        kept = np.delete(kept, np.argmin(estimates**2 / np.abs(np.diag(inverse))))
    return best
