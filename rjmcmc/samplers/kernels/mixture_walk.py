"""A random walk with the covariance of a nearby component of a t mixture, which follows a curved ridge."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.linear import dot
from rjmcmc.samplers.proposal.t_mixture import PackedProposals, draw_component, log_proposal_density

_STEP, _LOG_STEP_SD = 1.5, 0.8  # over the root of the dimension; of its log-normal jitter


@kernel
def propose_mixture_walk(
    rng: Generator, packed: PackedProposals, m: int, z: FloatArray, white: FloatArray, logs: FloatArray
) -> float:
    """The component is drawn by its responsibility (Andrieu and Thoms 2008).

    Overwrites z, `white` and `logs`; returns the log proposal ratio.
    """
    log_q = log_proposal_density(packed, m, z, white, logs)
    c = draw_component(rng, packed, m, log_q, logs)
    log_forward, size = (
        logs[c] - log_q,
        _STEP * math.exp(_LOG_STEP_SD * rng.standard_normal()) / math.sqrt(len(z) + 1),
    )
    for i in range(len(z)):
        white[i] = size * rng.standard_normal()
        z[i] += dot(white[: i + 1], packed.factors[packed.first[m] + c, i])
    log_q = log_proposal_density(packed, m, z, white, logs)
    return logs[c] - log_q - log_forward
