"""An approximation to the posterior of one size, for bridge sampling.

Given kappa, nu and C, the components have their conjugate posterior under the rows' average allocation.
That is exact for clusters that do not overlap, however many columns there are.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.mixture.linear import LinearMixtureSpace
from rjmcmc.models.mixture.space import log_gamma
from rjmcmc.samplers.mixture.linear.layout import (
    Parts,
    draw_whiteners,
    log_whitener_density,
    log_wishart_density,
    posterior_factors,
    typical_df,
)

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.linear.sampler import LinearSampler

_ALLOCATIONS = 16  # that are averaged
_WIDENING, _LEAST_SD = 1.2, 0.05  # of kappa and nu on the whole line, which a short chain may not explore


@dataclass(frozen=True)
class ConjugateApproximation:
    sampler: "LinearSampler"
    counts: FloatArray
    products: FloatArray
    typical: FloatArray  # the mean of C
    centre: FloatArray  # of kappa and nu on the whole line
    spread: FloatArray

    @classmethod
    def fitted(cls, sampler: "LinearSampler", positions: FloatArray, k: int) -> "ConjugateApproximation":
        space, parts = sampler.space, sampler.parts(positions, k)
        few = positions[:: max(1, len(positions) // _ALLOCATIONS)]
        shares = sum(map(sampler.shares, few), np.zeros(1)) / len(few)
        counts, products = sampler.counts_and_products(sampler.statistics(shares))
        logs = _unconstrained(space, parts.kappa, parts.nu)
        spread = _WIDENING * np.maximum(logs.std(axis=1), _LEAST_SD)
        return cls(sampler, counts, products, parts.typical.mean(axis=0), logs.mean(axis=1), spread)

    def draw(self, rng: Generator, count: int) -> FloatArray:
        d = len(self.typical)
        odds, excess = np.exp(rng.normal(self.centre, self.spread, (count, 2))).T
        kappa, nu = self.sampler.space.largest_kappa * odds / (1 + odds), d + excess
        df = typical_df(d, nu, self.counts)
        roots = draw_whiteners(rng, np.linalg.cholesky(np.linalg.inv(self.typical)), df, d)
        typical = roots.swapaxes(1, 2) @ roots / df[:, None, None]
        factors = posterior_factors(self.products, kappa, nu, typical)
        whiteners = draw_whiteners(rng, factors, nu[:, None] + self.counts, d)
        return Parts(kappa, nu, typical, rng.dirichlet(1 + self.counts, count), whiteners).positions()

    def log_density(self, positions: FloatArray) -> FloatArray:
        kappa, nu, typical, weights, whiteners = self.sampler.parts(positions, len(self.counts))
        z = (_unconstrained(self.sampler.space, kappa, nu).T - self.centre) / self.spread
        factors = posterior_factors(self.products, kappa, nu, typical)
        dirichlet = math.lgamma(np.sum(1 + self.counts)) - log_gamma(1 + self.counts).sum()
        return (
            -np.sum(0.5 * z**2 + np.log(self.spread), axis=1)
            + log_wishart_density(typical, self.typical, typical_df(len(self.typical), nu, self.counts))
            + (dirichlet + np.log(weights) @ self.counts)
            + log_whitener_density(whiteners, factors, nu[:, None] + self.counts).sum(axis=1)
        )


def _unconstrained(space: LinearMixtureSpace, kappa: FloatArray, nu: FloatArray) -> FloatArray:
    return np.log([kappa / (space.largest_kappa - kappa), nu - space.dimension])
