"""Loops over short vectors, which kernels cannot write as array expressions because those allocate."""

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel


@kernel
def copy(source: FloatArray, to: FloatArray) -> None:
    for i in range(len(source)):
        to[i] = source[i]


@kernel
def add_scaled(weight: float, source: FloatArray, to: FloatArray) -> None:
    for i in range(len(to)):
        to[i] += weight * source[i]


@kernel
def clear(values: FloatArray) -> None:
    for i in range(len(values)):
        values[i] = 0.0


@kernel
def dot(a: FloatArray, b: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
