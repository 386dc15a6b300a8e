"""The weight of a segment in the posterior of the changes, under either family, and their prior."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.changepoints import normal, poisson
from rjmcmc.models.changepoints.normal import Noise
from rjmcmc.models.changepoints.sums import Series

SHORTEST = 3  # values of x in a segment
ODDS_OF_ANOTHER = 0.1  # change, under the default prior


def most_changes(sites: int) -> int:
    """`sites` is the number of the last one, which is that of the values of x."""
    return sites // SHORTEST - 1


def log_placements(sites: int, most: int) -> FloatArray:
    """Return, for 0 to `most` changes, the log of the sum over their places of the lengths' product.

    Each length is counted from SHORTEST - 1. To weigh places by that product is the discrete form of
    Green's (1995) even-numbered order statistics, under which short segments are rare.
    """
    spare = [sites - (count + 1) * (SHORTEST - 1) for count in range(most + 1)]
    return np.array([math.log(math.comb(own + count, 2 * count + 1)) for count, own in enumerate(spare)])


@kernel
def log_weight(series: Series, start: int, end: int, noise: Noise) -> float:
    """Return the log of the segment's evidence times its factor in the prior of the places."""
    if series.is_counts:
        flat, sloped = poisson.log_evidences(series, start, end)
    else:
        flat, sloped = normal.log_evidences(series, start, end, noise)
    length = end - start - (SHORTEST - 1)
    return max(flat, sloped) + math.log(length * (1 + math.exp(-abs(flat - sloped))))


@kernel
def fill_log_weights(series: Series, starts: IntArray, ends: IntArray, noise: Noise, out: FloatArray) -> None:
    for j in range(len(out)):
        out[j] = log_weight(series, starts[j], ends[j], noise)


def log_weights(series: Series, starts: IntArray, ends: IntArray, noise: Noise) -> FloatArray:
    out = np.empty(len(starts))
    fill_log_weights(series, np.ascontiguousarray(starts), np.ascontiguousarray(ends), noise, out)
    return out


def log_weights_of_splits(
    series: Series, start: int | IntArray, sites: IntArray, end: int | IntArray, noise: Noise
) -> FloatArray:
    """Return the log weight of the two segments that a change at each site would make."""
    before = log_weights(series, np.full(len(sites), start), sites, noise)
    return before + log_weights(series, sites, np.full(len(sites), end), noise)
