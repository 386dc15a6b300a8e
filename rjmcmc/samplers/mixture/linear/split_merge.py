"""Splits and merges of clusters, with the components and their number summed out (Jain and Neal 2004).

Clusters that are much alike hold C close to their own covariance, which a split narrows. So some tries
also carry C along, by the linear map that takes the old pooled covariance to the new.
"""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.cholesky import factorise
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import draw_index
from rjmcmc.samplers.mixture.linear.conjugate import log_collapsed, pool_residuals
from rjmcmc.samplers.mixture.linear.launch import (
    BOTH,
    FIRST,
    SECOND,
    draw_sides,
    fit,
    log_chance_of_sides,
    summarise_halves,
)
from rjmcmc.samplers.mixture.linear.state import (
    Algebra,
    Allocation,
    Clusters,
    Data,
    Launch,
    State,
    add_lower,
    copy_cluster,
    copy_lower,
)

_CARRIED = 0.25  # share of the tries


@kernel
def _carry_typical(state: State, filled: int, after: int, kappa: float, algebra: Algebra) -> float:
    """Propose M C M', where M is the new pooled Cholesky factor over the old. Return the log Jacobian."""
    old, new, root, d = (
        algebra.squares[0],
        algebra.squares[1],
        algebra.squares[2],
        len(state.clusters.typical),
    )
    pool_residuals(state.clusters, filled, kappa, algebra.factor, old)
    pool_residuals(state.proposed, after, kappa, algebra.factor, new)
    copy_lower(state.clusters.typical, root)
    factorise(old, d)
    factorise(new, d)
    factorise(root, d)
    for b in range(d):  # each column of C's factor is divided by the old, then multiplied by the new
        for a in range(b, d):
            for c in range(b, a):
                root[a, b] -= old[a, c] * root[c, b]
            root[a, b] /= old[a, a]
        for a in range(d - 1, b - 1, -1):
            root[a, b] *= new[a, a]
            for c in range(b, a):
                root[a, b] += new[a, c] * root[c, b]
    log_determinant = 0.0
    for a in range(d):
        log_determinant += math.log(new[a, a] / old[a, a])
        for b in range(a + 1):
            entry = 0.0
            for c in range(b + 1):
                entry += root[a, c] * root[b, c]
            state.proposed.typical[a, b] = entry
    return (d + 1) * log_determinant


@kernel
def _log_gain(
    state: State, filled: int, after: int, kappa: float, nu: float, carries: bool, algebra: Algebra
) -> float:
    """Complete the proposal with its C, and return the gain in `log_collapsed` plus the log Jacobian."""
    log_jacobian = _carry_typical(state, filled, after, kappa, algebra) if carries else 0.0
    proposed = log_collapsed(state.proposed, after, kappa, nu, algebra)
    return proposed - log_collapsed(state.clusters, filled, kappa, nu, algebra) + log_jacobian


@kernel
def _log_merge_over_split(filled: int, first: float, second: float) -> float:
    """Return the log ratio of the chances of choosing the anchors, if a split makes `filled` clusters."""
    whole = first + second
    return math.log(whole * (whole - 1) / (filled * first * second))


@kernel
def _copy_clusters(source: Clusters, filled: int, to: Clusters) -> None:
    copy_lower(source.typical, to.typical)
    for j in range(filled):
        copy_cluster(source, j, to, j)


@kernel
def _take_rows(allocation: Allocation, j: int, count: int, launch: Launch, place: int) -> None:
    start = allocation.starts[j]
    for b in range(len(launch.columns)):
        copy(allocation.grouped[b, start : start + count], launch.columns[b, place:])


@kernel
def _draw_two(rng: Generator, count: int) -> tuple[int, int]:
    first, second = draw_index(rng, count), draw_index(rng, count - 1)
    return first, second + 1 if second >= first else second


@kernel
def split_or_merge(
    rng: Generator,
    data: Data,
    by_filled: FloatArray,
    state: State,
    filled: int,
    kappa: float,
    nu: float,
    allocation: Allocation,
    launch: Launch,
    algebra: Algebra,
) -> int:
    """Try one or the other, and return the number of clusters. `by_filled` is its term of the log prior.

    Overwrites `state.clusters` if it is taken, after which `allocation` is out of date.
    """
    now, new, halves = state.clusters, state.proposed, launch.halves
    is_split, carries = rng.random() < 0.5, rng.random() < _CARRIED
    after = filled + 1 if is_split else filled - 1
    if not 1 <= after < len(by_filled) or by_filled[after] == -math.inf:
        return filled
    threshold = -rng.standard_exponential()  # drawn first, so that a hopeless merge need not look at its rows
    log_ratio = by_filled[after] - by_filled[filled]
    _copy_clusters(now, filled, new)
    copy_lower(now.typical, halves.typical)

    if is_split:
        j = draw_index(rng, filled)
        n = int(now.counts[j])
        if n < 2:
            return filled
        anchors = _draw_two(rng, n)
        _take_rows(allocation, j, n, launch, 0)
        copy_cluster(now, j, halves, BOTH)
    else:
        i, j = _draw_two(rng, filled)
        first, second = int(now.counts[i]), int(now.counts[j])
        n, anchors = first + second, (draw_index(rng, first), first + draw_index(rng, second))
        new.counts[i] = n
        add_lower(1.0, now.products[j], new.products[i])
        copy_cluster(new, i, halves, BOTH)
        copy_cluster(new, after, new, j)
        log_ratio += _log_gain(state, filled, after, kappa, nu, carries, algebra)
        log_ratio -= _log_merge_over_split(filled, first, second)
        if not threshold < log_ratio:
            return filled
        copy_lower(new.typical, halves.typical)  # the reverse split would start from the merged state's C
        _take_rows(allocation, i, first, launch, 0)
        _take_rows(allocation, j, second, launch, first)

    fit(rng, data, launch, n, anchors, kappa, nu, carries, algebra)
    if is_split:
        draw_sides(rng, launch, n, anchors)
        log_ratio -= log_chance_of_sides(launch, n, anchors)
        summarise_halves(data, launch, n)
        copy_cluster(halves, FIRST, new, j)
        copy_cluster(halves, SECOND, new, filled)
        log_ratio += _log_gain(state, filled, after, kappa, nu, carries, algebra)
        log_ratio += _log_merge_over_split(after, halves.counts[FIRST], halves.counts[SECOND])
    else:
        for row in range(n):
            launch.sides[row] = 1.0 if row >= n - now.counts[j] else 0.0
        log_ratio += log_chance_of_sides(launch, n, anchors)
    if not threshold < log_ratio:
        return filled
    _copy_clusters(new, after, now)
    return after
