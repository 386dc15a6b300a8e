"""Gibbs sampling of a normal mixture, by data augmentation (Diebolt and Robert 1994)."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.mixture.normal import MEAN, SD, UNDERFLOW, WEIGHT, log_component_density
from rjmcmc.models.mixture.space import ALPHA, BETA_RATE, BETA_SHAPE
from rjmcmc.numerics.linear import clear, copy
from rjmcmc.numerics.random import draw_truncated_normal
from rjmcmc.samplers.mixture.state import Data, MixtureState

COUNT, SUM, SQUARES = 0, 1, 2


@inner_kernel
def rescale_in_logs(data: Data, state: MixtureState, k: int, i: int) -> None:
    """Recompute the cumulative densities at a value so far from every component that they underflowed."""
    peak = -math.inf
    for j in range(k):
        state.densities[j, i] = log_component_density(data.values[i], data.width, state.components[j])
        peak = max(peak, state.densities[j, i])
    state.total[i] = 0.0
    for j in range(k):
        state.total[i] += math.exp(state.densities[j, i] - peak)
        state.densities[j, i] = state.total[i]


@inner_kernel
def accumulate_shares(data: Data, state: MixtureState, k: int) -> None:
    """Turn `state.densities` into weighted running sums over the components."""
    total = state.total
    clear(total)
    for j in range(k):
        weight, share = state.components[j, WEIGHT], state.densities[j]
        for i in range(len(total)):
            total[i] += weight * share[i]
            share[i] = total[i]
    for i in range(len(total)):
        if not total[i] > UNDERFLOW:
            rescale_in_logs(data, state, k, i)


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
    """Draw each observation's component. Overwrites `state.sums`, and spoils `state.densities`."""
    accumulate_shares(data, state, k)
    for j in range(k):
        clear(state.sums[j])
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
def complete(rng: Generator, state: MixtureState, filled: int, k: int, beta: float) -> None:
    """Draw the empty components from the prior, then normalise and sort `state.components` in place."""
    components, moving, total = state.components, state.proposed[0], 0.0
    for j in range(filled, k):
        components[j, WEIGHT] = rng.standard_exponential()
        components[j, MEAN] = rng.standard_normal()
        components[j, SD] = math.sqrt(beta / rng.standard_gamma(ALPHA))
    for j in range(k):
        total += components[j, WEIGHT]
    for j in range(k):
        copy(components[j], moving)
        moving[WEIGHT] /= total
        place = j
        while place > 0 and components[place - 1, MEAN] > moving[MEAN]:
            copy(components[place - 1], components[place])
            place -= 1
        copy(moving, components[place])
