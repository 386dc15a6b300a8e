"""What the data say roughly, before any fit: the units of the default priors, and weights for tuning."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.families.family import OTHER_END, ResponseScale
from rjmcmc.models.families.links import from_link
from rjmcmc.models.regression.information import link_unit, overall_level
from rjmcmc.models.regression.latent import latent_normal
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.orthogonal import least_squares_residuals

_LINK_SPREAD = 2.5  # of a term's effect on log odds or a log rate (Gelman et al. 2008)
_EXACT = 1e-12  # of the response's spread: residuals this small are rounding
_FEWEST_RESIDUAL_DF = 3  # with fewer, the residual sd is taken to be half the spread
_TINY = 1e-300  # keeps 0 / 0 from a group whose values are all 0


class DataScale(NamedTuple):
    centre: float  # of the linear predictor, less its offset
    spread: float
    working: FloatArray  # the response on the scale of the linear predictor, less the offset
    weights: FloatArray  # each row's information about its linear predictor
    response: ResponseScale  # for the family's other parameters
    unexplained: float = (
        1.0  # the sd that the terms leave, as a share of the spread, unless they fit anything
    )
    unit: float = 1.0  # of a discrete family's link, as `link_unit` gives it

    @property
    def noise(self) -> float:
        """The typical size of sigma, in its own units."""
        return self.response.noise

    @property
    def exact(self) -> bool:
        return self.unexplained <= _EXACT


def data_scale(structure: LinearPredictors) -> DataScale:
    family, data = structure.family, structure.data
    (y, _, known), offset = structure.observations(), structure.mean.design.offset(data)
    # Censored values vary less than the response does, so each is replaced by what is to be expected of it.
    y, widening, informed = latent_normal(y, known[OTHER_END]) if family.censored else (y, 1.0, 1.0)
    linked, weights = family.working_response(y, known)
    working = linked - offset
    if family.discrete:
        at_even_odds = family.logistic and not structure.specification.unit_information
        centre, unit = -offset.mean() if at_even_odds else overall_level(structure), link_unit(structure)
        return DataScale(
            centre, _LINK_SPREAD * unit, working, weights, ResponseScale(0.0, _LINK_SPREAD, 1.0), unit=unit
        )
    spread, usual = widening * float(working.std() or linked.std()), family.with_usual_link
    usual_spread = spread if usual.link == family.link else widening * float(y.std())
    noise = spread if family.additive_sd else widening * float(from_link(usual.link, y).std())
    variance, left = _residual_variance(structure, working)
    unexplained = variance**0.5 / spread if left > 0 else 1.0
    sd = structure.predictors.get(family.residual_sd.name) if family.residual_sd else None
    if sd and not sd.terms and not sd.effects:  # known, and given as an offset
        weights = np.exp(-2 * sd.design.offset(data))
    elif unexplained <= _EXACT or left < _FEWEST_RESIDUAL_DF:
        weights = weights * 4 / spread**2
    else:
        weights = weights / variance
    response = ResponseScale(float(y.mean()), usual_spread, noise, saturated=left <= 0)
    return DataScale(
        working.mean(), spread / informed**0.5, working, weights * informed, response, unexplained
    )


def _residual_variance(structure: LinearPredictors, working: FloatArray) -> tuple[float, int]:
    """Return roughly the variance that least squares leaves, and its degrees of freedom."""
    data = structure.data
    residual, rank = least_squares_residuals(structure.mean.design.matrix(data), working)
    left = len(data) - rank
    for level, value in structure.mean.design.group_values(data):
        slopes = np.bincount(level, residual * value) / (np.bincount(level, value**2) + _TINY)
        residual, left = residual - slopes[level] * value, left - len(slopes)
    return float(residual @ residual) / max(left, 1), left
