"""A position among subsets, which lists only the coefficients that are in.

It holds the model, the log-likelihood and z for up to two other parameters. With a whole likelihood, all the
other parameters' z follow, and then any noise. Last come the number of columns, and each with its value.
"""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel

LOG_LIKELIHOOD, OTHERS, TAIL = 1, 2, 4


class Coefficients(NamedTuple):
    columns: IntArray
    values: FloatArray


@inner_kernel
def dot_dense(beta: Coefficients, dense: FloatArray) -> float:
    total = 0.0
    for i in range(len(beta.columns)):
        total += beta.values[i] * dense[beta.columns[i]]
    return total


@inner_kernel
def read_coefficients(listed: FloatArray, columns: IntArray, values: FloatArray) -> None:
    columns[-1] = int(listed[0])
    for i in range(columns[-1]):
        columns[i], values[i] = int(listed[1 + 2 * i]), listed[2 + 2 * i]


@inner_kernel
def write_coefficients(beta: Coefficients, listed: FloatArray) -> None:
    listed[0] = len(beta.columns)
    for i in range(len(beta.columns)):
        listed[1 + 2 * i], listed[2 + 2 * i] = beta.columns[i], beta.values[i]


def listing(beta: Coefficients, width: int) -> FloatArray:
    listed = np.zeros(width)
    listed[0], listed[1 : 1 + 2 * len(beta.columns)] = len(beta.columns), np.column_stack(beta).ravel()
    return listed


def unlisted(listed: FloatArray) -> tuple[IntArray, Coefficients]:
    """Return many listings' coefficients end to end, after the number of the listing that each is in."""
    counts = listed[:, 0].astype(np.int64)
    rows, places = np.nonzero(np.arange(counts.max()) < counts[:, None])
    return rows, Coefficients(listed[rows, 1 + 2 * places].astype(np.int64), listed[rows, 2 + 2 * places])
