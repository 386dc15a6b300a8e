"""Random draws that the samplers share."""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inline_kernel, kernel

# A uniform proposal suits an interval that is narrow, beside the slope of the log density in it.
_LEAST_SLOPE, _NARROW = 0.7, 1.5


@inline_kernel
def accepts(rng: Generator, log_ratio: float) -> bool:
    # Written so that a NaN ratio compares false and is rejected.
    return -rng.standard_exponential() < log_ratio


@inline_kernel
def draw_index(rng: Generator, count: int) -> int:
    """Draw uniformly from 0 to count - 1."""
    return int(rng.random() * count)


@inline_kernel
def draw_category(rng: Generator, cumulative: FloatArray) -> int:
    """Draw an index from cumulative weights, which need not end at 1. A weight of 0 is never drawn."""
    threshold = rng.random() * cumulative[-1]
    index = 0
    for j in range(len(cumulative) - 1):
        index += cumulative[j] <= threshold
    return index


@kernel
def draw_truncated_normal(rng: Generator, low: float, high: float) -> float:
    """Draw a standard normal between two limits, by rejection (Robert 1995)."""
    sign = 1.0
    if low + high < 0:
        sign, low, high = -1.0, -high, -low
    nearest = max(low, 0.0)
    while (high - low) * max(nearest, _LEAST_SLOPE) < _NARROW:
        z = low + (high - low) * rng.random()
        if accepts(rng, 0.5 * (nearest - z) * (nearest + z)):
            return sign * z
    while low < 0:
        z = rng.standard_normal()
        if low < z < high:
            return sign * z
    rate = 0.5 * (low + math.sqrt(low * low + 4))
    while True:
        z = low + rng.standard_exponential() / rate
        if z <= high and accepts(rng, -0.5 * (z - rate) ** 2):
            return sign * z


@inline_kernel
def fill_normal(rng: Generator, values: FloatArray) -> None:
    for i in range(len(values)):
        values[i] = rng.standard_normal()
