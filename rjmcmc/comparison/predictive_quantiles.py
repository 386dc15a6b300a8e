"""Quantiles of a new observation, from no more draws than their errors need.

A distribution function costs far more than a mean. So it is found under a few draws, with each draw's mean,
variance and shape as control variates, whose averages over all the draws are known. A quantile takes more
draws, and at last all, until what the shortcut adds to its error no longer matters.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.comparison.model_average import Batches, Estimate, ModelAverage, batched
from rjmcmc.models.predictive import mean_or_location, shared_parameters
from rjmcmc.models.space import ModelSpace, Predictive
from rjmcmc.numerics.normal import normal_scores
from rjmcmc.numerics.quantile_search import CLOSE, continuous_quantiles, count_quantiles
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.records import Dataset

_STAGES = (40, 120, 360, 1080)  # draws of the heaviest model, before all are taken
_HOPE = 0.8  # times the draws that an error seems to need, from which a stage is worth trying
_VALUES_AT_ONCE, _FEWEST_ROWS = 2**17, 16
_NEWTONS_REACH = 0.3  # in normal scores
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
    centre: Batches  # these are as the first two, but with a heavy-tailed family's location for its mean
    centre_squares: Batches
    shapes: list[Batches]  # of one row, which stands for all
    discrete: bool

    def take(self, rows: IntArray) -> "Moments":
        return self._replace(**{name: getattr(self, name).take(rows) for name in _BY_ROW})


_BY_ROW = Moments._fields[:-2]


def moments_of(average: ModelAverage, parts: Sequence[Predictive]) -> list[Moments]:
    of_centres = of_means = _first_two(average, [part.mean for part in parts])
    centres = list(map(mean_or_location, parts))
    if any(own is not part.mean for own, part in zip(centres, parts, strict=True)):
        of_centres = _first_two(average, centres)
    return [
        Moments(*means, _batched(part.variance), *own, list(map(batched, _shapes(part))), part.discrete)
        for means, own, part in zip(of_means, of_centres, parts, strict=True)
    ]


def _first_two(average: ModelAverage, values: Sequence[FloatArray]) -> list[tuple[Batches, Batches]]:
    means = list(map(batched, values))
    centre = average.weights @ [each.mean for each in means]
    return [
        (mean, batched(np.square(gaps := own - centre[:, None], out=gaps)))
        for mean, own in zip(means, values, strict=True)
    ]


def _batched(values: FloatArray) -> Batches:
    is_shared = not values.strides[0]  # by all the rows
    return batched(values[:1]).take(np.zeros(len(values), dtype=int)) if is_shared else batched(values)


def joined_moments(blocks: Sequence[Sequence[Moments]]) -> list[Moments]:
    """Put together each set's moments at several blocks of rows."""

    def joined(own: Sequence[Moments], name: str) -> Any:
        return Batches(*map(np.concatenate, zip(*(getattr(each, name) for each in own), strict=True)))

    # In a block of one row, every parameter looks as if all rows shared it.
    return [
        own[0]._replace(**{name: joined(own, name) for name in _BY_ROW}) for own in zip(*blocks, strict=True)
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
    """Some of a set's draws. A regression on their moments gives the value at the whole set's."""

    def __init__(self, part: Predictive, whole: Moments, centre: FloatArray, draws: int) -> None:
        self.part, (rows, count) = part, part.mean.shape
        centres = mean_or_location(part)
        values = [centres, (centres - centre[:, None]) ** 2, part.variance]
        known = [whole.centre, whole.centre_squares, whole.variance]
        if len(shapes := _shapes(part)) == len(whole.shapes):  # these draws may lack one of the families
            values, known = values + shapes, known + whole.shapes
        size = 1 + len(known)
        self.controls, self.batches = (
            np.ones((rows, size, count)),
            np.zeros((rows, size, known[0].means.shape[1])),
        )
        for j, (own, wanted) in enumerate(zip(values, known, strict=True), 1):
            control = np.subtract(own, wanted.mean[:, None], out=self.controls[:, j])
            self.batches[:, j] = wanted.means - wanted.mean[:, None]
            spread = np.sqrt(np.vecdot(control, control) / count)
            is_useless = ~(spread > _RIDGE * np.abs(wanted.mean)) | np.isinf(spread)
            control[is_useless], self.batches[is_useless, j] = 0.0, 0.0
        gram = self.controls @ self.controls.mT
        lengths = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))
        units = np.where(lengths > 0, 1 / lengths, 0.0)
        units = units[:, :, None] * units[:, None, :]
        self.inverse = np.linalg.inv(gram * units + _RIDGE * np.eye(size)) * units
        is_plain = ~(self.inverse[:, 0, 0] <= _MOST_LEVERAGE / count)
        self.inverse[is_plain] = np.diag([1 / count] + [0.0] * len(known))
        self.inflation = self.inverse[:, 0, 0] * (1 - count / draws) / (count - size)

    def _fit(self, values: FloatArray, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the (row, control) coefficients, the intercept first, and the residual sum of squares."""
        at = slice(None) if len(rows) == len(self.controls) else rows
        below = self.part.cdf(values, rows)
        level = below.mean(axis=1)
        below = below - level[:, None]
        products = (self.controls[at] @ below[:, :, None])[..., 0]
        slopes = (self.inverse[at] @ products[:, :, None])[..., 0]
        squares = np.maximum(np.vecdot(below, below) - np.vecdot(slopes, products), 0)
        slopes[:, 0] += level
        return slopes, squares

    def below(self, values: FloatArray, rows: IntArray) -> FloatArray:
        return self._fit(values, rows)[0][:, 0]

    def estimate(self, values: FloatArray, rows: IntArray) -> tuple[Batches, FloatArray]:
        """Return what all the draws would give, and the variance that is added by using these."""
        slopes, squares = self._fit(values, rows)
        means = slopes[:, :1] + (slopes[:, None] @ self.batches[rows])[:, 0]
        return Batches(slopes[:, 0], means), squares * self.inflation[rows]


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
    moments: Sequence[Moments],
    probabilities: Sequence[float],
) -> list[Estimate]:
    """Return quantiles of the mixture of the draws' predictive distributions at some rows."""
    centre = average.weights @ [each.centre.mean for each in moments]
    sd = np.sqrt(average.weights @ [each.centre_squares.mean + each.variance.mean for each in moments])
    # Only the first guess depends on these, which may not exist.
    start, rough = np.nan_to_num(centre, posinf=0.0, neginf=0.0), space.rough_scale
    sd = np.minimum(
        np.where((sd > 0) & (sd < np.inf), sd, rough), _WIDEST * rough + _RESOLUTION * np.abs(start)
    )
    refined = _refined_counts if all(each.discrete for each in moments) else _refined
    most = max(draws.model.size for draws in average.draws)
    stages = [count for count in _STAGES if 2 * count < most and most * len(data) > _FEW_VALUES]

    def mixture(rows: IntArray, count: int | None) -> _Mixture:
        sets: list[_AllDraws | _FewDraws] = []
        chosen = data.take(rows)
        for own, draws, few in zip(moments, average.draws, average.sketch(count), strict=True):
            part, size = space.predictive(few, chosen), draws.model.size
            sets.append(
                _AllDraws(part) if few is draws else _FewDraws(part, own.take(rows), centre[rows], size)
            )
        return _Mixture(average, sets, np.arange(len(rows)))

    wanted = np.array(probabilities)[:, None].repeat(len(data), axis=1)  # like these, (probability, row)
    value, slope = start + sd * normal_scores(wanted), np.ones(wanted.shape) / sd
    error, needed = np.zeros((2, *wanted.shape))  # the second is of draws, and NaN for what is settled
    for stage, count in enumerate([*stages, most]):
        is_due = _HOPE * needed <= (count if count < most else np.inf)
        pending, step = np.flatnonzero(is_due.any(axis=0)), max(_FEWEST_ROWS, _VALUES_AT_ONCE // count)
        for rows in (pending[first : first + step] for first in range(0, len(pending), step)):
            shared = mixture(rows, count if count < most else None)
            for j in np.flatnonzero(is_due[:, rows].any(axis=1)):
                own, at = shared.take(is_due[j, rows]), (j, rows[is_due[j, rows]])
                value[at], slope[at], error[at], excess = refined(
                    own, wanted[at], value[at], slope[at], not stage
                )
                needed[at] = np.where(excess <= 1, np.nan, count * np.nan_to_num(excess, nan=1.0) ** 2)
    return list(zip(value, error, strict=True))


# Values, slopes, errors, and the added errors as multiples of what would matter.
_Refined = tuple[FloatArray, FloatArray, FloatArray, FloatArray]


def _refined(
    mixture: _Mixture, wanted: FloatArray, value: FloatArray, slope: FloatArray, is_first: bool
) -> _Refined:
    if is_first:
        value, slope = continuous_quantiles(mixture.below, wanted, value, slope)
    found, target = mixture.estimate(value), normal_scores(wanted)
    for is_last_resort in () if is_first else (False, True):
        gap = target - normal_scores(found.probability)
        if not (is_far := ~(np.abs(gap) <= CLOSE)).any():
            break
        far, is_lost = mixture.take(is_far), np.isnan(value[is_far])
        if is_last_resort:
            guesses = np.where(is_lost, 0.0, value[is_far]), np.where(is_lost, 1.0, slope[is_far])
            value[is_far], slope[is_far] = continuous_quantiles(far.below, wanted[is_far], *guesses)
        else:  # a step of Newton's method is usually enough
            value[is_far] += np.where(np.abs(gap) < _NEWTONS_REACH, gap / slope, 0.0)[is_far]
        for old, new in zip(found, far.estimate(value[is_far]), strict=True):
            old[is_far] = new
    gap, density = target - normal_scores(found.probability), _normal_density(target)
    is_close = np.abs(gap) <= CLOSE
    error = np.hypot(found.mcse, found.added) / (density * slope)
    excess = np.where(is_close, found.added / _tolerable(found, wanted), np.nan)
    return value + np.where(is_close, gap / slope, 0.0), slope, error, excess


def _refined_counts(
    mixture: _Mixture, wanted: FloatArray, value: FloatArray, slope: FloatArray, is_first: bool
) -> _Refined:
    value = np.nan_to_num(value)
    if is_first:
        value = count_quantiles(mixture.below, wanted, value, _FIRST_STRIDE / slope)
    at_most, less = mixture.estimate(value), mixture.estimate(value - 1)
    is_wrong = ~((less.probability < wanted) & (wanted <= at_most.probability))
    if is_wrong.any() and not is_first:
        wrong, guess = (
            mixture.take(is_wrong),
            (value + np.where(at_most.probability < wanted, 1, -1))[is_wrong],
        )
        value[is_wrong] = count_quantiles(wrong.below, wanted[is_wrong], guess, np.ones(len(guess)))
        for found, step in ((at_most, 0), (less, 1)):
            for old, new in zip(found, wrong.estimate(value[is_wrong] - step), strict=True):
                old[is_wrong] = new
    excesses = [
        found.added / np.maximum(np.abs(found.probability - wanted) / _CLEAR, _tolerable(found, wanted))
        for found in (at_most, less)
    ]
    error = np.hypot(at_most.mcse, at_most.added) / (at_most.probability - less.probability)
    return value, slope, np.round(error), np.where(np.isfinite(value), np.maximum(*excesses), np.nan)


def _tolerable(found: _Below, wanted: FloatArray) -> FloatArray:
    return np.maximum(_SMALL_SHARE * found.mcse, _SMALL_ERROR * _normal_density(normal_scores(wanted)))


def _normal_density(z: FloatArray) -> FloatArray:
    return np.exp(-0.5 * z**2 - HALF_LOG_2PI)
