"""The birth or death of one component (Green 1995)."""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.priors.transforms import draw_prior
from rjmcmc.numerics.random import draw_index
from rjmcmc.samplers.components.state import (
    ComponentsBuffers,
    ComponentsMoves,
    ComponentsState,
    Shape,
    length,
    refresh,
    row,
    swap,
)
from rjmcmc.samplers.proposal.t_mixture import draw_proposal, log_proposal_density


@inner_kernel
def _trade(shape: Shape, j: int, state: ComponentsState) -> None:
    """Swap all columns but the key between component j, the last, and the one before it in order."""
    own, before, nearest = length(shape, j), -1, -math.inf
    for start in range(shape.shared, own, shape.width):
        if nearest < state.z[start + shape.key] < state.z[own + shape.key]:
            before, nearest = start, state.z[start + shape.key]
    for c in range(shape.width):
        if before >= 0 and c != shape.key:
            state.z[own + c], state.z[before + c] = state.z[before + c], state.z[own + c]
            state.theta[own + c], state.theta[before + c] = state.theta[before + c], state.theta[own + c]


@inner_kernel
def propose_birth_or_death(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    moves: ComponentsMoves,
    k: int,
    to: int,
    trading: bool,
    buffers: ComponentsBuffers,
) -> float:
    """Propose a birth or a death (Green 1995), from a mixture of the prior and a fitted density.

    With `trading`, a new change point alters the stretch before it instead of the one after. Overwrites
    `buffers.new`; returns the log acceptance ratio without the likelihood and the prior on the count, or NaN
    to reject.
    """
    new, last = buffers.new, min(k, to)
    if to < k:
        swap(shape, new, draw_index(rng, k), last)
        if trading:
            _trade(shape, last, new)
    elif rng.random() < moves.prior_rate:
        draw_prior(rng, row(shape, elements, last), new.z, new.theta)
    else:
        draw_proposal(rng, moves.births, 0, buffers.white, row(shape, new.z, last))
    log_prior = refresh(elements, length(shape, last), length(shape, last + 1), new)
    learnt_over_prior = 0.0
    if moves.prior_rate < 1:
        log_learnt = log_proposal_density(
            moves.births, 0, row(shape, new.z, last), buffers.white, buffers.logs
        )
        learnt_over_prior = math.exp(log_learnt - log_prior)
    if trading and to > k:
        _trade(shape, last, new)
    log_proposal_over_prior = math.log(moves.prior_rate + (1 - moves.prior_rate) * learnt_over_prior)
    return log_proposal_over_prior * (k - to) if log_prior > -math.inf else math.nan
