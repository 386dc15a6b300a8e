"""Mixtures of normal regressions: each component has its own coefficients and sigma."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import Design, Formula, Response, parse
from rjmcmc.models.data import every_row, require_variation
from rjmcmc.models.families import family_named
from rjmcmc.models.families.family import Family
from rjmcmc.models.families.transformed import on_recorded_scale
from rjmcmc.models.mixture.linear import MAX_COLUMNS, LinearMixtureSpace
from rjmcmc.models.regression.formula_data import take, take_new
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table
from rjmcmc.words import quote


class RegressionMixtureSpace(LinearMixtureSpace):
    kind = "regression_mixture"
    dimension = 1

    @classmethod
    def of(cls, table: Table, text: str, max_components: int, resolution: float | None) -> Self:
        formula = parse(text, table)
        y = _plain_response(formula).column
        if table.kind(y) == "text":
            raise InputError(
                f"The response {quote(y)} holds labels, and these regressions need measurements."
            )
        data = take(table, [formula], [False])
        require_variation(data, y)
        space = cls(data, formula.text, max_components, resolution)
        space.design.check()
        return space

    def __init__(self, data: Dataset, text: str, max_components: int, resolution: float | None) -> None:
        formula = parse(text)
        self.left_side, self._given_resolution = _plain_response(formula), resolution
        super().__init__(data, self.left_side.column, max_components)
        self.left_side.check(data)
        self.design, self.covariates = Design(formula, data), formula.covariates
        self.labels = [label for term in self.design.terms for label in term.labels]
        self.predictors = len(self.labels)
        if not 0 < self.predictors <= MAX_COLUMNS:
            raise ModelError(
                f"A mixture of regressions takes 1 to {MAX_COLUMNS} coefficients, and {quote(text)} has "
                f"{self.predictors:,}. Change its terms."
            )
        # A transformation stretches each interval differently; they are all given the middle one's width.
        stretch = np.exp(np.median(self.left_side.log_jacobian(self.observed)))
        self._prepare(
            [*self.labels, self.left_side.text], stretch * self._resolutions([self.response], resolution)
        )

    def values(self, data: Dataset) -> FloatArray:
        y = self.left_side.forward(data.columns[self.response]) - self.design.offset(data)
        return np.column_stack([self.design.matrix(data), y])

    def new_rows(self, source: Any) -> tuple[Table, Dataset]:
        """Read the covariates, and the response where there is one, since it tells a row's cluster."""
        table, new = take_new(source, self.covariates, [self.left_side], self.data)
        if table.headerless or not table.has(self.response):
            return table, new
        given = every_row(table, [self.response], (), self.data)
        y = given.columns[self.response][np.isin(given.rows, new.rows)]
        new = replace(new, columns=new.columns | {self.response: y})
        self.left_side.check(new.take(np.flatnonzero(~np.isnan(y))))
        return table, new

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "formula": self.design.formula.text,
            "max_components": len(self.names),
            "resolution": self._given_resolution,
        }

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> Self:
        return cls(data, description["formula"], description["max_components"], description["resolution"])

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        return [
            "weight ~ dirichlet(1, ..., 1)",
            "coefficients ~ normal(one least-squares fit to all the rows, sigma^2 n inverse(X'X) / kappa)",
            "1/sigma^2 ~ gamma(nu / 2, nu * C / 2)",
            f"C ~ exponential({self.root[-1, -1] ** -2:g})",
            *self._shared_priors(),
        ]

    def _named(self, coefficients: FloatArray, factor: FloatArray) -> dict[str, FloatArray]:
        return {"coefficients": coefficients[..., 0, :], "sigma": factor[..., 0, 0]}

    def _unnamed(self, draws: Draws) -> tuple[FloatArray, FloatArray]:
        return draws.variables["coefficients"][..., None, :], draws.variables["sigma"][..., None, None]

    def _log_terms(self, draws: Draws, data: Dataset, whiteners: FloatArray, peaks: FloatArray) -> FloatArray:
        terms = super()._log_terms(draws, data, whiteners, peaks)
        if self.left_side.transformed:
            is_present = (draws.pooled("weight") > 0)[..., None]
            np.add(terms, self.left_side.log_jacobian(data.columns[self.response]), terms, where=is_present)
        return terms

    def pooled(self, draws: Draws, members: FloatArray) -> dict[str, FloatArray]:
        own, q = draws.variables["coefficients"], self.predictors
        centre = members @ own
        # The mean square, over the fitted rows, by which a component's line leaves its union's.
        gaps = np.sum(((own[:, :, None] - centre[:, :, :, None]) @ self.root[:q, :q]) ** 2, axis=-1)
        variance = np.sum(members * (draws.variables["sigma"][:, :, None] ** 2 + gaps), axis=-1)
        coefficients = {f"b[{{}},{label}]": centre[..., b] for b, label in enumerate(self.labels)}
        return coefficients | {"sigma[{}]": np.sqrt(variance)}

    def _overall(self, draws: Draws) -> dict[str, FloatArray]:
        whole = self.pooled(draws, draws.variables["weight"][:, :, None])
        pairs = zip([*self.labels, "sigma"], whole.values(), strict=True)
        return {f"overall {label}": values[..., 0] for label, values in pairs}

    def locations(self, draws: Draws) -> FloatArray:
        """Return each line's height at the mean of the predictors."""
        return draws.variables["coefficients"] @ self.design.matrix(self.data).mean(axis=0)

    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        predictive = self.predictive(draws, data)
        return predictive.mean, predictive.variance

    def predictive(self, draws: Draws, data: Dataset) -> "_Predictive":
        matrix, offset, parts = self.design.matrix(data), self.design.offset(data), []
        for j, weight in enumerate(draws.pooled("weight").T):
            has = np.flatnonzero(weight > 0)
            centre = matrix @ draws.pooled("coefficients")[has, j].T + offset[:, None]
            parts.append((has, weight[has], centre, draws.pooled("sigma")[has, j]))
        family = on_recorded_scale(family_named("normal"), self.left_side)
        return _Predictive(family, (len(data), draws.model.size), parts)


def _plain_response(formula: Formula) -> Response:
    response = formula.response
    if response is None:
        raise ModelError(f"The formula {quote(formula.text)} has no response. Write it as 'y ~ x'.")
    if formula.groups or response != Response(response.text, response.column, steps=response.steps):
        raise ModelError(
            f"A mixture of regressions takes a normal response and fixed terms, as in 'log(y) ~ x + g'; not "
            f"{quote(formula.text)}. `fit regression` takes the rest."
        )
    return response


@dataclass(frozen=True)
class _Predictive:
    family: Family
    shape: tuple[int, int]
    # For each component: the draws that have it, their weights, (row, draw) centres, and sigmas.
    parts: list[tuple[IntArray, FloatArray, FloatArray, FloatArray]]
    discrete = False

    @property
    def mean(self) -> FloatArray:
        return self._moments[0]

    @property
    def variance(self) -> FloatArray:
        return self._moments[1]

    @cached_property
    @np.errstate(all="ignore")
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        own = [self.family.moments(centre, sigma) for _, _, centre, sigma in self.parts]
        mean, variance = np.zeros((2, *self.shape))
        for (has, weight, _, _), (first, _) in zip(self.parts, own, strict=True):
            mean[:, has] += weight * first
        for (has, weight, _, _), (first, second) in zip(self.parts, own, strict=True):
            variance[:, has] += weight * (second + (first - mean[:, has]) ** 2)
        return mean, variance

    @np.errstate(all="ignore")
    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        total = np.zeros((len(rows), self.shape[1]))
        for has, weight, centre, sigma in self.parts:
            total[:, has] += weight * self.family.cdf(values[:, None], centre[rows], sigma)
        return total
