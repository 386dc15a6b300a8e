"""The guesses that a user gives as `starts`, checked and put on the scale of z."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import transforms
from rjmcmc.words import counted

MAX_STARTS = 1000
_ROUNDING = 1e-6  # in the sum of some proportions


def guesses_of(model: str, parameters: Parameters, starts: Any) -> FloatArray | None:
    """Return (guess, parameter) z, with NaN where nothing was guessed; None if there are no starts."""
    found = [
        _unconstrained(model, parameters, _theta(model, parameters, start))
        for start in listed_starts(model, starts)
    ]
    return np.array(found) if found else None


def listed_starts(model: str, starts: Any) -> Sequence[Mapping[str, Any]]:
    listed = [starts] if isinstance(starts, Mapping) else [] if starts is None else starts
    if not isinstance(listed, Sequence) or not all(isinstance(start, Mapping) for start in listed):
        raise ModelError(f"The starts of {model!r} must be a list of dicts, such as [{{'period': 4.2}}].")
    if len(listed) > MAX_STARTS:
        raise ModelError(f"{model!r} has {len(listed):,} starts, and the most is {MAX_STARTS:,}. Give fewer.")
    return listed


def _theta(model: str, parameters: Parameters, start: Mapping[str, Any]) -> FloatArray:
    places = {label: slice(j, j + 1) for j, label in enumerate(parameters.labels)} | parameters.places
    theta = np.full(parameters.count, np.nan)
    for name, value in start.items():
        if name not in places:
            near = difflib.get_close_matches(str(name), places, 1, cutoff=0)
            hint = f"Did you mean {near[0]!r}?" if near else "The model has none."
            raise ModelError(f"A start of {model!r} names {name!r}, which is no parameter. {hint}")
        size = len(theta[places[name]])
        if not _are_finite_numbers(value, size):
            raise ModelError(
                f"A start of {model!r} gives {name} as {value!r}. Give {counted(size, 'finite number')}."
            )
        theta[places[name]] = value
    for name, prior in parameters.priors.items():
        shares = theta[parameters.places[name]]
        is_guessed = prior.kind == transforms.DIRICHLET and not np.isnan(shares).all()
        if is_guessed and not abs(shares.sum() - 1) < _ROUNDING:
            raise ModelError(f"In a start of {model!r}, {name} does not sum to 1. Give all its proportions.")
    return theta


def _are_finite_numbers(value: Any, size: int) -> bool:
    try:
        numbers = np.asarray(value)
    except ValueError:  # ragged
        return False
    return numbers.dtype.kind in "iuf" and numbers.shape in ((), (size,)) and bool(np.isfinite(numbers).all())


def _unconstrained(model: str, parameters: Parameters, guess: FloatArray) -> FloatArray:
    """A guess whose prior depends on a parameter that was not guessed fixes that one, at its z of 0."""
    elements, z = parameters.elements, np.full(len(guess), np.nan)
    for element in elements[~np.isnan(guess[elements["index"]])]:  # parents come first
        j, parents = element["index"], element["parents"]
        theta = parameters.constrained(np.nan_to_num(z)[None])[0]
        a, b, _ = np.where(parents < 0, element["arguments"], theta[parents])
        z[parents[parents >= 0]] = np.nan_to_num(z[parents[parents >= 0]])
        z[j] = transforms.unconstrain(element, guess[j], a, b)
        if not np.isfinite(z[j]):
            name = next(name for name, place in parameters.places.items() if place.start <= j < place.stop)
            raise ModelError(
                f"A start of {model!r} has {parameters.labels[j]} = {guess[j]:g}, which is not inside its "
                f"prior, {parameters.priors[name]}. Move the start, or widen the prior."
            )
    return z
