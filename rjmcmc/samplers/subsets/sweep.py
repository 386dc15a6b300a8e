"""A sweep over subsets, by surrogate transitions (Liu 2001).

Many cheap moves under a normal surrogate are followed by one test against the true posterior. For the normal
family the surrogate is exact. The mathematics is in docs/methods.md.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, inline_kernel, inner_kernel, kernel
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.priors.transforms import FLAT, NORMAL, constrain, transform
from rjmcmc.models.subsets.prior import MixtureOfG
from rjmcmc.models.target import Target
from rjmcmc.models.target import log_likelihood as target_log_likelihood
from rjmcmc.numerics.cholesky import factorise, solve_back
from rjmcmc.numerics.linear import add_scaled, clear, copy, dot
from rjmcmc.numerics.random import accepts
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.numerics.tableau import original
from rjmcmc.samplers.sampler import MODEL
from rjmcmc.samplers.subsets.add_delete_swap import (
    ROUNDING,
    Gaussian,
    Subset,
    Terms,
    add_delete_swap,
    load,
    residual_squares,
)
from rjmcmc.samplers.subsets.groups import (
    GroupBuffers,
    carry_others,
    load_groups,
    restore_others,
    update_groups,
)

# A position is the model, the log-likelihood, z for up to two other parameters, and the coefficients.
# With a whole likelihood, all the other parameters' z follow the coefficients instead, and then any noise.
LOG_LIKELIHOOD, OTHERS, BETA = 1, 2, 4
WIDENING = 1.5  # of the normal that is the surrogate for a heavy-tailed prior
_STEP_JITTER = 0.5  # the sd of the log of a random walk's step size
_CHEAP_REPEATS = 4  # of the other parameters' random walks, where they touch no row
_FULL_LENGTH_RATE = 0.7  # the share of sweeps that make all their tries under an inexact surrogate


class Likelihood(NamedTuple):
    address: int  # of the family's rows; 0 for the normal family, which needs only the sums below
    y: FloatArray
    offsets: FloatArray  # of the mean, then any trials
    columns: FloatArray
    has_sigma: bool
    curvature: FloatArray  # the surrogate is exp(slope'x - x' curvature x / 2), over sigma**2 if normal
    slope: FloatArray
    squares: float  # of the response, for the normal family
    whole: Target  # see models/subsets/whole.py; either this or the rows above are empty


class Priors(NamedTuple):
    coefficients: np.ndarray  # elements, if any is not normal; in the user's units
    shifts: FloatArray  # what each coefficient takes from the user's intercept
    sds: FloatArray
    centre: float
    others: np.ndarray
    factors: FloatArray
    of_whole: np.ndarray  # with a whole likelihood, the elements of all the other parameters
    shear: FloatArray  # by which their z follow the coefficients


class SubsetsMoves(NamedTuple):
    steps: FloatArray  # for each other parameter, then the coefficients
    tries: int
    skip_correction: bool  # in early warm-up, take the surrogate as true
    group_steps: FloatArray  # for each of `Priors.of_whole`, then the noise


class TrackedSubsets(NamedTuple):
    """The subsets whose visits are counted. Any other has the index after theirs."""

    term_keys: IntArray  # whose sums tell subsets apart
    keys: IntArray  # sorted
    ranks: IntArray


class SubsetsBuffers(NamedTuple):
    beta: FloatArray
    noise: FloatArray
    theta: FloatArray
    shared: FloatArray
    linear: FloatArray
    taken: FloatArray  # for each step size
    sizes: FloatArray  # of each block of the mixture: how many of its columns are included
    squares: FloatArray  # and their coefficients' quadratic form in its precision
    inverse_g: FloatArray
    lower: FloatArray  # the Cholesky factor of the included columns' precision, then their whitened mean
    groups: GroupBuffers


@inline_kernel
def set_others(
    likelihood: Likelihood, priors: Priors, z: FloatArray, buffers: SubsetsBuffers
) -> tuple[float, float]:
    """Ready the buffers for the other parameters' values; return their log prior and log(sigma)."""
    log_prior, log_sigma = constrain(priors.others, z, buffers.theta), 0.0
    for j in range(len(priors.others)):
        value = z[j] if priors.others[j]["kind"] == FLAT else priors.factors[j] * math.log(buffers.theta[j])
        if likelihood.has_sigma and j == 0:
            log_sigma = value
        else:
            buffers.shared[0] = value
    if likelihood.has_sigma and likelihood.address:
        for i in range(len(likelihood.y)):
            buffers.linear[len(likelihood.y) + i] = log_sigma
    return log_prior, log_sigma


@kernel
def set_linear(likelihood: Likelihood, beta: FloatArray, buffers: SubsetsBuffers) -> None:
    copy(likelihood.offsets, buffers.linear)
    for column in range(len(beta)):
        if beta[column] != 0:
            add_scaled(beta[column], likelihood.columns[column], buffers.linear[: len(likelihood.y)])


@kernel
def log_likelihood(
    likelihood: Likelihood, ints: IntArray, slopes: FloatArray, buffers: SubsetsBuffers
) -> float:
    return call(likelihood.address, buffers.shared, slopes, likelihood.y, ints, buffers.linear)


@inner_kernel
def _quadratic(matrix: FloatArray, beta: FloatArray) -> float:
    total = 0.0
    for column in range(len(beta)):
        if beta[column] != 0:
            total += beta[column] * dot(beta, matrix[column])
    return total


@inner_kernel
def _sum_by_block(mixture: MixtureOfG, beta: FloatArray, buffers: SubsetsBuffers) -> None:
    """Overwrite `buffers.sizes` and `buffers.squares`."""
    clear(buffers.sizes)
    clear(buffers.squares)
    for column in range(len(beta)):
        block = mixture.blocks[column]
        if block >= 0 and beta[column] != 0:
            buffers.sizes[block] += 1
            buffers.squares[block] += beta[column] * dot(beta, mixture.precision[column])


@inner_kernel
def _draw_g(
    rng: Generator, mixture: MixtureOfG, log_sigma: float, beta: FloatArray, buffers: SubsetsBuffers
) -> None:
    """Overwrite `buffers.inverse_g` from each block's full conditional. It lasts for one sweep only."""
    scale = math.exp(-2 * log_sigma) if mixture.conjugate else 1.0
    _sum_by_block(mixture, beta, buffers)
    for block in range(len(buffers.inverse_g)):
        chi_squared = 2 * rng.standard_gamma(0.5 * (mixture.nu + buffers.sizes[block]))
        buffers.inverse_g[block] = chi_squared / (mixture.nu + scale * buffers.squares[block])


@inner_kernel
def _weigh_prior(mixture: MixtureOfG, weight: float, inverse_g: FloatArray, subset: Subset) -> None:
    """Overwrite the weight and the normalising constant of the prior of each column in the mixture."""
    scale, last, constant = weight if mixture.conjugate else 1.0, -1, 0.0
    for column in range(len(mixture.blocks)):
        block = mixture.blocks[column]
        if block >= 0:
            if block != last:  # which spares most logarithms
                last, constant = block, 0.5 * math.log(scale * inverse_g[block])
            subset.precision.row_weights[column] = scale * inverse_g[block]
            subset.constants[column] = constant


@inner_kernel
def _log_prior_excess(priors: Priors, beta: FloatArray) -> float:
    """Return the log of the true prior over its normal surrogate."""
    total, intercept = 0.0, priors.centre + beta[0]
    for column in range(len(priors.coefficients) - 1, -1, -1):
        element, raw = priors.coefficients[column], beta[column] / priors.sds[column] if column else intercept
        intercept -= beta[column] * priors.shifts[column]
        if beta[column] != 0 and element["kind"] != NORMAL and element["kind"] != FLAT:
            a, b, c = element["arguments"][0], element["arguments"][1], element["arguments"][2]
            z = (raw - a) / b
            total += transform(element, z, a, b, c)[1] + element["constant"]
            total += 0.5 * (z / WIDENING) ** 2 + math.log(WIDENING) + HALF_LOG_2PI
    return total


@inner_kernel
def _try_coefficients(
    rng: Generator,
    likelihood: Likelihood,
    priors: Priors,
    log_proposal: float,
    position: FloatArray,
    buffers: SubsetsBuffers,
    subset: Subset,
) -> bool:
    """Delayed acceptance (Christen and Fox 2005): test `buffers.beta` by the posterior over the surrogate.

    A `log_proposal` of +inf skips the test. Overwrites the coefficients and log-likelihood in `position` if
    they are accepted, and returns whether they were.
    """
    old, new, fit = position[BETA:], buffers.beta, 0.0
    log_ratio = log_proposal + _log_prior_excess(priors, new) - _log_prior_excess(priors, old)
    if likelihood.address:
        if likelihood.whole.address:
            if len(priors.shear):
                log_ratio += carry_others(priors.of_whole, priors.shear, old, new, buffers.groups)
            copy(new, buffers.groups.work.theta)
            fit = target_log_likelihood(
                likelihood.whole, buffers.groups.work.theta, new[:0], buffers.groups.work
            )
        else:
            set_linear(likelihood, new, buffers)
            fit = log_likelihood(likelihood, subset.order, new[:0], buffers)
        log_ratio += fit - dot(new, likelihood.slope) + 0.5 * _quadratic(likelihood.curvature, new)
        log_ratio -= (
            position[LOG_LIKELIHOOD]
            - dot(old, likelihood.slope)
            + 0.5 * _quadratic(likelihood.curvature, old)
        )
    is_usable = fit > -math.inf and dot(new, new) < math.inf
    taken = is_usable and (log_proposal == math.inf or accepts(rng, log_ratio))
    if taken:
        copy(new, old)
        position[LOG_LIKELIHOOD] = fit
    elif len(priors.shear):
        restore_others(priors.of_whole, buffers.groups)
    return taken


@inner_kernel
def _factorise(gaussian: Gaussian, weight: float, subset: Subset, lower: FloatArray) -> int:
    """Factorise the included columns' precision, and return their number."""
    columns, k = subset.precision.columns, subset.precision.columns[-1]
    for i in range(k):
        own = columns[i]
        lower[k, i] = weight * gaussian.scaled_b[own] + gaussian.fixed_b[own]
        for j in range(i + 1):
            lower[i, j] = original(subset.precision, own, columns[j])
    factorise(lower, k)
    return k


@inline_kernel
def _scatter(subset: Subset, k: int, buffers: SubsetsBuffers) -> None:
    """Turn k whitened values in `buffers.noise` into all the coefficients."""
    solve_back(buffers.lower, k, buffers.noise)
    clear(buffers.beta)
    for i in range(k):
        buffers.beta[subset.precision.columns[i]] = buffers.noise[i]


@inner_kernel
def _walk(
    rng: Generator, step: float, beta: FloatArray, subset: Subset, k: int, buffers: SubsetsBuffers
) -> float:
    """Make a random-walk step (Metropolis et al. 1953), to leave tails that fresh draws rarely reach.

    Overwrites `buffers.beta`; returns the log of the surrogate's density there over that at `beta`.
    """
    lower, change, size = buffers.lower, 0.0, step * math.exp(_STEP_JITTER * rng.standard_normal())
    for j in range(k):
        white = 0.0
        for i in range(j, k):
            white += lower[i, j] * beta[subset.precision.columns[i]]
        buffers.noise[j] = white + size / math.sqrt(k) * rng.standard_normal()
        change += 0.5 * ((white - lower[k, j]) ** 2 - (buffers.noise[j] - lower[k, j]) ** 2)
    _scatter(subset, k, buffers)
    return change


@inner_kernel
def _update_others(
    rng: Generator,
    likelihood: Likelihood,
    priors: Priors,
    mixture: MixtureOfG,
    steps: FloatArray,
    position: FloatArray,
    buffers: SubsetsBuffers,
    subset: Subset,
) -> None:
    """Random-walk Metropolis within Gibbs (Tierney 1994) for sigma, nu or a shape. Overwrites `position`."""
    z, beta, count, squares = position[OTHERS:BETA], position[BETA:], 0.0, 0.0
    if likelihood.address:
        set_linear(likelihood, beta, buffers)
    else:
        count, fitted = float(len(likelihood.y)), _quadratic(likelihood.curvature, beta)
        squares = max(
            likelihood.squares - 2 * dot(beta, likelihood.slope) + fitted, ROUNDING * likelihood.squares
        )
        if mixture.conjugate:
            _sum_by_block(mixture, beta, buffers)
            count += buffers.sizes[0]
            squares += buffers.inverse_g[0] * buffers.squares[0]
    log_prior, log_sigma = set_others(likelihood, priors, z, buffers)
    current = (
        log_prior + position[LOG_LIKELIHOOD] - count * log_sigma - 0.5 * squares * math.exp(-2 * log_sigma)
    )
    repeats = 1 if likelihood.address else _CHEAP_REPEATS
    for turn in range(repeats * len(priors.others)):
        j = turn % len(priors.others)
        before = z[j]
        z[j] += steps[j] * rng.standard_normal()
        log_prior, log_sigma = set_others(likelihood, priors, z, buffers)
        fit = log_likelihood(likelihood, subset.order, z[:0], buffers) if likelihood.address else 0.0
        proposed = log_prior + fit - count * log_sigma - 0.5 * squares * math.exp(-2 * log_sigma)
        if accepts(rng, proposed - current):
            current, position[LOG_LIKELIHOOD] = proposed, fit
            buffers.taken[j] += 1 / repeats
        else:
            z[j] = before


@inline_kernel
def _rank(tracked: TrackedSubsets, subset: Subset) -> int:
    """Return the index of the subset among those tracked, or their number if it is not one."""
    key = 0
    for term in subset.order[: subset.order[-1]]:
        key += tracked.term_keys[term]
    place = 0
    for listed in tracked.keys:
        place += listed < key
    is_listed = place < len(tracked.keys) and tracked.keys[place] == key
    return tracked.ranks[place] if is_listed else len(tracked.keys)


@allocating_kernel
def sweep(
    rng: Generator,
    terms: Terms,
    gaussian: Gaussian,
    likelihood: Likelihood,
    priors: Priors,
    moves: SubsetsMoves,
    tracked: TrackedSubsets,
    position: FloatArray,
    subset: Subset,
    buffers: SubsetsBuffers,
    path: FloatArray,
) -> None:
    """Sweep once for each row of `path`. Overwrites `position`, and records it in each row."""
    own, tail = position[: BETA + len(buffers.beta)], position[BETA + len(buffers.beta) :]
    load_groups(priors.of_whole, tail, buffers.groups)
    for t in range(len(path)):
        _sweep_once(rng, terms, gaussian, likelihood, priors, moves, tracked, own, subset, buffers, t == 0)
        if len(tail):
            copy(own[BETA:], buffers.groups.work.theta)
            copy(buffers.groups.z[len(buffers.beta) :], tail[: len(priors.of_whole)])
            own[LOG_LIKELIHOOD] = update_groups(
                rng,
                likelihood.whole,
                priors.of_whole,
                moves.group_steps,
                own[LOG_LIKELIHOOD],
                tail,
                buffers.groups,
            )
        copy(position, path[t])


@inner_kernel
def _sweep_once(
    rng: Generator,
    terms: Terms,
    gaussian: Gaussian,
    likelihood: Likelihood,
    priors: Priors,
    moves: SubsetsMoves,
    tracked: TrackedSubsets,
    position: FloatArray,
    subset: Subset,
    buffers: SubsetsBuffers,
    is_first: bool,
) -> None:
    log_sigma, tries = set_others(likelihood, priors, position[OTHERS:BETA], buffers)[1], moves.tries
    weight = 1.0 if likelihood.address or gaussian.collapsed_df else math.exp(-2 * log_sigma)
    if gaussian.mixture.nu:
        _draw_g(rng, gaussian.mixture, log_sigma, position[BETA:], buffers)
    _weigh_prior(gaussian.mixture, weight, buffers.inverse_g, subset)
    load(terms, gaussian, weight, position[BETA:], subset)
    if is_first:  # a start has no index yet, and after that only an accepted subset changes it
        position[MODEL] = _rank(tracked, subset)
    if (likelihood.address or len(priors.coefficients)) and not moves.skip_correction:
        k = _factorise(gaussian, weight, subset, buffers.lower)
        change = _walk(rng, moves.steps[-1], position[BETA:], subset, k, buffers)
        buffers.taken[-1] += _try_coefficients(rng, likelihood, priors, change, position, buffers, subset)
        if rng.random() >= _FULL_LENGTH_RATE:  # fewer flips now and then, in case the surrogate is poor
            tries = int(tries * rng.random() ** 3)
    add_delete_swap(rng, terms, gaussian, weight, subset, tries)
    k = _factorise(gaussian, weight, subset, buffers.lower)
    spread = 1.0
    if gaussian.collapsed_df:
        spread = math.sqrt(
            residual_squares(gaussian, subset) / (2 * rng.standard_gamma(0.5 * gaussian.collapsed_df))
        )
        position[OTHERS] = math.log(spread)
    for i in range(k):
        buffers.noise[i] = buffers.lower[k, i] + spread * rng.standard_normal()
    _scatter(subset, k, buffers)
    log_proposal = math.inf if moves.skip_correction else 0.0
    if _try_coefficients(rng, likelihood, priors, log_proposal, position, buffers, subset):
        position[MODEL] = _rank(tracked, subset)
    if not gaussian.collapsed_df and len(priors.others):
        _update_others(rng, likelihood, priors, gaussian.mixture, moves.steps, position, buffers, subset)
