"""Moves of every parameter at once, steered by the posterior's modes at the leading counts.

With precise data a component cannot be added or removed unless its neighbours make way at the same time, and
births and deaths alone would stay at a wrong count. Jumps between modes cross that barrier.
"""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.numerics.random import draw_index
from rjmcmc.samplers.components.state import (
    ComponentsBuffers,
    LaplaceByCount,
    Shape,
    length,
    refresh,
    sort,
)
from rjmcmc.samplers.proposal.t_mixture import draw_proposal, log_proposal_density, unwhiten


@inner_kernel
def propose_independence_jump(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    laplace: LaplaceByCount,
    k: int,
    to: int,
    buffers: ComponentsBuffers,
) -> float:
    """Mode jumping (Tjelmeland and Hegstad 2001) by an independence sampler on every parameter.

    A sorted state stands for k! orders of its components. Overwrites `buffers.new`; returns the log
    acceptance ratio without the likelihood and the prior on the count, or NaN to reject.
    """
    new, white, logs, proposals = buffers.new, buffers.white, buffers.logs, laplace.proposals
    sort(shape, laplace.key, k, new)
    before = refresh(elements, 0, length(shape, k), new) + math.lgamma(k + 1)
    log_backward = log_proposal_density(proposals, laplace.place[k], new.z[: length(shape, k)], white, logs)
    z = new.z[: length(shape, to)]
    draw_proposal(rng, proposals, laplace.place[to], white, z)
    if not sort(shape, laplace.key, to, new):
        return math.nan
    after = refresh(elements, 0, len(z), new) + math.lgamma(to + 1)
    return after - before + log_backward - log_proposal_density(proposals, laplace.place[to], z, white, logs)


@inner_kernel
def propose_joint_random_walk(
    rng: Generator,
    elements: np.ndarray,
    shape: Shape,
    laplace: LaplaceByCount,
    k: int,
    buffers: ComponentsBuffers,
) -> float:
    """Make a random-walk step (Metropolis et al. 1953) in every parameter, with a mode's correlations.

    Overlapping components need it. Overwrites `buffers.new`; returns the log acceptance ratio without the
    likelihood and the prior on the count, or NaN to reject.
    """
    new, proposals, d = buffers.new, laplace.proposals, length(shape, k)
    sort(shape, laplace.key, k, new)
    before = refresh(elements, 0, d, new)
    first, end = proposals.first[laplace.place[k]], proposals.first[laplace.place[k] + 1]
    t_component, size = (
        first + draw_index(rng, end - first),
        math.exp(rng.standard_normal()) / math.sqrt(d + 1),
    )
    for i in range(d):
        buffers.white[i] = size * rng.standard_normal()
    unwhiten(proposals, t_component, buffers.white, new.theta[:d])
    for i in range(d):
        new.z[i] += new.theta[i] - proposals.centres[t_component, i]
    return refresh(elements, 0, d, new) - before if sort(shape, laplace.key, k, new) else math.nan
