"""Splitting a component in two, and merging two into one.

One column is shared out as if it were a height, by u and 1 - u. In the others the halves lie a gap apart
and keep their weighted mean. That keeps the fit to first order in the gaps. A fitted split also shifts
the component to make up for the higher orders, which matter when the data are precise.
"""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.priors.transforms import ANGLE, arguments, transform, unconstrain
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.linear import add_scaled, clear, copy
from rjmcmc.numerics.random import draw_index
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.samplers.components.state import (
    ComponentsBuffers,
    ComponentsState,
    Kind,
    Shape,
    WholeProposals,
    end,
    extent,
    kind_of,
    log_fit,
    refresh,
    refresh_all,
    row,
    swap,
)

_GAP_MEAN, _GAP_SD = -2.5, 2.0  # of the log of a gap
MOST_ITERATIONS = 6
_CLOSE_ENOUGH, _LEAST_PROGRESS = 0.5, 0.3  # of Newton's method: a squared step in sds; its share of the last


@inner_kernel
def _log_gap_density(gap: float) -> float:
    size = math.log(abs(gap))
    return -0.5 * ((size - _GAP_MEAN) / _GAP_SD) ** 2 - HALF_LOG_2PI - math.log(2 * _GAP_SD) - size


@kernel
def _log_jacobian(
    element: np.void, a: float, b: float, c: float, whole: float, one: float, other: float
) -> float:
    """Of the map from the z of a height, and u, to the z of its two shares."""
    height, _, stretch, _ = transform(element, whole, a, b, c)
    return math.log(
        abs(height) * stretch / (transform(element, one, a, b, c)[2] * transform(element, other, a, b, c)[2])
    )


@kernel
def _divide(
    elements: np.ndarray,
    kind: Kind,
    i: int,
    k: int,
    column: int,
    u: float,
    gaps: FloatArray,
    state: ComponentsState,
) -> float:
    """Turn component i into components i and k, and return the log Jacobian; NaN outside the support."""
    one, other, element = row(kind, state.z, i), row(kind, state.z, k), elements[kind.start + column]
    (a, b, c), whole = arguments(element, state.theta), one[column]
    for m in range(kind.width):
        one[m], other[m] = one[m] - (1 - u) * gaps[m], one[m] + u * gaps[m]
    height = transform(element, whole, a, b, c)[0]
    one[column], other[column] = (
        unconstrain(element, u * height, a, b),
        unconstrain(element, (1 - u) * height, a, b),
    )
    return _log_jacobian(element, a, b, c, whole, one[column], other[column])


@inner_kernel
def _join(
    elements: np.ndarray, kind: Kind, i: int, k: int, column: int, gaps: FloatArray, state: ComponentsState
) -> tuple[float, float]:
    """Undo `_divide`: fill in the gaps, and return u and the same log Jacobian."""
    one, other, element = row(kind, state.z, i), row(kind, state.z, k), elements[kind.start + column]
    (a, b, c), first = arguments(element, state.theta), one[column]
    share = transform(element, first, a, b, c)[0]
    height = share + transform(element, other[column], a, b, c)[0]
    u = share / height
    for m in range(kind.width):
        gaps[m] = other[m] - one[m]
        one[m] += (1 - u) * gaps[m]
    one[column] = unconstrain(element, height, a, b)
    return u, _log_jacobian(element, a, b, c, one[column], first, other[column])


@inner_kernel
def _rank(kind: Kind, key: int, i: int, k: int, z: FloatArray) -> int:
    rank = 0
    for j in range(k):
        rank += z[end(kind, j) + key] < z[end(kind, i) + key]
    return rank


@inner_kernel
def _is_off_the_circle(elements: np.ndarray, kind: Kind, j: int, z: FloatArray) -> bool:
    """Say whether an angle of component j needs wrapping, after which the way back would differ."""
    found = False
    for element in row(kind, elements, j):
        found |= element["kind"] == ANGLE and not abs(z[element["index"]]) < math.pi
    return found


@inner_kernel
def _find_shift(
    target: Target,
    shape: Shape,
    wholes: WholeProposals,
    a: int,
    fewer: int,
    rank: int,
    column: int,
    u: float,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> bool:
    """Find how a mode's component must move to fit best once it is split, by Newton's method.

    The shift depends on the split alone and not on the state, so its Jacobian is 1.
    """
    kind, k, place = kind_of(shape, a), shape.counts[fewer, a], wholes.place[fewer]
    probe, shift, mode = buffers.probe, buffers.shift[: kind.width], wholes.modes[place]
    own, previous = row(kind, probe.z, rank), math.inf
    copy(mode[: extent(shape, fewer)], probe.z)
    refresh(target.elements, 0, shape.shared, probe)
    clear(shift)
    for _ in range(MOST_ITERATIONS):
        squares = 0.0
        for m in range(kind.width):
            axis, slope = wholes.axes[place, end(kind, rank) + m], 0.0
            for side in (-1.0, 1.0):
                for c in range(kind.width):
                    own[c] = mode[end(kind, rank) + c] + shift[c] + 0.5 * side * axis[c]
                _divide(target.elements, kind, rank, k, column, u, buffers.gaps, probe)
                log_prior = refresh_all(target.elements, shape, fewer + kind.stride, probe)
                if not log_prior > -math.inf:
                    return False
                slope += side * (log_prior + log_fit(target, shape, fewer + kind.stride, probe, work))
            add_scaled(slope, axis, shift)
            squares += slope * slope
        if not _CLOSE_ENOUGH < squares < _LEAST_PROGRESS * previous:  # there, or not getting there
            return squares <= _CLOSE_ENOUGH
        previous = squares
    return False


@inner_kernel
def propose_split_or_merge(
    rng: Generator,
    target: Target,
    shape: Shape,
    wholes: WholeProposals,
    a: int,
    cell: int,
    to: int,
    column: int,
    fitted: bool,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> float:
    """Propose a split or a merge of kind a that matches moments, after Richardson and Green (1997).

    The chances of choosing one component or two cancel against the numbers of orders, k! and (k + 1)!.
    Overwrites `buffers.new`; returns the log acceptance ratio without the likelihood and the prior on the
    count, or NaN to reject.
    """
    new, gaps, elements, fewer = buffers.new, buffers.gaps, target.elements, min(cell, to)
    kind, k, change = kind_of(shape, a), shape.counts[cell, a], 1 if to > cell else -1
    i = shape.counts[fewer, a] - 1  # the component that is split, whose other half follows it
    if i < 0 or (fitted and wholes.place[fewer] < 0):
        return math.nan
    swap(kind, new, draw_index(rng, k), k - 1)
    if to < cell:
        swap(kind, new, draw_index(rng, k - 1), i)
    before = refresh(elements, end(kind, i), end(kind, k), new)
    if to < cell:
        u, log_split = _join(elements, kind, i, i + 1, column, gaps, new)
    else:
        u, log_split = rng.random(), 0.0
        for m in range(kind.width):
            gaps[m] = math.copysign(math.exp(_GAP_MEAN + _GAP_SD * rng.standard_normal()), rng.random() - 0.5)
    if not (0 < u < 1 and abs(log_split) < math.inf) or elements[kind.start + column]["kind"] == ANGLE:
        return math.nan
    if fitted:
        rank = _rank(kind, wholes.keys[a], i, i + 1, new.z)
        if not _find_shift(target, shape, wholes, a, fewer, rank, column, u, work, buffers):
            return math.nan
        add_scaled(float(change), buffers.shift, row(kind, new.z, i))
        if _rank(kind, wholes.keys[a], i, i + 1, new.z) != rank:  # the way back would use another shift
            return math.nan
    if to > cell:
        log_split = _divide(elements, kind, i, i + 1, column, u, gaps, new)
    for j in range(i, k + change):
        if _is_off_the_circle(elements, kind, j, new.z):
            return math.nan
    for m in range(kind.width):
        log_split -= _log_gap_density(gaps[m]) if m != column else 0.0
    after = refresh(elements, end(kind, i), end(kind, k + change), new)
    return after - before + change * log_split if abs(log_split) < math.inf else math.nan
