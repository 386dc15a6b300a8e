"""The likelihood of a whole formula, for subsets that have more to fit than a sigma and a shape."""

import math
from abc import ABC, abstractmethod

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.mixed.bound import BoundMixedModel
from rjmcmc.models.mixed.model import noise_starts
from rjmcmc.models.optimise.bfgs import BfgsState, maximise
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors.distributions import Normal
from rjmcmc.models.priors.transforms import constrain_each
from rjmcmc.models.regression.likelihood import packed
from rjmcmc.models.regression.sufficient_statistics import merged, rows_of
from rjmcmc.models.subsets.prior import SubsetPrior

_STEP = 1e-5  # of a finite difference, in rough prior sds
_WIDE = 4.0  # rough prior sds
_SPIKE = -15.0  # the z of a sigma that is so far under its prior
_LEAST_CURVATURE = 1e-9  # as a share of the greatest


class WholeLikelihood(ABC):
    """Its theta is the coefficients of `prior.columns`, then the other parameters.

    The others' z move with the coefficients, by `shear @ change`. It has no rows if they do not.
    """

    density: Density
    start: FloatArray  # the others' z, where the coefficients are 0
    shear: FloatArray

    def __init__(self, prior: SubsetPrior) -> None:
        assert prior.full is not None
        self.full, self.structure, self.columns = prior.full, prior.structure, len(prior.columns)
        count, elements = self.columns, self.full.parameters.elements
        base, mapping = self.full.base.copy(), self.full.mapping.copy()
        base[:count], mapping[:count, :count] = 0.0, prior.raw(np.eye(count)).T
        base[0] = prior.scales.centre
        self.parametrisation = self.full.parametrisation._replace(base=base, mapping=mapping)
        self.others = elements[elements["index"] >= count]

    def theta(self, beta: FloatArray, others: FloatArray) -> FloatArray:
        """Join rows of coefficients with the parameters that rows of z give."""
        theta = np.hstack([beta, others])
        constrain_each(self.others, theta.copy(), theta)
        return theta

    @abstractmethod
    def surrogate(self) -> tuple[FloatArray, FloatArray]:
        """Return the curvature and the slope at 0 of a quadratic log-likelihood in the coefficients."""

    @abstractmethod
    def variables(
        self, theta: FloatArray, noise: FloatArray, with_effects: bool
    ) -> dict[str, FloatArray]: ...


def whole_likelihood(prior: SubsetPrior, row_weights: BoolArray | None) -> WholeLikelihood:
    return (MixedSubsets if prior.structure.is_mixed else PlainSubsets)(prior, row_weights)


class PlainSubsets(WholeLikelihood):
    """The surrogate is Laplace's approximation with the other parameters summed out.

    It is taken at the mode of the columns that BIC keeps, since with them all the fit may be too close.
    """

    def __init__(self, prior: SubsetPrior, row_weights: BoolArray | None) -> None:
        super().__init__(prior)
        full, own, count = self.full, self.parametrisation, self.columns
        rows = merged(rows_of(self.structure, row_weights))
        posterior = Density(*packed(self.structure, rows, own.elements, own.links, full.base, full.mapping))
        mode = self._mode(posterior, np.zeros(len(own.elements)))
        raw = full.coefficients(full.parameters.constrained(mode[None]))[0, :count]
        mode[:count] = np.linalg.lstsq(own.mapping[:count, :count], raw - own.base[:count])[0]

        unrestricted = Parameters({"coefficients": Normal(0, 1, size=count)}).elements
        unrestricted["ignored"] = True
        elements = np.concatenate([unrestricted, self.others])
        self.density = Density(*packed(self.structure, rows, elements, own.links, own.base, own.mapping))
        steps = _STEP * np.where(np.arange(len(mode)) < count, prior.scales.spread, 1.0)
        self._expand(mode, steps)

        # A wide prior keeps the smaller model's mode finite.
        sd = _WIDE * prior.scales.spread
        is_kept = np.append(
            self._kept(sd, math.log(len(self.structure.data))), np.ones(len(self.others), dtype=bool)
        )
        elements = np.concatenate(
            [Parameters({"coefficients": Normal(0, sd, size=count)}).elements, self.others]
        )
        smaller = Density(*packed(self.structure, rows, elements, own.links, own.base, own.mapping * is_kept))
        units = np.where(np.arange(len(mode)) < count, sd, 1.0)
        z = self._mode(smaller, np.where(is_kept, mode / units, 0.0))
        if smaller.at(z[None])[0] > -math.inf:
            self._expand(np.where(is_kept, z * units, 0.0), steps)

    def _mode(self, density: Density, start: FloatArray) -> FloatArray:
        """Keep the start if the search ends on a spike, as a contaminated family has at an exact fit."""
        z = start.copy()
        maximise(density.target, z, density.work(), BfgsState.empty(len(z), has_gradient=True))
        return start if self.structure.family.mixed and z[self.columns :].min() < _SPIKE else z

    def _kept(self, sd: float, penalty: float) -> BoolArray:
        """Eliminate columns backwards under the surrogate, while one's squared z is below the penalty."""
        kept = list(range(self.columns))
        while len(kept) > 1:
            covariance = np.linalg.inv(self._curvature[np.ix_(kept, kept)] + np.eye(len(kept)) / sd**2)
            squares = ((covariance @ self._slope[kept]) ** 2 / np.diag(covariance))[1:]
            if squares.min() > penalty:
                break
            del kept[1 + squares.argmin()]
        return np.isin(np.arange(self.columns), kept)

    def _expand(self, mode: FloatArray, steps: FloatArray) -> None:
        """Set the surrogate and the shear from the derivatives at a point."""
        count = self.columns
        below, above = (self.density.gradients(mode + side * np.diag(steps)) for side in (-1, 1))
        joint, gradient = (below - above) / (2 * steps[:, None]), self.density.gradients(mode[None])[0]
        joint = (joint + joint.T) / 2
        self.shear = -np.linalg.pinv(joint[count:, count:]) @ joint[count:, :count]
        self.start = mode[count:] - self.shear @ mode[:count]
        sizes, axes = np.linalg.eigh(joint[:count, :count] + joint[:count, count:] @ self.shear)
        sizes = np.abs(sizes)
        self._curvature = (axes * np.maximum(sizes, _LEAST_CURVATURE * sizes.max())) @ axes.T
        self._slope = gradient[:count] + gradient[count:] @ self.shear + self._curvature @ mode[:count]

    def surrogate(self) -> tuple[FloatArray, FloatArray]:
        return self._curvature, self._slope

    def variables(self, theta: FloatArray, noise: FloatArray, with_effects: bool) -> dict[str, FloatArray]:
        return self.structure.named(self.parametrisation.coefficients(theta))


class MixedSubsets(WholeLikelihood):
    """The group effects are in every subset."""

    def __init__(self, prior: SubsetPrior, row_weights: BoolArray | None) -> None:
        super().__init__(prior)
        full, starts = self.full, noise_starts([self.structure])
        fitted = BoundMixedModel(self.structure, full.parametrisation, full.scales, starts, row_weights)
        self.bound = fitted.reparametrised(self.parametrisation)
        self.start, self.shear = fitted.start[self.columns :], np.zeros((0, self.columns))

    @property
    def density(self) -> Density:  # type: ignore[override]
        return self.bound.density

    def variables(self, theta: FloatArray, noise: FloatArray, with_effects: bool) -> dict[str, FloatArray]:
        named = self.structure.named(self.bound.coefficients(theta))
        return named | self.bound.latent(theta, noise, with_effects)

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
