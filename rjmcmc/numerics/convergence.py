"""R-hat, effective sample sizes and Monte Carlo errors.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Every public function
takes draws of shape ``(chains, draws)`` and gives a float, or ``(chains, draws, columns)`` and gives a value
for each column. A column that holds NaN or an infinity gives NaN. Nothing is compiled, since that
would take longer than the sums do.
"""

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.errors import InputError

MIN_DRAWS_FOR_RHAT = 4
_SCORE_DEGREE = 24  # of a series for normal scores, which is then within rounding error
MIN_DRAWS_FOR_ESS = 12  # in shorter chains Geyer's sum stops before its first term
_VALUES_AT_ONCE = 2**15  # keeps the temporary arrays in cache
_TAILS = (0.05, 0.95)  # the quantiles that the tail ESS is of


class Mixing(NamedTuple):
    """The worst R-hat and effective sample size among some parameters, and where they are."""

    rhat: float
    rhat_label: str
    ess: float
    ess_label: str


def rhat(draws: ArrayLike) -> Any:
    """Return the larger of the bulk and folded rank-normalised split R-hats; NaN for a constant."""
    return _by_column(lambda series: _rhat(series, _normal_scores(_halves(series))), draws)


def ess_bulk(draws: ArrayLike) -> Any:
    """Return the effective sample size of the rank-normalised draws; NaN for a constant."""
    return _by_column(lambda series: _ess(_normal_scores(_halves(series))), draws)


def diagnose(draws: ArrayLike) -> tuple[Any, Any]:
    """Return `rhat` and `ess_bulk` together, ranking the draws once for both."""

    def both(series: FloatArray) -> FloatArray:
        scores = _normal_scores(_halves(series))
        return np.stack([_rhat(series, scores), _ess(scores)], axis=1)

    pairs = _by_column(both, draws, shape=(2,))
    return tuple(pairs.tolist() if pairs.ndim == 1 else pairs.T)


def ess_tail(draws: ArrayLike) -> Any:
    """Return the smaller effective sample size of the 5% and 95% quantiles; NaN if either is undefined."""
    return _by_column(lambda series: np.minimum(*(_ess_quantile(series, p) for p in _TAILS)), draws)


def ess_mean(draws: ArrayLike) -> Any:
    """Return the effective sample size of the mean; NaN for a constant."""
    return _by_column(lambda series: _ess(_halves(_rescaled(series)[0])), draws)


def mcse_mean(draws: ArrayLike) -> Any:
    """Return the Monte Carlo error of the mean, ``sd / sqrt(ess_mean)``; exactly 0 for a constant.

    Here and in the other errors, chains too short to show their autocorrelation count as independent draws.
    """
    return _by_column(_mcse_mean, draws)


def mcse_by_batches(draws: FloatArray, batches: int) -> Any:
    """Return `mcse_mean` from about this many batch means in each chain, which is quicker for long ones."""
    chains, length = len(draws), max(1, draws.shape[1] // batches)
    whole = draws[:, : draws.shape[1] // length * length]
    return mcse_mean(whole.reshape(chains, -1, length, *draws.shape[2:]).mean(axis=2))


def mcse_sd(draws: ArrayLike) -> Any:
    """Return the Monte Carlo error of the standard deviation, by the delta method on the variance."""
    return _by_column(_mcse_sd, draws)


def mcse_quantile(draws: ArrayLike, probability: float) -> Any:
    """Return the Monte Carlo error of a quantile: half the width of its one-sigma interval."""
    if not 0 < probability < 1:
        raise InputError(f"A quantile needs a probability between 0 and 1, not {probability}.")
    return _by_column(lambda series: _mcse_quantile(series, probability), draws)


def _by_column(
    statistic: Callable[[FloatArray], FloatArray], draws: ArrayLike, shape: tuple[int, ...] = ()
) -> Any:
    """Apply a statistic to the finite columns, a few at a time, laid out as ``(columns, chains, draws)``."""
    values = np.asarray(draws)
    if values.ndim not in (2, 3):
        raise InputError(f"Draws need shape (chains, draws) or (chains, draws, columns), not {values.shape}.")
    columns = np.atleast_3d(values).transpose(2, 0, 1)
    result = np.full((len(columns), *shape), np.nan)
    count = values.shape[0] * values.shape[1]
    if count > 1:
        step = max(1, _VALUES_AT_ONCE // count)
        for start in range(0, len(columns), step):
            series = np.ascontiguousarray(columns[start : start + step], dtype=np.float64)
            finite = np.isfinite(series).all(axis=(1, 2))
            if finite.any():
                result[start : start + step][finite] = statistic(series if finite.all() else series[finite])
    if values.ndim == 3:
        return result
    return result[0] if shape else float(result[0])


def _halves(series: FloatArray) -> FloatArray:
    """Split each chain in two, so that a drift shows as disagreement. An odd middle draw is dropped."""
    length = series.shape[2]
    return np.concatenate([series[:, :, : length // 2], series[:, :, length - length // 2 :]], axis=1)


def _rescaled(series: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the columns moved into [-1, 1], where squares neither overflow nor vanish, and their scales."""
    moved = series - series[:, :1, :1]  # exactly 0 for a constant, which its rounded mean would not leave
    scale = np.abs(moved).max(axis=(1, 2))
    return moved / np.where(scale > 0, scale, 1.0)[:, None, None], scale


def _varies(series: FloatArray) -> BoolArray:
    return np.any(series != series[:, :1, :1], axis=(1, 2))


def _normal_scores(series: FloatArray) -> FloatArray:
    """Replace each draw by the normal quantile of its rank among all chains. Ties share their mean rank."""
    pooled = series.reshape(len(series), -1)
    columns, count = pooled.shape
    if count == 0:
        return series
    order = (pooled.argsort(axis=1) + count * np.arange(columns)[:, None]).ravel()
    ordered = pooled.ravel()[order]
    starts_run = np.empty(ordered.size, dtype=bool)
    starts_run[1:] = ordered[1:] != ordered[:-1]
    starts_run[::count] = True
    table = _score_table(count)
    scores = np.empty(ordered.size)
    if starts_run.all():
        scores[order] = np.tile(table[::2], columns)
    else:
        starts = np.flatnonzero(starts_run)
        lengths = np.diff(starts, append=ordered.size)
        scores[order] = np.repeat(table[2 * (starts % count) + lengths - 1], lengths)
    return scores.reshape(series.shape)


@lru_cache(maxsize=4)
def _score_table(count: int) -> FloatArray:
    """Return Blom's normal scores for the ranks 1, 1.5, 2, ..., count."""
    levels = (np.arange(2, count + 2) / 2 - 3 / 8) / (count + 1 / 4)
    # SciPy's quantiles are slow to import, and Python's to call. They are very smooth in log(-log(level)).
    at = np.log(-np.log(levels))
    exact = np.vectorize(lambda each: NormalDist().inv_cdf(np.exp(-np.exp(each))))
    lower = np.polynomial.Chebyshev.interpolate(exact, _SCORE_DEGREE, (at[-1], at[0] + 0.1))(at)
    lower[-1] = 0.0
    return np.concatenate([lower, -lower[-2::-1]])


def _rhat(series: FloatArray, scores: FloatArray) -> FloatArray:
    if series.shape[2] < MIN_DRAWS_FOR_RHAT:
        return np.full(len(series), np.nan)
    ordered = np.sort(series.reshape(len(series), -1), axis=1)  # quicker than np.median's selection
    count = ordered.shape[1]
    median = (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    folded = _normal_scores(_halves(np.abs(series - median[:, None, None])))
    # Two equally common values fold to a constant, which says nothing: the bulk value then stands alone.
    return np.fmax(_scale_reduction(scores), _scale_reduction(folded))


def _scale_reduction(halves: FloatArray) -> FloatArray:
    """Return the classic R-hat (Gelman and Rubin 1992); huge or infinite for chains stuck apart."""
    length = halves.shape[2]
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    between = halves.mean(axis=2).var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(_varies(halves), np.sqrt((length - 1) / length + between / within), np.nan)


def _ess(halves: FloatArray) -> FloatArray:
    """Return the effective sample size of each column's mean, from chains already split."""
    columns, chains, length = halves.shape
    if 2 * length < MIN_DRAWS_FOR_ESS:
        return np.full(columns, np.nan)
    means = halves.mean(axis=2, keepdims=True)
    covariance = _autocovariance(halves - means)
    within = covariance[:, :1] * length / (length - 1)
    pooled = np.where(_varies(halves)[:, None], covariance[:, :1] + means.var(axis=1, ddof=1), np.nan)
    correlation = 1 - (within - covariance) / pooled
    correlation[:, 0] = 1.0
    count = chains * length
    ess = count / np.maximum(_autocorrelation_time(correlation), 1 / np.log10(count))
    return np.where(np.isnan(pooled[:, 0]), np.nan, ess)


def _autocovariance(centred: FloatArray) -> FloatArray:
    """Return the autocovariance at every lag, averaged over chains, shape ``(columns, lags)``."""
    length = centred.shape[2]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    return np.fft.irfft(power, padded)[:, :length] / length


def _autocorrelation_time(correlation: FloatArray) -> FloatArray:
    """Sum the autocorrelations by the initial monotone sequence of Geyer (1992)."""
    columns, length = correlation.shape
    pair_count = (length - 2) // 2  # the last few lags are too noisy to use
    even = correlation[:, : 2 * pair_count : 2]
    pairs = even + correlation[:, 1 : 2 * pair_count : 2]
    stops = pairs <= 0
    stops[:, -1] = True
    stop = stops.argmax(axis=1)
    total = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=np.arange(pair_count) < stop[:, None])
    last_even, last_pair = even[np.arange(columns), stop], pairs[np.arange(columns), stop]
    return -1 + 2 * total + np.where((last_even < 0) & (last_pair < 0), 0.0, last_even)


def _ess_quantile(series: FloatArray, probability: float) -> FloatArray:
    quantile = np.quantile(series, probability, axis=(1, 2), keepdims=True)
    return _ess(_halves((series <= quantile).astype(np.float64)))


def _or_count(ess: FloatArray, series: FloatArray) -> FloatArray:
    return np.where(np.isnan(ess), series[0].size, ess)


def _mcse_mean(series: FloatArray) -> FloatArray:
    unit, scale = _rescaled(series)
    return scale * unit.std(axis=(1, 2), ddof=1) / np.sqrt(_or_count(_ess(_halves(unit)), series))


def _mcse_sd(series: FloatArray) -> FloatArray:
    unit, scale = _rescaled(series)
    squares = (unit - unit.mean(axis=(1, 2), keepdims=True)) ** 2
    sd = np.sqrt(squares.mean(axis=(1, 2)))
    return scale * _mcse_mean(squares) / (2 * np.where(sd > 0, sd, 1.0))


def _mcse_quantile(series: FloatArray, probability: float) -> FloatArray:
    ess = _or_count(_ess_quantile(series, probability), series)
    # The share of draws below the true quantile is Beta(ess p + 1, ess (1 - p) + 1). Its mean and sd
    # stand in for the paper's Beta quantiles, which would need SciPy.
    centre = (ess * probability + 1) / (ess + 2)
    spread = np.sqrt(centre * (1 - centre) / (ess + 3))
    ordered = np.sort(series.reshape(len(series), -1), axis=1)
    count = ordered.shape[1]
    ranks = np.stack([np.floor((centre - spread) * count), np.ceil((centre + spread) * count)], axis=1)
    lower, upper = np.take_along_axis(ordered, ranks.clip(1, count).astype(np.int64) - 1, axis=1).T
    return (upper - lower) / 2
