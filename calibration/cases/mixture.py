"""The mixture sampler. Its prior follows the data's midrange and range, so here they are fixed at 0 and 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import rjmcmc
from calibration.cases.case import Case, Truth, padded
from rjmcmc.samplers.mixture.one_variable.sampler import NormalSampler
from rjmcmc.samplers.mixture.one_variable.state import Data
from rjmcmc.samplers.mixture.one_variable.sweep import BETA, COMPONENTS


class FixedPrior(rjmcmc.Mixture):
    def bind(self, table):
        space = super().bind(table)
        space.midrange, space.range = 0.0, 1.0
        return space


@dataclass(kw_only=True)
class Sizes(Case):
    model_prior: tuple[float, ...] = (1, 4, 3, 2)
    rows: int = 6
    width: float = 0.0  # to which values are rounded
    splits: int = 10
    births: bool = True
    ties: bool = False  # whether their moves are made even without ties
    exact_share: float = 1.0
    spikes: bool = False  # whether every value is taken for one

    @property
    def candidates(self):
        return FixedPrior("y", len(self.model_prior), self.width or None)

    def simulate(self, rng):
        k, beta = self.draw_model(rng) + 1, rng.gamma(0.2, 1 / 10)
        weight, mean = rng.dirichlet(np.ones(k)), np.sort(rng.standard_normal(k))
        sd = rng.gamma(2, 1 / beta, k) ** -0.5
        source = np.searchsorted(np.cumsum(weight), rng.random(self.rows))
        y = rng.normal(mean[source], sd[source])
        y = self.width * np.round(y / self.width) if self.width else y
        parts = {"weight": weight, "mean": mean, "sd": sd}
        parts = {name: padded(values, len(self.model_prior)) for name, values in parts.items()}
        return Truth(k - 1, parts | {"beta": beta}, {"y": y})

    def is_fitted(self, y):
        return np.ptp(y) > 1e-9

    @cached_property
    def _space(self):
        return self.untuned({"y": np.arange(3.0)}).space

    def sampler(self, data):
        """The data are set directly, since the public API refuses values that are all the same."""
        sampler, (values, counts) = NormalSampler(self._space), np.unique(data["y"], return_counts=True)
        spikes = np.arange(len(values) if self.spikes else 0)
        sampler.data = Data(values, counts.astype(float), self.width, spikes=spikes)
        sampler.splits, sampler.births, sampler.exact_share = self.splits, self.births, self.exact_share
        if self.ties:
            sampler.has_ties = lambda: True
        return sampler

    def position(self, sampler, truth):
        parts = np.column_stack([truth.parameters[name] for name in ("weight", "mean", "sd")])
        return np.array([truth.model, truth.parameters["beta"], *parts.flat])

    def statistics(self, sampler, positions):
        weight, mean, sd = positions[:, COMPONENTS:].reshape(len(positions), -1, 3).transpose(2, 0, 1)
        log_sd = np.log(sd, where=sd > 0, out=np.zeros_like(sd))
        offsets = (sampler.data.values[:, None, None] - mean) / (np.exp(log_sd) + self.width)
        nearness = weight * np.exp(-(offsets**2) / 2)
        return {
            "size": self.indicators(positions),
            "weight": weight,
            "mean": mean,
            "log sd": log_sd / 4,
            "log beta": np.log(positions[:, BETA]) / 8,
            "spread of sds": np.sum((sd > 0) * (np.log(positions[:, [BETA]]) - 2 * log_sd), axis=1) / 2,
            "evenness": np.sum(weight**2, axis=1),
            "fit": nearness.sum(axis=2).mean(axis=0),
            "pull of the prior": 10 * np.sum(nearness * offsets * mean * sd, axis=2).mean(axis=0),
        }


CASES = {
    "mixture": Sizes(pairs=10_000, fits=300),
    "mixture-rounded": Sizes(pairs=10_000, fits=200, rows=12, width=0.1),
    "mixture-splits": Sizes(pairs=8000, rows=3, births=False),
    "mixture-gap": Sizes(pairs=5000, rows=3, births=False, model_prior=(3, 0, 5, 2)),
    "mixture-births": Sizes(pairs=40_000, rows=2, splits=0),
    "mixture-ties": Sizes(pairs=10_000, rows=3, width=1.0, splits=0, births=False, ties=True, sweeps=40),
    "mixture-spikes": Sizes(
        pairs=10_000, rows=3, width=1.0, splits=0, births=False, ties=True, spikes=True, sweeps=40
    ),
    "mixture-pooled": Sizes(pairs=6000, rows=12, width=0.3, splits=0, ties=True, exact_share=0.0),
}
