"""The independence sampler (Tierney 1994)."""

import math

from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.target import Target, Workspace, log_density
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.proposal.t_mixture import PackedProposals, draw_proposal, log_proposal_density


@inner_kernel
def propose_independent(
    rng: Generator, target: Target, packed: PackedProposals, m: int, work: Workspace, buffers: KernelBuffers
) -> tuple[float, float]:
    """Draw z from t mixture m, whatever the current state (Tierney 1994).

    Overwrites `buffers.new` with z; returns the log posterior and the log proposal density there.
    """
    new = buffers.new[: len(target.elements)]
    is_usable = draw_proposal(rng, packed, m, buffers.white, new)
    log_p = log_density(target, new, new[:0], work) if is_usable else -math.inf
    return log_p, log_proposal_density(packed, m, new, buffers.white, buffers.logs)
