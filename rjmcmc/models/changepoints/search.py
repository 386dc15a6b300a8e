"""A search for the most probable changes.

It is deterministic, since the model's defaults follow from it. The chains start from what it finds.
"""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.changepoints import normal, sums
from rjmcmc.models.changepoints.normal import Noise, noise_of
from rjmcmc.models.changepoints.segments import (
    ODDS_OF_ANOTHER,
    SHORTEST,
    fill_log_weights,
    log_placements,
    log_weight,
    log_weights,
    log_weights_of_splits,
    most_changes,
)
from rjmcmc.models.changepoints.sums import Series

# Under the default prior, and with the mass of a change on about three places, not only the best.
_LOG_ODDS_OF_ANOTHER = math.log(3 * ODDS_OF_ANOTHER)
_FEWEST_CANDIDATES, _CANDIDATES_FOR_A_CHANGE = 150, 3
_STEPS_IN_A_WINDOW = 4
_ROUNDS = 4  # of places given the noise, and noise given the places
_GRID, _ZOOMS = 5, 6  # of the search for the noise
_SHORT = 16  # sites in a segment of the start that takes nothing for noise
_CLEAR_RHO = 0.2  # of that start, past which its segments may straddle changes
_MEDIAN_STEP = 0.954  # between neighbours in independent normal noise, in sds
_NEGLIGIBLE = 15.0  # in log posterior, under the best mode


class Fit(NamedTuple):
    bounds: IntArray  # the sites of the changes, between those of the two ends
    noise: Noise
    log_posterior: float

    @property
    def changes(self) -> int:
        return len(self.bounds) - 2


def unbroken(series: Series) -> Fit:
    return with_noise(series, np.array([0, len(series.table) - 1]))


def best_fit(series: Series, most: int) -> Fit:
    return modes(series, most)[0]


def modes(series: Series, most: int) -> list[Fit]:
    """Climb from readings of the series' persistence as all noise or all changes. The best comes first."""
    sites = len(series.table) - 1
    whole = unbroken(series)
    cuts = np.linspace(0, sites, max(2, min(sites // _SHORT, _FEWEST_CANDIDATES))).astype(int)
    starts = [whole] if series.is_counts else [whole, with_noise(series, cuts)]
    if starts[-1].noise.rho > _CLEAR_RHO:
        starts.append(starts[-1]._replace(noise=_independent_noise(series)))
    candidates = np.unique(np.concatenate([_candidates(series, start, most) for start in starts]))
    fits = [whole, *(_climbed(series, candidates, start, most) for start in starts)]
    ranked = sorted({fit.bounds.tobytes(): fit for fit in fits}.values(), key=lambda fit: -fit.log_posterior)
    return [fit for fit in ranked if fit.log_posterior > ranked[0].log_posterior - _NEGLIGIBLE]


def _independent_noise(series: Series) -> Noise:
    """Take the scale from the median step, which changes hardly move."""
    steps = series.table[1:-1, sums.Y_AFTER] - series.table[1:-1, sums.Y_BEFORE]
    scale = math.sqrt((np.median(np.abs(steps)) / _MEDIAN_STEP) ** 2 + series.typical)
    return noise_of(0.0, max(scale, normal.LEAST_SCALE), series.power)


def _local_gains(series: Series, fit: Fit) -> list[tuple[IntArray, FloatArray]]:
    """Return, for windows of each width, some sites and the log weight that a change at each would add."""
    sites, half, found = len(series.table) - 1, _STEPS_IN_A_WINDOW, []
    while half < sites:
        middles = np.arange(SHORTEST, sites - SHORTEST + 1, half // _STEPS_IN_A_WINDOW)
        starts, ends = np.maximum(middles - half, 0), np.minimum(middles + half, sites)
        found.append((middles, split_gains(series, starts, middles, ends, fit)))
        half *= 2
    return found


def split_gains(series: Series, starts: IntArray, middles: IntArray, ends: IntArray, fit: Fit) -> FloatArray:
    apart = log_weights_of_splits(series, starts, middles, ends, fit.noise)
    return apart - log_weights(series, starts, ends, fit.noise)


def _candidates(series: Series, fit: Fit, most: int) -> IntArray:
    """Return the ends, and the sites at the highest peaks of the local gains."""
    sites = len(series.table) - 1
    if sites <= _FEWEST_CANDIDATES:
        return np.arange(sites + 1)
    places, heights = [], []
    for middles, gains in _local_gains(series, fit):
        padded = np.pad(gains, 1, constant_values=-np.inf)
        is_peak = (gains >= padded[:-2]) & (gains >= padded[2:])
        places.append(middles[is_peak])
        heights.append(gains[is_peak])
    order, gains = np.argsort(-np.concatenate(heights)), np.concatenate(heights)
    count = max(
        _FEWEST_CANDIDATES, _CANDIDATES_FOR_A_CHANGE * min(most, int(np.sum(gains > 2 * math.log(sites))))
    )
    ranked = np.concatenate(places)[order]
    firsts = np.sort(np.unique(ranked, return_index=True)[1])
    return np.union1d([0, sites], ranked[firsts[:count]])


def _climbed(series: Series, candidates: IntArray, fit: Fit, most: int) -> Fit:
    """Choose among the candidates and fit the noise, in turn."""
    sites, last = len(series.table) - 1, None
    for _ in range(_ROUNDS):
        count = min(max(fit.changes, 1), most_changes(sites))
        cost = float(np.diff(log_placements(sites, count)[-2:]).sum()) - _LOG_ODDS_OF_ANOTHER
        bounds = _partition(series, candidates, fit, cost)
        while len(bounds) - 2 > most:
            cost = 2 * abs(cost) + 1
            bounds = _partition(series, candidates, fit, cost)
        if last is not None and np.array_equal(bounds, last):
            break
        last = bounds.copy()
        _refine(series, bounds, fit.noise)
        fit, candidates = with_noise(series, bounds), np.union1d(candidates, bounds)
    return fit


def _partition(series: Series, candidates: IntArray, fit: Fit, cost: float) -> IntArray:
    previous = np.zeros(len(candidates), dtype=np.int64)
    _fill_previous(series, candidates, fit.noise, cost, np.zeros(len(candidates)), previous)
    chosen = [len(candidates) - 1]
    while chosen[-1]:
        chosen.append(int(previous[chosen[-1]]))
    return candidates[chosen[::-1]]


@kernel
def _fill_previous(
    series: Series, sites: IntArray, noise: Noise, cost: float, best: FloatArray, previous: IntArray
) -> None:
    """Find the best last change before each site, by dynamic programming (Jackson et al. 2005)."""
    for j in range(1, len(sites)):
        best[j] = -np.inf
        for i in range(j):
            if sites[j] - sites[i] >= SHORTEST:
                total = best[i] + log_weight(series, sites[i], sites[j], noise) - cost
                if total > best[j]:
                    best[j], previous[j] = total, i


@kernel
def _refine(series: Series, bounds: IntArray, noise: Noise) -> None:
    """Move each change uphill, by steps that halve."""
    for j in range(1, len(bounds) - 1):
        start, end, best = bounds[j - 1], bounds[j + 1], -np.inf
        step = end - start
        while step > 1:
            step, centre = (step + 1) // 2, bounds[j]
            for site in range(
                centre - _STEPS_IN_A_WINDOW * step, centre + _STEPS_IN_A_WINDOW * step + 1, step
            ):
                if start + SHORTEST <= site <= end - SHORTEST:
                    total = log_weight(series, start, site, noise)
                    total += log_weight(series, site, end, noise)
                    if total > best:
                        best, bounds[j] = total, site


def with_noise(series: Series, bounds: IntArray) -> Fit:
    """Maximise over the correlation and the scale, on ever finer grids."""
    count, terms = len(bounds) - 2, np.empty(len(bounds) - 1)
    log_prior = count * _LOG_ODDS_OF_ANOTHER - log_placements(int(bounds[-1]), count)[-1]

    def at(rho: float, scale: float) -> Fit:
        noise = noise_of(rho, scale, series.power)
        fill_log_weights(series, bounds[:-1], bounds[1:], noise, terms)
        return Fit(bounds, noise, log_prior + terms.sum())

    if series.is_counts:
        return at(0.0, 1.0)
    lowest = np.array([-normal.MOST_ARCTANH, math.log(normal.LEAST_SCALE)])
    highest = np.array([normal.MOST_ARCTANH, math.log(normal.MOST_SCALE)])
    low, high = lowest, highest
    for _ in range(_ZOOMS):
        arctanhs, log_scales = np.linspace(low, high, _GRID + 2)[1:-1].T.tolist()
        fits = (at(math.tanh(a), math.exp(b)) for a in arctanhs for b in log_scales)
        best = max(fits, key=lambda fit: fit.log_posterior)
        centre, step = (
            np.array([math.atanh(best.noise.rho), math.log(best.noise.scale)]),
            (high - low) / (_GRID + 1),
        )
        low, high = np.maximum(centre - step, lowest), np.minimum(centre + step, highest)
    return best
