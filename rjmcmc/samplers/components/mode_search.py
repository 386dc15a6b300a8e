"""The posterior's modes at the leading counts, which steer mode jumps and fitted splits."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.models.components.space import Layout
from rjmcmc.models.density import Density
from rjmcmc.samplers.adaptation.mode_search import highest_modes
from rjmcmc.samplers.components.state import LaplaceByCount
from rjmcmc.samplers.proposal.laplace import Mode, laplace_mixture
from rjmcmc.samplers.proposal.t_mixture import TMixture, pack

_MOST_MODES = 3  # from one set of starts
_MOST_CHANGED = 8  # components of a mode that are each removed or doubled
_MOST_ROUNDS = 30
_NUDGE = 0.02  # the sd, in z, by which a doubled component leaves its twin
_BIRTHS, _SCREENED = 3, 500
_NARROW = 0.01  # a posterior sd of z, whose prior sd is near 1
_NEGLIGIBLE = 12.0  # log mass below the leading count's


class CountApproximation(NamedTuple):
    """The posterior given a number of components, sorted by the key column."""

    size: int
    proposal: TMixture
    mode: FloatArray
    axes: FloatArray  # (component, axis, column)

    def state(self) -> dict[str, Any]:
        return self._asdict() | {"proposal": self.proposal.state()}

    @classmethod
    def restored(cls, state: dict[str, Any], layout: Layout, counts: int) -> "CountApproximation":
        k, width = state["size"], len(layout.columns)
        require(0 <= k < counts and state["axes"].shape == (k, width, width))
        require(state["mode"].shape == (layout.length(k),))
        return cls(k, TMixture.restored(state["proposal"], layout.length(k)), state["mode"], state["axes"])


@dataclass
class ModeSearch:
    layout: Layout
    largest: Density
    log_prior: FloatArray  # on the count
    key: int
    modes: dict[int, list[Mode]] = field(default_factory=dict)

    def explore(self, rng: Generator, starts: list[tuple[int, FloatArray]]) -> None:
        """Maximise from (count, z) starts, then from the best mode with one component more or fewer."""
        for k in sorted({k for k, _ in starts}):
            self._maximise(k, [z for count, z in starts if count == k])
        allowed, done = np.flatnonzero(self.log_prior > -np.inf), list[Mode]()
        while (mode := self.modes[k := self.best][0]) not in done and len(done) < _MOST_ROUNDS:
            done.append(mode)
            for to in (*allowed[allowed < k][-1:].tolist(), *allowed[allowed > k][:1].tolist()):
                self._maximise(to, self._neighbours(rng, mode.centre, to))

    @property
    def best(self) -> int:
        return max(self.modes, key=self._log_mass)

    def proposals(self) -> dict[int, TMixture]:
        """Return Laplace's approximation at each count that may matter."""
        least = self._log_mass(self.best) - _NEGLIGIBLE
        return {k: laplace_mixture(self.modes[k]) for k in sorted(self.modes) if self._log_mass(k) > least}

    def approximations(self, proposals: dict[int, TMixture]) -> list[CountApproximation]:
        """Join to each count's proposal its largest mode, and each component's axes there."""
        width, found = len(self.layout.columns), []
        for k, proposal in proposals.items():
            mode, axes = self.modes[k][0], np.zeros((k, width, width))
            for j in range(k):  # a block of the precision is R'R, so the columns of R's inverse are axes
                block = mode.inverse[:, self.layout.length(j) : self.layout.length(j + 1)]
                axes[j] = np.linalg.inv(np.linalg.qr(block).R).T
            found.append(CountApproximation(k, proposal, mode.centre, axes))
        return found

    def laplace(self, proposals: dict[int, TMixture]) -> LaplaceByCount:
        return by_count(self.key, self.approximations(proposals), len(self.log_prior))

    @property
    def precise(self) -> bool:
        """Say whether the data fix some component so closely that a plain split would never be accepted."""
        axes = self.approximations({self.best: laplace_mixture(self.modes[self.best])})[0].axes
        return bool(np.any(np.abs(np.linalg.det(axes)) < _NARROW ** len(self.layout.columns)))

    def density(self, k: int) -> Density:
        target = self.largest.target
        return Density(
            target._replace(elements=target.elements[: self.layout.length(k)]), self.largest.traits
        )

    def _log_mass(self, k: int) -> float:
        log_mass = np.logaddexp.reduce([mode.log_mass for mode in self.modes[k]])
        orders = math.lgamma(k + 1)
        return log_mass + self.layout.length(k) * math.log(2 * math.pi) / 2 + orders + self.log_prior[k]

    def _maximise(self, k: int, starts: list[FloatArray]) -> None:
        density, known = self.density(k), self.modes.get(k, [])
        points = np.reshape(starts, (len(starts), density.dimension))
        points = points[density.at(points) > -np.inf]
        if found := highest_modes(density, points, _MOST_MODES, known, self._order):
            self.modes[k] = found

    def _order(self, z: FloatArray) -> IntArray:
        return self.layout.order(z, self.key)

    def _neighbours(self, rng: Generator, z: FloatArray, to: int) -> list[FloatArray]:
        """Return starts at another count: without some components, with some doubled, or with new ones."""
        shared, rows = z[: self.layout.shared.count], self.layout.rows(z)
        k, width = rows.shape
        changed = [(j + np.arange(abs(to - k))) % k for j in rng.permutation(k)[:_MOST_CHANGED]]
        if to < k:
            return [np.append(shared, np.delete(rows, some, axis=0)) for some in changed]
        doubled = [
            np.append(z, rows[some] + _NUDGE * rng.standard_normal((to - k, width))) for some in changed
        ]
        born = self.density(to).draw_prior(rng, _SCREENED)
        born[:, : len(z)] = z
        return [*doubled, *born[np.argsort(-self.density(to).at(born))[:_BIRTHS]]]


def by_count(key: int, approximations: list[CountApproximation], counts: int) -> LaplaceByCount:
    """Pack approximations for compiled code. The number of components is always under `counts`."""
    sizes = np.array([each.size for each in approximations], dtype=np.int64)
    largest, place = approximations[np.argmax(sizes)], np.full(counts, -1)
    place[sizes] = np.arange(len(sizes))
    modes, axes = np.zeros((len(sizes), len(largest.mode))), np.zeros((len(sizes), *largest.axes.shape))
    for j, each in enumerate(approximations):
        modes[j, : len(each.mode)], axes[j, : each.size] = each.mode, each.axes
    return LaplaceByCount(key, sizes, place, pack([each.proposal for each in approximations]), modes, axes)


def no_modes(counts: int) -> LaplaceByCount:
    empty = np.zeros(0, dtype=np.int64)
    return LaplaceByCount(
        0,
        empty,
        np.full(counts, -1),
        TMixture.standard(1).packed(),
        np.zeros((1, 1)),
        np.zeros((1, 1, 1, 1)),
    )
