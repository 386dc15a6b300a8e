"""The posterior's modes at the leading counts, found by climbing.

With precise data a part cannot be added or removed unless its neighbours make way at the same time, and
births and deaths alone would stay at a wrong count. Leaps between these modes cross that barrier.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.components.space import Layout
from rjmcmc.models.density import Density
from rjmcmc.samplers.adaptation.mode_search import Mode, highest_modes, reference_at
from rjmcmc.samplers.components.state import Landmarks
from rjmcmc.samplers.proposal.t_mixture import TMixture, pack

_MOST_MODES = 3  # from one set of starts
_MOST_CHANGED = 8  # components of a mode that are each removed or doubled
_BIRTHS, _SCREENED = 3, 500
_NARROW = 0.01  # a posterior sd of z, whose prior sd is near 1
_NEGLIGIBLE = 12.0  # log mass below the leading count's


@dataclass
class Survey:
    layout: Layout
    largest: Density
    log_prior: FloatArray  # on the count
    key: int
    modes: dict[int, list[Mode]] = field(default_factory=dict)

    def explore(self, rng: Generator, starts: list[tuple[int, FloatArray]]) -> None:
        """Climb from (count, z) starts, then from the best mode with a part more or fewer, and so on."""
        for k in sorted({k for k, _ in starts}):
            self._climb(k, [z for count, z in starts if count == k])
        allowed, done = np.flatnonzero(self.log_prior > -np.inf), list[Mode]()
        while (mode := self.modes[k := self.best][0]) not in done and len(done) < 30:
            done.append(mode)
            for to in (*allowed[allowed < k][-1:].tolist(), *allowed[allowed > k][:1].tolist()):
                self._climb(to, self._neighbours(rng, mode.centre, to))

    @property
    def best(self) -> int:
        return max(self.modes, key=self._log_mass)

    def references(self) -> dict[int, TMixture]:
        """Return Laplace's approximation at each count that may matter."""
        least = self._log_mass(self.best) - _NEGLIGIBLE
        return {k: reference_at(self.modes[k]) for k in sorted(self.modes) if self._log_mass(k) > least}

    def landmarks(self, references: dict[int, TMixture]) -> Landmarks:
        most, width = max(references), len(self.layout.columns)
        place = np.full(len(self.log_prior), -1)
        place[list(references)] = np.arange(len(references))
        modes = np.zeros((len(references), self.layout.length(most)))
        axes = np.zeros((len(references), most, width, width))
        for k in references:
            mode = self.modes[k][0]
            modes[place[k], : len(mode.centre)] = mode.centre
            for j in range(k):  # a block of the precision is R'R, so the columns of R's inverse are axes
                block = mode.inverse[:, self.layout.length(j) : self.layout.length(j + 1)]
                axes[place[k], j] = np.linalg.inv(np.linalg.qr(block).R).T
        return Landmarks(
            self.key,
            np.array(list(references), dtype=np.int64),
            place,
            pack(list(references.values())),
            modes,
            axes,
        )

    @property
    def precise(self) -> bool:
        """Say whether the data fix some part so closely that a plain split of it would never be accepted."""
        axes = self.landmarks({self.best: reference_at(self.modes[self.best])}).axes[0]
        return bool(np.any(np.abs(np.linalg.det(axes)) < _NARROW ** len(self.layout.columns)))

    def density(self, k: int) -> Density:
        target = self.largest.target
        return Density(
            target._replace(elements=target.elements[: self.layout.length(k)]), self.largest.traits
        )

    def _log_mass(self, k: int) -> float:
        laplace = np.logaddexp.reduce([mode.log_mass for mode in self.modes[k]])
        orders = math.lgamma(k + 1)
        return laplace + self.layout.length(k) * math.log(2 * math.pi) / 2 + orders + self.log_prior[k]

    def _climb(self, k: int, starts: list[FloatArray]) -> None:
        density, known = self.density(k), self.modes.get(k, [])
        points = np.reshape(starts, (len(starts), density.dimension))
        points = points[density.at(points) > -np.inf]
        if found := highest_modes(density, points, _MOST_MODES, known, self._order):
            self.modes[k] = found

    def _order(self, z: FloatArray) -> IntArray:
        return self.layout.order(z, self.key)

    def _neighbours(self, rng: Generator, z: FloatArray, to: int) -> list[FloatArray]:
        """Return starts at another count: without some parts, with some doubled, or with new ones."""
        shared, rows = z[: self.layout.shared.count], self.layout.rows(z)
        k, width = rows.shape
        changed = [(j + np.arange(abs(to - k))) % k for j in rng.permutation(k)[:_MOST_CHANGED]]
        if to < k:
            return [np.append(shared, np.delete(rows, some, axis=0)) for some in changed]
        doubled = [np.append(z, rows[some] + 0.02 * rng.standard_normal((to - k, width))) for some in changed]
        born = self.density(to).draw_prior(rng, _SCREENED)
        born[:, : len(z)] = z
        return [*doubled, *born[np.argsort(-self.density(to).at(born))[:_BIRTHS]]]


def no_landmarks(counts: int) -> Landmarks:
    empty = np.zeros(0, dtype=np.int64)
    return Landmarks(
        0,
        empty,
        np.full(counts, -1),
        TMixture.standard(1).packed(),
        np.zeros((1, 1)),
        np.zeros((1, 1, 1, 1)),
    )
