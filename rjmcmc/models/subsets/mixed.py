"""Subsets of the terms of a mixed model, whose group effects are always in."""

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.mixed.bound import BoundMixedModel
from rjmcmc.models.mixed.model import noise_starts
from rjmcmc.models.priors.transforms import constrain_each
from rjmcmc.models.subsets.prior import SubsetPrior


class MixedSubsets:
    """The full formula's likelihood. Its theta is the coefficients of `prior.columns`, then the others."""

    def __init__(self, prior: SubsetPrior, row_weights: BoolArray | None) -> None:
        full, structure = prior.full, prior.structure
        assert full is not None
        self.columns = count = len(prior.columns)
        fitted = BoundMixedModel(
            structure, full.parametrisation, full.scales, noise_starts([structure]), row_weights
        )
        base, mapping = full.base.copy(), full.mapping.copy()
        base[:count], mapping[:count, :count] = 0.0, prior.raw(np.eye(count)).T
        base[0] = prior.scales.centre
        self.bound = fitted.reparametrised(full.parametrisation._replace(base=base, mapping=mapping))
        self.others = full.parameters.elements[full.parameters.elements["index"] >= count]
        self.start = fitted.start[count:]

    def theta(self, beta: FloatArray, others: FloatArray) -> FloatArray:
        """Join rows of coefficients with the parameters that rows of z give."""
        theta = np.hstack([beta, others])
        constrain_each(self.others, theta.copy(), theta)
        return theta

    def surrogate(self) -> tuple[FloatArray, FloatArray]:
        """Return the sites' marginal log-likelihood at the start: its curvature and slope by coefficient."""
        model, sites, count = self.bound.model, self.bound.sites, self.columns
        theta = self.theta(np.eye(count + 1, count, -1), np.tile(self.start, (count + 1, 1)))
        coefficients = model.parametrisation.coefficients(theta)
        c = np.exp(sites.log_c_slopes @ (coefficients[0] - sites.coefficients)) * model.row_weights
        effects = model.effects(self.bound.density, theta, np.zeros((count + 1, model.layout.size)))
        fixed = model.offset + coefficients[:, :count] @ model.matrix.T
        # The effects' mean is linear in the coefficients, so these scores are too.
        scores = (
            c * (sites.pulls - sites.weights * (fixed + model.at_rows(effects))) @ (fixed[1:] - fixed[0]).T
        )
        curvature = scores[0] - scores[1:]
        return (curvature + curvature.T) / 2, scores[0]
