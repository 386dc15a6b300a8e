"""Room for the kernels to work in, so that they allocate nothing."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray


class KernelBuffers(NamedTuple):
    new: FloatArray  # the proposed z
    white: FloatArray  # z in the standard units of one component of the proposal
    spare: FloatArray
    momentum: FloatArray
    gradient: FloatArray
    logs: FloatArray  # each component's term in the proposal's log density
    tally: FloatArray  # (move, 2): tries and acceptances
    noise_momentum: FloatArray
    noise_gradient: FloatArray

    @classmethod
    def empty(cls, dimension: int, components: int, moves: int, noise: int = 0) -> "KernelBuffers":
        return cls._make(
            [*np.zeros((5, dimension)), np.zeros(components), np.zeros((moves, 2)), *np.zeros((2, noise))]
        )
