"""Polynomials under a family other than the normal, which are regressions of rising degree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.formulas import Response
from rjmcmc.formulas.syntax import read, spell
from rjmcmc.models.density import Density
from rjmcmc.models.families.ordinal import with_thresholds
from rjmcmc.models.observations import response_in
from rjmcmc.models.optimise.laplace import laplace_log_evidence
from rjmcmc.models.optimise.maximum_likelihood import max_log_likelihood
from rjmcmc.models.polynomial.degree_range import (
    MAX_DEGREE,
    USUAL_MAX_DEGREE,
    default_max_degree,
    degree_index,
    highest_tried,
    identified,
    log_threshold,
    power_labels,
)
from rjmcmc.models.regression.fit_options import formula_options
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.space import BoundRegression, RegressionSpace, bound_regressions
from rjmcmc.models.regression.specification import Specification, select
from rjmcmc.models.space import FitOptions
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table

if TYPE_CHECKING:
    from rjmcmc.models.polynomial.space import Polynomial

_ROWS_FOR_A_DEGREE = 2  # with fewer, Laplace's approximation fails


def bind_degrees(table: Table, given: "Polynomial", right_sides: dict[str, str]) -> "DegreesSpace":
    x, y, max_degree = given.x, response_in(given.y, table.has), given.max_degree
    column, response = table.resolve(x), spell(table.resolve(y.column)) if y.text == y.column else y.text
    if given.trials:
        joint = "+" if read(response)[1].kind == "bar" else "|"
        response += f" {joint} trials({spell(table.resolve(given.trials))})"
    if y.standard_errors:
        raise ModelError("Polynomials cannot take se(). Compare formulas with poly() in `fit regression`.")
    constant = Specification("degree 0", f"{response} ~ 1", given.family, right_sides, link=given.link)

    def of_degree(degree: int) -> Specification:
        return _of_degree(constant, column, degree).resolved(table)

    table.numbers(x)  # text in x is an error here, not a factor
    data, added = select([of_degree(1)], table), 0
    if max_degree is None:
        max_degree = default_max_degree(_log_evidence_of_all(of_degree(0), column, data), len(data))
        added = max_degree - USUAL_MAX_DEGREE
    degrees = range(identified(data, column, max_degree)[0].degree + 1)
    return DegreesSpace(
        bound_regressions(list(map(of_degree, degrees)), data), data, column, max_degree, added
    )


def _of_degree(constant: Specification, x: str, degree: int) -> Specification:
    """Return the regression of degree 0 with a polynomial in x on its right-hand side."""
    if degree == 0:
        return constant
    response = constant.formula.rpartition(" ~ ")[0]
    return replace(constant, name=f"degree {degree}", formula=f"{response} ~ poly(`{x}`, {degree})")


def _log_evidence_of_all(constant: Specification, x: str, data: Dataset) -> FloatArray:
    """Return Laplace's approximation for every degree worth trying, or -inf where it has no hope."""
    rows = len(data)
    basis, values, _ = identified(data, x, min(highest_tried(rows), rows // _ROWS_FOR_A_DEGREE))
    highest = basis.degree
    # A formula's `poly` ends at the limit, so the degrees past it come as columns of their own.
    past = {f"{x}, degree {degree}": values[degree] for degree in range(MAX_DEGREE + 1, highest + 1)}
    data = replace(data, columns={**past, **data.columns})

    def density(degree: int) -> Density:
        within = _of_degree(constant, x, min(degree, MAX_DEGREE))
        terms = [f"`{name}`" for name in list(past)[: max(0, degree - MAX_DEGREE)]]
        specification = replace(within, formula=" + ".join([within.formula, *terms]))
        member = BoundRegression.fitted(LinearPredictors(specification, data))
        return Density(member.target, member.traits)

    # No lower degree fits better, so BIC's penalty shows that most need not be fitted.
    top, log_evidence = density(highest), np.full(highest + 1, -np.inf)
    ceiling = max_log_likelihood(top, np.zeros((1, top.dimension)))
    for degree in range(highest + 1):
        if ceiling - degree * np.log(rows) / 2 < log_evidence.max() + log_threshold(0, rows):
            break
        log_evidence[degree] = laplace_log_evidence(density(degree))
    return log_evidence


class DegreesSpace(RegressionSpace):
    kind = "degrees"

    def __init__(
        self, members: Sequence[BoundRegression], data: Dataset, x: str, max_degree: int, added: int = 0
    ) -> None:
        super().__init__(members, data)
        self.x, self.max_degree = x, max_degree
        self.basis, _, notes = identified(data, x, max_degree)
        log_evidence = partial(_log_evidence_of_all, members[0].structure.specification, x, data)
        self.index = degree_index(self.basis.degree, max_degree, added, log_evidence)
        self.notes = (*notes, *self.notes)

    def fit_options(self) -> FitOptions:
        structure = self.members[0].structure
        response = structure.response
        is_plain = response == Response(response.text, response.column, response.trials)
        return FitOptions(
            {
                "x": self.x,
                "y": self.response if is_plain else response.text,
                "max_degree": self.max_degree,
                "family": structure.specification.family,
                **formula_options(structure.specification.parameter_formulas),
                "trials": response.trials if is_plain else None,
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
        if not model:
            return super().parameters(model, draws)
        structure = self.members[model].structure
        labelled = list(structure.coefficients_by_label(draws.variables).items())
        orthogonal = np.stack([values for _, values in labelled[: model + 1]], axis=-1)
        orthogonal[..., 0] /= self.basis.constant
        powers = np.moveaxis(orthogonal @ self.basis.powers()[: model + 1, : model + 1], -1, 0)
        others = dict(labelled[model + 1 :])
        shown = dict(zip(power_labels(self.x, model, others), powers, strict=True)) | others
        return with_thresholds(structure.family, shown)
