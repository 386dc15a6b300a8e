"""Bins for a long column, so narrow that pooling their values hardly changes the posterior."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.mixture.rounding import spikes

_FEWEST_ROWS = 3000
_LEAST_SAVING = 4  # rows in a bin, on average
_WIDEST, _NARROWING, _TRIES = 1 / 20, 0.85, 50  # the first is of the interquartile range
_TOLERANCE = 0.05  # of a variance's posterior sd, by which bins may shift it
_CELL = 4  # bins, whose rows are counted together to see how fast the density changes
_SURE = 5.0  # sds, by which a count must pass its neighbours' to be a spike


def bin_width(values: FloatArray, counts: IntArray, resolution: float) -> float:
    """Return the widest that suits these sorted, distinct values; or 0 if they are few, or too rough."""
    n = int(counts.sum())
    if n < _FEWEST_ROWS or len(spikes(values, counts, resolution)):
        return 0.0
    low, high = values[np.searchsorted(np.cumsum(counts), [n / 4, 3 * n / 4])]
    for width in (high - low) * _WIDEST * _NARROWING ** np.arange(_TRIES):
        if resolution:  # so that every bin holds as many possible values
            width = resolution * math.floor(width / resolution)
        if not width > np.spacing(np.abs(values).max()):
            break
        places = _places(values, width, resolution)
        if _LEAST_SAVING * np.count_nonzero(np.diff(places)) > n:
            break
        finer = resolution * max(1, width // (_CELL * resolution)) if resolution else width / _CELL
        scales = [
            _histogram(each, counts) for each in (places // _CELL, places, _places(values, finer, resolution))
        ]
        if _variance_shift(scales[0]) < _TOLERANCE * math.sqrt(2 / n) and not any(map(_has_spike, scales)):
            return float(width)
    return 0.0


def binned(
    values: FloatArray, counts: IntArray, width: float, resolution: float
) -> tuple[FloatArray, FloatArray, float]:
    """Return the bins' means and counts, and the mean square of a value about its bin's mean."""
    place = np.unique(_places(values, width, resolution), return_inverse=True)[1]
    totals = np.bincount(place, counts).astype(float)
    means = np.bincount(place, counts * values) / totals
    return means, totals, float(counts @ (values - means[place]) ** 2 / totals.sum())


def _places(values: FloatArray, width: float, resolution: float) -> FloatArray:
    return np.floor((values - values[0] + resolution / 2) / width)


def _histogram(places: FloatArray, counts: IntArray) -> FloatArray:
    """Count the rows at each place, with one 0 for every gap and at either end."""
    spaced = 1 + np.cumsum(np.minimum(np.diff(places, prepend=places[0]), 2)).astype(np.int64)
    return np.bincount(spaced, counts, minlength=spaced[-1] + 2).astype(float)


def _variance_shift(cells: FloatArray) -> float:
    """Return the share of a typical component's variance that h^2 / 12 is, for bins of width h.

    Neighbouring cells' chi-squared estimates the rows, times their squared width, times the density's Fisher
    information, which for a normal is its precision.
    """
    squares = np.diff(cells) ** 2 / (cells[1:] + cells[:-1])
    return float(2 * np.sum(squares - 1) / (12 * cells.sum() * _CELL**2))


def _has_spike(totals: FloatArray) -> bool:
    """A spike or an edge may hold too few rows to show in that average, so each count is tested too."""
    own, neighbours = totals[1:-1], totals[:-2] + totals[2:]
    return bool(np.any(np.abs(2 * own - neighbours) > _SURE * np.sqrt(2 * (own + neighbours))))
