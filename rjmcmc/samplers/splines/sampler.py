"""Reversible jump over the knots of a spline. See docs/methods/locations.md."""

import copy
import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.models.splines.basis import curves
from rjmcmc.models.splines.evidence import LEVEL_SD, LeastSquares
from rjmcmc.models.splines.moments import moments_between
from rjmcmc.models.splines.space import SplineSpace
from rjmcmc.records import Draws
from rjmcmc.samplers import locations
from rjmcmc.samplers.sampler import MODEL, Executors, Sampler, Streams, SweepBudget, Tuning, gaps_filled
from rjmcmc.samplers.splines import pilots
from rjmcmc.samplers.splines.surrogate import Surrogate, first_guess, linearised
from rjmcmc.samplers.splines.sweep import CONTROL, FIELDS, POINTS, SIGMA, SITE, Counts, G, Plan, sweep

_PILOT_JUMPS, _PILOT_DRAWS = 20, 50
_FIRST_GS = 1.0, 100.0  # of the pilots with few knots and with many
_ROUNDS_FOR_COUNTS, _DAMPING = 10, 0.5
_ROUGH_ROUNDS = 5  # of those, before the surrogate is good enough to be corrected
_FEWEST_JUMPS, _JUMPS_FOR_A_KNOT = 6, 2  # in a sweep
_MORE_AT_THE_START, _FEWER_AT_THE_START = 5, 5  # knots, than the pilots ended with
_CAP = SweepBudget(2e9, 20_000, 500_000)  # values of x at which counts are weighed
_SMOOTHING = 0.02  # share of the sites, over which the guide is spread


class SplineSampler(Sampler):
    space: SplineSpace
    warm_up, first_round = 300, 1000
    shares: tuple[float, ...] = (0.3, 0.03, 0.22, 0.42, 0.03)
    level_sd = LEVEL_SD

    def __init__(self, space: SplineSpace) -> None:
        self.space, self.pooled, self.most = space, space.pooled(), len(space.names) - 1
        self.last, self.is_binomial = len(space.sites) - 1, space.family.logistic
        self.max_sweeps = _CAP.sweeps(len(self.pooled.x) if space.discrete else 1)
        self.width = POINTS + FIELDS * (self.most + 2)
        self.log_placements = np.array([math.log(math.comb(self.last - 1, k)) for k in range(self.most + 1)])

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Find where knots gather and, for counts, fit the surrogate to the curves that are found."""
        if start is not None and not self.space.discrete:
            return start
        pilot, rng, surrogate = copy.copy(self), streams(0), self._first_surrogate()
        pilot.moves, pilot.jumps = self._moves(np.zeros(self.last + 1)), _PILOT_JUMPS
        pilot._use(surrogate, corrects=False)

        def walk(log_prior: FloatArray, position: FloatArray, sweeps: int) -> FloatArray:
            path = np.zeros((sweeps, self.width))
            pilot.advance(rng, log_prior, position, path)
            return path

        allowed = np.flatnonzero(log_prior > -np.inf)
        even = (np.linspace(0, self.last, count + 2).round().astype(np.int64) for count in allowed[[0, -1]])
        modes = pilots.rival_modes(walk, log_prior, *map(self._position, even, _FIRST_GS))
        for turn in range(_ROUNDS_FOR_COUNTS if self.space.discrete else 1):
            if turn:
                pilot._use(surrogate, corrects=turn >= _ROUGH_ROUNDS)
            path = walk(log_prior, modes[0], pilots.SWEEPS)[pilots.SWEEPS // 3 :]
            if self.space.discrete:
                fitted = linearised(
                    self.pooled, self.is_binomial, self._curves(path[:: len(path) // _PILOT_DRAWS])
                )
                surrogate = surrogate.blended(fitted, _DAMPING)
        sites = path[:, POINTS + SITE :: FIELDS].astype(np.int64)
        visits = np.bincount(sites[(sites > 0) & (sites < self.last)], minlength=self.last + 1)
        guide = np.convolve(visits, np.ones(math.ceil(_SMOOTHING * self.last)), "same")
        starts = [{"bounds": _bounds(mode).astype(np.int64), "g": float(mode[G])} for mode in modes]
        return {"modes": starts, "guide": guide} | (surrogate._asdict() if self.space.discrete else {})

    def _load(self, tuning: Tuning) -> None:
        guide, self.known = tuning["guide"], [(mode["bounds"], float(mode["g"])) for mode in tuning["modes"]]
        require(guide.shape == (self.last + 1,) and bool(np.all((guide >= 0) & (guide < np.inf))))
        require(
            all(
                locations.are_valid(own, self.last, 1) and 0 < g <= self.space.most_g for own, g in self.known
            )
        )
        surrogate = (
            Surrogate(tuning["weights"], tuning["weighted"])
            if self.space.discrete
            else self._first_surrogate()
        )
        require(all(values.shape == self.pooled.x.shape for values in surrogate))
        self._use(surrogate, corrects=bool(self.space.discrete))
        self.moves, found = self._moves(guide), max(len(bounds) for bounds, _ in self.known) - 2
        self.jumps = _FEWEST_JUMPS + _JUMPS_FOR_A_KNOT * found
        self.largest_start = found + 1 + _MORE_AT_THE_START

    def _first_surrogate(self) -> Surrogate:
        if self.space.discrete:
            return first_guess(self.pooled, self.is_binomial)
        return Surrogate(self.pooled.size, self.pooled.total)

    def _moves(self, guide: FloatArray) -> locations.Moves:
        return locations.moves_of(guide, 1, self.most, self.shares)

    def _use(self, surrogate: Surrogate, corrects: bool) -> None:
        own, sites = self.pooled, self.space.sites
        moments = moments_between(sites, own.x, *surrogate)
        if self.space.discrete:
            self.data = LeastSquares(sites, moments, self.level_sd**-2, 0.0, 0.0)
        else:
            self.data = LeastSquares(sites, moments, 0.0, float(own.size.sum()) - 1, own.squares)
        columns = own.x, own.size, own.total - surrogate.weighted, surrogate.weights
        x, size, excess, weights = (values if corrects else np.zeros(0) for values in columns)
        self.counts = Counts(x, size, excess, weights, own.level, self.is_binomial)

    def _curves(self, path: FloatArray) -> FloatArray:
        knots = self.space.sites[path[:, POINTS + SITE :: FIELDS].astype(np.int64)]
        return curves(
            self.pooled.x, knots, path[:, POINTS + CONTROL :: FIELDS], path[:, MODEL].astype(np.int64)
        )

    def _position(self, bounds: IntArray, g: float) -> FloatArray:
        position = np.zeros(self.width)
        position[MODEL], position[SIGMA], position[G] = len(bounds) - 2, 1.0, g
        _bounds(position)[:] = bounds
        return position

    def start(self, rng: Generator, model: int) -> FloatArray:
        """For counts, first settle under the surrogate, since a curve far out in its tails would stay."""
        known, g = min(self.known, key=lambda mode: abs(len(mode[0]) - 2 - model))
        # With far fewer knots a chain could stay for good in a mode that the pilots have ruled out.
        allowed = np.flatnonzero(self.log_prior > -np.inf)
        count = allowed[allowed >= max(model, min(len(known) - 2 - _FEWER_AT_THE_START, allowed[-1]))][0]
        position = self._position(locations.with_count(rng, known, count, 1), g)
        if len(self.counts.x):
            path, uncorrected = np.zeros((self.warm_up, self.width)), self.counts._replace(x=np.zeros(0))
            sweep(rng, self.data, uncorrected, self.moves, self._plan(self.log_prior), position, path)
        return position

    def is_valid_position(self, position: FloatArray) -> bool:
        is_finite = bool(np.isfinite(position).all() and position[SIGMA] > 0 and position[G] > 0)
        return is_finite and locations.are_valid(_bounds(position), self.last, 1)

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        sweep(rng, self.data, self.counts, self.moves, self._plan(log_prior), position, path)

    def _plan(self, log_prior: FloatArray) -> Plan:
        own, filled = log_prior - self.log_placements, gaps_filled(log_prior) - self.log_placements
        return Plan(own, filled, self.space.most_g, self.jumps)

    def draws(self, positions: FloatArray) -> Draws:
        model = positions[..., MODEL].astype(np.int64)
        points = positions[..., POINTS : POINTS + FIELDS * (model.max() + 2)].reshape(
            *model.shape, -1, FIELDS
        )
        sites, control = points[..., SITE].astype(np.int64), points[..., CONTROL]
        return Draws(
            model, self.space.variables(model, sites, control, positions[..., SIGMA], positions[..., G])
        )


def _bounds(position: FloatArray) -> FloatArray:
    return position[POINTS + SITE :: FIELDS][: int(position[MODEL]) + 2]
