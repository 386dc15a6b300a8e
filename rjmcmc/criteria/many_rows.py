"""The criteria of very many rows, from every row at a few draws and a few rows at every draw.

`landmarks` gives the mean m and variance v of each row's log-likelihood. If v is small, the row's lppd is
m + v/2 and its leave-one-out density m - v/2. These serve as control variates: a random sample of rows,
worked out in full, corrects their sum (Magnusson et al. 2020), and random draws correct the landmarks.
The errors of both corrections join the Monte Carlo error, and if they would add much to it there is no
result. Any row that has a large v, or that the landmarks miss, is worked out in full.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.criteria.density import Densities
from rjmcmc.criteria.importance import METHODS
from rjmcmc.criteria.landmarks import Landmarks, chosen_landmarks
from rjmcmc.criteria.loo import LooTally
from rjmcmc.criteria.loss import LossTally, PredictiveLoss
from rjmcmc.criteria.pointwise import Assessment, assessment
from rjmcmc.criteria.waic import WaicTally

_SAMPLES = ((320, 4000), (1024, 30_000))  # rows to sample, each with the fewest that make it worthwhile
_FEWEST_DRAWS, _TESTED_DRAWS = 1000, 24
_ROWS_FOR_A_LANDMARK, _DRAWS_FOR_A_LANDMARK = 2, 6
_ROWS_IN_CACHE = 8
_MOMENT_STRIDE = 8  # between the sampled rows whose moments have a part in choosing landmarks
_MOST_PARAMETERS = 40  # effective ones, whose products would need too many landmarks
_SMALL_VARIANCE = 0.02
_TOTAL_MISS, _ROW_MISS = 0.02, 0.1  # in log density: of a draw's total; of a row, times the root of n
_MOST_IN_FULL = 0.25  # of the rows
_NEGLIGIBLE = 0.35  # of the Monte Carlo error of a mean over the draws, if they were independent


class Values(NamedTuple):
    """Of some rows under some draws. Arrays are (row, draw)."""

    observed: FloatArray
    log_likelihood: FloatArray
    moments: tuple[FloatArray, FloatArray] | None  # the mean and variance of a replicate


Source = Callable[[IntArray, IntArray | None], Iterator[Values]]  # of rows and draws, or all draws; in blocks


class Shortcut(NamedTuple):
    assessment: Assessment
    loss: PredictiveLoss | None  # None if it has to be found the long way
    error: float  # that the shortcut adds to a total of log densities; the assessment's errors include it


@np.errstate(all="ignore")  # whatever is not finite fails a test, and is left to the full calculation
def assess_many(source: Source, observations: int, chains: int, draws: int) -> Shortcut | None:
    """Return the criteria, or None where only the full calculation will do. `draws` counts all chains'."""
    rng = np.random.default_rng(0)
    for count, fewest in _SAMPLES:
        if observations < fewest or draws < _FEWEST_DRAWS:
            return None
        rows = np.sort(rng.choice(observations, count, replace=False))
        sample = list(source(rows, None))
        spreads = np.hstack([_spreads(block.log_likelihood) for block in sample])
        variance, has_moments = spreads[0], all(map(_has_moments, sample))
        is_ordinary = variance <= _SMALL_VARIANCE
        if (
            is_ordinary.mean() < 1 - _MOST_IN_FULL
            or observations * variance[is_ordinary].mean() > _MOST_PARAMETERS
        ):
            return None
        most = min(count // _ROWS_FOR_A_LANDMARK, draws // _DRAWS_FOR_A_LANDMARK)
        tolerance = _TOTAL_MISS * math.sqrt(count) / observations
        if landmarks := chosen_landmarks(_to_explain(sample, is_ordinary, has_moments), tolerance, most):
            rest = _Rest(landmarks, rng.choice(draws, _TESTED_DRAWS, replace=False), observations)
            rest.read(source, np.delete(np.arange(observations), rows), has_moments)
            if found := _completed(source, rest, rows, sample, spreads[1:, is_ordinary], chains):
                return found
    return None


def _spreads(log_likelihood: FloatArray) -> FloatArray:
    """Return each row's v, what its lppd has beyond m + v/2, and its leave-one-out density beyond m - v/2."""
    found = np.empty((3, len(log_likelihood)))
    for start in range(0, len(log_likelihood), _ROWS_IN_CACHE):
        values = log_likelihood[start : start + _ROWS_IN_CACHE]
        deviations = values - values.mean(axis=1, keepdims=True)
        variance, ratios = np.vecdot(deviations, deviations) / values.shape[1], np.exp(deviations)
        up, down = np.log(ratios.mean(axis=1)), np.log(np.reciprocal(ratios, out=ratios).mean(axis=1))
        found[:, start : start + _ROWS_IN_CACHE] = variance, up - variance / 2, variance / 2 - down
    return found


def _has_moments(block: Values) -> bool:
    return block.moments is not None and all(np.isfinite(np.einsum("is->", each)) for each in block.moments)


def _to_explain(sample: list[Values], is_ordinary: BoolArray, has_moments: bool) -> FloatArray:
    rows = [row for block in sample for row in block.log_likelihood]
    parts = list(compress(rows, is_ordinary))
    if has_moments:
        pairs = [pair for block in sample for pair in zip(*block.moments or (), strict=True)]
        mean, variance = np.swapaxes(list(compress(pairs, is_ordinary))[::_MOMENT_STRIDE], 0, 1)
        unit = variance.mean() or 1.0
        parts += [*mean / math.sqrt(unit), *variance / unit]
    return np.array(parts)


class _Total:
    """The sum over rows of some quantity under every draw, and what the landmarks miss of it."""

    def __init__(self, landmarks: Landmarks, tested: IntArray) -> None:
        self._landmarks, self._tested, self._sums = (
            landmarks,
            tested,
            np.zeros(1 + len(landmarks.draws) + len(tested)),
        )

    def add(self, sums: FloatArray) -> None:
        """Take sums under draw 0, the landmarks and the tested draws."""
        self._sums += sums

    def by_draw(self) -> tuple[FloatArray, float]:
        """Return the totals, and the error of their mean."""
        count = len(self._landmarks.draws)
        totals = self._sums[0] + (self._sums[1 : 1 + count] - self._sums[0]) @ self._landmarks.combinations
        misses = self._sums[1 + count :] - totals[self._tested]
        return totals + misses.mean(), float(misses.std(ddof=1)) / math.sqrt(len(misses))


class _Rest:
    """What one pass over the other rows finds at the landmarks and the tested draws."""

    def __init__(self, landmarks: Landmarks, tested: IntArray, observations: int) -> None:
        self.landmarks, self.tested, self.row_miss = landmarks, tested, _ROW_MISS / math.sqrt(observations)
        self.log_likelihood, self.loss, self.noise = (_Total(landmarks, tested) for _ in range(3))
        self.gram, self.mean_gram = np.zeros((2, len(landmarks.draws), len(landmarks.draws)))
        # One product gives a row's scores, what the landmarks expect at the tested draws, and its mean.
        first, *others = np.eye(1 + len(landmarks.draws))
        gaps, expected = np.array(others) - first, [*landmarks.combinations[:, tested].T, landmarks.centre]
        self._to_scores = landmarks.loadings @ gaps
        self._to_all = np.vstack([self._to_scores, first + expected @ gaps])

    def read(self, source: Source, rows: IntArray, has_moments: bool) -> None:
        self.has_moments = has_moments
        draws = np.concatenate([[0], self.landmarks.draws, self.tested])
        is_kept, mean, variance = map(np.concatenate, zip(*map(self._add, source(rows, draws)), strict=True))
        self.rows, self.awkward = rows[is_kept], rows[~is_kept]
        self.mean, self.variance = mean[is_kept], variance[is_kept]

    def _add(self, block: Values) -> tuple[BoolArray, FloatArray, FloatArray]:
        values, count = block.log_likelihood.T, len(self.landmarks.draws)
        found = self._to_all @ values[: 1 + count]
        scores, misses, mean = found[:count], found[count:-1], found[-1].copy()
        misses -= values[1 + count :]
        variance, missed = (np.einsum("ki,ki->i", each, each) for each in (scores, misses))
        is_kept = (variance <= _SMALL_VARIANCE) & (missed <= len(misses) * self.row_miss**2)
        kept: slice | BoolArray = slice(None) if is_kept.all() else is_kept  # a slice copies nothing
        scores = scores[:, kept]
        self.gram += scores @ scores.T
        self.log_likelihood.add(np.einsum("is->s", block.log_likelihood[kept]))
        if self.has_moments and block.moments is not None:
            errors = block.moments[0][kept] - block.observed[kept, None]
            scores = self._to_scores @ errors.T[: 1 + count]
            self.mean_gram += scores @ scores.T
            self.loss.add(np.einsum("is,is->s", errors, errors))
            self.noise.add(np.einsum("is->s", block.moments[1][kept]))
        return is_kept, mean, variance


def _completed(
    source: Source, rest: _Rest, rows: IntArray, sample: list[Values], corrections: FloatArray, chains: int
) -> Shortcut | None:
    """Work out the sampled and the awkward rows in full, and add the rest."""
    count, draws = len(rest.rows), sample[0].log_likelihood.shape[1]
    if len(rest.awkward) > _MOST_IN_FULL * (count + len(rest.awkward)):
        return None
    total, total_error = rest.log_likelihood.by_draw()
    error = math.hypot(
        total_error, count * corrections.std(axis=1, ddof=1).max() / math.sqrt(corrections.shape[1])
    )
    if not error <= _NEGLIGIBLE * total.std() / math.sqrt(draws):
        return None

    order = np.concatenate([rows, rest.awkward, rest.rows])
    densities, loss = Densities(chains, order, error), LossTally(chains)
    loo, waic = LooTally(densities, METHODS, order), WaicTally(densities)
    for block in chain(sample, source(rest.awkward, None)):
        for batch in densities.batches([block.log_likelihood]):
            waic.add(batch)
            loo.add(batch)
        if rest.has_moments and block.moments is not None:
            loss.add(block.observed, *block.moments)

    mean, squares = rest.mean + (total.mean() - rest.mean.sum()) / count, rest.landmarks.squares(rest.gram)
    to_lppd, to_loo = corrections.mean(axis=1)
    densities.extend(mean + rest.variance / 2 + to_lppd, total + squares / 2)
    waic.extend(mean, rest.variance * draws / (draws - 1), total, squares)
    loo.extend(mean - rest.variance / 2 + to_loo, rest.variance, total - squares / 2)
    return Shortcut(assessment(loo, waic), _loss(rest, loss) if rest.has_moments else None, error)


def _loss(rest: _Rest, tally: LossTally) -> PredictiveLoss | None:
    (misfit, misfit_error), (noise, noise_error) = rest.loss.by_draw(), rest.noise.by_draw()
    error, spread = math.hypot(misfit_error, noise_error), rest.landmarks.squares(rest.mean_gram)
    if not error <= _NEGLIGIBLE * (misfit + noise).std() / math.sqrt(len(noise)):
        return None
    tally.extend(len(rest.rows), misfit - spread, noise + spread)
    return tally.record(error)
