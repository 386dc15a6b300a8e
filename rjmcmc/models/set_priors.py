"""The priors that a user set, in the form in which they are checked against the data."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import transforms
from rjmcmc.models.target import Target, TargetInfo


class SetPrior(NamedTuple):
    """The prior of one scalar parameter."""

    parameter: str
    text: str
    link: int | None = None  # that spans all the values it could take; None if only the prior's are safe
    optional: bool = False  # whether it may also be 0, as in subsets


class SetPriors(NamedTuple):
    """A model, with those of its priors that the user set, by their parameters' places in theta."""

    target: Target
    traits: TargetInfo
    priors: dict[int, SetPrior]
    start: FloatArray  # a z from which to climb to the posterior's mode
    draws: FloatArray | None = None  # of theta


def of_own_model(parameters: Parameters, target: Target, traits: TargetInfo, theta: FloatArray) -> SetPriors:
    """A user's own model has no other priors than theirs. `theta` holds its posterior draws."""
    labels, fixed = parameters.labels, _with_fixed_priors(parameters)
    priors = {
        j: SetPrior(labels[j], prior.to_text(6))
        for name, prior in parameters.priors.items()
        for j in range(parameters.places[name].start, parameters.places[name].stop)
        if j in fixed
    }
    # A draw, since the mean may lie between modes.
    return SetPriors(target, traits, priors, _unconstrained(parameters.elements, theta[0]), theta)


def _with_fixed_priors(parameters: Parameters) -> Collection[int]:
    elements = parameters.elements
    is_fixed = np.all(elements["parents"] < 0, axis=1) & (elements["kind"] != transforms.DIRICHLET)
    return set(elements["index"][is_fixed].tolist())


def _unconstrained(elements: np.ndarray, theta: FloatArray) -> FloatArray:
    z = np.zeros(len(theta))
    for element in elements:
        a, b, _ = np.where(element["parents"] < 0, element["arguments"], theta[element["parents"]])
        z[element["index"]] = transforms.unconstrain(element, theta[element["index"]], a, b)
    return np.nan_to_num(z, posinf=0.0, neginf=0.0)
