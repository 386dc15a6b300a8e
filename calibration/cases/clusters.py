"""Mixtures of counts, of multivariate normals and of regressions, with their priors' scales fixed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import wishart

import rjmcmc
from calibration.cases.case import Case, Truth, padded
from rjmcmc.numerics.special import log_factorials
from rjmcmc.samplers.mixture.linear.layout import Parts
from rjmcmc.samplers.mixture.linear.sampler import LinearSampler
from rjmcmc.samplers.mixture.one_variable.sampler import PoissonSampler
from rjmcmc.samplers.mixture.one_variable.sweep import BETA

MEAN_COUNT = 6.0


class FixedMean(rjmcmc.Mixture):
    def bind(self, table):
        space = super().bind(table)
        space.mean_count = MEAN_COUNT
        return space


@dataclass(kw_only=True)
class Counts(Case):
    model_prior: tuple[float, ...] = (1, 4, 3, 2)
    rows: int = 12
    splits: int = 10
    births: bool = True

    @property
    def candidates(self):
        return FixedMean("y", len(self.model_prior), family="poisson")

    def simulate(self, rng):
        k, beta = self.draw_model(rng) + 1, rng.gamma(2, 1 / MEAN_COUNT)
        weight, mean = rng.dirichlet(np.ones(k)), np.sort(rng.exponential(1 / beta, k))
        y = rng.poisson(rng.choice(mean, self.rows, p=weight)).astype(float)
        parts = {
            name: padded(own, len(self.model_prior)) for name, own in (("weight", weight), ("mean", mean))
        }
        return Truth(k - 1, parts | {"beta": beta}, {"y": y})

    def is_fitted(self, y):
        return np.ptp(y) > 0

    @cached_property
    def _space(self):
        return self.untuned({"y": np.arange(3.0)}).space

    def sampler(self, data):
        """The data are set directly, since the public API refuses counts that are all the same."""
        sampler, (values, counts) = PoissonSampler(self._space), np.unique(data["y"], return_counts=True)
        own = {"values": values, "counts": counts.astype(float), "log_factorials": log_factorials(values)}
        sampler.data, sampler.splits, sampler.births = sampler.data._replace(**own), self.splits, self.births
        return sampler

    def position(self, sampler, truth):
        weight, mean = truth.parameters["weight"], truth.parameters["mean"]
        return np.array(
            [truth.model, truth.parameters["beta"], *np.column_stack([weight, mean, mean**0.5]).flat]
        )

    def statistics(self, sampler, positions):
        weight, mean, _ = sampler.blocks(positions, len(self.model_prior)).transpose(2, 0, 1)
        offsets = np.sqrt(sampler.data.values[:, None, None]) - np.sqrt(mean)
        return {
            "size": self.indicators(positions),
            "weight": weight,
            "log mean": np.log1p(mean) / 2,
            "log beta": np.log(positions[:, BETA] * MEAN_COUNT),
            "spread of means": np.sum((weight > 0) * (positions[:, [BETA]] * mean - 1), axis=1) / 2,
            "evenness": np.sum(weight**2, axis=1),
            "fit": np.sum(weight * np.exp(-2 * offsets**2), axis=2).mean(axis=0),
        }


@dataclass(kw_only=True)
class LinearModels(Case):
    """Rows are simulated as the sampler sees them, already whitened."""

    model_prior: tuple[float, ...] = (1, 4, 3, 2)
    rows: int = 6
    predictors: int = 1
    dimension: int = 2
    largest_kappa: float = 2.0  # far more than is usual, so that clusters overlap and the moves are taken
    split_rate: float = 1.0

    @property
    def candidates(self):
        most, names = len(self.model_prior), [f"v{j}" for j in range(self.predictors + self.dimension - 1)]
        if self.dimension > 1:
            return rjmcmc.Mixture(names, most)
        return rjmcmc.Mixture(formula="v0 ~ " + " + ".join(names[1:]), max_components=most)

    @cached_property
    def _x(self):
        return np.vander(np.linspace(-1.5, 1.5, self.rows), self.predictors, increasing=True)

    def simulate(self, rng):
        k, d, q = self.draw_model(rng) + 1, self.dimension, self.predictors
        kappa, nu = self.largest_kappa * rng.beta(0.5, 1), d + rng.lognormal(np.log(3 * d), 1.5)
        typical = np.atleast_2d(wishart.rvs(d + 1, np.eye(d) / (d + 1), random_state=rng))
        precisions = wishart.rvs(nu, np.linalg.inv(nu * typical), k, rng).reshape(k, d, d)
        factors, weights = np.linalg.cholesky(np.linalg.inv(precisions)), rng.dirichlet(np.ones(k))
        coefficients = factors @ rng.standard_normal((k, d, q)) / np.sqrt(kappa)
        source = rng.choice(k, self.rows, p=weights)
        y = coefficients[source] @ self._x[..., None] + factors[source] @ rng.standard_normal(
            (self.rows, d, 1)
        )
        whiteners = np.linalg.inv(factors) @ np.dstack([-coefficients, np.tile(np.eye(d), (k, 1, 1))])
        parts = Parts(*(np.array([each]) for each in (kappa, nu, typical, weights, whiteners)))
        return Truth(k - 1, {}, {"y": y[..., 0]}, {"position": parts.positions()[0]})

    @cached_property
    def _space(self):
        values = np.random.default_rng(0).standard_normal((self.predictors + self.dimension - 1, 10))
        return self.untuned({f"v{j}": column for j, column in enumerate(values)}).space

    def sampler(self, data):
        sampler = LinearSampler(self._space)
        columns, exact = np.column_stack([self._x, data["y"]]).T.copy(), np.zeros_like(sampler.data.rounding)
        sampler.data = sampler.data._replace(
            columns=columns, rounding=exact, largest_kappa=self.largest_kappa
        )
        sampler.split_rate = self.split_rate
        return sampler

    def position(self, sampler, truth):
        return sampler.padded(truth.hidden["position"])

    def statistics(self, sampler, positions):
        """Components are in no order, so only sums over them are tested."""
        kappa, nu, typical, weights, whiteners = sampler.parts(positions, len(self.model_prior))
        q, d, is_present = self.predictors, self.dimension, weights > 0
        roots, sizes = whiteners[..., q:], is_present.sum(axis=1)
        nearness = np.exp(-0.5 * np.sum((whiteners @ sampler.data.columns) ** 2, axis=2) / d)
        log_roots = np.log(np.diagonal(roots, axis1=2, axis2=3) + ~is_present[..., None])
        return {
            "size": self.indicators(positions),
            "log kappa": np.log(kappa) / 2,
            "log nu": np.log((nu - d) / (3 * d)),
            "C": typical.reshape(len(positions), -1),
            "log det C": np.linalg.slogdet(typical)[1] / d,
            "log precision": np.sum(weights[..., None] * log_roots, axis=1),
            "precision times C": np.log(
                np.sum(roots @ typical[:, None] * roots, axis=(1, 2, 3)) / (d * sizes)
            ),
            "reach": np.log(kappa * np.sum(whiteners[..., :q] ** 2, axis=(1, 2, 3)) / (q * d * sizes)),
            "evenness": np.sum(weights**2, axis=1),
            "fit": np.sum(weights[..., None] * nearness, axis=1).mean(axis=1),
            "best fit": nearness.max(axis=1, where=is_present[..., None], initial=0).mean(axis=1),
        }


CASES = {
    "mixture-poisson": Counts(pairs=10_000, fits=200, rows=60, splits=0),
    "mixture-poisson-splits": Counts(pairs=6000, rows=4, births=False),
    "mixture-multivariate": LinearModels(pairs=10_000, sweeps=60),
    "mixture-multivariate-gibbs": LinearModels(pairs=6000, rows=3, dimension=3, split_rate=0.0),
    "mixture-regressions": LinearModels(
        pairs=6000, rows=8, predictors=2, dimension=1, model_prior=(3, 0, 5, 2)
    ),
}
