"""What the data say roughly, before any fit: the units of the default priors, and weights for tuning."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.families.family import from_link
from rjmcmc.models.regression.information import overall_level
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.orthogonal import orthonormal

_LINK_SPREAD = 2.5  # of a term's effect on log odds or a log rate (Gelman et al. 2008)
_EXACT = 1e-12  # of the response's spread: residuals this small are rounding


class DataScale(NamedTuple):
    centre: float  # of the linear predictor, less its offset
    spread: float
    noise: float  # the usual size of sigma, in its own units
    working: FloatArray  # the response on the scale of the linear predictor, less the offset
    weights: FloatArray  # each row's information about its linear predictor
    saturated: bool = False  # the terms could fit any response exactly
    unexplained: float = 1.0  # if they could not, the sd that they leave, as a share of the spread

    @property
    def exact(self) -> bool:
        return self.unexplained <= _EXACT


def scales(structure: LinearPredictors) -> DataScale:
    family, data = structure.family, structure.data
    y, offset = family.prepare(data.columns[structure.response.column])[0], structure.mean.design.offset(data)
    if family.logistic:
        trials = structure.trials(data)
        share, p = (y + 0.5) / (trials + 1), (y.sum() + 0.5) / (trials.sum() + 1)
        working = np.log(share / (1 - share)) - offset
        centre = overall_level(structure) if structure.specification.unit_information else -offset.mean()
        return DataScale(centre, _LINK_SPREAD, 1.0, working, trials * p * (1 - p))
    if family.discrete:
        weights = 1 / (1 / (y + 0.5) + 0.3 * bool(family.shared))
        return DataScale(overall_level(structure), _LINK_SPREAD, 1.0, np.log(y + 0.5) - offset, weights)
    working = y - offset
    spread = float(working.std() or y.std())
    noise = spread if family.additive else float(from_link(family.varying[family.location], y).std())
    variance, left = _residual_variance(structure, working)
    unexplained = variance**0.5 / spread if left > 0 else 1.0
    weights = np.full(len(data), 4 / spread**2 if unexplained <= _EXACT or left <= 2 else 1 / variance)
    if (sigma := structure.predictors.get("sigma")) and not sigma.terms and not sigma.effects:
        weights = np.exp(-2 * sigma.design.offset(data))
    return DataScale(
        working.mean(), spread, noise, working, weights, saturated=left <= 0, unexplained=unexplained
    )


def _residual_variance(structure: LinearPredictors, working: FloatArray) -> tuple[float, int]:
    """Return roughly the variance that least squares leaves, and its degrees of freedom."""
    data = structure.data
    basis = orthonormal(structure.mean.design.matrix(data))[0]
    residual, left = working - basis @ (working @ basis) / len(data), len(data) - basis.shape[1]
    for level, value in structure.mean.design.group_values(data):
        slopes = np.bincount(level, residual * value) / (np.bincount(level, value**2) + 1e-300)
        residual, left = residual - slopes[level] * value, left - len(slopes)
    return float(residual @ residual) / max(left, 1), left
