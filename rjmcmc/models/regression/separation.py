"""Whether a logistic regression's terms tell its outcomes apart perfectly."""

import numpy as np

from rjmcmc.models.regression.information import canonical_moments
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.orthogonal import orthonormal

SEPARATED = (
    "The terms separate the outcomes perfectly, so it is the prior, not the data, that keeps the "
    "coefficients finite."
)
NO_MAXIMUM = "No AIC, BIC or test: under separation the likelihood has no finite maximum."


def is_separated(structure: LinearPredictors) -> bool:
    """Say whether a logistic regression's maximum likelihood is at infinity: Newton's steps never end."""
    if not structure.family.logistic:
        return False
    data = structure.data
    basis = orthonormal(structure.mean.design.matrix(data))[0]
    y, linear = data.columns[structure.response.column], np.zeros(len(data))
    for _ in range(25):
        mean, variance = canonical_moments(structure, linear)
        curvature = (basis.T * (variance + 1e-14)) @ basis
        change = basis @ np.linalg.lstsq(curvature, (y - mean) @ basis)[0]
        linear += change
        if np.abs(change).max(initial=0) < 1e-6:
            return False
    return True
