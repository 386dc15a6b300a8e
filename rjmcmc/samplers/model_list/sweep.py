"""A sweep over a list of models: a jump, then perhaps local moves. See docs/methods/lists.md."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.models.priors.transforms import constrain
from rjmcmc.models.target import Target, TargetInfo, Workspace, log_density
from rjmcmc.numerics.linear import clear, copy
from rjmcmc.numerics.random import accepts, draw_category, fill_normal
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.kernels.independence import propose_independent
from rjmcmc.samplers.kernels.noise_hmc import update_noise
from rjmcmc.samplers.kernels.pcn import propose_pcn
from rjmcmc.samplers.kernels.random_walk import propose_random_walk
from rjmcmc.samplers.kernels.split_hmc import propose_split_hmc
from rjmcmc.samplers.proposal.marginal_transform import inverse
from rjmcmc.samplers.proposal.t_mixture import (
    PackedProposals,
    draw_component,
    is_within_reach,
    log_proposal_density,
    unwhiten,
    whiten,
)
from rjmcmc.samplers.sampler import MODEL

# A position is the model, a count of NaN likelihoods, log(posterior / proposal) at the last jump's proposal,
# the log posterior, the log proposal, z, and at the end any noise behind group effects.
UNDEFINED, PROPOSED, LOG_P, LOG_Q, Z = range(1, 6)


class LocalMove(NamedTuple):
    """How the step size of a local move is tuned."""

    first_step: Callable[[int], float]  # given the dimension
    largest_step: float
    acceptance: float  # that is wanted
    suits: Callable[[TargetInfo], bool]


JUMP, PCN, WALK, HAMILTONIAN, NOISE = range(5)
LOCAL_MOVES = (
    LocalMove(lambda d: 0.5, largest_step=1.2, acceptance=0.3, suits=lambda info: not info.has_gradient),
    LocalMove(
        lambda d: 1.5 / math.sqrt(d),
        largest_step=10.0,
        acceptance=0.25,
        suits=lambda info: not info.has_gradient,
    ),
    LocalMove(lambda d: 0.6, largest_step=2.0, acceptance=0.75, suits=lambda info: info.has_gradient),
    LocalMove(lambda d: 0.8, largest_step=2.0, acceptance=0.7, suits=lambda info: info.noise > 0),
)
MOVES = 1 + len(LOCAL_MOVES)


class Targets(NamedTuple):
    """Several models' targets and tuning, end to end."""

    starts: IntArray  # (model + 1, 3): where its elements, floats and ints begin
    elements: np.ndarray
    floats: FloatArray
    ints: IntArray
    addresses: IntArray
    offsets: FloatArray
    steps: FloatArray  # (model, move): the step size, or 0 for a move not used; for JUMP, the others' chance
    has_gradient: BoolArray


class Jumps(NamedTuple):
    log_prior: FloatArray
    log_destination: FloatArray
    cumulative: FloatArray
    stays: bool  # in one model, whose evidence is wanted


@inner_kernel
def _target(targets: Targets, m: int) -> Target:
    first, last = targets.starts[m], targets.starts[m + 1]
    floats, ints = targets.floats[first[1] : last[1]], targets.ints[first[2] : last[2]]
    return Target(
        targets.elements[first[0] : last[0]], targets.addresses[m], floats, ints, targets.offsets[m]
    )


@inner_kernel
def accept_or_reject(
    rng: Generator,
    log_ratio: float,
    m: int,
    log_p: float,
    log_q: float,
    new: FloatArray,
    position: FloatArray,
) -> bool:
    """Make the Metropolis-Hastings test; if it passes, overwrite `position`. Return whether it did."""
    taken = accepts(rng, log_ratio)
    if taken:
        position[MODEL], position[LOG_P], position[LOG_Q] = m, log_p, log_q
        clear(position[Z:])
        copy(new, position[Z:])
    return taken


@inner_kernel
def try_jump(
    rng: Generator,
    targets: Targets,
    packed: PackedProposals,
    jumps: Jumps,
    position: FloatArray,
    work: Workspace,
    buffers: KernelBuffers,
) -> bool:
    """Reversible jump by an independence sampler: propose any model, and all its parameters afresh.

    Both densities are normalised and on z, so no Jacobian is left over (Dellaportas, Forster and
    Ntzoufras 2002). A fresh draw may land in any mode, so this is mode jumping too. The noise is kept,
    so group effects follow the new parameters (Papaspiliopoulos, Roberts and Sköld 2007).
    Overwrites `position`; returns whether the jump was accepted.
    """
    m, to = int(position[MODEL]), draw_category(rng, jumps.cumulative)
    target = _target(targets, to)
    new = buffers.new[: len(target.elements)]
    log_p, log_q = propose_independent(rng, target, packed, to, work, buffers)
    position[PROPOSED] = log_p - log_q
    if jumps.stays and targets.steps[to, NOISE] > 0:  # the bridge needs a draw that owes nothing to the chain
        copy(work.noise, buffers.noise_momentum)
        fill_normal(rng, work.noise)
        position[PROPOSED] = log_density(target, new, new[:0], work) - log_q
        copy(buffers.noise_momentum, work.noise)
    log_posterior_ratio = log_p + jumps.log_prior[to] - position[LOG_P] - jumps.log_prior[m]
    log_forward, log_backward = jumps.log_destination[to] + log_q, jumps.log_destination[m] + position[LOG_Q]
    return accept_or_reject(
        rng, log_posterior_ratio + log_backward - log_forward, to, log_p, log_q, new, position
    )


@inner_kernel
def try_local(
    rng: Generator,
    move: int,
    targets: Targets,
    packed: PackedProposals,
    position: FloatArray,
    work: Workspace,
    buffers: KernelBuffers,
) -> bool:
    """Make a pCN, random-walk or split HMC move, preconditioned by one component of the t mixture.

    The component is drawn by its responsibility for the current point, which enters the ratio (Andrieu
    and Thoms 2008). Overwrites `position`; returns whether the move was accepted.
    """
    m = int(position[MODEL])
    target, step = _target(targets, m), targets.steps[m, move]
    d = len(target.elements)
    z, new, white, logs = position[Z : Z + d], buffers.new[:d], buffers.white[:d], buffers.logs
    c, log_share = 0, 0.0
    if packed.first[m + 1] - packed.first[m] > 1:
        log_q = log_proposal_density(packed, m, z, white, logs)
        c = draw_component(rng, packed, m, log_q, logs)
        log_share = logs[c] - log_q
    component = packed.first[m] + c
    _, log_jacobian = whiten(packed, component, z, white)

    if move == HAMILTONIAN:
        log_proposal, log_p = propose_split_hmc(
            rng, target, packed, component, step, targets.has_gradient[m], work, buffers
        )
    else:
        log_proposal = 0.0
        if move == WALK:
            propose_random_walk(rng, white, step)
        else:
            log_proposal = propose_pcn(rng, white, packed.nu[m], step)
        unwhiten(packed, component, white, new)
        log_p = log_density(target, new, new[:0], work)
    if not is_within_reach(packed, component, new):
        return False
    log_q = log_proposal_density(packed, m, new, buffers.spare, logs)
    log_choice = logs[c] - log_q - log_share
    log_proposal += inverse(packed.splines[component], new, buffers.spare) - log_jacobian
    return accept_or_reject(
        rng, log_p - position[LOG_P] + log_proposal + log_choice, m, log_p, log_q, new, position
    )


@inner_kernel
def _refresh_noise(
    rng: Generator,
    targets: Targets,
    position: FloatArray,
    noise: FloatArray,
    work: Workspace,
    buffers: KernelBuffers,
) -> None:
    """Overwrite the noise. Under a model that reads none, it has a standard normal pseudo-prior."""
    m = int(position[MODEL])
    if targets.steps[m, NOISE] == 0:
        fill_normal(rng, noise)
        copy(noise, work.noise)
        return
    target = _target(targets, m)
    constrain(target.elements, position[Z:], work.theta)
    moved, gain = update_noise(rng, target, targets.steps[m, NOISE], noise, work, buffers)
    position[LOG_P] += gain
    buffers.tally[NOISE, 0] += 1
    buffers.tally[NOISE, 1] += moved


@allocating_kernel
def sweep(
    rng: Generator,
    targets: Targets,
    packed: PackedProposals,
    jumps: Jumps,
    position: FloatArray,
    work: Workspace,
    buffers: KernelBuffers,
    path: FloatArray,
) -> None:
    """Sweep once for each row of `path`. Overwrites `position`, and records it in each row."""
    own, noise = position[: len(position) - len(work.noise)], position[len(position) - len(work.noise) :]
    work.undefined[0] = position[UNDEFINED]
    copy(noise, work.noise)
    for t in range(len(path)):
        buffers.tally[JUMP, 0] += 1
        buffers.tally[JUMP, 1] += try_jump(rng, targets, packed, jumps, own, work, buffers)
        m = int(position[MODEL])
        if rng.random() < targets.steps[m, JUMP]:
            for move in range(JUMP + 1, NOISE):
                if targets.steps[m, move] > 0:
                    buffers.tally[move, 0] += 1
                    buffers.tally[move, 1] += try_local(rng, move, targets, packed, own, work, buffers)
        if len(noise):
            _refresh_noise(rng, targets, own, noise, work, buffers)
        position[UNDEFINED] = work.undefined[0]
        copy(position, path[t])
