"""Gibbs sampling of a Poisson mixture."""

import math

from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.mixture.normal_density import MEAN, SD, WEIGHT
from rjmcmc.models.mixture.poisson import RATE_SHAPE
from rjmcmc.samplers.mixture.one_variable.state import COUNT, SUM, Data, MixtureState


@inner_kernel
def draw_beta(rng: Generator, data: Data, state: MixtureState, k: int) -> float:
    """Return a draw of beta from its full conditional, given the first k components."""
    rate = data.mean_count
    for j in range(k):
        rate += state.components[j, MEAN]
    return rng.standard_gamma(RATE_SHAPE + k) / rate


@inner_kernel
def draw_component(rng: Generator, state: MixtureState, j: int, n: float, total: float, beta: float) -> None:
    """Draw the j-th component, with its weight unnormalised, given n rows whose counts have a total."""
    mean = rng.standard_gamma(1 + total) / (beta + n)
    state.components[j, MEAN], state.components[j, SD] = mean, math.sqrt(mean)
    state.components[j, WEIGHT] = rng.standard_gamma(1 + n)


@inner_kernel
def update_filled_poissons(rng: Generator, data: Data, state: MixtureState, k: int) -> tuple[int, float]:
    """Draw the filled components, and put them first in `state.components`.

    Returns their number and a new beta, drawn with the empty components summed out.
    """
    beta, filled = draw_beta(rng, data, state, k), 0
    for j in range(k):
        if state.sums[j, COUNT] > 0:
            draw_component(rng, state, filled, state.sums[j, COUNT], state.sums[j, SUM], beta)
            filled += 1
    return filled, draw_beta(rng, data, state, filled)


@inner_kernel
def draw_empty_poissons(rng: Generator, state: MixtureState, filled: int, k: int, beta: float) -> None:
    for j in range(filled, k):
        draw_component(rng, state, j, 0.0, 0.0, beta)
