"""The width of the interval that a value stands for, and spikes: values that repeat beyond all rounding."""

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.records import Note
from rjmcmc.words import listed, quote

HEAVY_TIES = 5  # repeats, below which the prior keeps a component from shrinking onto a value
_SAME_ULPS = 8  # values this close differ only by rounding
_ON_GRID, _SHARE_ON_GRID = 0.01, 0.8  # a grid fits if that share of values is within this many steps of it
_ANCHORS = 3  # of the commonest values, through which a grid is tried: the very commonest may be imputed
_FLANK_WIDTHS, _FLANK_VALUES = 2.5, 5  # a value's flank reaches so many intervals, and distinct values, out
_SURE, _MOST_SPIKES = 12.0, 8  # the first is a log-likelihood ratio
_UNROUNDED = 0.9  # the share of distinct values that occur once, in a column that shows no rounding
_FLOOR, _DENSEST = 0.01, 0.04  # shares of distinct values: in an interval, and in the span that sets it
_OUTSTANDING, _FINE_SCALE = 2, 50  # times any other count, and distinct values: for a note on rounded data
_FEWEST_DISTINCT = 20  # below which a common value is only a level of a coarse scale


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
            offsets = (values - values[np.argsort(-counts, kind="stable")[:_ANCHORS], None]) / step
            on_grid = (np.abs(offsets - offsets.round()) < _ON_GRID) @ counts
            if on_grid.max() >= _SHARE_ON_GRID * counts.sum():
                return float(step)
    return float(gaps.min())


def default_resolution(values: FloatArray, counts: IntArray) -> float:
    """Return the recording resolution, but with a floor if there are spikes among unrounded values.

    Their smallest gap is an accident, and may be a ten-millionth of an sd. A few imputed values would win a
    component as narrow, and the prior that the components share would then count against every real one.
    """
    step = recording_resolution(values, counts)
    if np.mean(counts == 1) < _UNROUNDED or not len(spikes(values, counts, step)):
        return step
    gaps = max(_FLANK_VALUES, int(_DENSEST * len(values)))
    return max(step, float(np.min(values[gaps:] - values[:-gaps])) * _FLOOR * len(values) / gaps)


def spikes(values: FloatArray, counts: IntArray, width: float) -> IntArray:
    """Return the places of repeated values whose intervals are far fuller than either flank, surest first."""
    places = np.flatnonzero(counts >= HEAVY_TIES)
    if not width or not len(places) or len(values) < _FEWEST_DISTINCT:
        return places[:0]
    above = _excess(values, counts, width, places)
    below = _excess(-values[::-1], counts[::-1], width, len(values) - 1 - places)
    excess = np.fmin(above, below)
    surest = np.argsort(-excess)[:_MOST_SPIKES]
    return places[surest[excess[surest] > _SURE]]


def _excess(values: FloatArray, counts: IntArray, width: float, places: IntArray) -> FloatArray:
    """Return the log-likelihood ratio that an interval is denser than the flank above it, or NaN if none."""
    below, centres = np.append(0, np.cumsum(counts)), values[places]
    first = np.searchsorted(values, centres - width / 2)
    last = np.searchsorted(values, centres + width / 2, "right")
    further = values[np.minimum(last + _FLANK_VALUES, len(values)) - 1] + width / 2
    end = np.maximum(centres + _FLANK_WIDTHS * width, further)
    own, flank = below[last] - below[first], below[np.searchsorted(values, end, "right")] - below[last]
    expected = (own + flank) * width / (end - centres + width / 2)
    ratio = own * np.log(own / expected) + flank * np.log(np.maximum(flank, 1) / (own + flank - expected))
    return np.where(flank > 0, np.where(own > expected, ratio, 0.0), np.nan)


def spike_notes(column: str, values: FloatArray, counts: IntArray) -> list[Note]:
    places = spikes(values, counts, recording_resolution(values, counts))
    if (
        np.mean(counts == 1) < _UNROUNDED
    ):  # then a tight cluster, or a coarser step, may be all there is to it
        runner_up = np.delete(counts, places).max()
        places = places[(counts[places] >= _OUTSTANDING * runner_up) & (len(values) >= _FINE_SCALE)]
    if not len(places):
        return []
    repeats = listed([f"{float(values[place])!r} in {counts[place]:,} rows" for place in places], 3)
    text = (
        f"{quote(column)} is {repeats}, far more often than the values nearby. Such a spike can take a "
        "component of its own. If it stands for missing values, name it with --missing."
    )
    return [Note(None, text, code="rounded")]
