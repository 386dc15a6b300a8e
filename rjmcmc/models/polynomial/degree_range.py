"""Which degrees of a polynomial are candidates, and what their coefficients are called."""

from collections.abc import Callable, Container

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.data import require_variation
from rjmcmc.models.index import DEGREE, Limit, OrderedIndex
from rjmcmc.numerics.orthogonal import OrthogonalBasis
from rjmcmc.records import Dataset, Note

USUAL_MAX_DEGREE, MAX_DEGREE = 6, 30
_LEFT_OUT = 0.001  # the most posterior probability that the default range may omit
_AT_THE_TOP = 0.01  # and that its highest degree may have, so that the table shows the decline


def default_max_degree(log_evidence: FloatArray) -> int:
    """Return the end of the default range, given the log evidence of each degree from 0."""
    probability = np.exp(log_evidence - np.logaddexp.reduce(log_evidence))
    for degree in range(USUAL_MAX_DEGREE, len(probability)):
        if probability[degree] < _AT_THE_TOP and probability[degree + 1 :].sum() < _LEFT_OUT:
            return degree
    return max(USUAL_MAX_DEGREE, len(probability) - 1)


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
    x: str, highest: int, asked: int, added: int, log_evidence: Callable[[int], FloatArray] | None = None
) -> OrderedIndex:
    """Number the degrees up to the highest that can be fitted, which may be less than was asked for."""
    return OrderedIndex(
        tuple(f"degree {degree}" for degree in range(highest + 1)),
        np.arange(highest + 1),
        unit=DEGREE,
        limit=Limit("--max-degree", MAX_DEGREE, x, log_evidence),
        left_out=asked - highest,
        added=added,
    )
