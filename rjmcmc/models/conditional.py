"""A likelihood in which some parameters are held fixed."""

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.jit.function_pointers import address_of, call
from rjmcmc.models.density import Density
from rjmcmc.models.target import Target
from rjmcmc.numerics.linear import copy


@kernel
def _conditional(
    theta: FloatArray, gradient: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray
) -> float:
    first, length, address = ints[-3], ints[-2], ints[-1]
    whole, data = scratch[:length], len(floats) - length
    copy(floats[data:], whole)
    copy(theta, whole[first:])
    return call(address, whole, gradient, floats[:data], ints[:-3], scratch[length:])


def conditional(density: Density, elements: np.ndarray, given: FloatArray, first: int = 0) -> Density:
    """Return the density of `elements`, whose values replace those of the theta `given`, from `first` on."""
    target, traits = density.target, density.traits
    floats, ints = (
        np.append(target.floats, given),
        np.append(target.ints, [first, len(given), target.address]),
    )
    inner = Target(elements, address_of(_conditional), floats, ints, target.offset)
    return Density(inner, traits._replace(scratch=traits.scratch + len(given)))
