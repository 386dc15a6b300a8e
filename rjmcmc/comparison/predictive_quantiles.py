"""Quantiles of a new observation, from no more draws than their errors need.

A distribution function costs far more than a mean. So it is found under a few draws, with each draw's mean,
variance and shape as control variates, whose averages over all the draws are known. A quantile takes more
draws, and at last all, until what the shortcut adds to its error no longer matters.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.comparison.model_average import Batches, Estimate, ModelAverage, batched
from rjmcmc.models.predictive import shared_parameters
from rjmcmc.models.space import ModelSpace, Predictive
from rjmcmc.numerics.normal import normal_scores
from rjmcmc.numerics.quantile_search import CLOSE, continuous_quantiles, count_quantiles
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.records import Dataset

_STAGES = (40, 400, None)  # draws of the heaviest model; None for all
_FEW_VALUES = 2**17  # of rows times draws, at which all the draws cost little
# An added error matters if it passes both this share of all the draws' error, and this in normal scores.
_SMALL_SHARE, _SMALL_ERROR = 0.5, 0.003
_CLEAR = 4  # added errors by which a count's probability must miss the level
_MOST_LEVERAGE = 3  # times the variance of a plain mean, past which control variates are extrapolating
_MOST_SHAPES = 3
_RIDGE = 1e-9
_WIDEST = 100  # sds of the response, to which a wild predictive sd is cut for the search
_RESOLUTION = 1e-6  # of a mean, under which that cut may not go
_FIRST_STRIDE = 0.15  # predictive sds, in the search for a count


class Moments(NamedTuple):
    """Of a new observation at some rows, under one set of draws."""

    mean: Batches
    squares: Batches  # of each draw's mean, less the model average's
    variance: Batches
    shapes: list[Batches]


def moments_of(average: ModelAverage, parts: Sequence[Predictive]) -> list[Moments]:
    means = [batched(part.mean) for part in parts]
    centre = average.weights @ [each.mean for each in means]
    return [
        Moments(
            mean,
            batched(np.square(part.mean - centre[:, None])),
            batched(part.variance),
            list(map(batched, _shapes(part))),
        )
        for mean, part in zip(means, parts, strict=True)
    ]


def _shapes(part: Predictive) -> list[FloatArray]:
    """Return the logs of parameters that the variance does not fix, such as a Student-t's sigma and nu."""
    shared = shared_parameters(part)[:_MOST_SHAPES]
    return [np.log(np.abs(values)) for values in shared] if len(shared) > 1 else []


class _Below(NamedTuple):
    probability: FloatArray
    mcse: FloatArray  # that all the draws would give
    added: FloatArray  # by using fewer


class _AllDraws(NamedTuple):
    part: Predictive

    def below(self, values: FloatArray, rows: IntArray) -> FloatArray:
        return self.part.cdf(values, rows).mean(axis=1)

    def estimate(self, values: FloatArray, rows: IntArray) -> tuple[Batches, FloatArray]:
        return batched(self.part.cdf(values, rows)), np.zeros(len(rows))


class _FewDraws:
    """Some of a set's draws, weighted at each row to have the whole set's moments."""

    def __init__(self, part: Predictive, whole: Moments, centre: FloatArray) -> None:
        self.part, count = part, part.mean.shape[1]
        values = [part.mean, (part.mean - centre[:, None]) ** 2, part.variance]
        known = [whole.mean, whole.squares, whole.variance]
        if len(shapes := _shapes(part)) == len(whole.shapes):  # these draws may lack one of the families
            values, known = values + shapes, known + whole.shapes
        controls, wanted, batches = (
            np.stack(np.broadcast_arrays(*each), axis=1)
            for each in (values, [own.mean[:, None] for own in known], [own.means for own in known])
        )
        own, unit = controls.mean(axis=2, keepdims=True), controls.std(axis=2, keepdims=True)
        parts = [controls - own, wanted - own, batches - wanted]
        is_usable = (unit > _RIDGE * np.abs(own)) & np.isfinite(wanted)
        self.controls, shift, self.batches = (np.where(is_usable, each / unit, 0.0) for each in parts)
        gram = self.controls @ self.controls.mT + _RIDGE * count * np.eye(len(known))
        self.slopes = np.linalg.inv(gram) @ self.controls  # (row, control, draw)
        self.weights = 1 / count + (shift.mT @ self.slopes)[:, 0]
        self.is_plain = ~(np.sum(self.weights**2, axis=1) <= _MOST_LEVERAGE / count)
        self.weights[self.is_plain], self.slopes[self.is_plain] = 1 / count, 0.0

    def below(self, values: FloatArray, rows: IntArray) -> FloatArray:
        return np.einsum("is,is->i", self.part.cdf(values, rows), self.weights[rows])

    def estimate(self, values: FloatArray, rows: IntArray) -> tuple[Batches, FloatArray]:
        """Return what all the draws would give, and the variance that is added by using these."""
        below, weights = self.part.cdf(values, rows), self.weights[rows]
        mean, slopes = np.einsum("is,is->i", below, weights), below[:, None] @ self.slopes[rows].mT
        residuals = below - (slopes @ self.controls[rows])[:, 0]
        added = residuals.var(axis=1, ddof=1 + self.controls.shape[1]) * np.sum(weights**2, axis=1)
        return Batches(mean, mean[:, None] + (slopes @ self.batches[rows])[:, 0]), added


class _Mixture(NamedTuple):
    """The model average's distribution functions, each of which belongs to one of `rows`."""

    average: ModelAverage
    sets: Sequence[_AllDraws | _FewDraws]
    rows: IntArray

    def take(self, places: IntArray | BoolArray) -> "_Mixture":
        return self._replace(rows=self.rows[places])

    def below(self, values: FloatArray, places: IntArray) -> FloatArray:
        return self.average.weights @ [each.below(values, self.rows[places]) for each in self.sets]

    def estimate(self, values: FloatArray) -> _Below:
        batches, added = zip(*(each.estimate(values, self.rows) for each in self.sets), strict=True)
        return _Below(*self.average.joined(batches), np.sqrt(self.average.weights**2 @ added))


@np.errstate(all="ignore")
def predictive_quantiles(
    space: ModelSpace,
    average: ModelAverage,
    data: Dataset,
    parts: Sequence[Predictive],
    probabilities: Sequence[float],
    moments: Sequence[Moments] | None = None,
) -> list[Estimate]:
    """Return quantiles of the mixture of the draws' predictive distributions, `parts`, at some rows."""
    moments = moments or moments_of(average, parts)
    centre = average.weights @ [each.mean.mean for each in moments]
    sd = np.sqrt(average.weights @ [each.squares.mean + each.variance.mean for each in moments])
    # Only the first guess depends on these, which may not exist.
    start, rough = np.nan_to_num(centre, posinf=0.0, neginf=0.0), space.rough_scale
    sd = np.minimum(
        np.where((sd > 0) & (sd < np.inf), sd, rough), _WIDEST * rough + _RESOLUTION * np.abs(start)
    )
    rows, wanted = np.tile(np.arange(len(data)), len(probabilities)), np.repeat(probabilities, len(data))
    value, slope = start[rows] + sd[rows] * normal_scores(wanted), 1 / sd[rows]
    error, pending = np.zeros(len(rows)), np.arange(len(rows))
    refined = _refined_counts if all(part.discrete for part in parts) else _refined
    stages = _STAGES if max(part.mean.size for part in parts) > _FEW_VALUES else (None,)
    for count in stages:
        sets = [
            _AllDraws(part) if few is draws else _FewDraws(space.predictive(few, data), own, centre)
            for part, own, draws, few in zip(
                parts, moments, average.draws, average.sketch(count), strict=True
            )
        ]
        mixture, is_first = _Mixture(average, sets, rows[pending]), count == stages[0]
        value[pending], slope[pending], error[pending], is_settled = refined(
            mixture, wanted[pending], value[pending], slope[pending], is_first
        )
        pending = pending[~is_settled]
        if not len(pending):
            break
    return list(zip(value.reshape(-1, len(data)), error.reshape(-1, len(data)), strict=True))


_Refined = tuple[FloatArray, FloatArray, FloatArray, BoolArray]  # values, slopes, errors, and which will do


def _refined(
    mixture: _Mixture, wanted: FloatArray, value: FloatArray, slope: FloatArray, is_first: bool
) -> _Refined:
    if is_first:
        value, slope = continuous_quantiles(mixture.below, wanted, value, slope)
    found, target = mixture.estimate(value), normal_scores(wanted)
    is_far = ~(np.abs(target - normal_scores(found.probability)) <= CLOSE)
    if is_far.any() and not is_first:
        far, is_lost = mixture.take(is_far), np.isnan(value[is_far])
        guesses = np.where(is_lost, 0.0, value[is_far]), np.where(is_lost, 1.0, slope[is_far])
        value[is_far], slope[is_far] = continuous_quantiles(far.below, wanted[is_far], *guesses)
        for old, new in zip(found, far.estimate(value[is_far]), strict=True):
            old[is_far] = new
    gap, density = target - normal_scores(found.probability), _normal_density(target)
    is_close = np.abs(gap) <= CLOSE
    error = np.hypot(found.mcse, found.added) / (density * slope)
    return value + np.where(is_close, gap / slope, 0.0), slope, error, is_close & _is_precise(found, wanted)


def _refined_counts(
    mixture: _Mixture, wanted: FloatArray, value: FloatArray, slope: FloatArray, is_first: bool
) -> _Refined:
    stride = _FIRST_STRIDE / slope if is_first else np.ones(len(value))
    value = count_quantiles(mixture.below, wanted, np.nan_to_num(value), stride)
    at_most, less = mixture.estimate(value), mixture.estimate(value - 1)
    is_settled = np.isfinite(value)
    for found in (at_most, less):
        is_settled &= (np.abs(found.probability - wanted) > _CLEAR * found.added) | _is_precise(found, wanted)
    error = np.hypot(at_most.mcse, at_most.added) / (at_most.probability - less.probability)
    return value, slope, np.round(error), is_settled


def _is_precise(found: _Below, wanted: FloatArray) -> BoolArray:
    return found.added <= np.maximum(
        _SMALL_SHARE * found.mcse, _SMALL_ERROR * _normal_density(normal_scores(wanted))
    )


def _normal_density(z: FloatArray) -> FloatArray:
    return np.exp(-0.5 * z**2 - HALF_LOG_2PI)
