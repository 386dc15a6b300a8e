"""Moves for heavily tied data, where components can be narrower than a rounded value's interval.

Given the exact values, such a component can move only by a fraction of its own sd, and one drawn from the
prior seldom lands on an observation. These moves sum the exact values out, and aim births at the data.
"""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.mixture.normal import ALPHA, BETA_RATE, BETA_SHAPE
from rjmcmc.models.mixture.normal_density import MEAN, SD, WEIGHT, normal_densities
from rjmcmc.numerics.random import draw_index
from rjmcmc.samplers.mixture.one_variable.normal_gibbs import draw_beta
from rjmcmc.samplers.mixture.one_variable.state import (
    NEW,
    Data,
    MixtureState,
    accept_or_reject,
    begin_proposal,
    copy_component,
)

_LIGHTNESS = 15  # a newborn's weight is Beta(1, _LIGHTNESS)
_BIRTHS_AND_DEATHS, _ON_SPIKES = 4, 2
_WIDEST_RESCALING = 4  # the sd of a log factor
_SHIFT = 0.3  # the sd of a step in a log sd, and in a mean in widths of the interval
_NUDGE = 1.5  # standard errors
_SPIKE_SD, _SPIKE_SPREAD = 0.25, 0.7  # of a newborn on a spike: in widths, and the sd of its log


@inner_kernel
def propose_rescale(rng: Generator, state: MixtureState, k: int) -> float:
    """Multiply every sd by one factor, since beta ties them together (a group move: Liu and Sabatti 2000).

    Overwrites `state.proposed` and `state.origins`; returns the log Jacobian, which is in the variances.
    """
    log_factor = (
        _WIDEST_RESCALING * rng.random() ** 2 * rng.standard_normal()
    )  # mostly small, sometimes large
    for j in range(k):
        state.proposed[j, SD] *= math.exp(log_factor)
        state.origins[j] = NEW
    return 2 * k * log_factor


@inner_kernel
def propose_shift(rng: Generator, data: Data, state: MixtureState, k: int) -> float:
    """Make a random-walk step (Metropolis et al. 1953) in one component's mean and log sd.

    Overwrites `state.proposed` and `state.origins`; returns the log Jacobian, which is in the variance.
    """
    j, log_factor = draw_index(rng, k), _SHIFT * rng.standard_normal()
    state.proposed[j, MEAN] += _SHIFT * data.width * rng.standard_normal()
    state.proposed[j, SD] *= math.exp(log_factor)
    state.origins[j] = NEW
    return 2 * log_factor


@inner_kernel
def propose_nudge(rng: Generator, state: MixtureState, j: int, rows: float) -> float:
    """Do as `propose_shift` does, by a step as long as the component's share of the rows allows."""
    own = state.proposed[j]
    step = _NUDGE / math.sqrt(1 + rows * own[WEIGHT])
    log_ratio = step * rng.standard_normal()  # of the new sd to the old
    own[MEAN] += step * own[SD] * math.exp(log_ratio / 2) * rng.standard_normal()  # the same sd both ways
    own[SD] *= math.exp(log_ratio)
    state.origins[j] = NEW
    return 2 * log_ratio


@inner_kernel
def log_birth_ratio(born: FloatArray, densities: FloatArray, others: FloatArray) -> float:
    """Return the log proposal ratio plus the log Jacobian of a birth (Green 1995).

    A death uses its negative. `densities` are the newborn's, at the distinct values.
    """
    k, rate, precision, mean_density = len(others), BETA_RATE, 1 / born[SD] ** 2, 0.0
    for j in range(k):
        rate += 1 / others[j, SD] ** 2
    for density in densities:
        mean_density += density / len(densities)
    shape, log_rest = BETA_SHAPE + ALPHA * k, math.log1p(-born[WEIGHT])
    log_variance_density = (
        (math.lgamma(shape + ALPHA) - math.lgamma(shape) - math.lgamma(ALPHA))
        + shape * math.log(rate)
        + (ALPHA + 1) * math.log(precision)
        - (shape + ALPHA) * math.log(rate + precision)
    )
    log_weight_density = math.log(_LIGHTNESS) + (_LIGHTNESS - 1) * log_rest
    log_jacobian, log_chance_of_death = (k - 1) * log_rest, -math.log(k + 1)
    log_proposal = log_weight_density + math.log(mean_density) + log_variance_density
    return log_jacobian + log_chance_of_death - log_proposal


@inner_kernel
def propose_birth(rng: Generator, data: Data, state: MixtureState, k: int) -> float:
    """Propose the birth (Green 1995) of a light component near any distinct value.

    Its sd is from its prior given the others. Overwrites `state.proposed`, `state.origins` and row k of
    `state.densities`; returns `log_birth_ratio`.
    """
    born, value = state.proposed[k], data.values[draw_index(rng, len(data.values))]
    born[WEIGHT] = -math.expm1(-rng.standard_exponential() / _LIGHTNESS)
    born[SD] = math.sqrt(draw_beta(rng, state, k) / rng.standard_gamma(ALPHA))
    born[MEAN] = value + data.width * (rng.random() - 0.5) + born[SD] * rng.standard_normal()
    for j in range(k):
        state.proposed[j, WEIGHT] *= 1 - born[WEIGHT]
    # Row k of the densities is not in use, so it can hold the newborn's.
    normal_densities(data.values, data.width, born[MEAN], born[SD], state.densities[k])
    state.origins[k] = k
    return log_birth_ratio(born, state.densities[k], state.components[:k])


@inner_kernel
def propose_without(state: MixtureState, k: int, j: int) -> None:
    """The last component fills the j-th's place. Overwrites `state.proposed` and `state.origins`."""
    copy_component(state.components, k - 1, state.proposed, j)
    state.origins[j], rest = k - 1, 0.0
    for i in range(k - 1):
        rest += state.proposed[i, WEIGHT]
    for i in range(k - 1):
        state.proposed[i, WEIGHT] /= rest


@inner_kernel
def propose_death(rng: Generator, state: MixtureState, k: int) -> float:
    """Propose the death of any component: the reverse of `propose_birth`. Returns minus its ratio."""
    j = draw_index(rng, k)
    propose_without(state, k, j)
    return -log_birth_ratio(state.components[j], state.densities[j], state.proposed[: k - 1])


@inner_kernel
def heaviest_on_spike(data: Data, place: int, rows: float) -> float:
    return min(1.0, 2 * data.counts[place] / rows)


@inner_kernel
def log_spike_birth_ratio(data: Data, born: FloatArray, k: int, rows: float) -> float:
    """Do as `log_birth_ratio` does, for a birth on a spike among k other components."""
    typical, of_weight_and_mean = _SPIKE_SD * data.width, 0.0
    for s in range(len(data.spikes)):
        place = data.spikes[s]
        heaviest, z = heaviest_on_spike(data, place, rows), (born[MEAN] - data.values[place]) / typical
        if born[WEIGHT] < heaviest:
            of_weight_and_mean += math.exp(-0.5 * z * z) / heaviest
    log_spike_proposal = (
        math.log(of_weight_and_mean / (len(data.spikes) * 2 * math.pi * typical * _SPIKE_SPREAD))
        - 0.5 * (math.log(born[SD] / typical) / _SPIKE_SPREAD) ** 2
        - math.log(2 * born[SD] ** 2)  # from the log sd to the variance
    )
    return math.log1p(-born[WEIGHT]) * (k - 1) - math.log(1 + k) - log_spike_proposal


@inner_kernel
def propose_spike_birth(rng: Generator, data: Data, state: MixtureState, k: int, rows: float) -> float:
    """Propose a component that fits inside a spike's interval, as one drawn from the prior would never do.

    Overwrites `state.proposed` and `state.origins`; returns `log_spike_birth_ratio`.
    """
    born, place = state.proposed[k], data.spikes[draw_index(rng, len(data.spikes))]
    born[WEIGHT] = heaviest_on_spike(data, place, rows) * rng.random()
    born[MEAN] = data.values[place] + _SPIKE_SD * data.width * rng.standard_normal()
    born[SD] = _SPIKE_SD * data.width * math.exp(_SPIKE_SPREAD * rng.standard_normal())
    for j in range(k):
        state.proposed[j, WEIGHT] *= 1 - born[WEIGHT]
    state.origins[k] = NEW
    return log_spike_birth_ratio(data, born, k, rows)


@inner_kernel
def propose_spike_death(rng: Generator, data: Data, state: MixtureState, k: int, rows: float) -> float:
    """Propose the reverse of `propose_spike_birth`, and return minus its ratio."""
    j = draw_index(rng, k)
    propose_without(state, k, j)
    return -log_spike_birth_ratio(data, state.components[j], k - 1, rows)


@inner_kernel
def move_for_ties(
    rng: Generator, data: Data, state: MixtureState, by_size: FloatArray, k: int, current: float, nudges: int
) -> int:
    """Try some nudges of each component, one rescaling, k shifts, and some births and deaths.

    Overwrites `state`; returns the new k.
    """
    rows = 0.0
    for count in data.counts:
        rows += count
    for _ in range(nudges * k):
        begin_proposal(state, k)
        log_ratio = propose_nudge(rng, state, draw_index(rng, k), rows)
        current = accept_or_reject(rng, data, state, by_size, k, current, log_ratio)[1]
    for attempt in range(1 + k):
        begin_proposal(state, k)
        log_ratio = propose_shift(rng, data, state, k) if attempt else propose_rescale(rng, state, k)
        current = accept_or_reject(rng, data, state, by_size, k, current, log_ratio)[1]
    for attempt in range(_BIRTHS_AND_DEATHS + (_ON_SPIKES if len(data.spikes) else 0)):
        to = k + 2 * draw_index(rng, 2) - 1
        if 1 <= to <= len(by_size):
            begin_proposal(state, k)
            if attempt < _BIRTHS_AND_DEATHS:
                log_ratio = propose_birth(rng, data, state, k) if to > k else propose_death(rng, state, k)
            elif to > k:
                log_ratio = propose_spike_birth(rng, data, state, k, rows)
            else:
                log_ratio = propose_spike_death(rng, data, state, k, rows)
            taken, current = accept_or_reject(rng, data, state, by_size, to, current, log_ratio)
            k = to if taken else k
    return k
