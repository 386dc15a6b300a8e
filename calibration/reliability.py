"""Of the data sets where a model is given probability 0.3, is it the true one in 30%?"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

Forecasts = list[tuple[list[float], int]]  # for each data set, the stated probabilities and the true model
_EDGES = (0, 0.01, 0.05, 0.15, 0.25, 0.35, 0.5, 0.7, 0.9, 1)


class Bin(NamedTuple):
    label: str
    count: int  # of probabilities
    stated: float  # their mean
    observed: float
    z: float


def table(forecasts: Forecasts) -> list[Bin]:
    stated = np.concatenate([probabilities for probabilities, _ in forecasts])
    is_true = np.concatenate([np.arange(len(probabilities)) == true for probabilities, true in forecasts])
    data_set = np.repeat(np.arange(len(forecasts)), [len(probabilities) for probabilities, _ in forecasts])
    rows, place = [], np.digitize(stated, _EDGES[1:-1])
    for j, (low, high) in enumerate(pairwise(_EDGES)):
        if (own := place == j).any():
            # A data set has one true model, so its models in one bin make a single trial.
            z = _surprise(is_true[own].sum(), np.bincount(data_set[own], stated[own]))
            rows.append(Bin(f"{low:g} to {high:g}", own.sum(), stated[own].mean(), is_true[own].mean(), z))
    return rows


def _surprise(successes: int, chances: np.ndarray) -> float:
    """Return the normal score of an exact mid-p value, since the outer bins expect very few surprises."""
    mass = np.ones(1)
    for chance in chances.clip(0, 1):
        mass = np.convolve(mass, [1 - chance, chance])
    below, above = (tail.sum() + mass[successes] / 2 for tail in (mass[:successes], mass[successes + 1 :]))
    return ndtri(below) if below < above else -ndtri(above)
