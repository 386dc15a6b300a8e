"""Exact answers for a few rows under mixtures' default priors, by summing over every partition.

The priors are written as docs/mixtures.md states them, in the data's own units.
"""

import math
from functools import cache

import numpy as np
from scipy import stats
from scipy.special import gammaln, multigammaln


def posterior(block_evidence, weights, n, most):
    """Return p(y, f clusters | k) at (k - 1, f - 1), given any block's evidence at each hyperparameter."""

    @cache
    def block(rows):
        return math.factorial(len(rows)) * block_evidence(list(rows))

    @cache
    def total(rows, clusters):
        """Sum over the partitions of some rows, by the block that holds the first."""
        if clusters == 1:
            return block(rows)
        first, others, found = rows[0], rows[1:], 0.0
        for chosen in range(2 ** len(others)):
            own = tuple(row for j, row in enumerate(others) if chosen >> j & 1)
            if len(rest := tuple(row for row in others if row not in own)) >= clusters - 1:
                found = found + block((first, *own)) * total(rest, clusters - 1)
        return found

    joint = np.zeros((most, most))
    for f in range(1, most + 1):
        for k in range(f, most + 1):
            partitions = math.perm(k, f) * math.gamma(k) / math.gamma(n + k)
            joint[k - 1, f - 1] = partitions * weights @ total(tuple(range(n)), f)
    return joint


def of_counts(y, most):
    y, step = np.array(y), 0.05
    beta = np.exp(np.arange(-14, 4, step))

    def evidence(rows):
        total = y[rows].sum()
        logs = gammaln(1 + total) - (1 + total) * np.log(beta + len(rows)) - gammaln(1 + y[rows]).sum()
        return beta * np.exp(logs)

    return posterior(evidence, step * beta * stats.gamma.pdf(beta, 2, scale=1 / y.mean()), len(y), most)


def of_linear_models(x, y, most, resolution=0.0, points=2**15):
    """`x` and `y` have a row for each observation. Quasi-random points integrate over kappa, nu and C."""
    (n, q), d = x.shape, y.shape[1]
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    u = stats.qmc.Sobol(2 + d * (d + 1) // 2, seed=0).random(points).T
    # Far-apart clusters need a small kappa and a small C, so those get more than their share of the points.
    weights = np.prod(2 * u[1 : 2 + d], axis=0) / points
    u[1 : 2 + d] **= 2
    nu, kappa = d + 3 * d * np.exp(1.5 * stats.norm.ppf(u[0])), q * d / 100 * u[1] ** 2
    bartlett = np.zeros((points, d, d))
    bartlett[:, range(d), range(d)] = np.sqrt(stats.chi2.ppf(u[2 : 2 + d].T, d + 1 - np.arange(d)))
    bartlett[:, *np.tril_indices(d, -1)] = stats.norm.ppf(u[2 + d :].T)
    root = np.linalg.cholesky(residuals.T @ residuals / n / (d + 1)) @ bartlett
    scale = nu[:, None, None] * root @ root.swapaxes(1, 2)
    hat, log_scale = n * x @ np.linalg.solve(x.T @ x, x.T), np.linalg.slogdet(scale)[1]
    gammas = [multigammaln((nu + rows) / 2, d) for rows in range(n + 1)]

    def evidence(rows):
        """The matrix-t density, whose rows have the covariance I + hat / kappa."""
        values, vectors = np.linalg.eigh(hat[np.ix_(rows, rows)])
        spread, turned = 1 + np.maximum(values, 0) / kappa[:, None], vectors.T @ residuals[rows]
        squares = np.einsum("pi,ia,ib->pab", 1 / spread, turned, turned)
        squares += len(rows) * resolution**2 / 12 * np.eye(d)
        logs = gammas[len(rows)] - gammas[0] - d / 2 * np.log(spread).sum(axis=1) + nu / 2 * log_scale
        return np.exp(logs - (nu + len(rows)) / 2 * np.linalg.slogdet(scale + squares)[1])

    return posterior(evidence, weights, n, most)
