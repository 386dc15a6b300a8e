"""What the data can tell apart: nested models, separated outcomes and collinear columns."""

from collections.abc import Sequence

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.models.families.links import LOGIT, from_link
from rjmcmc.models.families.ordinal import Ordinal
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.orthogonal import MOST_FITTED_WHOLE, is_well_conditioned, orthonormal
from rjmcmc.words import listed

SEPARATED = (
    "The terms separate the outcomes perfectly, so it is the prior, not the data, that keeps the "
    "coefficients finite."
)
NO_MAXIMUM = "No AIC, BIC or test: under separation the likelihood has no finite maximum."

_OUTSIDE_SPAN = 1e-6  # share of a column's length that a projection may leave by rounding
_NEWTON_STEPS, _CONVERGED = 25, 1e-6  # the second in the linear predictor
_LEAST_INFORMATION = 1e-14  # of a row, which keeps Newton's step finite
_INVOLVED = 1e-3  # a column's loading on a near dependence, from which the message names it
MOST_INFLATION = 1e10  # a variance inflation factor past which X'X cannot tell a column from a dependent one
_ROUNDING = 1e-26  # a variance that only rounding error leaves
_SPARE_ROWS = 5  # with fewer, chance alone brings columns close to dependence


def is_nested(small: LinearPredictors, large: LinearPredictors) -> bool:
    """Say whether `large` can give every fit that `small` can, without going to a limit.

    So a normal is not nested in a Student-t, nor a model without group effects in one with them.
    """
    kinds = {
        (each.family.name, each.response.steps, *each.response.auxiliary.items()) for each in (small, large)
    }
    has_groups = any(predictor.effects for each in (small, large) for predictor in each.predictors.values())
    if len(kinds) > 1 or has_groups:
        return False
    for name in small.predictors.keys() | large.predictors.keys():
        (inner, inner_offset), (outer, outer_offset) = _linear(small, name), _linear(large, name)
        needed = np.column_stack([orthonormal(inner)[0], inner_offset - outer_offset])
        basis = orthonormal(outer)[0]
        left = needed - basis @ (basis.T @ needed) / len(basis)
        if np.any(np.linalg.norm(left, axis=0) > _OUTSIDE_SPAN * np.linalg.norm(needed, axis=0)):
            return False
    return True


def _linear(structure: LinearPredictors, name: str) -> tuple[FloatArray, FloatArray]:
    data = structure.data
    if name not in structure.predictors:
        return np.ones((len(data), 1)), np.zeros(len(data))
    design = structure.predictors[name].design
    return design.matrix(data), design.offset(data)


def is_separated(structure: LinearPredictors) -> bool:
    """Say whether the terms tell outcomes apart so well that the maximum likelihood is at infinity."""
    family = structure.family.with_usual_link
    if not (family.logistic or isinstance(family, Ordinal)):
        return False
    matrix, (y, _, known) = structure.mean.design.matrix(structure.data), structure.observations()
    if not isinstance(family, Ordinal):
        return _is_separated(matrix, y, known.get("trials", np.ones(len(y))))
    # Each row lies above one threshold and below the next, and each threshold has its own intercept.
    thresholds, is_above = np.append(y - 1, y), np.repeat([1.0, 0.0], len(y))
    indicators = thresholds[:, None] == np.arange(len(family.levels) - 1)
    exists = indicators.any(axis=1)
    stacked = np.hstack([indicators, np.vstack([matrix, matrix])])
    return _is_separated(stacked[exists], is_above[exists], np.ones(exists.sum()))


def _is_separated(matrix: FloatArray, successes: FloatArray, trials: FloatArray) -> bool:
    """Under separation, the steps of Newton's method for a logistic regression never end."""
    basis, linear = orthonormal(matrix)[0], np.zeros(len(matrix))
    for _ in range(_NEWTON_STEPS):
        mean = trials * from_link(LOGIT, linear)
        information = (basis.T * (mean * from_link(LOGIT, -linear) + _LEAST_INFORMATION)) @ basis
        change = basis @ np.linalg.lstsq(information, (successes - mean) @ basis)[0]
        linear += change
        if np.abs(change).max(initial=0) < _CONVERGED:
            return False
    return True


def are_independent(columns: FloatArray) -> bool:
    """Apply the sampler's own test, that no variance inflation factor passes the limit.

    Here and below, `columns` is (column, row), and each has a mean square of 1 or 0.
    """
    if is_well_conditioned(columns):
        return True
    variances, directions = np.linalg.eigh(columns @ columns.T / columns.shape[1])
    return bool(variances[0] > 0 and np.max(directions**2 @ (1 / variances)) <= MOST_INFLATION)


def refuse_near_dependence(columns: FloatArray, names: Sequence[str]) -> None:
    """Subsets with dependent columns are excluded, and one that merely looks so might be the best."""
    count, n = columns.shape
    if count > min(n - _SPARE_ROWS, MOST_FITTED_WHOLE) or is_well_conditioned(columns):
        return
    _, lengths, directions = np.linalg.svd(np.linalg.qr(columns.T, mode="r"))
    is_doubtful = (lengths**2 / n > _ROUNDING) & (lengths**2 / n < 1 / MOST_INFLATION)
    if is_doubtful.any():
        involved = np.abs(directions[is_doubtful]).max(axis=0) > _INVOLVED
        terms = listed(list(dict.fromkeys(name for name, own in zip(names, involved, strict=True) if own)))
        raise ModelError(
            f"{terms} are so nearly collinear that their subsets cannot be told apart. Centre a variable "
            "before taking its powers or products, or leave out a term that the others add up to."
        )
