"""How a split shares out a cluster's rows: by two components fitted to them (after Jain and Neal 2004).

Two rows, the anchors, each stay on their own side. The fit never sees how the rows are now split, if they
are, so a merge can repeat it to find the chance of its own reversal.
"""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.mixture.linear import log_densities
from rjmcmc.numerics.linear import add_scaled, clear, dot
from rjmcmc.numerics.random import draw_index
from rjmcmc.numerics.special import logistic
from rjmcmc.samplers.mixture.linear.conjugate import (
    central_whitener,
    factorise_posterior,
    log_peak,
    pool_residuals,
)
from rjmcmc.samplers.mixture.linear.state import Algebra, Data, Launch

FIRST, SECOND, BOTH = 0, 1, 2  # of `launch.halves`
_MOST_CENTRINGS, _MOST_SCANS = 4, 20
_DEEPEST_CUT = 0.3  # of the way from the centre to an anchor


@kernel
def _by_nearest_centre(
    launch: Launch, n: int, metric: FloatArray, anchors: tuple[int, int], rounds: int
) -> None:
    """Set `launch.sides` by some rounds of two-means, from the anchors."""
    m, columns, sides, score = len(metric), launch.columns, launch.sides[:n], launch.scratch[0, :n]
    first, second, direction = launch.centres[0], launch.centres[1], launch.centres[2]
    for b in range(m):
        first[b], second[b] = columns[b, anchors[0]], columns[b, anchors[1]]
    for _ in range(rounds):
        clear(score)
        middle = 0.0
        for b in range(m):
            direction[b] = dot(metric[b], second) - dot(metric[b], first)
            middle += 0.5 * direction[b] * (first[b] + second[b])
            add_scaled(direction[b], columns[b], score)
        for i in range(n):
            sides[i] = 1.0 if score[i] > middle else 0.0
        sides[anchors[0]], sides[anchors[1]] = 0.0, 1.0
        count = dot(sides, sides)
        for b in range(m):
            column, total = columns[b], 0.0
            for i in range(n):
                total += column[i]
            second[b] = dot(sides, column) / count
            first[b] = (total - count * second[b]) / (n - count)


@kernel
def _by_peeling(
    rng: Generator,
    launch: Launch,
    n: int,
    anchors: tuple[int, int],
    kappa: float,
    nu: float,
    algebra: Algebra,
) -> None:
    """Set `launch.sides` by cutting off the tail in which the outer anchor lies.

    Two-means gives even halves, but the cluster that is in doubt is more often a small one at an edge.
    """
    halves, whitener, direction = launch.halves, launch.whitener, launch.centres[0]
    factorise_posterior(halves.products[BOTH], kappa, nu, halves.typical, algebra.factor)
    central_whitener(algebra.factor, nu + halves.counts[BOTH], whitener)
    score = launch.scratch[0, :n]
    log_densities(launch.columns, 0, whitener, 0.0, launch.scratch[2], score)
    outer = SECOND if score[anchors[SECOND]] < score[anchors[FIRST]] else FIRST
    clear(direction)
    for a in range(len(whitener)):
        residual = 0.0
        for b in range(len(direction)):
            residual += whitener[a, b] * launch.columns[b, anchors[outer]]
        add_scaled(residual, whitener[a], direction)
    clear(score)
    for b in range(len(direction)):
        add_scaled(direction[b], launch.columns[b], score)
    cut = score[anchors[outer]] * (_DEEPEST_CUT + (1 - _DEEPEST_CUT) * rng.random())
    for i in range(n):
        launch.sides[i] = outer if score[i] > cut else 1 - outer
    launch.sides[anchors[0]], launch.sides[anchors[1]] = 0.0, 1.0


@kernel
def summarise_halves(data: Data, launch: Launch, n: int) -> None:
    """Find the sufficient statistics of each side, given those of both together."""
    halves, sides, masked = launch.halves, launch.sides[:n], launch.scratch[1, :n]
    count = dot(sides, sides)
    halves.counts[FIRST], halves.counts[SECOND] = n - count, count
    for a in range(len(launch.columns)):
        column = launch.columns[a]
        for i in range(n):
            masked[i] = sides[i] * column[i]
        for b in range(a + 1):
            product = dot(masked, launch.columns[b]) + count * data.rounding[a, b]
            halves.products[SECOND, a, b] = product
            halves.products[FIRST, a, b] = halves.products[BOTH, a, b] - product


@kernel
def _fit_halves(data: Data, launch: Launch, n: int, kappa: float, nu: float, algebra: Algebra) -> None:
    """Fit a component to each side, and leave each row's log odds of the second in `launch.scratch[0]`."""
    halves, scratch = launch.halves, launch.scratch
    for side in (FIRST, SECOND):
        factorise_posterior(halves.products[side], kappa, nu, halves.typical, algebra.factor)
        central_whitener(algebra.factor, nu + halves.counts[side], launch.whitener)
        peak = log_peak(halves.counts[side], launch.whitener, data.rounding)
        log_densities(launch.columns, 0, launch.whitener, peak, scratch[2], scratch[1 - side, :n])
    add_scaled(-1.0, scratch[1], scratch[0, :n])


@kernel
def draw_sides(rng: Generator, launch: Launch, n: int, anchors: tuple[int, int]) -> None:
    log_odds, sides = launch.scratch[0], launch.sides
    for i in range(n):
        sides[i] = logistic(log_odds[i])[0]
    for i in range(n):
        sides[i] = 1.0 if rng.random() < sides[i] else 0.0
    sides[anchors[0]], sides[anchors[1]] = 0.0, 1.0


@kernel
def log_chance_of_sides(launch: Launch, n: int, anchors: tuple[int, int]) -> float:
    """Return the log probability that `draw_sides` gives `launch.sides`. It spoils the anchors' odds."""
    log_odds, sides, total = launch.scratch[0], launch.sides, 0.0
    log_odds[anchors[0]], log_odds[anchors[1]] = -math.inf, math.inf
    for i in range(n):
        _, of_second, of_first = logistic(log_odds[i])
        total += of_second if sides[i] == 1 else of_first
    return total


@kernel
def fit(
    rng: Generator,
    data: Data,
    launch: Launch,
    n: int,
    anchors: tuple[int, int],
    kappa: float,
    nu: float,
    pools: bool,
    algebra: Algebra,
) -> None:
    """Leave the log odds of each of n rows in `launch`, whose `halves` must hold C and both sides' products.

    If it `pools`, the halves' own covariance takes the place of C. The numbers of steps are random, since
    few suit a vague split and many a clear one.
    """
    halves = launch.halves
    if rng.random() < 0.5:
        _by_peeling(rng, launch, n, anchors, kappa, nu, algebra)
    else:
        metric = data.metrics[draw_index(rng, len(data.metrics))]
        _by_nearest_centre(launch, n, metric, anchors, 1 + draw_index(rng, _MOST_CENTRINGS))
    for scan in range(1 + draw_index(rng, _MOST_SCANS)):
        if scan > 0:
            draw_sides(rng, launch, n, anchors)
        summarise_halves(data, launch, n)
        if pools:
            pool_residuals(halves, 2, kappa, algebra.factor, halves.typical)
            for a in range(data.dimension):
                for b in range(a + 1):
                    halves.typical[a, b] /= n
        _fit_halves(data, launch, n, kappa, nu, algebra)
