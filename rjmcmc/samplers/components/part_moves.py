"""Moves of one whole component, steered by the density that births are drawn from."""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.samplers.components.birth_death import draw_part, log_proposal_over_prior
from rjmcmc.samplers.components.state import ComponentsBuffers, Kind, PartProposals, end, refresh, row
from rjmcmc.samplers.kernels.mixture_walk import propose_mixture_walk


@inner_kernel
def propose_replacement(
    rng: Generator,
    elements: np.ndarray,
    kind: Kind,
    j: int,
    parts: PartProposals,
    place: int,
    buffers: ComponentsBuffers,
) -> float:
    """Draw component j afresh, which may take it to another of its modes: a death and a birth at once.

    Overwrites `buffers.new`; returns the log acceptance ratio without the likelihood, or NaN to reject.
    """
    log_backward = log_proposal_over_prior(elements, kind, j, parts, place, buffers)
    if not draw_part(rng, elements, kind, j, parts, place, buffers):
        return math.nan
    return log_backward - log_proposal_over_prior(elements, kind, j, parts, place, buffers)


@inner_kernel
def propose_part_walk(
    rng: Generator,
    elements: np.ndarray,
    kind: Kind,
    j: int,
    parts: PartProposals,
    place: int,
    buffers: ComponentsBuffers,
) -> float:
    """Step every column of component j at once. Overwrites and returns as `propose_replacement`."""
    before = refresh(elements, end(kind, j), end(kind, j + 1), buffers.new)
    z = row(kind, buffers.new.z, j)
    log_proposal_ratio = propose_mixture_walk(rng, parts.proposals, place, z, buffers.white, buffers.logs)
    return refresh(elements, end(kind, j), end(kind, j + 1), buffers.new) - before + log_proposal_ratio
