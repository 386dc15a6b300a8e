"""Polynomials under a family other than the normal, which are regressions of rising degree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.polynomial import MAX_DEGREE, Polynomial, identified, power_labels
from rjmcmc.models.regression.listing import RegressionMember, RegressionSpace
from rjmcmc.models.regression.specification import Specification, select
from rjmcmc.models.space import Limit
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table


def bind_degrees(candidates: Polynomial, table: Table) -> "DegreesSpace":
    x, y = (f"`{table.resolve(name)}`" for name in (candidates.x, candidates.y))
    y += f" | trials(`{table.resolve(candidates.trials)}`)" if candidates.trials else ""

    def of_degree(degree: int) -> Specification:
        formula = f"{y} ~ poly({x}, {degree})" if degree else f"{y} ~ 1"
        return Specification(f"degree {degree}", formula, candidates.family).resolved(table)

    table.numbers(candidates.x)  # text in x is an error here, not a factor
    data, column = select([of_degree(1)], table), table.resolve(candidates.x)
    degrees = range(identified(data, column, candidates.max_degree)[0].degree + 1)
    return DegreesSpace.fitted(
        list(map(of_degree, degrees)), data, x=column, max_degree=candidates.max_degree
    )


class DegreesSpace(RegressionSpace):
    ordered = True

    def __init__(self, members: Sequence[RegressionMember], data: Dataset, x: str, max_degree: int) -> None:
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
