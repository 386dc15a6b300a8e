"""Mixtures of Poisson distributions."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.errors import InputError
from rjmcmc.models.families import family_named
from rjmcmc.models.mixture.space import MixtureSpace, parameters_in_order, varying_columns
from rjmcmc.models.space import FitOptions
from rjmcmc.numerics.special import log_factorials
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table

# Each mean is exponential with rate beta, and beta ~ Gamma(RATE_SHAPE, the mean count), after
# Frühwirth-Schnatter, Malsiner-Walli and Grün (2021). A mean is then expected to be the data's.
RATE_SHAPE = 2.0
MAX_COUNT = 1e9  # past which a log probability is the difference of numbers too large to keep its digits
_GRID_POINTS, _GRID_MARGIN = 125, 1 / 8


class PoissonMixtureSpace(MixtureSpace):
    """The mixtures on a column of counts. Components are kept in order of their means."""

    kind = "poisson_mixture"
    gives_densities, discrete = True, True

    @classmethod
    def of(cls, table: Table, y: str, max_components: int) -> Self:
        return cls(varying_columns(table, [y]), y, max_components)

    def __init__(self, data: Dataset, y: str, max_components: int) -> None:
        super().__init__(data, y, max_components)
        self.covariates = (y,)
        self._check(data)
        self.mean_count = float(self.observed.mean())
        self.values, self.counts = np.unique(self.observed, return_counts=True)

    def _check(self, data: Dataset) -> None:
        family_named("poisson").check(data, self.response)
        if (largest := data.columns[self.response].max()) > MAX_COUNT:
            raise InputError(
                f"Column {self.response!r} reaches {largest:g}, and a Poisson mixture takes counts up to "
                f"{MAX_COUNT:g}. Use the normal family."
            )

    def new_rows(self, source: Any) -> tuple[Table, Dataset]:
        table, new = super().new_rows(source)
        self._check(new)
        return table, new

    def variables(self, components: FloatArray, beta: FloatArray) -> dict[str, FloatArray]:
        weight, mean, _ = np.moveaxis(components, -1, 0)
        return {"weight": weight, "mean": mean, "beta": beta}

    def with_weights(self, row_weights: BoolArray, model: int | None) -> Self:
        places = np.searchsorted(self.values, self.observed[row_weights])
        return self._replaced(counts=np.bincount(places, minlength=len(self.values)))

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "y": self.response, "max_components": len(self.names)}

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> Self:
        return cls(data, description["y"], description["max_components"])

    def fit_options(self) -> FitOptions:
        return FitOptions(self.describe() | {"family": "poisson"})

    def family_name(self, model: int) -> str:
        return "poisson"

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        return [
            "weight ~ dirichlet(1, ..., 1)",
            "mean ~ exponential(beta)",
            f"beta ~ gamma({RATE_SHAPE:g}, {self.mean_count:g})",
        ]

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        return parameters_in_order(model, draws, ("weight", "mean"), _moments)

    def log_terms(self, draws: Draws, data: Dataset) -> FloatArray:
        y, weight, mean = data.columns[self.response], draws.pooled("weight"), draws.pooled("mean")
        log_weight, log_mean = (np.log(np.where(weight > 0, each, 1.0)) for each in (weight, mean))
        terms = log_mean[..., None] * y
        terms += (log_weight - mean)[..., None]
        terms -= log_factorials(y)
        return terms

    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        _, first, row = np.unique(data.columns[self.response], return_index=True, return_inverse=True)
        return super().log_likelihood(draws, data.take(first))[row]

    def pooled(self, draws: Draws, members: FloatArray) -> dict[str, FloatArray]:
        return {"mean[{}]": np.sum(members * draws.variables["mean"][:, :, None], axis=-1)}

    def locations(self, draws: Draws) -> FloatArray:
        return draws.variables["mean"]

    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        mean, variance = _moments(draws)
        shape = (len(data), mean.size)
        return np.broadcast_to(mean.ravel(), shape), np.broadcast_to(variance.ravel(), shape)

    def cdf_steps(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        from scipy.special import pdtr

        values, row = np.unique(data.columns[self.response], return_inverse=True)
        at_most = np.sum(draws.pooled("weight") * pdtr(values[:, None, None], draws.pooled("mean")), axis=-1)
        return np.maximum(at_most[row] - self.density(draws, data), 0.0), at_most[row]

    def default_rows(self) -> dict[str, FloatArray]:
        """Return whole numbers that reach a little past the data: all of them, unless they are many."""
        margin = math.ceil(_GRID_MARGIN * np.ptp(self.values))
        low, high = max(0.0, self.values[0] - margin), min(MAX_COUNT, self.values[-1] + margin)
        return {self.response: np.arange(low, high + 1, math.ceil((high + 1 - low) / _GRID_POINTS))}


def _moments(draws: Draws) -> tuple[FloatArray, FloatArray]:
    weight, mean = draws.variables["weight"], draws.variables["mean"]
    overall = np.sum(weight * mean, axis=-1)
    return overall, overall + np.sum(weight * (mean - overall[..., None]) ** 2, axis=-1)
