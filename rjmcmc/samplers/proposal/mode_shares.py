"""The modes among a posterior's draws, and their shares."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.samplers.proposal.fit import responsibilities
from rjmcmc.samplers.proposal.t_mixture import TMixture
from rjmcmc.samplers.sampler import ModeShare

_OVERLAP = 0.01  # the share of a component's draws that another must claim too, for both to be one mode


def mode_shares(proposal: TMixture, z: FloatArray, heights: FloatArray) -> list[ModeShare]:
    """Group the proposal's overlapping components, so that a ring or a ridge is one mode.

    z is (chain, draw, dimension), and each mode is represented by its draw of the greatest height.
    The largest comes first.
    """
    from scipy.sparse.csgraph import connected_components  # slow to import, and only users' models need it

    belongs = responsibilities(proposal, z.reshape(heights.size, proposal.dimension))[1]
    sizes = belongs.sum(axis=1)
    _, groups = connected_components(
        belongs @ belongs.T > _OVERLAP * np.maximum(np.minimum.outer(sizes, sizes), 1)
    )
    labels, found = groups[belongs.argmax(axis=0)].reshape(heights.shape), []
    for label in np.unique(labels):
        is_own = labels == label
        chain, draw = np.unravel_index(np.argmax(np.where(is_own, heights, -np.inf)), heights.shape)
        error = 0.0 if is_own.all() else float(mcse_mean(is_own.astype(float)))
        found.append(ModeShare(float(is_own.mean()), error, int(chain), int(draw)))
    return sorted(found, key=lambda mode: -mode.share)
