"""The prior probability of each candidate."""

from collections.abc import Sequence

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.models.space import ModelSpace


def log_model_prior(choice: str | Sequence[float] | None, space: ModelSpace) -> FloatArray:
    """Turn "uniform", "beta-binomial" or a weight per candidate into log probabilities."""
    choice = space.model_weights if choice is None else choice
    if choice is None or (isinstance(choice, str) and choice.lower() == "uniform"):
        logs = np.zeros(len(space.names)) + space.log_multiplicity
        return logs - np.logaddexp.reduce(logs)
    if isinstance(choice, str) and choice.lower() == "beta-binomial":
        # Every size is equally likely, and the candidates of one size share it.
        _, size, sharing = np.unique(space.sizes, return_inverse=True, return_counts=True)
        weights = 1 / sharing[size]
    else:
        weights = _listed(choice, space)
    with np.errstate(divide="ignore"):
        return np.log(weights / weights.sum())


def _listed(choice: str | Sequence[float], space: ModelSpace) -> FloatArray:
    try:
        weights = np.array(choice.split(",") if isinstance(choice, str) else choice, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"The model prior {choice!r} is not 'uniform', 'beta-binomial' or numbers such as 0.5,0.3,0.2."
        ) from None
    count = len(space.names)
    if weights.shape == (count - space.added,):  # weights for the usual range exclude the rest
        weights = np.pad(weights, (0, space.added))
    if weights.shape not in {(count,), (count + space.left_out,)}:
        raise InputError(
            f"The model prior has {weights.size} numbers, but there are {count} candidates "
            f"({space.names[0]} to {space.names[-1]}). Give one number for each."
        )
    weights = weights[:count]
    if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise InputError(
            "The model prior needs finite numbers, none negative, and one above 0 for a candidate "
            f"that can be fitted; it has {weights.tolist()}."
        )
    return weights
