"""The steps of a sweep that keep the number of clusters."""

import math

from numpy.random import Generator

from rjmcmc.jit.decorators import kernel
from rjmcmc.models.mixture.linear import KAPPA_SHAPE, NU_EXCESS, NU_SPREAD, log_densities
from rjmcmc.models.mixture.space import exponentiate
from rjmcmc.numerics.cholesky import factorise
from rjmcmc.numerics.linear import clear, dot
from rjmcmc.numerics.random import accepts
from rjmcmc.samplers.mixture.linear.conjugate import (
    draw_whitener,
    factorise_posterior,
    log_collapsed,
    log_peak,
)
from rjmcmc.samplers.mixture.linear.state import Algebra, Allocation, Clusters, Data, State, clear_lower

_WIDEST_STEP = 2.0  # the sd of a step in log(nu - d); how much of it the data allow varies widely


@kernel
def allocate(rng: Generator, data: Data, state: State, k: int, allocation: Allocation) -> None:
    """Draw each row's component into `allocation.places`."""
    n, terms = data.columns.shape[1], allocation.terms
    for j in range(k):
        state.log_peaks[j] = log_peak(state.weights[j], state.whiteners[j], data.rounding)
    for first in range(0, n, terms.shape[1]):
        rows = min(terms.shape[1], n - first)
        peak, left, chosen = allocation.scratch[0, :rows], allocation.scratch[1, :rows], allocation.scratch[2]
        for j in range(k):
            log_densities(data.columns, first, state.whiteners[j], state.log_peaks[j], peak, terms[j, :rows])
        exponentiate(terms, k, peak, left)
        for i in range(rows):
            left[i] *= rng.random()
        clear(chosen)
        for j in range(k - 1):
            share = terms[j]
            for i in range(rows):
                left[i] -= share[i]
                chosen[i] += 1.0 if left[i] >= 0 else 0.0
        places = allocation.places[first:]
        for i in range(rows):
            places[i] = int(chosen[i])


@kernel
def summarise(data: Data, k: int, allocation: Allocation, clusters: Clusters) -> int:
    """Group the rows by component, find the filled ones' sufficient statistics, and return their number."""
    places, starts, grouped = allocation.places, allocation.starts, allocation.grouped
    for j in range(k):
        starts[j] = 0
    for i in range(len(places)):
        starts[places[i]] += 1
    end = 0
    for j in range(k):
        starts[j], end = end, end + starts[j]
    for i in range(len(places)):
        j = places[i]
        places[i] = starts[j]
        starts[j] += 1
    for b in range(len(grouped)):
        column, to = data.columns[b], grouped[b]
        for i in range(len(places)):
            to[places[i]] = column[i]

    filled, start = 0, 0
    for j in range(k):
        end = starts[j]
        if end > start:
            starts[filled], clusters.counts[filled] = start, end - start
            for a in range(len(grouped)):
                for b in range(a + 1):
                    product = dot(grouped[a, start:end], grouped[b, start:end])
                    clusters.products[filled, a, b] = product + (end - start) * data.rounding[a, b]
            filled += 1
        start = end
    return filled


@kernel
def update_nu(
    rng: Generator, clusters: Clusters, filled: int, kappa: float, nu: float, algebra: Algebra
) -> float:
    """Make a random-walk step in log(nu - d), with the components summed out, which would pin it down."""
    d = len(clusters.typical)
    now = math.log((nu - d) / (NU_EXCESS * d))
    new = now + _WIDEST_STEP * rng.random() * rng.standard_normal()
    proposed = d + NU_EXCESS * d * math.exp(new)
    log_prior_gain = 0.5 * (now * now - new * new) / NU_SPREAD**2
    log_gain = log_collapsed(clusters, filled, kappa, proposed, algebra)
    log_gain -= log_collapsed(clusters, filled, kappa, nu, algebra)
    return proposed if accepts(rng, log_gain + log_prior_gain) else nu


@kernel
def draw_filled(rng: Generator, state: State, filled: int, kappa: float, nu: float, algebra: Algebra) -> None:
    """Draw the filled components from their full conditionals, with their weights unnormalised."""
    clusters = state.clusters
    for j in range(filled):
        factorise_posterior(clusters.products[j], kappa, nu, clusters.typical, algebra.factor)
        draw_whitener(rng, algebra.factor, nu + clusters.counts[j], state.whiteners[j])
        state.weights[j] = rng.standard_gamma(1 + clusters.counts[j])


@kernel
def update_kappa(rng: Generator, data: Data, state: State, filled: int, kappa: float) -> float:
    """Draw from its full conditional, a truncated gamma, with the empty components summed out.

    Where a plain gamma draw passes the bound, a step of slice sampling (Neal 2003) takes its place.
    """
    _, d, m = state.whiteners.shape
    q, squares = m - d, 0.0
    for j in range(filled):
        for a in range(d):
            for b in range(q):
                squares += state.whiteners[j, a, b] ** 2
    shape, rate = KAPPA_SHAPE + 0.5 * filled * q * d, 0.5 * squares
    free = rng.standard_gamma(shape) / rate
    if free < data.largest_kappa:
        return free
    reach = min(data.largest_kappa, kappa + rng.standard_exponential() / rate)
    return reach * math.exp(-rng.standard_exponential() / shape)


@kernel
def draw_typical(rng: Generator, state: State, filled: int, nu: float, algebra: Algebra) -> None:
    """Draw C from its full conditional, with the empty components summed out."""
    _, d, m = state.whiteners.shape
    q, rate, root, typical = m - d, algebra.squares[0], algebra.squares[1, :d], state.clusters.typical
    clear_lower(rate)
    for a in range(d):
        rate[a, a] = d + 1
    for j in range(filled):
        for c in range(d):
            row = state.whiteners[j, c, q:]
            for a in range(c + 1):
                for b in range(a + 1):
                    rate[a, b] += nu * row[a] * row[b]
    factorise(rate, d)
    draw_whitener(rng, rate, d + 1 + filled * nu, root)
    clear_lower(typical)
    for c in range(d):
        for a in range(c + 1):
            for b in range(a + 1):
                typical[a, b] += root[c, a] * root[c, b]


@kernel
def complete(
    rng: Generator, state: State, filled: int, k: int, kappa: float, nu: float, algebra: Algebra
) -> None:
    """Draw the empty components from the prior, and normalise the weights."""
    factorise_posterior(algebra.nothing, kappa, nu, state.clusters.typical, algebra.factor)
    for j in range(filled, k):
        draw_whitener(rng, algebra.factor, nu, state.whiteners[j])
        state.weights[j] = rng.standard_exponential()
    total = 0.0
    for j in range(k):
        total += state.weights[j]
    for j in range(k):
        state.weights[j] /= total
