"""Polynomials under a family other than the normal, which are regressions of rising degree."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.laplace import laplace_log_evidence
from rjmcmc.models.optimise.maximum_likelihood import max_log_likelihood
from rjmcmc.models.polynomial.degree_range import (
    MAX_DEGREE,
    USUAL_MAX_DEGREE,
    default_max_degree,
    identified,
    power_labels,
)
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.space import BoundRegression, RegressionSpace
from rjmcmc.models.regression.specification import Specification, select
from rjmcmc.models.space import Limit
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table

if TYPE_CHECKING:
    from rjmcmc.models.polynomial.space import Polynomial

_ROWS_FOR_A_COEFFICIENT = 3  # with fewer, Laplace's approximation fails
_HOPELESS = 3.0  # a log Bayes factor; the other parameters' Occam factor adds to this margin


def bind_degrees(candidates: "Polynomial", table: Table) -> "DegreesSpace":
    x, y = (f"`{table.resolve(name)}`" for name in (candidates.x, candidates.y))
    y += f" | trials(`{table.resolve(candidates.trials)}`)" if candidates.trials else ""

    def of_degree(degree: int) -> Specification:
        formula = f"{y} ~ poly({x}, {degree})" if degree else f"{y} ~ 1"
        return Specification(f"degree {degree}", formula, candidates.family).resolved(table)

    table.numbers(candidates.x)  # text in x is an error here, not a factor
    data, column = select([of_degree(1)], table), table.resolve(candidates.x)
    max_degree = candidates.max_degree
    if max_degree is None:
        highest = identified(data, column, min(MAX_DEGREE, len(data) // _ROWS_FOR_A_COEFFICIENT))[0].degree
        max_degree = _default_max_degree(
            lambda degree: LinearPredictors(of_degree(degree), data), highest, len(data)
        )
    degrees = range(identified(data, column, max_degree)[0].degree + 1)
    space = DegreesSpace.fitted(list(map(of_degree, degrees)), data, x=column, max_degree=max_degree)
    space.added = max_degree - USUAL_MAX_DEGREE if candidates.max_degree is None else 0
    return space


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
    ordered = True

    def __init__(self, members: Sequence[BoundRegression], data: Dataset, x: str, max_degree: int) -> None:
        super().__init__(members, data)
        self.x, self.max_degree, self.sizes = x, max_degree, np.arange(len(members))
        self.basis, _, notes = identified(data, x, max_degree)
        self.notes, self.left_out = (*notes, *self.notes), max_degree - self.basis.degree

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"kind": "degrees", "x": self.x, "max_degree": self.max_degree}

    def limit(self) -> Limit:
        return Limit("degree", "--max-degree", MAX_DEGREE, self.x)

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
