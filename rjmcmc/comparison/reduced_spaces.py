"""Spaces that predict from less than was fitted: without the groups, or without known standard errors."""

from typing import Any

from rjmcmc.errors import InputError
from rjmcmc.models.abilities import from_formulas, group_effect_labels
from rjmcmc.models.regression.reduced import standard_error_columns, without_groups, without_standard_errors
from rjmcmc.models.space import ModelSpace


def population_space(space: ModelSpace) -> ModelSpace:
    formulas = from_formulas(space)
    if formulas is None:
        raise InputError("Only formulas have group effects to put at 0. Leave out --population.")
    return formulas.respecified(without_groups) if group_effect_labels(space) else space


def without_absent_errors(space: ModelSpace, table: Any) -> tuple[ModelSpace, str | None]:
    """If the new rows lack a column of standard errors, return a space for the mean alone, and its name."""
    formulas = from_formulas(space)
    if formulas is None or table is None:
        return space, None
    for predictors in formulas.linear_predictors():
        for name in standard_error_columns(predictors.specification):
            if table.headerless or not table.has(name):  # a bare column answers to any name
                return formulas.respecified(without_standard_errors), name
    return space, None
