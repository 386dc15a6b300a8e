"""Reversible jump over the changes in a series. See docs/methods/locations.md."""

import math
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import require
from rjmcmc.models.changepoints import normal
from rjmcmc.models.changepoints.search import Fit, with_noise
from rjmcmc.models.changepoints.segments import SHORTEST, log_placements, log_weights_of_splits
from rjmcmc.models.changepoints.space import ChangePointsSpace
from rjmcmc.models.changepoints.sums import Series
from rjmcmc.records import Draws
from rjmcmc.samplers import locations
from rjmcmc.samplers.changepoints.mode_jumps import mode_proposal
from rjmcmc.samplers.changepoints.sweep import (
    END,
    FIELDS,
    LEVEL,
    RHO,
    RISE,
    SCALE,
    SEGMENTS,
    SIGMA,
    Plan,
    sweep,
)
from rjmcmc.samplers.sampler import MODEL, Executors, Sampler, Streams, SweepBudget, Tuning, gaps_filled

_FEWEST_JUMPS, _JUMPS_FOR_A_CHANGE = 8, 4  # in a sweep
_CAP = SweepBudget(2e7, 10_000, 2_000_000)  # jumps
_MOST_MODES = 10
_MORE_AT_THE_START = 3  # changes, beyond those that the search found
_FLATTENING = 0.5  # the power of a place's probability in the guide, which then suits other states too


class ChangePointsSampler(Sampler):
    space: ChangePointsSpace
    warm_up, first_round = 500, 3000
    shares: tuple[float, ...] = locations.USUAL_SHARES

    def __init__(self, space: ChangePointsSpace) -> None:
        self.space, self.series, self.most = space, space.series, len(space.names) - 1
        self.last = len(self.series.table) - 1
        self.width = SEGMENTS + FIELDS * (self.most + 1)
        self.log_placements = log_placements(self.last, self.most)
        self.jumps = _FEWEST_JUMPS + _JUMPS_FOR_A_CHANGE * space.found.changes
        self.max_sweeps = _CAP.sweeps(self.jumps)

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        modes = self.space.modes
        return {
            "modes": [mode.bounds for mode in modes],
            "guide": sum(_guide(self.series, mode) for mode in modes),
        }

    def _load(self, tuning: Tuning) -> None:
        guide, known = tuning["guide"].astype(float), tuning["modes"]
        require(guide.shape == (self.last + 1,) and bool(np.all((guide >= 0) & (guide < np.inf))))
        require(
            0 < len(known) <= _MOST_MODES
            and all(locations.are_valid(own, self.last, SHORTEST) for own in known)
        )
        self.moves = locations.moves_of(guide, SHORTEST, self.most, self.shares)
        self.fits = [with_noise(self.series, bounds.astype(np.int64)) for bounds in known]
        self.largest_start = max(mode.changes for mode in self.fits) + 1 + _MORE_AT_THE_START
        # Counts share no noise, so their changes come and go one by one.
        rivals = [mode for mode in self.fits if mode.changes <= self.most and not self.series.is_counts]
        self.mode_proposal = mode_proposal(self.series, rivals if len(rivals) > 1 else [])

    def start(self, rng: Generator, model: int) -> FloatArray:
        mode, position = min(self.fits, key=lambda mode: abs(mode.changes - model)), np.zeros(self.width)
        position[MODEL], position[RHO], position[SCALE] = model, mode.noise.rho, mode.noise.scale
        bounds = locations.with_count(rng, mode.bounds, model, SHORTEST)
        position[SEGMENTS + END :: FIELDS][: model + 1] = bounds[1:]
        return position

    def is_valid_position(self, position: FloatArray) -> bool:
        ends = position[SEGMENTS + END :: FIELDS][: int(position[MODEL]) + 1]
        has_noise = abs(position[RHO]) <= math.tanh(normal.MOST_ARCTANH) and 0 < position[SCALE] < np.inf
        return has_noise and locations.are_valid(np.append(0, ends), self.last, SHORTEST)

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        plan = Plan(log_prior - self.log_placements, gaps_filled(log_prior) - self.log_placements, self.jumps)
        sweep(rng, self.series, self.moves, self.mode_proposal, plan, position, path)

    def draws(self, positions: FloatArray) -> Draws:
        model = positions[..., MODEL].astype(np.int64)
        parts = positions[..., SEGMENTS : SEGMENTS + FIELDS * (model.max() + 1)].reshape(
            *model.shape, -1, FIELDS
        )
        ends, level, rise, sigma = (parts[..., field] for field in (END, LEVEL, RISE, SIGMA))
        noise = positions[..., RHO], positions[..., SCALE]
        return Draws(model, self.space.variables(ends.astype(np.int64), level, rise, sigma, *noise))


def _guide(series: Series, fit: Fit) -> FloatArray:
    """Weigh each site as the place of one of the fit's changes, or of one more in any of its segments."""
    bounds, guide = fit.bounds.tolist(), np.zeros(len(series.table))
    for start, end in [*pairwise(bounds), *zip(bounds, bounds[2:], strict=False)]:
        sites = np.arange(start + SHORTEST, end - SHORTEST + 1)
        if len(sites):
            logs = log_weights_of_splits(series, start, sites, end, fit.noise)
            weights = np.exp(_FLATTENING * (logs - logs.max()))
            guide[sites] += weights / weights.sum()
    return guide
