"""The Fisher information that a row of counts or successes has about its linear predictor."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.families.counts import CountFamily
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.orthogonal import orthonormal

_ITERATIONS = 15
_LONGEST_STEP = 3.0  # of the linear predictor in an iteration
_LARGEST_LINEAR = 100.0  # so that squares of means stay finite


def overall_level(structure: LinearPredictors) -> float:
    """Return the log of the overall rate or odds, less the offset."""
    data = structure.data
    y, offset = data.columns[structure.response.column], structure.mean.design.offset(data)
    return _family(structure).overall_level(y, offset, structure.auxiliary(data))


def row_information(structure: LinearPredictors) -> FloatArray:
    """Return each row's information at the overall level, allowing for overdispersion if the model does."""
    level = overall_level(structure)
    information = canonical_moments(structure, level + structure.mean.design.offset(structure.data))[1]
    if structure.family.shared or structure.mean.effects:
        return information / (1 + information * _overdispersion(structure, level))
    return information


def canonical_moments(structure: LinearPredictors, linear: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the binomial or Poisson mean and variance. Under the canonical link that is the information."""
    linear = np.clip(linear, -_LARGEST_LINEAR, _LARGEST_LINEAR)
    return _family(structure).canonical_moments(linear, structure.auxiliary(structure.data))


def _family(structure: LinearPredictors) -> CountFamily:
    assert isinstance(structure.family, CountFamily), "a continuous response has units of its own"
    return structure.family


def _overdispersion(structure: LinearPredictors, level: float) -> float:
    """Estimate the extra variance of the linear predictor about the terms' fit (Breslow 1984).

    Iteratively reweighted least squares alternates with a weighted moment estimate.
    """
    data, design = structure.data, structure.mean.design
    y, matrix = data.columns[structure.response.column], np.ones((len(data), 1))
    if structure.mean.place.stop <= len(data) / 2:  # more terms would fit the noise
        matrix = np.column_stack([matrix, design.matrix(data)])
    basis, linear, variance = orthonormal(matrix)[0], level + design.offset(data), 0.0
    spare = max(len(data) - basis.shape[1], 1) / len(data)
    for _ in range(_ITERATIONS):
        mean, information = canonical_moments(structure, linear)
        damping = 1 / (1 + information * variance)
        excess, total = damping**2 @ ((y - mean) ** 2 / spare - information), damping**2 @ information**2
        variance = max(float(excess / total), 0.0) if total else 0.0
        damping = 1 / (1 + information * variance)
        step = (
            basis
            @ np.linalg.lstsq((basis.T * damping * information) @ basis, (damping * (y - mean)) @ basis)[0]
        )
        linear = linear + step / max(1.0, np.abs(step).max() / _LONGEST_STEP)
    return variance
