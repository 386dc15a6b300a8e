"""A component's posterior given its rows, which is matrix-normal and Wishart, and its marginal likelihood.

In terms of the whitener T, the prior and the posterior both have a density proportional to
exp(-tr(T A T') / 2) times powers of the T[a, q + a]. A is kappa I beside nu C, plus the rows' products.
"""

import math

from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.cholesky import factorise, solve_back
from rjmcmc.samplers.mixture.linear.state import Algebra, Clusters, copy_lower

_RIDGE = 1e-9  # under the residuals of a cluster, which may be too few to span every direction


@kernel
def factorise_posterior(
    products: FloatArray, kappa: float, nu: float, typical: FloatArray, factor: FloatArray
) -> None:
    """Overwrite `factor` with the Cholesky factor of A."""
    m, d = len(products), typical.shape[1]
    q = m - d
    copy_lower(products, factor)
    for b in range(q):
        factor[b, b] += kappa
    for a in range(d):
        for b in range(a + 1):
            factor[q + a, q + b] += nu * typical[a, b]
    factorise(factor, m)


@kernel
def draw_whitener(rng: Generator, factor: FloatArray, df: float, whitener: FloatArray) -> None:
    """Draw T given the factor of A, by Bartlett's decomposition. Without predictors, T'T is Wishart."""
    d, m = whitener.shape
    for a in range(d):
        row, last = whitener[a], m - d + a
        for b in range(last):
            row[b] = rng.standard_normal()
        row[last] = math.sqrt(2 * rng.standard_gamma(0.5 * (df - (d - 1 - a))))
        solve_back(factor, last + 1, row)


@kernel
def central_whitener(factor: FloatArray, df: float, whitener: FloatArray) -> None:
    """Overwrite `whitener` with the one that has the posterior's mean precision and coefficients."""
    d, m = whitener.shape
    for a in range(d):
        row, last = whitener[a], m - d + a
        for b in range(last):
            row[b] = 0.0
        row[last] = math.sqrt(df)
        solve_back(factor, last + 1, row)


@kernel
def log_peak(weight: float, whitener: FloatArray, rounding: FloatArray) -> float:
    """Return the log of weight times density, less a constant, for a rounded row at which T v is 0."""
    d, m = whitener.shape
    q, total = m - d, math.log(weight)
    for a in range(d):
        total += math.log(whitener[a, q + a])
        for b in range(q, q + a + 1):
            for c in range(q, q + a + 1):
                total -= 0.5 * whitener[a, b] * rounding[b, c] * whitener[a, c]
    return total


@kernel
def _log_normaliser(factor: FloatArray, d: int, df: float) -> float:
    """Return the log integral of T's unnormalised density, less what every partition shares."""
    q, total = factor.shape[1] - d, 0.0
    for b in range(q):
        total -= d * math.log(factor[b, b])
    for a in range(d):
        total += math.lgamma(0.5 * (df - a)) - df * math.log(factor[q + a, q + a])
    return total


@kernel
def log_collapsed(clusters: Clusters, filled: int, kappa: float, nu: float, algebra: Algebra) -> float:
    """Return the log density of the data, the partition and C, less the term in the number of clusters."""
    typical, factor = clusters.typical, algebra.factor
    d = len(typical)
    factorise_posterior(algebra.nothing, kappa, nu, typical, factor)
    total = -filled * _log_normaliser(factor, d, nu)
    for j in range(filled):
        factorise_posterior(clusters.products[j], kappa, nu, typical, factor)
        total += _log_normaliser(factor, d, nu + clusters.counts[j])
        total += math.lgamma(clusters.counts[j] + 1)  # from the weights
    for a in range(d):
        total -= 0.5 * (d + 1) * typical[a, a]
    return total


@kernel
def pool_residuals(
    clusters: Clusters, filled: int, kappa: float, factor: FloatArray, out: FloatArray
) -> None:
    """Overwrite `out` with the sum over some clusters of their residuals' outer products."""
    m, d = factor.shape[1], out.shape[1]
    q = m - d
    for a in range(d):
        for b in range(a + 1):
            out[a, b] = 0.0
    for j in range(filled):
        copy_lower(clusters.products[j], factor)
        for b in range(m):
            factor[b, b] += kappa if b < q else _RIDGE
        factorise(factor, m)
        for a in range(d):
            for b in range(a + 1):
                for c in range(b + 1):
                    out[a, b] += factor[q + a, q + c] * factor[q + b, q + c]
