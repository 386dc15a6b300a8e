"""The prior of the sds and correlations of group effects."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.models.mixed.basis import prior_basis
from rjmcmc.models.mixed.covariance import beta_shapes
from rjmcmc.models.priors.distributions import Beta, Exponential, Prior
from rjmcmc.models.priors.parse import bounded, lkj_shape, parse_prior
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.user_priors import UserPriors

_DEFAULT_LKJ = 1.0  # uniform over correlation matrices


class CovariancePriors(NamedTuple):
    priors: dict[str, Prior]  # in a correlation's place, that of (1 + a partial correlation) / 2
    transforms: list[FloatArray]  # from each covariance's sampled effects to the user's
    descriptions: list[str]


def sd_prior(name: str, given: UserPriors, multipliers: FloatArray, spread: float) -> Prior:
    """Return the user's prior, or one by which the effects move the linear predictor by about `spread`."""
    if text := given.group_sd(name):
        return bounded(name, parse_prior(text), math.inf)
    return Exponential((np.sqrt(np.mean(multipliers**2)) or 1.0) / spread)


def covariance_priors(predictors: LinearPredictors, given: UserPriors, spread: float) -> CovariancePriors:
    """By default, correlated effects have their prior on orthonormal columns, so that no origin matters.

    If the user sets any part of a covariance's prior, all of it is on the parameters that are printed.
    """
    mean, found = predictors.mean, CovariancePriors({}, [], [])
    values = [value for _, value in mean.design.group_values(predictors.data)]
    for terms, correlations in zip(mean.design.covariances, mean.correlations, strict=True):
        sds, grouping = mean.sds[terms.start : terms.stop], mean.design.groups[terms[0]].grouping
        columns, transform, basis = np.column_stack(values[terms.start : terms.stop]), np.eye(len(terms)), ""
        names = [block.name for block in correlations]
        text = given.text(*names, f"cor({grouping})", "cor") if names else None
        if names and not (text or any(given.group_sd(sd.name) for sd in sds)):
            columns, transform = prior_basis(mean.design.groups[terms.start : terms.stop], columns)
            basis = " on orthonormal columns"
        found.transforms.append(transform)
        for sd, column in zip(sds, columns.T, strict=True):
            found.priors[sd.name] = sd_prior(sd.name, given, column, spread)
            found.descriptions.append(found.priors[sd.name].description(sd.name) + basis)
        if names:
            eta = lkj_shape(text) if text else _DEFAULT_LKJ
            if eta is None:
                raise ModelError(f"The correlations of {grouping} take a prior such as lkj(2), not {text}.")
            for name, shape in zip(names, beta_shapes(len(terms), eta), strict=True):
                found.priors[name] = Beta(shape, shape)
            found.descriptions.append(f"cor({grouping}) ~ lkj({eta:g}){basis}")
    return found
