"""Splitting a component in two, and merging two into one.

One column is shared out as if it were a height, by u and 1 - u. In the others the halves lie a gap apart
and keep their weighted mean. That keeps the fit to first order in the gaps. A fitted split also shifts
the component to make up for the higher orders, which matter when the data are precise.
"""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.priors.transforms import arguments, transform, unconstrain
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.linear import add_scaled, clear, copy
from rjmcmc.numerics.random import draw_index
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.samplers.components.state import (
    ComponentsBuffers,
    ComponentsState,
    LaplaceByCount,
    Shape,
    length,
    log_fit,
    refresh,
    row,
    swap,
)

_GAP_MEAN, _GAP_SD = -2.5, 2.0  # of the log of a gap
_MOST_ITERATIONS = 6
_CLOSE_ENOUGH, _LEAST_PROGRESS = 0.5, 0.3  # of Newton's method: a squared step in sds; its share of the last


@inner_kernel
def _log_gap_density(gap: float) -> float:
    size = math.log(abs(gap))
    return -0.5 * ((size - _GAP_MEAN) / _GAP_SD) ** 2 - HALF_LOG_2PI - math.log(2 * _GAP_SD) - size


@inner_kernel
def _log_jacobian(kind: int, a: float, b: float, c: float, whole: float, one: float, other: float) -> float:
    """Of the map from the z of a height, and u, to the z of its two shares."""
    height, _, stretch, _ = transform(kind, whole, a, b, c)
    return math.log(
        abs(height) * stretch / (transform(kind, one, a, b, c)[2] * transform(kind, other, a, b, c)[2])
    )


@inner_kernel
def _divide(
    elements: np.ndarray,
    shape: Shape,
    i: int,
    k: int,
    column: int,
    u: float,
    gaps: FloatArray,
    state: ComponentsState,
) -> float:
    """Turn component i into components i and k, and return the log Jacobian; NaN outside the support."""
    one, other, element = row(shape, state.z, i), row(shape, state.z, k), elements[shape.shared + column]
    kind, (a, b, c), whole = element["kind"], arguments(element, state.theta), one[column]
    for m in range(shape.width):
        one[m], other[m] = one[m] - (1 - u) * gaps[m], one[m] + u * gaps[m]
    height = transform(kind, whole, a, b, c)[0]
    one[column], other[column] = (
        unconstrain(kind, u * height, a, b),
        unconstrain(kind, (1 - u) * height, a, b),
    )
    return _log_jacobian(kind, a, b, c, whole, one[column], other[column])


@inner_kernel
def _join(
    elements: np.ndarray, shape: Shape, i: int, k: int, column: int, gaps: FloatArray, state: ComponentsState
) -> tuple[float, float]:
    """Undo `_divide`: fill in the gaps, and return u and the same log Jacobian."""
    one, other, element = row(shape, state.z, i), row(shape, state.z, k), elements[shape.shared + column]
    kind, (a, b, c), first = element["kind"], arguments(element, state.theta), one[column]
    share = transform(kind, first, a, b, c)[0]
    height = share + transform(kind, other[column], a, b, c)[0]
    u = share / height
    for m in range(shape.width):
        gaps[m] = other[m] - one[m]
        one[m] += (1 - u) * gaps[m]
    one[column] = unconstrain(kind, height, a, b)
    return u, _log_jacobian(kind, a, b, c, one[column], first, other[column])


@inner_kernel
def _rank(shape: Shape, key: int, i: int, k: int, z: FloatArray) -> int:
    rank = 0
    for j in range(k):
        rank += z[length(shape, j) + key] < z[length(shape, i) + key]
    return rank


@inner_kernel
def _find_shift(
    target: Target,
    shape: Shape,
    laplace: LaplaceByCount,
    k: int,
    rank: int,
    column: int,
    u: float,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> bool:
    """Find how a mode's component must move to fit best once it is split, by Newton's method.

    The shift depends on the split alone and not on the state, so its Jacobian is 1.
    """
    probe, shift, mode = buffers.probe, buffers.shift[: shape.width], laplace.modes[laplace.place[k]]
    own, previous = row(shape, probe.z, rank), math.inf
    copy(mode[: length(shape, k)], probe.z)
    refresh(target.elements, 0, shape.shared, probe)
    clear(shift)
    for _ in range(_MOST_ITERATIONS):
        squares = 0.0
        for m in range(shape.width):
            axis, slope = laplace.axes[laplace.place[k], rank, m], 0.0
            for side in (-1.0, 1.0):
                for c in range(shape.width):
                    own[c] = mode[length(shape, rank) + c] + shift[c] + 0.5 * side * axis[c]
                _divide(target.elements, shape, rank, k, column, u, buffers.gaps, probe)
                log_prior = refresh(target.elements, 0, length(shape, k + 1), probe)
                if not log_prior > -math.inf:
                    return False
                slope += side * (log_prior + log_fit(target, probe, length(shape, k + 1), work))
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
    laplace: LaplaceByCount,
    k: int,
    to: int,
    column: int,
    fitted: bool,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> float:
    """Propose a split or a merge that matches moments, after Richardson and Green (1997).

    The chances of choosing one component or two cancel against the numbers of orders, k! and (k + 1)!.
    Overwrites `buffers.new`; returns the log acceptance ratio without the likelihood and the prior on the
    count, or NaN to reject.
    """
    new, gaps, elements, fewer = buffers.new, buffers.gaps, target.elements, min(k, to)
    if fitted and laplace.place[fewer] < 0:
        return math.nan
    i = fewer - 1
    swap(shape, new, draw_index(rng, k), k - 1)
    if to < k:
        swap(shape, new, draw_index(rng, k - 1), i)
    before = refresh(elements, length(shape, i), length(shape, k), new)
    if to < k:
        u, log_split = _join(elements, shape, i, fewer, column, gaps, new)
    else:
        u, log_split = rng.random(), 0.0
        for m in range(shape.width):
            gaps[m] = math.copysign(math.exp(_GAP_MEAN + _GAP_SD * rng.standard_normal()), rng.random() - 0.5)
    if not (0 < u < 1 and abs(log_split) < math.inf):
        return math.nan
    if fitted:
        rank = _rank(shape, laplace.key, i, fewer, new.z)
        if not _find_shift(target, shape, laplace, fewer, rank, column, u, work, buffers):
            return math.nan
        add_scaled(float(to - k), buffers.shift, row(shape, new.z, i))
        if _rank(shape, laplace.key, i, fewer, new.z) != rank:  # the way back would use another shift
            return math.nan
    if to > k:
        log_split = _divide(elements, shape, i, fewer, column, u, gaps, new)
    for m in range(shape.width):
        log_split -= _log_gap_density(gaps[m]) if m != column else 0.0
    after = refresh(elements, length(shape, i), length(shape, to), new)
    return after - before + (to - k) * log_split if abs(log_split) < math.inf else math.nan
