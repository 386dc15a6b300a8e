"""Split Hamiltonian Monte Carlo (Shahbaba et al. 2014)."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.target import Target, Workspace, log_density
from rjmcmc.numerics.linear import add_scaled, dot
from rjmcmc.numerics.random import fill_normal
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.kernels.differences import difference_gradient
from rjmcmc.samplers.proposal.marginal_transform import forward
from rjmcmc.samplers.proposal.t_mixture import PackedProposals, unwhiten

_QUARTER_TURN = math.pi / 2  # which takes a standard normal to an independent draw
_LEAST_DURATION, _DURATION_RANGE = 0.7, 0.6  # in quarter turns
_MOST_LOG_JITTER, _JITTER_SCALE = 0.4, 0.5  # of the step: now and then small, to get out of a funnel's neck
_MOST_LEAPFROG_STEPS = 64
_MOST_DEAR_DURATION = 6.0  # over the usual step, the most steps whose gradients are differences


@kernel
def most_steps_by_differences(step: float) -> int:
    return min(math.ceil(_MOST_DEAR_DURATION / step), _MOST_LEAPFROG_STEPS)


@inner_kernel
def draw_trajectory(rng: Generator, step: float) -> tuple[int, float]:
    """Return a number of leapfrog steps, and their jittered size, that make about a quarter turn."""
    duration = _QUARTER_TURN * (_LEAST_DURATION + _DURATION_RANGE * rng.random())
    step *= math.exp(_MOST_LOG_JITTER - _JITTER_SCALE * rng.standard_exponential())
    leapfrog_steps = min(math.ceil(duration / step), _MOST_LEAPFROG_STEPS)
    return leapfrog_steps, min(step, duration / leapfrog_steps)


@inner_kernel
def rotate(angle: float, point: FloatArray, momentum: FloatArray) -> None:
    """Overwrite both with the exact flow of a standard normal's Hamiltonian."""
    cos, sin = math.cos(angle), math.sin(angle)
    for i in range(len(point)):
        point[i], momentum[i] = cos * point[i] + sin * momentum[i], cos * momentum[i] - sin * point[i]


@inner_kernel
def _momentum_step(
    target: Target,
    packed: PackedProposals,
    component: int,
    time: float,
    has_gradient: bool,
    work: Workspace,
    buffers: KernelBuffers,
) -> float:
    """Advance the momentum for a `time` under what the gradient has beyond a standard normal's.

    Overwrites `new`, `gradient` and `momentum` in the buffers; returns the log density at `white`.
    """
    d = len(target.elements)
    new, gradient, momentum = buffers.new[:d], buffers.gradient[:d], buffers.momentum[:d]
    unwhiten(packed, component, buffers.white, new)
    if has_gradient:
        log_p = log_density(target, new, gradient, work)
    else:
        log_p = difference_gradient(target, new, packed.inverses[component], gradient, work)
    for i in range(d):
        if packed.splines[component, i, 1, 0] > 0:
            u = packed.centres[component, i] + dot(buffers.white[: i + 1], packed.factors[component, i])
            _, slope, change = forward(packed.splines[component, i], u)
            gradient[i] = gradient[i] * slope + change / slope
    add_scaled(time, buffers.white, momentum)
    for i in range(d):
        add_scaled(time * gradient[i], packed.factors[component, i], momentum[: i + 1])
    return log_p


@inner_kernel
def propose_split_hmc(
    rng: Generator,
    target: Target,
    packed: PackedProposals,
    component: int,
    step: float,
    has_gradient: bool,
    work: Workspace,
    buffers: KernelBuffers,
) -> tuple[float, float]:
    """Follow a split HMC trajectory (Shahbaba et al. 2014), on which the standard normal's flow is exact.

    Overwrites `white` and `new` in the buffers with its end. Returns the fall in kinetic energy, which is
    the log proposal ratio, and the log density at the end.
    """
    white, momentum = buffers.white[: len(target.elements)], buffers.momentum[: len(target.elements)]
    most = _MOST_LEAPFROG_STEPS if has_gradient else most_steps_by_differences(step)
    leapfrog_steps, step = draw_trajectory(rng, step)
    leapfrog_steps = min(leapfrog_steps, most)
    fill_normal(rng, momentum)
    before = dot(momentum, momentum)
    log_p = _momentum_step(target, packed, component, 0.5 * step, has_gradient, work, buffers)
    for leapfrog_step in range(leapfrog_steps):
        rotate(step, white, momentum)
        log_p = _momentum_step(
            target,
            packed,
            component,
            step if leapfrog_step < leapfrog_steps - 1 else 0.5 * step,
            has_gradient,
            work,
            buffers,
        )
        if log_p == -math.inf:
            break
    return 0.5 * (before - dot(momentum, momentum)), log_p
