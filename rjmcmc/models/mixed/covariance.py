"""The covariance of correlated group effects, from their sds and canonical partial correlations.

Under the LKJ prior those partial correlations are independent betas (Lewandowski, Kurowicka and Joe 2009).
"""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.linear import dot

# An effect's variance over its variance given all the others. Above this, rounding swamps the data in the
# precision matrix. The uniform LKJ prior has under 1e-9 of its mass there.
_MOST_INFLATION = 1e11


def beta_shapes(size: int, eta: float) -> list[float]:
    """Return the shape of each partial correlation's symmetric beta, in the order of `np.tril_indices`."""
    return (eta + (size - 2 - np.tril_indices(size, -1)[1]) / 2).tolist()


@kernel
def covariance_factor(log_sds: FloatArray, logits: FloatArray, factor: FloatArray) -> None:
    """Overwrite the lower triangle of the flat square `factor` with the covariance's Cholesky factor.

    Each of `logits` is that of (1 + a partial correlation) / 2.
    """
    size, pair = len(log_sds), 0
    for a in range(size):
        left = math.exp(log_sds[a])
        for b in range(a):
            factor[a * size + b] = left * math.tanh(logits[pair] / 2)
            left /= math.cosh(logits[pair] / 2)
            pair += 1
        factor[a * size + a] = left


@kernel
def precision_of(factor: FloatArray, size: int, precision: FloatArray) -> float:
    """Invert `factor`, fill `precision` with the packed lower triangle, and return its log determinant.

    That is NaN if the covariance is singular to working precision.
    """
    for a in range(size):
        row = factor[a * size : a * size + a + 1]
        precision[a * (a + 3) // 2] = dot(row, row)  # the variance, until the diagonal takes its place
    log_determinant, entry = 0.0, 0
    for a in range(size):
        log_determinant -= 2 * math.log(factor[a * size + a])
        factor[a * size + a] = 1 / factor[a * size + a]
        for b in range(a):
            total = 0.0
            for c in range(b, a):
                total += factor[a * size + c] * factor[c * size + b]
            factor[a * size + b] = -total * factor[a * size + a]
    for a in range(size):
        for b in range(a + 1):
            total = 0.0
            for c in range(a, size):
                total += factor[c * size + a] * factor[c * size + b]
            if a == b and not total * precision[entry] < _MOST_INFLATION:
                return math.nan
            precision[entry] = total
            entry += 1
    return log_determinant


@kernel
def _factor_each(log_sds: FloatArray, logits: FloatArray, factors: FloatArray) -> None:
    for s in range(len(factors)):
        covariance_factor(log_sds[s], logits[s], factors[s])


def sds_and_correlations(
    log_sds: FloatArray, logits: FloatArray, transform: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the (draw, _) log sds and correlations of `transform` times the effects."""
    size = log_sds.shape[1]
    factors = np.zeros((len(log_sds), size * size))
    _factor_each(np.ascontiguousarray(log_sds), np.ascontiguousarray(logits), factors)
    roots = transform @ factors.reshape(-1, size, size)
    sds = np.linalg.norm(roots, axis=2)
    roots /= sds[..., None]
    rows, columns = np.tril_indices(size, -1)
    return np.log(sds), np.sum(roots[:, rows] * roots[:, columns], axis=2)
