"""The data and the working state that the mixture moves share, on the prior's scale.

Metropolis moves aim at the posterior with the allocations and beta summed out. Its arguments are k and
the set of components, each a weight, a mean and a variance. For counts, the last two are one number.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.mixture.normal import ALPHA, BETA_RATE, BETA_SHAPE
from rjmcmc.models.mixture.normal_density import (
    MEAN,
    SD,
    UNDERFLOW,
    WEIGHT,
    log_add,
    log_component_density,
    normal_densities,
)
from rjmcmc.models.mixture.poisson import RATE_SHAPE
from rjmcmc.numerics.linear import add_scaled, clear, copy
from rjmcmc.numerics.random import accepts
from rjmcmc.numerics.vector import binary_parts, exp, log

NEW = -1  # the origin of a proposed component whose densities must be worked out
COUNT, SUM, SQUARES = 0, 1, 2
_FACTORS = 1000  # numbers under 2 whose product cannot overflow


class Data(NamedTuple):
    values: FloatArray  # distinct
    counts: FloatArray
    width: float  # of the interval that a value stands for
    is_poisson: bool = False
    log_factorials: FloatArray = np.zeros(0)  # of the values, if they are counts
    mean_count: float = 0.0  # which sets the scale of their prior
    is_binned: bool = False  # whether the values are the means of bins
    within_bins: float = 0.0  # the mean square of a row about its bin's mean
    spikes: IntArray = np.zeros(0, dtype=np.int64)  # the places of values that repeat far more than others


class MixtureState(NamedTuple):
    """Arrays with room for the largest mixture. The first k components are in use, in any order."""

    components: FloatArray
    densities: FloatArray  # (component, value), without the weights
    proposed: FloatArray  # components
    origins: IntArray  # of each proposed component: NEW, or a current one that is no earlier
    fresh: FloatArray  # densities of the NEW ones
    total: FloatArray  # the mixture's density at each value
    spare: FloatArray  # a number for each value
    cumulative: FloatArray  # weights for choosing a component
    sums: FloatArray  # per component: its observations' count, and their offsets' sum and sum of squares

    @classmethod
    def empty(cls, most: int, values: int) -> "MixtureState":
        return cls(
            components=np.zeros((most, 3)),
            densities=np.zeros((most, values)),
            proposed=np.zeros((most, 3)),
            origins=np.zeros(most, dtype=np.int64),
            fresh=np.zeros((most, values)),
            total=np.zeros(values),
            spare=np.zeros(values),
            cumulative=np.zeros(most),
            sums=np.zeros((most, 3)),
        )


def log_size_terms(data: Data, log_prior: FloatArray) -> FloatArray:
    """Return the terms of the log posterior that depend on k alone."""

    def of_components(k: int) -> float:
        """The first term is from the integral over beta."""
        if data.is_poisson:
            return math.lgamma(RATE_SHAPE + k)
        return math.lgamma(BETA_SHAPE + ALPHA * k) - k * (math.lgamma(ALPHA) + 0.5 * math.log(2 * math.pi))

    return log_prior + [
        math.lgamma(k + 1)  # the orders in which a set of components can be listed
        + math.lgamma(k)  # the uniform density of the weights
        + of_components(k)
        for k in range(1, len(log_prior) + 1)
    ]


@inner_kernel
def log_component_prior(data: Data, components: FloatArray, k: int) -> float:
    """Return the log prior density of the means and variances, less what `log_size_terms` holds."""
    if data.is_poisson:
        total = data.mean_count
        for j in range(k):
            total += components[j, MEAN]
        return -(RATE_SHAPE + k) * math.log(total)
    squares, rate, product, exponents = 0.0, BETA_RATE, 1.0, 0
    for j in range(k):
        precision = 1 / components[j, SD] ** 2
        mantissa, exponent = binary_parts(precision)  # as in `_log_product`, but there is no array to pass it
        product, exponents = product * mantissa, exponents + exponent
        squares, rate = squares + components[j, MEAN] ** 2, rate + precision
    log_precisions = math.log(product) + exponents * math.log(2)
    return (ALPHA + 1) * log_precisions - 0.5 * squares - (BETA_SHAPE + ALPHA * k) * math.log(rate)


@inner_kernel
def component_densities(data: Data, component: FloatArray, out: FloatArray) -> None:
    mean = component[MEAN]
    if data.is_poisson:
        log_mean = math.log(mean)
        for i in range(len(out)):
            out[i] = exp(data.values[i] * log_mean - mean - data.log_factorials[i])
    else:
        normal_densities(data.values, data.width, mean, component[SD], out)
    if data.is_binned:
        factor = math.exp(-0.5 * data.within_bins / component[SD] ** 2)
        for i in range(len(out)):
            out[i] *= factor


@inner_kernel
def log_term(data: Data, i: int, component: FloatArray) -> float:
    """Return the log of a component's weight times its density, however far out the i-th value lies."""
    if data.is_poisson:
        log_probability = (
            data.values[i] * math.log(component[MEAN]) - component[MEAN] - data.log_factorials[i]
        )
        return math.log(component[WEIGHT]) + log_probability
    return (
        log_component_density(data.values[i], data.width, component)
        - 0.5 * data.within_bins / component[SD] ** 2
    )


@inner_kernel
def _sum_with_underflows(data: Data, density: FloatArray, components: FloatArray, k: int) -> float:
    """Sum the logs of the mixture's `density`, recomputing those that underflowed."""
    total = 0.0
    for i in range(len(density)):
        if density[i] > UNDERFLOW:
            total += data.counts[i] * math.log(density[i])
            continue
        own = -math.inf
        for j in range(k):
            own = log_add(own, log_term(data, i, components[j]))
        total += data.counts[i] * own
    return total


@inner_kernel
def _log_product(values: FloatArray) -> float:
    """Sum the logs of at most _FACTORS values with one logarithm. Return NaN if any underflowed."""
    product, exponents, underflows = 1.0, 0, 0
    for i in range(len(values)):
        mantissa, exponent = binary_parts(values[i])
        product, exponents = product * mantissa, exponents + exponent
        underflows += not values[i] > UNDERFLOW
    return math.nan if underflows else math.log(product) + exponents * math.log(2)


@inner_kernel
def _sum_of_logs(data: Data, density: FloatArray) -> float:
    """Return the log-likelihood, or NaN if any density underflowed."""
    total, underflows = 0.0, 0
    if data.width > 0 or data.is_binned:  # so that values may repeat
        for i in range(len(density)):
            total += data.counts[i] * log(density[i])
            underflows += not density[i] > UNDERFLOW
    else:
        for first in range(0, len(density), _FACTORS):
            total += _log_product(density[first : first + _FACTORS])
    return math.nan if underflows else total


@inner_kernel
def _log_posterior(
    data: Data, state: MixtureState, by_size: FloatArray, components: FloatArray, k: int
) -> float:
    """Return the log posterior of k components. `state.total` must hold their mixture density."""
    log_likelihood = _sum_of_logs(data, state.total)
    if math.isnan(log_likelihood):
        log_likelihood = _sum_with_underflows(data, state.total, components, k)
    return log_likelihood + by_size[k - 1] + log_component_prior(data, components, k)


@inner_kernel
def refresh(data: Data, state: MixtureState, by_size: FloatArray, k: int) -> float:
    """Work out every component's densities, and return the log posterior."""
    clear(state.total)
    for j in range(k):
        component = state.components[j]
        component_densities(data, component, state.densities[j])
        add_scaled(component[WEIGHT], state.densities[j], state.total)
    return _log_posterior(data, state, by_size, state.components, k)


@kernel
def evaluate(
    data: Data, state: MixtureState, by_size: FloatArray, draws: FloatArray, out: FloatArray
) -> None:
    """Fill the two rows of `out` with the log-likelihoods and log priors of (draw, component) draws."""
    k = draws.shape[1]
    for s in range(len(draws)):
        for j in range(k):
            copy_component(draws[s], j, state.components, j)
        out[1, s] = by_size[k - 1] + log_component_prior(data, state.components, k)
        out[0, s] = refresh(data, state, by_size, k) - out[1, s]


@inner_kernel
def copy_component(source: FloatArray, i: int, to: FloatArray, j: int) -> None:
    to[j, WEIGHT], to[j, MEAN], to[j, SD] = source[i, WEIGHT], source[i, MEAN], source[i, SD]


@inner_kernel
def begin_proposal(state: MixtureState, k: int) -> None:
    """Propose the current components, for a move to alter."""
    for j in range(k):
        copy_component(state.components, j, state.proposed, j)
        state.origins[j] = j


@inner_kernel
def accept_or_reject(
    rng: Generator,
    data: Data,
    state: MixtureState,
    by_size: FloatArray,
    k: int,
    current: float,
    log_ratio: float,
) -> tuple[bool, float]:
    """Make the Metropolis-Hastings-Green test of the k proposed components (Green 1995).

    `log_ratio` is the log proposal ratio plus the log Jacobian. Overwrites `state`; returns whether they were
    accepted, and the log posterior that results.
    """
    new, origins = state.proposed, state.origins
    # Summed afresh, since subtracting the old components would cancel where they dominate.
    clear(state.total)
    for j in range(k):
        if origins[j] == NEW:
            component_densities(data, new[j], state.fresh[j])
            add_scaled(new[j, WEIGHT], state.fresh[j], state.total)
        else:
            add_scaled(new[j, WEIGHT], state.densities[origins[j]], state.total)
    proposed = _log_posterior(data, state, by_size, new, k)
    if not accepts(rng, proposed - current + log_ratio):
        return False, current
    for j in range(k):
        copy_component(new, j, state.components, j)
        if origins[j] == NEW:
            copy(state.fresh[j], state.densities[j])
        elif origins[j] != j:
            copy(state.densities[origins[j]], state.densities[j])
    return True, proposed
