"""Where a series changes. Changes have no labels that last from draw to draw, so they go by place."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.abilities import Segmented, segmented
from rjmcmc.models.space import ModelSpace
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.records import Draws, Run
from rjmcmc.rows import Row, plain

LEVEL = 0.9  # the probability between `lower` and `upper`, given that the change is there
_LIKELY = 0.5  # the probability from which a change is listed
_WIDEST, _NEVER_TOO_WIDE = 0.1, 10  # that the likeliest half of a change may cover: a share, and values of x
_WIDTHS, _LEAST_REACH = 3, 4  # how far a change may be from that half: in its widths, and then in values of x
_FOR_STRAGGLERS = 10  # further values of x


class Pooled(NamedTuple):
    """Every change of every draw, in order of place."""

    x: FloatArray  # the series' distinct values
    draw: IntArray
    place: IntArray  # among those values


def _pooled(space: ModelSpace, series: Segmented, draws: Draws) -> Pooled:
    x, (draw, at) = np.unique(space.data.columns[series.x]), series.changes(draws)
    order = np.argsort(at, kind="stable")
    return Pooled(x, draw[order], np.searchsorted(x, at[order]))


def change_probabilities(space: ModelSpace, series: Segmented, draws: Draws) -> tuple[FloatArray, FloatArray]:
    """Return each value of x, and the probability that a segment begins there."""
    x, _, place = _pooled(space, series, draws)
    return x, np.bincount(place, minlength=len(x)) / draws.model.size


def likely_changes(run: Run, space: ModelSpace) -> list[Row] | None:
    """List the changes that are more likely than not; None unless the models are of a series."""
    series = segmented(space)
    if series is None or run.posterior is None:
        return None
    pooled, draws, rows = _pooled(space, series, run.posterior), run.posterior.model, []
    for group in sorted(_groups(pooled, draws.size), key=lambda group: np.median(pooled.place[group])):
        tail = (1 - LEVEL) / 2
        places = np.quantile(pooled.x[pooled.place[group]], [0.5, tail, 1 - tail], method="inverted_cdf")
        is_there = np.bincount(pooled.draw[group], minlength=draws.size).reshape(draws.shape).astype(float)
        row = dict(zip(("x", "lower", "upper"), space.data.written(series.x, places), strict=True))
        error = np.hypot(mcse_mean(is_there), 1 / draws.size)
        rows.append(row | {"probability": is_there.mean(), "probability_mcse": error})
    return plain(rows)


def _groups(pooled: Pooled, draws: int) -> list[IntArray]:
    """Return the members of each likely change, no two of them from one draw.

    The narrowest stretch that holds a change in half of the draws marks one. It takes from each draw the
    nearest change within reach, and the search goes on among the rest. Last, each takes its stragglers.
    """
    needed, is_free, marks = math.ceil(_LIKELY * draws), np.ones(len(pooled.place), dtype=bool), []

    def take(centre: int, reach: int, has: IntArray) -> IntArray:
        near = np.arange(*np.searchsorted(pooled.place, [centre - reach, centre + reach + 1]))
        near = near[is_free[near] & ~np.isin(pooled.draw[near], pooled.draw[has])]
        near = near[np.argsort(np.abs(pooled.place[near] - centre), kind="stable")]
        nearest = near[np.unique(pooled.draw[near], return_index=True)[1]]
        is_free[nearest] = False
        return np.concatenate([has, nearest])

    while len(places := pooled.place[is_free]) >= needed:
        widths = places[needed - 1 :] - places[: len(places) - needed + 1]
        first = int(widths.argmin())
        if widths[first] > max(_WIDEST * len(pooled.x), _NEVER_TOO_WIDE):
            break
        centre, reach = int(places[first + needed // 2]), int(_WIDTHS * widths[first] + _LEAST_REACH)
        if len(group := take(centre, reach, np.zeros(0, dtype=np.int64))) >= needed:
            marks.append((centre, reach, group))
    return [take(centre, reach + _FOR_STRAGGLERS, group) for centre, reach, group in marks]
