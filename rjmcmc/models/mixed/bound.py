"""A mixed model under its prior: the density that is sampled, and the group effects of its draws."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.mixed.covariance import sds_and_correlations
from rjmcmc.models.mixed.model import MixedModel, Parametrisation
from rjmcmc.models.mixed.sites import fitted_sites
from rjmcmc.models.regression.data_scale import DataScale
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.space import ModelSpace

_NOISE_VARIANCE = "variance of the standardised group effects"  # a variable by which their mixing is judged
_FEWER_DRAWS, _FEWEST_DRAWS = 100, 50  # of a chain
_USUAL_VALUES, _MOST_VALUES = 2.5e5, 3.2e6  # of effects times those draws
_SINGLE_PRECISION_FROM = 5000  # effects; their Monte Carlo error is far above its rounding


def default_draws(effects: int) -> int:
    """Keep fewer draws of many effects, so that the criteria and the archive stay in proportion."""
    usual = np.clip(_USUAL_VALUES / max(effects, 1), _FEWER_DRAWS, ModelSpace.default_draws)
    return int(max(min(usual, _MOST_VALUES / max(effects, 1)), _FEWEST_DRAWS))


def monitored(predictors: LinearPredictors, variables: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """Return what convergence is judged on. Given these, the effects are independent draws, or nearly."""
    found = predictors.labelled(variables, with_effects=False)
    return found | {name: values for name, values in variables.items() if name == _NOISE_VARIANCE}


class BoundMixedModel:
    def __init__(
        self,
        predictors: LinearPredictors,
        parametrisation: Parametrisation,
        scale: DataScale,
        noise_starts: Mapping[str, int],
        row_weights: BoolArray | None = None,
    ) -> None:
        self.model = MixedModel(predictors, parametrisation, noise_starts, row_weights)
        self.sites, self.start = fitted_sites(self.model, scale)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "density"}  # it holds addresses

    @cached_property
    def density(self) -> Density:
        return self.model.density(self.sites)

    def reparametrised(self, parametrisation: Parametrisation) -> "BoundMixedModel":
        """Return the same model and sites, for another theta of the mean's coefficients."""
        other = copy.copy(self)
        other.model = copy.copy(self.model)
        other.model.parametrisation = parametrisation
        return other

    def coefficients(self, theta: FloatArray) -> FloatArray:
        """Return all but the effects, with the sds and correlations in the user's units."""
        own, mean = self.model.parametrisation, self.model.predictors.mean
        coefficients = own.coefficients(theta)
        for terms, blocks, transform in zip(
            mean.design.covariances, mean.correlations, own.transforms, strict=True
        ):
            if blocks:
                sds, pairs = (
                    [mean.sds[term].place.start for term in terms],
                    [each.place.start for each in blocks],
                )
                found = sds_and_correlations(coefficients[:, sds], coefficients[:, pairs], transform)
                coefficients[:, sds], coefficients[:, pairs] = found
        return coefficients

    def latent(self, theta: FloatArray, noise: FloatArray, with_effects: bool) -> dict[str, FloatArray]:
        found = self._effects(theta, noise) if with_effects else {}
        if not self.model.is_integrated:
            found[_NOISE_VARIANCE] = np.mean(noise[:, -self.model.noise_places] ** 2, axis=1)
        return found

    def _effects(self, theta: FloatArray, noise: FloatArray) -> dict[str, FloatArray]:
        """Return each group term's effects, from the chain's noise or, if integrated out, from fresh."""
        model = self.model
        if model.is_integrated:
            seed = np.frombuffer(np.ascontiguousarray(theta).tobytes()[-1024:], dtype=np.uint32)
            own = np.random.default_rng(seed).standard_normal((len(theta), model.layout.size))
        else:
            own = noise[:, -model.noise_places]
        kind = np.float32 if model.layout.size >= _SINGLE_PRECISION_FROM else np.float64
        by_term = model.by_term(model.effects(self.density, theta, own))
        return {
            block.name: values.astype(kind)
            for block, values in zip(model.predictors.mean.effects, by_term, strict=True)
        }
