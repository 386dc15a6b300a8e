"""The columns whose effects can be asked for, and the values at which they are set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.models.abilities import from_formulas
from rjmcmc.models.data import new_rows, recoded
from rjmcmc.models.space import ModelSpace
from rjmcmc.tables import read_table
from rjmcmc.tables.cells import fold
from rjmcmc.words import quote, quote_all

QUARTILES = (0.25, 0.5, 0.75)
FEW_VALUES = 8  # of a column of numbers, which is then set to each of them
_ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])
_NEAR_AN_END = 0.25  # of a step, within which a round value gives way to the end of the range


def settable_columns(space: ModelSpace) -> list[str]:
    return [name for name in space.covariates if name != space.trials and space.data.columns[name].ndim == 1]


def predictor_columns(space: ModelSpace) -> list[str]:
    """Return those that vary and that the mean has terms in: no groups, offsets or standard errors."""
    names = [name for name in settable_columns(space) if name != space.response]
    if formulas := from_formulas(space):
        terms = (term for own in formulas.linear_predictors() for term in own.mean.design.formula.terms)
        used = {name for term in terms for variable in term for name in variable.columns()}
        names = [name for name in names if name in used]
    return [name for name in names if np.ptp(space.data.columns[name]) > 0]


def column_named(space: ModelSpace, name: str) -> str:
    """Return a column's own name, forgiving case and stray spaces."""
    known = settable_columns(space)
    matches = [name] if name in known else [own for own in known if fold(own) == fold(str(name))]
    if len(matches) != 1:
        way_out = f"Name one of {quote_all(known)}." if known else "Fit one that has a predictor."
        raise InputError(f"{quote(name)} is not a predictor in any of these models. {way_out}")
    return matches[0]


def is_factor(space: ModelSpace, name: str) -> bool:
    """Say whether a column can take only the values that it has."""
    formulas = from_formulas(space)
    structures = formulas.linear_predictors() if formulas else []
    return name in space.data.levels or any(
        name in predictor.design.formula.columns_used(as_labels=True)
        for structure in structures
        for predictor in structure.predictors.values()
    )


def grid_of(space: ModelSpace, name: str, points: int) -> FloatArray:
    """Return a column's own values if it has few, or else its ends and about `points` round numbers."""
    distinct = np.unique(space.data.columns[name])
    if len(distinct) <= points or is_factor(space, name):
        return distinct
    low, high = distinct[0], distinct[-1]
    finest = (high - low) / points
    steps = _ROUND_STEPS * 10.0 ** np.floor(np.log10(finest))
    if np.all(distinct % 1 == 0):  # they may be counts, dates or a user's indices
        steps = np.ceil(steps)
    step = steps[steps >= finest][0]
    multiples = np.arange(np.ceil(low / step + _NEAR_AN_END), np.floor(high / step - _NEAR_AN_END) + 1)
    inner = np.round(step * multiples, 1 - int(np.floor(np.log10(step)))) + 0.0
    return np.unique([low, *inner, high])


def typical_values(space: ModelSpace, name: str, shares: Sequence[float] = QUARTILES) -> FloatArray:
    """Return a column's own values if it has few, or else some of its quantiles."""
    values = space.data.columns[name]
    if len(distinct := np.unique(values)) <= FEW_VALUES or is_factor(space, name):
        return distinct
    found = np.unique(np.quantile(values, shares, method="nearest"))
    return found if len(found) > 1 else np.unique(np.quantile(distinct, shares, method="nearest"))


def given_values(space: ModelSpace, name: str, values: Any) -> FloatArray:
    """Read the values that a user gave, as a column of new data would be read."""
    if isinstance(values, str):
        values = [values] if values in space.data.levels.get(name, ()) else values.split(",")
    values = list(values) if np.iterable(values) else [values]
    if not values:
        raise InputError(f"There are no values of {quote(name)} in --at. Give some, as in --at 1,2,3.")
    new = new_rows(read_table({name: values}), [name], space.data)[1]
    if len(new) < len(values):
        raise InputError(f"A value of {quote(name)} in --at is empty. Leave it out.")
    return np.array(list(dict.fromkeys(recoded(new, space.data).columns[name].tolist())))
