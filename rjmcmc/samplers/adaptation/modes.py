"""The modes of one density, gathered by maximising from starts."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.bfgs import BfgsState, maximise, quasi_newton, rprop
from rjmcmc.numerics.circular import wrapped_where
from rjmcmc.samplers.proposal.laplace import Mode, laplace_factor

_NEGLIGIBLE = 15.0  # log mass below the largest mode's; generous, since Laplace's masses are rough
_SAME_PLACE, _CLEARLY_HIGHER, _VALLEY = 0.5, 1, 0.5  # in widths; in log density; likewise
_BETWEEN = np.linspace(0.1, 0.9, 7)  # where a valley is looked for
_MARGIN_A_PARAMETER = 5  # in log density, for the width that a low mode may have
_SPIKE = 1e-13  # a width, over its z
_REACH = 3.0  # widths beyond the typical distance from a mode, which is the root of the dimension
_FOREST, _DISTINCT = 8, 0.05  # maxima, and the least difference between their log densities
_RIVAL = 1  # a fall in log density from the highest maximum, which shows that there are several


class Modes:
    """`found` holds those that matter, the largest first."""

    def __init__(self, density: Density, order: Callable[[FloatArray], IntArray] | None = None) -> None:
        """`order` relabels a point whose parameters are exchangeable."""
        self.density, self.order = density, order
        self.found: list[Mode] = []
        self.narrowest = np.inf  # of the widths along an axis at any maximum, however low
        self._heights: list[float] = []
        self._best_spike: tuple[float, FloatArray, FloatArray] | None = None

    @property
    def is_rugged(self) -> bool:
        """Whether there are rival maxima, however negligible."""
        return len(self.found) > 1 or bool(self._heights and np.ptp(self._heights) > _RIVAL)

    @property
    def is_forest(self) -> bool:
        """Whether there are so many rival maxima that others must lie unseen."""
        return bool(np.sum(np.diff(np.sort(self._heights)) > _DISTINCT) >= _FOREST)

    @property
    def log_mass(self) -> float:
        """The log evidence by Laplace's approximation at every mode."""
        log_masses = [mode.log_mass for mode in self.found]
        return float(np.logaddexp.reduce(log_masses) + self.density.dimension * np.log(2 * np.pi) / 2)

    def climb(self, starts: FloatArray) -> None:
        """Maximise from each start that has a density."""
        for start in starts[self.density.at(starts) > -np.inf]:
            self._climb(start)
        self._settle()

    def climb_unexplained(self, rng: Generator, points: FloatArray, most: int, patience: int) -> None:
        """Maximise from points that lie near no known mode, until `patience` in turn find nothing new.

        The highest such point takes turns with a random one, since the highest may all be in one mode's tail.
        """
        points = self.ordered(points)
        log_densities, fruitless = self.density.at(points), 0
        is_left = (log_densities > -np.inf) & ~self.explains(points, self.found)
        for turn in range(most):
            left = np.flatnonzero(is_left)
            if not len(left) or fruitless == patience:
                break
            chosen = rng.choice(left) if turn % 2 else left[np.argmax(log_densities[left])]
            is_left[chosen], new = False, self._climb(points[chosen])
            fruitless = 0 if new and new in self.found else fruitless + 1
            if new:
                is_left[left] &= ~self.explains(points[left], [new])
        self._settle()

    def explains(self, points: FloatArray, modes: list[Mode]) -> BoolArray:
        is_near, reach = np.zeros(len(points), dtype=bool), np.sqrt(self.density.dimension) + _REACH
        for mode in modes:
            is_near[~is_near] = mode.distances(points[~is_near]) < reach
        return is_near

    def ordered(self, points: FloatArray) -> FloatArray:
        points = wrapped_where(self.density.angles, points)
        return points if self.order is None else np.take_along_axis(points, self.order(points), axis=-1)

    def _climb(self, start: FloatArray) -> Mode | None:
        """Return the mode that a start leads to, if it is new."""
        # Rprop and BFGS often reach different modes from one start, so a cheap model uses each in turn.
        by_rprop = len(self._heights) % 2 == 0 or not self.density.traits.is_cheap
        log_density, z, widths = maximised(self.density, start.copy(), self.found, by_rprop)
        z = wrapped_where(self.density.angles, z)
        if self.order is not None:
            z, widths = z[self.order(z)], widths[self.order(z)]
        self._heights.append(log_density)
        if _is_spike(z, widths):
            if self._best_spike is None or log_density > self._best_spike[0]:
                self._best_spike = log_density, z, widths
            return None
        self.narrowest = min(self.narrowest, widths.min())
        return self._add(log_density, z, widths)

    def _settle(self) -> None:
        if not self.found and self._best_spike:  # the data may really be that precise
            self._add(*self._best_spike)

    def _add(self, log_density: float, z: FloatArray, widths: FloatArray) -> Mode | None:
        density, modes = self.density, self.found
        if modes:  # a low mode may still be a wide one
            margin = 2 * _NEGLIGIBLE + _MARGIN_A_PARAMETER * len(z)
            is_low = log_density < modes[0].log_density - margin
            if is_low and log_density + np.log(widths).sum() < modes[0].log_mass - margin:
                return None
        for mode in sorted(modes, key=lambda mode: mode.distance(z))[:2]:
            between = z + _BETWEEN[:, None] * wrapped_where(density.angles, mode.centre - z)
            # With no valley between them, two peaks are one, unless the new one is clearly the higher.
            if (
                mode.distance(z) < _SAME_PLACE
                or density.at(between).min() > min(log_density, mode.log_density) - _VALLEY
            ):
                if log_density <= mode.log_density + _CLEARLY_HIGHER:
                    return None
                modes.remove(mode)
                break
        new = Mode(z, log_density, laplace_factor(density, z, log_density, widths), density.angles)
        ranked = sorted([*modes, new], key=lambda mode: -mode.log_mass)
        self.found = [mode for mode in ranked if mode.log_mass > ranked[0].log_mass - _NEGLIGIBLE]
        return new


def maximised(
    density: Density, z: FloatArray, known: list[Mode], by_rprop: bool = False
) -> tuple[float, FloatArray, FloatArray]:
    """Move z to a maximum; return its log density, z, and the density's widths along the axes."""
    state, work = BfgsState.empty(len(z), density.traits.has_gradient), density.work()
    if by_rprop := by_rprop and density.traits.has_gradient:
        rprop(density.target, z, work, state)
    if by_rprop and known:  # most searches end at a known mode, whose shape speeds them
        factor = min(known, key=lambda mode: mode.distance(z)).factor
        state.inverse_hessian[:] = factor @ factor.T
        log_density = quasi_newton(density.target, z, work, state)
        if any(
            mode.distance(z) < _SAME_PLACE and log_density < mode.log_density + _CLEARLY_HIGHER
            for mode in known
        ):
            return log_density, z, state.widths
    return maximise(density.target, z, work, state), z, state.widths


def _is_spike(z: FloatArray, widths: FloatArray) -> bool:
    """Say whether only rounding stopped a search, as when a scale shrinks onto a few rows. It has no mass."""
    return bool(np.any(widths < _SPIKE * np.abs(z)))
