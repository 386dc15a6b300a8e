"""Metropolis moves for any model, all steered by its reference. The mathematics is in docs/methods.md."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.models.target import Target, Workspace, log_density
from rjmcmc.numerics.linear import add_scaled, clear, copy, dot
from rjmcmc.numerics.random import accepts, draw_category
from rjmcmc.samplers.proposal.marginal_transform import bent, unbend
from rjmcmc.samplers.proposal.t_mixture import PackedProposals, colour, draw_reference, log_reference, whiten
from rjmcmc.samplers.sampler import MODEL

# A position is the model, a count of NaN likelihoods, log(posterior / reference) at the last jump's proposal,
# the log posterior, the log reference, and z.
UNDEFINED, PROPOSED, LOG_P, LOG_Q, Z = range(1, 6)
_QUARTER_TURN = math.pi / 2
_MOST_LEAPS = 64


class Local(NamedTuple):
    """How the step size of a local move is tuned."""

    first_step: Callable[[int], float]  # given the dimension
    largest_step: float
    acceptance: float  # that is wanted
    with_gradient: bool  # whether it is for the models that have one, or for the others


JUMP, CRANK_NICOLSON, WALK, HAMILTONIAN = range(4)
LOCAL_MOVES = (
    Local(lambda d: 0.5, 1.2, 0.3, with_gradient=False),
    Local(lambda d: 1.5 / math.sqrt(d), 10.0, 0.25, with_gradient=False),
    Local(lambda d: 0.6, 2.0, 0.75, with_gradient=True),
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


class Jumps(NamedTuple):
    log_prior: FloatArray
    log_destination: FloatArray
    cumulative: FloatArray


class Buffers(NamedTuple):
    new: FloatArray
    white: FloatArray
    spare: FloatArray
    momentum: FloatArray
    gradient: FloatArray
    logs: FloatArray
    tally: FloatArray  # (move, 2): tries and acceptances

    @classmethod
    def empty(cls, dimension: int, parts: int) -> "Buffers":
        return cls._make([*np.zeros((5, dimension)), np.zeros(parts), np.zeros((MOVES, 2))])


@inner_kernel
def _target(targets: Targets, m: int) -> Target:
    first, last = targets.starts[m], targets.starts[m + 1]
    floats, ints = targets.floats[first[1] : last[1]], targets.ints[first[2] : last[2]]
    return Target(
        targets.elements[first[0] : last[0]], targets.addresses[m], floats, ints, targets.offsets[m]
    )


@inner_kernel
def _settle(
    rng: Generator,
    log_ratio: float,
    m: int,
    log_p: float,
    log_q: float,
    new: FloatArray,
    position: FloatArray,
) -> bool:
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
    buffers: Buffers,
) -> bool:
    """Propose a model, perhaps the same one, and all its parameters afresh from its reference.

    Both densities are normalised and on z, so no Jacobian is left over (Dellaportas, Forster and
    Ntzoufras 2002). A fresh draw may land in any mode, so this also jumps between modes.
    """
    m, to = int(position[MODEL]), draw_category(rng, jumps.cumulative)
    target = _target(targets, to)
    new = buffers.new[: len(target.elements)]
    draw_reference(rng, packed, to, buffers.white, new)
    log_p = log_density(target, new, new[:0], work)
    log_q = log_reference(packed, to, new, buffers.white, buffers.logs)
    position[PROPOSED] = log_p - log_q
    log_posterior_ratio = log_p + jumps.log_prior[to] - position[LOG_P] - jumps.log_prior[m]
    log_forward, log_backward = jumps.log_destination[to] + log_q, jumps.log_destination[m] + position[LOG_Q]
    return _settle(rng, log_posterior_ratio + log_backward - log_forward, to, log_p, log_q, new, position)


@inner_kernel
def _crank_nicolson(rng: Generator, white: FloatArray, nu: float, angle: float) -> float:
    """Turn towards fresh noise in a way that preserves a Student-t, and return the log proposal ratio."""
    before = dot(white, white)
    scale = math.sqrt(0.5 * (nu + before) / rng.standard_gamma(0.5 * (nu + len(white))))
    keep, noise = math.cos(angle), scale * math.sin(angle)
    for i in range(len(white)):
        white[i] = keep * white[i] + noise * rng.standard_normal()
    return 0.5 * (nu + len(white)) * math.log((nu + dot(white, white)) / (nu + before))


@inner_kernel
def _walk(rng: Generator, white: FloatArray, step: float) -> None:
    # Steps of many sizes, for a posterior whose width changes from place to place.
    size = step * math.exp(rng.standard_normal())
    for i in range(len(white)):
        white[i] += size * rng.standard_normal()


@inner_kernel
def _kick(
    target: Target, packed: PackedProposals, part: int, time: float, work: Workspace, buffers: Buffers
) -> float:
    """Push the momentum by what the gradient has beyond a standard normal's; return the log density."""
    d = len(target.elements)
    new, gradient, momentum = buffers.new[:d], buffers.gradient[:d], buffers.momentum[:d]
    colour(packed, part, buffers.white, new)
    log_p = log_density(target, new, gradient, work)
    for i in range(d):
        if packed.bends[part, i, 1, 0] > 0:
            u = packed.centres[part, i] + dot(buffers.white[: i + 1], packed.factors[part, i])
            _, slope, change = bent(packed.bends[part, i], u)
            gradient[i] = gradient[i] * slope + change / slope
    add_scaled(time, buffers.white, momentum)
    for i in range(d):
        add_scaled(time * gradient[i], packed.factors[part, i], momentum[: i + 1])
    return log_p


@inner_kernel
def _hamiltonian(
    rng: Generator,
    target: Target,
    packed: PackedProposals,
    part: int,
    step: float,
    work: Workspace,
    buffers: Buffers,
) -> tuple[float, float]:
    """Follow a trajectory whose normal part is exact (Shahbaba et al. 2014).

    Return the log proposal ratio and the log density at its end.
    """
    white, momentum = buffers.white[: len(target.elements)], buffers.momentum[: len(target.elements)]
    duration = _QUARTER_TURN * (0.7 + 0.6 * rng.random())
    step *= math.exp(0.4 - 0.5 * rng.standard_exponential())  # now and then small, to get out of a neck
    leaps = min(math.ceil(duration / step), _MOST_LEAPS)
    step = min(step, duration / leaps)
    for i in range(len(white)):
        momentum[i] = rng.standard_normal()
    before, cos, sin = dot(momentum, momentum), math.cos(step), math.sin(step)
    log_p = _kick(target, packed, part, 0.5 * step, work, buffers)
    for leap in range(leaps):
        for i in range(len(white)):
            white[i], momentum[i] = cos * white[i] + sin * momentum[i], cos * momentum[i] - sin * white[i]
        log_p = _kick(target, packed, part, step if leap < leaps - 1 else 0.5 * step, work, buffers)
        if log_p == -math.inf:
            break
    return 0.5 * (before - dot(momentum, momentum)), log_p


@inner_kernel
def try_local(
    rng: Generator,
    move: int,
    targets: Targets,
    packed: PackedProposals,
    position: FloatArray,
    work: Workspace,
    buffers: Buffers,
) -> bool:
    """Move in the whitened units of one part of the reference, chosen by its share of the density here."""
    m = int(position[MODEL])
    target, step = _target(targets, m), targets.steps[m, move]
    d = len(target.elements)
    z, new, white, logs = position[Z : Z + d], buffers.new[:d], buffers.white[:d], buffers.logs
    c, log_share = 0, 0.0
    if packed.first[m + 1] - packed.first[m] > 1:
        log_q, left = log_reference(packed, m, z, white, logs), rng.random()
        while c < packed.first[m + 1] - packed.first[m] - 1 and math.exp(logs[c] - log_q) <= left:
            left -= math.exp(logs[c] - log_q)
            c += 1
        log_share = logs[c] - log_q
    part = packed.first[m] + c
    _, log_jacobian = whiten(packed, part, z, white)

    if move == HAMILTONIAN:
        log_proposal, log_p = _hamiltonian(rng, target, packed, part, step, work, buffers)
    else:
        log_proposal = 0.0
        if move == WALK:
            _walk(rng, white, step)
        else:
            log_proposal = _crank_nicolson(rng, white, packed.nu[m], step)
        colour(packed, part, white, new)
        log_p = log_density(target, new, new[:0], work)
    log_q = log_reference(packed, m, new, buffers.spare, logs)
    log_choice = logs[c] - log_q - log_share
    log_proposal += unbend(packed.bends[part], new, buffers.spare) - log_jacobian
    return _settle(rng, log_p - position[LOG_P] + log_proposal + log_choice, m, log_p, log_q, new, position)


@allocating_kernel
def sweep(
    rng: Generator,
    targets: Targets,
    packed: PackedProposals,
    jumps: Jumps,
    position: FloatArray,
    work: Workspace,
    buffers: Buffers,
    path: FloatArray,
) -> None:
    work.undefined[0] = position[UNDEFINED]
    for t in range(len(path)):
        buffers.tally[JUMP, 0] += 1
        buffers.tally[JUMP, 1] += try_jump(rng, targets, packed, jumps, position, work, buffers)
        m = int(position[MODEL])
        if rng.random() < targets.steps[m, JUMP]:
            for move in range(JUMP + 1, MOVES):
                if targets.steps[m, move] > 0:
                    buffers.tally[move, 0] += 1
                    buffers.tally[move, 1] += try_local(rng, move, targets, packed, position, work, buffers)
        position[UNDEFINED] = work.undefined[0]
        copy(position, path[t])
