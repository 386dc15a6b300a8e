"""Mixtures of multivariate normals, each with a full covariance."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.models.mixture.linear import MAX_COLUMNS, LinearMixtureSpace
from rjmcmc.models.mixture.space import varying_columns
from rjmcmc.models.space import NotApplicable
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table
from rjmcmc.words import quote

_MOST_CORRELATED = 6  # columns, for a summary to list every pair's correlation


class MultivariateMixtureSpace(LinearMixtureSpace):
    kind = "multivariate_mixture"
    gives_densities, predictors = True, 1

    @classmethod
    def of(cls, table: Table, y: Sequence[str], max_components: int, resolution: float | None) -> Self:
        if len(y) > MAX_COLUMNS:
            raise InputError(
                f"A mixture takes up to {MAX_COLUMNS} columns, not {len(y):,}. Choose some, or fit their "
                "leading principal components."
            )
        for name in y:
            if y.count(name) > 1:
                raise InputError(f"Column {quote(name)} is named twice. Name it once.")
        return cls(varying_columns(table, y), y, max_components, resolution)

    def __init__(
        self, data: Dataset, y: Sequence[str], max_components: int, resolution: float | None
    ) -> None:
        super().__init__(data, y[0], max_components)
        self.covariates, self.dimension, self._given_resolution = tuple(y), len(y), resolution
        self._prepare(["Intercept", *y], self._resolutions(y, resolution))

    @property
    def responses(self) -> tuple[str, ...]:
        return self.covariates

    @property
    def observed(self) -> FloatArray:
        return self.values(self.data)[:, 1:]

    def values(self, data: Dataset) -> FloatArray:
        return np.column_stack([np.ones(len(data)), *(data.columns[name] for name in self.covariates)])

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "y": list(self.covariates),
            "max_components": len(self.names),
            "resolution": self._given_resolution,
        }

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> Self:
        return cls(data, description["y"], description["max_components"], description["resolution"])

    def family_name(self, model: int) -> str:
        return "multivariate normal"

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        df = self.dimension + 1
        return [
            "weight ~ dirichlet(1, ..., 1)",
            "mean ~ normal(the data's mean, covariance / kappa)",
            "covariance ~ inverse_wishart(nu, nu * C)",
            f"C ~ wishart({df}, the data's covariance / {df})",
            *self._shared_priors(),
        ]

    def _named(self, coefficients: FloatArray, factor: FloatArray) -> dict[str, FloatArray]:
        return {"mean": coefficients[..., 0], "covariance_factor": factor}

    def _unnamed(self, draws: Draws) -> tuple[FloatArray, FloatArray]:
        return draws.variables["mean"][..., None], draws.variables["covariance_factor"]

    def union_moments(self, draws: Draws, members: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (chain, draw, union) means and covariances."""
        mean, factor = draws.variables["mean"], draws.variables["covariance_factor"]
        centre, own = members @ mean, factor @ factor.swapaxes(-1, -2)
        offsets = mean[:, :, None] - centre[:, :, :, None]
        between = (members[..., None] * offsets).swapaxes(-1, -2) @ offsets
        return centre, between + (members @ own.reshape(*own.shape[:3], -1)).reshape(between.shape)

    def pooled(self, draws: Draws, members: FloatArray) -> dict[str, FloatArray]:
        centre, covariance = self.union_moments(draws, members)
        sd, names = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1)), list(enumerate(self.covariates))
        pairs = combinations(names, 2) if self.dimension <= _MOST_CORRELATED else ()
        return (
            {f"mean[{{}},{name}]": centre[..., a] for a, name in names}
            | {f"sd[{{}},{name}]": sd[..., a] for a, name in names}
            | {
                f"cor[{{}},{one},{other}]": covariance[..., a, b] / (sd[..., a] * sd[..., b])
                for (a, one), (b, other) in pairs
            }
        )

    def _overall(self, draws: Draws) -> dict[str, FloatArray]:
        weight, mean = draws.variables["weight"][..., None], draws.variables["mean"]
        centre = np.sum(weight * mean, axis=2)
        squares = (
            np.sum(draws.variables["covariance_factor"] ** 2, axis=-1) + (mean - centre[:, :, None]) ** 2
        )
        found = {"mean": centre, "sd": np.sqrt(np.sum(weight * squares, axis=2))}
        return {
            f"overall {what}[{name}]": values[..., a]
            for what, values in found.items()
            for a, name in enumerate(self.covariates)
        }

    def locations(self, draws: Draws) -> FloatArray:
        return draws.variables["mean"][..., 0]

    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        raise NotApplicable("No predictive loss: squared errors in several columns have no common unit.")

    def cdf_steps(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        raise NotApplicable("Rows of several columns have no order, so they have no probability transform.")
