"""Averages over the draws of several models at once, with their Monte Carlo errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.abilities import code_of
from rjmcmc.models.space import ModelSpace, Predictive
from rjmcmc.numerics.convergence import mcse_by_batches
from rjmcmc.records import Dataset, Draws

_BATCHES = 50  # in a chain: enough for an error, at a fraction of the cost of every lag
_SKETCH_STRIDE = 20  # between the draws from which a quantile is first found roughly
_LOGIT_TO_PROBIT = 0.55  # near enough to a normal quantile to start from
_BRACKET, _STEP, _TOLERANCE = 0.2, 1e-4, 1e-6  # in predictive sds: first interval, derivative, root
_WIDEST = 100  # sds of the response, to which a wild predictive sd is cut for the search
Estimate = tuple[FloatArray, FloatArray]  # values and their Monte Carlo errors


@dataclass(frozen=True)
class ModelAverage:
    """Sets of draws and their weights. Methods take a (row, draw) array for each set."""

    draws: list[Draws]
    weights: FloatArray
    weight_error: Callable[[FloatArray], FloatArray] | None = None  # of an average of (set, row) values

    def at(self, space: ModelSpace, rows: Dataset) -> "ModelAverage":
        """Ready the draws for use on these rows."""
        return replace(self, draws=[code_of(space).at(draws, rows) for draws in self.draws])

    def predictive(self, space: ModelSpace, rows: Dataset) -> list[Predictive]:
        return [space.predictive(draws, rows) for draws in self.draws]

    def average(self, values: Sequence[FloatArray]) -> FloatArray:
        return self.weights @ np.array([part.mean(axis=1) for part in values])

    def estimate(self, values: Sequence[FloatArray]) -> Estimate:
        means = np.array([part.mean(axis=1) for part in values])
        errors = np.array([_mcse(part, draws.chains) for part, draws in zip(values, self.draws, strict=True)])
        error = np.linalg.norm(self.weights[:, None] * errors, axis=0)
        return self.weights @ means, np.hypot(error, self.weight_error(means) if self.weight_error else 0)

    def spread(self, squares: Sequence[FloatArray]) -> Estimate:
        """Return the root of an average of squares."""
        variance, error = self.estimate(squares)
        sd = np.sqrt(variance)
        return sd, np.divide(error, 2 * sd, out=np.zeros_like(sd), where=sd > 0)

    def summary(self, values: Sequence[FloatArray], level: float) -> dict[str, Estimate]:
        """Return the mean, sd and central interval of the values; NaN where one of them does not exist."""
        mean = self.estimate(values)
        found = {"mean": mean, "sd": self.spread([(own - mean[0][:, None]) ** 2 for own in values])}
        for key, probability in (("lower", (1 - level) / 2), ("upper", (1 + level) / 2)):
            quantile, error = self.sample_quantile(values, probability)
            found[key] = (
                np.where(np.isnan(mean[0]), np.nan, quantile),
                np.where(np.isnan(mean[0]), np.nan, error),
            )
        return found

    def quantile(
        self, space: ModelSpace, data: Dataset, parts: Sequence[Predictive], probability: float
    ) -> Estimate:
        """Return a quantile of the mixture of the draws' predictive distributions, `parts`, at some rows."""
        rows, rough_scale = np.arange(len(data)), space.rough_scale
        if all(part.discrete for part in parts):
            counts = np.round(self._root(parts, probability, rough_scale)[0])
            return counts + 0.0, np.zeros(len(rows))  # so that none is -0
        # A few of the draws are enough to come within a step of it.
        sketches = [
            space.predictive(draws.take(slice(None, None, _SKETCH_STRIDE)), data) for draws in self.draws
        ]
        for guide in (sketches, parts):
            value, density = self._root(guide, probability, rough_scale)
            value += (probability - self.average([part.cdf(value, rows) for part in parts])) / density
            below, error = self.estimate([part.cdf(value, rows) for part in parts])
            if not np.any(np.abs(below - probability) > error + _TOLERANCE):
                break
        return value + (probability - below) / density, error / density

    def _root(self, parts: Sequence[Predictive], probability: float, rough_scale: float) -> Estimate:
        """Return the quantile, and the density there."""
        from scipy.optimize.elementwise import bracket_root, find_root

        # Only the search's first guess depends on these, which may not exist.
        centre = self.average([part.mean for part in parts])
        scale = np.sqrt(self.average([part.variance + (part.mean - centre[:, None]) ** 2 for part in parts]))
        centre = np.nan_to_num(centre, posinf=0.0, neginf=0.0)
        scale = np.minimum(
            np.where(scale > 0, scale, rough_scale), _WIDEST * rough_scale + _TOLERANCE * np.abs(centre)
        )

        def excess(z: FloatArray, rows: IntArray) -> FloatArray:
            values = centre[rows] + scale[rows] * z
            return self.average([part.cdf(values, rows) for part in parts]) - probability

        rows, guess = np.arange(len(centre)), _LOGIT_TO_PROBIT * np.log(probability / (1 - probability))
        bracket = bracket_root(
            excess, np.full(len(rows), guess - _BRACKET), guess + _BRACKET, args=(rows,)
        ).bracket
        z = find_root(excess, bracket, args=(rows,), tolerances={"xatol": _TOLERANCE}).x
        return centre + scale * z, (excess(z + _STEP, rows) - excess(z - _STEP, rows)) / (2 * _STEP * scale)

    def sample_quantile(self, values: Sequence[FloatArray], probability: float) -> Estimate:
        """Return a quantile of the values themselves."""
        pooled = np.concatenate(values, axis=1)
        weights = np.concatenate(
            [np.full(v.shape[1], w / v.shape[1]) for v, w in zip(values, self.weights, strict=True)]
        )
        order = pooled.argsort(axis=1)
        pooled, below = np.take_along_axis(pooled, order, axis=1), weights[order].cumsum(axis=1)

        def at(share: FloatArray) -> FloatArray:
            return pooled[np.arange(len(pooled)), np.sum(below[:, :-1] < share[:, None], axis=1)]

        quantile = at(np.full(len(pooled), probability))
        _, error = self.estimate([(part <= quantile[:, None]).astype(float) for part in values])
        return quantile, (at(probability + error) - at(probability - error)) / 2


def _mcse(values: FloatArray, chains: int) -> FloatArray:
    return mcse_by_batches(values.reshape(len(values), chains, -1).transpose(1, 2, 0), _BATCHES)
