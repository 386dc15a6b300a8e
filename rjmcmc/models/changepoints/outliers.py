"""Hampel's filter, for rows that lie far from their neighbours on both sides. A change of level does not."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rjmcmc.arrays import BoolArray, FloatArray

NEAR, FAR = 2.25, 4.0  # local sds from the running median: to which rows are pulled in, and of an outlier
_HALF_WINDOW = 4  # of that median, and so the longest run of outliers
_STEPS, _STRIDE = 60, 10  # from which each local sd is found, and between two of them
_SHARE, _NORMAL_STEP = 0.625, 1.2546  # a quantile of the steps' sizes, and its value for N(0, 1) noise


class Filtered(NamedTuple):
    y: FloatArray
    is_outlier: BoolArray


def unfiltered(y: FloatArray) -> Filtered:
    return Filtered(y, np.zeros(len(y), dtype=bool))


def filtered(x: FloatArray, y: FloatArray, least_sd: float) -> Filtered:
    """Put outliers at the running median, and pull in heavy tails, which pass for changes of variance."""
    if len(y) <= 4 * _HALF_WINDOW:
        return unfiltered(y)
    # A steep trend would hide an outlier from the median, and make its neighbours look like outliers.
    run, rise = x[_HALF_WINDOW:] - x[:-_HALF_WINDOW], y[_HALF_WINDOW:] - y[:-_HALF_WINDOW]
    level = y - np.median(rise[run > 0] / run[run > 0]) * (x - x[0])
    offset, sd = level - _running_median(level), np.maximum(_local_sd(level), least_sd)
    is_outlier = np.abs(offset) > FAR * sd
    kept = np.where(is_outlier, 0.0, np.clip(offset, -NEAR * sd, NEAR * sd))
    return Filtered(y - (offset - kept), is_outlier)


def _running_median(y: FloatArray) -> FloatArray:
    """Near an end, a row may follow either the level or the slope of those further in (after Tukey 1977)."""
    half = _HALF_WINDOW
    inner = np.sort(sliding_window_view(y, 2 * half + 1), axis=1)[:, half]

    def beyond(medians: FloatArray, own: FloatArray) -> FloatArray:
        # At twice the slope, which leaves room for a curve that steepens.
        onward = medians[0] + 2 * (medians[0] - medians[half]) / half * np.arange(half, 0, -1)
        return np.median([own[:half], np.full(half, medians[0]), onward], axis=0)

    return np.concatenate([beyond(inner, y), inner, beyond(inner[::-1], y[::-1])[::-1]])


def _local_sd(y: FloatArray) -> FloatArray:
    """Take the noisier of the stretches before and after each row, so that a change of variance shows."""
    steps = np.abs(np.diff(y))
    width = min(_STEPS, len(steps))
    sds = np.sort(sliding_window_view(steps, width)[::_STRIDE], axis=1)[:, int(_SHARE * width)] / _NORMAL_STEP
    rows = np.arange(len(y))
    before, after = (np.clip(np.round(first / _STRIDE), 0, len(sds) - 1) for first in (rows - width, rows))
    return np.maximum(sds[before.astype(int)], sds[after.astype(int)])
