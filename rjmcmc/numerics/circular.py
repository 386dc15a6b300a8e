"""Numbers on a circle."""

import math

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.jit.decorators import inline_kernel

TURN = 2 * math.pi


@inline_kernel
def wrapped(angle: float) -> float:
    """Return the same angle, from -pi up to pi."""
    return angle - TURN * np.floor(angle / TURN + 0.5)


def wrapped_where(is_angle: BoolArray | None, values: FloatArray) -> FloatArray:
    """Wrap those places of the last axis that are angles."""
    if is_angle is None or not is_angle.any():
        return values
    return values - TURN * is_angle * np.floor(values / TURN + 0.5)


def circular_mean(angles: FloatArray, axis: int | None = None) -> FloatArray:
    """Return the mean direction, from -pi to pi (Mardia and Jupp 2000)."""
    return np.arctan2(np.sin(angles).mean(axis=axis), np.cos(angles).mean(axis=axis))


def unwrapped(values: FloatArray, period: float) -> FloatArray:
    """Cut the circle opposite the mean direction, so that means, quantiles and R-hat make sense."""
    mean = circular_mean(values * TURN / period) * period / TURN % period
    return mean + (values - mean + period / 2) % period - period / 2
