"""The birth or death of one component (Green 1995)."""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.priors.transforms import draw_prior
from rjmcmc.numerics.random import draw_index
from rjmcmc.samplers.components.state import (
    ComponentsBuffers,
    ComponentsState,
    Kind,
    PartProposals,
    Shape,
    end,
    kind_of,
    refresh,
    refresh_all,
    row,
    swap,
)
from rjmcmc.samplers.proposal.t_mixture import draw_proposal, log_proposal_density

_FROM_PRIOR = 0.25  # the share of new components, where a density has been learnt for the rest


@kernel
def draw_part(
    rng: Generator,
    elements: np.ndarray,
    kind: Kind,
    j: int,
    parts: PartProposals,
    place: int,
    buffers: ComponentsBuffers,
) -> bool:
    """Draw the z of component j in `buffers.new`, from the prior or a learnt density. False refuses it."""
    new = buffers.new
    if place < 0 or rng.random() < _FROM_PRIOR:
        draw_prior(rng, row(kind, elements, j), new.z, new.theta)
        return True
    return draw_proposal(rng, parts.proposals, place, buffers.white, row(kind, new.z, j))


@kernel
def log_proposal_over_prior(
    elements: np.ndarray, kind: Kind, j: int, parts: PartProposals, place: int, buffers: ComponentsBuffers
) -> float:
    """Of `draw_part`, at component j of `buffers.new`, whose theta it refreshes. NaN outside the prior."""
    log_prior = refresh(elements, end(kind, j), end(kind, j + 1), buffers.new)
    if place < 0 or not log_prior > -math.inf:
        return 0.0 if log_prior > -math.inf else math.nan
    z = row(kind, buffers.new.z, j)
    log_learnt = log_proposal_density(parts.proposals, place, z, buffers.white, buffers.logs)
    return math.log(_FROM_PRIOR + (1 - _FROM_PRIOR) * math.exp(log_learnt - log_prior))


@inner_kernel
def _trade(kind: Kind, j: int, state: ComponentsState) -> None:
    """Swap all columns but the key between component j, the last, and the one before it in order."""
    own, before, nearest = end(kind, j), -1, -math.inf
    for start in range(kind.start, own, kind.width):
        if nearest < state.z[start + kind.key] < state.z[own + kind.key]:
            before, nearest = start, state.z[start + kind.key]
    for c in range(kind.width):
        if before >= 0 and c != kind.key:
            state.z[own + c], state.z[before + c] = state.z[before + c], state.z[own + c]
            state.theta[own + c], state.theta[before + c] = state.theta[before + c], state.theta[own + c]


@inner_kernel
def _shift_shared(
    elements: np.ndarray, shape: Shape, fewer: int, shifts: np.ndarray, is_birth: bool, new: ComponentsState
) -> float:
    """Carry the shared z from their posterior with fewer components to that with more, or back (Green 2003).

    A component that explains much also shrinks the noise. Returns the log of the prior ratio and Jacobian.
    """
    is_shifted = False
    for i in range(shape.shared):
        is_shifted |= shifts[i, 0] != 0
    if not is_shifted:
        return 0.0
    before, log_jacobian = refresh_all(elements, shape, fewer, new), 0.0
    for i in range(shape.shared):
        offset, factor = shifts[i, 0], shifts[i, 1]
        new.z[i] = offset + factor * new.z[i] if is_birth else (new.z[i] - offset) / factor
        log_jacobian += math.log(factor) if is_birth else -math.log(factor)
    return refresh_all(elements, shape, fewer, new) - before + log_jacobian


@inner_kernel
def propose_birth_or_death(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    parts: PartProposals,
    a: int,
    cell: int,
    to: int,
    trading: bool,
    buffers: ComponentsBuffers,
) -> float:
    """Propose a birth or a death of kind a (Green 1995).

    With `trading`, a new change point alters the stretch before it instead of the one after. Overwrites
    `buffers.new`; returns the log acceptance ratio without the likelihood and the prior on the count, or NaN
    to reject.
    """
    new, kind, fewer, more = buffers.new, kind_of(shape, a), min(cell, to), max(cell, to)
    last, place, shifts = shape.counts[fewer, a], parts.place[more, a], parts.shifts[more, a]
    if to < cell:
        swap(kind, new, draw_index(rng, last + 1), last)
        if trading:
            _trade(kind, last, new)
        log_backward = log_proposal_over_prior(elements, kind, last, parts, place, buffers)
        return log_backward + _shift_shared(elements, shape, fewer, shifts, False, new)
    log_shift = _shift_shared(elements, shape, fewer, shifts, True, new)
    if not (log_shift > -math.inf and draw_part(rng, elements, kind, last, parts, place, buffers)):
        return math.nan
    log_forward = log_proposal_over_prior(elements, kind, last, parts, place, buffers)
    if trading:
        _trade(kind, last, new)
    return log_shift - log_forward
