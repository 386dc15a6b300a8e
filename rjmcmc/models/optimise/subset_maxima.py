"""The maximum log-likelihood of one subset of a formula's terms."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.g_prior import least_squares_maximum
from rjmcmc.models.optimise.maximum_likelihood import max_log_likelihood
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.space import BoundRegression
from rjmcmc.models.subsets.prior import SubsetPrior
from rjmcmc.numerics.orthogonal import orthonormal

_PERFECT_FIT = 1e-26  # a residual variance, over the response's, that is only rounding error


def subset_maximum(structure: LinearPredictors, prior: SubsetPrior, observed: FloatArray) -> float:
    """Use least squares where that is exact, and otherwise BFGS. `structure` has the subset's terms alone."""
    if not prior.exact:
        member = BoundRegression.fitted(structure)
        return max_log_likelihood(Density(member.target, member.traits), np.zeros((1, structure.count)))
    basis, y = orthonormal(structure.mean.design.matrix(structure.data))[0], prior.scales.working
    rss = np.sum((y - basis @ (y @ basis) / len(y)) ** 2)
    if not rss / len(y) > _PERFECT_FIT * y.var():
        return np.inf
    log_jacobian = structure.family.prepare(observed)[1].sum()
    return float(least_squares_maximum(rss, len(y)) + log_jacobian)
