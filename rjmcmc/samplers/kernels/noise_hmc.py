"""Split Hamiltonian Monte Carlo (Shahbaba et al. 2014) on the noise behind a mixed model's group effects."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.linear import add_scaled, copy, dot
from rjmcmc.numerics.random import accepts, fill_normal
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.kernels.split_hmc import draw_trajectory, rotate


@inner_kernel
def _log_weight(target: Target, gradient: FloatArray, work: Workspace) -> float:
    value = call(
        target.address, work.theta[: len(target.elements)], gradient, target.floats, target.ints, work.scratch
    )
    return value if value < math.inf else -math.inf


@inner_kernel
def update_noise(
    rng: Generator, target: Target, step: float, noise: FloatArray, work: Workspace, buffers: KernelBuffers
) -> tuple[bool, float]:
    """Move all the effects at once, given the parameters in `work.theta`.

    The noise has a standard normal prior, whose flow is exact, so only the log weight's gradient is stepped.
    Overwrites `noise` and `work.noise`. Returns whether it moved, and the gain in the log weight.
    """
    moved, momentum, gradient = work.noise, buffers.noise_momentum, buffers.noise_gradient
    leapfrog_steps, step = draw_trajectory(rng, step)
    fill_normal(rng, momentum)
    first = last = _log_weight(target, gradient, work)
    energy = 0.5 * (dot(moved, moved) + dot(momentum, momentum)) - first
    for _ in range(leapfrog_steps):
        add_scaled(0.5 * step, gradient, momentum)
        rotate(step, moved, momentum)
        last = _log_weight(target, gradient, work)
        if last == -math.inf:
            break
        add_scaled(0.5 * step, gradient, momentum)
    if accepts(rng, energy - 0.5 * (dot(moved, moved) + dot(momentum, momentum)) + last):
        copy(moved, noise)
        return True, last - first
    copy(noise, moved)
    return False, 0.0
