"""Richardson and Green's (1997) split and merge, with the allocations summed out of the likelihood."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.mixture import ALPHA
from rjmcmc.models.mixture_density import MEAN, SD, WEIGHT, normal_densities
from rjmcmc.numerics.compiler import kernel
from rjmcmc.numerics.linear import add_scaled, clear, copy
from rjmcmc.numerics.random import accepts, draw_index
from rjmcmc.samplers.mixture.state import Data, State, log_likelihood, log_normal

_LOG_GAMMA_ALPHA = math.lgamma(ALPHA)


@kernel
def draw_beta_2_2(rng: Generator) -> float:
    # The median of three uniforms.
    a, b, c = rng.random(), rng.random(), rng.random()
    return max(min(a, b), min(max(a, b), c))


@kernel
def split(rng: Generator, whole: FloatArray, left: FloatArray, right: FloatArray) -> None:
    """Draw two components that together keep the weight, mean and variance of one."""
    u1, u2, u3 = draw_beta_2_2(rng), draw_beta_2_2(rng), rng.random()
    left[WEIGHT], right[WEIGHT] = whole[WEIGHT] * u1, whole[WEIGHT] * (1 - u1)
    left[MEAN] = whole[MEAN] - u2 * whole[SD] * math.sqrt((1 - u1) / u1)
    right[MEAN] = whole[MEAN] + u2 * whole[SD] * math.sqrt(u1 / (1 - u1))
    left[SD] = whole[SD] * math.sqrt(u3 * (1 - u2 * u2) / u1)
    right[SD] = whole[SD] * math.sqrt((1 - u3) * (1 - u2 * u2) / (1 - u1))


@kernel
def merge(left: FloatArray, right: FloatArray, whole: FloatArray) -> None:
    whole[WEIGHT] = left[WEIGHT] + right[WEIGHT]
    u1, gap = left[WEIGHT] / whole[WEIGHT], right[MEAN] - left[MEAN]
    whole[MEAN] = left[MEAN] + (1 - u1) * gap
    whole[SD] = math.sqrt(u1 * left[SD] ** 2 + (1 - u1) * right[SD] ** 2 + u1 * (1 - u1) * gap * gap)


@kernel
def log_component_prior(component: FloatArray, beta: float) -> float:
    """Return the log prior density of a component's mean and variance."""
    variance = component[SD] ** 2
    scaled = beta / variance
    return log_normal(component[MEAN]) + math.log(scaled**ALPHA / variance) - scaled - _LOG_GAMMA_ALPHA


@kernel
def log_split_ratio(whole: FloatArray, left: FloatArray, right: FloatArray, k: int, beta: float) -> float:
    """Return the terms of a split from k components, all but the likelihood and the prior on k."""
    u1, gap = left[WEIGHT] / whole[WEIGHT], right[MEAN] - left[MEAN]
    u2 = gap * math.sqrt(u1 * (1 - u1)) / whole[SD]
    log_prior = (
        log_component_prior(left, beta) + log_component_prior(right, beta) - log_component_prior(whole, beta)
    )
    orderings_and_weights = (k + 1) * k
    proposal = 6 * u1 * (1 - u1) * 6 * u2 * (1 - u2)
    # The paper's Jacobian with u3 cancelled; `within` is (1 - u2**2) times the whole's variance.
    within = u1 * left[SD] ** 2 + (1 - u1) * right[SD] ** 2
    jacobian = whole[WEIGHT] * whole[SD] * within / (u1 * (1 - u1) * math.sqrt(u1 * (1 - u1)))
    return log_prior + math.log(orderings_and_weights * jacobian / proposal)


@kernel
def proposed_log_likelihood(data: Data, state: State, k: int, first: int, removed: int, added: int) -> float:
    """Complete a proposal that replaces components from `first` on, and return its log likelihood."""
    # Summed afresh, since subtracting the old components would cancel where they dominate.
    clear(state.total)
    for j in range(k):
        if not first <= j < first + removed:
            copy(state.components[j], state.proposed[j if j < first else j + added - removed])
            add_scaled(state.components[j, WEIGHT], state.densities[j], state.total)
    for j in range(added):
        component = state.proposed[first + j]
        normal_densities(data.values, data.width, component[MEAN], component[SD], state.fresh[j])
        add_scaled(component[WEIGHT], state.fresh[j], state.total)
    return log_likelihood(data, state, state.proposed[: k + added - removed])


@kernel
def adopt(state: State, k: int, first: int, removed: int, added: int) -> None:
    for step in range(k - first - removed):
        j = k - 1 - step if added > removed else first + removed + step
        copy(state.densities[j], state.densities[j + added - removed])
    for j in range(added):
        copy(state.fresh[j], state.densities[first + j])
    for j in range(k + added - removed):
        copy(state.proposed[j], state.components[j])


@kernel
def try_split_or_merge(
    rng: Generator, data: Data, state: State, log_prior: FloatArray, k: int, beta: float, current: float
) -> tuple[int, float]:
    """Propose either with equal chance; return the size and the log likelihood that result."""
    now, new = state.components, state.proposed
    removed = 1 + draw_index(rng, 2)
    added = 3 - removed
    to = k + added - removed
    if not 1 <= to <= len(log_prior):
        return k, current
    j = draw_index(rng, min(k, to))
    if to > k:
        split(rng, now[j], new[j], new[j + 1])
        # Only neighbours are merged, so a split around another mean could not be undone.
        if (j > 0 and new[j, MEAN] < now[j - 1, MEAN]) or (j < k - 1 and new[j + 1, MEAN] > now[j + 1, MEAN]):
            return k, current
        log_ratio = log_split_ratio(now[j], new[j], new[j + 1], k, beta)
    else:
        merge(now[j], now[j + 1], new[j])
        log_ratio = -log_split_ratio(new[j], now[j], now[j + 1], to, beta)
    proposed = proposed_log_likelihood(data, state, k, j, removed, added)
    if accepts(rng, proposed - current + log_prior[to - 1] - log_prior[k - 1] + log_ratio):
        adopt(state, k, j, removed, added)
        return to, proposed
    return k, current
