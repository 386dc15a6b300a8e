"""Which degrees of a polynomial are candidates, and what their coefficients are called."""

import math
from collections.abc import Callable, Container

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.data import require_variation
from rjmcmc.models.index import DEGREE, Limit, OrderedIndex
from rjmcmc.numerics.orthogonal import OrthogonalBasis
from rjmcmc.records import Dataset, Note

USUAL_MAX_DEGREE, MAX_DEGREE = 6, 30
_SPARE_ROWS = 4  # beyond the degree, which leaves the residuals three degrees of freedom
_PAST_THE_LIMIT = 5  # degrees that are tried above the highest that can be fitted

# Near saturation the Bayes factor returns to 1 whatever the data, so fewer rows need more evidence.
# The threshold runs from Jeffreys's "decisive" against a degree to Kass and Raftery's "very strong" for it.
_DEGREES_PER_ROW = (0.1, 1 / 3)
_LOG_THRESHOLDS = (math.log(1 / 100), math.log(150))


def log_threshold(degree: int, rows: int) -> float:
    """Return the log Bayes factor that a degree must pass to be supported."""
    return float(np.interp(degree / rows, _DEGREES_PER_ROW, _LOG_THRESHOLDS))


def highest_tried(rows: int) -> int:
    """Return the highest degree whose evidence is worth finding."""
    return max(0, min(MAX_DEGREE + _PAST_THE_LIMIT, rows - _SPARE_ROWS))


def supported_degrees(log_evidence: FloatArray, rows: int, first: int) -> list[int]:
    """Go up from degree `first`, setting each against the best of those below `first` or supported so far."""
    best, supported = log_evidence[:first].max(), []
    for degree in range(first, len(log_evidence)):
        if log_evidence[degree] > best + log_threshold(degree, rows):
            supported.append(degree)
            best = max(best, log_evidence[degree])
    return supported


def default_max_degree(log_evidence: FloatArray, rows: int) -> int:
    """Return the end of the default range, given the log evidence of each degree from 0.

    It is one past the highest supported degree, so that the table shows the decline.
    """
    supported = supported_degrees(log_evidence, rows, USUAL_MAX_DEGREE + 1)
    if not supported:
        return USUAL_MAX_DEGREE
    return min(supported[-1] + 1, len(log_evidence) - 1, MAX_DEGREE)


def identified(data: Dataset, x: str, max_degree: int) -> tuple[OrthogonalBasis, FloatArray, list[Note]]:
    """Return the basis to the highest degree that x identifies, its values, and a note on any left out."""
    require_variation(data, x)
    distinct = len(np.unique(data.columns[x]))
    basis, values = OrthogonalBasis.fit(data.columns[x], min(max_degree, distinct - 1))
    degrees = ", ".join(f"degree {degree}" for degree in range(basis.degree + 1, max_degree + 1))
    text = f"Left out, because the {distinct} distinct values of {x!r} cannot identify them: {degrees}."
    return basis, values, [Note(None, text, code="excluded")] if degrees else []


def power_labels(x: str, degree: int, taken: Container[str] = ()) -> list[str]:
    """`taken` holds the labels of any other parameters, which a column's name must not hide."""
    first = f"{x}^1" if x in ("Intercept", "sigma") or x in taken else x
    return ["Intercept", first, *(f"{x}^{power}" for power in range(2, degree + 1))][: degree + 1]


def degree_index(
    highest: int, asked: int, added: int, log_evidence: Callable[[], FloatArray]
) -> OrderedIndex:
    """Number the degrees up to the highest that can be fitted, which may be less than was asked for."""
    return OrderedIndex(
        tuple(f"degree {degree}" for degree in range(highest + 1)),
        np.arange(highest + 1),
        unit=DEGREE,
        limit=Limit("--max-degree", MAX_DEGREE, log_evidence),
        left_out=asked - highest,
        added=added,
    )
