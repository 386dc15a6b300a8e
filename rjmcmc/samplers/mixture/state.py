"""The data and the working state that the mixture moves share, on the prior's scale."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.mixture_density import MEAN, SD, WEIGHT, log_densities, normal_densities
from rjmcmc.numerics.compiler import kernel
from rjmcmc.numerics.linear import add_scaled, clear


class Data(NamedTuple):
    values: FloatArray  # distinct
    counts: FloatArray
    width: float  # of the interval that a value stands for


class State(NamedTuple):
    """Arrays with room for the largest mixture. The first k components are in use, ordered by mean."""

    components: FloatArray
    densities: FloatArray  # (component, value), without the weights
    proposed: FloatArray  # components
    fresh: FloatArray  # densities of the one or two components that a proposal brings
    total: FloatArray  # the mixture's density at each value
    logs: FloatArray
    sums: FloatArray  # per component: its observations' count, and their offsets' sum and sum of squares

    @classmethod
    def empty(cls, most: int, values: int) -> "State":
        shapes = [(most, 3), (most, values), (most, 3), (2, values), values, values, (most, 3)]
        return cls(*(np.zeros(shape) for shape in shapes))


@kernel
def log_likelihood(data: Data, state: State, components: FloatArray) -> float:
    """Return the log likelihood of the components whose density is in `state.total`."""
    log_densities(data.values, data.width, components, state.total, state.logs)
    total = 0.0
    for i in range(len(data.values)):
        total += data.counts[i] * state.logs[i]
    return total


@kernel
def refresh(data: Data, state: State, k: int) -> float:
    """Work out every component's densities, and return the log likelihood."""
    clear(state.total)
    for j in range(k):
        component = state.components[j]
        normal_densities(data.values, data.width, component[MEAN], component[SD], state.densities[j])
        add_scaled(component[WEIGHT], state.densities[j], state.total)
    return log_likelihood(data, state, state.components[:k])


@kernel
def log_normal(z: float) -> float:
    return -0.5 * (z * z + math.log(2 * math.pi))
