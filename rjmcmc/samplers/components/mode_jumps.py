"""Moves of every parameter at once, steered by the posterior's modes.

With precise data a component cannot be added or removed unless its neighbours make way at the same time, and
births and deaths alone would stay at a wrong count. Jumps between modes cross that barrier.
"""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.samplers.components.state import (
    ComponentsBuffers,
    Shape,
    WholeProposals,
    gather,
    refresh_all,
    scatter,
    sort,
)
from rjmcmc.samplers.kernels.mixture_walk import propose_mixture_walk
from rjmcmc.samplers.proposal.t_mixture import draw_proposal, log_proposal_density


@kernel
def log_prior_over_proposal(
    elements: np.ndarray, shape: Shape, wholes: WholeProposals, cell: int, buffers: ComponentsBuffers
) -> float:
    """Of a mode jump to `buffers.new`, which it sorts. A sorted state stands for k! orders of each kind."""
    sort(shape, wholes.keys, cell, buffers.new)
    log_prior = refresh_all(elements, shape, cell, buffers.new)
    for k in shape.counts[cell]:
        log_prior += math.lgamma(k + 1)
    z = buffers.packed[: gather(shape, cell, buffers.new.z, buffers.packed)]
    return log_prior - log_proposal_density(
        wholes.proposals, wholes.place[cell], z, buffers.white, buffers.logs
    )


@inner_kernel
def draw_whole(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    wholes: WholeProposals,
    cell: int,
    buffers: ComponentsBuffers,
) -> float:
    """Mode jumping (Tjelmeland and Hegstad 2001) by an independence sampler on every parameter.

    Overwrites `buffers.new`; returns its `log_prior_over_proposal`, or NaN to reject.
    """
    z = buffers.packed[: gather(shape, cell, buffers.new.z, buffers.packed)]
    if not draw_proposal(rng, wholes.proposals, wholes.place[cell], buffers.white, z):
        return math.nan
    scatter(shape, cell, z, buffers.new.z)
    refresh_all(elements, shape, cell, buffers.new)
    if not sort(shape, wholes.keys, cell, buffers.new):
        return math.nan
    return log_prior_over_proposal(elements, shape, wholes, cell, buffers)


@inner_kernel
def propose_joint_random_walk(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    wholes: WholeProposals,
    cell: int,
    buffers: ComponentsBuffers,
) -> float:
    """Make a random-walk step (Metropolis et al. 1953) in every parameter, with the local correlations.

    Overlapping components need it. Overwrites `buffers.new`; returns the log acceptance ratio without the
    likelihood, or NaN to reject.
    """
    new = buffers.new
    sort(shape, wholes.keys, cell, new)
    before, z = (
        refresh_all(elements, shape, cell, new),
        buffers.packed[: gather(shape, cell, new.z, buffers.packed)],
    )
    log_proposal_ratio = propose_mixture_walk(
        rng, wholes.proposals, wholes.place[cell], z, buffers.white, buffers.logs
    )
    scatter(shape, cell, buffers.packed, new.z)
    log_prior_ratio = refresh_all(elements, shape, cell, new) - before
    return log_prior_ratio + log_proposal_ratio if sort(shape, wholes.keys, cell, new) else math.nan
