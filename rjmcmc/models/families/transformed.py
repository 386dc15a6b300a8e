"""A family for a transformed response, with every density on the scale of the recorded one."""

from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.formulas import Response
from rjmcmc.models.families.continuous import ContaminatedLogNormal, LogNormal
from rjmcmc.models.families.family import Family, Wrapper

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_OF_THE_LOG = {"normal": LogNormal(), "contaminated-normal": ContaminatedLogNormal()}


def on_recorded_scale(family: Family, response: Response) -> Family:
    if not response.transformed:
        return family
    if family.discrete:
        raise ModelError(f"The {family.name} family takes counts as they are, not {response.text!r}.")
    if [step.kind for step in response.steps] == ["log"] and family.name in _OF_THE_LOG:
        return _OF_THE_LOG[family.name]
    return _Transformed(family, response)


class _Transformed(Wrapper):
    def __init__(self, base: Family, response: Response) -> None:
        super().__init__(base)
        self.response = response

    @property
    def is_normal(self) -> bool:
        return self.base.is_normal

    def supports(self, y: FloatArray) -> BoolArray:
        return self.base.supports(self.response.forward(y))

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        prepared, constant = self.base.prepare(self.response.forward(y))
        return prepared, constant + self.response.log_jacobian(y)

    def moments(self, *parameters: Any) -> tuple[FloatArray, FloatArray]:
        mean, variance = self.base.moments(*parameters)
        inverse = self.response.inverse
        if all(step.kind in ("add", "times") for step in self.response.steps):
            return inverse(mean), variance * np.exp(-2 * self.response.log_jacobian(np.zeros(1)))
        if self.name not in _OF_THE_LOG or self.response.growth == "unbounded-at-a-point":
            return mean * np.nan, variance * np.nan
        centre, sigma, *wide = parameters
        parts = [(wide[1], sigma), (1 - wide[1], np.hypot(sigma, wide[0]))] if wide else [(1.0, sigma)]
        middle, first, second = inverse(centre), 0.0, 0.0
        for share, scale in parts:  # Gauss-Hermite quadrature over each normal
            for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum(), strict=True):
                offset = inverse(centre + scale * node) - middle
                first, second = first + share * weight * offset, second + share * weight * offset**2
        return middle + first, np.maximum(second - first**2, 0.0)

    def cdf(self, y: FloatArray, *parameters: Any) -> FloatArray:
        ends = np.sort(self.response.inverse(np.array([-np.inf, np.inf])))
        below = self.base.cdf(self.response.forward(y), *parameters)
        return np.where(
            y <= ends[0], 0.0, np.where(y >= ends[1], 1.0, below if self.response.increasing else 1 - below)
        )

    def draw(self, rng: Generator, *parameters: Any) -> FloatArray:
        return self.response.inverse(self.base.draw(rng, *parameters))
