"""A sweep over subsets, by surrogate transitions (Liu 2001).

Many cheap moves under a normal surrogate are followed by one test against the true posterior. For the normal
family the surrogate is exact. The mathematics is in docs/methods/subsets.md.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, inline_kernel, inner_kernel, kernel, view_kernel
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.priors.transforms import FLAT, NORMAL, constrain, transform
from rjmcmc.models.subsets.prior import MixtureOfG
from rjmcmc.models.target import Target
from rjmcmc.models.target import log_likelihood as target_log_likelihood
from rjmcmc.numerics.gram import Gram, entry, quadratic_form
from rjmcmc.numerics.inverse_root import coloured, uncoloured
from rjmcmc.numerics.linear import add_scaled, clear, copy, dot
from rjmcmc.numerics.random import accepts
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.samplers.sampler import MODEL
from rjmcmc.samplers.subsets.add_delete_swap import Flips, add_delete_swap
from rjmcmc.samplers.subsets.groups import (
    GroupBuffers,
    carry_others,
    load_groups,
    restore_others,
    update_groups,
)
from rjmcmc.samplers.subsets.positions import (
    LOG_LIKELIHOOD,
    OTHERS,
    TAIL,
    Coefficients,
    dot_dense,
    read_coefficients,
    write_coefficients,
)
from rjmcmc.samplers.subsets.subset import RESIDUAL, ROUNDING, WEIGHT, Gaussian, Subset, Terms, draw_g, load

WIDENING = 1.5  # of the normal that is the surrogate for a heavy-tailed prior
_STEP_JITTER = 0.5  # the sd of the log of a random walk's step size
_CHEAP_REPEATS = 4  # of the other parameters' random walks, where they touch no row
_EAGERNESS = 0.9  # below 1, or else terms at even odds would all flip in every sweep
_EAGER_RATE = 0.7  # the share of sweeps that are so eager under an inexact surrogate
WALK_RATE = 0.25  # the share of sweeps with a random walk of the coefficients


class Likelihood(NamedTuple):
    address: int  # of the family's rows; 0 for the normal family, which needs only the sums below
    y: FloatArray
    offsets: FloatArray  # of the mean, then any trials
    columns: FloatArray
    has_sigma: bool
    curvature: Gram  # the surrogate is exp(slope'x - x' curvature x / 2), over sigma**2 if normal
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
    flips: Flips
    skip_correction: bool  # in early warm-up, take the surrogate as true
    rao_blackwell: bool  # whether terms are tallied by their conditional probabilities under the surrogate
    group_steps: FloatArray  # for each of `Priors.of_whole`, then the noise


class TrackedSubsets(NamedTuple):
    """The subsets whose visits are counted. Any other has the index after theirs."""

    term_keys: IntArray  # whose sums tell subsets apart
    keys: IntArray  # sorted
    ranks: IntArray


class SubsetsBuffers(NamedTuple):
    columns: IntArray  # of the present coefficients; its last element is their number
    values: FloatArray
    proposed: FloatArray  # for the subset's columns
    white: FloatArray
    turns: IntArray  # room for every term
    theta: FloatArray
    shared: FloatArray
    linear: FloatArray
    taken: FloatArray  # for each step size
    groups: GroupBuffers


@view_kernel
def _present(buffers: SubsetsBuffers) -> Coefficients:
    return Coefficients(buffers.columns[: buffers.columns[-1]], buffers.values[: buffers.columns[-1]])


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
def set_linear(likelihood: Likelihood, beta: Coefficients, linear: FloatArray) -> None:
    copy(likelihood.offsets, linear)
    for i in range(len(beta.columns)):
        add_scaled(beta.values[i], likelihood.columns[beta.columns[i]], linear[: len(likelihood.y)])


@kernel
def log_likelihood(
    likelihood: Likelihood, ints: IntArray, slopes: FloatArray, buffers: SubsetsBuffers
) -> float:
    return call(likelihood.address, buffers.shared, slopes, likelihood.y, ints, buffers.linear)


@inner_kernel
def _scatter(beta: Coefficients, dense: FloatArray) -> None:
    clear(dense)
    for i in range(len(beta.columns)):
        dense[beta.columns[i]] = beta.values[i]


@kernel
def _in_block(mixture: MixtureOfG, beta: Coefficients, block: int) -> tuple[float, float]:
    """Return how many of a block's columns are in, and their quadratic form in its precision."""
    size, squares = 0.0, 0.0
    for i in range(len(beta.columns)):
        if mixture.blocks[beta.columns[i]] == block:
            size += 1
            for j in range(i + 1):
                if mixture.blocks[beta.columns[j]] == block:
                    product = entry(mixture.precision, beta.columns[i], beta.columns[j])
                    squares += (1 + (j < i)) * beta.values[i] * beta.values[j] * product
    return size, squares


@inner_kernel
def _draw_included_g(
    rng: Generator, mixture: MixtureOfG, log_sigma: float, beta: Coefficients, subset: Subset
) -> None:
    """Begin a sweep, for which alone each g lasts."""
    scale = math.exp(-2 * log_sigma) if mixture.conjugate else 1.0
    subset.g_sweeps[-1] += 1
    for column in beta.columns:
        block = mixture.blocks[column]
        if mixture.nu and block >= 0 and subset.g_sweeps[block] != subset.g_sweeps[-1]:
            size, squares = _in_block(mixture, beta, block)
            draw_g(rng, mixture.nu, subset, block, size, scale * squares)


@kernel
def _log_prior_excess(priors: Priors, beta: Coefficients) -> float:
    """Return the log of the true prior over its normal surrogate."""
    total, intercept = 0.0, priors.centre - dot_dense(beta, priors.shifts)
    for i in range(len(beta.columns) if len(priors.coefficients) else 0):
        column = beta.columns[i]
        element, raw = priors.coefficients[column], beta.values[i] / priors.sds[column]
        if element["kind"] != NORMAL and element["kind"] != FLAT:
            a, b, c = element["arguments"][0], element["arguments"][1], element["arguments"][2]
            z = (raw - a) / b if column else (intercept + raw - a) / b
            total += transform(element, z, a, b, c)[1] + element["constant"]
            total += 0.5 * (z / WIDENING) ** 2 + math.log(WIDENING) + HALF_LOG_2PI
    return total


@inner_kernel
def _log_surrogate(likelihood: Likelihood, beta: Coefficients) -> float:
    fitted = quadratic_form(likelihood.curvature, beta.columns, beta.values)
    return dot_dense(beta, likelihood.slope) - 0.5 * fitted


@kernel
def _try_coefficients(
    rng: Generator,
    likelihood: Likelihood,
    priors: Priors,
    log_proposal: float,
    position: FloatArray,
    buffers: SubsetsBuffers,
    columns: IntArray,
) -> bool:
    """Delayed acceptance (Christen and Fox 2005): test a proposal by the posterior over the surrogate.

    A `log_proposal` of +inf skips the test. Overwrites the present coefficients, and the log-likelihood in
    `position`, if they are accepted, and returns whether they were.
    """
    old, new, fit = _present(buffers), Coefficients(columns, buffers.proposed[: len(columns)]), 0.0
    log_ratio = log_proposal + _log_prior_excess(priors, new) - _log_prior_excess(priors, old)
    if likelihood.address:
        if likelihood.whole.address:
            work = buffers.groups.work
            if len(priors.shear):
                log_ratio += carry_others(priors.of_whole, priors.shear, old, new, buffers.groups)
            _scatter(new, work.theta[: len(likelihood.slope)])
            fit = target_log_likelihood(likelihood.whole, work.theta, position[:0], work)
        else:
            set_linear(likelihood, new, buffers.linear)
            fit = log_likelihood(likelihood, columns, position[:0], buffers)
        log_ratio += fit - _log_surrogate(likelihood, new)
        log_ratio -= position[LOG_LIKELIHOOD] - _log_surrogate(likelihood, old)
    is_usable = fit > -math.inf and dot(new.values, new.values) < math.inf
    taken = is_usable and (log_proposal == math.inf or accepts(rng, log_ratio))
    if taken:
        for i in range(len(columns)):
            buffers.columns[i], buffers.values[i] = columns[i], new.values[i]
        buffers.columns[-1], position[LOG_LIKELIHOOD] = len(columns), fit
    elif len(priors.shear):
        restore_others(priors.of_whole, buffers.groups)
    return taken


@inner_kernel
def _walk(rng: Generator, step: float, subset: Subset, buffers: SubsetsBuffers) -> float:
    """Make a random-walk step (Metropolis et al. 1953), to leave tails that fresh draws rarely reach.

    Overwrites `buffers.proposed`; returns the log of the surrogate's density there over the present one.
    """
    white, mean, change = buffers.white[: buffers.columns[-1]], subset.precision.white, 0.0
    size = step * math.exp(_STEP_JITTER * rng.standard_normal()) / math.sqrt(len(white))
    uncoloured(subset.precision, _present(buffers).values, white)
    for j in range(len(white)):
        moved = white[j] + size * rng.standard_normal()
        change += 0.5 * ((white[j] - mean[j]) ** 2 - (moved - mean[j]) ** 2)
        white[j] = moved
    coloured(subset.precision, white, buffers.proposed)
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
    z, beta, count, squares = position[OTHERS:TAIL], _present(buffers), 0.0, 0.0
    if likelihood.address:
        set_linear(likelihood, beta, buffers.linear)
    else:
        count = float(len(likelihood.y))
        squares = max(
            likelihood.squares - 2 * _log_surrogate(likelihood, beta), ROUNDING * likelihood.squares
        )
        if mixture.conjugate:
            size, in_prior = _in_block(mixture, beta, 0)
            count += size
            squares += subset.inverse_g[0] * in_prior if size else 0.0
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
        fit = log_likelihood(likelihood, beta.columns, z[:0], buffers) if likelihood.address else 0.0
        proposed = log_prior + fit - count * log_sigma - 0.5 * squares * math.exp(-2 * log_sigma)
        if accepts(rng, proposed - current):
            current, position[LOG_LIKELIHOOD] = proposed, fit
            buffers.taken[j] += 1 / repeats
        else:
            z[j] = before


@inner_kernel
def _tally(
    terms: Terms, tracked: TrackedSubsets, columns: IntArray, is_counted: bool, tallies: FloatArray
) -> int:
    """Count a sweep. Return the index of its subset among those tracked, or their number if it is not one."""
    key, size = 0, 0
    for column in columns:
        term = terms.owners[column]
        if term >= 0:
            key, size = key + tracked.term_keys[term], size + 1
            tallies[term] += is_counted
    tallies[len(terms.spans) + size] += 1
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
    batches: IntArray,
    tallies: FloatArray,
) -> None:
    """Sweep from `position` once for each row of `path`, and add to the tallies of that row's batch."""
    end = TAIL + len(priors.of_whole) + len(buffers.groups.work.noise)
    tail, groups = position[TAIL:end], buffers.groups
    read_coefficients(position[end:], buffers.columns, buffers.values)
    load_groups(priors.of_whole, tail, groups)
    for t in range(len(path)):
        own = tallies[batches[t]]
        inclusion = own if moves.rao_blackwell else own[:0]
        _sweep_once(rng, terms, gaussian, likelihood, priors, moves, position, subset, buffers, inclusion)
        beta = _present(buffers)
        if len(tail):
            _scatter(beta, groups.work.theta[: len(likelihood.slope)])
            copy(groups.z[len(likelihood.slope) :], tail[: len(priors.of_whole)])
            position[LOG_LIKELIHOOD] = update_groups(
                rng,
                likelihood.whole,
                priors.of_whole,
                moves.group_steps,
                position[LOG_LIKELIHOOD],
                tail,
                groups,
            )
        position[MODEL] = _tally(terms, tracked, beta.columns, not moves.rao_blackwell, own)
        copy(position[:end], path[t])
        write_coefficients(beta, path[t, end:])
    copy(path[-1], position)


@inner_kernel
def _sweep_once(
    rng: Generator,
    terms: Terms,
    gaussian: Gaussian,
    likelihood: Likelihood,
    priors: Priors,
    moves: SubsetsMoves,
    position: FloatArray,
    subset: Subset,
    buffers: SubsetsBuffers,
    inclusion: FloatArray,
) -> None:
    log_sigma, eagerness = set_others(likelihood, priors, position[OTHERS:TAIL], buffers)[1], _EAGERNESS
    subset.facts[WEIGHT] = 1.0 if likelihood.address or gaussian.collapsed_df else math.exp(-2 * log_sigma)
    beta = _present(buffers)
    _draw_included_g(rng, gaussian.mixture, log_sigma, beta, subset)
    load(terms, gaussian, beta.columns, subset)
    if (likelihood.address or len(priors.coefficients)) and not moves.skip_correction:
        if rng.random() < WALK_RATE:
            change = _walk(rng, moves.steps[-1], subset, buffers)
            taken = _try_coefficients(rng, likelihood, priors, change, position, buffers, beta.columns)
            buffers.taken[-1] += taken / WALK_RATE
        if rng.random() >= _EAGER_RATE:  # fewer flips now and then, in case the surrogate is poor
            eagerness *= rng.random() ** 3
    add_delete_swap(rng, terms, gaussian, moves.flips, eagerness, subset, buffers.turns, inclusion)
    columns, spread = subset.columns[: subset.columns[-1]], 1.0
    if gaussian.collapsed_df:
        spread = math.sqrt(subset.facts[RESIDUAL] / (2 * rng.standard_gamma(0.5 * gaussian.collapsed_df)))
        position[OTHERS] = math.log(spread)
    for i in range(len(columns)):
        buffers.white[i] = subset.precision.white[i] + spread * rng.standard_normal()
    coloured(subset.precision, buffers.white[: len(columns)], buffers.proposed)
    log_proposal = math.inf if moves.skip_correction else 0.0
    _try_coefficients(rng, likelihood, priors, log_proposal, position, buffers, columns)
    if not gaussian.collapsed_df and len(priors.others):
        _update_others(rng, likelihood, priors, gaussian.mixture, moves.steps, position, buffers, subset)
