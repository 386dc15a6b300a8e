"""The Gibbs steps of a sweep, for either family."""

import math

from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.mixture.normal_density import MEAN, UNDERFLOW, WEIGHT
from rjmcmc.numerics.linear import clear, copy
from rjmcmc.samplers.mixture.one_variable.normal_gibbs import (
    allocate,
    draw_beta,
    draw_empty,
    update_filled,
    update_weights,
)
from rjmcmc.samplers.mixture.one_variable.poisson_gibbs import (
    draw_empty_poissons,
    update_filled_poissons,
)
from rjmcmc.samplers.mixture.one_variable.state import COUNT, SQUARES, SUM, Data, MixtureState, log_term

_FEW_EXPECTED = 10  # successes, up to which a binomial is drawn by inversion


@inner_kernel
def rescale_in_logs(data: Data, state: MixtureState, k: int, i: int) -> None:
    """Recompute the cumulative densities at a value so far from every component that they underflowed."""
    peak = -math.inf
    for j in range(k):
        state.densities[j, i] = log_term(data, i, state.components[j])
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
def allocate_together(rng: Generator, data: Data, state: MixtureState, k: int) -> None:
    """Share out each value's rows by a multinomial draw: a binomial for each component, from the last."""
    for i in range(len(data.values)):
        left = int(data.counts[i])
        for j in range(k - 1, -1, -1):
            if left == 0:
                break
            chance = 1 - state.densities[j - 1, i] / state.densities[j, i] if j > 0 else 1.0
            taken = left if not chance < 1 else _draw_binomial(rng, left, max(chance, 0.0))
            offset = data.values[i] if data.is_poisson else data.values[i] - state.components[j, MEAN]
            state.sums[j, COUNT] += taken
            state.sums[j, SUM] += taken * offset
            state.sums[j, SQUARES] += taken * (offset * offset + data.within_bins)
            left -= taken


@kernel
def _draw_binomial(rng: Generator, trials: int, chance: float) -> int:
    """Most chances are nearly 0 or 1, and then one uniform draw settles it, with no logarithm."""
    rare = min(chance, 1 - chance)
    if trials * rare > _FEW_EXPECTED:
        return rng.binomial(trials, chance)
    left, count = rng.random(), 0
    if left > 1 - trials * rare:  # a bound on the chance of none
        probability = (1 - rare) ** trials
        while left > probability and count < trials:
            left -= probability
            probability *= (trials - count) / (count + 1) * rare / (1 - rare)
            count += 1
    return count if chance < 0.5 else trials - count


@inner_kernel
def allocate_and_update(
    rng: Generator, data: Data, state: MixtureState, k: int, is_pooled: bool
) -> tuple[int, float]:
    """Draw the observations' components, and then those that are filled. Returns their number, and beta.

    If rounded rows are pooled, they have no exact values, so only the weights can be drawn.
    Overwrites `state.components`, with those first, and spoils `state.densities`.
    """
    accumulate_shares(data, state, k)
    for j in range(k):
        clear(state.sums[j])
    if data.is_poisson or data.is_binned or is_pooled:
        allocate_together(rng, data, state, k)
    else:
        allocate(rng, data, state, k)
    if data.is_poisson:
        return update_filled_poissons(rng, data, state, k)
    if is_pooled:
        return update_weights(rng, state, k)
    return update_filled(rng, state, k, draw_beta(rng, state, k))


@inner_kernel
def complete(rng: Generator, data: Data, state: MixtureState, filled: int, k: int, beta: float) -> None:
    """Draw the empty components from the prior, then normalise and sort `state.components` in place."""
    if data.is_poisson:
        draw_empty_poissons(rng, state, filled, k, beta)
    else:
        draw_empty(rng, state, filled, k, beta)
    components, moving, total = state.components, state.proposed[0], 0.0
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
