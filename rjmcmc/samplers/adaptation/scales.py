"""Finding, from a likelihood's values alone, the normal effects that it only uses times a scale.

In `tau * z`, or a Gaussian process written as spectral weights times z, the likelihood depends on z[j] only
through s[j] z[j], where log s[j] is a sum of functions of other parameters, here called scales.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms

FEWEST_EFFECTS, _MOST_EFFECTS = 6, 200  # fewer need no help; with more, a Cholesky factor is too dear
KNOTS = 97
_GRID = np.linspace(-6, 6, KNOTS)  # of a scale's z, about the origin
_DRAWS, _ORIGINS = 101, 8  # from the prior; of those, that are tried if the effects vanish at its median
_NUDGE = 0.5  # of a z
_ROUNDING = 1e-11  # of a log-likelihood, as a share of it
_CHANGE, _LEAST_CHANGE = 1e-3, 1e-300  # in the log-likelihood; by the first, an effect's size is measured
_MOST_TRIES, _MOST_LOG_STEP, _TOLERANCE = 12, 8.0, 1e-3  # of the search for that size
_WIDEST = 60.0  # a log of a size, beyond which an effect has vanished or swamped all else
_MULTIPLES, _AGREEMENT = np.logspace(1, 5, 5), 0.02  # of the sizes, at which a scale is checked; how closely


class Scales(NamedTuple):
    effects: IntArray  # places in z
    places: IntArray  # of the scales
    knots: FloatArray  # (scale, knot): values of its z
    pairs: IntArray  # (pair, 2): an index into `effects`, and one into `places`
    logs: FloatArray  # (pair, knot): that scale's term in that effect's log s
    origin: FloatArray  # a z with every effect at 0


def find_scales(rng: Generator, density: Density) -> Scales | None:
    """Return None if there are few such effects, or some parameter acts on them other than as a scale."""
    elements, likelihood = density.target.elements, density.without_prior()
    is_normal = np.zeros(density.dimension, dtype=bool)
    is_normal[elements["index"]] = elements["kind"] == transforms.NORMAL
    is_normal[elements["parents"][elements["parents"] >= 0]] = False
    if is_normal.sum() < FEWEST_EFFECTS:
        return None
    drawn = density.draw_prior(rng, _DRAWS) * ~is_normal
    origins = np.vstack([np.median(drawn, axis=0), drawn[:_ORIGINS]])
    origins = origins[np.isfinite(likelihood.at(origins))]
    if not len(origins):
        return None
    origin, is_inert = origins[0], _is_inert(likelihood, origins[0])
    if np.any(is_inert & is_normal):
        origin = min(origins, key=lambda z: _is_inert(likelihood, z).sum())
        is_inert = _is_inert(likelihood, origin)
    is_effect = is_normal & ~is_inert
    if is_effect.all() or not FEWEST_EFFECTS <= is_effect.sum() <= _MOST_EFFECTS:
        return None
    probe = _Probe(likelihood, origin, np.flatnonzero(is_effect))
    pairs, logs = [], []
    for place in np.flatnonzero(~is_effect).tolist():
        own = probe.changed_by(place)
        if len(own) and probe.is_scale(place, own):
            pairs += [(effect, place) for effect in probe.effects[own]]
            logs += list(probe.along(place, own))
        elif len(own) and is_inert[place]:  # such as a period, whose other modes an expansion would hide
            return None
    if len({effect for effect, _ in pairs}) < FEWEST_EFFECTS:
        return None
    (effects, of_effect), (places, of_scale) = (
        np.unique(each, return_inverse=True) for each in np.transpose(pairs)
    )
    knots = origin[places, None] + _GRID
    return Scales(effects, places, knots, np.column_stack([of_effect, of_scale]), np.array(logs), origin)


def _is_inert(likelihood: Density, origin: FloatArray) -> BoolArray:
    """With the effects at 0, their scales have nothing to act on."""
    level = likelihood.at(origin[None])[0]
    return np.abs(likelihood.at(origin + _NUDGE * np.eye(len(origin))) - level) <= _ROUNDING * abs(level)


class _Probe:
    """Measures s[j] by the size of z[j] that changes the log-likelihood by a fixed amount."""

    def __init__(self, likelihood: Density, origin: FloatArray, effects: IntArray) -> None:
        self.likelihood, self.origin, self.effects = likelihood, origin, effects
        every = np.arange(len(effects))
        # The change goes as the size, or as its square if the origin is a maximum. This power suits both.
        self.powers = np.full(len(effects), 1.5)
        self.log_sizes = self._log_sizes(origin, every, np.zeros(len(effects)))
        self.log_changes = self._log_changes(origin, every, self.log_sizes)
        rise = self._log_changes(origin, every, self.log_sizes + _NUDGE) - self.log_changes
        self.powers = np.clip(np.nan_to_num(rise / _NUDGE), 1, 2)
        self.log_sizes = self._log_sizes(origin, every, self.log_sizes)
        self.log_changes = self._log_changes(origin, every, self.log_sizes)

    def changed_by(self, place: int) -> IntArray:
        changes = self._log_changes(self._moved(place, _NUDGE), np.arange(len(self.effects)), self.log_sizes)
        return np.flatnonzero(np.abs(changes - self.log_changes) > _TOLERANCE)

    def is_scale(self, place: int, which: IntArray) -> bool:
        """Say whether effects of any size can make up for a move. For a noise sd, only small ones can."""
        moved = self._moved(place, _NUDGE)
        sizes = self.log_sizes.copy()
        sizes[which] = self._log_sizes(moved, which, sizes[which])
        before, after = (
            self._changes(z, np.outer(_MULTIPLES, np.exp(own)))
            for z, own in ((self.origin, self.log_sizes), (moved, sizes))
        )
        is_finite = np.isfinite(before) & np.isfinite(after)
        before, after = before[is_finite], after[is_finite]
        slack = _AGREEMENT * np.maximum.accumulate(np.abs(before))  # since a change may pass through 0
        return bool(len(before) and np.all(np.abs(after - before) <= slack))

    def along(self, place: int, which: IntArray) -> FloatArray:
        """Return the (effect, knot) log scales of some effects, which are 0 at the origin."""
        middle, sizes = KNOTS // 2, np.repeat(self.log_sizes[which, None], KNOTS, axis=1)
        for side in (1, -1) if len(which) else ():
            for k in range(middle + side, middle + side * (middle + 1), side):
                last = sizes[:, k - side]
                guess = last if k == middle + side else 2 * last - sizes[:, k - 2 * side]
                sizes[:, k] = self._log_sizes(self._moved(place, _GRID[k]), which, guess)
        return self.log_sizes[which, None] - sizes

    def _moved(self, place: int, shift: float) -> FloatArray:
        return self.origin + shift * (np.arange(len(self.origin)) == place)

    def _changes(self, z: FloatArray, effects: FloatArray) -> FloatArray:
        """Return what each row of effects adds. The level at 0 may hold a prior that the user wrote out."""
        points = np.repeat(z[None], len(effects) + 1, axis=0)
        points[1:, self.effects] = effects
        level, *values = self.likelihood.at(points)
        return np.array(values) - level if level > -np.inf else np.full(len(values), np.nan)

    def _log_changes(self, z: FloatArray, which: IntArray, log_sizes: FloatArray) -> FloatArray:
        changes = self._changes(z, np.eye(len(self.effects))[which] * np.exp(log_sizes)[:, None])
        return np.log(np.clip(np.abs(np.nan_to_num(changes, nan=_CHANGE)), _LEAST_CHANGE, 1 / _LEAST_CHANGE))

    def _log_sizes(self, z: FloatArray, which: IntArray, guess: FloatArray) -> FloatArray:
        sizes, left = np.clip(guess, -_WIDEST, _WIDEST), np.arange(len(which))
        for _ in range(_MOST_TRIES):
            excess = self._log_changes(z, which[left], sizes[left]) - np.log(_CHANGE)
            steps = np.clip(excess / self.powers[which[left]], -_MOST_LOG_STEP, _MOST_LOG_STEP)
            sizes[left] = np.clip(sizes[left] - steps, -_WIDEST, _WIDEST)
            left = left[(np.abs(steps) > _TOLERANCE) & (np.abs(sizes[left]) < _WIDEST)]
            if not len(left):
                break
        return sizes
