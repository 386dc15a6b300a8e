"""An independence proposal about each of the search's modes, for the changes and the noise together.

A series may read as a few changes in correlated noise or as many in independent noise. Moves of one change,
or of the noise alone, seldom cross from one reading to the other.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.changepoints.normal import noise_of
from rjmcmc.models.changepoints.search import Fit
from rjmcmc.models.changepoints.segments import SHORTEST, log_weights, log_weights_of_splits
from rjmcmc.models.changepoints.sums import ROWS, Series
from rjmcmc.numerics.random import draw_category, draw_index

_REACH = 40  # sites on each side of a mode's change
_FLATTENING = 0.8  # the power of a place's probability, which then suits nearby states too
_LOGISTIC_SCALE = 0.75  # in sds, which leaves the proposal a third wider than the posterior


class ModeProposal(NamedTuple):
    counts: IntArray  # of each mode's changes
    firsts: IntArray  # (mode, change): the first site that may be proposed
    cumulative: FloatArray  # (mode, change, site): 0, then the cumulative chances of the sites from there
    centres: (
        FloatArray  # (mode, 2): of logistic distributions for the arctanh of rho and the log of the scale
    )
    scales: FloatArray


def mode_proposal(series: Series, modes: Sequence[Fit]) -> ModeProposal:
    counts = np.array([mode.changes for mode in modes], dtype=np.int64)
    firsts = np.zeros((len(modes), counts.max(initial=0)), dtype=np.int64)
    chances, (centres, scales) = np.zeros((*firsts.shape, 2 * _REACH + 2)), np.zeros((2, len(modes), 2))
    for m, mode in enumerate(modes):
        centres[m], scales[m] = _laplace(series, mode)
        for j in range(mode.changes):
            start, site, end = mode.bounds[j : j + 3]
            sites = np.arange(max(start + SHORTEST, site - _REACH), min(end - SHORTEST, site + _REACH) + 1)
            logs = log_weights_of_splits(series, start, sites, end, mode.noise)
            weights = np.exp(_FLATTENING * (logs - logs.max()))
            firsts[m, j], chances[m, j, 1 : 1 + len(sites)] = sites[0], weights / weights.sum()
    return ModeProposal(counts, firsts, np.cumsum(chances, axis=2), centres, _LOGISTIC_SCALE * scales)


def _laplace(series: Series, mode: Fit) -> tuple[FloatArray, FloatArray]:
    """Return the noise's centre after a step of Newton's method, and its sds, which are at most 1."""

    def height(point: FloatArray) -> float:
        noise = noise_of(math.tanh(point[0]), math.exp(point[1]), series.power)
        return log_weights(series, mode.bounds[:-1], mode.bounds[1:], noise).sum()

    centre = np.array([math.atanh(mode.noise.rho), math.log(mode.noise.scale)])
    step = 1 / math.sqrt(series.table[-1, ROWS])
    up, down = np.array([[height(centre + sign * shift) for shift in step * np.eye(2)] for sign in (1, -1)])
    precisions = np.maximum((2 * height(centre) - up - down) / step**2, 1.0)
    return centre + (up - down) / (2 * step * precisions), precisions**-0.5


@kernel
def draw(rng: Generator, proposal: ModeProposal, last: int, bounds: IntArray) -> tuple[int, float, float]:
    """Write bounds, perhaps out of order. Return their count, the arctanh of rho and the log of the scale."""
    m = draw_index(rng, len(proposal.counts))
    count = proposal.counts[m]
    bounds[0], bounds[count + 1] = 0, last
    for j in range(count):
        bounds[j + 1] = proposal.firsts[m, j] + draw_category(rng, proposal.cumulative[m, j, 1:])
    arctanh = rng.logistic(proposal.centres[m, 0], proposal.scales[m, 0])
    return count, arctanh, rng.logistic(proposal.centres[m, 1], proposal.scales[m, 1])


@kernel
def density(proposal: ModeProposal, bounds: IntArray, count: int, arctanh: float, log_scale: float) -> float:
    """Return it times the number of modes. Where it underflows, no jump is made either way."""
    total = 0.0
    for m in range(len(proposal.counts)):
        if proposal.counts[m] == count:
            own = _logistic(arctanh, proposal.centres[m, 0], proposal.scales[m, 0])
            own *= _logistic(log_scale, proposal.centres[m, 1], proposal.scales[m, 1])
            for j in range(count):
                place, cumulative = bounds[j + 1] - proposal.firsts[m, j], proposal.cumulative[m, j]
                own *= cumulative[place + 1] - cumulative[place] if 0 <= place <= 2 * _REACH else 0.0
            total += own
    return total


@kernel
def _logistic(x: float, centre: float, scale: float) -> float:
    return 1 / (4 * scale * math.cosh((x - centre) / (2 * scale)) ** 2)
