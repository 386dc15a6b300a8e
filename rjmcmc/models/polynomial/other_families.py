"""Polynomials under a family other than the normal, which are regressions of rising degree."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.laplace import laplace_log_evidence
from rjmcmc.models.optimise.maximum_likelihood import max_log_likelihood
from rjmcmc.models.polynomial.degree_range import (
    MAX_DEGREE,
    USUAL_MAX_DEGREE,
    default_max_degree,
    degree_index,
    identified,
    power_labels,
)
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.space import BoundRegression, RegressionSpace, bound_regressions
from rjmcmc.models.regression.specification import Specification, select
from rjmcmc.models.space import FitOptions
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table

_ROWS_FOR_A_COEFFICIENT = 3  # with fewer, Laplace's approximation fails
_HOPELESS = 3.0  # a log Bayes factor; the other parameters' Occam factor adds to this margin


def bind_degrees(
    table: Table, x: str, y: str, family: str, trials: str | None, max_degree: int | None
) -> "DegreesSpace":
    column, response = table.resolve(x), f"`{table.resolve(y)}`"
    if trials:
        response += f" | trials(`{table.resolve(trials)}`)"

    def of_degree(degree: int) -> Specification:
        formula = f"{response} ~ poly(`{column}`, {degree})" if degree else f"{response} ~ 1"
        return Specification(f"degree {degree}", formula, family).resolved(table)

    table.numbers(x)  # text in x is an error here, not a factor
    data, added = select([of_degree(1)], table), 0
    if max_degree is None:
        highest = identified(data, column, min(MAX_DEGREE, len(data) // _ROWS_FOR_A_COEFFICIENT))[0].degree
        max_degree = _default_max_degree(
            lambda degree: LinearPredictors(of_degree(degree), data), highest, len(data)
        )
        added = max_degree - USUAL_MAX_DEGREE
    degrees = range(identified(data, column, max_degree)[0].degree + 1)
    return DegreesSpace(
        bound_regressions(list(map(of_degree, degrees)), data), data, column, max_degree, added
    )


def _default_max_degree(structure: Callable[[int], LinearPredictors], highest: int, rows: int) -> int:
    """Choose the range by Laplace's approximation to each degree's evidence."""
    if highest <= USUAL_MAX_DEGREE:
        return USUAL_MAX_DEGREE

    def density(degree: int) -> Density:
        member = BoundRegression.fitted(structure(degree))
        return Density(member.target, member.traits)

    # No lower degree fits better, so BIC's penalty shows that most need not be fitted.
    top, log_evidence = density(highest), np.full(highest + 1, -np.inf)
    ceiling = max_log_likelihood(top, np.zeros((1, top.dimension)))
    for degree in range(highest + 1):
        if ceiling - degree * np.log(rows) / 2 < log_evidence.max() - _HOPELESS:
            break
        log_evidence[degree] = laplace_log_evidence(density(degree))
    return default_max_degree(log_evidence)


class DegreesSpace(RegressionSpace):
    kind = "degrees"

    def __init__(
        self, members: Sequence[BoundRegression], data: Dataset, x: str, max_degree: int, added: int = 0
    ) -> None:
        super().__init__(members, data)
        self.x, self.max_degree = x, max_degree
        self.basis, _, notes = identified(data, x, max_degree)
        self.index = degree_index(x, self.basis.degree, max_degree, added)
        self.notes = (*notes, *self.notes)

    def fit_options(self) -> FitOptions:
        structure = self.members[0].structure
        return FitOptions(
            {
                "x": self.x,
                "y": self.response,
                "max_degree": self.max_degree,
                "family": structure.specification.family,
                "trials": structure.response.trials,
            }
        )

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"x": self.x, "max_degree": self.max_degree}

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "DegreesSpace":
        members = RegressionSpace.restore(data, description).members
        return cls(members, data, description["x"], description["max_degree"])

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """Show the coefficients of the powers of x, not of the orthogonal polynomials that were sampled."""
        labelled = list(super().parameters(model, draws).items())
        if not model:
            return dict(labelled)
        orthogonal = np.stack([values for _, values in labelled[: model + 1]], axis=-1)
        orthogonal[..., 0] /= self.basis.constant
        powers = np.moveaxis(orthogonal @ self.basis.powers()[: model + 1, : model + 1], -1, 0)
        others = dict(labelled[model + 1 :])
        return dict(zip(power_labels(self.x, model, others), powers, strict=True)) | others
