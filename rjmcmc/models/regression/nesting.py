"""Whether one regression is a special case of another."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.orthogonal import orthonormal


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
        if np.any(np.linalg.norm(left, axis=0) > 1e-6 * np.linalg.norm(needed, axis=0)):
            return False
    return True


def _linear(structure: LinearPredictors, name: str) -> tuple[FloatArray, FloatArray]:
    data = structure.data
    if name not in structure.predictors:
        return np.ones((len(data), 1)), np.zeros(len(data))
    design = structure.predictors[name].design
    return design.matrix(data), design.offset(data)
