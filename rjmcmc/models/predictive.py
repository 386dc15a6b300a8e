"""Spaces whose likelihood is a family applied to outputs: the family's parameters at each row and draw."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.families.family import Family
from rjmcmc.models.response import other_ends_of
from rjmcmc.models.space import NO_PREDICTIVE, ModelSpace, NotApplicable, Predictive
from rjmcmc.records import Dataset, Draws

NO_POINTWISE = "The likelihood is one number for all the data, so there are no pointwise criteria."


class FamilyDraws(NamedTuple):
    """Some of the draws, all with one family; or with none, and the log-likelihood as the only output."""

    family: Family | None
    draws: IntArray
    outputs: list[FloatArray]  # on the link scales, each (draw, row) or (draw, 1)
    pointwise: bool = True

    def log_likelihood(self, data: Dataset, response: str) -> FloatArray:
        """Return a (draw, row) array, with one column if the likelihood is not pointwise."""
        if self.family is not None:
            return self.family.log_density(
                data.columns[response], self.outputs, other_ends_of(data, response)
            )
        return np.broadcast_to(self.outputs[0], (len(self.draws), len(data) if self.pointwise else 1))


class FamilySpace(ModelSpace):
    @abstractmethod
    def groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]: ...

    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        out = np.empty((len(data), draws.model.size))
        for group in self.groups(draws, data):
            if not group.pointwise:
                raise NotApplicable(NO_POINTWISE)
            values = group.log_likelihood(data, self.response).T
            out[:, group.draws if len(group.draws) < out.shape[1] else slice(None)] = values
        return out

    def deviance(self, draws: Draws) -> FloatArray:
        out = np.empty(draws.model.size)
        for group in self.groups(draws, self.data):
            out[group.draws] = -2 * group.log_likelihood(self.data, self.response).sum(axis=1)
        return out.reshape(draws.model.shape)

    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        if other_ends_of(data, self.response) is not None:
            raise NotApplicable(
                "No predictive loss: a censored row has no value to set against a prediction."
            )
        predictive = self.predictive(draws, data)
        return predictive.mean, predictive.variance

    def predictive(self, draws: Draws, data: Dataset) -> "_Predictive":
        parts = []
        for family, members, outputs, _ in self.groups(draws, data):
            if family is None:
                raise NotApplicable(NO_PREDICTIVE)
            parts.append((family, members, [_by_row(values) for values in family.natural(outputs)]))
        return _Predictive((len(data), draws.model.size), parts)


def _by_row(values: FloatArray) -> FloatArray:
    """Transpose (draw, row) values. Whatever follows works along the draws, so those are put side by side."""
    return np.ascontiguousarray(values.T) if values.strides[0] else values.T


@dataclass(frozen=True)
class _Predictive:
    shape: tuple[int, int]
    parts: list[tuple[Family, IntArray, list[FloatArray]]]

    @property
    def discrete(self) -> bool:
        return all(family.discrete for family, _, _ in self.parts)

    @property
    def mean(self) -> FloatArray:
        return self._moments[0]

    @property
    def variance(self) -> FloatArray:
        return self._moments[1]

    @cached_property
    def _moments(self) -> tuple[FloatArray, ...]:
        mean, variance = np.empty((2, *self.shape))
        with np.errstate(all="ignore"):
            for family, draws, parameters in self.parts:
                moments = family.moments(*parameters)
                if len(self.parts) == 1:
                    return tuple(np.broadcast_to(moment, self.shape) for moment in moments)
                mean[:, draws], variance[:, draws] = moments
        return mean, variance

    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        out = np.empty((len(rows), self.shape[1]))
        at = slice(None) if np.array_equal(rows, np.arange(self.shape[0])) else rows  # a slice copies nothing
        values = values[:1] if np.all(values == values[:1]) else values  # as for an ordinal level's chance
        with np.errstate(all="ignore"):
            for family, draws, parameters in self.parts:
                below = family.cdf(values[:, None], *(p[at] if len(p) > 1 else p for p in parameters))
                if below.shape == out.shape:
                    return below
                out[:, draws] = below
        return out


def mean_or_centre(predictive: Predictive) -> FloatArray:
    """Return the mean or, where tails are too heavy for one, a location that is the median."""
    mean = predictive.mean
    if not isinstance(predictive, _Predictive) or not np.isnan(mean).any():
        return mean
    mean = mean.copy()
    for family, draws, parameters in predictive.parts:
        own = mean[:, draws]
        is_median = np.isclose(family.cdf(parameters[0], *parameters), 0.5)
        mean[:, draws] = np.where(np.isnan(own) & is_median, parameters[0], own)
    return mean


def mean_or_location(predictive: Predictive) -> FloatArray:
    """Return the mean, or under heavy tails the location, which always exists."""
    mean = predictive.mean
    if not isinstance(predictive, _Predictive) or not any(own.heavy_tailed for own, _, _ in predictive.parts):
        return mean
    if len(predictive.parts) == 1:
        return predictive.parts[0][2][0]
    mean = mean.copy()
    for family, draws, parameters in predictive.parts:
        if family.heavy_tailed:
            mean[:, draws] = parameters[0]
    return mean


def shared_parameters(predictive: Predictive) -> list[FloatArray]:
    """Return the (1, draw) values of the parameters that all rows share, if all draws have one family."""
    if not isinstance(predictive, _Predictive) or len(predictive.parts) > 1:
        return []
    return [values for values in predictive.parts[0][2][1:] if len(values) == 1]
