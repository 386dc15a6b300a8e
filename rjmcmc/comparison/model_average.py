"""Averages over the draws of several models at once, with their Monte Carlo errors."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.abilities import code_of
from rjmcmc.models.space import ModelSpace, Predictive
from rjmcmc.records import Dataset, Draws

_BATCHES = 40  # over all the chains: long beside the autocorrelation of a converged run's kept draws
_FEWEST_DRAWS = 12  # that stand for a set
_MARGIN = 2  # times the draws that Neyman's allocation would give a set, so that errors hardly grow
Estimate = tuple[FloatArray, FloatArray]  # values and their Monte Carlo errors


class Batches(NamedTuple):
    """Of (row, draw) values: their mean, and the (row, batch) means from which its error follows."""

    mean: FloatArray
    means: FloatArray

    def plus(self, other: "Batches") -> "Batches":
        return Batches(self.mean + other.mean, self.means + other.means)

    def minus(self, other: "Batches") -> "Batches":
        return Batches(self.mean - other.mean, self.means - other.means)

    def take(self, rows: IntArray) -> "Batches":
        return Batches(self.mean[rows], self.means[rows])

    def loadings(self) -> FloatArray:
        """Return (row, batch) parts of the mean's error, which add in squares."""
        count = self.means.shape[1]
        return (self.means - self.mean[:, None]) / math.sqrt(max(1, count * (count - 1)))

    def mcse(self) -> FloatArray:
        parts = self.loadings()
        unit = np.abs(parts).max(axis=1) + np.finfo(float).tiny  # so that squares cannot overflow
        return unit * np.linalg.norm(parts / unit[:, None], axis=1)


def batched(values: np.ndarray) -> Batches:
    rows, draws = values.shape
    count = min(_BATCHES, draws)
    length, spare = divmod(draws, count)
    cut = spare * (length + 1)  # the first batches have one draw more
    pieces = values[:, :cut].reshape(rows, spare, length + 1), values[:, cut:].reshape(rows, -1, length)
    sums = np.concatenate([_sums(piece) for piece in pieces], axis=1)
    return Batches(sums.sum(axis=1) / draws, sums / (length + (np.arange(count) < spare)))


def _sums(piece: np.ndarray) -> FloatArray:
    if piece.dtype == bool and piece.shape[2] <= np.iinfo(np.uint8).max:  # bytes add many at a time
        return np.einsum("ibs->ib", piece.view(np.uint8)).astype(float)
    return np.einsum("ibs->ib", piece, dtype=float)


@dataclass(frozen=True)
class ModelAverage:
    """Sets of draws and their weights. Methods take a (row, draw) array for each set."""

    draws: list[Draws]
    weights: FloatArray
    weight_error: Callable[[FloatArray], FloatArray] | None = None  # of an average of (set, row) values
    _sketches: dict[int, list[Draws]] = field(default_factory=dict, init=False, repr=False)

    def at(self, space: ModelSpace, rows: Dataset) -> "ModelAverage":
        """Ready the draws for use on these rows."""
        return replace(self, draws=[code_of(space).at(draws, rows) for draws in self.draws])

    def predictive(self, space: ModelSpace, rows: Dataset) -> list[Predictive]:
        return [space.predictive(draws, rows) for draws in self.draws]

    def sketch(self, count: int | None) -> list[Draws]:
        """Return about this many draws of the heaviest set, and of the others in proportion; or all."""
        if count is None:
            return self.draws
        if count not in self._sketches:  # kept, as a space keeps what it works out from draws
            shares = self.weights / self.weights.max()
            self._sketches[count] = [
                draws.spaced(max(_FEWEST_DRAWS, round(count * share)))
                for draws, share in zip(self.draws, shares, strict=True)
            ]
        return self._sketches[count]

    @np.errstate(all="ignore")
    def shares(self, values: Sequence[FloatArray]) -> FloatArray:
        """Return the (set, row) share of the draws that is needed for the values' mean and sd, at most 1."""
        centre, shares = self.average(values), self.weights[:, None] / self.weights.max()
        for power in (1, 2):
            errors = self.weights[:, None] * [
                ((own - centre[:, None]) ** power).std(axis=1) for own in values
            ]
            ratios = errors / np.where(errors.any(axis=0), errors.max(axis=0), 1.0)
            shares = np.maximum(shares, _MARGIN * np.nan_to_num(ratios, nan=1.0))
        return np.minimum(shares, 1)

    def thinned(self, values: Sequence[FloatArray]) -> "ModelAverage":
        """Keep fewer draws of sets that add little to the error of these values' mean and sd, at any row."""
        most = max(draws.model.size for draws in self.draws)
        counts = np.maximum(_FEWEST_DRAWS, np.ceil(most * self.shares(values).max(axis=1))).astype(int)
        return replace(self, draws=[own.spaced(count) for own, count in zip(self.draws, counts, strict=True)])

    def average(self, values: Sequence[FloatArray]) -> FloatArray:
        return self.weights @ np.array([part.mean(axis=1) for part in values])

    def estimate(self, values: Sequence[np.ndarray]) -> Estimate:
        return self.joined([batched(part) for part in values])

    def joined(self, batches: Sequence[Batches]) -> Estimate:
        means = np.array([each.mean for each in batches])
        error = np.hypot.reduce(self.weights[:, None] * [each.mcse() for each in batches], axis=0)
        return self.weights @ means, np.hypot(error, self.weight_error(means) if self.weight_error else 0)

    def spread(self, squares: Sequence[Batches]) -> Estimate:
        """Return the root of an average of squares."""
        variance, error = self.joined(squares)
        sd = np.sqrt(variance)
        return sd, np.divide(error, 2 * sd, out=np.zeros_like(sd), where=sd > 0)

    def summary(self, values: Sequence[FloatArray], level: float) -> dict[str, Estimate]:
        """Return the mean, sd and central interval of the values."""
        mean = self.estimate(values)
        sd = self.spread([batched((own - mean[0][:, None]) ** 2) for own in values])
        return {"mean": mean, "sd": sd} | self.interval(values, level)

    def interval(self, values: Sequence[FloatArray], level: float) -> dict[str, Estimate]:
        """Return two quantiles of the values themselves; NaN where one of the values is."""
        # Draws in proportion to the weights need no weights of their own, and sort several times as fast.
        total = min(own.shape[1] / weight for own, weight in zip(values, self.weights, strict=True))
        counts = [round(total * weight) for weight in self.weights]
        values = [_spaced(own, max(count, 1)) for own, count in zip(values, counts, strict=True)]
        pooled = np.empty((len(values[0]), sum(counts)))
        np.concatenate(
            [own[:, :count] for own, count in zip(values, counts, strict=True)], axis=1, out=pooled
        )
        pooled.sort(axis=1)
        rows, exists = np.arange(len(pooled)), ~np.isnan(pooled[:, -1])

        def at(share: FloatArray) -> FloatArray:
            ranks = np.ceil(np.nan_to_num(share) * pooled.shape[1]).astype(int).clip(1, pooled.shape[1])
            return np.where(exists, pooled[rows, ranks - 1], np.nan)

        found = {}
        for key, probability in (("lower", (1 - level) / 2), ("upper", (1 + level) / 2)):
            quantile = at(np.full(len(pooled), probability))
            _, error = self.estimate([own <= quantile[:, None] for own in values])
            found[key] = quantile, (at(probability + error) - at(probability - error)) / 2
        return found


def _spaced(values: FloatArray, count: int) -> FloatArray:
    draws = values.shape[1]
    return values if count >= draws else values[:, np.arange(count) * draws // count]
