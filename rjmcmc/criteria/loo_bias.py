"""How far importance sampling may overstate each row's leave-one-out density.

The rows' noise partly cancels in their total, but their biases all have one sign, and so add up.
"""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.criteria.loo import Loo

# A row that all but fixes a parameter has a true k near 1, yet the draws miss so much of its ratios' tail
# that the estimate of k is often 0.5 to 0.7. Its weights are uneven all the same.
_UNEVEN = 0.4  # share of the sample size that the weights keep
_LIGHT_TAIL = 0.3  # a Pareto k under which even uneven weights can be trusted
_MISSED_TAIL = 3  # such a row's mean bias, in its own Monte Carlo errors, in hierarchies with exact answers
_EVEN, _NEARLY_EVEN = 0.99, 0.9  # shares of the sample size; above the first, no tail can matter
_NEGLIGIBLE_ERROR = 0.01  # of a row, as a share of the total's


def unreliable_rows(loo: Loo) -> IntArray:
    """Return the rows with a high k that could affect the total. Among very many, some pass by chance."""
    kept = loo.pointwise_ess[loo.high_k] / loo.influence.size
    is_negligible = (kept > _NEARLY_EVEN) & (loo.pointwise_mcse[loo.high_k] < _NEGLIGIBLE_ERROR * loo.mcse)
    return loo.high_k[~((kept > _EVEN) | is_negligible)]


def doubtful_rows(loo: Loo) -> IntArray:
    """Return the rows whose draws may have missed the ratios' tail, with the most uneven weights first."""
    rows = np.flatnonzero((loo.pointwise_ess < _UNEVEN * loo.influence.size) & (loo.pareto_k > _LIGHT_TAIL))
    return rows[np.argsort(loo.pointwise_ess[rows], kind="stable")]


def likely_bias(loo: Loo) -> FloatArray:
    """Return each row's: half its variance, since it is the log of a mean, and more for a doubtful row."""
    mcse, doubtful = np.nan_to_num(loo.pointwise_mcse, posinf=1), doubtful_rows(loo)
    bias = mcse**2 / 2
    bias[doubtful] += _MISSED_TAIL * mcse[doubtful]
    return bias


def total_error(loo: Loo) -> float:
    """Return the error of `loo.elpd` from noise and bias together."""
    return math.hypot(loo.mcse, likely_bias(loo).sum())
