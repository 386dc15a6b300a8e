"""Random-walk steps drawn from a grid of sizes, for a posterior whose modes differ in width."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel

STEP_SIZES = 36  # each half the last
_LARGEST_STEP = 4.0
_FEWEST_TRIES, _AMPLE_ACCEPTANCE = 3, 0.7  # of a step size
_LEAST_RISE = 1e-9  # in acceptance from one step size to the next, so that the rises have a sum


@inner_kernel
def step_size(index: int) -> float:
    return _LARGEST_STEP / (1 << index)


def even_step_chances(grids: int) -> FloatArray:
    return np.cumsum(np.ones((grids, STEP_SIZES)), axis=1)


def step_chances(walks: FloatArray, even_share: float) -> FloatArray:
    """Return each grid's cumulative chances, given (grid, step size, 2) tries and acceptances.

    They favour the sizes over which acceptance rises, since those are the posterior's own widths.
    """
    tries, taken = walks[..., 0], walks[..., 1]
    # Smaller steps are accepted more often; that fills in the sizes that were hardly tried.
    acceptance = np.maximum.accumulate(np.where(tries >= _FEWEST_TRIES, taken / (tries + 1), 0.0), axis=1)
    rise = np.diff(np.minimum(acceptance, _AMPLE_ACCEPTANCE), axis=1, prepend=0.0) + _LEAST_RISE
    return np.cumsum(
        (1 - even_share) * rise / rise.sum(axis=1, keepdims=True) + even_share / STEP_SIZES, axis=1
    )
