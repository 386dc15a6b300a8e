"""The moves of all but the coefficients of a whole likelihood: family parameters, sds and group effects."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.priors.transforms import constrain
from rjmcmc.models.target import Target, Workspace, log_likelihood
from rjmcmc.numerics.linear import copy
from rjmcmc.numerics.random import accepts
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.kernels.noise_hmc import update_noise
from rjmcmc.samplers.subsets.positions import Coefficients, dot_dense

_STEP_JITTER = 0.7  # the sd of the log of a step size, since a log sd's posterior has a long tail


class GroupBuffers(NamedTuple):
    work: Workspace
    kernel: KernelBuffers
    z: FloatArray  # in the places of theta
    earlier_z: FloatArray
    taken: FloatArray  # for each step size


@inner_kernel
def load_groups(others: np.ndarray, tail: FloatArray, buffers: GroupBuffers) -> float:
    """Ready the workspace for the z and the noise in `tail`, and return the log prior of that z."""
    copy(tail[: len(others)], buffers.z[len(buffers.z) - len(others) :])
    copy(tail[len(others) :], buffers.work.noise)
    return constrain(others, buffers.z, buffers.work.theta)


@inner_kernel
def carry_others(
    others: np.ndarray, shear: FloatArray, old: Coefficients, new: Coefficients, buffers: GroupBuffers
) -> float:
    """Move z as the coefficients go from `old` to `new`, and return the change in its log prior.

    The Jacobian of a shear is 1.
    """
    copy(buffers.z, buffers.earlier_z)
    before = constrain(others, buffers.z, buffers.work.theta)
    for j in range(len(shear)):
        buffers.z[shear.shape[1] + j] += dot_dense(new, shear[j]) - dot_dense(old, shear[j])
    return constrain(others, buffers.z, buffers.work.theta) - before


@inner_kernel
def restore_others(others: np.ndarray, buffers: GroupBuffers) -> None:
    copy(buffers.earlier_z, buffers.z)
    constrain(others, buffers.z, buffers.work.theta)


@inner_kernel
def update_groups(
    rng: Generator,
    target: Target,
    others: np.ndarray,
    steps: FloatArray,
    fit: float,
    tail: FloatArray,
    buffers: GroupBuffers,
) -> float:
    """Random-walk Metropolis for each z in turn, with the noise held; then split HMC for the noise.

    `buffers.work.theta` must hold the coefficients, whose log-likelihood is `fit`. Overwrites `tail`, and
    returns the new log-likelihood.
    """
    work, log_prior = buffers.work, load_groups(others, tail, buffers)
    for j in range(len(others)):
        before = tail[j]
        tail[j] += steps[j] * math.exp(_STEP_JITTER * rng.standard_normal()) * rng.standard_normal()
        new_prior = load_groups(others, tail, buffers)
        new_fit = log_likelihood(target, work.theta, tail[:0], work)
        if accepts(rng, new_prior + new_fit - log_prior - fit):
            log_prior, fit = new_prior, new_fit
            buffers.taken[j] += 1
        else:
            tail[j] = before
    load_groups(others, tail, buffers)
    if len(work.noise):
        moved, gain = update_noise(rng, target, steps[-1], tail[len(others) :], work, buffers.kernel)
        fit += gain
        buffers.taken[-1] += moved
    return fit
