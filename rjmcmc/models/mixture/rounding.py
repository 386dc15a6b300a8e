"""Finding the resolution at which values were recorded."""

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray

_SAME_ULPS = 8  # values this close differ only by rounding
_ON_GRID, _SHARE_ON_GRID = 0.01, 0.8  # a grid fits if that share of values is within this many steps of it


def distinct_values(y: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return the sorted distinct values and their counts, taking 0.1 + 0.2 and 0.3 as the same."""
    ordered = np.sort(y)
    new = np.diff(ordered) > _SAME_ULPS * np.spacing(np.abs(ordered).max())
    starts = np.flatnonzero(np.append(True, new))
    return ordered[starts], np.diff(np.append(starts, len(y)))


def recording_resolution(values: FloatArray, counts: IntArray) -> float:
    """Return the step between recordable values, or 0 if no value repeats.

    This is the smallest gap, unless nearly all observations lie on a coarser grid: a few values
    written with an extra digit must not turn the rest into point masses.
    """
    if counts.max() == 1 or len(values) == 1:
        return 0.0
    gaps = np.diff(values)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    repeated = counts > 1
    if repeated.sum() >= 3:
        steps = np.diff(values[repeated])
        typical = (
            np.median(np.repeat(nearest, counts)),
            np.quantile(steps, 0.5, method="lower"),
            steps.min(),
        )
        for step in sorted(typical, reverse=True):
            offset = (values - values[counts.argmax()]) / step
            if counts[np.abs(offset - np.round(offset)) < _ON_GRID].sum() >= _SHARE_ON_GRID * counts.sum():
                return float(step)
    return float(gaps.min())
