"""Splits and merges that keep a component's moments, after Richardson and Green (1997).

Unlike theirs, they may part a narrow component from a wide one around it, whatever lies between the means.
Poisson components keep only the weight and the mean.
"""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.mixture.normal_density import MEAN, SD, WEIGHT
from rjmcmc.numerics.random import draw_category, draw_index
from rjmcmc.samplers.mixture.one_variable.state import (
    NEW,
    Data,
    MixtureState,
    accept_or_reject,
    begin_proposal,
    copy_component,
)


@inner_kernel
def split(rng: Generator, whole: FloatArray, left: FloatArray, right: FloatArray) -> None:
    """Draw two components that together keep the weight, mean and variance of one.

    Their weights are as u1 to 1 - u1, their variances as u3 to 1 - u3, and u2 sets their distance.
    """
    u1, u2, u3 = rng.random(), rng.random(), rng.random()
    gap = u2 * whole[SD] / math.sqrt(u1 * (1 - u1))
    variances = (1 - u2 * u2) * whole[SD] ** 2 / (u1 * u3 + (1 - u1) * (1 - u3))
    left[WEIGHT], right[WEIGHT] = whole[WEIGHT] * u1, whole[WEIGHT] * (1 - u1)
    left[MEAN], right[MEAN] = whole[MEAN] - (1 - u1) * gap, whole[MEAN] + u1 * gap
    left[SD], right[SD] = math.sqrt(u3 * variances), math.sqrt((1 - u3) * variances)


@inner_kernel
def merge(one: FloatArray, other: FloatArray, whole: FloatArray) -> None:
    """Undo `split`: overwrite `whole` with the component that has the moments of the pair."""
    whole[WEIGHT] = one[WEIGHT] + other[WEIGHT]
    u1, gap = one[WEIGHT] / whole[WEIGHT], other[MEAN] - one[MEAN]
    whole[MEAN] = one[MEAN] + (1 - u1) * gap
    whole[SD] = math.sqrt(u1 * one[SD] ** 2 + (1 - u1) * other[SD] ** 2 + u1 * (1 - u1) * gap * gap)


@inner_kernel
def split_poisson(rng: Generator, whole: FloatArray, left: FloatArray, right: FloatArray) -> None:
    """Draw two components that together keep the weight and mean of one.

    Their weights are as u to 1 - u, and their means' sd is a half-Cauchy multiple of the whole's sd. A
    negative mean makes the ratio NaN, and so is rejected.
    """
    u, multiple = rng.random(), math.tan(0.5 * math.pi * rng.random())
    gap = multiple * whole[SD] / math.sqrt(u * (1 - u))
    left[WEIGHT], right[WEIGHT] = whole[WEIGHT] * u, whole[WEIGHT] * (1 - u)
    left[MEAN], right[MEAN] = whole[MEAN] - (1 - u) * gap, whole[MEAN] + u * gap
    left[SD], right[SD] = math.sqrt(left[MEAN]), math.sqrt(right[MEAN])


@inner_kernel
def normal_jacobian(whole: FloatArray, one: FloatArray, other: FloatArray) -> float:
    """Return that of `split`, whose every u has density 1."""
    shares = one[WEIGHT] * other[WEIGHT] / whole[WEIGHT] ** 2  # u1 (1 - u1)
    first, second = one[SD] ** 2, other[SD] ** 2
    within = (one[WEIGHT] * first + other[WEIGHT] * second) / whole[WEIGHT]
    return whole[WEIGHT] * whole[SD] * (first + second) ** 2 / (within * math.sqrt(shares))


@inner_kernel
def poisson_jacobian(whole: FloatArray, one: FloatArray, other: FloatArray) -> float:
    """Return that of `split_poisson`, from its two uniform draws."""
    unit = whole[SD] * whole[WEIGHT] / math.sqrt(one[WEIGHT] * other[WEIGHT])  # the gap at a multiple of 1
    multiple = (other[MEAN] - one[MEAN]) / unit
    return whole[WEIGHT] * unit * 0.5 * math.pi * (1 + multiple**2)


@inner_kernel
def overlap(components: FloatArray, i: int, j: int) -> float:
    variances = components[i, SD] ** 2 + components[j, SD] ** 2
    return variances / (variances + (components[i, MEAN] - components[j, MEAN]) ** 2)


@inner_kernel
def weigh_partners(components: FloatArray, k: int, i: int, cumulative: FloatArray) -> float:
    """Accumulate the other components' overlaps with the i-th, and return their sum."""
    total = 0.0
    for j in range(k):
        total += overlap(components, i, j) if j != i else 0.0
        cumulative[j] = total
    return total


@inner_kernel
def log_split_ratio(
    data: Data, whole: FloatArray, parts: FloatArray, k: int, i: int, j: int, spare: FloatArray
) -> float:
    """Return the log proposal ratio plus the log Jacobian of a split. A merge uses its negative.

    The split gave the i-th and j-th of k `parts`. Overwrites `spare`.
    """
    either_first = 1 / weigh_partners(parts, k, i, spare) + 1 / weigh_partners(parts, k, j, spare)
    chance_of_merge, chance_of_split = overlap(parts, i, j) * either_first / k, whole[WEIGHT]
    if data.is_poisson:
        jacobian = poisson_jacobian(whole, parts[i], parts[j])
    else:
        jacobian = normal_jacobian(whole, parts[i], parts[j])
    return math.log(jacobian * chance_of_merge / chance_of_split)


@inner_kernel
def propose_split(rng: Generator, data: Data, state: MixtureState, k: int) -> float:
    """Split a component that is chosen by its weight (Richardson and Green 1997).

    Overwrites `state.proposed` and `state.origins`; returns the log proposal ratio plus the log Jacobian.
    """
    now, new, total = state.components, state.proposed, 0.0
    for j in range(k):
        total += now[j, WEIGHT]
        state.cumulative[j] = total
    j = draw_category(rng, state.cumulative[:k])
    if data.is_poisson:
        split_poisson(rng, now[j], new[j], new[k])
    else:
        split(rng, now[j], new[j], new[k])
    state.origins[j] = state.origins[k] = NEW
    return log_split_ratio(data, now[j], new, k + 1, j, k, state.cumulative)


@inner_kernel
def propose_merge(rng: Generator, data: Data, state: MixtureState, k: int) -> float:
    """Merge any component with one that is chosen by their overlap: the reverse of `propose_split`.

    Overwrites and returns the same. The last component fills the place left.
    """
    now, new, first = state.components, state.proposed, draw_index(rng, k)
    weigh_partners(now, k, first, state.cumulative)
    second = draw_category(rng, state.cumulative[:k])
    i, j = min(first, second), max(first, second)
    merge(now[i], now[j], new[i])
    if data.is_poisson:
        new[i, SD] = math.sqrt(new[i, MEAN])
    copy_component(now, k - 1, new, j)
    state.origins[i], state.origins[j] = NEW, k - 1
    return -log_split_ratio(data, new[i], now, k, i, j, state.cumulative)


@inner_kernel
def split_and_merge(
    rng: Generator, data: Data, state: MixtureState, by_size: FloatArray, k: int, current: float, tries: int
) -> tuple[int, float]:
    """Try splits and merges with lifting (Gagnon and Doucet 2021).

    The tries keep one direction until one fails, which spares k some of its random walk. The first direction
    is random, so that the tries as a whole are reversible. Overwrites `state`; returns k and the log
    posterior.
    """
    step = 2 * draw_index(rng, 2) - 1
    for _ in range(tries):
        taken = False
        if 1 <= k + step <= len(by_size):
            begin_proposal(state, k)
            log_ratio = propose_split(rng, data, state, k) if step > 0 else propose_merge(rng, data, state, k)
            if not math.isnan(log_ratio):
                taken, current = accept_or_reject(rng, data, state, by_size, k + step, current, log_ratio)
        k, step = (k + step, step) if taken else (k, -step)
    return k, current
