"""Positions of one size as arrays, and their densities under conjugate distributions."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.mixture.linear import inverse_lower
from rjmcmc.models.mixture.space import log_gamma
from rjmcmc.samplers.mixture.linear.sweep import KAPPA, NU, TYPICAL


class Parts(NamedTuple):
    """Each array begins with the same axes as the positions."""

    kappa: FloatArray
    nu: FloatArray
    typical: FloatArray  # both halves
    weights: FloatArray
    whiteners: FloatArray

    @classmethod
    def of(cls, positions: FloatArray, blocks: FloatArray, d: int, m: int) -> "Parts":
        typical, whiteners = np.zeros((*positions.shape[:-1], d, d)), np.zeros((*blocks.shape[:-1], d, m))
        rows, columns, in_whitener = _triangles(d, m)
        typical[..., rows, columns] = typical[..., columns, rows] = positions[
            ..., TYPICAL : TYPICAL + len(rows)
        ]
        whiteners[..., in_whitener] = blocks[..., 1:]
        return cls(positions[..., KAPPA], positions[..., NU], typical, blocks[..., 0], whiteners)

    def positions(self) -> FloatArray:
        count, k, d, m = self.whiteners.shape
        blocks = np.dstack([self.weights, self.whiteners[..., np.tri(d, m, m - d, dtype=bool)]])
        shared = np.full(count, k - 1), self.kappa, self.nu, self.typical[:, np.tri(d, dtype=bool)]
        return np.column_stack([*shared, blocks.reshape(count, -1)])


@cache
def _triangles(d: int, m: int) -> tuple[IntArray, IntArray, BoolArray]:
    """Return the rows and columns of C's lower half, and a mask of a whitener's entries."""
    return *np.tril_indices(d), np.tri(d, m, m - d, dtype=bool)


def posterior_factors(
    products: FloatArray, kappa: FloatArray, nu: FloatArray, typical: FloatArray
) -> FloatArray:
    """Return (position, cluster) Cholesky factors of the matrix A of `conjugate.py`."""
    m, q = products.shape[-1], products.shape[-1] - typical.shape[-1]
    prior = np.zeros((len(kappa), m, m))
    prior[:, :q, :q], prior[:, q:, q:] = kappa[:, None, None] * np.eye(q), nu[:, None, None] * typical
    return np.asarray(np.linalg.cholesky(prior[:, None] + products), dtype=float)


def typical_df(d: int, nu: FloatArray, counts: FloatArray) -> FloatArray:
    """A cluster tells of C as nu rows would or, if it has fewer, as its own do."""
    return d + 1 + np.sum(nu[:, None] * counts / (nu[:, None] + counts), axis=1)


def draw_whiteners(rng: Generator, factors: FloatArray, df: FloatArray, d: int) -> FloatArray:
    """Do as `conjugate.draw_whitener` does, for many at once."""
    m = factors.shape[-1]
    standard = rng.standard_normal((*df.shape, d, m)) * np.tri(d, m, m - d - 1)
    standard[..., np.arange(d), np.arange(m - d, m)] = np.sqrt(
        rng.chisquare(df[..., None] - np.arange(d)[::-1])
    )
    return standard @ inverse_lower(factors)


def log_whitener_density(whiteners: FloatArray, factors: FloatArray, df: FloatArray) -> FloatArray:
    """Return the log density of `draw_whiteners`, less a term in 2 pi."""
    d, m = whiteners.shape[-2:]
    standard, own_df = whiteners @ factors, df[..., None] - np.arange(d)[::-1]
    chi = np.diagonal(standard[..., m - d :], axis1=-2, axis2=-1)
    log_chi = (own_df - 1) * np.log(chi) - log_gamma(own_df / 2) - (own_df / 2 - 1) * math.log(2)
    log_jacobian = np.log(np.diagonal(factors, axis1=-2, axis2=-1)).cumsum(axis=-1)[..., m - d :]
    return np.sum(log_chi + log_jacobian, axis=-1) - 0.5 * np.sum(standard**2, axis=(-2, -1))


def log_wishart_density(matrices: FloatArray, mean: FloatArray, df: FloatArray) -> FloatArray:
    """Return it less a term in pi."""
    d = len(mean)
    log_determinant, trace = (
        np.linalg.slogdet(matrices)[1],
        np.sum(np.linalg.inv(mean) * matrices, axis=(-2, -1)),
    )
    constant = df / 2 * (d * np.log(df / 2) - np.linalg.slogdet(mean)[1])
    constant -= log_gamma((df[:, None] - np.arange(d)) / 2).sum(axis=1)
    return constant + (df - d - 1) / 2 * log_determinant - df / 2 * trace
