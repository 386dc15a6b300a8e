"""The evidence by bridge sampling between a posterior and its proposal.

Within one model, each sweep's jump proposes a draw from the proposal, so the bridge needs none of its own.
The proposal was fixed before the chains began, so no draws need be set aside.
"""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.bridge import log_ratio
from rjmcmc.samplers.model_list.sweep import LOG_P, LOG_Q, PROPOSED


def log_weights(positions: FloatArray) -> FloatArray:
    """Return log(posterior / proposal) at each position, and at the proposal that came before it."""
    return np.stack([positions[..., LOG_P] - positions[..., LOG_Q], positions[..., PROPOSED]], axis=-1)


def bridge(weights: FloatArray) -> tuple[float, float]:
    """Return the log evidence and its Monte Carlo error, from (chain, draw, 2) `log_weights`."""
    return log_ratio(weights[..., 0], weights[..., 1], paired=True)
