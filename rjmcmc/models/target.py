"""A model as the compiled samplers see it: a log density on unconstrained numbers z."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inline_kernel, inner_kernel, kernel
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.calls import LIMIT, MADE, OutOfCalls, meter
from rjmcmc.models.priors.transforms import constrain, pull_back


class Target(NamedTuple):
    """One model's prior and likelihood, which `log_prior_and_likelihood` evaluates apart."""

    elements: np.ndarray  # the priors
    address: int  # of the likelihood (see jit/function_pointers.py)
    floats: FloatArray  # its data
    ints: IntArray
    offset: float  # the part of the log-likelihood that no parameter affects


_CHEAP = 1e4  # nanoseconds
_FRUGAL_SPARE_CALLS = 1000


class TargetInfo(NamedTuple):
    """What a sampler may know of a likelihood. The cost is coarse, so that a seed fixes every draw."""

    cost: float  # of one evaluation, roughly in nanoseconds
    has_gradient: bool = False
    scratch: int = 0
    # Standard normal numbers that the likelihood reads at the end of the scratch. It is then an importance
    # weight, whose mean over them is the likelihood, and any gradient that it gives is by them.
    noise: int = 0
    start: FloatArray | None = None  # a z from which to climb, if the model is too dear to search blindly
    is_unimodal: bool = False  # of the likelihood, which spares the search for modes its tempering
    group_sds: tuple[int, ...] = ()  # their places in z
    guesses: FloatArray | None = None  # the user's, as (guess, parameter) z, with NaN where there is none
    most_calls: float = math.inf  # that this model's adaptation may make, search and pilots together
    is_frugal: bool = False  # whether calls are so dear or so few that none should be spent on comfort

    @property
    def is_cheap(self) -> bool:
        """Whether adaptation can afford many times its usual number of evaluations."""
        return self.cost < _CHEAP

    @property
    def is_opaque(self) -> bool:
        """Whether nothing is known of the likelihood but its values, as with a user's function."""
        return not self.has_gradient and self.start is None

    @property
    def spare_calls(self) -> float:
        """For each maximisation that a result can do without: for AIC, and to check the priors."""
        return _FRUGAL_SPARE_CALLS if self.is_frugal else math.inf


class Workspace(NamedTuple):
    theta: FloatArray
    scratch: FloatArray
    undefined: FloatArray  # one number: how often the likelihood was NaN or +inf
    noise: FloatArray  # the end of the scratch
    meter: FloatArray  # of the thread that made it, which alone may use it

    @classmethod
    def empty(cls, dimension: int, scratch: int, noise: int = 0) -> "Workspace":
        room = np.zeros(scratch + noise)
        return cls(np.zeros(dimension), room, np.zeros(1), room[scratch:], meter())


@inline_kernel
def log_likelihood(target: Target, theta: FloatArray, gradient: FloatArray, work: Workspace) -> float:
    """Return the log-likelihood, with any value that cannot be used turned into a rejection."""
    if work.meter[MADE] >= work.meter[LIMIT]:
        raise OutOfCalls
    work.meter[MADE] += 1
    value = call(target.address, theta, gradient, target.floats, target.ints, work.scratch)
    if not value < math.inf:
        work.undefined[0] += 1
        return -math.inf
    return value + target.offset


@inner_kernel
def log_prior_and_likelihood(
    target: Target, z: FloatArray, inverse_temperature: float, gradient: FloatArray, work: Workspace
) -> tuple[float, float]:
    """Return the log prior density of z and the untempered log-likelihood; both -inf outside the prior.

    Overwrites `work.theta` with the parameters and, unless it is empty, `gradient` with that of the
    tempered log posterior, log prior + `inverse_temperature` * log-likelihood.
    """
    theta = work.theta[: len(target.elements)]
    log_prior = constrain(target.elements, z, theta)
    if not log_prior > -math.inf:
        return -math.inf, -math.inf
    for parameter in theta:
        if not math.isfinite(parameter):
            return -math.inf, -math.inf
    value = log_likelihood(target, theta, gradient, work)
    if len(gradient):
        for j in range(len(theta)):
            gradient[j] *= inverse_temperature
        pull_back(target.elements, z, theta, gradient)
    return log_prior, value


@kernel
def log_density(target: Target, z: FloatArray, gradient: FloatArray, work: Workspace) -> float:
    """Return the unnormalised log posterior of z. Overwrites `gradient` with its own, unless it is empty."""
    log_prior, value = log_prior_and_likelihood(target, z, 1.0, gradient, work)
    return log_prior + value


@kernel
def log_densities(
    target: Target, points: FloatArray, gradients: FloatArray, work: Workspace, out: FloatArray
) -> None:
    for s in range(len(points)):
        out[s] = log_density(target, points[s], gradients[s], work)
