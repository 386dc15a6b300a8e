"""One model's log density, as the search and warm-up use it from Python."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.priors.transforms import FLAT, HALF_FLAT, angles, draw_prior_each
from rjmcmc.models.target import Target, TargetInfo, Workspace, log_densities


@dataclass(frozen=True)
class Density:
    target: Target
    traits: TargetInfo
    noise: FloatArray | float = 0.0  # at which it is evaluated, if it takes any

    @property
    def dimension(self) -> int:
        return len(self.target.elements)

    @cached_property
    def angles(self) -> BoolArray | None:
        """Which places of z are angles, if any are."""
        found = angles(self.target.elements)
        return found if found.any() else None

    @property
    def is_proper(self) -> bool:
        return not np.isin(self.target.elements["kind"], (FLAT, HALF_FLAT)).any()

    def without_prior(self) -> "Density":
        elements = self.target.elements.copy()
        elements["ignored"] = True
        return replace(self, target=self.target._replace(elements=elements))

    def work(self) -> Workspace:
        work = Workspace.empty(self.dimension, self.traits.scratch, self.traits.noise)
        work.noise[:] = self.noise
        return work

    def at_noise(self, noise: FloatArray) -> "Density":
        return replace(self, noise=noise)

    def at(self, points: FloatArray) -> FloatArray:
        return self._evaluate(points, 0)[0]

    def gradients(self, points: FloatArray) -> FloatArray:
        return np.nan_to_num(self._evaluate(points, self.dimension)[1], posinf=0, neginf=0)

    def draw_prior(self, rng: Generator, count: int) -> FloatArray:
        z = np.zeros((count, self.dimension))
        draw_prior_each(rng, self.target.elements, z)
        return z

    def _evaluate(self, points: FloatArray, slopes: int) -> tuple[FloatArray, FloatArray]:
        values, gradients = np.empty(len(points)), np.zeros((len(points), slopes))
        log_densities(self.target, np.ascontiguousarray(points), gradients, self.work(), values)
        return values, gradients
