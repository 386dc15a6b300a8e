"""Gibbs sampling of a normal mixture, by data augmentation (Diebolt and Robert 1994)."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.mixture.normal import ALPHA, BETA_RATE, BETA_SHAPE
from rjmcmc.models.mixture.normal_density import MEAN, SD, WEIGHT
from rjmcmc.numerics.linear import clear
from rjmcmc.numerics.random import draw_truncated_normal
from rjmcmc.samplers.mixture.one_variable.state import COUNT, SQUARES, SUM, Data, MixtureState, copy_component


@inner_kernel
def tally(sums: FloatArray, j: int, offset: float) -> None:
    sums[j, COUNT] += 1
    sums[j, SUM] += offset
    sums[j, SQUARES] += offset * offset


@inner_kernel
def allocate_exact(rng: Generator, data: Data, state: MixtureState, k: int) -> None:
    """No value repeats, so all can be compared with one component's running sum at once."""
    thresholds, chosen = state.total, state.spare
    for i in range(len(thresholds)):
        thresholds[i] *= rng.random()
    clear(chosen)
    for below in range(k - 1):
        share = state.densities[below]
        for i in range(len(chosen)):
            chosen[i] += 1.0 if share[i] <= thresholds[i] else 0.0
    for i in range(len(chosen)):
        j = int(chosen[i])
        tally(state.sums, j, data.values[i] - state.components[j, MEAN])


@inner_kernel
def allocate_rounded(rng: Generator, data: Data, state: MixtureState, k: int) -> None:
    """Each observation also draws its exact value within its interval."""
    half = 0.5 * data.width
    for i in range(len(data.values)):
        for _ in range(int(data.counts[i])):
            threshold, j = rng.random() * state.total[i], 0
            for below in range(k - 1):
                j += state.densities[below, i] <= threshold
            offset, sd = data.values[i] - state.components[j, MEAN], state.components[j, SD]
            tally(state.sums, j, sd * draw_truncated_normal(rng, (offset - half) / sd, (offset + half) / sd))


@inner_kernel
def allocate(rng: Generator, data: Data, state: MixtureState, k: int) -> None:
    """Draw each observation's component, and add it to `state.sums`."""
    if data.width > 0:
        allocate_rounded(rng, data, state, k)
    else:
        allocate_exact(rng, data, state, k)


@inner_kernel
def draw_beta(rng: Generator, state: MixtureState, k: int) -> float:
    """Return a draw of beta from its full conditional, given the first k components."""
    rate = BETA_RATE
    for j in range(k):
        rate += 1 / state.components[j, SD] ** 2
    return rng.standard_gamma(BETA_SHAPE + ALPHA * k) / rate


@inner_kernel
def update_filled(rng: Generator, state: MixtureState, k: int, beta: float) -> tuple[int, float]:
    """Draw the filled components from their full conditionals (Richardson and Green 1997).

    Overwrites `state.components`, with those first. Returns their number and a new beta, drawn with the empty
    components summed out.
    """
    components, filled = state.components, 0
    for j in range(k):
        n, offsets, squares = state.sums[j, COUNT], state.sums[j, SUM], state.sums[j, SQUARES]
        if n == 0:
            continue
        mean, precision = components[j, MEAN], 1 / components[j, SD] ** 2
        variance = 1 / (n * precision + 1)
        shift = variance * (precision * offsets - mean) + math.sqrt(variance) * rng.standard_normal()
        squares = max(squares - shift * (2 * offsets - n * shift), 0.0)
        precision = rng.standard_gamma(ALPHA + 0.5 * n) / (beta + 0.5 * squares)
        components[filled, MEAN], components[filled, SD] = mean + shift, 1 / math.sqrt(precision)
        components[filled, WEIGHT] = rng.standard_gamma(1 + n)
        filled += 1
    return filled, draw_beta(rng, state, filled)


@inner_kernel
def update_weights(rng: Generator, state: MixtureState, k: int) -> tuple[int, float]:
    """Do as `update_filled` does, but keep the means and sds."""
    filled = 0
    for j in range(k):
        if state.sums[j, COUNT] > 0:
            copy_component(state.components, j, state.components, filled)
            state.components[filled, WEIGHT] = rng.standard_gamma(1 + state.sums[j, COUNT])
            filled += 1
    return filled, draw_beta(rng, state, filled)


@inner_kernel
def draw_empty(rng: Generator, state: MixtureState, filled: int, k: int, beta: float) -> None:
    """Draw components from the prior, with their weights unnormalised."""
    for j in range(filled, k):
        state.components[j, WEIGHT] = rng.standard_exponential()
        state.components[j, MEAN] = rng.standard_normal()
        state.components[j, SD] = math.sqrt(beta / rng.standard_gamma(ALPHA))
